/* Guesses at what a text says next, from what followed its last few tokens when they occurred before. */
#pragma once

#include <stdint.h>

/* Returns where, in `text`, the likeliest continuation starts; 0 if there is none. */
int draft_source(const int32_t *text, int count);
/* Fills in `draft` from a source. One near the end runs on into the draft itself, as a repeat would. */
void draft_copy(const int32_t *text, int count, int source, int32_t *draft, int draft_count);
