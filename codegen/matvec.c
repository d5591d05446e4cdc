/* Plans narrow products: which weights form a part, how many blocks each part gets, and its tiling. */
#include "kernels/matvec.h"
#include "codegen/families.h"
#include "codegen/fused.h"
#include "ir/quant.h"

#include <inttypes.h>

/* Two kernels share a multiprocessor: one works while the next loads its first batch. */
enum {
    THREADS = 256,
    RESIDENT_BLOCKS = 2,
    BATCH_REGISTERS = 64,
    PREFETCH_BYTES = 0,
    BYTES_PER_WAVE = 48 << 20,
    MIN_WAVES = 1
};
enum { DENSE_WIDTH = 8, STAGING_BYTES = 96 << 10 };

typedef struct Tiling {
    int lanes, rows, depth, tokens, width;
    bool integer;
} Tiling;

/* Products whose results meet in an epilogue, and the sinks of those epilogues. */
typedef struct Part {
    LIST(const Value *) results;
    Sinks sinks;
    int64_t bytes;
    MatvecPart shape;
    Tiling tiling;
} Part;

typedef LIST(Part) Parts;

static const TensorType *weight_type(const Value *result) {
    return &result->node->operands[1]->type;
}

/* The rows of x that are live, where they come first; otherwise all. */
static StepExtent live_tokens(const TensorType *x) {
    if (x->rank < 2)
        return extent_for_step(extent_fixed(1));
    int64_t inner = type_rows(x) / type_size(x, 0);
    return extent_for_step((Extent){x->shape[0].dim, x->shape[0].scale * inner, x->shape[0].offset * inner});
}

static MatvecPart part_shape(const Node *product, int64_t blocks, bool is_constant) {
    const TensorType *w = &product->operands[1]->type;
    return (MatvecPart){.rows = (int32_t)type_size(w, 0),
                        .columns = (int32_t)type_size(w, 1),
                        .row_blocks = (int32_t)smaller(larger(blocks, 1), type_size(w, 0)),
                        .is_constant = is_constant,
                        .tokens = live_tokens(&product->operands[0]->type)};
}

static int64_t token_bytes(const MatvecPart *shape, bool integer) {
    return ceil_div(shape->columns, UNIT) * (integer ? INTEGER_UNIT_BYTES : FLOAT_UNIT_BYTES);
}

Status lower_matvec(Lowering *lowering) {
    const Node *node = lowering->node;
    const Value *x = node->operands[0], *w = node->operands[1];
    int64_t blocks = smaller(4L * lowering->target->multiprocessors, ceil_div(type_size(&w->type, 0), 8));
    MatvecPart part = part_shape(node, blocks, w->address.region == REGION_CONSTANTS);
    Grid grid = {part.row_blocks * type_rows(&x->type), PLAIN_MATVEC_THREADS, token_bytes(&part, false), 0};
    const char *function = arena_printf(lowering->arena, "matvec_%s", element_name(w->type.element));
    PlainMatvecArguments *args = launch_precompiled(lowering, "matvec", function, grid, sizeof *args);
    args->x_type = (int32_t)x->type.element;
    args->part = part;
    launch_bind(lowering, &args->x, x->address);
    launch_bind(lowering, &args->w, w->address);
    launch_bind(lowering, &args->out, node->results->address);
    return SINTER_OK;
}

/* ---- Parts ---- */

static bool has_sink(Sinks sinks, const Node *sink) {
    for (int i = 0; i < sinks.count; i++)
        if (sinks.items[i] == sink)
            return true;
    return false;
}

static bool share_a_sink(Sinks a, Sinks b) {
    for (int i = 0; i < a.count; i++)
        if (has_sink(b, a.items[i]))
            return true;
    return false;
}

static void merge_part(Emitter *e, Part *into, const Part *part) {
    for (int i = 0; i < part->results.count; i++)
        LIST_PUSH(e->arena, into->results, part->results.items[i]);
    for (int i = 0; i < part->sinks.count; i++)
        if (!has_sink(into->sinks, part->sinks.items[i]))
            LIST_PUSH(e->arena, into->sinks, part->sinks.items[i]);
    into->bytes += part->bytes;
}

static Parts find_parts(Emitter *e) {
    Parts parts = {0};
    FOR_NODES (node, e->body) {
        if (node->op != OP_PRODUCT)
            continue;
        Part part = {.sinks = sinks_of(e, node->results), .bytes = type_bytes(weight_type(node->results))};
        LIST_PUSH(e->arena, part.results, node->results);
        int kept = 0;
        for (int i = 0; i < parts.count; i++)
            if (share_a_sink(part.sinks, parts.items[i].sinks))
                merge_part(e, &part, &parts.items[i]);
            else
                parts.items[kept++] = parts.items[i];
        parts.count = kept;
        LIST_PUSH(e->arena, parts, part);
    }
    return parts;
}

/* Shares out a block for each multiprocessor by bytes, so that all finish together. A long kernel has less to
 * gain from leaving room for the next, and takes more. */
static void share_blocks(const Emitter *e, Parts parts) {
    int64_t bytes = 0;
    for (int i = 0; i < parts.count; i++)
        bytes += parts.items[i].bytes;
    int64_t blocks = e->lowering->target->multiprocessors *
                     smaller(larger(MIN_WAVES, ceil_div(bytes, BYTES_PER_WAVE)), RESIDENT_BLOCKS);
    for (Part *part = parts.items; part < parts.items + parts.count; part++) {
        bool is_constant = true;
        for (int i = 0; i < part->results.count; i++)
            is_constant &= param_is_constant(e, part->results.items[i]->node->operands[1]->node);
        part->shape = part_shape(part->results.items[0]->node, blocks * part->bytes / bytes, is_constant);
        part->shape.prefetch_bytes =
            is_constant && e->lowering->target->hopper ? PREFETCH_BYTES / part->results.count / 16 * 16 : 0;
    }
}

/* ---- Tiling ---- */

static int piece_registers(const TensorType *w, int width) {
    QuantFormat format = quant_format(w->element);
    return width * format.bits / 32 + w->packed + (format.flags & QUANT_GROUPS ? 1 : 0);
}

/* Cycles, roughly: each batch waits for memory once, each piece costs its instructions whether or not its
 * lane has work, and each pass ends in shuffles and an epilogue. */
static int64_t tiling_cost(const Part *part, Tiling t) {
    enum { BATCH = 700, PASS = 150, SHUFFLES = 12, PACKED_PIECE = 100, DENSE_PIECE = 40 };
    int64_t passes =
        ceil_div(ceil_div(part->shape.rows, part->shape.row_blocks), (int64_t)THREADS / t.lanes * t.rows);
    int64_t batches = ceil_div(part->shape.columns / t.width, (int64_t)t.lanes * t.depth);
    int64_t sums = (int64_t)t.rows * t.tokens * part->results.count;
    int64_t piece = t.width == UNIT ? PACKED_PIECE : DENSE_PIECE;
    return passes *
           (PASS + sums * SHUFFLES + batches * (BATCH + t.depth * (sums * piece + t.tokens * piece / 2)));
}

static Tiling choose_tiling(const Emitter *e, const Part *part, int64_t tokens) {
    Tiling t = {.width = DENSE_WIDTH, .integer = e->body->module->reduced_precision};
    for (int i = 0; i < part->results.count; i++) {
        bool packed = weight_type(part->results.items[i])->packed;
        t.width = packed ? UNIT : t.width;
        t.integer &= packed;
    }
    int64_t fitting = larger(1, STAGING_BYTES / token_bytes(&part->shape, t.integer));
    t.tokens = (int)ceil_div(tokens, ceil_div(tokens, fitting));
    int registers = 0;
    for (int i = 0; i < part->results.count; i++)
        registers += piece_registers(weight_type(part->results.items[i]), t.width);
    /* Several tokens, or floats against packed weights, take registers and make each piece's code long. */
    int budget = t.tokens > 1 || (t.width == UNIT && !t.integer) ? BATCH_REGISTERS / 2 : BATCH_REGISTERS;

    Tiling best = t;
    best.lanes = 32;
    best.rows = best.depth = 1;
    for (t.lanes = 32; t.lanes >= 8; t.lanes /= 2)
        for (t.rows = 1; t.rows * t.tokens <= t.lanes && t.rows <= 4; t.rows++)
            for (t.depth = 1; t.rows * t.depth * registers <= budget; t.depth++)
                best = tiling_cost(part, t) < tiling_cost(part, best) ? t : best;
    return best;
}

/* ---- Source ---- */

static void write_part(Emitter *e, const Part *part, int index, int64_t first_block, Text *out) {
    const MatvecPart *shape = &part->shape;
    const Tiling *t = &part->tiling;
    const char *finish = arena_printf(e->arena, "finish%d", index);
    hook_vector_sinks(e, finish, part->sinks, 1, part->results.items, part->results.count);
    Text types = {.arena = e->arena}, weights = {.arena = e->arena};
    for (int i = 0; i < part->results.count; i++) {
        const Value *w = part->results.items[i]->node->operands[1];
        text_printf(&types, ", %s", type_constant(e, w->type.element));
        text_printf(&weights, "%s%s", i ? ", " : "", emit_pointer(e, address_inside(e, w->node)));
    }
    text_printf(out,
                "        constexpr MatvecPart part = {%d, %d, %d, %d, %d, %s};\n"
                "        matvec<MatvecTiling<%d, %d, %d, %d, %d, %d, %s>%s>(\n"
                "            args.site, part, blockIdx.x - %" PRId64 ", {%s},\n"
                "            [&](int token, auto sink) { hooks.input(token, sink); },\n"
                "            [&](int64_t offset, const float *held) { hooks.%s(offset, held); });\n",
                shape->rows, shape->columns, shape->row_blocks, shape->is_constant, shape->prefetch_bytes,
                emit_step_extent(e, shape->tokens), THREADS, t->lanes, t->rows, t->depth, t->tokens, t->width,
                t->integer ? "IntegerInput" : arena_printf(e->arena, "FloatInput<%d>", t->width),
                text_string(&types), first_block, text_string(&weights), finish);
}

Status generate_matvec(Emitter *e) {
    Parts parts = find_parts(e);
    const Value *x = parts.items[0].results.items[0]->node->operands[0];
    int64_t tokens = type_rows(&x->type);
    share_blocks(e, parts);
    hook_row_source(e, "input", x, THREADS);

    Text statements = {.arena = e->arena}, name = {.arena = e->arena};
    Grid grid = {.threads = THREADS};
    text_printf(&name, "matvec");
    text_printf(&statements, "    release_next_kernel();\n   ");
    for (int i = 0; i < parts.count; i++) {
        Part *part = &parts.items[i];
        part->tiling = choose_tiling(e, part, tokens);
        int64_t first_block = grid.blocks;
        grid.blocks += part->shape.row_blocks * ceil_div(tokens, part->tiling.tokens);
        grid.shared_bytes =
            larger(grid.shared_bytes, part->tiling.tokens * token_bytes(&part->shape, part->tiling.integer));
        text_printf(&statements, " if (blockIdx.x < %" PRId64 ") {\n", grid.blocks);
        write_part(e, part, i, first_block, &statements);
        text_printf(&statements, i + 1 < parts.count ? "    } else" : "    }\n");
        for (int w = 0; w < part->results.count; w++)
            text_printf(&name, "_%s", element_name(weight_type(part->results.items[w])->element));
    }
    emit_launch(e, (KernelSource){text_string(&name), "matvec.cuh", text_string(&statements), grid,
                                  RESIDENT_BLOCKS, 0});
    return SINTER_OK;
}
