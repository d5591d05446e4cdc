/* The one kernel that the runtime knows. Every plan for a GPU carries it, as `Plan.copy_out`. */
#pragma once

#include "ir/shared.h"

#define COPY_OUT_NAME "copy_out"

enum { COPY_OUT_THREADS = 256, COPY_OUT_THREAD_BYTES = 16 };

typedef struct CopyOutArguments {
    const uint8_t *from;
    uint8_t *to; /* mapped host memory, aligned to a thread's bytes */
    int64_t bytes;
} CopyOutArguments;
