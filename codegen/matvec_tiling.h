/* How a block of the matvec family shares out its threads and its shared memory. */
#pragma once

#include "ir/arena.h"
#include "kernels/matvec.h"

typedef struct MatvecTiling {
    /* Given: */
    int threads, width, weights;
    bool integer, is_constant;
    int64_t row_bytes; /* of the widest weight */
    /* Chosen, unless given: */
    int rows, depth, slots;
    int64_t shared_bytes;
} MatvecTiling;

/* The block that wastes the fewest threads on rows of this many columns: about `preferred` that multiply, and
 * a warp that fills the ring. */
int matvec_threads(int64_t columns, int width, int preferred);
/* Completes the tiling, and the part from its rows, columns and row_blocks. */
void matvec_tile(MatvecTiling *tiling, MatvecPart *part, int64_t shared_budget);
