// The arithmetic of split attention on tensor cores. A warp takes one slab of the columns of 32 keys and
// values, and fetches the next as soon as it has used them. Keys go straight to registers: a product's sum
// may run in any order, so each lane loads 16 neighbouring bytes, whatever the fragment layout calls them.
// Values pass through shared memory, which transposes them.
#pragma once

#include "kernels/attention_split.cuh"
#include "kernels/mma.cuh"

DEVICE void prefetch_line(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
}

template <int Rows, int Slabs>
struct Bf16Attention {
    static constexpr int ROWS = Rows, WIDTH = Slabs * ATTENTION_SLAB,
                         PARTS = ATTENTION_THREADS / WARP / Slabs;
    static constexpr int ALIGNMENT = ATTENTION_WARP_KEYS; // so that they are in one page
    static constexpr int TILE = PARTS * ALIGNMENT, UNSPLIT_KEYS = Slabs == 1 ? TILE : 2 * TILE;
    static constexpr int EACH = 8; // scores for each lane
    using Sums = Accumulator[ATTENTION_SLAB / 16];

    const AttentionShape &shape;
    const AttentionBuffers &buffers;
    const QueryRun &run;
    uint4 keys[4][2];
    int64_t next_start;

    static DEVICE int part() { return threadIdx.x / WARP / Slabs; }
    static DEVICE int slab() { return threadIdx.x / WARP % Slabs; }
    static DEVICE int quarter() { return threadIdx.x % 4; }

    // Which of the warp's keys a lane's score is for, counting from fragment_column().
    static DEVICE int key_of(int score) { return score / 2 * 8 + score % 2; }
    static DEVICE int key_column(int half) { return slab() * ATTENTION_SLAB + half * 32 + quarter() * 8; }

    static DEVICE int first_key(KeyRange range) {
        return range.begin - (uint32_t)range.begin % ALIGNMENT + part() * ALIGNMENT;
    }

    DEVICE bool has_column(int column) const { return shape.key_size == WIDTH || column < shape.key_size; }

    DEVICE int stride() const { return shape.kv_heads * shape.key_size / 8; }

    // Eight elements of a key or value, counting from the one in row `start` of the pool.
    DEVICE const uint4 *address(const void *pool, int64_t start, int key, int column) const {
        return (const uint4 *)pool + start * (shape.key_size / 8) + (key * stride() + column / 8);
    }

    DEVICE void load_keys(KeyRange range, int first, int64_t start) {
        const uint4 *own = address(buffers.keys, start, fragment_row(), key_column(0));
        KeyRange present = run.counted_from(range, first + fragment_row());
#pragma unroll
        for (int i = 0; i < 8; i++)
            keys[i / 2][i % 2] = present.has(i / 2 * 8) && has_column(key_column(i % 2))
                                     ? __ldcg(own + i / 2 * 8 * stride() + i % 2 * 4)
                                     : uint4{};
    }

    static DEVICE uint16_t *values() {
        extern __shared__ __align__(16) uint16_t value_slabs[];
        return value_slabs + threadIdx.x / WARP * ALIGNMENT * ATTENTION_SLAB_STRIDE;
    }

    DEVICE void load_values(KeyRange range, int first, int64_t start) const {
        int key = threadIdx.x % WARP / 8, column = threadIdx.x % 8 * 8;
        const uint4 *own = address(buffers.values, start, key, slab() * ATTENTION_SLAB + column);
        KeyRange present = run.counted_from(range, first + key);
#pragma unroll
        for (int i = 0; i < ALIGNMENT; i += 4)
            copy_async(values() + (key + i) * ATTENTION_SLAB_STRIDE + column, own + i * stride(),
                       present.has(i) && has_column(slab() * ATTENTION_SLAB + column));
        commit_copies();
    }

    // Where the warp's keys from `first` are, if it has any.
    DEVICE int64_t start_of(KeyRange range, int first) const {
        return first < range.end ? run.key_row(first) : 0;
    }

    DEVICE void load(KeyRange range) {
        int first = first_key(range), lane = threadIdx.x % WARP, column = slab() * ATTENTION_SLAB;
        int64_t start = start_of(range, first);
        next_start = start_of(range, first + TILE);
        load_keys(range, first, start);
        load_values(range, first, start);
        if (first + TILE + lane < range.end && has_column(column)) {
            prefetch_line(address(buffers.keys, next_start, lane, column));
            prefetch_line(address(buffers.values, next_start, lane, column));
        }
    }

    // The products over this warp's columns.
    DEVICE void score(const Fragment (&query)[2], float (&scores)[EACH]) const {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            Accumulator top = {}, bottom = {};
#pragma unroll
            for (int half = 0; half < 2; half++) {
                mma(top, query[half], keys[i][half].x, keys[i][half].y);
                mma(bottom, query[half], keys[i][half].z, keys[i][half].w);
            }
            scores[2 * i] = top.at[0] + bottom.at[2];
            scores[2 * i + 1] = top.at[1] + bottom.at[3];
        }
    }

    // Adds up the slabs' scores. Tiles take turns at two buffers, so that one barrier is enough.
    static DEVICE void sum_slabs(float (&scores)[EACH], int turn) {
        __shared__ float4 exchange[2][PARTS][Slabs][2][Rows * 4];
        auto &shares = exchange[turn][part()];
        int lane = threadIdx.x % WARP;
        if (lane < Rows * 4) {
            shares[slab()][0][lane] = {scores[0], scores[1], scores[2], scores[3]};
            shares[slab()][1][lane] = {scores[4], scores[5], scores[6], scores[7]};
        }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < 2 * Slabs; i++) {
            float4 share = shares[i / 2][i % 2][min(lane, Rows * 4 - 1)];
            const float each[] = {share.x, share.y, share.z, share.w};
#pragma unroll
            for (int j = 0; j < 4; j++)
                scores[i % 2 * 4 + j] = i < 2 ? each[j] : scores[i % 2 * 4 + j] + each[j];
        }
    }

    // The sums are transposed, so a lane has two rows, which are not the one that it has scores for.
    static DEVICE void add_values(const float (&w)[EACH], float shrink, Sums &sums) {
        float shrinks[2] = {__shfl_sync(WHOLE_WARP, shrink, fragment_column() * 4),
                            __shfl_sync(WHOLE_WARP, shrink, fragment_column() * 4 + 4)};
#pragma unroll
        for (int i = 0; i < ATTENTION_SLAB / 4; i++)
            sums[i / 4].at[i % 4] *= shrinks[i % 2];
        await_copies();
        __syncwarp();
#pragma unroll
        for (int i = 0; i < EACH; i += 4)
#pragma unroll
            for (int column = 0; column < ATTENTION_SLAB; column += 16)
                mma(sums[column / 16],
                    load_transposed(values() + key_of(i) * ATTENTION_SLAB_STRIDE + column,
                                    ATTENTION_SLAB_STRIDE),
                    pack_bf16(w[i], w[i + 1]), pack_bf16(w[i + 2], w[i + 3]));
        __syncwarp();
    }

    // There are at most 8 rows, so of a lane's eight elements, four go in each half of the operand.
    DEVICE Fragment read_query(const float *row, int half) const {
        if (!has_column(key_column(half)))
            return {};
        float4 top = *(const float4 *)(row + key_column(half)),
               bottom = *(const float4 *)(row + key_column(half) + 4);
        return {{pack_bf16(top.x, top.y), pack_bf16(bottom.x, bottom.y), pack_bf16(top.z, top.w),
                 pack_bf16(bottom.z, bottom.w)}};
    }

    // Turns scores into weights, and returns the factor that brings earlier sums under the new peak.
    DEVICE float weigh(float (&scores)[EACH], KeyRange seen, float &peak, float &total) const {
        float before = peak;
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            scores[i] = seen.has(key_of(i)) ? scores[i] * shape.scale : -FLOAT_INFINITY;
            peak = fmaxf(peak, scores[i]);
        }
        peak = row_peak(peak);
        float shrink = weight_under(before, peak);
        total *= shrink;
#pragma unroll
        for (int i = 0; i < EACH; i++)
            total += scores[i] = weight_under(scores[i], peak);
        return shrink;
    }

    template <class Shared>
    DEVICE void attend(KeyRange range, Shared &shared) {
        int row = min(fragment_row(), run.count * shape.block_heads - 1), first = first_key(range);
        KeyRange seen = run.seen_by(shape.block_queries > 1 ? row / shape.block_heads : 0);
        seen.end = min(seen.end, range.end);
        const Fragment query[2] = {read_query(shared.rows[row], 0), read_query(shared.rows[row], 1)};

        float peak = -FLOAT_INFINITY, total = 0;
        Sums sums = {};
#pragma unroll 1
        for (int turn = 0;; turn ^= 1, first += TILE) {
            bool more = first - part() * ALIGNMENT + TILE < range.end;
            float scores[EACH];
            score(query, scores);
            if (more)
                load_keys(range, first + TILE, next_start);
            if constexpr (Slabs > 1)
                sum_slabs(scores, turn);
            add_values(scores, weigh(scores, run.counted_from(seen, first + fragment_column()), peak, total),
                       sums);
            if (!more)
                break;
            load_values(range, first + TILE, next_start);
            next_start = start_of(range, first + 2 * TILE);
        }

        total = row_total(total);
        if (fragment_row() == row)
            shared.weights[part()][row] = {peak, total};
#pragma unroll
        for (int i = 0; i < ATTENTION_SLAB / 4; i++)
            if (int own = fragment_column() + i % 2; own < Rows)
                shared.sums[part()][own][slab() * ATTENTION_SLAB + i / 2 * 8 + fragment_row()] =
                    sums[i / 4].at[i % 4];
    }
};
