/* The generation loop. The latest token stays on the device, so step n + 1 needs nothing from the host and is
 * submitted before the host waits for step n:
 *
 *     device   prefill [sample] | decode [sample] | decode [sample] | ...
 *     host                        token 0           token 1           ... */
#include "runtime/text/description.h"
#include "sinter_text.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

enum { STEPS_IN_FLIGHT = 2, CALLS_PER_STEP = 2, MOST_STOP_TOKENS = 64 };
_Static_assert(SINTER_MAX_PENDING >= STEPS_IN_FLIGHT * CALLS_PER_STEP, "two steps must fit in the queue");

enum { TEMPERATURE, TOP_K, TOP_P, MIN_P, PENALTY, SETTING_COUNT };

typedef struct Loop {
    sinter_context *context;
    const sinter_request *request;
    const sinter_entry *prefill, *decode;
    const sinter_entry *sample, *remember; /* NULL if this request has no use for them */
    int64_t vocabulary, context_length;
    float settings[SETTING_COUNT];
    int32_t stop_tokens[MOST_STOP_TOKENS];
    int stop_count;

    int pending;                     /* calls */
    int32_t tokens[STEPS_IN_FLIGHT]; /* where steps deliver, in turn */
} Loop;

sinter_status sinter_check_sampling(const sinter_sampling *sampling) {
    const struct {
        const char *name;
        float value;
        bool is_share;
    } settings[] = {
        {"the temperature", sampling->temperature, false},
        {"top-k", (float)sampling->top_k, false},
        {"top-p", sampling->top_p, true},
        {"min-p", sampling->min_p, true},
        {"the repetition penalty", sampling->repetition_penalty, false},
    };
    for (int i = 0; i < SETTING_COUNT; i++)
        if (!isfinite(settings[i].value) || settings[i].value < 0 ||
            (settings[i].is_share && settings[i].value > 1))
            return FAIL(SINTER_INVALID, "%s must be %s, not %g", settings[i].name,
                        settings[i].is_share ? "from 0 to 1" : "finite and not negative", settings[i].value);
    return SINTER_OK;
}

static float one_if_off(float setting) {
    return setting == 0 ? 1 : setting;
}

static Status choose_sampler(Loop *loop, const sinter_plan *plan, int64_t short_list) {
    const sinter_sampling *sampling = &loop->request->sampling;
    TRY(sinter_check_sampling(sampling));
    int top_k = sampling->top_k < loop->vocabulary ? sampling->top_k : 0;
    if (sampling->temperature == 0)
        top_k = 1;
    loop->settings[TEMPERATURE] = sampling->temperature;
    loop->settings[TOP_K] = (float)top_k;
    loop->settings[TOP_P] = one_if_off(sampling->top_p);
    loop->settings[MIN_P] = sampling->min_p;
    loop->settings[PENALTY] = one_if_off(sampling->repetition_penalty);
    if (loop->settings[PENALTY] != 1)
        TRY(description_token_entry(plan, "remember", &loop->remember));
    else if (top_k == 1)
        return SINTER_OK;
    return description_entry(plan, top_k >= 1 && top_k <= short_list ? "sample" : "sample_all",
                             &loop->sample);
}

static Status add_stop_token(Loop *loop, int64_t token) {
    if (token < 0 || token >= loop->vocabulary)
        return SINTER_OK;
    if (loop->stop_count == MOST_STOP_TOKENS)
        return FAIL(SINTER_UNSUPPORTED, "the plan has more than %d stop tokens", MOST_STOP_TOKENS);
    loop->stop_tokens[loop->stop_count++] = (int32_t)token;
    return SINTER_OK;
}

static Status read_stop_tokens(Loop *loop, const json_t *description) {
    const sinter_tokenizer *tokenizer = loop->request->tokenizer;
    size_t index;
    const json_t *stop;
    json_array_foreach (json_object_get(description, "stop_tokens"), index, stop)
        if (json_is_integer(stop))
            TRY(add_stop_token(loop, json_integer_value(stop)));
    json_array_foreach (json_object_get(description, "stop_strings"), index, stop)
        if (tokenizer && json_is_string(stop))
            TRY(add_stop_token(loop, sinter_tokenizer_find(tokenizer, json_string_value(stop))));
    return SINTER_OK;
}

static Status prepare(Loop *loop, const sinter_plan *plan, const json_t *description) {
    TRY(description_vocabulary(plan, &loop->vocabulary));
    TRY(description_token_entry(plan, "prefill", &loop->prefill));
    TRY(description_entry(plan, "decode", &loop->decode));
    TRY(choose_sampler(loop, plan, json_integer_value(json_object_get(description, "sample_top_k"))));
    return loop->request->ignore_stop_tokens ? SINTER_OK : read_stop_tokens(loop, description);
}

static Status wait_until(Loop *loop, int still_pending) {
    while (loop->pending > still_pending) {
        loop->pending--;
        TRY(sinter_wait(loop->context));
    }
    return SINTER_OK;
}

/* `out_token` may be NULL. */
static Status submit(Loop *loop, sinter_call call, int token_count, int32_t *out_token) {
    sinter_sequence sequence = {loop->request->slot, token_count};
    sinter_tensor output = {.name = "token", .data = out_token, .bytes = sizeof *out_token};
    call.sequences = &sequence;
    call.sequence_count = 1;
    call.outputs = &output;
    call.output_count = out_token != NULL;
    TRY(wait_until(loop, SINTER_MAX_PENDING - 1));
    TRY(sinter_submit(loop->context, &call));
    loop->pending++;
    return SINTER_OK;
}

static sinter_tensor row_of(const char *name, sinter_type type, const void *data, size_t count) {
    return (sinter_tensor){name, type, 1, {(int64_t)count}, (void *)data, count * sizeof(int32_t)};
}

static Status submit_prompt(Loop *loop, const sinter_entry *entry, int32_t *out_token) {
    const sinter_request *request = loop->request;
    for (size_t done = 0, count; done < request->prompt_count; done += count) {
        count = MIN(request->prompt_count - done, (size_t)entry->inputs[0].max_shape[0]);
        sinter_tensor tokens = row_of("tokens", SINTER_I32, request->prompt + done, count);
        TRY(submit(loop, (sinter_call){.entry = entry, .inputs = &tokens, .input_count = 1}, (int)count,
                   done + count == request->prompt_count ? out_token : NULL));
    }
    return SINTER_OK;
}

static Status submit_step(Loop *loop, int64_t step) {
    int32_t *token = &loop->tokens[step % STEPS_IN_FLIGHT], *greedy_token = loop->sample ? NULL : token;
    if (step == 0)
        TRY(submit_prompt(loop, loop->prefill, greedy_token));
    else
        TRY(submit(loop, (sinter_call){.entry = loop->decode}, 1, greedy_token));
    if (!loop->sample)
        return SINTER_OK;
    sinter_tensor inputs[] = {row_of("settings", SINTER_F32, loop->settings, SETTING_COUNT),
                              row_of("seed", SINTER_I32, &loop->request->sampling.seed, 1)};
    return submit(loop, (sinter_call){.entry = loop->sample, .inputs = inputs, .input_count = 2}, 1, token);
}

static int64_t position(const Loop *loop) {
    return sinter_sequence_position(loop->context, loop->request->slot);
}

static bool is_stop_token(const Loop *loop, int32_t token) {
    for (int i = 0; i < loop->stop_count; i++)
        if (loop->stop_tokens[i] == token)
            return true;
    return false;
}

/* False, with the ending set, if the run ends with this token. */
static bool hand_over(const Loop *loop, int32_t token, sinter_outcome *outcome) {
    if (is_stop_token(loop, token)) {
        outcome->ending = SINTER_ENDED_BY_STOP_TOKEN;
        return false;
    }
    outcome->tokens++;
    if (!loop->request->on_token || loop->request->on_token(loop->request->user, token))
        return true;
    outcome->ending = SINTER_ENDED_BY_CALLBACK;
    return false;
}

static Status run_steps(Loop *loop, sinter_outcome *outcome) {
    if (loop->remember)
        TRY(submit_prompt(loop, loop->remember, NULL));
    if (loop->request->max_tokens == 0)
        return submit_prompt(loop, loop->prefill, NULL);
    TRY(submit_step(loop, 0));
    for (int64_t step = 0;; step++) {
        bool goes_on = step + 1 < loop->request->max_tokens;
        if (goes_on) {
            Status status = position(loop) < loop->context_length ? submit_step(loop, step + 1) : SINTER_FULL;
            goes_on = status != SINTER_FULL;
            if (goes_on)
                TRY(status);
            else
                outcome->ending = SINTER_ENDED_BY_CONTEXT;
        }
        int next_calls = loop->sample ? CALLS_PER_STEP : 1;
        TRY(wait_until(loop, goes_on ? next_calls : 0));
        if (!hand_over(loop, loop->tokens[step % STEPS_IN_FLIGHT], outcome) || !goes_on)
            return SINTER_OK;
    }
}

sinter_status sinter_generate(const sinter_plan *plan, sinter_context *context, const sinter_request *request,
                              sinter_outcome *out_outcome) {
    REQUIRE_NOT_NULL(plan && context && request);
    Loop loop = {.context = context, .request = request, .context_length = sinter_plan_context_length(plan)};
    if (position(&loop) < 0)
        return FAIL(SINTER_INVALID, "the context has no slot %d", request->slot);
    if (request->max_tokens < 0)
        return FAIL(SINTER_INVALID, "cannot generate %" PRId64 " tokens", request->max_tokens);
    TRY(sinter_check_prompt(plan, request->prompt, request->prompt_count, position(&loop)));
    json_t *description;
    TRY(description_read(plan, &description));
    Status status = prepare(&loop, plan, description);
    json_decref(description);
    sinter_outcome outcome = {0};
    if (status == SINTER_OK)
        status = run_steps(&loop, &outcome);
    while (loop.pending > 0) { /* even after a failure: they deliver into `loop` */
        Status waited = wait_until(&loop, 0);
        status = status == SINTER_OK ? waited : status;
    }
    if (out_outcome)
        *out_outcome = outcome;
    return status;
}
