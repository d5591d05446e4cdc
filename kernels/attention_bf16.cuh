// The arithmetic of split attention on tensor cores. A warp takes one slab of the columns of 32 keys and
// values, in shared memory of its own, and starts to copy the next as soon as it has used them.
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
    static constexpr int ALIGNMENT = ATTENTION_WARP_KEYS; // so that a warp's keys are in one page
    static constexpr int TILE = PARTS * ALIGNMENT, STRIDE = ATTENTION_SLAB_STRIDE;
    static constexpr int UNSPLIT_KEYS = 2 * TILE; // a merge takes a little longer than one more tile
    static constexpr int EACH = 8;                // scores for each lane
    using Sums = Accumulator[ATTENTION_SLAB / 16];
    using Query = Fragment[ATTENTION_SLAB / 16];

    const AttentionShape &shape;
    const AttentionBuffers &buffers;
    const QueryRun &run;
    int64_t next_start; // the pools' row for the first of the warp's keys in the next tile

    static DEVICE int part() { return threadIdx.x / WARP / Slabs; }
    static DEVICE int first_column() { return threadIdx.x / WARP % Slabs * ATTENTION_SLAB; }

    static DEVICE int first_key(KeyRange range) {
        return range.begin - (uint32_t)range.begin % ALIGNMENT + part() * ALIGNMENT;
    }

    // Which of the warp's keys a lane's score is for, counting from fragment_column().
    static DEVICE int key_of(int score) { return score / 2 * 8 + score % 2; }

    static DEVICE uint16_t *keys() {
        extern __shared__ __align__(16) uint16_t slabs[];
        return slabs + threadIdx.x / WARP * 2 * ALIGNMENT * STRIDE;
    }

    static DEVICE uint16_t *values() { return keys() + ALIGNMENT * STRIDE; }

    DEVICE bool has_column(int column) const {
        return shape.key_size == WIDTH || first_column() + column < shape.key_size;
    }

    DEVICE int64_t start_of(KeyRange range, int first) const {
        return first < range.end ? run.key_row(first) : 0;
    }

    DEVICE const uint16_t *address(const void *pool, int64_t start, int key) const {
        return (const uint16_t *)pool + (start + key * shape.kv_heads) * shape.key_size + first_column();
    }

    DEVICE void copy(uint16_t *slab, const void *pool, KeyRange range, int first, int64_t start) const {
        int key = threadIdx.x % WARP / 8, column = threadIdx.x % 8 * 8;
        const uint16_t *own = address(pool, start, key) + column;
        KeyRange present = run.counted_from(range, first + key);
#pragma unroll
        for (int i = 0; i < ALIGNMENT; i += 4)
            copy_async(slab + (key + i) * STRIDE + column, own + i * shape.kv_heads * shape.key_size,
                       present.has(i) && has_column(column));
    }

    DEVICE void load(KeyRange range) {
        int first = first_key(range);
        int64_t start = start_of(range, first);
        next_start = start_of(range, first + TILE);
        copy(keys(), buffers.keys, range, first, start);
        commit_copies();
        copy(values(), buffers.values, range, first, start);
        commit_copies();
        // A long range keeps memory busy anyway, and prefetching only slows it.
        int key = threadIdx.x % WARP;
        if (range.end - range.begin <= UNSPLIT_KEYS && first + TILE + key < range.end && has_column(0)) {
            prefetch_line(address(buffers.keys, next_start, key));
            prefetch_line(address(buffers.values, next_start, key));
        }
    }

    // Keys and values take turns to be the newest group of copies.
    static DEVICE void await_older_copies() {
        await_copies<1>();
        __syncwarp();
    }

    // The bottom half of the operand stays empty, since there are at most 8 rows.
    DEVICE void read_query(const float *row, Query &query) const {
        auto pair = [&](int column) {
            float2 x = *(const float2 *)(row + first_column() + column + fragment_column());
            return has_column(column) ? pack_bf16(x.x, x.y) : 0;
        };
#pragma unroll
        for (int column = 0; column < ATTENTION_SLAB; column += 16)
            query[column / 16] = {{pair(column), 0, pair(column + 8), 0}};
    }

    // The products over this warp's columns.
    static DEVICE void score(const Query &query, float (&scores)[EACH]) {
        Accumulator sums[EACH / 2] = {};
        await_older_copies();
#pragma unroll
        for (int column = 0; column < ATTENTION_SLAB; column += 16)
#pragma unroll
            for (int key = 0; key < ALIGNMENT; key += 16)
                mma(sums[key / 8], sums[key / 8 + 1], query[column / 16],
                    load_fragment<SIDE_B>(keys() + key * STRIDE + column, STRIDE));
        __syncwarp();
#pragma unroll
        for (int i = 0; i < EACH; i++)
            scores[i] = sums[i / 2].at[i % 2];
    }

    // Adds up the slabs' scores in the memory that the results will take. Tiles take turns at its two halves,
    // so that one barrier is enough.
    static DEVICE void sum_slabs(float (&scores)[EACH], void *memory, int turn) {
        auto &shares = ((float4(*)[Slabs][2][Rows * 4]) memory)[turn * PARTS + part()];
        int lane = threadIdx.x % WARP, slab = first_column() / ATTENTION_SLAB;
        if (lane < Rows * 4) {
            shares[slab][0][lane] = {scores[0], scores[1], scores[2], scores[3]};
            shares[slab][1][lane] = {scores[4], scores[5], scores[6], scores[7]};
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
        await_older_copies();
#pragma unroll
        for (int i = 0; i < EACH; i += 4)
#pragma unroll
            for (int column = 0; column < ATTENTION_SLAB; column += 16)
                mma(sums[column / 16], load_transposed(values() + key_of(i) * STRIDE + column, STRIDE),
                    pack_bf16(w[i], w[i + 1]), pack_bf16(w[i + 2], w[i + 3]));
        __syncwarp();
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
        Query query;
        read_query(shared.rows[row], query);

        float peak = -FLOAT_INFINITY, total = 0;
        Sums sums = {};
#pragma unroll 1
        for (int turn = 0;; turn ^= 1, first += TILE) {
            bool more = first - part() * ALIGNMENT + TILE < range.end;
            int64_t later_start = start_of(range, first + 2 * TILE);
            float scores[EACH];
            score(query, scores);
            if (more)
                copy(keys(), buffers.keys, range, first + TILE, next_start);
            commit_copies();
            if constexpr (Slabs > 1)
                sum_slabs(scores, shared.sums, turn);
            add_values(scores, weigh(scores, run.counted_from(seen, first + fragment_column()), peak, total),
                       sums);
            if (!more)
                break;
            copy(values(), buffers.values, range, first + TILE, next_start);
            commit_copies();
            next_start = later_start;
        }

        total = row_total(total);
        __syncthreads();
        if (fragment_row() == row)
            shared.weights[part()][row] = {peak, total};
#pragma unroll
        for (int i = 0; i < ATTENTION_SLAB / 4; i++)
            if (int own = fragment_column() + i % 2; own < Rows)
                shared.sums[part()][own][first_column() + i / 2 * 8 + fragment_row()] = sums[i / 4].at[i % 4];
    }
};
