/* Scalar functions behind the op table's expressions, the same on the CPU and the GPU. */
#pragma once

#include "ir/element.h"

#define FLOAT_INFINITY float_from_bits(0x7f800000)

/* Within two units in the last place. On a GPU the exact forms have branches, which stall everything near
 * them. */
#ifdef __CUDACC__
SHARED_FN float reciprocal(float x) {
    asm("rcp.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

SHARED_FN float inverse_sqrt(float x) {
    return rsqrtf(x);
}
#else
SHARED_FN float reciprocal(float x) {
    return 1 / x;
}

SHARED_FN float inverse_sqrt(float x) {
    return 1 / sqrtf(x);
}
#endif

/* Like PyTorch's, these two pass NaN on. */
SHARED_FN float float_max(float a, float b) {
    return a > b || a != a ? a : b;
}

SHARED_FN float float_min(float a, float b) {
    return a < b || a != a ? a : b;
}

SHARED_FN float float_remainder(float a, float b) {
    float r = fmodf(a, b);
    return r != 0 && (r < 0) != (b < 0) ? r + b : r;
}

/* Integer arithmetic wraps, and division by zero gives zero. */
SHARED_FN int32_t int_floor_div(int32_t a, int32_t b) {
    if (b == 0 || b == -1)
        return (int32_t)((uint32_t)a * (uint32_t)b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

SHARED_FN int32_t int_remainder(int32_t a, int32_t b) {
    return b ? (int32_t)((uint32_t)a - (uint32_t)int_floor_div(a, b) * (uint32_t)b) : 0;
}

/* A number in [0, 1) that depends only on its arguments: one step of SplitMix64. */
SHARED_FN float uniform_of(int32_t seed, int32_t counter) {
    uint64_t x = (((uint64_t)(uint32_t)seed << 32 | (uint32_t)counter) + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return (float)(uint32_t)((x ^ x >> 31) >> 40) * 0x1p-24F;
}

/* Selection's one total order: keys ascend in the wanted order of values, zeros of either sign tie, and NaN
 * comes last in both directions. Ties go to the lower index. */
SHARED_FN uint32_t float_order_key(float x, bool descending) {
    uint32_t bits = bits_of_float(x * (descending ? -1.0F : 1.0F) + 0.0F); /* the sum is never -0 */
    uint32_t key = bits ^ ((0U - (bits >> 31)) | 0x80000000);
    return x != x ? 0xffffffff : key;
}

SHARED_FN uint32_t int_order_key(int32_t x, bool descending) {
    return (uint32_t)x ^ (descending ? 0x7fffffff : 0x80000000);
}
