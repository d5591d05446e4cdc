/* The gated delta rule. */
#pragma once

#include "kernels/site.h"

enum {
    DELTA_MAX_KEY = 256,
    DELTA_BATCH_AXES = 5,
    DELTA_ROW_LANES = 8,    /* lanes of a warp that share a state's column */
    DELTA_COLUMN_LANES = 4, /* and those beside each other in a row */
    PLAIN_DELTA_THREADS = 128
};

typedef struct DeltaShape {
    int32_t heads, key_heads, key_size, value_size;
    int32_t max_tokens; /* the bound of the token axis */
    int32_t tiled, per_channel, snapshots;
    int32_t ragged; /* a batch is a row of the Step's sequences, not a place on leading axes */
    float scale;
    StepExtent tokens;
    /* The leading axes, innermost first, and how far q and k move along each, in batches. */
    int32_t batch_sizes[DELTA_BATCH_AXES], key_strides[DELTA_BATCH_AXES];
} DeltaShape;

typedef struct DeltaOperand {
    const void *data;
    int32_t type;
    int32_t in_slots; /* of a state: `data` is its pool, so the Step's table says which row is a batch's */
} DeltaOperand;

/* A rule whose operands are in memory, in the op's order. */
typedef struct PlainDeltaArguments {
    Site site;
    DeltaOperand q, k, v, decay, beta, state, snapshots;
    float *out, *new_state;
    int32_t new_state_in_slots;
    DeltaShape shape;
} PlainDeltaArguments;
