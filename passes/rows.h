/* Which elements of its operands a result depends on, in the terms that fusion needs.
 *
 * Cut a tensor's padded storage into `rows` equal runs. A team of threads that computes one run of a result
 * can also compute an operand, reductions included, if it needs only the same run of that operand. */
#pragma once

#include "ir/graph.h"

/* A reduction up to this long is unrolled by each thread, and needs no team. */
enum { SHORT_REDUCTION = 8 };

/* Whether equal offsets hold live elements in both: one is, or could be, a reshape of the other. */
bool types_align(const TensorType *a, const TensorType *b);
/* Whether each run is wholly padding or starts with `out_columns` live elements. */
bool type_splits(const TensorType *type, int64_t rows, Extent *out_columns);

/* Whether each element of the result reads the operand only at its own offset. */
bool keeps_offsets(const Node *node, int operand);
/* Whether each of the result's `rows` runs reads only the same run of the operand. */
bool keeps_rows(const Node *node, int operand, int64_t rows);
/* A reduction that a team must share. */
bool is_long_reduction(const Node *node);
