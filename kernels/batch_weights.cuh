// Weights on their way from shared memory to tensor-core fragments. They are decoded in registers.
//
// Rows are cut into slices of 128 columns, and slices into chunks of 8. Four neighbouring lanes share a row,
// and each takes four chunks of a slice. The order of the columns in a sum is free, so a lane's chunks become
// its part of the fragments as they are, and the same lane reads the same chunks of the tokens.
#pragma once

#include "kernels/batch_staging.cuh"
#include "kernels/hooks.cuh"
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

// The row of a tile that stands in this lane's row of a fragment. Neighbours are four rows apart, where their
// loads miss each other's banks.
DEVICE int lane_row() {
    return fragment_row() / 2 + fragment_row() % 2 * 4;
}

// Where a lane finds its share of a round: it has `slice` of `row`, and of every eighth row below.
struct LanePlace {
    const uint8_t *codes, *scales;
    int row, slice;
    uint32_t column; // where the slice starts
};

// A lane's share of one row. After `load`, `pair(i)` is its weights 2 i and 2 i + 1 as bf16, or zeros past
// the row's end.
template <class Tiling, ElementType Type, bool WholeUnits, bool Packed = is_quantised(Type)>
struct RowShare {
    using Codes = typename StagedWeight<Tiling, Type>::Low;
    uint4 chunks[LANE_CHUNKS];

    DEVICE void load(const BatchRun &, const LanePlace &at, int down) {
#pragma unroll
        for (int i = 0; i < LANE_CHUNKS; i++) {
            int chunk = lane_chunk<WholeUnits>(i);
            const uint8_t *from = at.codes + Codes::offset(at.row, 16 * (at.slice * SLICE_CHUNKS + chunk));
            bool in_row = Tiling::is_in_row(at.column + chunk * CHUNK, BATCH_SLICE);
            chunks[i] = in_row ? *(const uint4 *)(from + down * Codes::WIDTH) : uint4{};
        }
    }

    DEVICE uint32_t pair(int i) const {
        auto lanes = Lanes<Type, CHUNK>::of(chunks[i / 4]);
        return Type == TYPE_BF16 ? lanes.words[i % 4] : pack_bf16(lanes[i % 4 * 2], lanes[i % 4 * 2 + 1]);
    }
};

template <class Tiling, ElementType Type>
struct RowShare<Tiling, Type, true, true> {
    using Unit = PackedUnit<Type>;
    using Staged = StagedWeight<Tiling, Type>;
    Unit unit;

    DEVICE void load(const BatchRun &run, const LanePlace &at, int down) {
        int index = at.slice * (BATCH_SLICE / UNIT) + threadIdx.x % 4;
        uint32_t column = at.column + threadIdx.x % 4 * UNIT;
        const uint8_t *groups = at.scales + (at.row + down) * Staged::SCALE_STRIDE;
        const uint8_t *blocks = groups + 16 * Staged::Groups::CHUNKS;
        unit = {};
        if (!Tiling::is_in_row(column, BATCH_SLICE))
            return;
        Staged::Low::read(unit.low.items, at.codes, at.row, down, index);
        if constexpr (Unit::HIGH_BITS > 0)
            Staged::High::read(unit.high.items, at.codes + Staged::Low::BYTES, at.row, down, index);
        unit.template load_scales<false>(groups + Staged::Groups::offset(run, column),
                                         blocks + Staged::Blocks::offset(run, column), 0);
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

// All the weights of a part, whose codes follow each other in a stage, as their scales do elsewhere.
template <class Tiling, bool WholeUnits, ElementType... Types>
struct PartWeights {
    static constexpr int CODE_BYTES = 0, ARRIVING_BYTES = 0, SCALE_BYTES = 0;
    static DEVICE void copy_codes(uint8_t *, const WeightSource *, const BatchRun &, int, PhaseBarrier &) {}
    static DEVICE void copy_scales(uint8_t *, const WeightSource *, const BatchRun &) {}
    DEVICE void load(const BatchRun &, LanePlace) {}
    DEVICE void decode(int, Fragment *) const {}
};

template <class Tiling, bool WholeUnits, ElementType First, ElementType... Rest>
struct PartWeights<Tiling, WholeUnits, First, Rest...> : PartWeights<Tiling, WholeUnits, Rest...> {
    using Others = PartWeights<Tiling, WholeUnits, Rest...>;
    using Staged = StagedWeight<Tiling, First>;
    static constexpr int CODE_BYTES = Staged::CODE_BYTES + Others::CODE_BYTES;
    static constexpr int ARRIVING_BYTES = Staged::Low::BYTES + Staged::High::BYTES + Others::ARRIVING_BYTES;
    static constexpr int SCALE_BYTES = Tiling::ROWS * Staged::SCALE_STRIDE + Others::SCALE_BYTES;
    RowShare<Tiling, First, WholeUnits> own[2 * Tiling::TILES];

    static DEVICE void copy_codes(uint8_t *to, const WeightSource *sources, const BatchRun &run, int round,
                                  PhaseBarrier &barrier) {
        Staged::copy_codes(to, sources[0], run, round, barrier);
        Others::copy_codes(to + Staged::CODE_BYTES, sources + 1, run, round, barrier);
    }

    static DEVICE void copy_scales(uint8_t *to, const WeightSource *sources, const BatchRun &run) {
        Staged::copy_scales(to, sources[0], run);
        Others::copy_scales(to + Tiling::ROWS * Staged::SCALE_STRIDE, sources + 1, run);
    }

    // Takes one slice of a warp's rows into registers.
    DEVICE void load(const BatchRun &run, LanePlace at) {
#pragma unroll
        for (int i = 0; i < 2 * Tiling::TILES; i++)
            own[i].load(run, at, 8 * i);
        at.codes += Staged::CODE_BYTES;
        at.scales += Tiling::ROWS * Staged::SCALE_STRIDE;
        Others::load(run, at);
    }

    // Each tile's fragment of the lanes' weights 4 quad to 4 quad + 3.
    DEVICE void decode(int quad, Fragment *fragments) const {
#pragma unroll
        for (int i = 0; i < 4 * Tiling::TILES; i++)
            fragments[i / 4].words[i % 4] = own[i / 4 * 2 + i % 2].pair(2 * quad + i % 4 / 2);
        Others::decode(quad, fragments + Tiling::TILES);
    }
};
