/* Narrow products: a few tokens against weights that are streamed once. */
#pragma once

#include "kernels/site.h"

/* A block holds its tokens in shared memory in units of 32, padded so that neighbouring units miss each
 * other's banks: as floats, or as 16-bit integers with a scale. */
enum { FLOAT_UNIT_BYTES = 144, INTEGER_UNIT_BYTES = 80 };

/* Weights that one epilogue needs together, and the blocks that share their rows. */
typedef struct MatvecPart {
    int32_t rows, columns;
    int32_t row_blocks;     /* blocks for each group of tokens */
    int32_t is_constant;    /* the weights may be loaded before earlier kernels end */
    int32_t prefetch_bytes; /* how much of each weight a block asks the L2 cache for meanwhile */
    StepExtent tokens;
} MatvecPart;

enum { PLAIN_MATVEC_THREADS = 256 };

typedef struct PlainMatvecArguments {
    Site site;
    const void *x, *w;
    float *out;
    int32_t x_type;
    MatvecPart part;
} PlainMatvecArguments;
