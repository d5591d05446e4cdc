// Weights on their way from memory to tensor-core fragments, still packed until they are in registers.
//
// Rows are cut into slices of 128 columns, and slices into chunks of 8. Four neighbouring lanes share a row,
// and each takes four chunks of a slice. The order of the columns in a sum is free, so a lane's chunks become
// its part of the fragments as they are, and the same lane reads the same chunks of the tokens.
#pragma once

#include "kernels/batch.h"
#include "kernels/hooks.cuh"
#include "kernels/mma.cuh"
#include "kernels/packed.cuh"

constexpr int CHUNK = 8, SLICE_CHUNKS = BATCH_SLICE / CHUNK, LANE_CHUNKS = UNIT / CHUNK;

// Which chunk of a slice is a lane's i-th. Packed weights come in whole units; without them, lanes take
// turns, so that their loads are neighbours.
template <bool WholeUnits>
DEVICE int lane_chunk(int i) {
    int lane = threadIdx.x % 4;
    return WholeUnits ? lane * LANE_CHUNKS + i : i * 4 + lane;
}

DEVICE uint32_t fma_bf16(uint32_t a, uint32_t b, uint32_t c) {
    uint32_t pair;
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(pair) : "r"(a), "r"(b), "r"(c));
    return pair;
}

// The bytes of each plane for this many columns.
template <ElementType Type>
DEVICE uint4 plane_bytes(uint32_t columns) {
    constexpr QuantFormat format = quant_format(Type);
    constexpr PackedLayout p = row_layout(Type, 0);
    return {columns / 8 * p.low_bits, columns / 8 * p.high_bits, columns / format.group * p.group_bytes,
            columns / format.block * p.block_bytes};
}

// A thread's share in staging a weight: the same chunk of every few rows, round after round. Where a round
// has less than a chunk of a plane, its neighbours' bytes come along.
template <class Tiling, ElementType Type>
struct RowCopier {
    static constexpr int ACROSS = staged_chunks(Type, Tiling::COLUMNS), DOWN = Tiling::THREADS / ACROSS;
    static constexpr int STRIDE = staged_stride(Type, Tiling::COLUMNS);
    const uint8_t *from;
    int to, rows_left, bytes_left;
    uint32_t pace; // its plane's bytes in 16 rounds

    DEVICE void begin(const void *weight, int first_row, int rows, int columns) {
        constexpr PackedLayout staged = row_layout(Type, Tiling::COLUMNS);
        PackedLayout stored = row_layout(Type, columns);
        int row = threadIdx.x / ACROSS, at = threadIdx.x % ACROSS * 16;
        auto of_plane = [&](int low, int high, int groups, int blocks) {
            return at < staged.high_at     ? low
                   : at < staged.groups_at ? high
                   : at < staged.blocks_at ? groups
                                           : blocks;
        };
        int start = at + of_plane(0, stored.high_at - staged.high_at, stored.groups_at - staged.groups_at,
                                  stored.blocks_at - staged.blocks_at);
        uint4 paces = plane_bytes<Type>(16 * Tiling::COLUMNS);
        from = (const uint8_t *)weight + (first_row + row) * stored.bytes + start;
        to = row * STRIDE + at;
        rows_left = row < DOWN ? rows - row : 0;
        bytes_left = (int)stored.bytes - start;
        pace = of_plane(paces.x, paces.y, paces.z, paces.w);
    }

    DEVICE void copy(uint8_t *stage, int columns, uint32_t round) const {
        int offset = round * pace / 256 * 16;
        int rows = columns % Tiling::COLUMNS == 0 || offset < bytes_left ? rows_left : 0;
#pragma unroll
        for (int row = 0; row < Tiling::ROWS; row += DOWN)
            copy_async_if(row < rows, stage + to + row * STRIDE,
                          from + offset + row * row_layout(Type, columns).bytes);
    }
};

// A lane's share of a staged row, whose round starts at `column`. After `load`, `pair(i)` is its weights 2 i
// and 2 i + 1 as bf16, or zeros past the row's end.
template <class Tiling, ElementType Type, bool WholeUnits, bool Packed = is_quantised(Type)>
struct StagedRow {
    uint4 chunks[LANE_CHUNKS];

    DEVICE void load(const uint8_t *row, int columns, uint32_t column, int slice) {
#pragma unroll
        for (int i = 0; i < LANE_CHUNKS; i++) {
            int chunk = slice * SLICE_CHUNKS + lane_chunk<WholeUnits>(i);
            bool in_row = columns % BATCH_SLICE == 0 || column + chunk * CHUNK < columns;
            chunks[i] = in_row ? ((const uint4 *)row)[chunk] : uint4{};
        }
    }

    DEVICE uint32_t pair(int i) const {
        auto lanes = Lanes<Type, CHUNK>::of(chunks[i / 4]);
        return Type == TYPE_BF16 ? lanes.words[i % 4] : pack_bf16(lanes[i % 4 * 2], lanes[i % 4 * 2 + 1]);
    }
};

template <class Tiling, ElementType Type>
struct StagedRow<Tiling, Type, true, true> {
    using Unit = PackedUnit<Type>;
    Unit unit;

    DEVICE void load(const uint8_t *row, int columns, uint32_t column, int slice) {
        PackedLayout staged = packed_layout(quant_format(Type), Tiling::COLUMNS);
        staged.groups_at += plane_bytes<Type>(column).z % 16;
        staged.blocks_at += plane_bytes<Type>(column).w % 16;
        int index = slice * (BATCH_SLICE / UNIT) + threadIdx.x % 4;
        if (columns % BATCH_SLICE == 0 || column + index * UNIT < columns)
            unit.template load<false>(row, staged, index);
        else
            unit = {};
    }

    // With levels centred on zero the offset is small, and so is the harm in rounding it and the scale.
    DEVICE uint32_t pair(int i) const {
        int group = 2 * i / (UNIT / Unit::GROUPS);
        float scale = unit.scale(group), offset = Unit::HAS_MIN ? fmaf(scale, CENTRE, -unit.min(group)) : 0;
        return fma_bf16(centred_levels(i), pack_bf16(scale, scale),
                        Unit::HAS_MIN ? pack_bf16(offset, offset) : 0);
    }

  private:
    static constexpr int BITS = quant_format(Type).bits;
    static constexpr int CENTRE = Unit::HAS_MIN ? 1 << (BITS - 1) : quant_format(Type).zero;
    static constexpr bool IS_SIGNED = BITS == 8 || quant_format(Type).flags & QUANT_TABLE;

    // Under the byte 0x43, seven bits n are the bf16 128 + n, and a lone eighth bit is 256. 0xc3 negates
    // them.
    DEVICE uint32_t centred_levels(int i) const {
        constexpr uint32_t ONES = 0x3f803f80;
        uint32_t bytes = unit.raw_levels(i / 2), order = i % 2 ? 0x4342 : 0x4140;
        uint32_t biased = __byte_perm(IS_SIGNED ? bytes & 0x7f7f7f7f : bytes, 0x43, order);
        uint32_t bias =
            IS_SIGNED ? __byte_perm(bytes & 0x80808080, 0xc3, order) : (0xc300U + CENTRE) * 0x10001;
        return fma_bf16(biased, ONES, bias);
    }
};

// The row of a tile that stands in this lane's row of a fragment. Neighbours are four rows apart, where their
// loads miss each other's banks.
DEVICE int lane_row() {
    return fragment_row() / 2 + fragment_row() % 2 * 4;
}

// All the weights of a part, which follow each other in a stage.
template <class Tiling, bool WholeUnits, ElementType... Types>
struct StagedWeights {
    static constexpr int BYTES = 0;
    DEVICE void begin(const void *const *, int, int, int) {}
    DEVICE void copy(uint8_t *, int, uint32_t) const {}
    DEVICE void load(const uint8_t *, int, int, uint32_t, int) {}
    DEVICE void decode(int, Fragment *) const {}
};

template <class Tiling, bool WholeUnits, ElementType First, ElementType... Rest>
struct StagedWeights<Tiling, WholeUnits, First, Rest...> : StagedWeights<Tiling, WholeUnits, Rest...> {
    using Others = StagedWeights<Tiling, WholeUnits, Rest...>;
    using Copier = RowCopier<Tiling, First>;
    static constexpr int OWN_BYTES = Tiling::ROWS * Copier::STRIDE, BYTES = OWN_BYTES + Others::BYTES;
    Copier copier;
    StagedRow<Tiling, First, WholeUnits> own[2 * Tiling::TILES];

    DEVICE void begin(const void *const *weights, int first_row, int rows, int columns) {
        copier.begin(weights[0], first_row, rows, columns);
        Others::begin(weights + 1, first_row, rows, columns);
    }

    DEVICE void copy(uint8_t *stage, int columns, uint32_t round) const {
        copier.copy(stage, columns, round);
        Others::copy(stage + OWN_BYTES, columns, round);
    }

    // Takes one slice of a warp's rows into registers.
    DEVICE void load(const uint8_t *stage, int warp_row, int columns, uint32_t column, int slice) {
#pragma unroll
        for (int i = 0; i < 2 * Tiling::TILES; i++)
            own[i].load(stage + (warp_row + lane_row() + 8 * i) * Copier::STRIDE, columns, column, slice);
        Others::load(stage + OWN_BYTES, warp_row, columns, column, slice);
    }

    // Each tile's fragment of the lanes' weights 4 quad to 4 quad + 3.
    DEVICE void decode(int quad, Fragment *fragments) const {
#pragma unroll
        for (int i = 0; i < 4 * Tiling::TILES; i++)
            fragments[i / 4].words[i % 4] = own[i / 4 * 2 + i % 2].pair(2 * quad + i % 4 / 2);
        Others::decode(quad, fragments + Tiling::TILES);
    }
};
