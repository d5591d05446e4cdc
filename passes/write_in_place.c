/* Moves a state's write into the kernel that computes it, so that the state is never copied.
 *
 *     o, s = fused(...) { delta(..., read(state)) }
 *     write(state, s)                                 =>   o = fused(...) { ...; write(state, s) }
 *
 * The write then happens earlier, and while the kernel is still reading. So no later kernel may read the old
 * state, and inside this one an element must be read only by the thread that overwrites it, or before. */
#include "passes/fusion.h"
#include "passes/passes.h"

#include <stddef.h>

/* What becomes of old state that reaches an operand. */
typedef enum Flow { FLOW_ENDS_SAFELY, FLOW_GOES_ON, FLOW_RACES } Flow;

/* A delta rule's thread holds its part of the state from the first read to the last write. */
static Flow flow_beside_delta(const Node *node, int operand, const Node *delta) {
    if (node == delta)
        return operand >= DELTA_STATE ? FLOW_ENDS_SAFELY : FLOW_RACES;
    return op_is(node->op, CAN_INLINE) && (keeps_offsets(node, operand) || is_newest_snapshot(node))
               ? FLOW_GOES_ON
               : FLOW_RACES;
}

/* One thread shifts a whole channel of a window, and beside a delta rule it waits until the prologues are
 * done. */
static Flow flow_beside_window(const Node *node, int operand, const Node *update) {
    if (node == update)
        return operand == 1 && node->operands[1]->node->op == OP_READ ? FLOW_ENDS_SAFELY : FLOW_RACES;
    if (node->op == OP_DELTA)
        return operand < DELTA_STATE ? FLOW_ENDS_SAFELY : FLOW_RACES;
    return op_is(node->op, CAN_INLINE) ? FLOW_GOES_ON : FLOW_RACES;
}

static Flow flow(const Node *node, int operand, const Value *written) {
    if (written->node->op == OP_DELTA && written != written->node->results)
        return flow_beside_delta(node, operand, written->node);
    if (written->node->op == OP_CONV_WINDOW)
        return flow_beside_window(node, operand, written->node);
    if (op_is(node->op, HAS_EFFECT))
        return node->operands[0] == written ? FLOW_ENDS_SAFELY : FLOW_RACES;
    return op_is(node->op, CAN_INLINE) && keeps_offsets(node, operand) ? FLOW_GOES_ON : FLOW_RACES;
}

static bool races(Fusion *fusion, const Graph *body, const Memory *state, const Value *written) {
    bool *is_old = NEW(fusion->arena, bool, body->value_count);
    FOR_NODES (node, body) {
        if (node->op == OP_READ && node->attr.memory == state)
            is_old[node->results->id] = true;
        for (int i = 0; i < node->operand_count; i++) {
            Flow next = is_old[node->operands[i]->id] ? flow(node, i, written) : FLOW_ENDS_SAFELY;
            if (next == FLOW_RACES)
                return true;
            if (next == FLOW_GOES_ON)
                is_old[node->results->id] = true;
        }
    }
    return false;
}

/* The body's value behind a fused node's result. */
static const Value *inner_value(const Value *result) {
    ptrdiff_t index = result - result->node->results;
    const Node *node = result->node->attr.body->first;
    while (node->op != OP_OUTPUT || index--)
        node = node->next;
    return node->operands[0];
}

/* By memory index, the id of the last node that reads it. */
static int *find_last_readers(Fusion *fusion) {
    int *last = NEW(fusion->arena, int, fusion->graph->module->memories.count);
    FOR_NODES (node, fusion->graph) {
        if (node->op == OP_READ)
            last[node->attr.memory->index] = node->id;
        if (node->op == OP_FUSED)
            FOR_NODES (inner, node->attr.body)
                if (inner->op == OP_READ)
                    last[inner->attr.memory->index] = node->id;
    }
    return last;
}

static const char *obstacle(Fusion *fusion, const Node *write, const Value *value, int last_reader) {
    const Node *producer = value->node;
    if (producer->op != OP_FUSED)
        return "its value does not come from a generated kernel";
    if (last_reader > producer->id)
        return "a later kernel reads the old state";
    if (races(fusion, producer->attr.body, write->attr.memory, inner_value(value)))
        return "its kernel reads old elements that other threads would overwrite";
    const Node *delta = body_find(producer, OP_DELTA);
    if (!delta || delta_is_narrow(delta, fusion->graph))
        return NULL;
    if (inner_value(value) != &delta->results[1] || value->use_count > 1 || write->operands[0]->use_count > 1)
        return "a chunked delta rule stores each result in one place";
    if (!delta_reaches_slots(delta, fusion->graph, write->attr.memory))
        return "a chunked delta rule writes only f32 states, of one sequence unless it is ragged";
    return NULL;
}

static void absorb_writes(Fusion *fusion) {
    const int *last_reader = find_last_readers(fusion);
    FOR_NODES (write, fusion->graph) {
        if (write->op != OP_WRITE)
            continue;
        Node *reshape = write->operands[0]->node->op == OP_RESHAPE ? write->operands[0]->node : NULL;
        Value *value = reshape ? reshape->operands[0] : write->operands[0];
        const char *reason = obstacle(fusion, write, value, last_reader[write->attr.memory->index]);
        if (reason) {
            graph_remark(fusion->graph, fusion->pass, write, "%s is written by a copy: %s",
                         write->attr.memory->name, reason);
            continue;
        }
        Group *group = fusion->owner[value->node->id];
        group = group ? group : group_start(fusion, value->node, 0);
        group_own(fusion, group, write);
        if (reshape && reshape->results->use_count == 1)
            group_own(fusion, group, reshape);
        else if (reshape)
            LIST_PUSH(fusion->arena, group->members, reshape);
    }
}

/* A kernel that only computes a state can wait until the last reader of the old one has run. */
static void delay_updates(Fusion *fusion) {
    Graph *graph = fusion->graph;
    const int *last_reader = find_last_readers(fusion);
    Node **nodes = NEW(fusion->arena, Node *, graph->node_count);
    FOR_NODES (node, graph) {
        nodes[node->id] = node;
    }
    for (int id = 0; id < graph->node_count; id++) {
        Node *update = nodes[id];
        if (update->op != OP_FUSED || update->result_count != 1 || update->results->use_count != 1 ||
            update->results->users[0]->op != OP_WRITE || node_has_effect(update))
            continue;
        const Node *reader = nodes[last_reader[update->results->users[0]->attr.memory->index]];
        if (reader->id > id)
            graph_move(graph, update, reader->next);
    }
    graph_tidy(graph);
}

Status write_in_place(Graph *graph, const PassOptions *options) {
    (void)options;
    TRY(fuse(graph, "write-in-place", delay_updates));
    return fuse(graph, "write-in-place", absorb_writes);
}
