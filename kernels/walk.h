/* How the plain kernels, which learn shapes only from their arguments, find their elements. A walk numbers
 * the points of an index space whose axes are padded to their bounds; each of its tracks maps a point to an
 * offset in one tensor, or to a coordinate. */
#pragma once

#include "ir/element.h"
#include "kernels/site.h"

enum { WALK_RANK = 8, WALK_TRACKS = 5 };

/* Divides any number below 2^63 by `value` with a multiplication and a shift. */
typedef struct Divisor {
    int64_t value;
    uint64_t multiplier;
    int32_t shift, reserved;
} Divisor;

typedef struct WalkAxis {
    Divisor bound;
    StepExtent length;
    int64_t strides[WALK_TRACKS];
} WalkAxis;

typedef struct Walk {
    int64_t points; /* the product of the bounds */
    int32_t rank, reserved;
    WalkAxis axes[WALK_RANK]; /* innermost first */
} Walk;

/* A tensor of any type. */
typedef struct Operand {
    void *data;
    ElementType element;
    int32_t packed;
    Divisor columns; /* these two are of the last axis */
    int64_t row_bytes;
} Operand;
