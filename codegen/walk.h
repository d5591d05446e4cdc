/* Builds the walks and operands that the plain kernels take. */
#pragma once

#include "codegen/lowering.h"
#include "kernels/walk.h"

/* A Walk in the making, with its axes in a tensor's order. Tracks stand still until they get strides. */
typedef struct Space {
    int rank;
    Extent shape[MAX_RANK];
    int64_t strides[WALK_TRACKS][MAX_RANK];
} Space;

/* A tensor's points, with track 0 as their offsets. */
Space space_of(const TensorType *type);
/* Along `count` axes from `axis` on, a track moves as `type` does from `type_axis` on. An axis of length 1
 * broadcasts. */
void space_follow(Space *space, int track, int axis, const TensorType *type, int type_axis, int count);
/* Follows all of `type`, lined up with the innermost axes. */
void space_broadcast(Space *space, int track, const TensorType *type);
/* Drops axes of length 1, and merges those that every track crosses as one. */
Walk walk_of(const Space *space);

Divisor divisor_of(int64_t value);
/* Blocks of `threads`, enough for `total` of them. */
Grid grid_of(int64_t total, int threads);
/* Fills in an Operand among the newest launch's arguments. */
void bind_operand(Lowering *lowering, Operand *operand, const Value *value);
