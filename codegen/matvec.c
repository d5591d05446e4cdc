/* Plans narrow products: how many blocks each part gets, and its tiling. */
#include "kernels/matvec.h"
#include "codegen/families.h"
#include "codegen/fused.h"
#include "codegen/product_parts.h"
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

/* ---- Blocks ---- */

/* Shares out a block for each multiprocessor by bytes, so that all finish together. A long kernel has less to
 * gain from leaving room for the next, and takes more. */
static MatvecPart share_blocks(const Emitter *e, const Part *part, Parts parts) {
    int64_t bytes = parts_bytes(parts);
    int64_t blocks = e->lowering->target->multiprocessors *
                     smaller(larger(MIN_WAVES, ceil_div(bytes, BYTES_PER_WAVE)), RESIDENT_BLOCKS);
    MatvecPart shape = part_shape(part->results.items[0]->node,
                                  1 + (blocks - parts.count) * part->bytes / bytes, part->is_constant);
    if (part->is_constant && e->lowering->target->hopper)
        shape.prefetch_bytes = PREFETCH_BYTES / part->results.count / 16 * 16;
    return shape;
}

/* ---- Tiling ---- */

static int piece_registers(const TensorType *w, int width) {
    QuantFormat format = quant_format(w->element);
    return width * format.bits / 32 + w->packed + (format.flags & QUANT_GROUPS ? 1 : 0);
}

/* Cycles, roughly: each batch waits for memory once, each piece costs its instructions whether or not its
 * lane has work, and each pass ends in shuffles and an epilogue. */
static int64_t tiling_cost(const Part *part, const MatvecPart *shape, Tiling t) {
    enum { BATCH = 700, PASS = 150, SHUFFLES = 12, PACKED_PIECE = 100, DENSE_PIECE = 40 };
    int64_t passes = ceil_div(ceil_div(shape->rows, shape->row_blocks), (int64_t)THREADS / t.lanes * t.rows);
    int64_t batches = ceil_div(shape->columns / t.width, (int64_t)t.lanes * t.depth);
    int64_t sums = (int64_t)t.rows * t.tokens * part->results.count;
    int64_t piece = t.width == UNIT ? PACKED_PIECE : DENSE_PIECE;
    return passes *
           (PASS + sums * SHUFFLES + batches * (BATCH + t.depth * (sums * piece + t.tokens * piece / 2)));
}

static Tiling choose_tiling(const Emitter *e, const Part *part, const MatvecPart *shape, int64_t tokens) {
    Tiling t = {.width = DENSE_WIDTH, .integer = e->body->module->reduced_precision};
    for (int i = 0; i < part->results.count; i++) {
        bool packed = weight_type(part->results.items[i])->packed;
        t.width = packed ? UNIT : t.width;
        t.integer &= packed;
    }
    int64_t fitting = larger(1, STAGING_BYTES / token_bytes(shape, t.integer));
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
                best = tiling_cost(part, shape, t) < tiling_cost(part, shape, best) ? t : best;
    return best;
}

/* ---- Source ---- */

static void write_part(Emitter *e, const Part *part, const MatvecPart *shape, const Tiling *t, int index,
                       int64_t first_block, Text *out) {
    const char *finish = arena_printf(e->arena, "finish%d", index);
    hook_vector_sinks(e, finish, part->sinks, 1, part->results.items, part->results.count);
    text_printf(out,
                "        constexpr MatvecPart part = {%d, %d, %d, %d, %d, %s};\n"
                "        matvec<MatvecTiling<%d, %d, %d, %d, %d, %d, %s>%s>(\n"
                "            args.site, part, blockIdx.x - %" PRId64 ", {%s},\n"
                "            [&](int token, auto sink) { hooks.input(token, sink); },\n"
                "            [&](int64_t offset) { return hooks.%s(offset); });\n",
                shape->rows, shape->columns, shape->row_blocks, shape->is_constant, shape->prefetch_bytes,
                emit_step_extent(e, shape->tokens), THREADS, t->lanes, t->rows, t->depth, t->tokens, t->width,
                t->integer ? "IntegerInput" : arena_printf(e->arena, "FloatInput<%d>", t->width),
                part_types(e, part), first_block, part_weights(e, part), finish);
}

Status generate_matvec(Emitter *e) {
    Parts parts = find_parts(e);
    const Value *x = parts_input(parts);
    int64_t tokens = type_rows(&x->type);
    hook_row_source(e, "input", x, THREADS);
    e->two_steps = true;
    e->outermost_is_live = x->type.rank > 1;

    Text statements = {.arena = e->arena};
    Grid grid = {.threads = THREADS};
    text_printf(&statements, "    release_next_kernel();\n   ");
    for (int i = 0; i < parts.count; i++) {
        const Part *part = &parts.items[i];
        MatvecPart shape = share_blocks(e, part, parts);
        Tiling tiling = choose_tiling(e, part, &shape, tokens);
        int64_t first_block = grid.blocks;
        grid.blocks += shape.row_blocks * ceil_div(tokens, tiling.tokens);
        grid.shared_bytes = larger(grid.shared_bytes, tiling.tokens * token_bytes(&shape, tiling.integer));
        text_printf(&statements, " if (blockIdx.x < %" PRId64 ") {\n", grid.blocks);
        write_part(e, part, &shape, &tiling, i, first_block, &statements);
        text_printf(&statements, i + 1 < parts.count ? "    } else" : "    }\n");
    }
    emit_launch(e, (KernelSource){parts_kernel_name(e, parts, "matvec"), "matvec.cuh",
                                  text_string(&statements), grid, RESIDENT_BLOCKS, 0});
    return SINTER_OK;
}
