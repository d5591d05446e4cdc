/* sinter chat: a message on each line of standard input, and the replies on standard output. */
#include "lua/command/decoding.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum { DEFAULT_CONTEXT = 8192 };

typedef struct Chat {
    Command *command;
    Decoding decoding;
    const char *path;
    int verbose;

    sinter_tokenizer *tokenizer;
    sinter_conversation *conversation;
    char *line;
    size_t line_capacity;
} Chat;

static volatile sig_atomic_t interrupted;

static void note_interrupt(int number) {
    interrupted = number;
}

static bool was_interrupted(void *) {
    return interrupted;
}

static bool print_text(void *, sinter_piece piece) {
    fwrite(piece.text, 1, piece.length, stdout);
    return fflush(stdout) == 0;
}

static Status parse_options(Chat *chat) {
    const struct poptOption options[] = {
        {"session", 0, POPT_ARG_STRING, &chat->path, 0,
         "resume from this file, and save to it after each reply", "FILE"},
        {"count", 'n', POPT_ARG_INT, &chat->decoding.count, 0, "the most tokens in a reply (no limit)",
         "COUNT"},
        {"context", 0, POPT_ARG_INT, &chat->decoding.context_length, 0, "tokens to make room for (8192)",
         "N"},
        {"verbose", 'v', POPT_ARG_NONE, &chat->verbose, 0, "count each turn's tokens, on standard error",
         nullptr},
        POPT_TABLEEND,
    };
    TRY(parse_with_decoding(chat->command, options, &chat->decoding));
    return chat->decoding.count ? SINTER_OK : usage_error(chat->command, "-n must be at least 1");
}

static Status open_conversation(Chat *chat) {
    Command *command = chat->command;
    if (!sinter_plan_has_chat(command->plan))
        return FAIL(SINTER_UNSUPPORTED, "%s has no chat format; `sinter generate` continues text",
                    command->operand);
    if (!command->checkpoint)
        return FAIL(SINTER_INVALID, "chat needs the tokenizer of a checkpoint: give --weights");
    TRY(sinter_tokenizer_open(command->checkpoint, &chat->tokenizer));
    TRY(command_load_model(command));
    int64_t length =
        chat->decoding.context_length == NOT_GIVEN ? DEFAULT_CONTEXT : chat->decoding.context_length;
    sinter_context_options size = {.sequences = 2,
                                   .context_length = MIN(length, sinter_plan_context_length(command->plan))};
    TRY(sinter_context_open(command->model, &size, &command->context));
    return sinter_conversation_open(
        &(sinter_conversation_options){command->plan, command->context, chat->tokenizer, 0, 1},
        &chat->conversation);
}

static Status resume(const Chat *chat) {
    TRY(sinter_conversation_resume(chat->conversation, chat->path));
    int count;
    const sinter_message *messages = sinter_conversation_messages(chat->conversation, &count);
    const char *system = chat->decoding.system;
    if (system && (!count || messages[0].role != SINTER_SYSTEM || strcmp(messages[0].text, system) != 0))
        return FAIL(SINTER_INVALID, "%s began with another system message; leave out --system to resume it",
                    chat->path);
    fprintf(stderr, "sinter: resumed %d messages from %s\n", count, chat->path);
    return SINTER_OK;
}

/* Saving at once shows a path that cannot be written before anything is said. */
static Status begin(const Chat *chat) {
    if (chat->path && access(chat->path, F_OK) == 0)
        return resume(chat);
    if (chat->decoding.system)
        TRY(sinter_conversation_add(chat->conversation, SINTER_SYSTEM, chat->decoding.system));
    return chat->path ? sinter_conversation_save(chat->conversation, chat->path) : SINTER_OK;
}

/* Ctrl-C ends the reply, and only at the prompt the program. */
static Status reply(const Chat *chat, const char *text) {
    sinter_reply_options options = {.max_tokens = MAX(chat->decoding.count, 0),
                                    .sampling = chat->decoding.sampling,
                                    .speculate = chat->decoding.speculate,
                                    .on_text = print_text,
                                    .cancelled = was_interrupted};
    sinter_outcome outcome;
    struct sigaction noting = {.sa_handler = note_interrupt, .sa_flags = SA_RESTART}, earlier;
    interrupted = 0;
    sigaction(SIGINT, &noting, &earlier);
    Status status = sinter_conversation_reply(chat->conversation, text, &options, &outcome);
    Status saved = status == SINTER_OK && chat->path
                       ? sinter_conversation_save(chat->conversation, chat->path)
                       : SINTER_OK;
    sigaction(SIGINT, &earlier, nullptr);
    TRY(status);
    if (putchar('\n') == EOF || fflush(stdout) != 0)
        return FAIL(SINTER_IO, "cannot write to standard output: %s", strerror(errno));
    TRY_AT(saved, "this turn is not saved");
    if (outcome.ending == SINTER_ENDED_BY_CONTEXT)
        fputs("sinter: the reply stopped because the context is full\n", stderr);
    if (chat->verbose)
        fprintf(stderr,
                "sinter: computed %" PRId64 " tokens of the prompt, and generated %" PRId64 " (%" PRId64
                " drafted)\n",
                outcome.prompt_tokens, outcome.tokens, outcome.drafted_tokens);
    return SINTER_OK;
}

/* Gives null at the end of the input. */
static Status read_message(Chat *chat, const char **out_text) {
    *out_text = nullptr;
    if (isatty(STDIN_FILENO))
        fputs("> ", stderr);
    ssize_t length = getline(&chat->line, &chat->line_capacity, stdin);
    if (length < 0)
        return ferror(stdin) ? FAIL(SINTER_IO, "cannot read standard input: %s", strerror(errno)) : SINTER_OK;
    if (memchr(chat->line, 0, (size_t)length))
        return FAIL(SINTER_BAD_FILE, "standard input has a zero byte, as UTF-16 has; give it as UTF-8");
    while (length && strchr("\r\n", chat->line[length - 1]))
        chat->line[--length] = 0;
    *out_text = skip_byte_order_mark(chat->line);
    return SINTER_OK;
}

static Status converse(void *argument) {
    Chat *chat = argument;
    TRY(parse_options(chat));
    TRY(open_language_model(chat->command));
    TRY(open_conversation(chat));
    TRY(begin(chat));
    for (const char *text;;) {
        TRY(read_message(chat, &text)); // NOLINT(clang-analyzer-unix.Malloc): chat_command frees the line
        if (!text)
            return SINTER_OK;
        Status status = text[strspn(text, " \t")] ? reply(chat, text) : SINTER_OK;
        if (status != SINTER_OK && isatty(STDIN_FILENO) && status != SINTER_DEVICE)
            fprintf(stderr, "sinter: %s\n", sinter_error_message());
        else
            TRY(status);
    }
}

Status chat_command(Command *command) {
    Chat chat = {.command = command};
    Status status = arena_guard(converse, &chat);
    free(chat.line);
    sinter_conversation_close(chat.conversation);
    sinter_tokenizer_close(chat.tokenizer);
    return status;
}
