#include "tests/simulator/machine/memory.h"

#include <string.h>

static _Noreturn void fault_outside_heap(const Warp *warp, Lanes lane, uint64_t address, int bytes) {
    for (uint64_t back = 0; back < 4096; back++) {
        const Allocation *before = heap_find(address - back, 0);
        if (before)
            fault(warp, lane, CUDA_ERROR_ILLEGAL_ADDRESS,
                  "out of bounds: %d bytes at offset %lu of an allocation of %zu", bytes,
                  address - (uintptr_t)before->start, before->bytes);
    }
    fault(warp, lane, CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: %d bytes at 0x%lx, in no allocation", bytes,
          address);
}

static uint8_t *locate_global(Warp *warp, Lanes lane, uint64_t address, int bytes) {
    Allocation *recent = &warp->block->recent;
    if (!allocation_holds(recent, address, (size_t)bytes)) {
        const Allocation *found = heap_find(address, (size_t)bytes);
        if (!found)
            fault_outside_heap(warp, lane, address, bytes);
        *recent = *found;
    }
    return allocation_at(recent, address);
}

static uint64_t offset_within(const Warp *warp, Lanes lane, uint64_t address, int bytes, uint64_t limit) {
    static const char *const names[] = {"global", "shared", "local", "parameter"};
    uint64_t offset = address - generic_address(space_of(address), 0);
    if (offset + (uint64_t)bytes > limit)
        fault(warp, lane, CUDA_ERROR_ILLEGAL_ADDRESS,
              "out of bounds: %d bytes at offset %lu of %lu of %s memory", bytes, offset, limit,
              names[space_of(address)]);
    return offset;
}

uint8_t *locate(Warp *warp, Lanes lane, uint64_t address, int bytes, int alignment) {
    const Block *block = warp->block;
    const Kernel *kernel = block->launch->kernel;
    if (address & (uint64_t)(alignment - 1))
        fault(warp, lane, CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned: %d bytes at 0x%lx", alignment, address);
    switch (space_of(address)) {
    case SPACE_SHARED:
        return block->shared + offset_within(warp, lane, address, bytes, block->shared_bytes);
    case SPACE_LOCAL:
        return block->local + ((size_t)warp->index * LANES + lane) * block->local_stride +
               offset_within(warp, lane, address, bytes, (uint64_t)kernel->local_bytes);
    case SPACE_PARAMETER:
        return block->launch->parameters +
               offset_within(warp, lane, address, bytes, (uint64_t)kernel->parameter_bytes);
    default:
        return locate_global(warp, lane, address, bytes);
    }
}

static uint8_t *locate_for_instruction(Warp *warp, Lanes lane, uint64_t address, int bytes) {
    if (warp->current->space == SPACE_GLOBAL && space_of(address) != SPACE_GLOBAL)
        fault(warp, lane, CUDA_ERROR_INVALID_ADDRESS_SPACE, "0x%lx is not a global address", address);
    return locate(warp, lane, address, bytes, bytes);
}

const uint8_t *memory_read(Warp *warp, Lanes lane, uint64_t address, int bytes) {
    const uint8_t *data = locate_for_instruction(warp, lane, address, bytes);
    if (space_of(address) == SPACE_SHARED)
        shadow_access(warp, lane, (uint32_t)address, bytes, ACCESS_READ);
    return data;
}

void memory_write(Warp *warp, Lanes lane, uint64_t address, const void *data, int bytes) {
    uint8_t *place = locate_for_instruction(warp, lane, address, bytes);
    if (space_of(address) == SPACE_PARAMETER)
        fault(warp, lane, CUDA_ERROR_INVALID_ADDRESS_SPACE, "writes to the kernel's parameters");
    bool changes = memcmp(place, data, (size_t)bytes) != 0;
    if (space_of(address) == SPACE_SHARED)
        shadow_access(warp, lane, (uint32_t)address, bytes, changes ? ACCESS_WRITE : ACCESS_REWRITE);
    if (changes) {
        memcpy(place, data, (size_t)bytes);
        warp->block->fruitless_steps = 0;
    }
}
