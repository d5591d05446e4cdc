// What the two kernels for many queries share. A block takes one run of queries through all its keys, a page
// at a time, and each warp keeps the running softmax of 16 rows in accumulators.
//
// Hooks: queries(row, address), and the row sink finish, in two steps, for teams of ATTENTION_FINISH_TEAM
// lanes.
#pragma once

#include "kernels/attention_survey.cuh"
#include "kernels/mma.cuh"

// 64 rows of 16-bit floats in shared memory, slab after slab. Within a row of a slab, the 16-byte pieces are
// exchanged by the row's number, which avoids bank conflicts and is a layout that wgmma reads.
template <int Size>
struct alignas(1024) HeadTile {
    static constexpr int ROWS = 64, SLABS = (Size + ATTENTION_SLAB - 1) / ATTENTION_SLAB;
    static constexpr int COPIERS = 128, ROWS_APART = COPIERS / 8, COPIED_ROWS = ROWS / ROWS_APART;

    uint4 pieces[SLABS][ROWS][8];

    // Each of its copiers takes a piece of every slab, in COPIED_ROWS rows.
    static DEVICE int copied_row(int i) { return threadIdx.x % COPIERS / 8 + i * ROWS_APART; }

    // Four warps start to copy `Columns` from source(i) to each copied_row(i), or zeros unless has(i).
    template <int Columns, class Has, class Source>
    DEVICE void copy(Has has, Source source) {
        int piece = threadIdx.x % 8;
#pragma unroll
        for (int i = 0; i < COPIED_ROWS; i++) {
            const uint4 *from = (const uint4 *)source(i) + piece;
#pragma unroll
            for (int slab = 0; slab * ATTENTION_SLAB < Columns; slab++)
                copy_async(&pieces[slab][copied_row(i)][piece ^ copied_row(0) % 8], from + slab * 8,
                           has(i) && (slab * 8 + piece) * 8 < Columns);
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

// Queries have the keys' type. Where a row's sums are too many for one warp, `Sharers` warps each take some.
template <ElementType KeyType, int KeySize, ElementType ValueType, int ValueSize, int Sharers = 1>
struct WideHeads {
    static constexpr ElementType KEY_TYPE = KeyType, VALUE_TYPE = ValueType;
    static constexpr int KEY_SIZE = KeySize, VALUE_SIZE = ValueSize, SHARERS = Sharers,
                         SUMS = ValueSize / Sharers;
    using Tile = HeadTile<larger(KeySize, ValueSize)>;
    static_assert(Tile::ROWS == PAGE_TOKENS && Tile::ROWS == ATTENTION_GROUP_ROWS);
};

// The pages of keys that a run goes through, each named by its first key. Whole warps call these.
struct PageWalk {
    const QueryRun &run;
    const PageSurvey *surveys;

    DEVICE bool is_page(int first) const { return first < run.seen_by_any().end; }

    DEVICE const PageSurvey &survey(int first) const { return surveys[(uint32_t)first / PAGE_TOKENS]; }

    // The next page in which some row sees a key, or else a number past the last.
    DEVICE int after(int first) const {
        first += PAGE_TOKENS;
        for (; run.shape.choice.bound && is_page(first); first += WARP * PAGE_TOKENS) {
            int own = first + threadIdx.x % WARP * PAGE_TOKENS;
            if (uint32_t seen =
                    __ballot_sync(WHOLE_WARP, is_page(own) && (survey(own).seen[0] | survey(own).seen[1])))
                return first + (__ffs(seen) - 1) * PAGE_TOKENS;
        }
        return first;
    }

    // There is always one, even if all of it is hidden.
    DEVICE int start() const {
        int first = run.seen_by_any().begin / PAGE_TOKENS * PAGE_TOKENS;
        int seen = run.shape.choice.bound ? after(first - PAGE_TOKENS) : first;
        return is_page(seen) ? seen : first;
    }
};

// One thread's part in copying a page. Keys that no row sees become zeros.
template <class Heads>
struct PageSource {
    using Tile = typename Heads::Tile;

    int first;
    int tokens[Tile::COPIED_ROWS]; // only a list needs more than the first
    uint32_t seen;                 // the survey's bits, from that of the thread's first row

    static DEVICE PageSource at(const PageWalk &walk, int first) {
        const QueryRun &run = walk.run;
        PageSource page = {first};
#pragma unroll
        for (int i = 0; run.shape.choice.lists && i < Tile::COPIED_ROWS; i++)
            page.tokens[i] = max(run.listed_token(first + Tile::copied_row(i)), 0);
        if (!run.shape.choice.lists)
            page.tokens[0] = run.token_at(first) + Tile::copied_row(0);
        if (run.shape.choice.bound)
            page.seen = walk.survey(first).seen[Tile::copied_row(0) % 2] >> Tile::copied_row(0) / 2;
        return page;
    }

    DEVICE void copy_keys(const QueryRun &run, Tile &tile) const {
        copy<Heads::KEY_SIZE>(run, tile, run.key_origin, run.shape.key.token_bytes);
    }

    DEVICE void copy_values(const QueryRun &run, Tile &tile) const {
        copy<Heads::VALUE_SIZE>(run, tile, run.value_origin, run.shape.value.token_bytes);
    }

  private:
    template <int Columns>
    DEVICE void copy(const QueryRun &run, Tile &tile, const char *origin, int64_t stride) const {
        const AttentionChoice &choice = run.shape.choice;
        const char *own = origin + tokens[0] * stride;
        tile.template copy<Columns>(
            [&](int i) {
                return run.seen_by_any().has(first + Tile::copied_row(i)) &&
                       (!choice.bound || seen >> i * Tile::ROWS_APART / 2 & 1);
            },
            [&](int i) {
                return choice.lists ? origin + tokens[i] * stride : own + i * Tile::ROWS_APART * stride;
            });
    }
};

template <class Heads, class Hooks>
DEVICE void copy_queries(const QueryRun &run, const Hooks &hooks, typename Heads::Tile &tile, int first) {
    tile.template copy<Heads::KEY_SIZE>([&](int i) { return run.has_row(first + tile.copied_row(i)); },
                                        [&](int i) {
                                            char *address;
                                            int row = first + tile.copied_row(i);
                                            hooks.queries(run.query_row(run.has_row(row) ? row : 0), address);
                                            return address;
                                        });
}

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
template <class Heads>
struct RunningSoftmax {
    static constexpr int SLABS = HeadTile<Heads::SUMS>::SLABS;

    const QueryRun &run;
    Accumulator sums[SLABS * ATTENTION_SLAB / 8];
    float peaks[2] = {-FLOAT_INFINITY, -FLOAT_INFINITY}, totals[2] = {}, shrinks[2];

    DEVICE RunningSoftmax(const QueryRun &run) : run(run) { clear(sums); }

    static DEVICE int first_row() { return threadIdx.x / WARP % (Heads::SHARERS > 1 ? 4 : WARP) * 16; }
    static DEVICE int sharer() { return Heads::SHARERS > 1 ? threadIdx.x / WARP / 4 : 0; }
    static DEVICE int row(int half) { return first_row() + fragment_row() + 8 * half; }

    DEVICE void hide_unseen(Scores &scores, int first) const {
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

    // Scales the scores, and applies the mask or the list.
    template <class Hooks>
    DEVICE void add_biases(Scores &scores, const Hooks &hooks, const PageSurvey &survey, int first) const {
        auto from_list = [&](int key) {
            return survey.seen[key % 2] >> fragment_column() / 2 >> key / 2 & 1 ? 0 : -FLOAT_INFINITY;
        };
#pragma unroll
        for (int half = 0; half < 2; half++) {
            int query = min(row(half) / run.shape.block_heads, run.count - 1),
                head = row(half) % run.shape.block_heads;
#pragma unroll
            for (int key = 0; key < PAGE_TOKENS; key += 8) {
                float2 pair = run.shape.choice.lists
                                  ? float2{from_list(key), from_list(key + 1)}
                                  : run.biases(hooks, query, head, first + key + fragment_column());
                float *two = &scores[key / 8].at[2 * half];
                two[0] = biased(two[0] * run.shape.scale, pair.x);
                two[1] = biased(two[1] * run.shape.scale, pair.y);
            }
        }
    }

    // Any number near a row's highest score will do as its peak. So peaks stay until a score is far above
    // one, which after the first page is rare.
    DEVICE bool raise_peaks(const Scores &scores, float scale) {
        constexpr float SLACK = 8; // weights stay well within the range of f16
        float most[2] = {-FLOAT_INFINITY, -FLOAT_INFINITY};
#pragma unroll
        for (int i = 0; i < PAGE_TOKENS / 2; i++)
            most[i % 4 / 2] = fmaxf(most[i % 4 / 2], scores[i / 4].at[i % 4]);
        if (!__any_sync(WHOLE_WARP, most[0] * scale > peaks[0] + SLACK || most[1] * scale > peaks[1] + SLACK))
            return false;
#pragma unroll
        for (int half = 0; half < 2; half++) {
            float peak = fmaxf(peaks[half], row_peak(most[half]) * scale);
            shrinks[half] = weight_under(peaks[half], peak);
            totals[half] *= shrinks[half];
            peaks[half] = peak;
        }
        return true;
    }

    // Turns the scores of the page of keys from `first` into weights, and returns whether the sums so far
    // must shrink to match. The scale must be positive.
    template <class Hooks>
    DEVICE bool weigh(Scores &scores, const Hooks &hooks, const PageWalk &walk, int first) {
        float scale = run.shape.scale;
        if (run.shape.choice.bound && __any_sync(WHOLE_WARP, walk.survey(first).biased)) {
            add_biases(scores, hooks, walk.survey(first), first);
            scale = 1;
        }
        if (KeyRange all = run.seen_by_all(); !all.has(first) || !all.has(first + PAGE_TOKENS - 1))
            hide_unseen(scores, first);
        bool rose = raise_peaks(scores, scale);
#pragma unroll
        for (int half = 0; half < 2; half++) {
            float offset = -finite_peak(peaks[half]);
#pragma unroll
            for (int i = 0; i < PAGE_TOKENS / 4; i++) {
                float &score = scores[i / 2].at[2 * half + i % 2];
                totals[half] += score = power_of_two(fmaf(score, scale, offset));
            }
        }
        return rose;
    }

    DEVICE void shrink_sums() {
#pragma unroll
        for (int i = 0; i < Heads::SUMS / 2; i++)
            sums[i / 4].at[i % 4] *= shrinks[i % 4 / 2];
    }

    static DEVICE void round(const Scores &scores, Weights &weights) {
#pragma unroll
        for (int i = 0; i < PAGE_TOKENS / 16; i++)
            weights[i] = to_fragment<Heads::VALUE_TYPE>(scores[2 * i], scores[2 * i + 1]);
    }

    // Hands the rows to the hook, by way of shared memory that no tile needs any longer.
    template <class Hooks>
    DEVICE void finish(const Hooks &hooks, void *memory) const {
        auto *results = (float (*)[Heads::VALUE_SIZE + 8]) memory;
#pragma unroll
        for (int half = 0; half < 2; half++) {
            float total = row_total(totals[half]), share = total == 0 ? 0 : __fdividef(1, total);
#pragma unroll
            for (int i = 0; i < Heads::SUMS / 8; i++)
                *(float2 *)&results[row(half)][sharer() * Heads::SUMS + i * 8 + fragment_column()] = {
                    sums[i].at[2 * half] * share, sums[i].at[2 * half + 1] * share};
        }
        if constexpr (Heads::SHARERS > 1)
            await_barrier(1, Heads::SHARERS * 4 * WARP);
        __syncwarp();
        constexpr int TEAMS = WARP / ATTENTION_FINISH_TEAM;
#pragma unroll 1
        for (int i = threadIdx.x % WARP / ATTENTION_FINISH_TEAM + sharer() * 2 * TEAMS; i < 16;
             i += Heads::SHARERS * 2 * TEAMS) {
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

// Calls work(walk) in the blocks that have a run. Later queries see more keys, so they start first.
template <bool SurveysItself, class Hooks, class Work>
DEVICE void with_wide_run(const Site &site, const AttentionShape &shape, const AttentionBuffers &buffers,
                          const Hooks &hooks, Work work) {
    release_next_kernel();
    uint32_t runs = QueryRun::total(site.step, shape), index = runs - 1 - blockIdx.x;
    if (blockIdx.x >= runs)
        return await_earlier_kernels();
    QueryRun run(site, shape, buffers, hooks, index);
    if (run.count <= 0)
        return await_earlier_kernels();
    PageSurvey *surveys = stored_surveys(shape, buffers, index);
    if constexpr (SurveysItself) {
        __shared__ PageSurvey own_surveys[ATTENTION_OWN_SURVEYS];
        if (!shape.choice.early)
            await_earlier_kernels();
        survey_run(run, hooks, surveys = own_surveys, 0, 1);
        __syncthreads();
    }
    await_earlier_kernels();
    work(PageWalk{run, surveys});
}
