/* The operand of an op that works along the last axis. */
#pragma once

#include "kernels/site.h"

typedef struct RowsOperand {
    const void *data;
    StepExtent count, length;
    int32_t stride;  /* the length's bound */
    int32_t element; /* an ElementType */
} RowsOperand;
