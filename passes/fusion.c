#include "passes/fusion.h"

#include <stdlib.h>

/* The emitter recurses along a chain, and NVRTC would take minutes over a longer one. */
enum { MAX_MEMBERS = 4096 };

Group *group_start(Fusion *fusion, Node *anchor, int64_t rows) {
    Group *group = NEW(fusion->arena, Group, 1);
    *group = (Group){.anchor = anchor, .rows = rows, .result_count = anchor->result_count};
    LIST_PUSH(fusion->arena, fusion->groups, group);
    group_own(fusion, group, anchor);
    return group;
}

void group_own(Fusion *fusion, Group *group, Node *node) {
    fusion->owner[node->id] = group;
    LIST_PUSH(fusion->arena, group->members, node);
}

bool group_has_room(const Group *group, const Node *node) {
    return group->members.count < MAX_MEMBERS &&
           group->operand_count + node->operand_count <= MAX_OPERANDS / 2 &&
           group->result_count + node->result_count <= MAX_RESULTS;
}

Node *body_find(const Node *fused, Op op) {
    if (fused->op == OP_FUSED)
        FOR_NODES (node, fused->attr.body)
            if (node->op == op)
                return node;
    return nullptr;
}

int64_t chain_rows(const Node *fused) {
    if (fused->op != OP_FUSED)
        return NOT_A_CHAIN;
    int64_t rows = 0;
    FOR_NODES (node, fused->attr.body) {
        bool is_plain =
            op_is(node->op, CAN_INLINE | IS_STORED) || node->op == OP_OUTPUT || stores_rows(node->op);
        int64_t own = is_long_reduction(node) ? type_elements(&node->results->type) : rows;
        if (!is_plain || node->op == OP_CONV_WINDOW || node->op == OP_PERMUTE || (rows && own != rows))
            return NOT_A_CHAIN;
        rows = own;
    }
    return rows;
}

Node *next_launch(const Node *node) {
    Node *next = node->next;
    while (next && (op_is(next->op, IS_STORED) || next->op == OP_RESHAPE))
        next = next->next;
    return next;
}

/* A fused node under construction. */
typedef struct Outline {
    Fusion *fusion;
    const Group *group;
    Graph *body;
    Value **inner; /* by outer value id; stale unless it belongs to `body`, which `inner_of` records */
    Graph **inner_of;
    LIST(Value *) operands, results;
} Outline;

static void bind(Outline *outline, const Value *outer, Value *inner) {
    outline->inner[outer->id] = inner;
    outline->inner_of[outer->id] = outline->body;
}

/* The body's value for an outer one, which becomes a param if the body does not compute it. */
static Status find_inner(Outline *outline, Value *outer, Value **out_inner) {
    if (outline->inner_of[outer->id] != outline->body) {
        Node *param;
        Attributes attr = {.count = outline->operands.count, .type = outer->type};
        TRY(graph_add(outline->body, OP_PARAM, nullptr, 0, &attr, &param));
        LIST_PUSH(outline->fusion->arena, outline->operands, outer);
        bind(outline, outer, param->results);
    }
    *out_inner = outline->inner[outer->id];
    return SINTER_OK;
}

static Status copy_member(Outline *outline, const Node *node) {
    Value *operands[MAX_OPERANDS];
    for (int i = 0; i < node->operand_count; i++)
        TRY(find_inner(outline, node->operands[i], &operands[i]));
    if (node->op == OP_FUSED) {
        Value *results[MAX_RESULTS];
        graph_add_body(outline->body, node, operands, results);
        for (int i = 0; i < node->result_count; i++)
            bind(outline, &node->results[i], results[i]);
        return SINTER_OK;
    }
    Node *copy = graph_add_copy(outline->body, node, operands);
    for (int i = 0; i < node->result_count; i++)
        bind(outline, &node->results[i], &copy->results[i]);
    return SINTER_OK;
}

static bool is_used_outside(const Outline *outline, const Value *value) {
    for (int i = 0; i < value->use_count; i++)
        if (outline->fusion->owner[value->users[i]->id] != outline->group)
            return true;
    return false;
}

static Status add_outputs(Outline *outline, Node *node) {
    for (int i = 0; i < node->result_count; i++) {
        Value *outer = &node->results[i];
        if (!is_used_outside(outline, outer))
            continue;
        Node *output;
        Attributes attr = {.name = arena_printf(outline->fusion->arena, "%d", outline->results.count)};
        TRY(graph_add(outline->body, OP_OUTPUT, &outline->inner[outer->id], 1, &attr, &output));
        LIST_PUSH(outline->fusion->arena, outline->results, outer);
    }
    return SINTER_OK;
}

static int by_id(const void *a, const void *b) {
    return (*(Node *const *)a)->id - (*(Node *const *)b)->id;
}

static Status commit(Outline *outline, Group *group) {
    Fusion *fusion = outline->fusion;
    Node **members = group->members.items, *fused;
    qsort(members, (size_t)group->members.count, sizeof(Node *), by_id);
    outline->group = group;
    fusion->graph->location = group->anchor->location;
    outline->body = graph_create_body(fusion->graph);
    outline->operands.count = outline->results.count = 0;
    for (int i = 0; i < group->members.count; i++)
        TRY(copy_member(outline, members[i]));
    for (int i = 0; i < group->members.count; i++)
        if (fusion->owner[members[i]->id] == group)
            TRY(add_outputs(outline, members[i]));
    graph_tidy(outline->body);

    fusion->graph->cursor = group->anchor;
    TRY(graph_add(fusion->graph, OP_FUSED, outline->operands.items, outline->operands.count,
                  &(Attributes){.body = outline->body}, &fused));
    for (int i = 0; i < outline->results.count; i++)
        value_replace(outline->results.items[i], &fused->results[i]);
    fusion->graph->cursor = nullptr;
    for (int i = 0; i < group->members.count; i++)
        if (fusion->owner[members[i]->id] == group)
            graph_remove(fusion->graph, members[i]);
    return SINTER_OK;
}

static void find_levels(Fusion *fusion) {
    FOR_NODES (node, fusion->graph) {
        int below = 0;
        for (int i = 0; i < node->operand_count; i++)
            below = (int)larger(below, fusion->level[node->operands[i]->node->id]);
        fusion->level[node->id] = below + !op_is(node->op, CAN_INLINE | IS_STORED);
    }
}

typedef struct Job {
    Fusion fusion;
    void (*grow)(Fusion *);
} Job;

static Status run_job(Arena *scratch, void *argument) {
    Job *job = argument;
    Fusion *fusion = &job->fusion;
    Graph *graph = fusion->graph;
    fusion->arena = scratch;
    fusion->owner = NEW(fusion->arena, Group *, graph->node_count);
    fusion->level = NEW(fusion->arena, int, graph->node_count);
    fusion->needs = NEW(fusion->arena, ValueNeeds, graph->value_count);
    find_levels(fusion);
    job->grow(fusion);

    Outline outline = {.fusion = fusion,
                       .inner = NEW(fusion->arena, Value *, graph->value_count),
                       .inner_of = NEW(fusion->arena, Graph *, graph->value_count)};
    for (int i = 0; i < fusion->groups.count; i++)
        TRY(commit(&outline, fusion->groups.items[i]));
    if (fusion->groups.count)
        graph_tidy(graph);
    return SINTER_OK;
}

Status fuse(Graph *graph, const char *pass, void (*grow)(Fusion *)) {
    return with_scratch(run_job, &(Job){{.graph = graph, .pass = pass}, grow});
}
