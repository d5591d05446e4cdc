#include "tests/simulator/instructions/numbers.h"

#include "ir/element.h"

#include <fenv.h>
#include <float.h>

/* The card's arithmetic gives these NaNs and no others. */
enum { SINGLE_NAN = 0x7fffffff, HALF_NAN = 0x7fff };

static inline double value_of(Kind kind, int width, uint64_t bits) {
    if (width == 16)
        return kind == KIND_BFLOAT ? bf16_to_float((uint16_t)bits) : f16_to_float((uint16_t)bits);
    if (width == 32)
        return float_from_bits((uint32_t)bits);
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

double float_value(Type type, uint64_t bits) {
    return value_of(type.kind, type.bits, bits);
}

static double least_normal(Type type) {
    return type.bits == 64 ? DBL_MIN : type.bits == 16 && type.kind == KIND_FLOAT ? 0x1p-14 : FLT_MIN;
}

/* To a value that the type holds exactly, or an infinity. */
static double round_to_half(Type type, double x) {
    int fraction_bits = type.kind == KIND_BFLOAT ? 7 : 10;
    double most = type.kind == KIND_BFLOAT ? 0x1.fep127 : 0x1.ffcp15;
    if (isinf(x))
        return x;
    int unit = ilogb(fmax(fabs(x), least_normal(type))) - fraction_bits;
    double rounded = ldexp(nearbyint(ldexp(x, -unit)), unit);
    bool rounds_inwards = nearbyint(copysign(0.75, x)) == 0;
    return fabs(rounded) <= most ? rounded : copysign(rounds_inwards ? most : INFINITY, x);
}

static uint64_t half_bits(Type type, double x, bool to_nearest) {
    if (isnan(x))
        return HALF_NAN;
    float single = to_nearest && (float)x == x ? (float)x : (float)round_to_half(type, x);
    return type.kind == KIND_BFLOAT ? float_to_bf16(single) : float_to_f16(single);
}

static inline uint64_t single_bits(double x) {
    uint32_t bits = bits_of_float((float)x);
    return isnan((float)x) ? SINGLE_NAN : bits;
}

uint64_t float_bits(Type type, double x) {
    if (type.bits == 16)
        return half_bits(type, x, false);
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return type.bits == 32 ? single_bits(x) : bits;
}

static void flush_subnormals(Type type, Floats values) {
    double least = least_normal(type);
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = fabs(values[lane]) < least ? copysign(0, values[lane]) : values[lane];
}

void read_floats(const Instruction *in, Type type, const uint64_t *row, int part, Floats out_values) {
    if (type.bits == 32)
        for (int lane = 0; lane < LANES; lane++)
            out_values[lane] = value_of(KIND_FLOAT, 32, row[lane]);
    else
        for (int lane = 0; lane < LANES; lane++)
            out_values[lane] = value_of(type.kind, type.bits, row[lane] >> part * type.bits);
    if (in->flushes)
        flush_subnormals(type, out_values);
}

void write_floats(const Instruction *in, Floats values, int part, uint64_t *row) {
    if (in->flushes)
        flush_subnormals(in->type, values);
    for (int lane = 0; in->saturates && lane < LANES; lane++)
        values[lane] = values[lane] > 0 ? fmin(values[lane], 1) : 0;
    for (int lane = 0; in->rectifies && lane < LANES; lane++)
        values[lane] = values[lane] <= 0 ? 0 : values[lane];
    if (in->type.bits == 32)
        for (int lane = 0; lane < LANES; lane++)
            row[lane] = single_bits(values[lane]);
    else if (in->type.bits == 64)
        memcpy(row, values, sizeof(Row));
    else
        for (int lane = 0; lane < LANES; lane++) {
            uint64_t bits = half_bits(in->type, values[lane], in->rounding == FE_TONEAREST);
            row[lane] = part ? row[lane] | bits << 16 : bits;
        }
}

void begin_rounding(const Instruction *in) {
    if (in->rounding != FE_TONEAREST)
        fesetround(in->rounding);
}

void end_rounding(const Instruction *in) {
    if (in->rounding != FE_TONEAREST)
        fesetround(FE_TONEAREST);
}

uint64_t combine(Combination combination, Width width, uint64_t a, uint64_t b, uint64_t c) {
    const uint64_t results[] = {
        [COMBINE_ADD] = a + b,
        [COMBINE_MIN] = is_less(width, a, b) ? a : b,
        [COMBINE_MAX] = is_less(width, a, b) ? b : a,
        [COMBINE_AND] = a & b,
        [COMBINE_OR] = a | b,
        [COMBINE_XOR] = a ^ b,
        [COMBINE_EXCHANGE] = b,
        [COMBINE_SWAP_IF_EQUAL] = a == b ? c : a,
        [COMBINE_INCREMENT] = a >= b ? 0 : a + 1,
        [COMBINE_DECREMENT] = a == 0 || a > b ? b : a - 1,
    };
    return results[combination];
}
