// One block's product of some rows of weights with some tokens, over a run of their columns. It is told where
// both are, so it serves any way of sharing out the work.
//
// Warps stand in a grid: each band of them has its own rows, and its warps take neighbouring slices. One
// slice for each warp is a round. Rounds pass through a ring of stages in shared memory.
#pragma once

#include "kernels/batch_weights.cuh"

// A warp has `Tiles` tiles of 16 rows of each weight.
template <int Bands, int Slices, int Tiles, int Tokens, int Stages>
struct BatchTiling {
    static constexpr int SLICES = Slices, TILES = Tiles, TOKENS = Tokens, STAGES = Stages;
    static constexpr int THREADS = Bands * Slices * WARP, ROWS = Bands * Tiles * 16,
                         COLUMNS = Slices * BATCH_SLICE;
    static_assert((Slices & (Slices - 1)) == 0 && Tokens % 8 == 0 && Stages >= 2);
};

// The whole block makes one, then calls multiply. Its dynamic shared memory holds the ring, and then the
// sums.
template <class Tiling, ElementType... Types>
struct BatchTile {
    static constexpr int WEIGHTS = sizeof...(Types), ROWS = Tiling::ROWS, TOKENS = Tiling::TOKENS;

    // Takes the run of rows at `first_row` of weights that have `rows` rows, and fills the ring with them. It
    // reads nothing else.
    DEVICE BatchTile(const void *const *weights, int rows, int columns, int first_row, int first_round,
                     int end_round)
        : live_rows(rows % ROWS ? min(rows - first_row, ROWS) : ROWS), columns(columns),
          first_round(first_round), end_round(end_round) {
        staged.begin(weights, first_row, live_rows, columns);
#pragma unroll 1
        for (int stage = 0; stage < Tiling::STAGES; stage++)
            copy_weights(stage, first_round + stage);
    }

    // token_row(t) points at the bf16 columns of token t. It is also called past the last token, for pointers
    // that are not followed.
    template <class TokenRow>
    DEVICE void multiply(int tokens, TokenRow token_row) {
        const uint16_t *sources[TOKEN_COPIES];
#pragma unroll
        for (int i = 0; i < TOKEN_COPIES; i++) {
            sources[i] = token_row(i * TOKENS_DOWN + own_token());
        }
        Sums sums = {};
#pragma unroll 1
        for (int stage = 0; stage < Tiling::STAGES - 1; stage++)
            copy_tokens(stage, first_round + stage, tokens, sources);
        int stage = 0, vacant = Tiling::STAGES - 1;
#pragma unroll 1
        for (int round = first_round; round < end_round; round++) {
            await_copies<Tiling::STAGES - 2>();
            __syncthreads();
            if (round > first_round)
                copy_weights(vacant, round + Tiling::STAGES - 1);
            copy_tokens(vacant, round + Tiling::STAGES - 1, tokens, sources);
            if (warp_row() < live_rows &&
                is_in_row(round * Tiling::COLUMNS + warp_slice() * BATCH_SLICE, Tiling::COLUMNS))
                accumulate(stage, round, sums);
            vacant = stage;
            stage = stage + 1 == Tiling::STAGES ? 0 : stage + 1;
        }
        __syncthreads();
        store_sums(sums);
        __syncthreads();
    }

    // Shares out the results among `blocks` blocks: visit(token, row) stands for `Width` rows of
    // the run.
    template <int Width, class Visit>
    DEVICE void for_each_result(int tokens, Visit visit, int block = 0, int blocks = 1) const {
        constexpr int ACROSS = Tiling::ROWS / Width;
        int share = (tokens * ACROSS + blocks - 1) / blocks, end = min((block + 1) * share, tokens * ACROSS);
        for (int i = block * share + threadIdx.x; i < end; i += Tiling::THREADS)
            if (int row = i % ACROSS * Width; row < live_rows)
                visit(i / ACROSS, row);
    }

    // Adds those results, for each weight in turn, to `values`.
    template <int Width>
    static DEVICE void add_results(int token, int row, float *values, const float *sums = shared_sums()) {
#pragma unroll
        for (int i = 0; i < Tiling::SLICES * WEIGHTS; i++) {
            auto lanes = Lanes<TYPE_F32, Width>::load(sums, (i * Tiling::TOKENS + token) * SUM_STRIDE + row);
#pragma unroll
            for (int r = 0; r < Width; r++)
                values[i % WEIGHTS * Width + r] += lanes[r];
        }
    }

    static DEVICE float *shared_sums() {
        return (float *)stage_at(0);
    }

  private:
    static constexpr bool WHOLE_UNITS = (is_quantised(Types) || ...);
    static constexpr int FRAGMENTS = WEIGHTS * Tiling::TILES, OCTETS = TOKENS / 8;
    static constexpr int SUM_STRIDE = ROWS + BATCH_SUM_PADDING;
    static constexpr int TOKEN_CHUNKS = Tiling::COLUMNS / CHUNK, TOKENS_DOWN = Tiling::THREADS / TOKEN_CHUNKS;
    static constexpr int TOKEN_COPIES = ceil_div(TOKENS, TOKENS_DOWN);
    using Weights = StagedWeights<Tiling, WHOLE_UNITS, Types...>;
    using Sums = Accumulator[FRAGMENTS][OCTETS];

    const int live_rows, columns, first_round, end_round;
    Weights staged;

    // A stage has the weights, then the tokens as [slice][token][chunk].
    static DEVICE uint8_t *stage_at(int stage) {
        extern __shared__ __align__(128) uint8_t batch_ring[];
        return batch_ring + stage * (Weights::BYTES + 2 * TOKENS * Tiling::COLUMNS);
    }

    // Chunks are shuffled so that no banks conflict, in a copy or in either order of lane_chunk.
    static DEVICE uint4 *token_chunk(int stage, int slice, int token, int chunk) {
        return (uint4 *)(stage_at(stage) + Weights::BYTES) + (slice * TOKENS + token) * SLICE_CHUNKS +
               (chunk ^ chunk >> 3 ^ (token & 1) * 6);
    }

    static DEVICE int warp_slice() {
        return threadIdx.x / WARP % Tiling::SLICES;
    }
    static DEVICE int warp_row() {
        return threadIdx.x / WARP / Tiling::SLICES * Tiling::TILES * 16;
    }
    static DEVICE int own_token() {
        return threadIdx.x / TOKEN_CHUNKS;
    }
    // For a column in a run of `length` that starts in the row.
    DEVICE bool is_in_row(int column, int length) const {
        return columns % length == 0 || column < columns;
    }

    DEVICE void copy_weights(int stage, int round) const {
        if (round < end_round)
            staged.copy(stage_at(stage), columns, round);
    }

    // A sum depends on no other token or row, so those past the last may hold anything.
    DEVICE void copy_tokens(int stage, int round, int tokens, const uint16_t *const *sources) const {
        int chunk = threadIdx.x % TOKEN_CHUNKS, column = round * Tiling::COLUMNS + chunk * CHUNK;
        int left = round < end_round ? tokens - own_token() : 0;
        bool in_row = is_in_row(column, Tiling::COLUMNS);
        uint4 *to = token_chunk(stage, chunk / SLICE_CHUNKS, own_token(), chunk % SLICE_CHUNKS);
#pragma unroll
        for (int i = 0; i < TOKEN_COPIES; i++)
            copy_async_if(i * TOKENS_DOWN < left, to + i * TOKENS_DOWN * SLICE_CHUNKS,
                          sources[i] + (in_row ? column : 0), in_row);
        commit_copies();
    }

    DEVICE void accumulate(int stage, int round, Sums &sums) {
        staged.load(stage_at(stage), warp_row(), columns, round * Tiling::COLUMNS, warp_slice());
#pragma unroll
        for (int i = 0; i < LANE_CHUNKS; i++) {
            Fragment left[FRAGMENTS], right[FRAGMENTS];
            staged.decode(2 * i, left);
            staged.decode(2 * i + 1, right);
            const uint4 *chunk = token_chunk(stage, warp_slice(), fragment_row(), lane_chunk<WHOLE_UNITS>(i));
#pragma unroll
            for (int octet = 0; octet < OCTETS; octet++) {
                uint4 x = chunk[octet * 8 * SLICE_CHUNKS];
#pragma unroll
                for (int f = 0; f < FRAGMENTS; f++)
                    mma(sums[f][octet], left[f], x.x, x.y);
#pragma unroll
                for (int f = 0; f < FRAGMENTS; f++)
                    mma(sums[f][octet], right[f], x.z, x.w);
            }
        }
    }

    // As [slice][weight][token][row].
    static DEVICE void store_sums(const Sums &sums) {
        float *corner = shared_sums() +
                        (warp_slice() * WEIGHTS * Tiling::TOKENS + fragment_column()) * SUM_STRIDE +
                        warp_row() + lane_row();
#pragma unroll
        for (int f = 0; f < FRAGMENTS; f++)
#pragma unroll
            for (int i = 0; i < 4 * OCTETS; i++) {
                int token = i / 4 * 8 + i % 2, row = f % Tiling::TILES * 16 + i % 4 / 2 * 8;
                corner[(f / Tiling::TILES * Tiling::TOKENS + token) * SUM_STRIDE + row] =
                    sums[f][i / 4].at[i % 4];
            }
    }
};
