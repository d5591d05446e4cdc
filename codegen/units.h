/* Gathers a plan's code: the precompiled units that it uses, and the sources to compile for it. */
#pragma once

#include "codegen/compile.h"

typedef struct Source {
    const char *text;
    const char *name; /* its hash, in hexadecimal */
    int unit;
} Source;

typedef struct Units {
    Plan *plan;
    const CompileOptions *options;
    Arena *arena; /* lasts until the plan is complete */
    LIST(Source) sources;
} Units;

/* Each gives an index into the plan's units, adding one only if it is not there yet. */

/* `out_native` says whether the image was made for the target's own architecture. */
Status units_add_precompiled(Units *units, const char *name, int *out_unit, bool *out_native);
int units_add_source(Units *units, const char *text);

/* Gives the plan its `copy_out`. */
Status units_add_copy_out(Units *units);
/* Gives every source's unit its image, from the cache or else from NVRTC. */
Status units_compile(Units *units);
