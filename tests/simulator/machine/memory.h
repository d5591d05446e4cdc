/* Checked access to every state space. */
#pragma once

#include "tests/simulator/machine/races.h"

/* A lane's generic address, from a base and an offset in a space. */
static inline uint64_t address_in(Space space, uint64_t base, int64_t offset) {
    uint64_t address = base + (uint64_t)offset;
    return space == SPACE_SHARED ? generic_address(SPACE_SHARED, (uint32_t)address) : address;
}

static inline Space space_of(uint64_t address) {
    return (Space)(address >> SPACE_SHIFT);
}

/* Faults unless the bytes lie in live memory, at a multiple of `alignment`. */
uint8_t *locate(Warp *warp, Lanes lane, uint64_t address, int bytes, int alignment);

/* Where a lane reads `bytes`, a power of two. */
const uint8_t *memory_read(Warp *warp, Lanes lane, uint64_t address, int bytes);
/* The same for many lanes, and quicker. Lanes outside the set get some place that is safe to read. */
void memory_read_lanes(Warp *warp, Lanes lanes, const Row addresses, int bytes,
                       const uint8_t *out_places[LANES]);
void memory_write(Warp *warp, Lanes lane, uint64_t address, const void *data, int bytes);
