/* What the attention kernels share with their planners. See docs/attention.md. */
#pragma once

#include "kernels/site.h"

enum {
    ATTENTION_THREADS = 256,  /* of the kernels that split the context */
    ATTENTION_VECTOR = 8,     /* neighbouring elements of a head that a lane holds */
    ATTENTION_MAX_CHUNKS = 4, /* such vectors for each lane of the f32 kernel, over all of a block's rows */
    ATTENTION_MAX_HEAD = 32 * ATTENTION_VECTOR * ATTENTION_MAX_CHUNKS,
    ATTENTION_SLAB = 64,                        /* the columns of bf16 that fill a 128-byte line */
    ATTENTION_SLAB_STRIDE = ATTENTION_SLAB + 8, /* in shared memory, against bank conflicts */
    ATTENTION_SPLIT_ROWS = 8,                   /* the most that a block of the bf16 kernel takes */
    ATTENTION_WARP_KEYS = 32,                   /* that each of its warps takes at a time */
    ATTENTION_GROUP_ROWS = 64,                  /* that four warps of a wide kernel take */
    ATTENTION_FINISH_TEAM = 8,                  /* lanes that store one of those */
    ATTENTION_WGMMA_GROUPS = 2,
    ATTENTION_WGMMA_SLOTS = 5 /* tiles of keys or values that its block holds */
};

/* A row is one head of one query. A block takes the rows of `block_heads` heads that share their keys, for up
 * to `block_queries` neighbouring queries of one sequence. */
typedef struct AttentionShape {
    int32_t heads, kv_heads, key_size, value_size;
    int32_t key_type, value_type;
    int32_t batches, max_queries, max_keys, max_sequences; /* the bounds of the axes */
    int32_t causal, window;
    int32_t cached;  /* keys and values are the pools of caches */
    int32_t appends; /* each sequence has one token, whose key and value the kernel adds to them */
    int32_t block_heads, block_queries;
    int32_t spread; /* contexts are split until there is work for this many blocks */
    float scale;    /* of the scores, for exponentials to base 2 */
    StepExtent queries, keys;
} AttentionShape;

typedef struct AttentionBuffers {
    void *keys, *values;
    float *partials;   /* for each block that takes a split, and each of its rows */
    uint32_t *tickets; /* counters, for each set of blocks that share a context */
} AttentionBuffers;

/* A partial result is a peak, a total weight, two unused floats, and the sums. */
SHARED_FN int attention_partial_floats(int value_size) {
    return 4 + (value_size + 3) / 4 * 4;
}

/* Enough runs of `block_queries` for these queries, however they are shared out among the sequences. */
SHARED_FN int attention_runs(int queries, int sequences, int block_queries) {
    return block_queries == 1 ? queries : (queries + block_queries - 1) / block_queries + sequences - 1;
}

typedef struct PlainAttentionArguments {
    Site site;
    const void *q;
    float *out;
    AttentionBuffers buffers;
    int32_t q_type;
    AttentionShape shape;
} PlainAttentionArguments;
