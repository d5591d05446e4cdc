/* Batch products: up to a few dozen tokens on tensor cores, against weights that stay packed. */
#pragma once

#include "ir/quant.h"
#include "kernels/site.h"

/* A warp takes this many columns at a time. Sums in shared memory have rows padded by this many floats. */
enum { BATCH_SLICE = 128, BATCH_SUM_PADDING = 4 };

/* Weights that one epilogue needs together, and how blocks share them. */
typedef struct BatchPart {
    int32_t rows, columns;
    int32_t splits;      /* blocks that share the same rows, each with a run of the columns */
    int32_t is_constant; /* the weights may be loaded before earlier kernels end */
    int32_t prefetch_bytes;
    StepExtent tokens;
} BatchPart;

/* A row of any weight type. One that is not quantised has only the first plane. */
SHARED_CONSTEXPR PackedLayout row_layout(ElementType type, int64_t columns) {
    int64_t bytes = columns * plain_bytes(type);
    PackedLayout plain = {8 * plain_bytes(type), 0, 0, 0, bytes, bytes, bytes, bytes};
    return is_quantised(type) ? packed_layout(quant_format(type), columns) : plain;
}

/* A block stages some columns of a row as a short row of the same layout, in this many 16-byte chunks. */
SHARED_CONSTEXPR int staged_chunks(ElementType type, int columns) {
    PackedLayout p = row_layout(type, columns);
    return (int)ceil_div(p.blocks_at + ceil_div(columns, quant_format(type).block) * p.block_bytes, 16);
}

/* Staged rows are an odd number of chunks apart, so that they spread over the banks. */
SHARED_CONSTEXPR int staged_stride(ElementType type, int columns) {
    return 16 * (staged_chunks(type, columns) | 1);
}
