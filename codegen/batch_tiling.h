/* How the blocks and warps of a batch product share its work. See kernels/batch_tile.cuh for the terms. */
#pragma once

#include "codegen/product_parts.h"

/* One for a whole launch. */
typedef struct BatchTiling {
    int bands, slices;
    int fragments; /* tiles for each warp, over all the weights of a part */
    int tokens, stages, token_stages, splits;
} BatchTiling;

BatchTiling choose_batch_tiling(const Target *target, Parts parts);

int batch_threads(BatchTiling t);
/* A warp's tiles and a block's rows of each of the part's weights, and the runs of rows that make the part.
 */
int batch_tiles(const Part *part, BatchTiling t);
int batch_rows(const Part *part, BatchTiling t);
int64_t batch_runs(const Part *part, BatchTiling t);
/* How many results a block has. */
int64_t batch_results(const Part *part, BatchTiling t);
int64_t batch_shared_bytes(Parts parts, BatchTiling t);
/* How many blocks a multiprocessor should have room for. */
int batch_resident_blocks(const Target *target, Parts parts, BatchTiling t);
/* Whether it has room for this many. */
bool batch_fits(const Target *target, Parts parts, BatchTiling t, int blocks);
