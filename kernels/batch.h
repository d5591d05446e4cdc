/* Batch products: up to a few dozen tokens on tensor cores, against weights that stay packed. These are the
 * sizes of what a block keeps in shared memory. */
#pragma once

#include "ir/quant.h"
#include "kernels/site.h"

/* A warp takes a slice of the columns at a time. Rows of sums are padded by a few floats. */
enum { BATCH_SLICE = 128, BATCH_SUM_PADDING = 4, BATCH_BARRIER_BYTES = 128 };

/* Weights that one epilogue needs together. */
typedef struct BatchPart {
    int32_t rows;
    int32_t is_constant; /* the weights may be loaded before earlier kernels end */
    StepExtent tokens;
} BatchPart;

/* A row of any weight type. One that is not quantised has only the first plane. */
SHARED_CONSTEXPR PackedLayout row_layout(ElementType type, int64_t columns) {
    int64_t bytes = columns * plain_bytes(type);
    PackedLayout plain = {8 * plain_bytes(type), 0, 0, 0, bytes, bytes, bytes, bytes};
    return is_quantised(type) ? packed_layout(quant_format(type), columns) : plain;
}

/* The width of the boxes in which some columns of a plane of codes arrive. */
SHARED_CONSTEXPR int code_box_bytes(int bits, int columns) {
    return (int)smaller((int64_t)columns / 8 * bits, 128);
}

SHARED_CONSTEXPR int staged_code_bytes(ElementType type, int rows, int columns) {
    return (int)round_up((int64_t)rows * columns / 8 * quant_format(type).bits, 1024);
}

/* The 16-byte chunks that cover any run of `span` columns in a plane with an item for every `each`. */
SHARED_CONSTEXPR int scale_chunks(int item_bytes, int each, int columns, int span) {
    return (int)smaller(ceil_div((int64_t)columns / each * item_bytes, 16),
                        ceil_div(ceil_div(span, each) * item_bytes, 16) + 1);
}

/* A row's groups, then its blocks. Rows are an odd number of chunks apart, to spread over the banks. */
SHARED_CONSTEXPR int staged_scale_bytes(ElementType type, int columns, int span) {
    QuantFormat format = quant_format(type);
    PackedLayout p = row_layout(type, columns);
    int chunks = scale_chunks(p.group_bytes, format.group, columns, span) +
                 scale_chunks(p.block_bytes, format.block, columns, span);
    return chunks ? 16 * (chunks | 1) : 0;
}
