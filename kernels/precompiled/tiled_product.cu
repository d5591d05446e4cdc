// A product in f32 that decodes its operands as it loads them, so it needs no scratch and no alignment.
#include "kernels/tiled_product.h"
#include "kernels/walk.cuh"

constexpr int DEPTH = 32; // columns of x and w in a step
constexpr int SIDE = 16;  // threads along each side of the tile
constexpr int SHARE = PRODUCT_TILE / SIDE;

using Panel = float[PRODUCT_TILE][DEPTH + 1];

// Fills the panel's first `rows` rows and `depth` columns.
DEVICE void load_panel(Panel &panel, const Operand &from, int64_t first_row, int rows, int64_t column,
                       int depth) {
    int lane = threadIdx.x % DEPTH;
#pragma unroll 1
    for (int row = threadIdx.x / DEPTH; row < rows && lane < depth; row += PRODUCT_THREADS / DEPTH)
        panel[row][lane] = decode_at(from, first_row + row, column + lane);
}

extern "C" __global__ void tiled_product(const __grid_constant__ TiledProductArguments a) {
    __shared__ Panel xs, ws;
    begin_kernel();
    const Step *step = a.site.step;
    Point tile = walk_to(a.site, a.walk, blockIdx.x);
    int64_t rows_left = step_extent(step, a.m) - tile.at[TILE_ROW];
    int64_t columns_left = step_extent(step, a.n) - tile.at[TILE_COLUMN], k = step_extent(step, a.k);
    if (!tile.inside || rows_left <= 0 || columns_left <= 0)
        return;
    int rows = (int)smaller(rows_left, PRODUCT_TILE), columns = (int)smaller(columns_left, PRODUCT_TILE);
    int64_t x_row = tile.at[TILE_X_BATCH] + tile.at[TILE_ROW];
    int row = threadIdx.x / SIDE * SHARE, column = threadIdx.x % SIDE;

    // Sums past the edges are made from stale panel rows, and dropped.
    float sums[SHARE][SHARE] = {};
    for (int64_t start = 0; start < k; start += DEPTH) {
        int depth = (int)smaller(k - start, DEPTH);
        load_panel(xs, a.x, x_row, rows, start, depth);
        load_panel(ws, a.w, tile.at[TILE_W_BATCH] + tile.at[TILE_COLUMN], columns, start, depth);
        __syncthreads();
        for (int d = 0; d < depth && row < rows && column < columns; d++)
#pragma unroll
            for (int i = 0; i < SHARE * SHARE; i++)
                sums[i / SHARE][i % SHARE] += xs[row + i / SHARE][d] * ws[column + i % SHARE * SIDE][d];
        __syncthreads();
    }
    float *out = (float *)a.out.data + x_row * a.out.columns.value + tile.at[TILE_COLUMN];
#pragma unroll
    for (int i = 0; i < SHARE * SHARE; i++)
        if (row + i / SHARE < rows && column + i % SHARE * SIDE < columns)
            out[(row + i / SHARE) * a.out.columns.value + column + i % SHARE * SIDE] =
                sums[i / SHARE][i % SHARE];
}
