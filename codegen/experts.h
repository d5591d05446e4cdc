/* An expert product's shape, as its kernels see it. */
#pragma once

#include "ir/graph.h"
#include "kernels/experts.h"

ExpertShape expert_shape(const Node *product);
/* These are 1 for an ordinary product. */
int64_t choices_of(const Node *product);
int pairs_per_input(const Node *product);

/* Whether a fused node's kernel must wait for its ids, which it does before it lets the next kernel start.
 * Narrow expert products do, unless they follow one that has waited for the same ids. */
bool waits_for_ids(const Node *fused);
