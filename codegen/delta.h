/* What the delta rule's planners share. */
#pragma once

#include "codegen/lowering.h"
#include "kernels/delta.h"

/* A rule whose operands are in memory: a plain node, or a fused one that adds only its state's read and
 * write. */
typedef struct StoredDelta {
    const Node *node;
    DeltaShape shape;
    int64_t batches;
    Address operands[DELTA_SNAPSHOTS + 1], out, new_state;
    bool state_in_slots, new_state_in_slots;
} StoredDelta;

Status describe_delta(const Node *node, DeltaShape *out_shape, int64_t *out_batches);
/* Fills in the newest launch's arguments. */
void bind_stored_delta(Lowering *lowering, const StoredDelta *delta, PlainDeltaArguments *args);
Status lower_stored_delta(Lowering *lowering, StoredDelta *delta);
