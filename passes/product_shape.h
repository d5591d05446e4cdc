/* How a wide product maps onto cuBLASLt calls, for the pass that decides and the planner that follows it. */
#pragma once

#include "ir/graph.h"

/* At their bounds, x is [repeats, batches, m, k], w is [batches, n, k] and the result [repeats, batches, m,
 * n]. */
typedef struct ProductShape {
    int64_t repeats, batches, m, n, k;
} ProductShape;

/* False if w is broadcast between two of its own batch axes, which no such shape can express. */
bool product_shape(const Node *product, ProductShape *out_shape);
/* How many bf16 terms x is split into, so that a bf16 w needs no conversion; 0 if x is used as it is. */
int product_terms(const Node *product);
