/* Element types, and conversions between the plain ones. */
#pragma once

#include "ir/shared.h"

typedef enum ElementType {
#define PLAIN(id, ...) TYPE_##id,
#define QUANT(id, ...) TYPE_##id,
#include "ir/types.def"
    TYPE_COUNT
} ElementType;

SHARED_CONSTEXPR bool is_quantised(ElementType type) {
    return type > TYPE_BOOL;
}

SHARED_CONSTEXPR bool is_integer(ElementType type) {
    return type == TYPE_I32 || type == TYPE_BOOL;
}

SHARED_CONSTEXPR int plain_bytes(ElementType type) {
#define PLAIN(id, name, bytes) type == TYPE_##id ? (bytes):
    return
#include "ir/types.def"
        0;
}

SHARED_FN float float_from_bits(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

SHARED_FN uint32_t bits_of_float(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

SHARED_FN float bf16_to_float(uint16_t bits) {
    return float_from_bits((uint32_t)bits << 16);
}

/* Narrowing rounds to nearest even; a float becomes an integer by truncation, saturating, NaN as 0. */
#ifdef __CUDACC__
SHARED_FN float f16_to_float(uint16_t bits) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}

SHARED_FN uint16_t float_to_f16(float x) {
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}

SHARED_FN uint16_t float_to_bf16(float x) {
    uint16_t bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}

SHARED_FN int32_t float_to_i32(float x) {
    return __float2int_rz(x);
}
#else
SHARED_FN float f16_to_float(uint16_t bits) {
    uint32_t magnitude = (uint32_t)(bits & 0x7fff) << 13;
    uint32_t finite = bits_of_float(float_from_bits(magnitude) * 0x1p112F);
    uint32_t wide = magnitude >= 0x0f800000 ? magnitude | 0x7f800000 : finite;
    return float_from_bits(wide | (uint32_t)(bits & 0x8000) << 16);
}

SHARED_FN uint16_t float_to_f16(float x) {
    uint32_t sign = bits_of_float(x) >> 16 & 0x8000, magnitude = bits_of_float(x) & 0x7fffffff;
    if (magnitude >= 0x47800000)
        return (uint16_t)(sign | (magnitude > 0x7f800000 ? 0x7e00 : 0x7c00));
    if (magnitude < 0x38800000) /* adding 0.5 leaves a subnormal's rounded bits at the bottom */
        return (uint16_t)(sign | (bits_of_float(fabsf(x) + 0.5F) - 0x3f000000));
    return (uint16_t)(sign | (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13);
}

SHARED_FN uint16_t float_to_bf16(float x) {
    uint32_t bits = bits_of_float(x);
    return isnan(x) ? 0x7fff : (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

SHARED_FN int32_t float_to_i32(float x) {
    return isnan(x) ? 0 : x >= 0x1p31F ? INT32_MAX : x <= -0x1p31F ? INT32_MIN : (int32_t)x;
}
#endif

SHARED_FN float load_float(ElementType type, const void *data, int64_t i) {
    switch (type) {
    case TYPE_F16:
        return f16_to_float(((const uint16_t *)data)[i]);
    case TYPE_BF16:
        return bf16_to_float(((const uint16_t *)data)[i]);
    case TYPE_I32:
        return (float)((const int32_t *)data)[i];
    case TYPE_BOOL:
        return ((const uint8_t *)data)[i] != 0;
    default:
        return ((const float *)data)[i];
    }
}

SHARED_FN void store_float(ElementType type, void *data, int64_t i, float x) {
    switch (type) {
    case TYPE_F16:
        ((uint16_t *)data)[i] = float_to_f16(x);
        break;
    case TYPE_BF16:
        ((uint16_t *)data)[i] = float_to_bf16(x);
        break;
    case TYPE_I32:
        ((int32_t *)data)[i] = float_to_i32(x);
        break;
    case TYPE_BOOL:
        ((uint8_t *)data)[i] = x != 0;
        break;
    default:
        ((float *)data)[i] = x;
    }
}

/* For the two integer types. */
SHARED_FN int32_t load_int(ElementType type, const void *data, int64_t i) {
    return type == TYPE_BOOL ? ((const uint8_t *)data)[i] != 0 : ((const int32_t *)data)[i];
}

SHARED_FN void store_int(ElementType type, void *data, int64_t i, int32_t x) {
    if (type == TYPE_BOOL)
        ((uint8_t *)data)[i] = x != 0;
    else
        ((int32_t *)data)[i] = x;
}
