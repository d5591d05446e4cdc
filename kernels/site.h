/* The start of every kernel's argument struct. */
#pragma once

#include "ir/step.h"

typedef struct Site {
    const Step *step;
    int32_t id; /* which launch this is, for reporting a fault */
    int32_t reserved;
} Site;
