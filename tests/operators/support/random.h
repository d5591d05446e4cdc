/* Seeded random numbers, the same on every machine. */
#pragma once

#include "ir/arena.h"
#include "ir/scalar.h"

typedef struct Random {
    int32_t seed, drawn;
} Random;

/* In [0, 1). */
static inline double random_real(Random *random) {
    return uniform_of(random->seed, random->drawn++);
}

static inline int random_below(Random *random, int64_t limit) {
    return (int)(random_real(random) * (double)limit);
}

/* Both ends included. */
static inline int random_between(Random *random, int64_t low, int64_t high) {
    return (int)low + random_below(random, high - low + 1);
}

static inline bool random_chance(Random *random, int percent) {
    return random_below(random, 100) < percent;
}

#define RANDOM_OF(random, ...)                                                                               \
    ((const int[]){__VA_ARGS__}[random_below(random, COUNT_OF(((const int[]){__VA_ARGS__})))])
