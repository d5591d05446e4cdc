#include "runtime/pages.h"

#include "ir/step.h"

Pages pages_create(Arena *arena, int slot_count, int per_slot) {
    int count = slot_count * per_slot;
    Pages pages = {.per_slot = per_slot,
                   .table = NEW(arena, int32_t, count),
                   .held = NEW(arena, int, slot_count),
                   .holders = NEW(arena, int, count),
                   .free = NEW(arena, int32_t, count),
                   .free_count = count};
    for (int i = 0; i < count; i++)
        pages.free[i] = count - 1 - i;
    return pages;
}

static void add_page(Pages *pages, int slot, int32_t page) {
    int entry = slot * pages->per_slot + pages->held[slot]++;
    pages->table[entry] = page;
    pages->holders[page]++;
    pages->changed_from = pages->changed_to ? (int)smaller(pages->changed_from, entry) : entry;
    pages->changed_to = (int)larger(pages->changed_to, entry + 1);
}

void pages_reserve(Pages *pages, int slot, int64_t tokens) {
    while (pages->held[slot] < smaller(ceil_div(tokens, PAGE_TOKENS), pages->per_slot))
        add_page(pages, slot, pages->free[--pages->free_count]);
}

void pages_share(Pages *pages, int from_slot, int to_slot, int64_t tokens) {
    for (int i = 0; i < smaller(tokens / PAGE_TOKENS, pages->per_slot); i++)
        add_page(pages, to_slot, pages->table[from_slot * pages->per_slot + i]);
}

void pages_release(Pages *pages, int slot) {
    while (pages->held[slot]) {
        int32_t page = pages->table[slot * pages->per_slot + --pages->held[slot]];
        if (--pages->holders[page] == 0)
            pages->free[pages->free_count++] = page;
    }
}

int64_t pages_row(const Pages *pages, int slot, int64_t position) {
    int64_t page = pages->table[(int64_t)slot * pages->per_slot + position / PAGE_TOKENS];
    return page * PAGE_TOKENS + position % PAGE_TOKENS;
}

int64_t pages_run(const Pages *pages, int slot, int64_t start, int64_t end) {
    int64_t first_row = pages_row(pages, slot, start), count = PAGE_TOKENS;
    while (start + count < end && pages_row(pages, slot, start + count) == first_row + count)
        count += PAGE_TOKENS;
    return smaller(count, end - start);
}
