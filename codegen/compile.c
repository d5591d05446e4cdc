#include "codegen/compile.h"

#include "codegen/program.h"

typedef struct Compilation {
    Module *module;
    const CompileOptions *options;
    Plan *plan;
    Arena arena;
} Compilation;

static Status generate_code(Compilation *compilation) {
    const Module *module = compilation->module;
    Plan *plan = compilation->plan;
    Units units = {.plan = plan, .options = compilation->options, .arena = &compilation->arena};
    if (module->load)
        TRY(lower_program(&units, module->load, &plan->load, lower_node));
    for (int i = 0; i < module->entries.count; i++)
        TRY(lower_program(&units, module->entries.items[i], &plan->programs.items[i], lower_node));
    return units_compile(&units);
}

static Status make_plan(void *argument) {
    Compilation *compilation = argument;
    const CompileOptions *options = compilation->options;
    TRY(passes_run_all(compilation->module, &options->passes));
    TRY(plan_from_module(compilation->module, &compilation->plan));
    Plan *plan = compilation->plan;
    plan->target = arena_printf(&plan->arena, "%s", options->target->name);
    if (options->checkpoint)
        plan->checkpoint = arena_printf(&plan->arena, "%s", options->checkpoint);
    if (options->target->architecture)
        TRY(generate_code(compilation));
    return plan_finish(plan);
}

Status compile(Module *module, const CompileOptions *options, Plan **out_plan) {
    Compilation compilation = {.module = module, .options = options};
    Status status = arena_guard(make_plan, &compilation);
    arena_free(&compilation.arena);
    if (status != SINTER_OK) {
        sinter_plan_close(compilation.plan);
        compilation.plan = NULL;
    }
    *out_plan = compilation.plan;
    return status;
}
