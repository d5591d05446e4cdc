/* Plans a delta rule whose operands are in memory. */
#include "codegen/delta.h"

#include "codegen/families.h"

Status describe_delta(const Node *node, DeltaShape *out_shape, int64_t *out_batches) {
    const TensorType *k = &node->operands[DELTA_K]->type, *v = &node->operands[DELTA_V]->type;
    *out_shape = (DeltaShape){.heads = (int32_t)type_size(v, -2),
                              .key_heads = (int32_t)type_size(k, -2),
                              .key_size = (int32_t)type_size(k, -1),
                              .value_size = (int32_t)type_size(v, -1),
                              .max_tokens = (int32_t)type_size(v, -3),
                              .tiled = node->attr.tiled,
                              .per_channel = node->operands[DELTA_DECAY]->type.rank == v->rank,
                              .snapshots = node->attr.count,
                              .ragged = node->attr.ragged,
                              .scale = (float)node->attr.scale,
                              .tokens = extent_for_step(v->shape[v->rank - 3])};
    for (int i = 0, axis = v->rank - 4; i < DELTA_BATCH_AXES; i++, axis--) {
        out_shape->batch_sizes[i] = axis < 0 ? 1 : (int32_t)type_size(v, axis);
        out_shape->key_strides[i] = axis < 0 || type_size(k, axis) == 1
                                        ? 0
                                        : (int32_t)(type_stride(k, axis) / type_stride(k, v->rank - 4));
    }
    *out_batches = type_rows(&node->operands[DELTA_STATE]->type) / out_shape->heads / out_shape->key_size;
    if (out_shape->key_size > DELTA_MAX_KEY)
        return FAIL(SINTER_UNSUPPORTED, "on a GPU a key has at most %d elements", DELTA_MAX_KEY);
    return SINTER_OK;
}

void bind_stored_delta(Lowering *lowering, const StoredDelta *delta, PlainDeltaArguments *args) {
    DeltaOperand *operands[] = {&args->q,    &args->k,     &args->v,        &args->decay,
                                &args->beta, &args->state, &args->snapshots};
    for (int i = 0; i < delta->node->operand_count; i++) {
        operands[i]->type = (int32_t)delta->node->operands[i]->type.element;
        launch_bind(lowering, &operands[i]->data, delta->operands[i]);
    }
    args->state.in_slots = delta->state_in_slots;
    args->new_state_in_slots = delta->new_state_in_slots;
    args->shape = delta->shape;
    launch_bind(lowering, &args->out, delta->out);
    launch_bind(lowering, &args->new_state, delta->new_state);
}

Status lower_stored_delta(Lowering *lowering, StoredDelta *delta) {
    TRY(describe_delta(delta->node, &delta->shape, &delta->batches));
    int64_t slices = ceil_div(delta->shape.value_size, PLAIN_DELTA_THREADS / DELTA_ROW_LANES);
    Grid grid = {.blocks = delta->batches * delta->shape.heads * slices, .threads = PLAIN_DELTA_THREADS};
    bind_stored_delta(
        lowering, delta,
        launch_precompiled(lowering, "delta_step", "delta_step_plain", grid, sizeof(PlainDeltaArguments)));
    return SINTER_OK;
}

Status lower_delta(Lowering *lowering) {
    const Node *node = lowering->node;
    StoredDelta delta = {
        .node = node, .out = node->results[0].address, .new_state = node->results[1].address};
    for (int i = 0; i < node->operand_count; i++)
        delta.operands[i] = node->operands[i]->address;
    return lower_stored_delta(lowering, &delta);
}
