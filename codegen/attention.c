/* Plans attention for a few queries: the heads that a block takes, and how many blocks share a context. */
#include "kernels/attention.h"
#include "codegen/families.h"
#include "codegen/fused.h"
#include "passes/fusion.h"

enum { WARP = 32, MAX_SPLITS = 64, FEWEST_KEYS_PER_SPLIT = 64 };

typedef struct Layout {
    AttentionShape shape;
    int heads;      /* for each block */
    int64_t groups; /* of those, over all queries */
} Layout;

static ElementType stored_type(const Value *value) {
    return value->type.cache ? value->type.cache->type.element : value->type.element;
}

static int head_size(const AttentionShape *shape) {
    return (int)larger(shape->key_size, shape->value_size);
}

static Status describe(const Node *node, AttentionShape *out_shape) {
    const TensorType *q = &node->operands[0]->type, *k = &node->operands[1]->type;
    *out_shape = (AttentionShape){.heads = (int32_t)type_size(q, -2),
                                  .kv_heads = (int32_t)type_size(k, -2),
                                  .key_size = (int32_t)type_size(q, -1),
                                  .value_size = (int32_t)type_size(&node->results->type, -1),
                                  .key_type = (int32_t)stored_type(node->operands[1]),
                                  .value_type = (int32_t)stored_type(node->operands[2]),
                                  .max_queries = (int32_t)type_size(q, -3),
                                  .max_keys = (int32_t)type_size(k, -3),
                                  .causal = node->attr.causal,
                                  .window = node->attr.window,
                                  .cached = k->cache != NULL,
                                  .scale = (float)node->attr.scale,
                                  .queries = extent_for_step(q->shape[q->rank - 3]),
                                  .keys = extent_for_step(k->shape[k->rank - 3])};
    if (head_size(out_shape) > ATTENTION_MAX_HEAD)
        return FAIL(SINTER_UNSUPPORTED, "on a GPU a head has at most %d elements", ATTENTION_MAX_HEAD);
    return SINTER_OK;
}

/* Splits contexts until the card is full. */
static void lay_out(const Lowering *lowering, const Node *node, int heads, Layout *layout) {
    AttentionShape *shape = &layout->shape;
    layout->heads = heads;
    layout->groups = type_rows(&node->results->type) / heads;
    int64_t most =
        shape->cached ? MAX_SPLITS : smaller(MAX_SPLITS, ceil_div(shape->max_keys, FEWEST_KEYS_PER_SPLIT));
    shape->splits = (int32_t)smaller(most, ceil_div(lowering->target->multiprocessors, layout->groups));
}

static Address partials(Lowering *lowering, const Layout *layout) {
    const AttentionShape *shape = &layout->shape;
    int64_t rows = shape->splits > 1 ? layout->groups * layout->heads * shape->splits : 0;
    return lowering_scratch(lowering, rows * (shape->value_size + 2) * (int64_t)sizeof(float));
}

static Address tickets(Lowering *lowering, const Layout *layout) {
    return lowering_counters(lowering, layout->shape.splits > 1 ? layout->groups : 0);
}

static Grid grid_of(const Layout *layout) {
    return (Grid){.blocks = layout->groups * layout->shape.splits, .threads = ATTENTION_THREADS};
}

Status lower_attention(Lowering *lowering) {
    const Node *node = lowering->node;
    Layout layout;
    TRY(describe(node, &layout.shape));
    lay_out(lowering, node, 1, &layout);
    const char *function = head_size(&layout.shape) <= WARP * ATTENTION_VECTOR ? "attention_narrow_heads"
                                                                               : "attention_wide_heads";
    PlainAttentionArguments *args =
        launch_precompiled(lowering, "attention", function, grid_of(&layout), sizeof *args);
    const Value *k = node->operands[1], *v = node->operands[2];
    args->shape = layout.shape;
    args->q_type = (int32_t)node->operands[0]->type.element;
    launch_bind(lowering, &args->q, node->operands[0]->address);
    launch_bind(lowering, &args->out, node->results->address);
    launch_bind(lowering, &args->buffers.keys, k->type.cache ? memory_address(k->type.cache) : k->address);
    launch_bind(lowering, &args->buffers.values, v->type.cache ? memory_address(v->type.cache) : v->address);
    launch_bind(lowering, &args->buffers.partials, partials(lowering, &layout));
    launch_bind(lowering, &args->buffers.tickets, tickets(lowering, &layout));
    return SINTER_OK;
}

/* The pool or buffer of the keys or values, and a hook for their newest row. */
static const char *write_stored(Emitter *e, const char *name, const Value *value) {
    hook_row_source(e, name, value->node->op == OP_APPEND ? value->node->operands[0] : NULL, WARP);
    return emit_pointer(e, value->type.cache ? memory_address(value->type.cache)
                                             : address_inside(e, value->node));
}

Status generate_attention(Emitter *e) {
    const Node *node = body_find(e->lowering->node, OP_ATTENTION);
    Layout layout;
    const AttentionShape *s = &layout.shape;
    TRY(describe(node, &layout.shape));
    layout.shape.appends = node->operands[1]->node->op == OP_APPEND;

    int team = 4;
    while (team < WARP && team * ATTENTION_VECTOR < head_size(s))
        team *= 2;
    int chunks = (int)ceil_div(head_size(s), (int64_t)team * ATTENTION_VECTOR),
        heads = ATTENTION_MAX_CHUNKS / chunks;
    /* Heads in one block share their loads, but with few queries the latency of the arithmetic matters more.
     */
    if (type_rows(&node->results->type) <= e->lowering->target->multiprocessors)
        heads = (int)smaller(heads, 2);
    while (s->heads / s->kv_heads % heads)
        heads--;
    lay_out(e->lowering, node, heads, &layout);
    bool narrow = s->key_type != TYPE_F32 && s->value_type != TYPE_F32 &&
                  (s->key_size | s->value_size) % ATTENTION_VECTOR == 0;
    int keys = (int)larger(1, (narrow ? 8 : 4) * team / WARP / chunks);

    hook_row_source(e, "query", node->operands[0], WARP);
    const char *key_data = write_stored(e, "key", node->operands[1]),
               *value_data = write_stored(e, "value", node->operands[2]);
    hook_row_sinks(e, "finish", sinks_of(e, node->results), type_rows(&node->results->type), WARP,
                   node->results);
    const char *partial_data = emit_pointer(e, partials(e->lowering, &layout));
    const char *statements =
        arena_printf(e->arena,
                     "    constexpr AttentionShape shape = {%d, %d, %d, %d, %s, %s, %d, %d, %d, %d, %d, %d, "
                     "%d, %.9ef, %s, %s};\n"
                     "    const AttentionBuffers buffers = {%s, %s, (float *)%s, (uint32_t *)%s};\n"
                     "    attention<%d, %d, %d, %d>(args.site, shape, buffers, hooks);\n",
                     s->heads, s->kv_heads, s->key_size, s->value_size, type_constant(e, s->key_type),
                     type_constant(e, s->value_type), s->max_queries, s->max_keys, s->causal, s->window,
                     s->cached, s->appends, s->splits, s->scale, emit_step_extent(e, s->queries),
                     emit_step_extent(e, s->keys), key_data, value_data, partial_data,
                     emit_pointer(e, tickets(e->lowering, &layout)), heads, team, chunks, keys);
    emit_launch(e, (KernelSource){"attention_split", "attention.cuh", statements, grid_of(&layout),
                                  heads * chunks > 2 ? 1 : 2, 0});
    return SINTER_OK;
}
