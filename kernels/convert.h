/* Arguments of the kernels that stream a whole tensor into another type or layout. */
#pragma once

#include "kernels/walk.h"

enum {
    CONVERT_THREADS = 128,
    CONVERT_QUADS = 4 /* fours of elements that a thread has in flight between float types */
};

typedef struct ConvertArguments {
    Site site;
    Operand out, in;
    int64_t count;         /* elements, or units of a quantised tensor */
    Divisor units_per_row; /* of a quantised tensor */
} ConvertArguments;

/* Writes `terms` bf16 tensors, end to end and largest first, whose sum is `in`. */
typedef struct SplitArguments {
    Site site;
    uint16_t *out;
    Operand in;
    int64_t count;
    int32_t terms, reserved;
} SplitArguments;
