#include "runtime/text/description.h"

#include "sinter_text.h"

#include <inttypes.h>
#include <string.h>

#define NOT_A_LANGUAGE_MODEL "the plan is not that of a language model"

Status description_read(const sinter_plan *plan, json_t **out_description) {
    json_error_t error;
    *out_description = json_loads(sinter_plan_metadata(plan), 0, &error);
    return *out_description ? SINTER_OK
                            : FAIL(SINTER_BAD_FILE, "the plan's metadata is not JSON: %s", error.text);
}

bool sinter_plan_has_chat(const sinter_plan *plan) {
    json_t *description;
    bool has_chat = description_read(plan, &description) == SINTER_OK &&
                    json_is_object(json_object_get(description, "chat"));
    json_decref(description);
    return has_chat;
}

int64_t sinter_plan_context_length(const sinter_plan *plan) {
    json_t *description;
    int64_t length = 0;
    if (description_read(plan, &description) == SINTER_OK)
        length = json_integer_value(json_object_get(description, "context_length"));
    json_decref(description);
    return length > 0 && length < INT32_MAX ? length : INT32_MAX;
}

Status description_entry(const sinter_plan *plan, const char *name, const sinter_entry **out_entry) {
    TRY_AT(sinter_plan_find_entry(plan, name, out_entry), NOT_A_LANGUAGE_MODEL);
    return SINTER_OK;
}

Status description_token_entry(const sinter_plan *plan, const char *name, const sinter_entry **out_entry) {
    TRY(description_entry(plan, name, out_entry));
    if ((*out_entry)->input_count != 1 || (*out_entry)->inputs[0].rank != 1)
        return FAIL(SINTER_INVALID, NOT_A_LANGUAGE_MODEL ": entry '%s' takes no row of tokens", name);
    return SINTER_OK;
}

Status description_vocabulary(const sinter_plan *plan, int64_t *out_size) {
    const sinter_entry *prefill;
    TRY(description_entry(plan, "prefill", &prefill));
    for (int i = 0; i < prefill->output_count; i++) {
        if (strcmp(prefill->outputs[i].name, "logits") == 0 && prefill->outputs[i].rank == 2) {
            *out_size = prefill->outputs[i].max_shape[1];
            return SINTER_OK;
        }
    }
    return FAIL(SINTER_INVALID, NOT_A_LANGUAGE_MODEL ": entry 'prefill' gives no rows of logits");
}

sinter_status sinter_check_prompt(const sinter_plan *plan, const int32_t *prompt, size_t count,
                                  int64_t position) {
    int64_t vocabulary = 0;
    TRY(description_vocabulary(plan, &vocabulary));
    if (!prompt || count == 0)
        return FAIL(SINTER_INVALID, "the prompt is empty, and the model needs a token to start from");
    int64_t room = sinter_plan_context_length(plan) - position;
    if ((int64_t)count > room)
        return FAIL(SINTER_FULL, "the prompt has %zu tokens, but the plan allows %" PRId64 "%s", count, room,
                    position ? " more" : "");
    for (size_t i = 0; i < count; i++)
        if (prompt[i] < 0 || prompt[i] >= vocabulary)
            return FAIL(SINTER_INVALID, "the prompt has token %d, but the model's ids run from 0 to %" PRId64,
                        prompt[i], vocabulary - 1);
    return SINTER_OK;
}
