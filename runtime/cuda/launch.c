/* Turns a program's launches into work on a stream, or into a CUDA graph. */
#include "runtime/cuda/device.h"

#include "ir/eval.h"

#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

/* Puts a launch's script line before the message, if `status` is a failure. */
static Status at_launch(const Program *program, int index, Status status) {
    Location location = program->launches.items[index].location;
    if (status != SINTER_OK && location.file)
        error_prefix("%s:%d", location.file, location.line);
    else if (status != SINTER_OK)
        error_prefix("launch %d of '%s'", index, program->name);
    return status;
}

static Status find_function(const CudaModel *cuda, const KernelLaunch *kernel, CUfunction *out_function) {
    const CUfunction_attribute limit_name = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    CUfunction function;
    TRY(CUDA(cuModuleGetFunction, &function, cuda->modules[kernel->unit], kernel->function));
    int limit = 0;
    if (kernel->shared_bytes)
        TRY(CUDA(cuFuncGetAttribute, &limit, limit_name, function));
    if (kernel->shared_bytes > (uint32_t)limit)
        TRY(CUDA(cuFuncSetAttribute, function, limit_name, (int)kernel->shared_bytes));
    if (kernel->most_shared)
        TRY(CUDA(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                 CU_SHAREDMEM_CARVEOUT_MAX_SHARED));
    *out_function = function;
    return SINTER_OK;
}

static Status find_handle(const Launcher *launcher, const Launch *launch, Handle *handle) {
    const CudaModel *cuda = launcher->model->device;
    if (launch->kind == LAUNCH_KERNEL)
        TRY_AT(find_function(cuda, &launch->kernel, &handle->function), "kernel %s", launch->kernel.function);
    if (launch->kind == LAUNCH_PRODUCT)
        TRY(product_choose(launcher, &launch->product, &handle->product));
    return SINTER_OK;
}

Status launcher_prepare(const Launcher *launcher) {
    const Program *program = launcher->program;
    CudaModel *cuda = launcher->model->device;
    Status status = SINTER_OK;
    pthread_mutex_lock(&cuda->lock);
    for (int i = 0; status == SINTER_OK && i < program->launches.count; i++)
        status =
            at_launch(program, i, find_handle(launcher, &program->launches.items[i], &launcher->handles[i]));
    pthread_mutex_unlock(&cuda->lock);
    return status;
}

static Status encode_map(const Launcher *launcher, const BoxMapping *mapping, uint8_t *arguments) {
    CUtensorMap map;
    const cuuint64_t sizes[] = {(cuuint64_t)mapping->row_bytes, (cuuint64_t)mapping->rows};
    const cuuint32_t box[] = {mapping->box_bytes, mapping->box_rows}, steps[] = {1, 1};
    CUtensorMapSwizzle swizzle = box[0] == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
                                 : box[0] == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                                 : box[0] == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
                                                : CU_TENSOR_MAP_SWIZZLE_NONE;
    TRY(CUDA(cuTensorMapEncodeTiled, &map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 2,
             regions_resolve(launcher->regions, launcher->program, mapping->address), sizes, sizes, box,
             steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE,
             CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    memcpy(arguments + mapping->at, &map, BOX_MAP_BYTES);
    return SINTER_OK;
}

CUlaunchConfig flat_config(uint32_t blocks, uint32_t threads, CUstream stream) {
    return (CUlaunchConfig){.gridDimX = blocks,
                            .gridDimY = 1,
                            .gridDimZ = 1,
                            .blockDimX = threads,
                            .blockDimY = 1,
                            .blockDimZ = 1,
                            .hStream = stream};
}

static Status enqueue_kernel(const Launcher *launcher, CUfunction function, const KernelLaunch *kernel,
                             bool overlaps) {
    alignas(16) uint8_t arguments[MAX_ARGUMENT_BYTES];
    memcpy(arguments, kernel->arguments, kernel->argument_bytes);
    for (int i = 0; i < kernel->relocations.count; i++) {
        const Relocation *relocation = &kernel->relocations.items[i];
        const uint8_t *address = regions_resolve(launcher->regions, launcher->program, relocation->address);
        memcpy(arguments + relocation->at, &address, sizeof address);
    }
    for (int i = 0; i < kernel->mappings.count; i++)
        TRY_AT(encode_map(launcher, &kernel->mappings.items[i], arguments), "kernel %s", kernel->function);
    CUlaunchAttribute attributes[2];
    CUlaunchConfig config = flat_config(kernel->blocks, kernel->threads, launcher->stream);
    config.sharedMemBytes = kernel->shared_bytes;
    config.attrs = attributes;
    if (overlaps)
        attributes[config.numAttrs++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                .value.programmaticStreamSerializationAllowed = 1};
    if (kernel->cluster)
        attributes[config.numAttrs++] = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                                            .value.clusterDim = {kernel->cluster, 1, 1}};
    TRY_AT(CUDA(cuLaunchKernelEx, &config, function, (void *[]){arguments}, nullptr), "kernel %s",
           kernel->function);
    return SINTER_OK;
}

Status launcher_enqueue(const Launcher *launcher, int index, bool may_overlap) {
    const Launch *launch = &launcher->program->launches.items[index];
    Handle handle = launcher->handles[index];
    if (launch->kind == LAUNCH_PRODUCT)
        return at_launch(launcher->program, index,
                         product_enqueue(launcher, handle.product, &launch->product));
    bool overlaps = may_overlap && launch->kernel.overlaps && index > 0 && launch[-1].kind == LAUNCH_KERNEL;
    return at_launch(launcher->program, index,
                     enqueue_kernel(launcher, handle.function, &launch->kernel, overlaps));
}

void trace_begin(const char *name) {
    nvtxRangePushA(name);
}

void trace_end() {
    nvtxRangePop();
}

/* Nsight shows a range that was open during capture on the graph's nodes, at each replay. */
static Status enqueue_traced(const Launcher *launcher, int index) {
    Location location = launcher->program->launches.items[index].location;
    const char *file = location.file ? location.file : "", *slash = strrchr(file, '/');
    char name[128];
    snprintf(name, sizeof name, "%s:%d", slash ? slash + 1 : file, location.line);
    trace_begin(name);
    Status status = launcher_enqueue(launcher, index, true);
    trace_end();
    return status;
}

static pthread_rwlock_t capturing = PTHREAD_RWLOCK_INITIALIZER; /* each capture is a reader */

void captures_pause() {
    pthread_rwlock_wrlock(&capturing);
}

void captures_resume() {
    pthread_rwlock_unlock(&capturing);
}

static Status capture_nodes(const Launcher *launcher, bool copies_out, CapturedGraph *graph) {
    TRY(CUDA(cuStreamBeginCapture, launcher->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    Status status = SINTER_OK;
    for (int i = 0; status == SINTER_OK && i < launcher->program->launches.count; i++)
        status = enqueue_traced(launcher, i);
    if (status == SINTER_OK && copies_out)
        status = copy_out_capture(launcher->model, launcher->stream, &graph->copy_out);
    CUresult ended = driver.cuStreamEndCapture(launcher->stream, &graph->source);
    return status == SINTER_OK ? driver_status(ended, "cuStreamEndCapture") : status;
}

Status launcher_capture(const Launcher *launcher, bool copies_out, CapturedGraph *out_graph) {
    CapturedGraph graph = {};
    pthread_rwlock_rdlock(&capturing);
    Status status = capture_nodes(launcher, copies_out, &graph);
    pthread_rwlock_unlock(&capturing);
    if (status == SINTER_OK)
        status = CUDA(cuGraphInstantiateWithFlags, &graph.executable, graph.source, 0);
    if (status == SINTER_OK)
        *out_graph = graph;
    else
        captured_graph_free(&(CapturedGraph){.source = graph.source});
    return status;
}

void captured_graph_free(const CapturedGraph *graph) {
    if (graph->executable)
        driver.cuGraphExecDestroy(graph->executable);
    if (graph->source)
        driver.cuGraphDestroy(graph->source);
}

Status fault_collect(const Program *program, Fault *reported) {
    Fault fault = *reported;
    if (!fault.site)
        return SINTER_OK;
    *reported = (Fault){};
    if (fault.site < 0 || fault.site > program->launches.count)
        return FAIL(SINTER_INTERNAL, "a kernel of '%s' reported a fault at unknown site %d", program->name,
                    fault.site);
    return at_launch(program, fault.site - 1,
                     fault.has_index ? check_index(fault.index, fault.length)
                                     : FAIL(SINTER_INVALID, "an index is out of range"));
}
