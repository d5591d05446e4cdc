/* Tables of functions from libraries that are opened at run time, so that libsinter loads without them. */
#pragma once

#include "ir/status.h"

typedef struct Symbol {
    const char *name;
    void *field;
} Symbol;

/* These expand a name first, since CUDA's headers map some names to versioned ones. */
#define QUOTED(text) #text
#define EXPANDED(macro) QUOTED(macro)
#define SYMBOL(table, name) {EXPANDED(name), &(table).name},

/* Fills in the fields. The library stays open for the life of the process. */
Status symbols_load(const char *library, const Symbol *symbols, int count);
