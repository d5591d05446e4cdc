// The arithmetic of split attention on tensor cores. A warp takes one slab of the columns of 32 keys and
// values, straight from memory into operand registers, and reloads each as soon as it has been used.
//
// A product's sum may run in any order, so each lane loads 16 neighbouring bytes, whatever the fragment
// layout calls them. The block's rows are the top half of the left operand.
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
    static constexpr int ALIGNMENT = 32; // a warp's keys, which are then in one page
    static constexpr int TILE = PARTS * ALIGNMENT, UNSPLIT_KEYS = Slabs == 1 ? TILE : 2 * TILE;
    static constexpr int EACH = 8, COLUMNS = 16; // a lane's scores, and its sums

    const AttentionShape &shape;
    const AttentionBuffers &buffers;
    const QueryRun &run;
    uint4 keys[4][2], values[EACH];

    static DEVICE int part() { return threadIdx.x / WARP / Slabs; }
    static DEVICE int slab() { return threadIdx.x / WARP % Slabs; }
    static DEVICE int quarter() { return threadIdx.x % 4; }

    // Which of the warp's keys a lane's score is for.
    static DEVICE int key_of(int score) { return score / 2 * 8 + fragment_column() + score % 2; }
    static DEVICE int key_column(int half) { return slab() * ATTENTION_SLAB + half * 32 + quarter() * 8; }

    // The warp's keys of one tile.
    struct Batch {
        KeyRange present; // counted from the first
        int64_t offset;   // of that one in a pool
    };

    static DEVICE int first_key(KeyRange range) {
        return range.begin - (uint32_t)range.begin % ALIGNMENT + part() * ALIGNMENT;
    }

    DEVICE Batch batch_at(int first, KeyRange range) const {
        return {{shape.window ? range.begin - first : 0, range.end - first},
                first < range.end ? run.key_row(first) * shape.key_size : 0};
    }

    DEVICE const uint4 *address(const void *pool, Batch batch, int key, int column) const {
        return (const uint4 *)((const uint16_t *)pool + batch.offset + key * shape.kv_heads * shape.key_size +
                               column);
    }

    DEVICE uint4 fetch(const void *pool, Batch batch, int key, int column) const {
        return batch.present.has(key) && column < shape.key_size ? __ldcg(address(pool, batch, key, column))
                                                                 : uint4{};
    }

    DEVICE void load_keys(Batch batch) {
#pragma unroll
        for (int i = 0; i < 8; i++)
            keys[i / 2][i % 2] = fetch(buffers.keys, batch, i / 2 * 8 + fragment_row(), key_column(i % 2));
    }

    DEVICE void load_values(Batch batch) {
#pragma unroll
        for (int i = 0; i < EACH; i++)
            values[i] = fetch(buffers.values, batch, key_of(i), slab() * ATTENTION_SLAB + fragment_row() * 8);
    }

    DEVICE void load(KeyRange range) {
        Batch batch = batch_at(first_key(range), range), next = batch_at(first_key(range) + TILE, range);
        load_keys(batch);
        load_values(batch);
        if (int key = threadIdx.x % WARP; next.present.has(key) && slab() * ATTENTION_SLAB < shape.key_size) {
            prefetch_line(address(buffers.keys, next, key, slab() * ATTENTION_SLAB));
            prefetch_line(address(buffers.values, next, key, slab() * ATTENTION_SLAB));
        }
    }

    // The products over this warp's columns.
    DEVICE void score(const uint32_t (&query)[2][4], float (&scores)[EACH]) const {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            Accumulator sum = {};
#pragma unroll
            for (int half = 0; half < 2; half++) {
                mma(sum, {{query[half][0], 0, query[half][1], 0}}, keys[i][half].x, keys[i][half].y);
                mma(sum, {{query[half][2], 0, query[half][3], 0}}, keys[i][half].z, keys[i][half].w);
            }
            scores[2 * i] = sum.at[0];
            scores[2 * i + 1] = sum.at[1];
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

    // One column of two values, as half of a right operand.
    DEVICE uint32_t paired(int first, int column) const {
        using Words = Lanes<TYPE_BF16, 8>;
        return __byte_perm(Words::of(values[first]).words[column / 2],
                           Words::of(values[first + 1]).words[column / 2], column % 2 ? 0x7632 : 0x5410);
    }

    DEVICE void add_values(const float (&w)[EACH], float shrink, float (&sums)[COLUMNS]) const {
#pragma unroll
        for (int column = 0; column < 8; column++) {
            Accumulator sum = {};
#pragma unroll
            for (int i = 0; i < EACH; i += 4)
                mma(sum, {{pack_bf16(w[i], w[i + 1]), 0, pack_bf16(w[i + 2], w[i + 3]), 0}},
                    paired(i, column), paired(i + 2, column));
            sums[column] = fmaf(sums[column], shrink, sum.at[0]);
            sums[column + 8] = fmaf(sums[column + 8], shrink, sum.at[1]);
        }
    }

    DEVICE void read_query(const float *row, uint32_t (&query)[2][4]) const {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            int column = key_column(i / 2) + i % 2 * 4;
            float4 x = column < shape.key_size ? *(const float4 *)(row + column) : float4{};
            query[i / 2][i % 2 * 2] = pack_bf16(x.x, x.y);
            query[i / 2][i % 2 * 2 + 1] = pack_bf16(x.z, x.w);
        }
    }

    template <class Shared>
    DEVICE void attend(KeyRange range, Shared &shared) {
        int row = min(fragment_row(), run.count * shape.block_heads - 1), first = first_key(range);
        KeyRange seen = run.seen_by(shape.block_queries > 1 ? row / shape.block_heads : 0);
        seen.end = min(seen.end, range.end);
        uint32_t query[2][4];
        read_query(shared.rows[row], query);

        float peak = -FLOAT_INFINITY, total = 0, sums[COLUMNS] = {};
#pragma unroll 1
        for (int turn = 0; first - part() * ALIGNMENT < range.end; first += TILE, turn ^= 1) {
            Batch next = batch_at(first + TILE, range);
            float scores[EACH], before = peak;
            score(query, scores);
            load_keys(next);
            if constexpr (Slabs > 1)
                sum_slabs(scores, turn);
#pragma unroll
            for (int i = 0; i < EACH; i++) {
                scores[i] = seen.has(first + key_of(i)) ? scores[i] * shape.scale : -FLOAT_INFINITY;
                peak = fmaxf(peak, scores[i]);
            }
            peak = row_peak(peak);
            float shrink = weight_under(before, peak);
            total *= shrink;
#pragma unroll
            for (int i = 0; i < EACH; i++)
                total += scores[i] = weight_under(scores[i], peak);
            add_values(scores, shrink, sums);
            load_values(next);
        }

        total = row_total(total);
        if (fragment_row() != row)
            return;
        shared.weights[part()][row] = {peak, total};
#pragma unroll
        for (int i = 0; i < COLUMNS; i += 4)
            *(float4 *)&shared.sums[part()][row][slab() * ATTENTION_SLAB + quarter() * COLUMNS + i] = {
                sums[i], sums[i + 1], sums[i + 2], sums[i + 3]};
    }
};
