// Attention for many queries on Hopper. One warp group copies keys and values into a ring of tiles. Two or
// four more take 64 rows each, and work out one page's softmax while tensor cores multiply the page before by
// its values.
//
// Latent heads' values are their keys' first columns, so one tile serves for both. The two groups then take
// the same rows, and half of the values' columns each.
#pragma once

#include "kernels/attention_wide.cuh"
#include "kernels/wgmma.cuh"

template <class Heads, int Groups, int Slots>
struct GroupAttention {
    using Tile = typename Heads::Tile;
    using Softmax = RunningSoftmax<Heads>;
    using Page = PageSource<Heads>;
    static constexpr bool LATENT = Heads::SHARERS > 1;
    static constexpr int SLAB_PIECES = sizeof(Tile) / Tile::SLABS / 16;

    struct Barriers {
        PhaseBarrier filled[Slots], emptied[Slots];
    };

    const PageWalk &walk;
    Tile *tiles; // the ring, then each group's queries
    Barriers &barriers;
    // Tiles pass through the ring in the order of use: keys 0, keys 1, values 0, keys 2, values 1 and so on.
    int slot = 0, parity = 0;

    DEVICE void advance() {
        if (++slot == Slots) {
            slot = 0;
            parity ^= 1;
        }
    }

    template <class Copy>
    DEVICE void fill(Copy copy) {
        barriers.emptied[slot].await(parity ^ 1);
        copy(tiles[slot]);
        barriers.filled[slot].arrive_after_copies();
        advance();
    }

    template <class Hooks>
    DEVICE void produce(const Hooks &hooks) {
        const QueryRun &run = walk.run;
        Page page = Page::at(walk, walk.start());
#pragma unroll 1
        for (int group = 0; group < Groups / Heads::SHARERS; group++)
            copy_queries<Heads>(run, hooks, tiles[Slots + group], group * Tile::ROWS);
        fill([&](Tile &tile) { page.copy_keys(run, tile); });
        for (bool more = true; more;) {
            Page earlier = page;
            int next = walk.after(page.first);
            more = walk.is_page(next);
            if (more) {
                page = Page::at(walk, next);
                fill([&](Tile &tile) { page.copy_keys(run, tile); });
            }
            if constexpr (!LATENT)
                fill([&](Tile &tile) { earlier.copy_values(run, tile); });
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
            for (int column = 0; column < Heads::KEY_SIZE; column += 16) {
                int piece = column / ATTENTION_SLAB * SLAB_PIECES + column % ATTENTION_SLAB / 8;
                group_mma<Heads::KEY_TYPE>(scores, left + piece, right + piece, column > 0);
            }
        });
    }

    DEVICE void start_sums(Softmax &softmax, const Weights &weights, const Tile &values) const {
        uint64_t right = swizzled_tile(&values.pieces[softmax.sharer() * Softmax::SLABS]);
        start_products(softmax.sums, [&] {
#pragma unroll
            for (int key = 0; key < PAGE_TOKENS; key += 16)
#pragma unroll
                for (int slab = 0; slab < Softmax::SLABS; slab++)
                    group_mma<true, Heads::VALUE_TYPE>(softmax.sums + slab * 8, weights[key / 16],
                                                       right + slab * SLAB_PIECES + key * 8, true);
        });
    }

    template <class Hooks>
    DEVICE void consume_overlapped(Softmax &softmax, const Hooks &hooks) {
        const Tile &queries = tiles[Slots + warp_group()];
        Scores scores;
        clear(scores);
        Weights weights;
        int first = walk.start(), keys = take();
        start_scores(scores, queries, tiles[keys]);
        await_products<0>(scores);
        give_back(keys);
        softmax.weigh(scores, hooks, walk, first);
        softmax.round(scores, weights);
        while (walk.is_page(first = walk.after(first))) {
            keys = take();
            start_scores(scores, queries, tiles[keys]);
            int values = take();
            start_sums(softmax, weights, tiles[values]);
            await_products<1>(scores);
            give_back(keys);
            bool shrinks = softmax.weigh(scores, hooks, walk, first);
            // Waiting on both sides of a branch keeps the assembler from moving the wait above the softmax.
            pin(scores);
            if (shrinks) {
                await_products<0>(softmax.sums);
                softmax.shrink_sums();
            }
            await_products<0>(softmax.sums);
            give_back(values);
            softmax.round(scores, weights);
        }
        start_sums(softmax, weights, tiles[take()]);
        await_products<0>(softmax.sums);
    }

    // Each page is done before the next begins, so that the other tile is free to be filled meanwhile.
    template <class Hooks>
    DEVICE void consume_in_turn(Softmax &softmax, const Hooks &hooks) {
        Scores scores;
        clear(scores);
        Weights weights;
        int first = walk.start();
        do {
            int page = take();
            start_scores(scores, tiles[Slots], tiles[page]);
            await_products<0>(scores);
            if (softmax.weigh(scores, hooks, walk, first))
                softmax.shrink_sums();
            softmax.round(scores, weights);
            start_sums(softmax, weights, tiles[page]);
            await_products<0>(softmax.sums);
            give_back(page);
        } while (walk.is_page(first = walk.after(first)));
    }

    template <class Hooks>
    DEVICE void consume(const Hooks &hooks) {
        Softmax softmax = {walk.run};
        if constexpr (!LATENT)
            consume_overlapped(softmax, hooks);
        else
            consume_in_turn(softmax, hooks);
        await_barrier(1, Groups * WARP_GROUP);
        softmax.finish(hooks, tiles);
    }
};

template <class Heads, int Groups, int Slots, class Hooks>
DEVICE void wgmma_attention(const PageWalk &walk, const Hooks &hooks) {
    using Block = GroupAttention<Heads, Groups, Slots>;
    extern __shared__ typename Heads::Tile tiles[];
    __shared__ typename Block::Barriers barriers;
    if (threadIdx.x < Slots) {
        barriers.filled[threadIdx.x].init(WARP_GROUP);
        barriers.emptied[threadIdx.x].init(Groups * WARP_GROUP / WARP);
    }
    __syncthreads();
    Block block = {walk, tiles, barriers};
    if (warp_group() == Groups) {
        lower_registers<Groups == 2 ? 56 : 32>();
        block.produce(hooks);
    } else {
        raise_registers<Groups == 2 ? 224 : 112>();
        block.consume(hooks);
    }
}
