/* What the kinds of hook are built from. */
#pragma once

#include "codegen/emit/emitter.h"

const TensorType *sink_type(const Node *sink);

/* Opens a hook whose `parameter` is below `count`, and returns that parameter. */
Index hook_begin(Emitter *e, const char *parameter, int64_t count, int team);
void hook_end(Emitter *e, const char *name, const char *template, const char *parameters);
/* Leaves the hook if the `run` elements from `offset` are padding. */
void skip_padding(Emitter *e, const TensorType *type, Index offset, int64_t run);

/* Stores wait here until every load is done: a state may be overwritten in place, and a load cannot pass a
 * store. */
typedef struct Store {
    const Node *sink;
    Index offset;
    Scalar *values[MAX_VECTOR];
    int width;
    const char *live;
} Store;

typedef LIST(Store) Stores;

void compute_stores(Emitter *e, Stores *stores, Sinks sinks, Index offset, int width, const char *live);
void flush_stores(Emitter *e, Stores *stores, Scope *scope);
