/* The CUDA driver, opened at run time as libcuda.so.1. This table is all that Sinter asks of it. */
#pragma once

#include "ir/status.h"

#include <cuda.h>

/* cuda.h maps some of these names to versioned symbols, such as cuMemAlloc_v2; those are the ones loaded. */
// clang-format off
#define DRIVER_CALLS(X) \
    X(cuInit) \
    X(cuGetErrorString) \
    X(cuDriverGetVersion) \
    X(cuDeviceGet) \
    X(cuDeviceGetName) \
    X(cuDeviceGetAttribute) /* capability, shared memory, what bounds the speed, and the PCI address */ \
    X(cuDevicePrimaryCtxRetain) \
    X(cuDevicePrimaryCtxRelease) \
    X(cuCtxPushCurrent) \
    X(cuCtxPopCurrent) \
    X(cuModuleLoadData) \
    X(cuModuleUnload) \
    X(cuModuleGetFunction) \
    X(cuFuncGetAttribute) /* MAX_DYNAMIC_SHARED_SIZE_BYTES alone */ \
    X(cuFuncSetAttribute) /* that, and PREFERRED_SHARED_MEMORY_CARVEOUT */ \
    X(cuMemAlloc) \
    X(cuMemFree) \
    X(cuMemGetInfo) \
    X(cuMemHostAlloc) \
    X(cuMemHostGetDevicePointer) \
    X(cuMemFreeHost) \
    X(cuMemsetD8Async) \
    X(cuMemcpyAsync) \
    X(cuMemcpyHtoDAsync) \
    X(cuMemcpyDtoHAsync) \
    X(cuMemcpyDtoDAsync) \
    X(cuMemcpy2DAsync) /* within the device */ \
    X(cuPointerGetAttributes) /* MEMORY_TYPE alone */ \
    X(cuStreamCreate) \
    X(cuStreamWaitEvent) \
    X(cuStreamDestroy) \
    X(cuStreamSynchronize) \
    X(cuStreamBeginCapture) /* only launches are captured */ \
    X(cuStreamGetCaptureInfo_v3) /* for the newest node */ \
    X(cuStreamEndCapture) \
    X(cuEventCreate) \
    X(cuEventDestroy) \
    X(cuEventRecord) \
    X(cuEventSynchronize) \
    X(cuEventElapsedTime) \
    X(cuLaunchKernelEx) /* one parameter, through kernelParams */ \
    X(cuTensorMapEncodeTiled) /* only for Hopper */ \
    X(cuGraphInstantiateWithFlags) \
    X(cuGraphExecKernelNodeSetParams) /* changes only the argument */ \
    X(cuGraphUpload) \
    X(cuGraphDestroy) \
    X(cuGraphExecDestroy) \
    X(cuGraphLaunch)
// clang-format on

/* A field for a function of a library that is opened at run time. */
#define FUNCTION_FIELD(name) typeof(name) *name;

typedef struct Driver {
    DRIVER_CALLS(FUNCTION_FIELD)
} Driver;

/* Valid once driver_open has succeeded. */
extern Driver driver;

/* Opens and starts the driver, once for the process. */
Status driver_open();
Status driver_status(CUresult result, const char *call);

/* Makes a driver call, and yields a Status that names it. */
#define CUDA(call, ...) driver_status(driver.call(__VA_ARGS__), #call)
