// One chunk of a delta rule in shared memory, and the tiles that it is read as.
#pragma once

#include "kernels/delta_chunk.h"
#include "kernels/hooks.cuh"
#include "kernels/mma.cuh"

constexpr int TILE = 16, CHUNK_TILES = DELTA_CHUNK / TILE, KEY_TILES = DELTA_CHUNK_KEYS / TILE;

// Two neighbours in a row as a sum of bf16 terms. Each term keeps 8 more bits of them.
template <int Terms>
DEVICE void split_pair(float2 pair, uint32_t (&words)[Terms]) {
#pragma unroll
    for (int term = 0; term < Terms; term++) {
        words[term] = pack_bf16(pair.x, pair.y);
        float2 taken = unpack_bf16(words[term]);
        pair = {pair.x - taken.x, pair.y - taken.y};
    }
}

DEVICE float2 top_pair(const Accumulator &sum) {
    return {sum.at[0], sum.at[1]};
}

DEVICE float2 bottom_pair(const Accumulator &sum) {
    return {sum.at[2], sum.at[3]};
}

DEVICE float2 operator*(float2 a, float2 b) {
    return {a.x * b.x, a.y * b.y};
}

// With repeated keys the sums that make the inverse cancel, so they take a term more, up to all of an f32.
SHARED_CONSTEXPR int fine_terms(int terms) {
    return terms < DELTA_F32_TERMS ? terms + 1 : terms;
}

// A 16 x 16 operand as a sum of bf16 terms.
template <int Terms>
struct Tile {
    Fragment terms[Terms];

    // From the thread's part of each quarter, in a Fragment's order.
    static DEVICE Tile of(float2 a, float2 b, float2 c, float2 d) {
        const float2 quarters[] = {a, b, c, d};
        Tile tile;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            uint32_t words[Terms];
            split_pair(quarters[i], words);
#pragma unroll
            for (int term = 0; term < Terms; term++)
                tile.terms[term].words[i] = words[term];
        }
        return tile;
    }

    static DEVICE Tile of(const Accumulator (&halves)[2]) {
        return of(top_pair(halves[0]), bottom_pair(halves[0]), top_pair(halves[1]), bottom_pair(halves[1]));
    }

    template <class Load>
    static DEVICE Tile from_terms(Load load) {
        Tile tile;
#pragma unroll
        for (int term = 0; term < Terms; term++)
            tile.terms[term] = load(term);
        return tile;
    }

    DEVICE float2 quarter(int i) const {
        float2 sum = unpack_bf16(terms[0].words[i]);
#pragma unroll
        for (int term = 1; term < Terms; term++) {
            float2 part = unpack_bf16(terms[term].words[i]);
            sum = {sum.x + part.x, sum.y + part.y};
        }
        return sum;
    }
};

// sum += a b', for the top (0) or bottom (1) half of b. Products of two small terms are left out.
template <int Fewer, int Terms>
DEVICE void mma(Accumulator &sum, const Tile<Fewer> &a, const Tile<Terms> &b, int half) {
#pragma unroll
    for (int i = 0; i < Fewer; i++)
#pragma unroll
        for (int j = 0; i + j < Terms; j++)
            mma(sum, a.terms[i], b.terms[j].words[half], b.terms[j].words[half + 2]);
}

template <int Fewer, int Terms>
DEVICE void mma(Accumulator (&halves)[2], const Tile<Fewer> &a, const Tile<Terms> &b) {
    mma(halves[0], a, b, 0);
    mma(halves[1], a, b, 1);
}

// A matrix with a row for each token. To keep rows in different banks, short ones are padded. Long ones have
// their 16-byte pieces shuffled instead, since a copy into a padded row reads each sector of L2 twice.
template <int Terms, int Columns>
struct alignas(16) TokenRows {
    static constexpr uint32_t LINE = 64;
    uint16_t elements[Terms][DELTA_CHUNK][Columns < LINE ? Columns + 8 : Columns];

    // The element at `column` past the start of tile `across`.
    DEVICE uint16_t *at(int term, uint32_t row, uint32_t column, uint32_t across = 0) const {
        uint32_t first = across * TILE, place = first + column;
        if constexpr (Columns >= LINE)
            place = first / LINE * LINE + (first % LINE ^ (column ^ row % 8 * 8));
        return (uint16_t *)&elements[term][row][place];
    }

    template <Side For, bool Transposed = false>
    DEVICE Tile<Terms> tile(int down, int across) const {
        return Tile<Terms>::from_terms([&](int term) {
            return load_quarters<For, Transposed>([&](int row, int column) {
                return at(term, row, column, across) + down * TILE * sizeof elements[0][0] / 2;
            });
        });
    }

    template <int Pairs>
    DEVICE void store(int row, int column, const float2 (&pairs)[Pairs]) {
        uint32_t words[Pairs][Terms];
#pragma unroll
        for (int i = 0; i < Pairs; i++)
            split_pair(pairs[i], words[i]);
#pragma unroll
        for (int term = 0; term < Terms; term++) {
            struct alignas(4 * Pairs) Run {
                uint32_t words[Pairs];
            } run;
#pragma unroll
            for (int i = 0; i < Pairs; i++)
                run.words[i] = words[i][term];
            *(Run *)at(term, row, column) = run;
        }
    }
};

// A lower triangular matrix over a chunk's tokens, kept as each lane will hold it for SIDE_B.
template <int Terms>
struct Triangle {
    uint4 words[3][Terms][WARP];

    DEVICE void store(int down, int across, const Tile<Terms> &tile) {
#pragma unroll
        for (int term = 0; term < Terms; term++) {
            const uint32_t *w = tile.terms[term].words;
            words[down + across][term][threadIdx.x % WARP] = {w[0], w[2], w[1], w[3]};
        }
    }

    // sums += rows M', where M is this matrix.
    template <int Fewer>
    DEVICE void apply(const Tile<Fewer> (&rows)[CHUNK_TILES], Accumulator (&sums)[CHUNK_TILES][2]) const {
#pragma unroll
        for (int across = 0; across < CHUNK_TILES; across++)
#pragma unroll
            for (int down = across; down < CHUNK_TILES; down++)
                mma(sums[down], rows[across], Tile<Terms>::from_terms([&](int term) {
                        uint4 w = words[down + across][term][threadIdx.x % WARP];
                        return Fragment{{w.x, w.z, w.y, w.w}};
                    }));
    }
};

template <int Terms, bool PerChannel>
struct ChunkGates {
    float from_start[DELTA_CHUNK], to_end[DELTA_CHUNK]; // the decay through each token, and after it
};

// No product can take these out as factors, so k and q come already decayed from the chunk's start.
template <int Terms>
struct ChunkGates<Terms, true> {
    TokenRows<Terms, DELTA_CHUNK_KEYS> k_to_end;
    float whole[DELTA_CHUNK_KEYS];
};

template <int Terms, bool PerChannel>
struct ChunkStage {
    TokenRows<Terms, DELTA_CHUNK_KEYS> k, q;
    TokenRows<Terms, DELTA_MAX_SCAN_WARPS * DELTA_SCAN_COLUMNS> v;
    ChunkGates<Terms, PerChannel> gates;
    union { // in the order of their use
        float2 log_decay[DELTA_CHUNK];
        float diagonal_tiles[DELTA_CHUNK][TILE + 8];
        TokenRows<fine_terms(Terms), TILE> inverse_columns;
        struct {
            Triangle<Terms> solve, attend;
        } ready;
    };
};

template <ElementType Type>
struct TypeTag {
    static constexpr ElementType type = Type;
};

// Chooses the type once for many loads, so that they can all be in flight together.
template <class Visit>
DEVICE void with_float_type(int type, Visit visit) {
    if (type == TYPE_F32)
        visit(TypeTag<TYPE_F32>{});
    else if (type == TYPE_BF16)
        visit(TypeTag<TYPE_BF16>{});
    else
        visit(TypeTag<TYPE_F16>{});
}
