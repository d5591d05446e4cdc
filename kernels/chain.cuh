// The skeletons of kernels that are all hook: elementwise ops, views, gathers and reductions.
#pragma once

#include "kernels/hooks.cuh"

// A team for each row.
template <int TeamSize, int Threads, class Hooks>
DEVICE void chain_rows(const Hooks &hooks) {
    release_next_kernel();
    int64_t row = (int64_t)blockIdx.x * (Threads / TeamSize) + threadIdx.x / TeamSize;
    if (row < hooks.args.count)
        hooks.store(row, nullptr);
}

// A thread for each tile.
template <int Threads, class Hooks>
DEVICE void chain_tiles(const Hooks &hooks) {
    release_next_kernel();
    int64_t tile = (int64_t)blockIdx.x * Threads + threadIdx.x;
    if (tile < hooks.args.count)
        hooks.store(tile);
}
