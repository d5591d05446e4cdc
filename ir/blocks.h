/* The quantised blocks of GGUF files. Each QUANT row of ir/types.def has one decoder here, NAME_fields, which
 * finds the fields of a block's weight `i`. Blocks have any alignment, so decoders load only bytes. */
#pragma once

#include "ir/quant.h"

SHARED_FN uint16_t half_at(const uint8_t *bytes) {
    return (uint16_t)(bytes[0] | bytes[1] << 8);
}

/* Field `i` of an array of `bits`-wide fields that is stored in stripes of `width` bytes: the first `width`
 * fields are the low bits of a stripe's bytes, the next `width` the bits above, and so on until it is full.
 */
SHARED_FN int striped(const uint8_t *bytes, int bits, int width, int i) {
    int per_stripe = width * 8 / bits;
    return bytes[i / per_stripe * width + i % width] >> i % per_stripe / width * bits & ((1 << bits) - 1);
}

SHARED_FN QuantFields quant_fields(uint16_t factor, uint16_t min_factor, int scale, int min, int code) {
    QuantFields f = {factor, min_factor, (int8_t)scale, (uint8_t)min, (uint8_t)code};
    return f;
}

/* A format with one f16 factor at its start, and no groups. */
SHARED_FN QuantFields scaled_fields(const uint8_t *block, int code) {
    return quant_fields(half_at(block), 0, 1, 1, code);
}

/* The same with an f16 offset next, which the file adds and our formula subtracts. */
SHARED_FN QuantFields offset_fields(const uint8_t *block, int code) {
    return quant_fields(half_at(block), (uint16_t)(half_at(block + 2) ^ 0x8000), 1, 1, code);
}

/* Two f16 factors, then eight 6-bit scales and mins: the first four of each are the low bits of a byte, and
 * the rest are a nibble topped by the bits that those bytes have spare. */
SHARED_FN QuantFields six_bit_fields(const uint8_t *block, int i, int code) {
    int group = i / 32;
    const uint8_t *column = block + 4 + group % 4;
    int scale = group < 4 ? column[0] & 63 : (column[8] & 15) | column[0] >> 6 << 4;
    int min = group < 4 ? column[4] & 63 : column[8] >> 4 | column[4] >> 6 << 4;
    return quant_fields(half_at(block), half_at(block + 2), scale, min, code);
}

SHARED_FN QuantFields q1_0_fields(const uint8_t *block, int i) {
    return scaled_fields(block, striped(block + 2, 1, 1, i));
}

SHARED_FN QuantFields q4_0_fields(const uint8_t *block, int i) {
    return scaled_fields(block, striped(block + 2, 4, 16, i));
}

SHARED_FN QuantFields q4_1_fields(const uint8_t *block, int i) {
    return offset_fields(block, striped(block + 4, 4, 16, i));
}

SHARED_FN QuantFields q5_0_fields(const uint8_t *block, int i) {
    return scaled_fields(block, striped(block + 6, 4, 16, i) | striped(block + 2, 1, 1, i) << 4);
}

SHARED_FN QuantFields q5_1_fields(const uint8_t *block, int i) {
    return offset_fields(block, striped(block + 8, 4, 16, i) | striped(block + 4, 1, 1, i) << 4);
}

SHARED_FN QuantFields q8_0_fields(const uint8_t *block, int i) {
    return scaled_fields(block, block[2 + i]);
}

SHARED_FN QuantFields q2_k_fields(const uint8_t *block, int i) {
    int group = block[i / 16], code = striped(block + 16, 2, 32, i);
    return quant_fields(half_at(block + 80), half_at(block + 82), group & 15, group >> 4, code);
}

SHARED_FN QuantFields q3_k_fields(const uint8_t *block, int i) {
    int scale = striped(block + 96, 4, 8, i / 16) | striped(block + 104, 2, 4, i / 16) << 4;
    int code = striped(block + 32, 2, 32, i) | striped(block, 1, 32, i) << 2;
    return quant_fields(half_at(block + 108), 0, scale - 32, 1, code);
}

SHARED_FN QuantFields q4_k_fields(const uint8_t *block, int i) {
    return six_bit_fields(block, i, striped(block + 16, 4, 32, i));
}

SHARED_FN QuantFields q5_k_fields(const uint8_t *block, int i) {
    return six_bit_fields(block, i, striped(block + 48, 4, 32, i) | striped(block + 16, 1, 32, i) << 4);
}

SHARED_FN QuantFields q6_k_fields(const uint8_t *block, int i) {
    int code = striped(block, 4, 64, i) | striped(block + 128, 2, 32, i) << 4;
    return quant_fields(half_at(block + 208), 0, (int8_t)block[192 + i / 16], 1, code);
}

SHARED_FN QuantFields iq4_nl_fields(const uint8_t *block, int i) {
    return q4_0_fields(block, i);
}

SHARED_FN QuantFields iq4_xs_fields(const uint8_t *block, int i) {
    int scale = striped(block + 4, 4, 1, i / 32) | striped(block + 2, 2, 1, i / 32) << 4;
    return quant_fields(half_at(block), 0, scale - 32, 1, striped(block + 8, 4, 16, i));
}

/* The first byte e stands for 2^(e - 127). The levels are stored doubled, so the factor is half of that: as
 * a bf16, subnormal for e below 2. */
SHARED_FN QuantFields mxfp4_fields(const uint8_t *block, int i) {
    int factor = block[0] < 2 ? 0x20 << block[0] : (block[0] - 1) << 7;
    return quant_fields((uint16_t)factor, 0, 1, 1, striped(block + 1, 4, 16, i));
}

SHARED_FN QuantFields block_fields(ElementType type, const uint8_t *block, int i) {
    switch (type) {
#define QUANT(id, name, ...)                                                                                 \
    case TYPE_##id:                                                                                          \
        return name##_fields(block, i);
#include "ir/types.def"
    default:
        return quant_fields(0, 0, 1, 1, 0);
    }
}

/* The fields of one column of a row in the file's layout. */
SHARED_FN QuantFields file_fields(ElementType type, const uint8_t *row, int64_t column) {
    QuantFormat format = quant_format(type);
    return block_fields(type, row + column / format.block * format.bytes, (int)(column % format.block));
}

/* Writes one unit's share of a plane that takes `bits` of each code, from bit `lowest` up. */
SHARED_FN void pack_plane(const uint8_t *codes, int lowest, int bits, uint8_t *plane, int64_t unit) {
    for (int word = 0; word < bits; word++) {
        uint32_t packed = 0;
        for (int j = 0; j < UNIT / bits; j++) {
            uint32_t field = (uint32_t)codes[word * (UNIT / bits) + j] >> lowest & ((1U << bits) - 1);
            packed |= field << (j % 4 * 8 + plane_shift(bits, (uint32_t)j));
        }
        ((uint32_t *)plane)[unit * bits + word] = packed;
    }
}

/* Moves one unit of a row from the file's layout to the packed one. Units write disjoint bytes, so they may
 * run in any order; a block's factors go with its first unit, and the padding is left alone. */
SHARED_FN void pack_unit(ElementType type, PackedLayout layout, const uint8_t *file_row, uint8_t *packed_row,
                         int64_t unit) {
    QuantFormat format = quant_format(type);
    int64_t block_index = unit * UNIT / format.block;
    int first = (int)(unit * UNIT % format.block);
    const uint8_t *block = file_row + block_index * format.bytes;

    uint8_t codes[UNIT];
    for (int i = 0; i < UNIT; i++)
        codes[i] = block_fields(type, block, first + i).code;
    pack_plane(codes, 0, layout.low_bits, packed_row, unit);
    pack_plane(codes, layout.low_bits, layout.high_bits, packed_row + layout.high_at, unit);

    for (int i = 0; layout.group_bytes && i < UNIT; i += format.group) {
        QuantFields f = block_fields(type, block, first + i);
        uint8_t *group =
            packed_row + layout.groups_at + (unit * UNIT + i) / format.group * layout.group_bytes;
        group[0] = (uint8_t)f.scale;
        if (format.flags & QUANT_MIN)
            group[1] = f.min;
    }
    if (first == 0) {
        QuantFields f = block_fields(type, block, 0);
        uint16_t *factors = (uint16_t *)(packed_row + layout.blocks_at + block_index * layout.block_bytes);
        factors[0] = f.factor;
        if (format.flags & QUANT_MIN)
            factors[1] = f.min_factor;
    }
}
