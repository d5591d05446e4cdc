/* A short way to write a tensor's elements: a list of runs that repeats until the tensor is full.
 *
 *     2.5    one element; also nan, inf and -inf        _      one that may be anything
 *     0..7   whole numbers, counting up or down         -1~1   a random one, rounded down for integers
 *
 * A run followed by *N gives each of its elements N times; random ones are drawn afresh each time. */
#pragma once

#include "ir/eval/tensor.h"
#include "tests/operators/support/random.h"

typedef enum RunKind { RUN_NUMBER, RUN_COUNT, RUN_RANDOM, RUN_ANYTHING } RunKind;

typedef struct PatternRun {
    RunKind kind;
    double from, to;
    int64_t repeats, length;
} PatternRun;

typedef LIST(PatternRun) Pattern;

typedef struct PatternReader {
    const Pattern *pattern;
    Random random;
    int run;
    int64_t taken; /* from that run */
} PatternReader;

Status pattern_parse(Arena *arena, char *const *words, int count, Pattern *out_pattern);
/* False where the element may be anything. */
bool pattern_next(PatternReader *reader, double *out_value);
/* How many elements it gives before it repeats them, or 0 if it is random or leaves some unsaid. */
int64_t pattern_period(const Pattern *pattern);
/* The row is dense. */
void pattern_fill(const Pattern *pattern, Random random, Row row);
