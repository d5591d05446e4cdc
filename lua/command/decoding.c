#include "lua/command/decoding.h"

#include "runtime/text/description.h"

const char *skip_byte_order_mark(const char *text) {
    static const char mark[] = "\xef\xbb\xbf";
    return text && strncmp(text, mark, strlen(mark)) == 0 ? text + strlen(mark) : text;
}

static Status check_decoding(Command *command, const Decoding *decoding, long long seed) {
    if (decoding->count < 0 && decoding->count != NOT_GIVEN)
        return usage_error(command, "-n must not be negative");
    if (decoding->context_length < 1 && decoding->context_length != NOT_GIVEN)
        return usage_error(command, "--context must be at least 1");
    if (seed < 0 || seed > UINT32_MAX)
        return usage_error(command, "--seed must be from 0 to %u", UINT32_MAX);
    const sinter_sampling *sampling = &decoding->sampling;
    if (sampling->top_p == 0 || sampling->repetition_penalty == 0)
        return usage_error(command, "--top-p and --repetition-penalty must be above 0; 1 switches them off");
    if (sinter_check_sampling(sampling) != SINTER_OK)
        return usage_error(command, "%s", sinter_error_message());
    if (decoding->speculate && (sampling->temperature != 0 || sampling->repetition_penalty != 1))
        return usage_error(command,
                           "--speculate is for greedy decoding: no temperature or repetition penalty");
    return SINTER_OK;
}

Status parse_with_decoding(Command *command, const struct poptOption *own, Decoding *decoding) {
    sinter_sampling *sampling = &decoding->sampling;
    long long seed = 0;
    const struct poptOption shared[] = {
        {"system", 0, POPT_ARG_STRING, &decoding->system, 0, "the system message", "TEXT"},
        {"temperature", 0, POPT_ARG_FLOAT, &sampling->temperature, 0, "0 takes the likeliest token (0)", "T"},
        {"top-k", 0, POPT_ARG_INT, &sampling->top_k, 0, "draw from the K likeliest tokens", "K"},
        {"top-p", 0, POPT_ARG_FLOAT, &sampling->top_p, 0, "draw from the likeliest that add up to P", "P"},
        {"min-p", 0, POPT_ARG_FLOAT, &sampling->min_p, 0, "drop tokens below P times the likeliest", "P"},
        {"repetition-penalty", 0, POPT_ARG_FLOAT, &sampling->repetition_penalty, 0,
         "above 1, discourage tokens already seen", "R"},
        {"seed", 0, POPT_ARG_LONGLONG, &seed, 0, "the same seed gives the same text (0)", "N"},
        {"speculate", 0, POPT_ARG_NONE, &decoding->speculate, 0, "go faster where the text repeats itself",
         nullptr},
        POPT_TABLEEND,
    };
    LIST(struct poptOption) options = {};
    for (; own->longName; own++)
        LIST_PUSH(&command->arena, options, *own);
    for (int i = 0; i < COUNT_OF(shared); i++)
        LIST_PUSH(&command->arena, options, shared[i]);
    decoding->count = decoding->context_length = NOT_GIVEN;
    sampling->top_p = sampling->repetition_penalty = 1;
    TRY(command_parse(command, options.items));
    decoding->system = skip_byte_order_mark(decoding->system);
    sampling->seed = (uint32_t)seed;
    return check_decoding(command, decoding, seed);
}

static Status check_stands_alone(const json_t *description) {
    const char *encoder = json_string_value(json_object_get(description, "encoder"));
    if (json_object_get(description, "speech"))
        return FAIL(SINTER_INVALID, "it is a speech model, for `sinter transcribe`");
    return encoder ? FAIL(SINTER_INVALID, "its entry '%s' must run first, which takes a program", encoder)
                   : SINTER_OK;
}

Status open_language_model(Command *command) {
    json_t *description;
    int64_t vocabulary;
    TRY(command_open_plan(command));
    TRY(description_read(command->plan, &description));
    Status status = check_stands_alone(description);
    json_decref(description);
    TRY_AT(status != SINTER_OK ? status : description_vocabulary(command->plan, &vocabulary), "%s",
           command->operand);
    return SINTER_OK;
}
