/* The source that batch products share with grouped ones. */
#pragma once

#include "codegen/batch_tiling.h"

/* A device function, and its arguments before the block, the input, the weights and the epilogue. */
typedef struct BatchCall {
    const char *function, *arguments;
} BatchCall;

/* Writes a branch on `block` for each part, all but its closing brace, and returns the number of blocks. */
int64_t write_batch_parts(Emitter *e, Parts parts, BatchTiling t,
                          BatchCall (*call_for)(Emitter *, const Part *, BatchTiling), Text *out);
