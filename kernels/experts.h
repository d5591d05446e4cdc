/* Products with chosen experts. A pair is one of a token's choices, numbered token * choices + choice. */
#pragma once

#include "kernels/walk.h"

enum { PLAIN_EXPERT_THREADS = 256, GROUPING_THREADS = 512 };

typedef struct ExpertShape {
    int32_t experts, rows, columns;
    int32_t pairs_per_input; /* that share a row of x */
    StepExtent pairs;
} ExpertShape;

typedef struct PlainExpertArguments {
    Site site;
    ExpertShape shape;
    Operand x, w;
    const int32_t *ids;
    float *out;
} PlainExpertArguments;

/* A run of the grouped pairs, all of one expert. It is empty unless `count` is above 0. */
typedef struct ExpertTile {
    int32_t expert, first, count, reserved;
} ExpertTile;

typedef struct GroupingArguments {
    Site site;
    ExpertShape shape;
    const int32_t *ids;
    int32_t *grouped; /* the pairs, in the order of their experts */
    ExpertTile *tiles;
    int32_t tile_pairs, tile_count;
} GroupingArguments;
