// Narrow products. A block owns a run of rows, and a team of lanes takes a few of them at a time. Its first
// batch of weights is in registers before the kernel before it ends; then the block stages its tokens, and
// streams the rest.
#pragma once

#include "kernels/matvec_pieces.cuh"

// A lane's batch is `Depth` pieces of each of `Rows` rows; a block serves `Tokens` tokens.
template <int Threads, int Lanes, int Rows, int Depth, int Tokens, int Width, class InputType>
struct MatvecTiling {
    static constexpr int LANES = Lanes, TEAMS = Threads / Lanes, ROWS = Rows, DEPTH = Depth, TOKENS = Tokens;
    static constexpr int WIDTH = Width;
    using Input = InputType;
    static_assert(Rows * Tokens <= Lanes, "each result is finished by a lane of its own");
};

template <class Tiling, ElementType... Types>
struct MatvecBatch {
    static constexpr int WEIGHTS = sizeof...(Types), STRIDE = Tiling::LANES * Tiling::DEPTH;
    using Sums = float[Tiling::TOKENS][Tiling::ROWS][WEIGHTS];

    Pieces<Tiling::WIDTH, Types...> pieces[Tiling::DEPTH * Tiling::ROWS];

    // The lane's piece at a depth of the batch that starts at `first`.
    static DEVICE int piece_at(int first, int depth) {
        return first + depth * Tiling::LANES + Team<Tiling::LANES>::lane();
    }

    static DEVICE bool is_inside(int piece, int columns) {
        return columns / Tiling::WIDTH % STRIDE == 0 || piece < columns / Tiling::WIDTH;
    }

    // Past the last row or piece it loads that one again, which costs less than a branch.
    DEVICE void load(const void *const *weights, int columns, int row, int end_row, int first) {
#pragma unroll
        for (int i = 0; i < Tiling::DEPTH * Tiling::ROWS; i++) {
            int piece = piece_at(first, i / Tiling::ROWS);
            pieces[i].load(weights, min(row + i % Tiling::ROWS, end_row - 1), columns,
                           is_inside(piece, columns) ? piece : columns / Tiling::WIDTH - 1);
        }
    }

    DEVICE void accumulate(int columns, int first, const char *staged, int token_bytes, int tokens,
                           Sums &sums) const {
#pragma unroll
        for (int i = 0; i < Tiling::DEPTH * Tiling::TOKENS; i++) {
            int depth = i / Tiling::TOKENS, t = i % Tiling::TOKENS, piece = piece_at(first, depth);
            if (!is_inside(piece, columns) || (t > 0 && t >= tokens))
                continue;
            typename Tiling::Input input;
            input.load(staged + t * token_bytes, piece);
#pragma unroll
            for (int r = 0; r < Tiling::ROWS; r++)
                pieces[depth * Tiling::ROWS + r].add_dots(input, sums[t][r]);
        }
    }

    // Sums over the team, and leaves lane t * ROWS + r with token t's results for row r.
    static DEVICE void share_out(const Sums &sums, float (&held)[WEIGHTS]) {
#pragma unroll
        for (int i = 0; i < Tiling::TOKENS * Tiling::ROWS; i++)
#pragma unroll
            for (int w = 0; w < WEIGHTS; w++) {
                float sum =
                    Team<Tiling::LANES, true>::reduce(OP_SUM, sums[i / Tiling::ROWS][i % Tiling::ROWS][w]);
                held[w] = i == 0 || Team<Tiling::LANES>::lane() == i ? sum : held[w];
            }
    }
};

// Starts rows on their way to the L2 cache, while the memory would otherwise idle.
template <ElementType Type, int Width>
DEVICE void prefetch_rows(const void *weight, int begin, int end, int columns, int most_bytes) {
#if __CUDA_ARCH__ >= 900
    constexpr int CHUNK = 4096;
    int64_t row_bytes = Piece<Type, Width>::row_bytes(columns);
    int left = (int)smaller((end - begin) * row_bytes, most_bytes) - (int)threadIdx.x * CHUNK;
    if (most_bytes && left > 0)
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(
                         __cvta_generic_to_global(weight) + begin * row_bytes + threadIdx.x * CHUNK),
                     "r"(min(left, CHUNK)));
#endif
}

// input(token, sink) is a row source for the whole block. finish(token * rows + row) returns a function that
// takes that element of each weight's product.
template <class Tiling, ElementType... Types, class Input, class Finish>
DEVICE void matvec(const Site &site, const MatvecPart &part, int block,
                   const void *const (&weights)[sizeof...(Types)], Input input, Finish finish) {
    using Batch = MatvecBatch<Tiling, Types...>;
    extern __shared__ __align__(16) char staged[];
    int first_token = block / part.row_blocks * Tiling::TOKENS, row_block = block % part.row_blocks;
    int tokens = (int)smaller(step_extent(site.step, part.tokens) - first_token, Tiling::TOKENS);
    int token_bytes = (int)ceil_div(part.columns, UNIT) * Tiling::Input::UNIT_BYTES;
    int share = part.rows / part.row_blocks, extra = part.rows % part.row_blocks;
    int begin = row_block * share + min(row_block, extra), end = begin + share + (row_block < extra);
    // A warp goes on while its first team has rows, and the others repeat the last one, so it never diverges.
    int row = begin + threadIdx.x / Tiling::LANES * Tiling::ROWS;
    int stop = end + threadIdx.x % WARP / Tiling::LANES * Tiling::ROWS;
    if (tokens <= 0)
        return;

    Batch batch;

    if (!part.is_constant)
        await_earlier_kernels();
    if (row < stop)
        batch.load(weights, part.columns, row, end, 0);
    int index = 0;
    (prefetch_rows<Types, Tiling::WIDTH>(weights[index++], begin, end, part.columns, part.prefetch_bytes),
     ...);

#pragma unroll 1
    for (int t = 0; t < (Tiling::TOKENS > 1 ? tokens : 1); t++)
        input(first_token + t, [&](int column, auto values) {
            Tiling::Input::stage(staged + t * token_bytes, part.columns, column, values);
        });
    await_earlier_kernels();
    __syncthreads();

    while (row < stop) {
        int lane = Team<Tiling::LANES>::lane(), own_token = lane / Tiling::ROWS,
            own_row = row + lane % Tiling::ROWS;
        auto store =
            finish((int64_t)(first_token + min(own_token, tokens - 1)) * part.rows + min(own_row, end - 1));
        typename Batch::Sums sums = {};
#pragma unroll 1
        for (int first = 0;; batch.load(weights, part.columns, row, end, first)) {
            batch.accumulate(part.columns, first, staged, token_bytes, tokens, sums);
            first += Batch::STRIDE;
            if (first >= part.columns / Tiling::WIDTH)
                break;
        }
        row += Tiling::TEAMS * Tiling::ROWS;
        if (row < stop)
            batch.load(weights, part.columns, row, end, 0);
        float held[Batch::WEIGHTS];
        Batch::share_out(sums, held);
        if (own_token < tokens && own_row < end)
            store(held);
    }
}
