/* The pool of cache pages, handed to slots as their sequences grow. Every cache uses the same numbers. */
#pragma once

#include "ir/arena.h"

typedef struct Pages {
    int per_slot;   /* 0 in a plan without caches */
    int32_t *table; /* [slot][per_slot]; an entry that is not in use still names some page */
    int *held;      /* by slot */
    int *holders;   /* by page: the slots that have it */
    int32_t *free;
    int free_count;
    int changed_from, changed_to; /* the entries of `table` that the device has not seen */
} Pages;

/* There are enough for every slot to be full. */
Pages pages_create(Arena *arena, int slot_count, int per_slot);
/* Makes a slot hold at least `tokens` tokens. */
void pages_reserve(Pages *pages, int slot, int64_t tokens);
/* Gives an empty slot the same pages as another, for a whole number of pages' tokens. */
void pages_share(Pages *pages, int from_slot, int to_slot, int64_t tokens);
void pages_release(Pages *pages, int slot);
/* The row of a cache's pool that holds a slot's token. */
int64_t pages_row(const Pages *pages, int slot, int64_t position);
/* How many of a slot's tokens, from the start of a page up to `end`, lie in consecutive rows. */
int64_t pages_run(const Pages *pages, int slot, int64_t start, int64_t end);
