/* A model's hold on the card: the primary context, and the plan's code. */
#include "runtime/cuda/device.h"
#include "runtime/timing.h"

#include <stdlib.h>

enum { OLDEST_CAPABILITY = 80, HOPPER = 90 };

static uint32_t most_shared_bytes(const Plan *plan) {
    uint32_t most = 0;
    for (int i = 0; i < plan->programs.count; i++) {
        const Program *program = &plan->programs.items[i];
        for (int j = 0; j < program->launches.count; j++) {
            const Launch *launch = &program->launches.items[j];
            if (launch->kind == LAUNCH_KERNEL && launch->kernel.shared_bytes > most)
                most = launch->kernel.shared_bytes;
        }
    }
    return most;
}

/* PTX runs on every later card. Machine code also runs on later cards of its family, but Hopper's does not.
 */
static bool target_suits(const Plan *plan, const Gpu *gpu) {
    if (most_shared_bytes(plan) > (uint32_t)gpu->shared_bytes)
        return false;
    if (strncmp(plan->target, "sm_", 3) != 0)
        return strcmp(plan->target, "portable") == 0;
    long wanted = strtol(plan->target + 3, NULL, 10);
    return wanted == gpu->capability ||
           (wanted < HOPPER && wanted < gpu->capability && wanted / 10 == gpu->capability / 10);
}

static Status check_target(const Plan *plan) {
    Gpu gpu;
    TRY(gpu_describe(&gpu));
    if (gpu.capability < OLDEST_CAPABILITY)
        return FAIL(SINTER_UNSUPPORTED,
                    "the card, %s, is sm_%d, but Sinter needs sm_%d or later; use the CPU", gpu.name,
                    gpu.capability, OLDEST_CAPABILITY);
    if (!target_suits(plan, &gpu))
        return FAIL(
            SINTER_UNSUPPORTED,
            "the plan was compiled for %s, but the card, %s, is sm_%d; compile it again on this machine, "
            "or with --target portable",
            plan->target, gpu.name, gpu.capability);
    return SINTER_OK;
}

static Status load_modules(void *argument) {
    const Model *model = argument;
    const CudaModel *cuda = model->device;
    for (int i = 0; i < model->plan->units.count; i++) {
        const CodeUnit *unit = &model->plan->units.items[i];
        TRY_AT(CUDA(cuModuleLoadData, &cuda->modules[i], unit->image.data), "code unit %s", unit->name);
    }
    return SINTER_OK;
}

Status cuda_connect(Model *model) {
    const Plan *plan = model->plan;
    TRY(check_target(plan));
    CudaModel *cuda = NEW(&model->arena, CudaModel, 1);
    cuda->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    cuda->modules = NEW(&model->arena, CUmodule, plan->units.count);
    cuda->products = products_create(&model->arena);
    TRY(CUDA(cuDeviceGet, &cuda->device, 0));
    TRY(CUDA(cuDevicePrimaryCtxRetain, &cuda->context, cuda->device));
    model->device = cuda;
    return model_enter(model, load_modules, model);
}

static Status unload_code(void *argument) {
    const Model *model = argument;
    const CudaModel *cuda = model->device;
    products_free(cuda->products);
    for (int i = 0; i < model->plan->units.count && cuda->modules[i]; i++)
        driver.cuModuleUnload(cuda->modules[i]);
    return SINTER_OK;
}

void cuda_disconnect(Model *model) {
    const CudaModel *cuda = model->device;
    if (!cuda)
        return;
    model_enter(model, unload_code, model);
    driver.cuDevicePrimaryCtxRelease(cuda->device);
}

/* Pushing and popping leaves the caller's own CUDA context as it was. */
Status cuda_enter(const Model *model) {
    return CUDA(cuCtxPushCurrent, ((const CudaModel *)model->device)->context);
}

void cuda_leave(void) {
    CUcontext popped;
    driver.cuCtxPopCurrent(&popped);
}

Status cuda_allocate(int64_t bytes, uint8_t **out_memory) {
    CUdeviceptr memory;
    TRY(CUDA(cuMemAlloc, &memory, (size_t)bytes));
    *out_memory = (uint8_t *)(uintptr_t)memory;
    return SINTER_OK;
}

void cuda_release(void *memory) {
    if (memory)
        driver.cuMemFree(device_pointer(memory));
}
