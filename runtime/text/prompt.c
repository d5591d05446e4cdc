/* Prompts in a plan's format. The whole prompt is encoded as one string, so that words may span the joins as
 * they did in training; a mask keeps special tokens to the format's own bytes. */
#include "runtime/text/prompt.h"

#include "runtime/text/description.h"
#include "runtime/text/tokenizer.h"

#include <string.h>

static const char *const role_names[] = {
    [SINTER_SYSTEM] = "system", [SINTER_USER] = "user", [SINTER_ASSISTANT] = "assistant"};
enum { PREFIX, SUFFIX };

typedef struct Prompt {
    const Tokenizer *tokenizer;
    const char *plain_text; /* or else the messages */
    const sinter_message *messages;
    int message_count;
    bool opens_reply;
    sinter_tokens *out_tokens;

    Arena arena;
    json_t *description;
    Text text, trusted;
} Prompt;

static void append(Prompt *prompt, Span part, bool trusted) {
    size_t start = prompt->text.length;
    text_append(&prompt->text, part.data, part.length);
    text_append(&prompt->trusted, part.data, part.length);
    if (part.length > 0)
        memset(prompt->trusted.data + start, trusted, part.length);
}

static Status append_users_text(Prompt *prompt, const char *text) {
    Span part = {text, strlen(text)};
    TRY(utf8_check(part));
    append(prompt, part, false);
    return SINTER_OK;
}

static Status append_marker(Prompt *prompt, const json_t *chat, sinter_role role, size_t side) {
    const json_t *marker = json_array_get(json_object_get(chat, role_names[role]), side);
    if (!json_is_string(marker))
        return FAIL(SINTER_UNSUPPORTED, "the plan's chat format has no %s messages", role_names[role]);
    append(prompt, span_of_json(marker), true);
    return SINTER_OK;
}

Status message_check(sinter_message message) {
    if ((unsigned)message.role >= (unsigned)COUNT_OF(role_names) || !message.text)
        return FAIL(SINTER_INVALID, "a message needs a role and text");
    TRY_AT(utf8_check((Span){message.text, strlen(message.text)}), "the %s message",
           role_names[message.role]);
    return SINTER_OK;
}

/* Formats for models that think aloud keep only the answer of an earlier reply. */
static const char *after_thought(const json_t *chat, const char *text) {
    const char *end = json_string_value(json_object_get(chat, "thought_end"));
    for (const char *found; end && *end && (found = strstr(text, end));) {
        text = found + strlen(end);
        text += strspn(text, "\n");
    }
    return text;
}

static Status append_message(Prompt *prompt, const json_t *chat, sinter_message message) {
    TRY(message_check(message));
    const char *text = message.role == SINTER_ASSISTANT ? after_thought(chat, message.text) : message.text;
    TRY(append_marker(prompt, chat, message.role, PREFIX));
    append(prompt, (Span){text, strlen(text)}, false);
    return append_marker(prompt, chat, message.role, SUFFIX);
}

static Status append_conversation(Prompt *prompt) {
    const json_t *chat = json_object_get(prompt->description, "chat");
    if (!json_is_object(chat))
        return FAIL(SINTER_UNSUPPORTED, "the plan has no chat format");
    const char *default_system = json_string_value(json_object_get(chat, "default_system"));
    if (default_system && prompt->messages[0].role != SINTER_SYSTEM)
        TRY(append_message(prompt, chat, (sinter_message){SINTER_SYSTEM, default_system}));
    for (int i = 0; i < prompt->message_count; i++)
        TRY(append_message(prompt, chat, prompt->messages[i]));
    if (prompt->opens_reply) {
        TRY(append_marker(prompt, chat, SINTER_ASSISTANT, PREFIX));
        append(prompt, span_of_json(json_object_get(chat, "reply")), true);
    }
    return SINTER_OK;
}

static Status format_and_encode(void *argument) {
    Prompt *prompt = argument;
    prompt->text.arena = prompt->trusted.arena = &prompt->arena;
    const json_t *chat = prompt->plain_text ? nullptr : json_object_get(prompt->description, "chat");
    const json_t *begin = json_object_get(chat, "begin");
    append(prompt, span_of_json(begin ? begin : json_object_get(prompt->description, "begin")), true);
    TRY(prompt->plain_text ? append_users_text(prompt, prompt->plain_text) : append_conversation(prompt));
    return encode_text(prompt->tokenizer, (Span){text_string(&prompt->text), prompt->text.length},
                       prompt->trusted.data, prompt->out_tokens);
}

static Status encode_prompt(const sinter_plan *plan, Prompt prompt) {
    bool has_content = prompt.plain_text || (prompt.messages && prompt.message_count > 0);
    if (!prompt.tokenizer || !plan || !has_content || !prompt.out_tokens)
        return FAIL(SINTER_INVALID,
                    "encoding a prompt needs a tokenizer, a plan, text and a place for the result");
    *prompt.out_tokens = (sinter_tokens){};
    TRY(description_read(plan, &prompt.description));
    Status status = arena_guard(format_and_encode, &prompt);
    json_decref(prompt.description);
    arena_free(&prompt.arena);
    return status;
}

sinter_status sinter_encode_prompt(const sinter_tokenizer *tokenizer, const sinter_plan *plan,
                                   const char *text, sinter_tokens *out_tokens) {
    return encode_prompt(plan,
                         (Prompt){.tokenizer = tokenizer, .plain_text = text, .out_tokens = out_tokens});
}

sinter_status sinter_encode_chat(const sinter_tokenizer *tokenizer, const sinter_plan *plan,
                                 const sinter_message *messages, int message_count,
                                 sinter_tokens *out_tokens) {
    return encode_prompt(plan, (Prompt){.tokenizer = tokenizer,
                                        .messages = messages,
                                        .message_count = message_count,
                                        .opens_reply = true,
                                        .out_tokens = out_tokens});
}

Status encode_history(const sinter_tokenizer *tokenizer, const sinter_plan *plan,
                      const sinter_message *messages, int message_count, sinter_tokens *out_tokens) {
    return encode_prompt(plan,
                         (Prompt){tokenizer, nullptr, messages, message_count, .out_tokens = out_tokens});
}
