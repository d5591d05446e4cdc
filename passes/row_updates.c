#include "passes/row_updates.h"

enum { TABLE, IDS, ROWS };

static bool is_written_back(const Node *set_rows) {
    const Node *read = set_rows->operands[TABLE]->node;
    for (int i = 0; read->op == OP_READ && i < set_rows->results->use_count; i++)
        if (set_rows->results->users[i]->op == OP_WRITE &&
            set_rows->results->users[i]->attr.memory == read->attr.memory)
            return true;
    return false;
}

const char *row_update_obstacle(const Node *set_rows) {
    const TensorType *table = &set_rows->results->type, *ids = &set_rows->operands[IDS]->type;
    int axis = set_rows->attr.axis;
    if (set_rows->results->use_count > 1)
        return "another reader needs the whole new state";
    if (set_rows->attr.accumulate)
        return "the rows are added, not replaced";
    if (axis == 0 && set_rows->graph->sequences)
        return "the ids choose among sequences";
    if (table->element == TYPE_BOOL)
        return "it is of type bool";
    if ((axis ? type_stride(ids, axis - 1) : type_elements(ids)) > MAX_UPDATED_ROWS)
        return "there are too many ids to compare";
    return is_written_back(set_rows) ? NULL : "the table is not the state's own old value";
}

Node *row_update_of(const Value *read) {
    for (int i = 0; read->node->op == OP_READ && i < read->use_count; i++) {
        Node *user = read->users[i];
        if (user->op == OP_SET_ROWS && user->operands[TABLE] == read && !row_update_obstacle(user))
            return user;
    }
    return NULL;
}

bool gets_updated_rows(const Node *node) {
    const Node *update = node->op == OP_GET_ROWS ? row_update_of(node->operands[TABLE]) : NULL;
    return update && update->operands[IDS] == node->operands[IDS] && update->attr.axis == node->attr.axis;
}

int64_t row_elements(const Node *node) {
    return type_stride(&node->operands[TABLE]->type, node->attr.axis);
}
