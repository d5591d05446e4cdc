/* What the files of a conversation share. */
#pragma once

#include "ir/arena.h"
#include "runtime/text/prompt.h"

/* The messages, and the tokens that have been computed for them. */
typedef struct Transcript {
    Arena arena;
    LIST(sinter_message) messages;
    LIST(int32_t) held; /* by the slot */
    int boundary;       /* how many of those the spare slot holds */
} Transcript;

typedef struct sinter_conversation {
    sinter_conversation_options options;
    sinter_decoder *decoder;
    Transcript transcript;
} Conversation;

/* Copies the text. Needs an arena_guard. */
Status transcript_add(Transcript *transcript, sinter_message message);
/* Takes the slot back to a point from which it can go on to these tokens: where it is, if it can, or else the
 * boundary, or else the start. */
Status conversation_rewind(Conversation *conversation, const int32_t *tokens, size_t count);
