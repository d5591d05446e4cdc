/* Plans attention: which kernel serves it, and the rows that a block takes. See docs/attention.md. */
#include "codegen/attention_parts.h"
#include "codegen/families.h"
#include "codegen/fused.h"
#include "passes/attention_kernels.h"
#include "passes/fusion.h"

enum { WARP_GROUP = 4 * WARP, WARPS = ATTENTION_THREADS / WARP, HALF_BYTES = 2, FEWEST_KEYS_PER_SPLIT = 64 };

static int head_size(const AttentionShape *shape) {
    return (int)larger(shape->key.size, shape->value.size);
}

/* Gives a block as many of the heads that share their keys as it can take. */
static void take_heads(AttentionShape *shape, int most) {
    for (shape->block_heads = most; shape->heads / shape->kv_heads % shape->block_heads;)
        shape->block_heads--;
}

static int block_rows(const AttentionShape *shape) {
    return shape->block_heads * shape->block_queries;
}

static void hook_finish(Emitter *e, const Node *node, int team) {
    e->two_steps = true;
    hook_row_sinks(e, "finish", sinks_of(e, node->results), type_rows(&node->results->type), team,
                   node->results);
}

/* ---- Kernels that split the context ---- */

static Grid split_contexts(Lowering *lowering, const Node *node, AttentionShape *shape,
                           AttentionScratch *out_scratch) {
    int64_t runs = most_runs(node, shape), spread = lowering->target->multiprocessors;
    if (shape->choice.lists || !shape->cached)
        spread = smaller(spread, runs * ceil_div(shape->choice.lists ? shape->choice.bound : shape->max_keys,
                                                 FEWEST_KEYS_PER_SPLIT));
    shape->spread = (int32_t)spread;
    int64_t floats = spread * block_rows(shape) * attention_partial_floats(shape->value.size);
    *out_scratch = (AttentionScratch){.partials = lowering_scratch(lowering, floats * (int64_t)sizeof(float)),
                                      .tickets = lowering_counters(lowering, spread / 2)};
    return (Grid){.blocks = larger(runs, spread), .threads = ATTENTION_THREADS, .residence = RESIDES_BESIDE};
}

Status lower_attention(Lowering *lowering) {
    AttentionShape shape;
    AttentionScratch scratch;
    TRY(describe_attention(lowering, lowering->node, &shape));
    Grid grid = split_contexts(lowering, lowering->node, &shape, &scratch);
    const char *function =
        head_size(&shape) <= WARP * ATTENTION_VECTOR ? "attention_narrow_heads" : "attention_wide_heads";
    PlainAttentionArguments *args = launch_plain_attention(lowering, function, grid, &shape);
    launch_bind(lowering, &args->buffers.partials, scratch.partials);
    launch_bind(lowering, &args->buffers.tickets, scratch.tickets);
    return SINTER_OK;
}

/* The arithmetic of such a kernel. */
typedef struct Core {
    const char *type, *header;
    int blocks_per_multiprocessor, shared_bytes;
} Core;

static bool is_half(const StoredHeads *stored) {
    return stored->aligned && plain_bytes(stored->type) == HALF_BYTES;
}

static Core f32_core(Emitter *e, const Node *node, AttentionShape *s) {
    int team = 4;
    while (team < WARP && team * ATTENTION_VECTOR < head_size(s))
        team *= 2;
    int chunks = (int)ceil_div(head_size(s), (int64_t)team * ATTENTION_VECTOR);
    /* Heads in one block share their loads, but with few queries the arithmetic's latency matters more. */
    bool few = most_runs(node, s) <= e->lowering->target->multiprocessors;
    take_heads(s, (int)smaller(ATTENTION_MAX_CHUNKS / chunks, few ? 2 : ATTENTION_MAX_CHUNKS));
    int keys = (int)larger(1, (is_half(&s->key) && is_half(&s->value) ? 8 : 4) * team / WARP / chunks);
    return (Core){arena_printf(e->arena, "F32Attention<%d, %d, %d, %d>", s->block_heads, team, chunks, keys),
                  "attention_f32.cuh", s->block_heads * chunks > 2 ? 1 : 2, 0};
}

static int slab_columns(const StoredHeads *stored, int slabs) {
    return (int)round_up(ceil_div(stored->size, slabs), 16);
}

/* A pipeline of kernels/attention_slabs.cuh. */
typedef struct Pipeline {
    const char *type;
    int shared_bytes, query_columns;
} Pipeline;

static Pipeline choose_pipeline(Emitter *e, const AttentionShape *s) {
    enum { MAX_KEY_COLUMNS = 96, COLUMN_BYTES = WARPS * ATTENTION_WARP_KEYS * HALF_BYTES };
    int slabs = 1; /* they must divide the warps */
    while (slab_columns(&s->value, slabs) > ATTENTION_SLAB || slab_columns(&s->key, slabs) > MAX_KEY_COLUMNS)
        slabs *= 2;
    const char *key_type = type_constant(e, s->key.type), *value_type = type_constant(e, s->value.type);
    int padded = ATTENTION_SLAB + ATTENTION_SLAB_PADDING;
    if (s->shares && is_half(&s->key) && s->value.size == slabs * ATTENTION_SLAB &&
        s->key.size == slabs * padded)
        return (Pipeline){arena_printf(e->arena, "LatentPipeline<%d, %s>", slabs, key_type),
                          2 * padded * COLUMN_BYTES, s->key.size};
    int keys = slab_columns(&s->key, slabs), values = slab_columns(&s->value, slabs);
    return (Pipeline){arena_printf(e->arena, "SeparatePipeline<%d, %s, %d, %s, %d>", slabs, key_type, keys,
                                   value_type, values),
                      (keys + values + 2 * ATTENTION_SLAB_PADDING) * COLUMN_BYTES,
                      slabs * (int)larger(keys, ATTENTION_SLAB)};
}

static Core tensor_core(Emitter *e, AttentionShape *s) {
    Pipeline pipeline = choose_pipeline(e, s);
    /* Each row has its query and its sums in shared memory, and the new key and value have rows like a
     * query's. */
    int64_t floats =
        (spread_shared_bytes(e->lowering->target) - pipeline.shared_bytes) / (int64_t)sizeof(float);
    int rows = (int)smaller((floats - 2 * (int64_t)pipeline.query_columns) /
                                (pipeline.query_columns + WARPS * ATTENTION_SLAB),
                            ATTENTION_SPLIT_ROWS);
    take_heads(s, rows);
    if (!s->appends && !s->choice.lists)
        s->block_queries = (int32_t)smaller(rows / s->block_heads, s->max_queries);
    return (Core){arena_printf(e->arena, "TensorAttention<%d, %s>", block_rows(s), pipeline.type),
                  "attention_tensor.cuh", 2, pipeline.shared_bytes};
}

static void generate_split(Emitter *e, const Node *node, AttentionShape *shape, Core core) {
    AttentionScratch scratch;
    Grid grid = split_contexts(e->lowering, node, shape, &scratch);
    grid.shared_bytes = core.shared_bytes;
    hook_row_source(e, "query", node->operands[ATTENTION_Q], WARP);
    hook_row_source(e, "key", shape->appends ? node->operands[ATTENTION_K]->node->operands[0] : nullptr,
                    WARP);
    hook_row_source(
        e, "value",
        shape->appends && !shape->shares ? node->operands[ATTENTION_V]->node->operands[0] : nullptr, WARP);
    hook_finish(e, node, WARP);
    const char *statements =
        arena_printf(e->arena, "%s    split_attention<%s>(args.site, shape, buffers, hooks);\n",
                     declare_attention(e, node, shape, scratch), core.type);
    emit_launch(e, (KernelSource){"attention_split", core.header, statements, grid,
                                  core.blocks_per_multiprocessor, 0});
}

/* ---- Wide kernels ---- */

enum { LATENT_SHARERS = 2 };

typedef struct WideKernel {
    const char *function, *header;
    int rows, threads, tiles, blocks_per_multiprocessor;
} WideKernel;

static bool is_latent(const AttentionShape *shape) {
    return head_size(shape) > ATTENTION_MAX_TENSOR_HEAD;
}

/* Only Hopper has the shared memory for latent heads, whose values two groups share out in whole slabs. */
static bool can_be_wide(const Target *target, const AttentionShape *shape) {
    return !is_latent(shape) ||
           (target->hopper && shape->value.size % (LATENT_SHARERS * ATTENTION_SLAB) == 0);
}

/* With so little work, latency counts. The kernel for other cards starts sooner, and fits beside its
 * neighbours. */
static bool is_brief(const AttentionShape *s) {
    return !s->cached && s->max_keys <= 2 * PAGE_TOKENS && head_size(s) <= ATTENTION_SLAB;
}

/* With small heads the softmax takes as long as the products, and four groups fill the gaps in both better
 * than two. They leave too few registers for a mask. */
static bool suits_four_groups(const Target *target, const Node *node, const AttentionShape *s) {
    int64_t blocks = type_rows(&node->results->type) / 4 / ATTENTION_GROUP_ROWS;
    return head_size(s) <= ATTENTION_SLAB && !s->choice.bound && 2 * blocks > target->multiprocessors;
}

static WideKernel wide_kernel(Emitter *e, const Node *node, const AttentionShape *s) {
    const Target *target = e->lowering->target;
    int sharers = is_latent(s) ? LATENT_SHARERS : 1;
    const char *heads = arena_printf(e->arena, "WideHeads<%s, %d, %s, %d, %d>", type_constant(e, s->key.type),
                                     s->key.size, type_constant(e, s->value.type), s->value.size, sharers);
    if (!target->hopper || is_brief(s))
        return (WideKernel){.function = arena_printf(e->arena, "mma_attention<%s>", heads),
                            .header = "attention_mma.cuh",
                            .rows = ATTENTION_GROUP_ROWS,
                            .threads = WARP_GROUP,
                            .tiles = 3,
                            .blocks_per_multiprocessor = 2};
    int groups = suits_four_groups(target, node, s) ? 4 : 2, slots = is_latent(s) ? 2 : groups == 4 ? 8 : 5;
    return (WideKernel){.function =
                            arena_printf(e->arena, "wgmma_attention<%s, %d, %d>", heads, groups, slots),
                        .header = "attention_wgmma.cuh",
                        .rows = groups / sharers * ATTENTION_GROUP_ROWS,
                        .threads = (groups + 1) * WARP_GROUP,
                        .tiles = groups / sharers + slots,
                        .blocks_per_multiprocessor = 1};
}

/* Whether a block has so little of the mask or list that reading it costs less than a launch. */
static bool surveys_itself(const AttentionShape *s) {
    enum { MOST_ELEMENTS = 128 * 128 };
    const AttentionChoice *c = &s->choice;
    int64_t rows = (int64_t)(c->by_head ? s->block_heads : 1) * (c->by_query ? s->block_queries : 1);
    return c->bound && c->bound <= ATTENTION_OWN_SURVEYS * PAGE_TOKENS && rows * c->bound <= MOST_ELEMENTS;
}

static Address launch_survey(Emitter *e, const Node *node, const AttentionShape *shape) {
    enum { MOST_SHARES = 8 };
    int64_t runs = most_runs(node, shape) / attention_runs_alike(shape),
            pages = ceil_div(shape->choice.bound, PAGE_TOKENS);
    int shares = (int)smaller(ceil_div(pages, WARPS), MOST_SHARES);
    AttentionScratch scratch = {
        .surveys = lowering_scratch(e->lowering, runs * pages * (int64_t)sizeof(PageSurvey))};
    const char *statements =
        arena_printf(e->arena, "%s    survey_attention<%d>(args.site, shape, buffers, hooks);\n",
                     declare_attention(e, node, shape, scratch), shares);
    emit_launch(e, (KernelSource){"attention_survey",
                                  "attention_survey.cuh",
                                  statements,
                                  {.blocks = runs * shares, .threads = ATTENTION_THREADS},
                                  2,
                                  0});
    return scratch.surveys;
}

static void generate_wide(Emitter *e, const Node *node, AttentionShape *shape) {
    enum { MOST_HEADS = 16 }; /* so that a number which does not divide the rows leaves few of them unused */
    WideKernel kernel = wide_kernel(e, node, shape);
    take_heads(shape, shape->choice.lists ? kernel.rows : MOST_HEADS);
    shape->block_queries = shape->choice.lists ? 1 : kernel.rows / shape->block_heads;
    AttentionScratch scratch = {};
    if (shape->choice.bound && !surveys_itself(shape))
        scratch.surveys = launch_survey(e, node, shape);
    int64_t tile_bytes = round_up(head_size(shape), ATTENTION_SLAB) * ATTENTION_GROUP_ROWS * HALF_BYTES;
    Grid grid = {.blocks = most_runs(node, shape),
                 .threads = kernel.threads,
                 .shared_bytes = kernel.tiles * tile_bytes,
                 .residence = is_brief(shape) ? RESIDES_BESIDE : RESIDES_ANYHOW};
    hook_address(e, "queries", node->operands[ATTENTION_Q]);
    hook_finish(e, node, ATTENTION_FINISH_TEAM);
    const char *statements =
        arena_printf(e->arena,
                     "%s    with_wide_run<%d>(args.site, shape, buffers, hooks, [&](const PageWalk &walk) {\n"
                     "        %s(walk, hooks);\n"
                     "    });\n",
                     declare_attention(e, node, shape, scratch), surveys_itself(shape), kernel.function);
    emit_launch(e, (KernelSource){"attention_wide", kernel.header, statements, grid,
                                  kernel.blocks_per_multiprocessor, 0});
}

Status generate_attention(Emitter *e) {
    const Node *node = body_find(e->lowering->node, OP_ATTENTION);
    AttentionShape shape;
    TRY(describe_attention(e->lowering, node, &shape));
    hook_attended(e, node, &shape);
    AttentionKernel kernel = attention_kernel(node);
    if (kernel == ATTENTION_WIDE && can_be_wide(e->lowering->target, &shape))
        generate_wide(e, node, &shape);
    else
        generate_split(e, node, &shape,
                       kernel == ATTENTION_SPLIT_F32 ? f32_core(e, node, &shape) : tensor_core(e, &shape));
    return SINTER_OK;
}
