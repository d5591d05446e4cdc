/* Parsing a subcommand's arguments. */
#include "lua/command/command.h"

#include "ir/spelling.h"

#include <stdlib.h>

enum { HELP = 1000 }; /* past every stored option's number */

Status usage_error(Command *command, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *message = arena_vprintf(&command->arena, format, args);
    va_end(args);
    command->misused = true;
    return FAIL(SINTER_INVALID, "%s", message);
}

int option_count(const char *const *values) {
    int count = 0;
    while (values && values[count])
        count++;
    return count;
}

/* popt replaces "!#:+" in a value by the next argument, and cannot be told not to. So it gets a space after
 * each "!#:", which is taken out again from what it gives back. */
static const char *rewrite_marks(Command *command, const char *text, bool hide) {
    static const char mark[] = "!#:";
    Text result = {.arena = &command->arena};
    for (const char *found; (found = strstr(text, mark));) {
        const char *end = found + strlen(mark);
        text_printf(&result, "%.*s%s", (int)(end - text), text, hide ? " " : "");
        text = end + (!hide && *end == ' ');
    }
    text_printf(&result, "%s", text);
    return text_string(&result);
}

static const char *as_typed(Command *command, const char *text) {
    return text ? rewrite_marks(command, text, false) : nullptr;
}

/* The options that we store ourselves: texts, so that the arena owns them, and integers, since popt reads 010
 * as 8. popt knows each by its number from 1. */
typedef LIST(struct poptOption) StoredOptions;

static bool is_integer_option(const struct poptOption *option) {
    return option->argInfo == POPT_ARG_INT || option->argInfo == POPT_ARG_LONGLONG;
}

static struct poptOption include_table(Command *command, const struct poptOption *table, const char *title,
                                       StoredOptions *stored) {
    LIST(struct poptOption) copy = {};
    for (; table->longName; table++) {
        struct poptOption option = *table;
        if (option.argInfo == POPT_ARG_STRING || option.argInfo == POPT_ARG_ARGV ||
            is_integer_option(&option)) {
            LIST_PUSH(&command->arena, *stored, option);
            option.argInfo = POPT_ARG_STRING;
            option.arg = nullptr;
            option.val = stored->count;
        }
        LIST_PUSH(&command->arena, copy, option);
    }
    LIST_PUSH(&command->arena, copy, (struct poptOption)POPT_TABLEEND);
    return (struct poptOption){.argInfo = POPT_ARG_INCLUDE_TABLE, .arg = copy.items, .descrip = title};
}

static Status store_integer(Command *command, const struct poptOption *option, const char *text) {
    char *end;
    long long number = strtoll(text, &end, 10);
    bool is_int = option->argInfo == POPT_ARG_INT;
    if (end == text || *end)
        return usage_error(command, "--%s takes a whole number, not '%s'", option->longName, text);
    if (is_int && number != (int)number)
        return usage_error(command, "--%s %s is out of range", option->longName, text);
    if (is_int)
        *(int *)option->arg = (int)number;
    else
        *(long long *)option->arg = number;
    return SINTER_OK;
}

static void store_text(Command *command, const struct poptOption *option, const char *text) {
    if (option->argInfo == POPT_ARG_STRING) {
        *(const char **)option->arg = text;
        return;
    }
    const char ***list = option->arg;
    int count = option_count(*list);
    const char **longer = NEW(&command->arena, const char *, count + 2);
    for (int i = 0; i < count; i++)
        longer[i] = (*list)[i];
    longer[count] = text;
    *list = longer;
}

static void open_parser(Command *c, const struct poptOption *own, StoredOptions *stored) {
    const struct poptOption running[] = {
        {"device", 0, POPT_ARG_STRING, &c->device_name, 0, "where to run (the GPU, if there is one)",
         "cuda|cpu"},
        POPT_TABLEEND,
    };
    const struct poptOption compiling[] = {
        {"weights", 'w', POPT_ARG_STRING, &c->weights, 0,
         "the weights (for a plan, those it was compiled with)", "CHECKPOINT"},
        {"set", 0, POPT_ARG_ARGV, &c->settings, 0, "give the script an option", "NAME=VALUE"},
        {"precision", 0, POPT_ARG_STRING, &c->precision, 0, "undo the script's reduced precision", "f32"},
        {"target", 0, POPT_ARG_STRING, &c->target, 0, "sm_NN, portable or cpu (the card present, or sm_90)",
         "CARD,..."},
        {"kernels", 0, POPT_ARG_STRING, &c->kernels, 0, "generated (fused; the default) or precompiled",
         "KIND"},
        {"disable-pass", 0, POPT_ARG_ARGV, &c->disabled_passes, 0, "skip a compiler pass", "NAME"},
        {"no-overlap", 0, POPT_ARG_NONE, &c->no_overlap, 0, "no programmatic dependent launch", nullptr},
        {"scratch-budget", 0, POPT_ARG_STRING, &c->scratch_budget, 0,
         "memory for converted operands (512MiB)", "SIZE"},
        {"dump", 0, POPT_ARG_STRING, &c->dump, 0, "save the IR after each pass, pictures and the CUDA",
         "FOLDER"},
        POPT_TABLEEND,
    };
    LIST(struct poptOption) tables = {};
    LIST_PUSH(&c->arena, tables, include_table(c, own, nullptr, stored));
    if (c->subcommand->runs)
        LIST_PUSH(&c->arena, tables, include_table(c, running, nullptr, stored));
    LIST_PUSH(&c->arena, tables, include_table(c, compiling, "Weights and compiling:", stored));
    LIST_PUSH(&c->arena, tables,
              (struct poptOption){"help", 'h', POPT_ARG_NONE, nullptr, HELP, "show this", nullptr});
    LIST_PUSH(&c->arena, tables, (struct poptOption)POPT_TABLEEND);
    c->argv[0] = arena_printf(&c->arena, "sinter %s", c->subcommand->name);
    for (int i = 1; i < c->argc; i++)
        c->argv[i] = rewrite_marks(c, c->argv[i], true);
    c->parser = poptGetContext(nullptr, c->argc, c->argv, tables.items, POPT_CONTEXT_NO_EXEC);
    poptSetOtherOptionHelp(c->parser, arena_printf(&c->arena, "%s [OPTION...]\n%s.\n", c->subcommand->operand,
                                                   c->subcommand->summary));
}

static Status check_choice(Command *command, const char *option, const char *value, const char *first,
                           const char *second) {
    if (!value || strcmp(value, first) == 0 || (second && strcmp(value, second) == 0))
        return SINTER_OK;
    return usage_error(command, "--%s takes %s%s%s, not '%s'", option, first, second ? " or " : "",
                       second ? second : "", value);
}

static Status check_shared(Command *command) {
    TRY(check_choice(command, "device", command->device_name, "cuda", "cpu"));
    TRY(check_choice(command, "precision", command->precision, "f32", nullptr));
    TRY(check_choice(command, "kernels", command->kernels, "generated", "precompiled"));
    for (int i = 0; i < option_count(command->settings); i++)
        if (command->settings[i][0] == '=' || !strchr(command->settings[i], '='))
            return usage_error(command, "--set takes NAME=VALUE, not '%s'", command->settings[i]);
    CompileOptions *options = &command->compiling;
    *options = (CompileOptions){
        .passes = {.disabled = command->disabled_passes,
                   .disabled_count = option_count(command->disabled_passes),
                   .no_fusion = command->kernels && strcmp(command->kernels, "precompiled") == 0,
                   .scratch_budget = command->scratch_budget ? read_size(command->scratch_budget) : 0},
        .serial_launches = command->no_overlap,
        .dump_folder = command->dump,
        .progress = command->progress};
    if (command->scratch_budget && !options->passes.scratch_budget)
        return usage_error(command, "--scratch-budget takes a size such as 64MiB, not '%s'",
                           command->scratch_budget);
    if (command->target && compile_choose_targets(options, command->target) != SINTER_OK)
        return usage_error(command, "%s", sinter_error_message());
    const Pass *pass;
    for (int i = 0; i < options->passes.disabled_count; i++)
        if (pass_find(command->disabled_passes[i], &pass) != SINTER_OK)
            return usage_error(command, "%s", sinter_error_message());
    return SINTER_OK;
}

Status command_parse(Command *command, const struct poptOption *own) {
    StoredOptions stored = {};
    open_parser(command, own, &stored);
    int code;
    while ((code = poptGetNextOpt(command->parser)) > 0) {
        if (code == HELP) {
            poptPrintHelp(command->parser, stdout, 0);
            exit(0);
        }
        const struct poptOption *option = &stored.items[code - 1];
        char *given = poptGetOptArg(command->parser);
        const char *text = as_typed(command, given);
        free(given);
        if (is_integer_option(option))
            TRY(store_integer(command, option, text));
        else
            store_text(command, option, text);
    }
    if (code < -1)
        return usage_error(command, "%s: %s", as_typed(command, poptBadOption(command->parser, 0)),
                           poptStrerror(code));
    command->operand = as_typed(command, poptGetArg(command->parser));
    if (!command->operand)
        return usage_error(command, "%s needs a %s", command->subcommand->name, command->subcommand->operand);
    const char *second = strchr(command->subcommand->operand, ' ');
    if (second && !poptPeekArg(command->parser))
        return usage_error(command, "%s needs%s after %s", command->subcommand->name, second,
                           command->operand);
    command->second_operand = second ? as_typed(command, poptGetArg(command->parser)) : nullptr;
    if (poptPeekArg(command->parser))
        return usage_error(command, "unexpected argument '%s'",
                           as_typed(command, poptPeekArg(command->parser)));
    return check_shared(command);
}
