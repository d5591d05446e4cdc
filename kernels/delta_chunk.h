/* The chunked delta rule: what its planner and its kernel agree on. */
#pragma once

#include "kernels/delta.h"

enum {
    DELTA_CHUNK = 32,         /* tokens */
    DELTA_CHUNK_KEYS = 128,   /* shorter keys are padded with zeros */
    DELTA_KEY_ALIGNMENT = 8,  /* elements in one copy */
    DELTA_SCAN_COLUMNS = 16,  /* of the state, in one warp */
    DELTA_MAX_SCAN_WARPS = 4, /* in a block */
    DELTA_CHUNK_WARPS = 8,    /* with more, those that scan would be short of registers */
    DELTA_F32_TERMS = 3,      /* bf16 values that sum to an f32 one; with two, whole models drift past 1e-4 */
    DELTA_MAX_STAGES = 8      /* each takes two barriers */
};

/* The shared memory that holds one chunk, whose operands are sums of `terms` bf16 values. */
SHARED_CONSTEXPR int delta_stage_bytes(int terms, bool per_channel) {
    int row = (per_channel ? 3 : 2) * DELTA_CHUNK_KEYS + DELTA_MAX_SCAN_WARPS * DELTA_SCAN_COLUMNS;
    int triangles = 2 * terms * DELTA_CHUNK * DELTA_CHUNK * 3 / 4;
    return (terms * DELTA_CHUNK * row + triangles) * 2 +
           (per_channel ? DELTA_CHUNK_KEYS : 2 * DELTA_CHUNK) * 4;
}

typedef struct ChunkedDeltaArguments {
    PlainDeltaArguments rule;
    int32_t scan_warps;
    uint32_t preparing; /* a bit for each warp that prepares chunks */
    int32_t stages;     /* a multiple of their number */
} ChunkedDeltaArguments;
