/* sinter generate: text or token ids in, and the model's continuation streamed out. */
#include "lua/command/decoding.h"
#include "lua/npy.h"
#include "runtime/text/description.h"
#include "runtime/text/prompt.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { DEFAULT_COUNT = 256 };

typedef struct Generation {
    Command *command;

    const char *prompt_text, *prompt_path, *token_list, *logits_path;
    int raw, ignore_stop;
    Decoding decoding;

    sinter_tokenizer *tokenizer;
    sinter_decoder *decoder; /* null if ids are printed */
    sinter_tokens encoded;
    sinter_tokens prompt; /* `encoded`, or ids in the command's arena */
    int64_t printed;
} Generation;

static Status parse_token_list(Generation *generation) {
    const char *separators = ", \t\r\n", *list = skip_byte_order_mark(generation->token_list);
    LIST(int32_t) ids = {};
    for (const char *at = list; *(at += strspn(at, separators));) {
        char *end;
        long long id = strtoll(at, &end, 10);
        if (!isdigit((unsigned char)*at) || id > INT32_MAX || !strchr(separators, *end))
            return usage_error(generation->command, "--tokens takes ids such as 1,2,3, not '%.*s'",
                               (int)strcspn(at, separators), at);
        LIST_PUSH(&generation->command->arena, ids, (int32_t)id);
        at = end;
    }
    generation->prompt = (sinter_tokens){ids.items, (size_t)ids.count};
    return ids.count ? SINTER_OK : usage_error(generation->command, "--tokens needs at least one id");
}

/* As a text file: a CRLF is a newline, and the last newline only ends the last line. */
static Status read_prompt(Generation *generation) {
    const char *path = generation->prompt_path;
    Text text = {.arena = &generation->command->arena};
    if (strcmp(path, "-") != 0 && !freopen(path, "r", stdin))
        return FAIL(SINTER_IO, "%s: cannot open: %s", path, strerror(errno));
    for (int byte, before = 0; (byte = getchar()) != EOF; before = byte) {
        if (!byte)
            return FAIL(SINTER_BAD_FILE, "%s has a zero byte, as UTF-16 has; save it as UTF-8", path);
        if (text.length > LONGEST_TEXT)
            return FAIL(SINTER_INVALID, "%s is longer than the tokenizer's %d bytes", path, LONGEST_TEXT);
        text.length -= before == '\r' && byte == '\n';
        text_append(&text, &(char){(char)byte}, 1);
    }
    if (ferror(stdin))
        return FAIL(SINTER_IO, "%s: cannot read: %s", path, strerror(errno));
    if (text.length && text.data[text.length - 1] == '\n')
        text.data[--text.length] = 0;
    generation->prompt_text = text_string(&text);
    return SINTER_OK;
}

static Status check_options(Generation *generation) {
    Command *command = generation->command;
    if (!!generation->prompt_text + !!generation->prompt_path + !!generation->token_list != 1)
        return usage_error(command, "give either --prompt or --tokens, or else --prompt-file");
    if (generation->decoding.system && (generation->raw || generation->token_list))
        return usage_error(command, "--system needs the chat format, which --raw and --tokens leave out");
    if (generation->prompt_path)
        TRY(read_prompt(generation));
    generation->prompt_text = skip_byte_order_mark(generation->prompt_text);
    return generation->token_list ? parse_token_list(generation) : SINTER_OK;
}

static Status parse_options(Generation *g) {
    const struct poptOption options[] = {
        {"prompt", 'p', POPT_ARG_STRING, &g->prompt_text, 0, "the user's message, or text to continue",
         "TEXT"},
        {"prompt-file", 0, POPT_ARG_STRING, &g->prompt_path, 0, "the same from a file; - is standard input",
         "FILE"},
        {"tokens", 0, POPT_ARG_STRING, &g->token_list, 0, "the prompt as ids; ids are printed", "1,2,3"},
        {"count", 'n', POPT_ARG_INT, &g->decoding.count, 0, "the most tokens to generate (256)", "COUNT"},
        {"raw", 0, POPT_ARG_NONE, &g->raw, 0, "continue the prompt, with no chat format", nullptr},
        {"ignore-stop", 0, POPT_ARG_NONE, &g->ignore_stop, 0, "go on past stop tokens", nullptr},
        {"context", 0, POPT_ARG_INT, &g->decoding.context_length, 0,
         "tokens to make room for (the prompt and -n)", "N"},
        {"logits", 0, POPT_ARG_STRING, &g->logits_path, 0, "save the prompt's logits", "OUT.npy"},
        POPT_TABLEEND,
    };
    TRY(parse_with_decoding(g->command, options, &g->decoding));
    return check_options(g);
}

static Status encode_prompt(Generation *generation) {
    const Command *command = generation->command;
    if (!command->checkpoint)
        return FAIL(SINTER_INVALID,
                    "--prompt needs the tokenizer of a checkpoint: give --weights, or use --tokens");
    TRY_AT(sinter_tokenizer_open(command->checkpoint, &generation->tokenizer),
           "cannot encode --prompt (--tokens needs no tokenizer)");
    TRY(sinter_decoder_open(generation->tokenizer, &generation->decoder));
    sinter_message messages[] = {{SINTER_SYSTEM, generation->decoding.system},
                                 {SINTER_USER, generation->prompt_text}};
    int first = generation->decoding.system ? 0 : 1;
    if (generation->decoding.system || (!generation->raw && sinter_plan_has_chat(command->plan)))
        TRY(sinter_encode_chat(generation->tokenizer, command->plan, messages + first,
                               COUNT_OF(messages) - first, &generation->encoded));
    else
        TRY(sinter_encode_prompt(generation->tokenizer, command->plan, generation->prompt_text,
                                 &generation->encoded));
    generation->prompt = generation->encoded;
    return SINTER_OK;
}

static int most_tokens(const Generation *generation) {
    return generation->decoding.count == NOT_GIVEN ? DEFAULT_COUNT : generation->decoding.count;
}

static Status open_context(Generation *generation) {
    Command *command = generation->command;
    TRY_AT(sinter_check_prompt(command->plan, generation->prompt.ids, generation->prompt.count, 0), "%s",
           command->operand);
    int64_t prompt_count = (int64_t)generation->prompt.count, length = generation->decoding.context_length;
    if (length == NOT_GIVEN)
        length = prompt_count + most_tokens(generation);
    if (prompt_count > length)
        return FAIL(SINTER_FULL, "the prompt has %" PRId64 " tokens, but --context is %" PRId64, prompt_count,
                    length);
    int64_t limit = sinter_plan_context_length(command->plan);
    TRY(command_load_model(command));
    return sinter_context_open(
        command->model, &(sinter_context_options){.context_length = MIN(length, limit)}, &command->context);
}

/* Leaves the sequence empty again. */
static Status save_logits(const Generation *generation) {
    Command *command = generation->command;
    const sinter_entry *verify;
    int64_t vocabulary = 0, rows = (int64_t)generation->prompt.count;
    TRY(description_token_entry(command->plan, "verify", &verify));
    TRY(description_vocabulary(command->plan, &vocabulary));
    float *logits = NEW(&command->arena, float, rows *vocabulary);
    for (int64_t done = 0, count; done < rows; done += count) {
        count = MIN(rows - done, verify->inputs[0].max_shape[0]);
        sinter_tensor input = {
            "tokens", SINTER_I32, 1, {count}, generation->prompt.ids + done, (size_t)count * sizeof(int32_t)};
        sinter_tensor output = {"logits", .data = logits + done * vocabulary,
                                .bytes = (size_t)(count * vocabulary) * sizeof *logits};
        TRY(sinter_run(command->context, &(sinter_call){verify, &input, 1, &output, 1, nullptr, 0}));
    }
    sinter_tensor all = {"logits",           SINTER_F32, 2,
                         {rows, vocabulary}, logits,     (size_t)(rows * vocabulary) * sizeof *logits};
    TRY(npy_write(generation->logits_path, &all));
    return sinter_sequence_reset(command->context, 0);
}

static void print_piece(sinter_piece piece) {
    fwrite(piece.text, 1, piece.length, stdout);
}

static bool print_token(void *user, int32_t token) {
    Generation *generation = user;
    if (generation->decoder)
        print_piece(sinter_decode(generation->decoder, token));
    else
        printf("%s%d", generation->printed ? "," : "", token);
    generation->printed++;
    return fflush(stdout) == 0;
}

static Status stream(Generation *generation) {
    sinter_request request = {
        .prompt = generation->prompt.ids,
        .prompt_count = generation->prompt.count,
        .max_tokens = most_tokens(generation),
        .sampling = generation->decoding.sampling,
        .ignore_stop_tokens = generation->ignore_stop,
        .tokenizer = generation->tokenizer,
        .on_token = print_token,
        .user = generation,
        .speculate = generation->decoding.speculate,
    };
    sinter_outcome outcome;
    Status status =
        sinter_generate(generation->command->plan, generation->command->context, &request, &outcome);
    if (generation->decoder)
        print_piece(sinter_decode_end(generation->decoder));
    if (generation->printed)
        putchar('\n');
    if (fflush(stdout) != 0 || ferror(stdout))
        return FAIL(SINTER_IO, "cannot write to standard output: %s", strerror(errno));
    TRY(status);
    if (outcome.ending == SINTER_ENDED_BY_CONTEXT)
        fprintf(stderr, "sinter: stopped after %" PRId64 " tokens, because the context is full\n",
                outcome.tokens);
    if (outcome.ending == SINTER_ENDED_BY_COUNT && generation->decoding.count == NOT_GIVEN)
        fprintf(stderr, "sinter: stopped after %d tokens; -n allows more\n", DEFAULT_COUNT);
    return SINTER_OK;
}

static Status generate(void *argument) {
    Generation *generation = argument;
    TRY(parse_options(generation));
    TRY(open_language_model(generation->command));
    if (generation->prompt_text)
        TRY(encode_prompt(generation));
    TRY(open_context(generation));
    if (generation->logits_path)
        TRY(save_logits(generation));
    return most_tokens(generation) > 0 ? stream(generation) : SINTER_OK;
}

Status generate_command(Command *command) {
    Generation generation = {.command = command};
    Status status = arena_guard(generate, &generation);
    sinter_tokens_free(&generation.encoded);
    sinter_decoder_close(generation.decoder);
    sinter_tokenizer_close(generation.tokenizer);
    return status;
}
