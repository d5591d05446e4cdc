#include "codegen/plain.h"
#include "codegen/walk.h"
#include "kernels/plain.h"

typedef struct Reducer {
    const char *function;
    int team;
} Reducer;

/* Lone threads suit short lines, and lines that lie side by side, which neighbouring threads read together.
 */
static Reducer choose_reducer(int64_t length, int64_t stride) {
    if (length <= (stride >= 32 ? 256 : 8))
        return (Reducer){"reduce_by_thread", 1};
    return length <= 1024 ? (Reducer){"reduce_by_warp", 32} : (Reducer){"reduce_by_block", PLAIN_THREADS};
}

Status lower_reduce(Lowering *lowering) {
    const Node *node = lowering->node;
    const TensorType *type = &node->operands[0]->type;
    int axis = node->attr.axis;
    Space space = space_of(&node->results->type);
    space_broadcast(&space, 1, type);
    Walk walk = walk_of(&space);
    Reducer reducer = choose_reducer(type_size(type, axis), type_stride(type, axis));
    ReduceArguments *a = launch_precompiled(lowering, "reduce", reducer.function,
                                            grid_of(walk.points * reducer.team, PLAIN_THREADS), sizeof *a);
    a->walk = walk;
    bind_operand(lowering, &a->out, node->results);
    bind_operand(lowering, &a->in, node->operands[0]);
    a->length = extent_for_step(type->shape[axis]);
    a->stride = type_stride(type, axis);
    a->op = node->op;
    a->integer = node_is_integer(node);
    return SINTER_OK;
}
