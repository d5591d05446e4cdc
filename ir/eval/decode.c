/* Rows of any type as floats. Products spend most of their time here, so the loops are written to vectorise,
 * and each is inlined once for each type, whose format then folds into constants. */
#include "ir/blocks.h"
#include "ir/eval/tensor.h"

enum { LANES = 8 };

/* The share that a plane of up to 4 bits holds of one code, among the LANES from `column`: one word has all.
 */
SHARED_FN uint32_t lane_code(uint32_t word, int bits, uint32_t column, int lane) {
    uint32_t shift = (uint32_t)(lane % 4 * 8 + lane / 4 * bits);
    return word >> plane_shift(bits, column) >> shift & ((1U << bits) - 1);
}

SHARED_FN uint32_t plane_word(const uint8_t *plane, int bits, uint32_t column) {
    uint32_t word = 0;
    if (bits)
        memcpy(&word, plane + plane_byte(bits, column), sizeof word);
    return word;
}

/* quant_level, with no byte or 64-bit steps to narrow the vectors. */
SHARED_FN int32_t lane_level(QuantFormat format, uint32_t code) {
    if (!(format.flags & QUANT_TABLE))
        return (int32_t)code - format.zero;
    uint32_t low = code & 4 ? (uint32_t)(format.levels[0] >> 32) : (uint32_t)format.levels[0];
    uint32_t high = code & 4 ? (uint32_t)(format.levels[1] >> 32) : (uint32_t)format.levels[1];
    return (int32_t)((code & 8 ? high : low) << (24 - code % 4 * 8)) >> 24;
}

SHARED_FN void decode_packed_group(QuantFormat format, PackedLayout layout, const uint8_t *row,
                                   uint32_t first, float *out) {
    QuantFields f = packed_fields(format, layout, row, first);
    float scale = quant_factor(format, f.factor) * (float)f.scale;
    float min = format.flags & QUANT_MIN ? f16_to_float(f.min_factor) * (float)f.min : 0;
    if (layout.low_bits == 8) {
        const int8_t *codes = (const int8_t *)row + first;
#pragma omp simd
        for (int i = 0; i < format.group; i++)
            out[i] = scale * (float)(codes[i] - format.zero) - min;
        return;
    }
    for (int i = 0; i < format.group; i += LANES) {
        uint32_t column = first + (uint32_t)i;
        uint32_t low = plane_word(row, layout.low_bits, column);
        uint32_t high = plane_word(row + layout.high_at, layout.high_bits, column);
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++) {
            uint32_t code = lane_code(low, layout.low_bits, column, lane) |
                            lane_code(high, layout.high_bits, column, lane) << layout.low_bits;
            out[i + lane] = scale * (float)lane_level(format, code) - min;
        }
    }
}

SHARED_FN void dequantise(ElementType type, Row row, int64_t first, int64_t count, float *out) {
    QuantFormat format = quant_format(type);
    if (!row.packed) {
        for (int64_t i = 0; i < count; i++)
            out[i] = quant_weight(format, file_fields(type, row.data, first + i));
        return;
    }
    PackedLayout layout = packed_layout(format, row.length);
    for (int64_t unit = 0; unit < count / UNIT; unit++)
        for (int i = 0; i < UNIT; i += format.group)
            decode_packed_group(format, layout, row.data, (uint32_t)((first / UNIT + unit) * UNIT + i),
                                out + unit * UNIT + i);
}

VECTORISED static void dequantise_any(Row row, int64_t first, int64_t count, float *out) {
    switch (row.element) {
#define QUANT(id, ...)                                                                                       \
    case TYPE_##id:                                                                                          \
        dequantise(TYPE_##id, row, first, count, out);                                                       \
        break;
#include "ir/types.def"
    default:
        break;
    }
}

void row_dequantise(Row row, int64_t first, int64_t count, float *out) {
    dequantise_any(row, first, count, out);
}

SHARED_FN void widen(ElementType type, Row row, float *out) {
#pragma omp simd
    for (int64_t i = 0; i < row.length; i++)
        out[i] = load_float(type, row.data, i);
}

VECTORISED static void widen_any(Row row, float *out) {
    if (row.element == TYPE_BF16 && row.stride == 2)
        widen(TYPE_BF16, row, out);
    else if (row.element == TYPE_F16 && row.stride == 2)
        widen(TYPE_F16, row, out);
    else
        for (int64_t i = 0; i < row.length; i++)
            out[i] = (float)row_get(row, i);
}

const float *row_floats(Row row, float *buffer) {
    if (row.element == TYPE_F32 && row.stride == sizeof(float))
        return (const float *)row.data;
    if (is_quantised(row.element))
        row_dequantise(row, 0, row.length, buffer);
    else
        widen_any(row, buffer);
    return buffer;
}
