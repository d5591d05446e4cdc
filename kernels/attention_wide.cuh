// What the two kernels for many queries share. A block takes one run of queries through all its keys, a page
// at a time, and each warp keeps the running softmax of 16 rows in accumulators.
//
// Hook: the row sink finish, in two steps, for teams of ATTENTION_FINISH_TEAM lanes.
#pragma once

#include "kernels/attention_span.cuh"
#include "kernels/mma.cuh"

// 64 rows of bf16 in shared memory, slab after slab. Within a row of a slab, the 16-byte pieces are exchanged
// by the row's number, which avoids bank conflicts and is a layout that wgmma reads.
template <int Size>
struct alignas(1024) HeadTile {
    static constexpr int ROWS = 64, SLABS = (Size + ATTENTION_SLAB - 1) / ATTENTION_SLAB, COPIERS = 128;

    uint4 pieces[SLABS][ROWS][8];

    // Four warps start to copy source(row) to each row, or zeros unless has(row).
    template <class Has, class Source>
    DEVICE void copy(Has has, Source source) {
        int piece = threadIdx.x % 8, first = threadIdx.x % COPIERS / 8;
#pragma unroll
        for (int i = 0; i < ROWS; i += COPIERS / 8) {
            const uint4 *from = (const uint4 *)source(first + i) + piece;
#pragma unroll
            for (int slab = 0; slab < SLABS; slab++)
                copy_async(&pieces[slab][first + i][piece ^ first % 8], from + slab * 8,
                           has(first + i) && (slab * 8 + piece) * 8 < Size);
        }
    }

    // The 16 x 16 tile with this corner, or its transpose.
    template <Side For, bool Transposed = false>
    DEVICE Fragment fragment(int row, int column) const {
        return load_quarters<For, Transposed>([&](int down, int across) {
            int piece = (column % ATTENTION_SLAB + across) / 8;
            return &pieces[column / ATTENTION_SLAB][row + down][piece ^ threadIdx.x % 8];
        });
    }
};

// The copies that fill a block's tiles.
template <int Size>
struct TileSources {
    using Tile = HeadTile<Size>;
    static_assert(Tile::ROWS == PAGE_TOKENS && Tile::ROWS == ATTENTION_GROUP_ROWS);

    const QueryRun &run;

    DEVICE int first_key() const { return run.seen_by_any().begin / PAGE_TOKENS * PAGE_TOKENS; }

    DEVICE bool has_keys_from(int first) const { return first < run.seen_by_any().end; }

    DEVICE void copy_queries(Tile &tile, const void *q, int first) const {
        tile.copy([&](int row) { return run.has_row(first + row); },
                  [&](int row) { return (const uint16_t *)q + run.query_row(first + row) * Size; });
    }

    // Keys or values, of which the first is in row `start` of the pool.
    DEVICE void copy_page(Tile &tile, const void *pool, int first, int64_t start) const {
        const uint16_t *page = (const uint16_t *)pool + start * Size;
        tile.copy([&](int row) { return run.seen_by_any().has(first + row); },
                  [&](int row) { return page + row * run.shape.kv_heads * Size; });
    }
};

using Scores = Accumulator[PAGE_TOKENS / 8];
using Weights = Fragment[PAGE_TOKENS / 16];

// Unlike an initialiser, which the compiler makes a loop of, this leaves the array in registers.
template <int Count>
DEVICE void clear(Accumulator (&sums)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; i++)
        sums[i] = {};
}

// One warp's rows, of which each lane has parts of two.
template <int Size>
struct RunningSoftmax {
    const QueryRun &run;
    Accumulator sums[HeadTile<Size>::SLABS * ATTENTION_SLAB / 8];
    float peaks[2] = {-FLOAT_INFINITY, -FLOAT_INFINITY}, totals[2] = {}, shrinks[2];

    DEVICE RunningSoftmax(const QueryRun &run) : run(run) { clear(sums); }

    static DEVICE int first_row() { return threadIdx.x / WARP * 16; }
    static DEVICE int row(int half) { return first_row() + fragment_row() + 8 * half; }

    DEVICE void mask(Scores &scores, int first) const {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            KeyRange seen =
                run.counted_from(run.seen_by(row(half) / run.shape.block_heads), first + fragment_column());
#pragma unroll
            for (int i = 0; i < PAGE_TOKENS / 4; i++)
                if (!seen.has(i / 2 * 8 + i % 2))
                    scores[i / 2].at[2 * half + i % 2] = -FLOAT_INFINITY;
        }
    }

    // Turns the scores of the page of keys from `first` into weights. The scale must be positive.
    DEVICE void weigh(Scores &scores, int first) {
        if (KeyRange all = run.seen_by_all(); !all.has(first) || !all.has(first + PAGE_TOKENS - 1))
            mask(scores, first);
#pragma unroll
        for (int half = 0; half < 2; half++) {
            float most = -FLOAT_INFINITY, total = 0;
#pragma unroll
            for (int i = 0; i < PAGE_TOKENS / 4; i++)
                most = fmaxf(most, scores[i / 2].at[2 * half + i % 2]);
            float peak = fmaxf(peaks[half], row_peak(most) * run.shape.scale), offset = -finite_peak(peak);
#pragma unroll
            for (int i = 0; i < PAGE_TOKENS / 4; i++) {
                float &score = scores[i / 2].at[2 * half + i % 2];
                total += score = power_of_two(fmaf(score, run.shape.scale, offset));
            }
            shrinks[half] = weight_under(peaks[half], peak);
            totals[half] = fmaf(totals[half], shrinks[half], total);
            peaks[half] = peak;
        }
    }

    // Whether the sums so far must shrink, to be under the newest peaks.
    DEVICE bool peaks_rose() const {
        return __any_sync(WHOLE_WARP, shrinks[0] != 1 || shrinks[1] != 1);
    }

    DEVICE void shrink_sums() {
#pragma unroll
        for (int i = 0; i < Size / 2; i++)
            sums[i / 4].at[i % 4] *= shrinks[i % 4 / 2];
    }

    static DEVICE void round(const Scores &scores, Weights &weights) {
#pragma unroll
        for (int i = 0; i < PAGE_TOKENS / 16; i++)
            weights[i] = to_fragment(scores[2 * i], scores[2 * i + 1]);
    }

    // Hands the rows to the hook, by way of shared memory that no tile needs any longer.
    template <class Hooks>
    DEVICE void finish(const Hooks &hooks, void *memory) const {
        auto *results = (float(*)[Size + 8]) memory;
#pragma unroll
        for (int half = 0; half < 2; half++) {
            float total = row_total(totals[half]), share = total == 0 ? 0 : __fdividef(1, total);
#pragma unroll
            for (int i = 0; i < Size / 8; i++)
                *(float2 *)&results[row(half)][i * 8 + fragment_column()] = {
                    sums[i].at[2 * half] * share, sums[i].at[2 * half + 1] * share};
        }
        __syncwarp();
        constexpr int TEAMS = WARP / ATTENTION_FINISH_TEAM;
#pragma unroll 1
        for (int i = threadIdx.x % WARP / ATTENTION_FINISH_TEAM; i < 16; i += 2 * TEAMS) {
            // Two rows at a time, for more loads in flight.
            int one = first_row() + i, other = one + TEAMS;
            if (!run.has_row(one))
                return;
            auto finish_one = hooks.finish(run.query_row(one));
            auto finish_other = hooks.finish(run.query_row(run.has_row(other) ? other : one));
            finish_one(results[one]);
            if (run.has_row(other))
                finish_other(results[other]);
        }
    }
};

// Calls work(run) in the blocks that have one. Later queries see more keys, so they start first.
template <class Work>
DEVICE void with_wide_run(const Site &site, const AttentionShape &shape, Work work) {
    release_next_kernel();
    uint32_t runs = QueryRun::total(site.step, shape);
    if (blockIdx.x >= runs)
        return await_earlier_kernels();
    QueryRun run(site.step, shape, runs - 1 - blockIdx.x);
    await_earlier_kernels();
    if (run.count > 0)
        work(run);
}
