/* The ops' numbers and scalar meanings, for the host and for kernels. */
#pragma once

#include "ir/scalar.h"

typedef enum Op {
#define OP(id, ...) OP_##id,
#define MAP(id, ...) OP_##id,
#define REDUCE(id, ...) OP_##id,
#include "ir/ops.def"
    OP_COUNT
} Op;

/* How an elementwise op treats its operands' types. */
typedef enum Domain {
    DOMAIN_FLOAT,   /* always the float expression, giving f32 */
    DOMAIN_NUMBER,  /* the integer expression and i32 if every operand is an integer, else as DOMAIN_FLOAT */
    DOMAIN_COMPARE, /* chooses the expression as DOMAIN_NUMBER does, giving bool */
    DOMAIN_HASH     /* takes only integers, and its integer expression gives f32 */
} Domain;

/* Each elementwise op's two functions, such as OP_ADD_floats and OP_ADD_ints. A DOMAIN_HASH result comes back
 * as the bits of its float. Generated code calls these, since inlining a switch over every op is slow to
 * compile. */
#define MAP(id, name, operands, domain, of_floats, of_ints)                                                  \
    SHARED_FN float OP_##id##_floats(float a, float b, float c) {                                            \
        (void)a, (void)b, (void)c;                                                                           \
        return (float)(of_floats);                                                                           \
    }                                                                                                        \
    SHARED_FN int32_t OP_##id##_ints(int32_t a, int32_t b, int32_t c) {                                      \
        (void)a, (void)b, (void)c;                                                                           \
        return (domain) == DOMAIN_HASH ? (int32_t)bits_of_float((float)(of_ints)) : (int32_t)(of_ints);      \
    }
#include "ir/ops.def"

SHARED_FN float map_floats(Op op, float a, float b, float c) {
    switch (op) {
#define MAP(id, name, ...)                                                                                   \
    case OP_##id:                                                                                            \
        return OP_##id##_floats(a, b, c);
#include "ir/ops.def"
    default:
        return a;
    }
}

SHARED_FN int32_t map_ints(Op op, int32_t a, int32_t b, int32_t c) {
    switch (op) {
#define MAP(id, name, ...)                                                                                   \
    case OP_##id:                                                                                            \
        return OP_##id##_ints(a, b, c);
#include "ir/ops.def"
    default:
        return a;
    }
}

SHARED_CONSTEXPR Op reduce_combiner(Op op) {
    switch (op) {
#define REDUCE(id, name, float_start, int_start, combiner)                                                   \
    case OP_##id:                                                                                            \
        return OP_##combiner;
#include "ir/ops.def"
    default:
        return op;
    }
}

SHARED_FN float reduce_float_start(Op op) {
    switch (op) {
#define REDUCE(id, name, float_start, int_start, combiner)                                                   \
    case OP_##id:                                                                                            \
        return float_start;
#include "ir/ops.def"
    default:
        return 0;
    }
}

SHARED_FN int32_t reduce_int_start(Op op) {
    switch (op) {
#define REDUCE(id, name, float_start, int_start, combiner)                                                   \
    case OP_##id:                                                                                            \
        return int_start;
#include "ir/ops.def"
    default:
        return 0;
    }
}
