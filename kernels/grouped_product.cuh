// Expert products of many tokens. A block multiplies a tile of pairs with a run of their expert's rows. It
// gathers its inputs and scatters its results, so no tensor is ever reordered.
#pragma once

#include "kernels/batch_tile.cuh"
#include "kernels/experts.h"

// x is bf16. finish((pair * rows + row) / Width, held) gets `Width` elements of each weight's product.
template <class Tiling, int Width, ElementType... Types, class Finish>
DEVICE void grouped_product(int rows, int pairs_per_input, ExpertTile work, const int32_t *pairs, int run,
                            const void *x, const WeightSource (&weights)[sizeof...(Types)], Finish finish) {
    using Tile = BatchTile<Tiling, Types...>;
    if (work.count <= 0)
        return;
    int first_row = run * Tiling::ROWS;
    const Tile tile(weights, Tiling::run(first_row, rows, 0, work.expert * rows));
    tile.multiply(work.count, [&](int token) {
        int64_t input = pairs[min(token, work.count - 1)] / pairs_per_input;
        return (const uint16_t *)x + input * Tiling::COLUMNS;
    });
    tile.template finish_results<Width>(work.count, [&](int token, int row, const float *held) {
        finish(((int64_t)pairs[token] * rows + first_row + row) / Width, held);
    });
}
