#include "passes/node_set.h"

Node *node_set_intern(NodeSet *set, Node *node) {
    size_t operand_bytes = (size_t)node->operand_count * sizeof(Value *);
    uint64_t hash = attributes_hash(node->op, &node->attr);
    char *key = arena_alloc(set->arena, sizeof hash + operand_bytes, 1);
    memcpy(key, &hash, sizeof hash);
    memcpy(key + sizeof hash, node->operands, operand_bytes);

    void **slot = names_slot(set, key, sizeof hash + operand_bytes);
    Node *member = *slot;
    if (member && member->op == node->op && attributes_equal(node->op, &member->attr, &node->attr))
        return member;
    return *slot = node;
}
