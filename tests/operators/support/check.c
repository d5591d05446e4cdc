#include "tests/operators/support/check.h"

#include "codegen/compile.h"
#include "ir/text.h"
#include "tests/operators/support/compare.h"
#include "tests/operators/support/reference.h"

typedef struct Check {
    CaseText text;
    const CheckOptions *options;
    Arena arena;
    Case c;
    Ports *inputs, *wanted; /* by call */
    /* Held here, so that one function frees them after any failure: */
    Workers *workers;
    Checkpoint *checkpoint;
    Module *module;
    Plan *plan;
    sinter_model *model;
    sinter_context *context;
} Check;

static void close_device(Check *check) {
    sinter_context_close(check->context);
    sinter_model_free(check->model);
    check->context = NULL;
    check->model = NULL;
}

static void close_route(Check *check) {
    close_device(check);
    sinter_plan_close(check->plan);
    module_free(check->module);
    check->plan = NULL;
    check->module = NULL;
}

static Status judge_call(const Check *check, const Call *call, Status status, Ports outputs) {
    if (call->fails && status == SINTER_OK)
        return FAIL(SINTER_INTERNAL, "the call should have failed");
    if (call->fails && status == SINTER_INVALID)
        return SINTER_OK;
    TRY(status);
    return compare_expectations(&check->c, call, outputs);
}

static Status run_reference(Check *check, Weights weights) {
    const Case *c = &check->c;
    TRY(workers_start(case_is_large(check->text) ? 0 : 1, &check->workers));
    Reference *reference = reference_open(c, weights, check->workers);
    check->inputs = NEW(c->arena, Ports, c->calls.count);
    check->wanted = NEW(c->arena, Ports, c->calls.count);
    for (int i = 0; i < c->calls.count; i++) {
        const Call *call = &c->calls.items[i];
        if (call->entry) {
            check->inputs[i] = make_inputs(c, call);
            check->wanted[i] = make_outputs(c, call);
        }
        Status status = reference_call(reference, call, check->inputs[i], check->wanted[i]);
        TRY_AT(judge_call(check, call, status, check->wanted[i]), "call %d", i + 1);
    }
    return SINTER_OK;
}

/* Leaves the call's outputs in `outputs[index]`. */
static Status run_call(const Check *check, int index, Ports *outputs) {
    const Call *call = &check->c.calls.items[index];
    if (call->kind == CALL_RESET) {
        for (int i = 0; i < call->sequences.count; i++)
            TRY(sinter_sequence_reset(check->context, call->sequences.items[i].slot));
        return SINTER_OK;
    }
    Ports got = outputs[index] = make_outputs(&check->c, call);
    sinter_call request = {.inputs = check->inputs[index].items,
                           .input_count = check->inputs[index].count,
                           .outputs = got.items,
                           .output_count = got.count,
                           .sequences = call->sequences.items,
                           .sequence_count = call->lists_sequences ? call->sequences.count : 0};
    TRY(sinter_plan_find_entry(check->plan, call->entry->name, &request.entry));
    TRY(judge_call(check, call, sinter_run(check->context, &request), got));
    if (call->kind == CALL_POISON || call->fails)
        return SINTER_OK;
    TRY(compare_outputs(&check->c, got, check->wanted[index]));
    return call->twin == index ? SINTER_OK : compare_bits(got, outputs[call->twin]);
}

static Status run_on(Check *check, sinter_device device) {
    const Case *c = &check->c;
    sinter_model_options options = {.device = device};
    TRY(sinter_model_load(check->plan, check->checkpoint, &options, &check->model));
    TRY(sinter_context_open(check->model, &c->context, &check->context));
    Ports *outputs = NEW(c->arena, Ports, c->calls.count);
    for (int i = 0; i < c->calls.count; i++)
        TRY_AT(run_call(check, i, outputs), "call %d", i + 1);
    close_device(check);
    return SINTER_OK;
}

static Status check_ceiling(const Plan *plan, int64_t ceiling) {
    int64_t widest = plan->load.arena_bytes;
    for (int i = 0; i < plan->programs.count; i++)
        widest = larger(widest, plan->programs.items[i].arena_bytes);
    int64_t bytes = plan->constants_bytes + widest;
    if (ceiling && bytes > ceiling)
        return FAIL(SINTER_INTERNAL, "the plan needs %lld MiB, over the ceiling of %lld",
                    (long long)ceil_div(bytes, 1 << 20), (long long)(ceiling >> 20));
    return SINTER_OK;
}

/* Large cases are there for the kernels, so a GPU run spares them the CPU device. */
static Status run_route(Check *check, Route route) {
    CompileOptions options = {
        .target = check->options->target,
        .passes = {.no_fusion = route == ROUTE_PLAIN, .scratch_budget = check->c.scratch_budget},
        .serial_launches = check->options->serial_launches};
    TRY(module_parse("case", check->c.ir, strlen(check->c.ir), &check->module));
    TRY_AT(compile(check->module, &options, &check->plan), "compiling");
    TRY(check_ceiling(check->plan, check->c.memory_ceiling));
    bool gpu = options.target->architecture;
    if (!gpu || !case_is_large(check->text))
        TRY_AT(run_on(check, SINTER_DEVICE_CPU), "cpu");
    if (gpu)
        TRY_AT(run_on(check, SINTER_DEVICE_CUDA), "cuda");
    close_route(check);
    return SINTER_OK;
}

static Status run_every_way(void *argument) {
    Check *check = argument;
    const CheckOptions *options = check->options;
    TRY(case_parse(&check->arena, check->text, &check->c));
    Weights weights = make_weights(&check->c);
    TRY_AT(run_reference(check, weights), "reference");
    if (weights.count) {
        TRY(gguf_write(&check->arena, weights, options->weights_path));
        TRY(sinter_checkpoint_open(options->weights_path, &check->checkpoint));
    }
    if (options->routes & ROUTE_PLAIN)
        TRY_AT(run_route(check, ROUTE_PLAIN), "plain");
    if (options->routes & ROUTE_FUSED)
        TRY_AT(run_route(check, ROUTE_FUSED), "fused");
    return SINTER_OK;
}

Status check_case(CaseText text, const CheckOptions *options) {
    Check check = {.text = text, .options = options};
    Status status = arena_guard(run_every_way, &check);
    close_route(&check);
    sinter_checkpoint_close(check.checkpoint);
    workers_stop(check.workers);
    module_free(check.c.module);
    arena_free(&check.arena);
    return status;
}
