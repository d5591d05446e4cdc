/* The ops that read the Step table's sequences, and touch their states and caches. */
#include "ir/eval/operation.h"

static int32_t position_of(const Step *step, int token) {
    const SequenceRow *sequence = &step->sequences[sequence_of(step, token)];
    return sequence->position + token - sequence->first_token;
}

Status eval_positions(const Operation *op) {
    Row out = tensor_row(op->out[0], 0);
    for (int token = 0; token < out.length; token++)
        row_set(out, token, position_of(op->step, token));
    return SINTER_OK;
}

Status eval_last_tokens(const Operation *op) {
    Row out = tensor_row(op->out[0], 0);
    for (int i = 0; i < out.length; i++)
        row_set(out, i, op->step->sequences[i].first_token + op->step->sequences[i].length - 1);
    return SINTER_OK;
}

static Tensor pool_row(const Operation *op, const Memory *memory, int64_t row) {
    uint8_t *pool = op->memories[memory->index];
    return tensor_of(&memory->type, op->step, pool + row * type_bytes(&memory->type));
}

Tensor cached_token(const Operation *op, const Memory *cache, int slot, int64_t position) {
    return pool_row(op, cache, cache_row(op->step, slot, (int)position));
}

/* `value` has a leading axis of sequences only in an entry that batches them. */
static Status transfer_state(const Operation *op, const Tensor *value, bool writing) {
    const Memory *memory = op->attr->memory;
    int leading = value->rank - memory->type.rank;
    for (int64_t i = 0; i < tensor_count(value, leading); i++) {
        Tensor state = pool_row(op, memory, op->step->sequences[i].slot),
               part = tensor_part(value, leading, i);
        if (!leading && part.rank) /* a write may cover only the first rows */
            state.shape[0] = part.shape[0];
        tensor_copy(writing ? &state : &part, writing ? &part : &state);
    }
    return SINTER_OK;
}

Status eval_read(const Operation *op) {
    return transfer_state(op, op->out[0], false);
}

Status eval_write(const Operation *op) {
    return transfer_state(op, op->in[0], true);
}

Status eval_append(const Operation *op) {
    const Step *step = op->step;
    for (int token = 0; token < op->in[0]->shape[0]; token++) {
        int slot = step->sequences[sequence_of(step, token)].slot;
        Tensor to = cached_token(op, op->attr->memory, slot, position_of(step, token));
        Tensor from = tensor_part(op->in[0], 1, token);
        tensor_copy(&to, &from);
    }
    return SINTER_OK;
}
