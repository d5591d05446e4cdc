/* What the files of the CUDA backend share. */
#pragma once

#include "kernels/copy_out.h"
#include "runtime/backend.h"
#include "runtime/cuda/driver.h"

#include <pthread.h>

typedef struct Products Products;
typedef struct Product Product;

/* What the driver or cuBLASLt needs to know of a launch. */
typedef union Handle {
    CUfunction function;
    const Product *product;
} Handle;

typedef struct CudaModel {
    CUdevice device;
    CUcontext context;
    CUmodule *modules;    /* by unit, and then copy_out's */
    CUfunction copy_out;  /* null if the plan has none */
    pthread_mutex_t lock; /* for functions' attributes and products, which are set as they are first used */
    Products *products;
} CudaModel;

static inline CUdeviceptr device_pointer(const void *memory) {
    return (CUdeviceptr)(uintptr_t)memory;
}

/* model.c */
Status cuda_connect(Model *model);
void cuda_disconnect(Model *model);
Status cuda_enter(const Model *model);
void cuda_leave();
Status cuda_allocate(int64_t bytes, uint8_t **out_memory);
void cuda_release(void *memory);

/* load.c */
Status cuda_load(Loading *loading);

/* launch.c */

/* One program, over one set of buffers. */
typedef struct Launcher {
    const Model *model;
    const Program *program;
    const Regions *regions;
    CUstream stream;
    Handle *handles; /* room for one a launch, which launcher_prepare fills */
    int notch;       /* 0 for all rows */
} Launcher;

typedef struct CapturedGraph {
    CUgraphExec executable;
    CUgraphNode copy_out; /* the last node, if it copies outputs to the host */
    CUgraph source;       /* which that node belongs to */
} CapturedGraph;

CUlaunchConfig flat_config(uint32_t blocks, uint32_t threads, CUstream stream);
/* Finds the program's functions and chooses its products' algorithms; neither belongs under capture. */
Status launcher_prepare(const Launcher *launcher);
/* Enqueues a kernel or a product. Unless `may_overlap`, it waits for all earlier work. */
Status launcher_enqueue(const Launcher *launcher, int index, bool may_overlap);
Status launcher_capture(const Launcher *launcher, bool copies_out, CapturedGraph *out_graph);
/* Waiting for the whole device spoils any thread's capture, so a call that does belongs between these. */
void captures_pause();
void captures_resume();
/* Accepts one that is zeroed. */
void captured_graph_free(const CapturedGraph *graph);
/* An NVTX range, which costs nothing unless a profiler is attached. */
void trace_begin(const char *name);
void trace_end();
/* Reads and clears a Step.fault. */
Status fault_collect(const Program *program, Fault *reported);

/* copy_out.c */

enum { MOST_COPY_OUT_BYTES = 64 << 10 }; /* past this, a copy engine is quicker */

bool copy_out_takes(const Model *model, int64_t bytes);
Status copy_out_enqueue(const Model *model, CopyOutArguments copy, CUstream stream);
/* Adds a node that copies nothing to the graph that the stream is capturing. */
Status copy_out_capture(const Model *model, CUstream stream, CUgraphNode *out_node);
/* Says what that node copies in later launches. */
Status copy_out_aim(const Model *model, const CapturedGraph *graph, CopyOutArguments copy);

/* graphs.c */

typedef struct BucketGraphs BucketGraphs;

typedef struct Graphs {
    const Context *context;
    CUstream stream;       /* they are captured on this, wherever they run */
    BucketGraphs *buckets; /* by program */
    Handle *handles;       /* for the program in hand */
} Graphs;

Status graphs_open(Graphs *graphs, Context *context);
/* Accepts what a failed graphs_open left. */
void graphs_close(Graphs *graphs);
/* These two are for the context's newest run. A graph is captured at its first use. */
Launcher graphs_launcher(const Graphs *graphs, const Program *program, CUstream stream);
/* The graph ends with the `copy`, which may be empty. With null it is the program alone, for timing. */
Status graphs_launch(const Graphs *graphs, const Program *program, const CopyOutArguments *copy,
                     CUstream stream);
Status graphs_make_all(const Graphs *graphs, CUstream stream);

/* resident.c */

/* Asks the driver which of the caller's buffers are device memory. */
Status resident_mark(Transfer *transfers, int count);
Status resident_copy(const Transfer *transfers, int count, Direction direction, CUstream stream);

/* staging.c */

/* Pinned host memory for copies in flight, and the place that kernels report faults in. */
typedef struct Staging {
    uint8_t *bytes;
    Fault *fault, *fault_on_device;
    CUevent idle; /* recorded after the last work that uses it */
} Staging;

Status staging_open(Staging *staging, int64_t bytes);
/* Accepts one that failed to open, or is zeroed. */
void staging_close(Staging *staging);
/* Waits for a stream's work, and destroys it. Accepts null. */
void stream_close(CUstream stream);

/* product.c */

/* Kernels skip padding by themselves, but a cuBLASLt call has its rows fixed in the graph. So a program has a
 * graph for each notch that its runs reach, with products cut to that many steps of their rows. */
enum { NOTCHES = 32 };
/* The least that covers a run; 0 if the program has no product to cut. */
int program_notch(const Program *program, const Step *step);

Products *products_create(Arena *arena);
void products_free(Products *products);
/* Equal products share one choice. The first opens cuBLASLt, which takes longer than a short generation. */
Status product_choose(const Launcher *launcher, const ProductLaunch *launch, const Product **out_product);
Status product_enqueue(const Launcher *launcher, const Product *product, const ProductLaunch *launch);
