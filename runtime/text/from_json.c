/* tokenizer.json, the file of the tokenizers library. What would change the ids and is not done here is
 * refused. The post-processor is not read, because the plan says what begins a prompt. */
#include "runtime/text/tokenizer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static const char *string_field(const json_t *object, const char *key) {
    return span_of_json(json_object_get(object, key)).data;
}

static bool flag(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

static bool has_type(const json_t *object, const char *type) {
    return strcmp(string_field(object, "type"), type) == 0;
}

static Status refuse(const char *part, const char *name) {
    return FAIL(SINTER_UNSUPPORTED, "Sinter does not support the %s '%s'", part, name);
}

/* Calls `read` for a step, or for each step of a Sequence. */
static Status read_steps(Tokenizer *tokenizer, const json_t *step, const char *list_key,
                         Status (*read)(Tokenizer *, const json_t *)) {
    if (!json_is_object(step))
        return SINTER_OK;
    if (!has_type(step, "Sequence"))
        return read(tokenizer, step);
    const json_t *steps = json_object_get(step, list_key);
    for (size_t i = 0; i < json_array_size(steps); i++)
        TRY(read_steps(tokenizer, json_array_get(steps, i), list_key, read));
    return SINTER_OK;
}

static Status read_normaliser(Tokenizer *tokenizer, const json_t *step) {
    if (!has_type(step, "NFC"))
        return refuse("normalizer", string_field(step, "type"));
    tokenizer->normalises = true;
    return SINTER_OK;
}

static Status read_decoder(Tokenizer *, const json_t *step) {
    return has_type(step, "ByteLevel") ? SINTER_OK : refuse("decoder", string_field(step, "type"));
}

static Status read_split(Tokenizer *tokenizer, const json_t *step) {
    const char *behaviour = string_field(step, "behavior");
    const char *pattern = json_string_value(json_object_get(json_object_get(step, "pattern"), "Regex"));
    bool drops_gaps = strcmp(behaviour, "Removed") == 0 && flag(step, "invert");
    if (!drops_gaps && strcmp(behaviour, "Isolated") != 0)
        return refuse("Split behavior", behaviour);
    if (!pattern)
        return refuse("kind of Split pattern", "String");
    return splitter_add(tokenizer, pattern, (Splitter){.drops_gaps = drops_gaps});
}

static bool ends_in_bytes(const Tokenizer *tokenizer) {
    return tokenizer->splitters.count > 0 &&
           tokenizer->splitters.items[tokenizer->splitters.count - 1].is_byte_level;
}

static Status read_pre_tokenizer(Tokenizer *tokenizer, const json_t *step) {
    if (ends_in_bytes(tokenizer))
        return refuse("step after ByteLevel", string_field(step, "type"));
    if (has_type(step, "Split"))
        return read_split(tokenizer, step);
    if (has_type(step, "Digits"))
        return splitter_add(tokenizer, flag(step, "individual_digits") ? "\\p{N}" : "\\p{N}+", (Splitter){});
    if (!has_type(step, "ByteLevel"))
        return refuse("pre-tokenizer", string_field(step, "type"));
    bool splits = !json_is_false(json_object_get(step, "use_regex"));
    return splitter_add(tokenizer, splits ? byte_level_pattern : nullptr,
                        (Splitter){.adds_space = flag(step, "add_prefix_space"), .is_byte_level = true});
}

static Status check_model(const json_t *model) {
    static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};
    if (json_object_get(model, "type") && !has_type(model, "BPE"))
        return refuse("tokenizer model", string_field(model, "type"));
    if (!json_is_object(json_object_get(model, "vocab")) || !json_is_array(json_object_get(model, "merges")))
        return FAIL(SINTER_BAD_FILE, "it has no BPE model with a vocab and merges");
    for (int i = 0; i < COUNT_OF(affixes); i++)
        if (*string_field(model, affixes[i]))
            return refuse("BPE option", affixes[i]);
    if (json_number_value(json_object_get(model, "dropout")) != 0)
        return refuse("BPE option", "dropout");
    return flag(model, "byte_fallback") ? refuse("BPE option", "byte_fallback") : SINTER_OK;
}

static Status count_id(const json_t *id, const char *spelling, int64_t *token_count) {
    if (!json_is_integer(id) || json_integer_value(id) < 0 || json_integer_value(id) >= MOST_TOKENS)
        return FAIL(SINTER_BAD_FILE, "token '%s' has no id from 0 to %d", spelling, MOST_TOKENS - 1);
    *token_count = MAX(*token_count, json_integer_value(id) + 1);
    return SINTER_OK;
}

static Status read_added_token(Tokenizer *tokenizer, const json_t *token) {
    static const char *const lacking[] = {"lstrip", "rstrip", "single_word"};
    for (int i = 0; i < COUNT_OF(lacking); i++)
        if (flag(token, lacking[i]))
            TRY_AT(refuse("option", lacking[i]), "added token '%s'", string_field(token, "content"));
    int32_t id = (int32_t)json_integer_value(json_object_get(token, "id"));
    vocabulary_define(tokenizer, id, span_of_json(json_object_get(token, "content")),
                      flag(token, "special") ? TOKEN_SPECIAL : TOKEN_ADDED);
    return vocabulary_seek(tokenizer, id, flag(token, "normalized"));
}

static Status read_tokens(Tokenizer *tokenizer, json_t *vocab, const json_t *added, size_t merge_count) {
    const char *spelling;
    json_t *value;
    size_t index;
    int64_t token_count = 0;
    json_object_foreach (vocab, spelling, value)
        TRY(count_id(value, spelling, &token_count));
    json_array_foreach (added, index, value)
        TRY(count_id(json_object_get(value, "id"), string_field(value, "content"), &token_count));
    TRY(vocabulary_reserve(tokenizer, token_count, merge_count));
    json_object_foreach (vocab, spelling, value)
        vocabulary_define(tokenizer, (int32_t)json_integer_value(value), (Span){spelling, strlen(spelling)},
                          TOKEN_PLAIN);
    json_array_foreach (added, index, value)
        TRY(read_added_token(tokenizer, value));
    return SINTER_OK;
}

static Status read_merge(Tokenizer *tokenizer, const json_t *merge) {
    if (json_array_size(merge) != 2)
        return vocabulary_add_merge_line(tokenizer, span_of_json(merge));
    return vocabulary_add_merge(tokenizer, span_of_json(json_array_get(merge, 0)),
                                span_of_json(json_array_get(merge, 1)));
}

static Status read_model(Tokenizer *tokenizer, const json_t *model, const json_t *added) {
    const json_t *merges = json_object_get(model, "merges");
    tokenizer->ignores_merges = flag(model, "ignore_merges");
    TRY(read_tokens(tokenizer, json_object_get(model, "vocab"), added, json_array_size(merges)));
    for (size_t i = 0; i < json_array_size(merges); i++)
        TRY(read_merge(tokenizer, json_array_get(merges, i)));
    vocabulary_finish(tokenizer);
    for (int byte = 0; byte < COUNT_OF(tokenizer->byte_tokens); byte++)
        if (tokenizer->byte_tokens[byte] == NO_TOKEN && *string_field(model, "unk_token"))
            TRY_AT(refuse("BPE option", "unk_token"), "byte 0x%02x has no token", byte);
    return SINTER_OK;
}

/* Those that the settings list with an id past all of the file's, as when they were added by hand. */
static Status append_added_tokens(json_t *file, const json_t *settings) {
    json_t *added = json_object_get(file, "added_tokens"), *token;
    json_int_t first = (json_int_t)json_object_size(json_object_get(json_object_get(file, "model"), "vocab"));
    size_t index;
    json_array_foreach (added, index, token)
        first = MAX(first, MIN(json_integer_value(json_object_get(token, "id")), MOST_TOKENS) + 1);
    const char *key;
    json_object_foreach (json_object_get(settings, "added_tokens_decoder"), key, token) {
        json_int_t id = strtoll(key, nullptr, 10);
        if (id >= first && json_is_array(added) && json_is_object(token) &&
            (json_object_set_new(token, "id", json_integer(id)) || json_array_append(added, token)))
            return OUT_OF_MEMORY();
    }
    return SINTER_OK;
}

/* transformers lets tokenizer_config.json have the last word on these. */
static Status apply_settings(json_t *file, const json_t *settings) {
    json_t *step = json_object_get(file, "pre_tokenizer");
    json_t *adds_space = json_object_get(settings, "add_prefix_space");
    if (json_is_boolean(adds_space) && has_type(step, "ByteLevel") &&
        json_object_set(step, "add_prefix_space", adds_space))
        return OUT_OF_MEMORY();
    return append_added_tokens(file, settings);
}

Status tokenizer_from_json(Tokenizer *tokenizer, json_t *file, const json_t *settings) {
    const json_t *model = json_object_get(file, "model");
    TRY(check_model(model));
    TRY(apply_settings(file, settings));
    TRY(read_steps(tokenizer, json_object_get(file, "normalizer"), "normalizers", read_normaliser));
    TRY(read_steps(tokenizer, json_object_get(file, "pre_tokenizer"), "pretokenizers", read_pre_tokenizer));
    if (!ends_in_bytes(tokenizer))
        return FAIL(SINTER_UNSUPPORTED, "it has no ByteLevel pre-tokenizer; Sinter has only byte-level BPE");
    TRY(read_steps(tokenizer, json_object_get(file, "decoder"), "decoders", read_decoder));
    return read_model(tokenizer, model, json_object_get(file, "added_tokens"));
}
