/* Plans the kernel of a fused node that has no whole operator. */
#include "codegen/fused.h"
#include "passes/rows.h"

enum { THREADS = TILE_THREADS, MAX_TEAM = 1024, WARP = 32, ELEMENTS_EACH = 16, MANY_ROWS = 4096 };

static const Node *longest_reduction(const Graph *body) {
    const Node *longest = NULL;
    FOR_NODES (node, body)
        if (is_long_reduction(node) && (!longest || type_elements(&node->operands[0]->type) >
                                                        type_elements(&longest->operands[0]->type)))
            longest = node;
    return longest;
}

/* Enough threads that a row fits their registers, and more if the rows alone cannot fill the card. */
static int choose_team(const Target *target, const Node *reduction, int64_t rows, int64_t columns) {
    const TensorType *operand = &reduction->operands[0]->type;
    if (type_stride(operand, reduction->attr.axis) >= WARP && rows >= MANY_ROWS && columns == 1)
        return 1; /* neighbouring threads then read neighbouring elements */
    int64_t length = larger(columns, type_size(operand, reduction->attr.axis));
    bool few_rows = rows * length < (int64_t)target->multiprocessors * MAX_TEAM * ELEMENTS_EACH;
    int team = 4;
    while (team < MAX_TEAM && (int64_t)team * (few_rows ? MAX_VECTOR : ELEMENTS_EACH) < length)
        team *= 2;
    return team;
}

Status generate_chain(Emitter *e) {
    Sinks sinks = all_sinks(e);
    const Node *reduction = longest_reduction(e->body);
    const char *last = op_info(sinks.items[0]->operands[0]->node->op)->name;
    KernelSource kernel = {.header = "chain.cuh", .grid.threads = THREADS, .blocks_per_multiprocessor = 1};
    int team = 1;
    if (reduction) {
        kernel.count = type_elements(&reduction->results->type);
        team = choose_team(e->lowering->target, reduction, kernel.count,
                           type_elements(&sink_value(sinks.items[0])->type) / kernel.count);
        kernel.grid.threads = team > WARP ? team : THREADS;
        hook_row_sinks(e, "store", sinks, kernel.count, team, NULL);
        kernel.name = arena_printf(e->arena, "rows_%s_%s", op_info(reduction->op)->name, last);
        kernel.statements =
            arena_printf(e->arena, "    chain_rows<%d, %d>(hooks);\n", team, kernel.grid.threads);
    } else {
        kernel.count = hook_block_tile_sinks(e, "store", sinks);
        kernel.name = arena_printf(e->arena, "chain_%s", last);
        kernel.statements = arena_printf(e->arena, "    chain_tiles<%d>(hooks);\n", THREADS);
    }
    kernel.grid.blocks = ceil_div(kernel.count, kernel.grid.threads / team);
    emit_launch(e, kernel);
    return SINTER_OK;
}
