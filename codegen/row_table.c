#include "codegen/row_table.h"

#include "codegen/walk.h"
#include "kernels/plain.h"
#include "passes/row_updates.h"

Address launch_row_table(Lowering *lowering, const Node *indexed, Address ids) {
    const Memory *state = indexed->operands[0]->node->attr.memory;
    const TensorType *id_type = &indexed->operands[1]->type;
    int axis = indexed->attr.axis;
    int64_t count = type_elements(id_type);
    Address table = lowering_scratch(lowering, count * (int64_t)sizeof(int64_t));
    Space space = space_of(id_type);
    RowTableArguments *a = launch_precompiled(lowering, "set_rows", "row_table",
                                              (Grid){.blocks = count, .threads = PLAIN_THREADS}, sizeof *a);
    a->walk = walk_of(&space);
    a->ids_each = axis ? type_stride(id_type, axis - 1) : count;
    a->rows_each = type_size(&indexed->operands[0]->type, axis);
    a->row_bytes = row_elements(indexed) * plain_bytes(state->type.element);
    a->batches_each = type_elements(&state->type) / (a->rows_each * row_elements(indexed));
    launch_bind(lowering, &a->ids, ids);
    launch_bind(lowering, &a->pool, memory_address(state));
    launch_bind(lowering, &a->spare, lowering_scratch(lowering, (count + 1) * a->row_bytes));
    launch_bind(lowering, &a->table, table);
    return table;
}
