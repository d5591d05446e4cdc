/* Generates batch products. For each group of tokens, the grid has the blocks of each part in turn. */
#include "codegen/batch_tiling.h"
#include "codegen/fused.h"

#include <inttypes.h>

/* How the blocks that split a run of rows add up their sums. */
static const char *write_split(Emitter *e, const Part *part, BatchTiling t, int64_t groups) {
    if (t.splits == 1 || e->lowering->target->hopper)
        return "ClusterSplit{}";
    int64_t runs = groups * batch_runs(part, t);
    Address partials =
        lowering_scratch(e->lowering, runs * t.splits * batch_results(part, t) * plain_bytes(TYPE_F32));
    const char *first = emit_pointer(e, partials);
    return arena_printf(e->arena, "ScratchSplit{%s, %s}", first,
                        emit_pointer(e, lowering_counters(e->lowering, runs)));
}

static void write_part(Emitter *e, const Part *part, BatchTiling t, int index, int64_t first_block,
                       Text *out) {
    const Node *product = part->results.items[0]->node;
    const TensorType *x = &product->operands[0]->type, *w = &product->operands[1]->type;
    int width = type_size(w, 0) % MAX_VECTOR ? 1 : MAX_VECTOR;
    const char *finish = arena_printf(e->arena, "finish%d", index);
    hook_vector_sinks(e, finish, part->sinks, width, part->results.items, part->results.count);
    const char *input = emit_pointer(e, address_inside(e, product->operands[0]->node));
    const char *weights = part_weights(e, part);
    text_printf(out,
                "        constexpr BatchPart part = {%" PRId64 ", %" PRId64 ", %d, %d, 0, %s};\n"
                "        batch_product<BatchTiling<%d, %d, %d, %d, %d>, %d%s>(\n"
                "            args.site, part, group, block - %" PRId64 ", %s, {%s}, %s,\n"
                "            [&](int64_t vector, const float *held) { hooks.%s(vector, held); });\n",
                type_size(w, 0), type_size(w, 1), t.splits, part->is_constant,
                emit_step_extent(e, live_tokens(x)), t.bands, t.slices, batch_tiles(part, t), t.tokens,
                t.stages, width, part_types(e, part), first_block, input, weights,
                write_split(e, part, t, ceil_div(type_rows(x), t.tokens)), finish);
}

Status generate_batch_product(Emitter *e) {
    const Target *target = e->lowering->target;
    Parts parts = find_parts(e);
    const TensorType *x = &parts_input(parts)->type;
    BatchTiling t = choose_batch_tiling(target, parts);
    e->outermost_is_live = true;

    Text branches = {.arena = e->arena};
    int64_t blocks = 0;
    for (int i = 0; i < parts.count; i++) {
        int64_t first_block = blocks;
        blocks += batch_runs(&parts.items[i], t) * t.splits;
        text_printf(&branches, "%sif (block < %" PRId64 ") {\n", i ? "    } else " : "    ", blocks);
        write_part(e, &parts.items[i], t, i, first_block, &branches);
    }
    const char *statements =
        arena_printf(e->arena,
                     "    release_next_kernel();\n"
                     "    int group = blockIdx.x / %" PRId64 ", block = blockIdx.x %% %" PRId64 ";\n"
                     "%s    }\n",
                     blocks, blocks, text_string(&branches));
    Grid grid = {blocks * ceil_div(type_rows(x), t.tokens), batch_threads(t), batch_shared_bytes(parts, t),
                 target->hopper ? t.splits : 0, RESIDES_SPREAD};

    emit_launch(e, (KernelSource){parts_kernel_name(e, parts, "batch"), "batch_product.cuh", statements, grid,
                                  batch_resident_blocks(target, parts, t), 0});
    return SINTER_OK;
}
