/* Tall products: dozens to hundreds of tokens on Hopper's warp-group products, against weights that stay
 * packed. */
#pragma once

#include "ir/quant.h"
#include "kernels/site.h"

enum {
    TALL_TOKENS = 128,    /* of a block */
    TALL_NARROWEST = 48,  /* fewer take as long */
    TALL_ROUND = 128,     /* columns of a tile of tokens */
    TALL_SPAN = 256,      /* columns of a stage of weights */
    TALL_GROUP_ROWS = 64, /* of four warps, over all their weights */
    TALL_MOST_GROUPS = 3, /* that multiply; with more, they are short of registers */
    TALL_TILE_BYTES = TALL_TOKENS * TALL_ROUND * 2,
    /* Shared memory has a ring of each, which later hold the sums, and then their barriers. */
    TALL_TILE_ROOM = 3 * TALL_TILE_BYTES,
    TALL_WEIGHT_ROOM = 128 << 10,
    TALL_MOST_SLOTS = 8,
    TALL_SHARED_BYTES = TALL_TILE_ROOM + TALL_WEIGHT_ROOM + 4 * 8 * TALL_MOST_SLOTS,
    ARRANGE_THREADS = 256,
    ARRANGE_TOKENS = 64 /* of a block */
};

typedef enum Plane { PLANE_LOW, PLANE_HIGH, PLANE_GROUPS, PLANE_BLOCKS, PLANE_COUNT } Plane;

/* How far some whole units of a packed row reach into one of its planes. */
SHARED_CONSTEXPR int plane_bytes(ElementType type, int plane, int columns) {
    QuantFormat format = quant_format(type);
    PackedLayout p = packed_layout(format, 0);
    return plane == PLANE_LOW      ? columns / 8 * p.low_bits
           : plane == PLANE_HIGH   ? columns / 8 * p.high_bits
           : plane == PLANE_GROUPS ? columns / format.group * p.group_bytes
                                   : columns / format.block * p.block_bytes;
}

/* What a stage holds of that plane. A box is no narrower than 16 bytes. */
SHARED_CONSTEXPR int staged_plane_bytes(ElementType type, int plane) {
    return (int)round_up(plane_bytes(type, plane, TALL_SPAN), 16);
}

typedef struct ArrangeArguments {
    Site site;
    const uint16_t *x;
    void *tiles;
    StepExtent tokens;
    int32_t columns, rounds;
} ArrangeArguments;
