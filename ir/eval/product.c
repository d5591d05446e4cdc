/* Matrix products, the evaluator's one fast path. A task decodes a few rows of w at a time, and runs every
 * token past them while they are in the cache. Sums are f32, in an order that depends only on the row length.
 */
#include "ir/eval/operation.h"

#include <stdlib.h>

enum {
    TILE = 4,              /* rows of w that share each load of x */
    TASK_WORK = 128 * 1024 /* multiplications that are worth waking a thread for */
};

/* One batch: dense f32 x [M, K], w [N, K] and out [M, N]. */
typedef struct Product {
    Tensor x, w, out;
    int64_t rows_per_task;
} Product;

VECTORISED static void dot_tile(const float *x, const float *const w[TILE], int64_t length,
                                float sums[TILE]) {
    const float *w0 = w[0], *w1 = w[1], *w2 = w[2], *w3 = w[3];
    float s0 = 0, s1 = 0, s2 = 0, s3 = 0;
#pragma omp simd reduction(+ : s0, s1, s2, s3)
    for (int64_t k = 0; k < length; k++) {
        s0 += x[k] * w0[k];
        s1 += x[k] * w1[k];
        s2 += x[k] * w2[k];
        s3 += x[k] * w3[k];
    }
    memcpy(sums, (float[TILE]){s0, s1, s2, s3}, sizeof(float[TILE]));
}

static void multiply_tile(const Product *p, int64_t first, int64_t count, float *buffer) {
    int64_t length = p->w.shape[1];
    const float *w[TILE];
    for (int i = 0; i < TILE; i++)
        w[i] = i == 0 || i < count ? row_floats(tensor_row(&p->w, first + i), buffer + i * length) : w[0];
    for (int64_t m = 0; m < p->x.shape[0]; m++) {
        float sums[TILE];
        dot_tile((const float *)(p->x.data + m * p->x.stride[0]), w, length, sums);
        Row out = tensor_row(&p->out, m);
        for (int i = 0; i < count; i++)
            row_set(out, first + i, sums[i]);
    }
}

static void multiply_rows(const void *argument, int64_t task, void *scratch) {
    const Product *p = argument;
    int64_t end = smaller((task + 1) * p->rows_per_task, p->w.shape[0]);
    for (int64_t n = task * p->rows_per_task; n < end; n += TILE)
        multiply_tile(p, n, smaller(TILE, end - n), scratch);
}

/* Gives a vector a leading axis of 1. */
static Tensor as_matrices(const Tensor *tensor) {
    return tensor->rank > 1 ? *tensor : tensor_broadcast(tensor, 1, &(Tensor){.shape = {1}}, 1);
}

/* `floats` has room for one batch of x. */
static Status multiply_batches(const Operation *op, const Tensor *x, const Tensor *floats) {
    Tensor out = as_matrices(op->out[0]);
    int leading = out.rank - 2;
    Tensor w = tensor_broadcast(op->in[1], 2, &out, leading);
    int64_t rows = w.shape[leading], length = w.shape[leading + 1];
    Product p = {.x = *floats};
    p.rows_per_task = round_up(ceil_div(TASK_WORK, larger(tensor_count(floats, 2), 1)), TILE);
    Tasks tasks = {multiply_rows, &p, ceil_div(rows, p.rows_per_task),
                   TILE * length * (int64_t)sizeof(float)};
    for (int64_t batch = 0; batch < tensor_count(&out, leading); batch++) {
        Tensor x_batch = tensor_part(x, leading, batch);
        tensor_copy(floats, &x_batch);
        p.w = tensor_part(&w, leading, batch);
        p.out = tensor_part(&out, leading, batch);
        TRY(workers_run(op->workers, tasks));
    }
    return SINTER_OK;
}

Status eval_product(const Operation *op) {
    Tensor x = as_matrices(op->in[0]);
    TensorType batch = type_fixed(TYPE_F32, 2, &x.shape[x.rank - 2]);
    Tensor floats = tensor_of(&batch, op->step, malloc((size_t)type_bytes(&batch) + 1));
    if (!floats.data)
        return FAIL(SINTER_NO_MEMORY, "out of memory for a copy of the left operand");
    Status status = multiply_batches(op, &x, &floats);
    free(floats.data);
    return status;
}

Status eval_expert_product(const Operation *op) {
    const Tensor *inputs = op->in[0], *ids = op->in[2];
    for (int64_t pair = 0; pair < tensor_count(ids, 2); pair++) {
        int64_t expert = (int64_t)tensor_get(ids, pair);
        TRY(check_index(expert, op->in[1]->shape[0]));
        Tensor x = tensor_part(inputs, inputs->rank - 1, inputs->rank == 3 ? pair : pair / ids->shape[1]);
        Tensor w = tensor_part(op->in[1], 1, expert), out = tensor_part(op->out[0], 2, pair);
        TRY(eval_product(
            &(Operation){.step = op->step, .workers = op->workers, .in = {&x, &w}, .out = {&out}}));
    }
    return SINTER_OK;
}
