/* Random graphs. */
#pragma once

#include "tests/operators/support/case.h"

/* A whole case, runs and tolerances included, that depends only on the seed. */
Status generate_case(Arena *arena, int seed, CaseText *out_case);
