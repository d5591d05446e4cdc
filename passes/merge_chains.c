/* Gives neighbouring chains one launch, where they have the same shape and neither needs the other.
 *
 *     c = fused(angles) { cos }
 *     s = fused(angles) { sin }     =>     c, s = fused(angles) { both } */
#include "passes/fusion.h"
#include "passes/passes.h"

enum { MOST_MERGED = 3 };

/* A state's write joins the kernel that computes it only if that does little else. */
static bool can_merge(const Node *node) {
    for (int r = 0; r < node->result_count; r++)
        for (int i = 0; i < node->results[r].use_count; i++)
            if (node->results[r].users[i]->op == OP_WRITE)
                return false;
    return chain_rows(node) != NOT_A_CHAIN && node->operand_count <= MAX_OPERANDS / MOST_MERGED &&
           node->result_count <= MAX_RESULTS / MOST_MERGED;
}

/* The shape of what a chain stores. */
static const TensorType *stored_type(const Node *chain) {
    const Node *append = body_find(chain, OP_APPEND);
    return &(chain->result_count ? chain : append ? append : body_find(chain, OP_STORE))->results->type;
}

static bool can_join(const Node *first, const Node *node) {
    for (int i = 0; i < node->operand_count; i++) {
        const Node *source = node->operands[i]->node;
        if (source->id >= first->id && (source->operand_count || !op_is(source->op, IS_STORED)))
            return false;
    }
    return can_merge(node) && chain_rows(node) == chain_rows(first) &&
           types_align(stored_type(node), stored_type(first));
}

static void grow(Fusion *fusion) {
    FOR_NODES (first, fusion->graph) {
        if (fusion->owner[first->id] || !can_merge(first))
            continue;
        Group *group = nullptr;
        for (Node *node = next_launch(first); node && can_join(first, node); node = next_launch(node)) {
            group = group ? group : group_start(fusion, first, 0);
            group_own(fusion, group, node);
            if (group->members.count == MOST_MERGED)
                break;
        }
    }
}

Status merge_chains(Graph *graph, const PassOptions *) {
    return fuse(graph, "merge-chains", grow);
}
