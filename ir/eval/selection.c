/* Sorting and top-k. A rank is an element's order key above its index, so ranks are distinct, and sorting
 * them gives the one total order. */
#include "ir/eval/operation.h"

#include <stdlib.h>

static uint64_t rank_of(Row x, int64_t i, bool descending) {
    double value = row_get(x, i);
    uint32_t key = is_integer(x.element) ? int_order_key((int32_t)value, descending)
                                         : float_order_key((float)value, descending);
    return (uint64_t)key << 32 | (uint32_t)i;
}

static int compare_ranks(const void *a, const void *b) {
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

/* Leaves the `count` lowest ranks, sorted, at the start of `ranks`, which has room for twice as many. */
static void lowest_ranks(Row x, bool descending, int64_t count, uint64_t *ranks) {
    uint64_t cutoff = UINT64_MAX;
    int64_t held = 0;
    for (int64_t i = 0; i < x.length; i++) {
        ranks[held] = rank_of(x, i, descending);
        if (ranks[held] < cutoff && ++held == 2 * count) {
            qsort(ranks, (size_t)held, sizeof *ranks, compare_ranks);
            held = count;
            cutoff = ranks[count - 1];
        }
    }
    qsort(ranks, (size_t)held, sizeof *ranks, compare_ranks);
}

/* The indices are the last result; the values, if wanted, come before them. */
static void select_row(const void *argument, int64_t r, void *scratch) {
    const Operation *op = argument;
    int results = op->node->result_count;
    Row x = tensor_row(op->in[0], r), values = tensor_row(op->out[0], r);
    Row indices = tensor_row(op->out[results - 1], r);
    uint64_t *ranks = scratch;
    lowest_ranks(x, op->attr->descending, indices.length, ranks);
    for (int64_t i = 0; i < indices.length; i++) {
        row_set(indices, i, (uint32_t)ranks[i]);
        if (results > 1)
            row_set(values, i, row_get(x, (uint32_t)ranks[i]));
    }
}

Status eval_selection(const Operation *op) {
    const Tensor *out = op->out[0];
    int64_t count = out->shape[out->rank - 1];
    Tasks tasks = {select_row, op, count ? tensor_rows(out) : 0, 2 * count * (int64_t)sizeof(uint64_t)};
    return workers_run(op->workers, tasks);
}
