// One unit of a packed row (see ir/quant.h) in registers. Loading and decoding are apart, so that a kernel
// can have several units in flight. Every index must be a constant, as in an unrolled loop.
#pragma once

#include "ir/quant.h"
#include "kernels/device.cuh"

// Weights in global memory are read once, so they are marked to leave the caches first.
template <bool Global, class Word>
DEVICE Word load_weights(const Word *word) {
    if constexpr (Global)
        return __ldcs(word);
    else
        return *word;
}

// Item i of a plane of `Count`-word items.
template <int Count>
struct Words {
    uint32_t items[Count ? Count : 1];

    template <bool Global = true>
    DEVICE void load(const uint8_t *plane, uint32_t i) {
        using Word = typename Access<(Count < 4 ? 4 * Count : 16)>::Word;
        constexpr int PARTS = sizeof items / sizeof(Word);
        Word parts[PARTS];
#pragma unroll
        for (int part = 0; part < PARTS; part++)
            parts[part] = load_weights<Global>((const Word *)plane + i * PARTS + part);
        memcpy(items, parts, sizeof items);
    }
};

template <ElementType Type>
struct PackedUnit {
    static constexpr int QUADS = UNIT / 4;
    static constexpr int GROUPS = UNIT / quant_format(Type).group;
    static constexpr bool HAS_MIN = quant_format(Type).flags & QUANT_MIN;
    static constexpr int LOW_BITS = packed_layout(quant_format(Type), 0).low_bits;
    static constexpr int HIGH_BITS = packed_layout(quant_format(Type), 0).high_bits;
    static constexpr int GROUP_BYTES = packed_layout(quant_format(Type), 0).group_bytes;

    Words<LOW_BITS> low;
    Words<HIGH_BITS> high;
    uint32_t groups, factors;

    template <bool Global = true>
    DEVICE void load(const uint8_t *row, const PackedLayout &layout, uint32_t unit) {
        low.template load<Global>(row, unit);
        if constexpr (HIGH_BITS > 0)
            high.template load<Global>(row + layout.high_at, unit);
        load_scales<Global>(row + layout.groups_at, row + layout.blocks_at, unit);
    }

    template <bool Global>
    DEVICE void load_scales(const uint8_t *group_plane, const uint8_t *block_plane, uint32_t unit) {
        constexpr uint32_t units_per_block = quant_format(Type).block / UNIT;
        if constexpr (GROUP_BYTES > 0)
            groups = small_item<Global, GROUPS * GROUP_BYTES>(group_plane, unit);
        factors = small_item<Global, (HAS_MIN ? 4 : 2)>(block_plane, unit / units_per_block);
    }

    // The codes of weights 4 * quad to 4 * quad + 3, lowest byte first.
    DEVICE uint32_t codes(int quad) const {
        uint32_t bytes = plane_quad(low, quad);
        if constexpr (HIGH_BITS > 0)
            bytes |= plane_quad(high, quad) << LOW_BITS;
        return bytes;
    }

    // Their levels as signed bytes, before the format's zero point is taken off.
    DEVICE uint32_t raw_levels(int quad) const {
        constexpr QuantFormat format = quant_format(Type);
        uint32_t bytes = codes(quad);
        if constexpr (!(format.flags & QUANT_TABLE))
            return bytes;
        // A byte permute looks up eight entries, so look in both halves of the table and choose by the top
        // bit.
        uint32_t nibbles = __byte_perm(bytes | bytes >> 4, 0, 0x4420);
        uint32_t low_half = __byte_perm((uint32_t)format.levels[0], format.levels[0] >> 32, nibbles & 0x7777);
        uint32_t high_half =
            __byte_perm((uint32_t)format.levels[1], format.levels[1] >> 32, nibbles & 0x7777);
        return __byte_perm(low_half, high_half, 0x3210 | (nibbles & 0x8888) >> 1);
    }

    // A weight of one of the unit's groups is scale(group) * level - min(group).
    DEVICE float scale(int group) const {
        float factor = quant_factor(quant_format(Type), (uint16_t)factors);
        return GROUP_BYTES ? factor * (float)(int8_t)(groups >> 8 * GROUP_BYTES * group) : factor;
    }

    DEVICE float min(int group) const {
        float factor = HAS_MIN ? f16_to_float((uint16_t)(factors >> 16)) : 0;
        return HAS_MIN && GROUP_BYTES ? factor * (float)(uint8_t)(groups >> (16 * group + 8)) : factor;
    }

    DEVICE float weight(int i) const {
        int group = i / (UNIT / GROUPS);
        int level = quant_level(quant_format(Type), (uint8_t)(codes(i / 4) >> 8 * (i % 4)));
        return HAS_MIN ? scale(group) * (float)level - min(group) : scale(group) * (float)level;
    }

  private:
    template <bool Global, int Bytes>
    static DEVICE uint32_t small_item(const uint8_t *plane, uint32_t i) {
        return load_weights<Global>((const typename Access<Bytes>::Word *)plane + i);
    }

    template <int Bits>
    static DEVICE uint32_t plane_quad(const Words<Bits> &plane, int quad) {
        return plane.items[quad * Bits / 8] >> quad * Bits % 8 & ((1U << Bits) - 1) * 0x01010101;
    }
};
