/* Generates tall products. The grid has the runs of rows of each part in turn. The groups of tokens of one
 * run are neighbours, so that they meet its weights in the cache. */
#include "codegen/fused.h"
#include "codegen/product_parts.h"
#include "kernels/tall.h"

#include <inttypes.h>

enum { MOST_SPLITS = 8, MOST_WEIGHTS = 6 /* whose maps fit a launch's arguments */ };

bool suits_tall_product(Emitter *e) {
    Parts parts = find_parts(e);
    bool suits = e->lowering->target->hopper && type_rows(&parts_input(parts)->type) >= TALL_NARROWEST;
    int weights = 0;
    for (const Part *part = parts.items; part < parts.items + parts.count; part++)
        for (int i = 0; i < part->results.count; i++)
            suits &= i < 2 && ++weights <= MOST_WEIGHTS && weight_type(part->results.items[i])->packed;
    return suits;
}

/* A block's warp groups, and how many blocks share its columns. */
typedef struct Tiling {
    int groups, splits;
} Tiling;

static int block_rows(const Part *part, Tiling t) {
    return t.groups * TALL_GROUP_ROWS / part->results.count;
}

static int64_t part_runs(const Part *part, Tiling t) {
    return ceil_div(type_size(weight_type(part->results.items[0]), 0), block_rows(part, t));
}

static int64_t span_count(const TensorType *x) {
    return ceil_div(type_size(x, -1), TALL_SPAN);
}

/* A rough count. A cluster stays within one part of the card, so large ones leave some multiprocessors idle.
 */
static int64_t launch_cycles(const Target *target, Parts parts, Tiling t) {
    enum { SPAN = 450, GROUP_SPAN = 900, BLOCK = 6000, CLUSTER = 3000 };
    const TensorType *x = &parts_input(parts)->type;
    int64_t clusters = 0, usable = t.splits > 2 ? target->multiprocessors * 10 / 11 : target->multiprocessors;
    for (int i = 0; i < parts.count; i++)
        clusters += part_runs(&parts.items[i], t) * ceil_div(type_rows(x), TALL_TOKENS);
    return ceil_div(clusters, usable / t.splits) *
           (ceil_div(span_count(x), t.splits) * (SPAN + t.groups * GROUP_SPAN) + BLOCK +
            (t.splits > 1 ? CLUSTER : 0));
}

static Tiling choose_tiling(const Target *target, Parts parts) {
    Tiling best = {TALL_MOST_GROUPS, 1};
    for (Tiling t = best; t.groups >= 2; t.groups--)
        for (t.splits = 1; t.splits <= smaller(MOST_SPLITS, span_count(&parts_input(parts)->type));
             t.splits++)
            if (launch_cycles(target, parts, t) < launch_cycles(target, parts, best))
                best = t;
    return best;
}

static Address arrange_tiles(Emitter *e, const Value *x) {
    static const char source[] =
        "#include \"kernels/tall_tiles.cuh\"\n\n"
        "extern \"C\" __global__ void arrange_tokens(const __grid_constant__ ArrangeArguments a) {\n"
        "    arrange_tiles(a);\n"
        "}\n";
    int64_t tokens = type_rows(&x->type), rounds = span_count(&x->type) * (TALL_SPAN / TALL_ROUND);
    Address tiles = lowering_scratch(e->lowering, ceil_div(tokens, TALL_TOKENS) * rounds * TALL_TILE_BYTES);
    Grid grid = {.blocks = ceil_div(tokens, ARRANGE_TOKENS) * rounds,
                 .threads = ARRANGE_THREADS,
                 .residence = RESIDES_BESIDE};
    ArrangeArguments *a = launch_generated(e->lowering, source, "arrange_tokens", grid, sizeof *a);
    launch_bind(e->lowering, &a->x, address_inside(e, x->node));
    launch_bind(e->lowering, &a->tiles, tiles);
    a->tokens = live_tokens(&x->type);
    a->columns = (int32_t)type_size(&x->type, -1);
    a->rounds = (int32_t)rounds;
    return tiles;
}

/* An initialiser of PlaneMaps for each weight. */
static const char *write_maps(Emitter *e, const Part *part, Tiling t) {
    Text maps = {.arena = e->arena};
    for (int i = 0; i < part->results.count; i++) {
        const Value *w = part->results.items[i]->node->operands[1];
        for (int plane = 0; plane < PLANE_COUNT; plane++) {
            int bytes = (int)smaller(staged_plane_bytes(w->type.element, plane), 128);
            text_printf(&maps, "%s%s",
                        plane ? ", "
                        : i   ? ", {{"
                              : "{{",
                        bytes ? emit_weight_map(e, w, block_rows(part, t), bytes) : "nullptr");
        }
        text_printf(&maps, "}}");
    }
    return text_string(&maps);
}

static void write_part(Emitter *e, const Part *part, Tiling t, int index, int64_t first_block, Address tiles,
                       Text *out) {
    const Node *product = part->results.items[0]->node;
    const TensorType *x = &product->operands[0]->type, *w = &product->operands[1]->type;
    int width = type_size(w, 0) % MAX_VECTOR ? 1 : MAX_VECTOR;
    const char *finish = arena_printf(e->arena, "finish%d", index), *input = emit_pointer(e, tiles);
    hook_vector_sinks(e, finish, part->sinks, width, part->results.items, part->results.count);
    text_printf(out,
                "        constexpr BatchPart part = {%" PRId64 ", %d, %s};\n"
                "        tall_product<%d, %d, %" PRId64 ", %d%s>(\n"
                "            args.site, part, group, block - %" PRId64 ", %s, {%s},\n"
                "            [&](int64_t vector) { return hooks.%s(vector); });\n",
                type_size(w, 0), part->is_constant, emit_step_extent(e, live_tokens(x)), t.groups, t.splits,
                type_size(w, 1), width, part_types(e, part), first_block, input, write_maps(e, part, t),
                finish);
}

Status generate_tall_product(Emitter *e) {
    Parts parts = find_parts(e);
    const Value *x = parts_input(parts);
    Tiling t = choose_tiling(e->lowering->target, parts);
    Address tiles = arrange_tiles(e, x);
    e->outermost_is_live = e->two_steps = true;

    Text branches = {.arena = e->arena};
    int64_t blocks = 0;
    for (int i = 0; i < parts.count; i++) {
        int64_t first_block = blocks;
        blocks += part_runs(&parts.items[i], t) * t.splits;
        text_printf(&branches, "%sif (block < %" PRId64 ") {\n", i ? "    } else " : "    ", blocks);
        write_part(e, &parts.items[i], t, i, first_block, tiles, &branches);
    }
    int64_t groups = ceil_div(type_rows(&x->type), TALL_TOKENS);
    const char *statements =
        arena_printf(e->arena,
                     "    release_next_kernel();\n"
                     "    constexpr int SPLITS = %d, GROUPS = %" PRId64 ";\n"
                     "    int cluster = blockIdx.x / SPLITS, group = cluster %% GROUPS;\n"
                     "    int block = cluster / GROUPS * SPLITS + blockIdx.x %% SPLITS;\n"
                     "%s    }\n",
                     t.splits, groups, text_string(&branches));
    Grid grid = {blocks * groups, (t.groups + 1) * 128, TALL_SHARED_BYTES, t.splits, RESIDES_BESIDE};
    emit_launch(
        e, (KernelSource){parts_kernel_name(e, parts, "tall"), "tall_product.cuh", statements, grid, 1, 0});
    return SINTER_OK;
}
