/* The options that `generate` and `chat` share. */
#pragma once

#include "lua/command/command.h"
#include "sinter_text.h"

#include <limits.h>

enum { NOT_GIVEN = INT_MIN };

typedef struct Decoding {
    const char *system;
    int count, context_length; /* or NOT_GIVEN */
    int speculate;
    sinter_sampling sampling;
} Decoding;

/* Passes over the byte-order mark that Windows puts first in a file. Accepts null. */
const char *skip_byte_order_mark(const char *text);

/* command_parse, with these options after the subcommand's `own`, which say what -n and --context mean. */
Status parse_with_decoding(Command *command, const struct poptOption *own, Decoding *decoding);
/* command_open_plan, for a plan that can continue tokens. Without its encoder, a decoder would give nonsense.
 */
Status open_language_model(Command *command);
