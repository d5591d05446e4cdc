// Attention for many queries on any card. Four warps copy the values while they multiply by the keys, and the
// next keys while they multiply by the values.
#pragma once

#include "kernels/attention_wide.cuh"

template <int Size, class Hooks>
DEVICE void mma_attention(const QueryRun &run, const void *q, const AttentionBuffers &buffers,
                          const Hooks &hooks) {
    extern __shared__ HeadTile<Size> tiles[];
    HeadTile<Size> &queries = tiles[0], &keys = tiles[1], &values = tiles[2];
    TileSources<Size> sources = {run};
    RunningSoftmax<Size> softmax = {run};
    auto await_tile = [] {
        commit_copies();
        await_copies();
        __syncthreads();
    };

    int first = sources.first_key();
    int64_t start = run.key_row(first);
    sources.copy_queries(queries, q, 0);
    sources.copy_page(keys, buffers.keys, first, start);
    for (bool more = true; more; first += PAGE_TOKENS) {
        await_tile();
        sources.copy_page(values, buffers.values, first, start);
        more = sources.has_keys_from(first + PAGE_TOKENS);
        start = run.key_row(more ? first + PAGE_TOKENS : first);
        Scores scores;
        clear(scores);
#pragma unroll
        for (int column = 0; column < Size; column += 16) {
            Fragment query = queries.template fragment<SIDE_A>(softmax.first_row(), column);
#pragma unroll
            for (int key = 0; key < PAGE_TOKENS; key += 16)
                mma(scores[key / 8], scores[key / 8 + 1], query, keys.template fragment<SIDE_B>(key, column));
        }

        await_tile();
        if (more)
            sources.copy_page(keys, buffers.keys, first + PAGE_TOKENS, start);
        Weights weights;
        softmax.weigh(scores, first);
        if (softmax.peaks_rose())
            softmax.shrink_sums();
        softmax.round(scores, weights);
#pragma unroll
        for (int key = 0; key < PAGE_TOKENS; key += 16)
#pragma unroll
            for (int column = 0; column < Size; column += 16)
                mma(softmax.sums[column / 8], softmax.sums[column / 8 + 1], weights[key / 16],
                    values.template fragment<SIDE_B, true>(key, column));
    }
    __syncthreads();
    softmax.finish(hooks, tiles);
}
