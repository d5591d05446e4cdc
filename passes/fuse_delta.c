/* Makes one kernel of a delta rule and what surrounds it.
 *
 *     q, k, v = l2_norm(silu(conv(x, window)))          o, state2, window2 = fused(x, a, b, z) {
 *     o, state2 = delta(q, k, v, f(a), h(b), state)  =>     all of it
 *     o = rms_norm(o) * silu(z)                         }
 *     window2 = conv_window(x, window)
 *
 * That kernel steps token by token. A wider rule runs in chunks on operands in memory, and takes in only the
 * read of its state, so that write-in-place can finish the job. */
#include "passes/fusion.h"
#include "passes/passes.h"

/* How many ops may stand between a convolution and the rule for its window's update to be found. */
enum { CONV_SEARCH_DEPTH = 10 };

bool delta_is_narrow(const Node *delta, const Graph *graph) {
    bool one_token_each = delta->attr.ragged && graph->tokens == graph->sequences;
    return one_token_each || type_size(&delta->operands[DELTA_V]->type, -3) <= DELTA_MAX_STEPS;
}

static int64_t operand_rows(const Node *delta, int operand) {
    const Value *value = delta->operands[operand];
    if (operand >= DELTA_STATE)
        return 0;
    return value->type.rank == delta->operands[DELTA_V]->type.rank ? type_rows(&value->type) : 0;
}

static bool is_only_written(const Value *value) {
    return value->use_count == 1 && value->users[0]->op == OP_WRITE;
}

/* A convolution inside the kernel brings along the update of its window, which reads the same values. */
static void own_window_updates(Fusion *fusion, Group *group, const Value *value, int depth) {
    const Node *node = value->node;
    if (!op_is(node->op, CAN_INLINE) || !depth)
        return;
    for (int i = 0; node->op != OP_CONV && i < node->operand_count; i++)
        own_window_updates(fusion, group, node->operands[i], depth - 1);
    for (int i = 0; node->op == OP_CONV && i < node->operands[0]->use_count; i++) {
        Node *user = node->operands[0]->users[i];
        if (user->op == OP_CONV_WINDOW && user->operands[0] == node->operands[0] &&
            user->operands[1] == node->operands[2] && !fusion->owner[user->id] &&
            is_only_written(user->results))
            group_own(fusion, group, user);
    }
}

static void grow_narrow(Fusion *fusion) {
    FOR_NODES (node, fusion->graph) {
        if (node->op != OP_DELTA || !delta_is_narrow(node, fusion->graph))
            continue;
        const TensorType *result = &node->results[0].type;
        Group *group = group_start(fusion, node, type_rows(result));
        group->epilogue_results = type_size(result, -1) <= DELTA_MAX_COLUMNS;
        for (int operand = DELTA_Q; operand <= DELTA_V; operand++)
            own_window_updates(fusion, group, node->operands[operand], CONV_SEARCH_DEPTH);
    }
    absorb_consumers(fusion);
    absorb_producers(fusion, operand_rows);
}

static void grow_wide(Fusion *fusion) {
    FOR_NODES (node, fusion->graph) {
        if (node->op != OP_DELTA)
            continue;
        graph_remark(fusion->graph, fusion->pass, node, "delta takes no prologue or epilogue past %d tokens",
                     DELTA_MAX_STEPS);
        Node *state = node->operands[DELTA_STATE]->node;
        if (state->op == OP_READ && state->results->type.element == TYPE_F32 &&
            state->results->use_count == 1 && !node->attr.count)
            group_own(fusion, group_start(fusion, node, 0), state);
    }
}

Status fuse_delta(Graph *graph, const PassOptions *options) {
    (void)options;
    TRY(fuse(graph, "fuse-delta", grow_narrow));
    return fuse(graph, "fuse-delta", grow_wide);
}
