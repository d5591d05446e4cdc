/* Values of every type, in and out of rows. Integers are computed in 64 bits and floats as doubles. */
#pragma once

#include "tests/simulator/machine/machine.h"

static inline uint64_t low_bits(uint64_t count) {
    return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

/* Widens an integer without a branch, so that loops over lanes vectorise. */
typedef struct Width {
    uint64_t mask;
    uint64_t sign; /* 0 if unsigned */
    uint64_t bias; /* makes a signed comparison of widened values right */
} Width;

static inline Width width_of(Type type) {
    int bits = type.bits * type.count;
    bool is_signed = type.kind == KIND_SIGNED;
    return (Width){low_bits(bits), is_signed ? (uint64_t)1 << (bits - 1) : 0, (uint64_t)!is_signed << 63};
}

static inline uint64_t widen(Width width, uint64_t x) {
    return ((x & width.mask) ^ width.sign) - width.sign;
}

static inline bool is_less(Width width, uint64_t a, uint64_t b) {
    return (int64_t)(a ^ width.bias) < (int64_t)(b ^ width.bias);
}

static inline __int128 exact_value(Width width, uint64_t widened) {
    return width.sign ? (__int128)(int64_t)widened : (__int128)widened;
}

static inline uint64_t clamp_to(Width width, __int128 x) {
    __int128 least = -(__int128)width.sign, most = width.mask - width.sign;
    return (uint64_t)(x < least ? least : x > most ? most : x);
}

/* The float in the low bits. */
double float_value(Type type, uint64_t bits);
/* Rounds in the processor's current mode. */
uint64_t float_bits(Type type, double x);

typedef double Floats[LANES];

/* Element `part` of each lane. */
void read_floats(const Instruction *in, Type type, const uint64_t *row, int part, Floats out_values);
/* Rounds to the instruction's type, applies its modifiers, and sets element `part`; part 0 clears the rest.
 */
void write_floats(const Instruction *in, Floats values, int part, uint64_t *row);

/* Bracket the arithmetic of an instruction that may have a rounding mode of its own. */
void begin_rounding(const Instruction *in);
void end_rounding(const Instruction *in);

/* What atomics and reductions do with two integers; only compare-and-swap takes a third. */
#define COMBINATION_NAMES "add min max and or xor exch cas inc dec"
typedef enum Combination {
    COMBINE_ADD,
    COMBINE_MIN,
    COMBINE_MAX,
    COMBINE_AND,
    COMBINE_OR,
    COMBINE_XOR,
    COMBINE_EXCHANGE,
    COMBINE_SWAP_IF_EQUAL,
    COMBINE_INCREMENT,
    COMBINE_DECREMENT,
} Combination;

uint64_t combine(Combination combination, Width width, uint64_t a, uint64_t b, uint64_t c);
