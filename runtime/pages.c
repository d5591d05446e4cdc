#include "runtime/pages.h"

#include "ir/step.h"

Pages pages_create(Arena *arena, int slot_count, int per_slot) {
    int count = slot_count * per_slot;
    Pages pages = {.per_slot = per_slot,
                   .table = NEW(arena, int32_t, count),
                   .held = NEW(arena, int, slot_count),
                   .free = NEW(arena, int32_t, count),
                   .free_count = count};
    for (int i = 0; i < count; i++)
        pages.free[i] = count - 1 - i;
    return pages;
}

void pages_reserve(Pages *pages, int slot, int64_t tokens) {
    while (pages->held[slot] < smaller(ceil_div(tokens, PAGE_TOKENS), pages->per_slot)) {
        int entry = slot * pages->per_slot + pages->held[slot]++;
        pages->table[entry] = pages->free[--pages->free_count];
        pages->changed_from = pages->changed_to ? (int)smaller(pages->changed_from, entry) : entry;
        pages->changed_to = (int)larger(pages->changed_to, entry + 1);
    }
}

void pages_release(Pages *pages, int slot) {
    while (pages->held[slot])
        pages->free[pages->free_count++] = pages->table[slot * pages->per_slot + --pages->held[slot]];
}
