/* The least work that a node needs, against which its time is judged. */
#pragma once

#include "ir/graph.h"

typedef struct Effort {
    double bytes;      /* each element that it needs read once, and each result written once */
    double operations; /* of its products and attention */
} Effort;

/* The lengths in one run. */
typedef struct RunSize {
    const int64_t *dims; /* by Dim.index */
    int64_t sequences, depth;
} RunSize;

Effort node_effort(Arena *arena, const Node *node, RunSize run);
