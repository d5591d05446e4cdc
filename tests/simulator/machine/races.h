/* Finds races in shared memory: two threads touch a byte, one of them writes, and no barrier or bar.warp.sync
 * orders them. Each word remembers its last write and two reads, so a rare race may be missed, but none is
 * invented. */
#pragma once

#include "tests/simulator/machine/machine.h"

typedef enum AccessKind {
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_REWRITE,    /* leaves the bytes as they were, so it does not race with the write before it */
    ACCESS_COPY_START, /* until a cp.async lands, even its own thread must not touch the bytes */
    ACCESS_COPY_LANDS,
} AccessKind;

struct Shadow *shadow_allocate(Block *block);
void shadow_access(Warp *warp, Lanes lane, uint32_t offset, int bytes, AccessKind kind);

/* From now on, each of these lanes sees what the others have done. */
void order_lanes(Warp *warp, Lanes lanes);

static inline void clock_join(Clock *restrict clock, const Clock *restrict other) {
    for (int i = 0; i < LANES; i++)
        clock->times[i] = other->times[i] > clock->times[i] ? other->times[i] : clock->times[i];
}
