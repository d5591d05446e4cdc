/* What a kernel family needs to turn a node into launches. */
#pragma once

#include "codegen/target.h"
#include "kernels/site.h"
#include "runtime/plan.h"

typedef struct Lowering {
    const Target *target;
    const Graph *graph;
    const Node *node; /* the one being lowered */
    Arena *arena;     /* the plan's */
    struct LoweringState *state;
} Lowering;

/* How a kernel shares multiprocessors with those that it overlaps. */
typedef enum Residence {
    RESIDES_ANYHOW,
    RESIDES_BESIDE,  /* next to a spread kernel, whose split of the cache it must take */
    RESIDES_BETWEEN, /* the same, but too small to take room from the next one */
    RESIDES_SPREAD   /* a block on each multiprocessor, within spread_shared_bytes */
} Residence;

/* The shared memory that leaves room for the next kernel's block. */
int64_t spread_shared_bytes(const Target *target);

typedef struct Grid {
    int64_t blocks; /* flat; past CUDA's limits, as with the other fields, planning fails */
    int threads;
    int64_t shared_bytes;
    int cluster;
    Residence residence;
} Grid;

/* Each adds a launch and returns its zeroed argument struct, which must start with a Site, filled in here. */

/* `unit` is the stem of a file in kernels/precompiled. */
void *launch_precompiled(Lowering *lowering, const char *unit, const char *function, Grid grid,
                         size_t argument_bytes);
/* `source` defines the extern "C" kernel `function`, and may include headers of kernels/ and the shared ones
 * of ir/. Equal sources compile once. */
void *launch_generated(Lowering *lowering, const char *source, const char *function, Grid grid,
                       size_t argument_bytes);
/* Adds a copy of the program's kernel launch with this index, whose addresses are its own to change. */
KernelLaunch *launch_again(Lowering *lowering, int index);
/* Makes a pointer in the newest launch's arguments point at `address`. */
void launch_bind(Lowering *lowering, const void *pointer_field, Address address);
/* Has a tensor map encoded in them. */
void launch_map(Lowering *lowering, BoxMapping mapping);
/* Adds a cuBLASLt call, and gives it a workspace. */
void launch_product(Lowering *lowering, ProductLaunch product);
void launch_upload(Lowering *lowering, UploadLaunch upload);

/* Uninitialised memory, aligned to 256 bytes, that lasts for this node's launches. */
Address lowering_scratch(Lowering *lowering, int64_t bytes);
/* Words that are zero when a launch starts, and that it must leave at zero. */
Address lowering_counters(Lowering *lowering, int64_t count);
Address memory_address(const Memory *memory);
/* Whether no kernel of a run writes it. */
bool value_is_constant(const Value *value);
bool address_equal(Address a, Address b);
Address address_plus(Address address, int64_t bytes);
