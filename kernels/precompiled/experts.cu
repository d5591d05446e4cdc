// An expert product of any shape and type, and the grouping of pairs by expert.
#include "kernels/experts.h"
#include "kernels/rows.cuh"
#include "kernels/walk.cuh"

// A warp makes each element.
extern "C" __global__ void expert_product(const __grid_constant__ PlainExpertArguments a) {
    begin_kernel();
    int64_t element = flat_thread() / WARP, pair = element / a.shape.rows;
    if (pair >= step_extent(a.site.step, a.shape.pairs))
        return;
    int64_t expert = checked_index(a.site, a.ids[pair], a.shape.experts);
    int64_t row = expert * a.shape.rows + element % a.shape.rows;
    int64_t input = pair / a.shape.pairs_per_input * a.shape.columns;
    float sum = 0;
#pragma unroll 1
    for (int64_t column = warp_lane(); column < a.shape.columns; column += WARP)
        sum = fmaf(float_at(a.x, input + column), decode_at(a.w, row, column), sum);
    sum = Team<WARP>::reduce(OP_SUM, sum);
    if (warp_lane() == 0)
        a.out[element] = sum;
}

// A block for each expert reads every id, so none waits for another. An expert whose pairs start at `first`
// has the tiles from first / tile_pairs + expert on, which always leaves the one before it enough.
extern "C" __global__ void __launch_bounds__(GROUPING_THREADS)
    group_pairs(const __grid_constant__ GroupingArguments a) {
    using Block = Team<GROUPING_THREADS>;
    begin_kernel();
    int expert = blockIdx.x, pairs = (int)step_extent(a.site.step, a.shape.pairs);
    int earlier = 0, own = 0;
    auto expert_of = [&](int pair) { return (int)min((uint32_t)__ldcg(a.ids + pair), gridDim.x - 1); };
#pragma unroll 8
    for (int pair = threadIdx.x; pair < pairs; pair += GROUPING_THREADS) {
        int chosen = expert_of(pair);
        earlier += chosen < expert;
        own += chosen == expert;
    }
    int first = Block::reduce(OP_SUM, earlier), count = Block::reduce(OP_SUM, own);
    int place = first + block_exclusive_sum(own);
    for (int start = threadIdx.x; own && start < pairs; start += WARP * GROUPING_THREADS) {
        uint32_t matches = 0;
#pragma unroll
        for (int i = 0; i < WARP; i++)
            if (int pair = start + i * GROUPING_THREADS; pair < pairs)
                matches |= uint32_t(expert_of(pair) == expert) << i;
        for (; matches; matches &= matches - 1)
            a.grouped[place++] = start + (__ffs(matches) - 1) * GROUPING_THREADS;
    }

    int begin = first / a.tile_pairs + expert;
    int end = expert == gridDim.x - 1 ? a.tile_count : (first + count) / a.tile_pairs + expert + 1;
    for (int tile = begin + threadIdx.x; tile < end; tile += GROUPING_THREADS) {
        int done = (tile - begin) * a.tile_pairs;
        a.tiles[tile] = {expert, first + done, min(count - done, a.tile_pairs)};
    }
    for (int64_t pair = flat_thread(); pair < pairs; pair += (int64_t)gridDim.x * GROUPING_THREADS)
        checked_index(a.site, a.ids[pair], a.shape.experts);
}
