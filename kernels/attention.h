/* Attention for a few queries, split over the context. */
#pragma once

#include "kernels/site.h"

enum {
    ATTENTION_THREADS = 256,
    ATTENTION_VECTOR = 8,     /* neighbouring elements of a head that a lane holds */
    ATTENTION_MAX_CHUNKS = 4, /* such vectors for each lane, over all of a block's heads */
    ATTENTION_MAX_HEAD = 32 * ATTENTION_VECTOR * ATTENTION_MAX_CHUNKS
};

typedef struct AttentionShape {
    int32_t heads, kv_heads, key_size, value_size;
    int32_t key_type, value_type;
    int32_t max_queries, max_keys; /* the bounds of the token axes */
    int32_t causal, window;
    int32_t cached;  /* keys and values are the pools of caches */
    int32_t appends; /* each sequence has one token, whose key and value the kernel adds to them */
    int32_t splits;  /* the most blocks that share one query's context */
    float scale;
    StepExtent queries, keys;
} AttentionShape;

typedef struct AttentionBuffers {
    void *keys, *values;
    float *partials;   /* for each query, head and split: value_size sums, then their peak and total weight */
    uint32_t *tickets; /* counters, for each query and group of heads */
} AttentionBuffers;

typedef struct PlainAttentionArguments {
    Site site;
    const void *q;
    float *out;
    AttentionBuffers buffers;
    int32_t q_type;
    AttentionShape shape;
} PlainAttentionArguments;
