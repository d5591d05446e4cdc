// Following a Walk, and reaching elements whose type is known only at run time.
#pragma once

#include "ir/blocks.h"
#include "kernels/device.cuh"
#include "kernels/walk.h"

DEVICE int64_t flat_thread() {
    return (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

DEVICE int64_t divide(int64_t n, const Divisor &divisor) {
    return (int64_t)((__umul64hi((uint64_t)n, divisor.multiplier) + (uint64_t)n) >> divisor.shift);
}

struct Point {
    bool inside; // not in the padding, nor past the walk's end
    int64_t at[WALK_TRACKS];
};

DEVICE Point walk_to(const Site &site, const Walk &walk, int64_t index) {
    Point point = {index < walk.points, {}};
#pragma unroll 1
    for (int i = 0; i < walk.rank; i++) {
        const WalkAxis &axis = walk.axes[i];
        int64_t outer = divide(index, axis.bound), coordinate = index - outer * axis.bound.value;
        point.inside &= coordinate < step_extent(site.step, axis.length);
#pragma unroll
        for (int track = 0; track < WALK_TRACKS; track++)
            point.at[track] += coordinate * axis.strides[track];
        index = outer;
    }
    return point;
}

// These take plain operands.

DEVICE float float_at(const Operand &x, int64_t i) {
    return load_float(x.element, x.data, i);
}

DEVICE int32_t int_at(const Operand &x, int64_t i) {
    return load_int(x.element, x.data, i);
}

template <class Number>
DEVICE Number number_at(const Operand &x, int64_t i) {
    return float_at(x, i);
}

template <>
DEVICE int32_t number_at(const Operand &x, int64_t i) {
    return int_at(x, i);
}

DEVICE void store_at(const Operand &x, int64_t i, float value) {
    store_float(x.element, x.data, i, value);
}

DEVICE void store_at(const Operand &x, int64_t i, int32_t value) {
    store_int(x.element, x.data, i, value);
}

template <ElementType Type>
DEVICE float decode_weight(const Operand &x, const uint8_t *row, int64_t column) {
    constexpr QuantFormat format = quant_format(Type);
    if (!x.packed)
        return quant_weight(format, file_fields(Type, row, column));
    PackedLayout layout = packed_layout(format, x.columns.value);
    return quant_weight(format, packed_fields(format, layout, row, (uint32_t)column));
}

// An element of any type and layout.
DEVICE float decode_at(const Operand &x, int64_t row, int64_t column) {
    const uint8_t *bytes = (const uint8_t *)x.data + row * x.row_bytes;
    switch (x.element) {
#define QUANT(id, ...)                                                                                       \
    case TYPE_##id:                                                                                          \
        return decode_weight<TYPE_##id>(x, bytes, column);
#include "ir/types.def"
    default:
        return load_float(x.element, bytes, column);
    }
}
