/* A context's CUDA graphs: one for each bucket and notch. The plan bounds their number, so none is evicted
 * and none is captured twice. */
#include "runtime/cuda/device.h"
#include "runtime/timing.h"

struct BucketGraphs {
    int first_notch, last_notch; /* that its runs can reach */
    CUgraphExec by_notch[NOTCHES + 1];
};

static int notch_at_bounds(const Program *program, bool widest) {
    Step step = {0};
    for (int i = 0; i < MAX_DIMS; i++)
        if (program->dims[i])
            step.dims[i] = (int32_t)(widest ? program->dims[i]->max : program->dims[i]->min);
    return program_notch(program, &step);
}

Status graphs_open(Graphs *graphs, Context *context) {
    const Plan *plan = context->model->plan;
    int64_t most_launches = 0;
    graphs->context = context;
    graphs->buckets = NEW(&context->arena, BucketGraphs, plan->programs.count);
    for (int i = 0; i < plan->programs.count; i++) {
        const Program *program = &plan->programs.items[i];
        most_launches = larger(most_launches, program->launches.count);
        graphs->buckets[i].first_notch = notch_at_bounds(program, false);
        graphs->buckets[i].last_notch = notch_at_bounds(program, true);
    }
    graphs->handles = NEW(&context->arena, Handle, most_launches);
    return CUDA(cuStreamCreate, &graphs->stream, CU_STREAM_NON_BLOCKING);
}

void graphs_close(Graphs *graphs) {
    stream_close(graphs->stream);
    for (int i = 0; graphs->buckets && i < graphs->context->model->plan->programs.count; i++)
        for (int notch = 0; notch <= NOTCHES; notch++)
            if (graphs->buckets[i].by_notch[notch])
                driver.cuGraphExecDestroy(graphs->buckets[i].by_notch[notch]);
}

static BucketGraphs *bucket_of(const Graphs *graphs, const Program *program) {
    return &graphs->buckets[program - graphs->context->model->plan->programs.items];
}

Launcher graphs_launcher(const Graphs *graphs, const Program *program, CUstream stream) {
    const Context *context = graphs->context;
    const BucketGraphs *bucket = bucket_of(graphs, program);
    int notch = bucket->first_notch == bucket->last_notch ? bucket->first_notch
                                                          : program_notch(program, &context->step);
    return (Launcher){context->model, program, &context->regions, stream, graphs->handles, notch};
}

static Status find_graph(const Graphs *graphs, const Launcher *launcher, CUgraphExec *out_graph) {
    CUgraphExec *graph = &bucket_of(graphs, launcher->program)->by_notch[launcher->notch];
    if (!*graph) {
        double began = seconds_now();
        TRY(launcher_prepare(launcher));
        TRY(launcher_capture(launcher, graph));
        model_log(launcher->model, "captured a graph of %d launches for entry '%s' in %.1f ms",
                  launcher->program->launches.count, launcher->program->name, 1e3 * (seconds_now() - began));
    }
    *out_graph = *graph;
    return SINTER_OK;
}

Status graphs_launch(const Graphs *graphs, const Program *program, CUstream stream) {
    if (!program->launches.count)
        return SINTER_OK;
    Launcher launcher = graphs_launcher(graphs, program, graphs->stream);
    CUgraphExec graph;
    TRY(find_graph(graphs, &launcher, &graph));
    return CUDA(cuGraphLaunch, graph, stream);
}

Status graphs_make_all(const Graphs *graphs, CUstream stream) {
    const Plan *plan = graphs->context->model->plan;
    for (int i = 0; i < plan->programs.count; i++) {
        Launcher launcher = graphs_launcher(graphs, &plan->programs.items[i], graphs->stream);
        if (!launcher.program->launches.count)
            continue;
        for (launcher.notch = graphs->buckets[i].first_notch; launcher.notch <= graphs->buckets[i].last_notch;
             launcher.notch++) {
            CUgraphExec graph;
            TRY(find_graph(graphs, &launcher, &graph));
            TRY(CUDA(cuGraphUpload, graph, stream));
        }
    }
    return CUDA(cuStreamSynchronize, stream);
}
