// Dense conversions to the float types, at the speed of memory.
#include "kernels/convert.h"
#include "kernels/packed.cuh"
#include "kernels/walk.cuh"

// Four elements of a float type, which move in one access.
template <int Bytes>
struct Quad;

template <>
struct alignas(16) Quad<4> {
    float items[4];
};

template <>
struct alignas(8) Quad<2> {
    uint16_t items[4];
};

template <ElementType Type>
using QuadOf = Quad<plain_bytes(Type)>;

template <ElementType From, ElementType To>
DEVICE QuadOf<To> convert_quad(const QuadOf<From> quad) {
    if constexpr (From == To) {
        return quad;
    } else {
        QuadOf<To> converted;
#pragma unroll
        for (int i = 0; i < 4; i++)
            store_float(To, converted.items, i, load_float(From, quad.items, i));
        return converted;
    }
}

template <ElementType From>
DEVICE void store_quad(const Operand &out, int64_t i, const QuadOf<From> quad) {
    if (out.element == TYPE_F32)
        ((QuadOf<TYPE_F32> *)out.data)[i] = convert_quad<From, TYPE_F32>(quad);
    else if (out.element == TYPE_F16)
        ((QuadOf<TYPE_F16> *)out.data)[i] = convert_quad<From, TYPE_F16>(quad);
    else
        ((QuadOf<TYPE_BF16> *)out.data)[i] = convert_quad<From, TYPE_BF16>(quad);
}

template <ElementType From>
DEVICE void convert_quads(const ConvertArguments &a) {
    int64_t first = (int64_t)blockIdx.x * CONVERT_THREADS * CONVERT_QUADS + threadIdx.x, count = a.count / 4;
    QuadOf<From> quads[CONVERT_QUADS];
#pragma unroll
    for (int i = 0; i < CONVERT_QUADS; i++)
        if (first + i * CONVERT_THREADS < count)
            quads[i] = ((const QuadOf<From> *)a.in.data)[first + i * CONVERT_THREADS];
#pragma unroll
    for (int i = 0; i < CONVERT_QUADS; i++)
        if (first + i * CONVERT_THREADS < count)
            store_quad<From>(a.out, first + i * CONVERT_THREADS, quads[i]);
}

// The count is a multiple of 4.
extern "C" __global__ void convert_floats(const __grid_constant__ ConvertArguments a) {
    begin_kernel();
    if (a.in.element == TYPE_F32)
        convert_quads<TYPE_F32>(a);
    else if (a.in.element == TYPE_F16)
        convert_quads<TYPE_F16>(a);
    else
        convert_quads<TYPE_BF16>(a);
}

constexpr int UNIT_QUADS = UNIT / 4;

template <ElementType Type>
DEVICE void decode_unit(const ConvertArguments &a, int64_t index, Quad<4> *quads) {
    int64_t row = divide(index, a.units_per_row);
    PackedUnit<Type> unit;
    unit.load((const uint8_t *)a.in.data + row * a.in.row_bytes,
              packed_layout(quant_format(Type), a.in.columns.value),
              (uint32_t)(index - row * a.units_per_row.value));
#pragma unroll
    for (int i = 0; i < UNIT; i += 4)
        quads[i / 4] = {{unit.weight(i), unit.weight(i + 1), unit.weight(i + 2), unit.weight(i + 3)}};
}

// A thread decodes a packed unit. Its warp then trades them through shared memory, to store whole lines.
extern "C" __global__ void dequantise(const __grid_constant__ ConvertArguments a) {
    __shared__ Quad<4> decoded[CONVERT_THREADS][UNIT_QUADS + 1];
    begin_kernel();
    int64_t index = flat_thread();
    if (index < a.count) {
        switch (a.in.element) {
#define QUANT(id, ...)                                                                                       \
    case TYPE_##id:                                                                                          \
        decode_unit<TYPE_##id>(a, index, decoded[threadIdx.x]);                                              \
        break;
#include "ir/types.def"
        default:
            break;
        }
    }
    __syncwarp();
    unsigned lane = threadIdx.x % WARP, leader = threadIdx.x - lane;
    int64_t first = (index - lane) * UNIT_QUADS;
#pragma unroll
    for (unsigned round = 0; round < UNIT_QUADS; round++) {
        unsigned quad = round * WARP + lane;
        if (first + quad < a.count * UNIT_QUADS)
            store_quad<TYPE_F32>(a.out, first + quad, decoded[leader + quad / UNIT_QUADS][quad % UNIT_QUADS]);
    }
}

extern "C" __global__ void split_terms(const __grid_constant__ SplitArguments a) {
    begin_kernel();
    int64_t i = flat_thread();
    if (i >= a.count)
        return;
    float rest = float_at(a.in, i);
    for (int term = 0; term < a.terms; term++) {
        // Rounding would take the largest floats to infinity.
        uint16_t bits = fabsf(rest) >= 0x1.fep127F ? bits_of_float(rest) >> 16 : float_to_bf16(rest);
        a.out[term * a.count + i] = bits;
        rest = fabsf(rest) < FLOAT_INFINITY ? rest - bf16_to_float(bits) : 0;
    }
}
