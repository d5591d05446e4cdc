/* Plans the running sum. */
#include "kernels/cumsum.h"
#include "codegen/families.h"
#include "codegen/rows.h"

Status lower_cumsum(Lowering *lowering) {
    TRY(check_row_length(lowering));
    const TensorType *type = &lowering->node->operands[0]->type;
    int64_t rows = type_rows(type), length = type_size(type, -1);
    int64_t threads = smaller(round_up(ceil_div(length, CUMSUM_ITEMS), 32), CUMSUM_MAX_THREADS);
    int64_t tiles = ceil_div(length, threads * CUMSUM_ITEMS);

    CumsumArguments *arguments = launch_precompiled(
        lowering, "cumsum", is_integer(type->element) ? "cumsum_integers" : "cumsum_floats",
        (Grid){.blocks = rows * tiles, .threads = (int)threads}, sizeof *arguments);
    bind_rows(lowering, &arguments->rows);
    launch_bind(lowering, &arguments->sums, lowering->node->results[0].address);
    if (tiles > 1)
        launch_bind(lowering, &arguments->mailboxes, lowering_counters(lowering, 2 * rows * tiles));
    arguments->tiles = tiles;
    return SINTER_OK;
}
