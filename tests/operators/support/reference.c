#include "tests/operators/support/reference.h"

struct Reference {
    const Case *c;
    Weights weights;
    Workers *workers;
    Step step;
    void **pools;
    int32_t *positions; /* by slot */
    void **storage;     /* of the running entry's inputs and outputs, by Node.id */
    void **prepared;    /* likewise, of the load graph's outputs */
    uint8_t *constants;
};

static void *poisoned(Arena *arena, int64_t bytes) {
    return memset(NEW(arena, uint8_t, bytes), 0xff, (size_t)bytes);
}

Reference *reference_open(const Case *c, Weights weights, Workers *workers) {
    Reference *r = NEW(c->arena, Reference, 1);
    *r = (Reference){.c = c, .weights = weights, .workers = workers};
    int slots = c->context.sequences, per_slot = (int)ceil_div(c->context.context_length, PAGE_TOKENS);
    int32_t *pages = NEW(c->arena, int32_t, slots * per_slot);
    for (int i = 0; i < slots * per_slot; i++)
        pages[i] = (per_slot - 1 - i % per_slot) * slots + i / per_slot;
    r->step.pages = pages;
    r->step.pages_per_slot = per_slot;
    r->positions = NEW(c->arena, int32_t, slots);
    r->pools = NEW(c->arena, void *, c->module->memories.count);
    for (int i = 0; i < c->module->memories.count; i++) {
        const Memory *memory = c->module->memories.items[i];
        int64_t bytes = slots * type_bytes(&memory->type);
        r->pools[i] = memory->is_cache ? poisoned(c->arena, bytes * per_slot * PAGE_TOKENS)
                                       : NEW(c->arena, uint8_t, bytes);
    }
    return r;
}

static void reset_slot(Reference *r, int slot) {
    r->positions[slot] = 0;
    for (int i = 0; i < r->c->module->memories.count; i++) {
        const Memory *memory = r->c->module->memories.items[i];
        int64_t bytes = type_bytes(&memory->type);
        if (!memory->is_cache)
            memset((uint8_t *)r->pools[i] + slot * bytes, 0, (size_t)bytes);
    }
}

static void advance_step(Reference *r, const Call *call) {
    memcpy(r->step.dims, call->dims, sizeof call->dims);
    r->step.sequence_count = call->sequences.count;
    for (int i = 0, first = 0; i < call->sequences.count; i++) {
        sinter_sequence s = call->sequences.items[i];
        r->step.sequences[i] = (SequenceRow){s.slot, r->positions[s.slot], first, s.tokens};
        first += s.tokens;
        r->positions[s.slot] += call->entry->tokens ? s.tokens : 0;
    }
}

static void *locate(void *user, const Node *node) {
    const Reference *r = user;
    for (int i = 0; node->op == OP_WEIGHT && i < r->weights.count; i++)
        if (!strcmp(r->weights.items[i].name, node->attr.name))
            return (void *)r->weights.items[i].data;
    if (node->op == OP_PREPARED && r->prepared)
        FOR_NODES (output, r->c->module->load) {
            if (output->op == OP_OUTPUT && !strcmp(output->attr.name, node->attr.name))
                return r->prepared[output->id];
        }
    return r->storage[node->id];
}

static const Value *port_value(const Node *node) {
    return node->op == OP_INPUT ? node->results : node->operands[0];
}

/* Between the ports of one kind and their padded storage. */
static void transfer(const Reference *r, const Graph *entry, Op kind, Ports ports) {
    FOR_NODES (node, entry) {
        if (node->op != kind)
            continue;
        const sinter_tensor *port = port_find(ports, node->attr.name);
        TensorType dense_type = type_fixed((ElementType)port->type, port->rank, port->shape);
        Tensor dense = tensor_of(&dense_type, NULL, port->data);
        Tensor padded = tensor_of(&port_value(node)->type, &r->step, r->storage[node->id]);
        tensor_copy(kind == OP_INPUT ? &padded : &dense, kind == OP_INPUT ? &dense : &padded);
    }
}

/* Gives the graph its arena, and storage to each port that is not in there. */
static Evaluation begin_evaluation(Reference *r, Arena *owner, const Graph *graph) {
    uint8_t *arena = poisoned(owner, graph->arena_bytes);
    r->storage = NEW(owner, void *, graph->node_count);
    FOR_NODES (node, graph) {
        const Value *port = node->op == OP_INPUT || node->op == OP_OUTPUT ? port_value(node) : NULL;
        if (port)
            r->storage[node->id] = port->address.region == REGION_ARENA
                                       ? arena + port->address.offset
                                       : poisoned(owner, type_bytes(&port->type));
    }
    return (Evaluation){.step = &r->step,
                        .memories = r->pools,
                        .arena = arena,
                        .constants = r->constants,
                        .locate = locate,
                        .user = r,
                        .workers = r->workers};
}

Status reference_load(Reference *r) {
    const Module *module = r->c->module;
    if (!module->load)
        return SINTER_OK;
    r->constants = poisoned(r->c->arena, module->constants_bytes);
    Evaluation evaluation = begin_evaluation(r, r->c->arena, module->load);
    r->prepared = r->storage;
    return evaluate(module->load, &evaluation);
}

Status reference_call(Reference *r, const Call *call, Ports inputs, Ports outputs) {
    if (call->kind == CALL_RESET) {
        for (int i = 0; i < call->sequences.count; i++)
            reset_slot(r, call->sequences.items[i].slot);
        return SINTER_OK;
    }
    advance_step(r, call);
    Arena scratch = {0};
    Evaluation evaluation = begin_evaluation(r, &scratch, call->entry);
    transfer(r, call->entry, OP_INPUT, inputs);
    Status status = evaluate(call->entry, &evaluation);
    transfer(r, call->entry, OP_OUTPUT, outputs);
    arena_free(&scratch);
    return status;
}
