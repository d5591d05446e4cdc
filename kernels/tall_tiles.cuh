// Rearranges bf16 tokens into the tiles that a tall product copies whole: [group of tokens][round].
//
// The four lanes that share a row of weights each decode one unit of a round, and supply one pair of it to
// each half of a product. The order of the columns in a sum is free, so a tile's chunk p has pair p of the
// four units. Its two halves are laid out as swizzled_tile describes.
#pragma once

#include "kernels/device.cuh"
#include "kernels/tall.h"

DEVICE void arrange_tiles(const ArrangeArguments &a) {
    constexpr int CHUNKS = UNIT / 2, DOWN = ARRANGE_THREADS / CHUNKS, EACH = ARRANGE_TOKENS / DOWN;
    int round = blockIdx.x % a.rounds, chunk = threadIdx.x % CHUNKS;
    int first = blockIdx.x / a.rounds * ARRANGE_TOKENS + threadIdx.x / CHUNKS;
    int tokens = (int)step_extent(a.site.step, a.tokens);
    begin_kernel();
    uint32_t pairs[EACH][4];
#pragma unroll
    for (int i = 0; i < 4 * EACH; i++) {
        int token = first + i / 4 * DOWN, column = round * TALL_ROUND + i % 4 * UNIT + 2 * chunk;
        bool exists = token < tokens && column < a.columns;
        pairs[i / 4][i % 4] = exists ? *(const uint32_t *)(a.x + (int64_t)token * a.columns + column) : 0;
    }
#pragma unroll
    for (int i = 0; i < EACH; i++) {
        int token = first + i * DOWN, row = chunk / 8 * TALL_TOKENS + token % TALL_TOKENS;
        uint4 *tile =
            (uint4 *)a.tiles + ((int64_t)(token / TALL_TOKENS) * a.rounds + round) * (TALL_TILE_BYTES / 16);
        if (token < tokens)
            tile[row * 8 + (chunk ^ token) % 8] = {pairs[i][0], pairs[i][1], pairs[i][2], pairs[i][3]};
    }
}
