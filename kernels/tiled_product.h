/* Arguments of the product kernel that takes any shape and type. */
#pragma once

#include "kernels/walk.h"

enum {
    PRODUCT_TILE = 64, /* a block makes this many rows and columns of the result */
    PRODUCT_THREADS = 256
};

/* The walk has a point for each block. */
enum {
    TILE_X_BATCH, /* the batch's first row in x, and in the result */
    TILE_W_BATCH,
    TILE_ROW, /* the tile's corner within the batch's result */
    TILE_COLUMN
};

typedef struct TiledProductArguments {
    Site site;
    Walk walk;
    Operand out, x, w;
    StepExtent m, n, k;
} TiledProductArguments;
