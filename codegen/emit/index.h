/* Offsets as sums of scalars with known ranges. Division simplifies wherever those ranges allow, and is
 * always by a constant, so that views cost little and a vector's lanes stay visibly next to each other. */
#pragma once

#include "codegen/emit/code.h"
#include "ir/type.h"

typedef struct Term {
    const Scalar *scalar;
    int64_t coefficient;
} Term;

typedef struct Index {
    const Term *terms; /* in the order of their scalars' ids */
    int count;
    int64_t constant;
} Index;

typedef struct Division {
    Index quotient, remainder;
} Division;

Index index_constant(int64_t value);
/* A scalar that is known to lie in [min, max]. */
Index index_of(Code *code, Scalar *scalar, int64_t min, int64_t max);
/* An extent as it is in this run. */
Index index_of_extent(Code *code, Extent extent);
/* The same number as one term, where the caller knows a narrower range than its terms show. */
Index index_within(Code *code, Index index, int64_t min, int64_t max);

/* a + scale * b */
Index index_add(Code *code, Index a, Index b, int64_t scale);
Index index_plus(Index index, int64_t constant);
Index index_times(Code *code, Index index, int64_t scale);
Division index_divide(Code *code, Index index, int64_t divisor);

/* The index where it is below `limit`, or at least `limit`; elsewhere some other number that is. */
Index index_keep_below(Code *code, Index index, Index limit);
Index index_keep_from(Code *code, Index index, Index limit);

int64_t index_min(Index index);
int64_t index_max(Index index);
/* The largest power of two up to `most` that divides every coefficient. */
int index_alignment(Index index, int most);
Placement index_placement(Code *code, Index index);
const char *index_text(Code *code, Index index);
/* The C type that holds numbers up to `max`. */
const char *index_type(int64_t max);
