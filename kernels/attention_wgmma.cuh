// Attention for many queries on Hopper. One warp group copies keys and values into a ring of tiles. Two more
// take 64 rows each, and work out one page's softmax while tensor cores multiply the page before by its
// values.
#pragma once

#include "kernels/attention_wide.cuh"
#include "kernels/wgmma.cuh"

template <int Size>
struct GroupAttention {
    using Tile = HeadTile<Size>;
    static constexpr int GROUPS = ATTENTION_WGMMA_GROUPS, SLOTS = ATTENTION_WGMMA_SLOTS;
    static constexpr int SLAB_PIECES = sizeof(Tile) / Tile::SLABS / 16;

    struct Barriers {
        PhaseBarrier filled[SLOTS], emptied[SLOTS];
    };

    const QueryRun &run;
    Tile *tiles; // the ring, then each group's queries
    Barriers &barriers;
    // Tiles pass through the ring in the order of use: keys 0, keys 1, values 0, keys 2, values 1 and so on.
    int slot = 0, parity = 0;

    DEVICE void advance() {
        if (++slot == SLOTS) {
            slot = 0;
            parity ^= 1;
        }
    }

    DEVICE void produce(const void *q, const AttentionBuffers &buffers) {
        TileSources<Size> sources = {run};
        auto fill = [&](const void *pool, int first, int64_t start) {
            barriers.emptied[slot].await(parity ^ 1);
            sources.copy_page(tiles[slot], pool, first, start);
            barriers.filled[slot].arrive_after_copies();
            advance();
        };
        int first = sources.first_key();
        int64_t start = run.key_row(first);
#pragma unroll 1
        for (int group = 0; group < GROUPS; group++)
            sources.copy_queries(tiles[SLOTS + group], q, group * Tile::ROWS);
        fill(buffers.keys, first, start);
        for (bool more = true; more; first += PAGE_TOKENS) {
            int64_t values_start = start;
            more = sources.has_keys_from(first + PAGE_TOKENS);
            if (more) {
                start = run.key_row(first + PAGE_TOKENS);
                fill(buffers.keys, first + PAGE_TOKENS, start);
            }
            fill(buffers.values, first, values_start);
        }
        commit_copies();
        await_copies();
    }

    // Waits for the next tile, and returns its slot.
    DEVICE int take() {
        int taken = slot;
        barriers.filled[slot].await(parity);
        fence_for_products();
        advance();
        return taken;
    }

    DEVICE void give_back(int taken) {
        if (threadIdx.x % WARP == 0)
            barriers.emptied[taken].arrive();
    }

    DEVICE void start_scores(Scores &scores, const Tile &queries, const Tile &keys) const {
        uint64_t left = swizzled_tile(&queries), right = swizzled_tile(&keys);
        start_products(scores, [&] {
#pragma unroll
            for (int column = 0; column < Size; column += 16) {
                int piece = column / ATTENTION_SLAB * SLAB_PIECES + column % ATTENTION_SLAB / 8;
                group_mma(scores, left + piece, right + piece, column > 0);
            }
        });
    }

    DEVICE void start_sums(RunningSoftmax<Size> &softmax, const Weights &weights, const Tile &values) const {
        uint64_t right = swizzled_tile(&values);
        start_products(softmax.sums, [&] {
#pragma unroll
            for (int key = 0; key < PAGE_TOKENS; key += 16)
#pragma unroll
                for (int slab = 0; slab < Tile::SLABS; slab++)
                    group_mma<true>(softmax.sums + slab * 8, weights[key / 16],
                                    right + slab * SLAB_PIECES + key * 8, true);
        });
    }

    template <class Hooks>
    DEVICE void consume(const Hooks &hooks) {
        TileSources<Size> sources = {run};
        RunningSoftmax<Size> softmax = {run};
        const Tile &queries = tiles[SLOTS + warp_group()];
        Scores scores;
        clear(scores);
        Weights weights;
        int first = sources.first_key(), keys = take();
        start_scores(scores, queries, tiles[keys]);
        await_products<0>(scores);
        give_back(keys);
        softmax.weigh(scores, first);
        softmax.round(scores, weights);
        while (sources.has_keys_from(first += PAGE_TOKENS)) {
            keys = take();
            start_scores(scores, queries, tiles[keys]);
            int values = take();
            start_sums(softmax, weights, tiles[values]);
            await_products<1>(scores);
            give_back(keys);
            softmax.weigh(scores, first);
            // Waiting on both sides of a branch keeps the assembler from moving the wait above the softmax.
            pin(scores);
            if (softmax.peaks_rose()) {
                await_products<0>(softmax.sums);
                softmax.shrink_sums();
            }
            await_products<0>(softmax.sums);
            give_back(values);
            softmax.round(scores, weights);
        }
        start_sums(softmax, weights, tiles[take()]);
        await_products<0>(softmax.sums);
        await_barrier(1, GROUPS * WARP_GROUP);
        softmax.finish(hooks, tiles);
    }
};

template <int Size, class Hooks>
DEVICE void wgmma_attention(const QueryRun &run, const void *q, const AttentionBuffers &buffers,
                            const Hooks &hooks) {
    using Block = GroupAttention<Size>;
    extern __shared__ HeadTile<Size> tiles[];
    __shared__ typename Block::Barriers barriers;
    if (threadIdx.x < Block::SLOTS) {
        barriers.filled[threadIdx.x].init(WARP_GROUP);
        barriers.emptied[threadIdx.x].init(Block::GROUPS * WARP_GROUP / WARP);
    }
    __syncthreads();
    Block block = {run, tiles, barriers};
    if (warp_group() == Block::GROUPS) {
        lower_registers<40>();
        block.produce(q, buffers);
    } else {
        raise_registers<232>();
        block.consume(hooks);
    }
}
