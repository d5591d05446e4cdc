/* What a language model's plan says of itself: its metadata, and the entries that generation calls. */
#pragma once

#include "ir/status.h"

#include <jansson.h>

/* The metadata, which the caller owns. */
Status description_read(const sinter_plan *plan, json_t **out_description);
Status description_entry(const sinter_plan *plan, const char *name, const sinter_entry **out_entry);
/* An entry whose one input is a row of tokens. */
Status description_token_entry(const sinter_plan *plan, const char *name, const sinter_entry **out_entry);
/* The length of a row of logits. */
Status description_vocabulary(const sinter_plan *plan, int64_t *out_size);
