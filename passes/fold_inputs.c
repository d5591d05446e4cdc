/* Gives small products the chain that makes their input, if it runs just before them.
 *
 *     n, rounded = fused(x) { layer norm }     =>     n, y = fused(x, w) { all of it }
 *     y = fused(rounded, w) { product }
 *
 * Each block computes its own tokens, which costs less than a launch. Unlike other prologues, this one may
 * have results that later kernels need, as a residual stream is that passes through the norm. */
#include "passes/fusion.h"
#include "passes/passes.h"

/* Whether the chain makes each row of its results by itself, in about the time that it takes to read one. */
static bool works_by_token(const Node *chain, const TensorType *x) {
    int64_t rows = chain_rows(chain);
    if (rows != 0 && rows != type_rows(x))
        return false;
    FOR_NODES (node, chain->attr.body)
        if (node->op == OP_READ || node->op == OP_APPEND ||
            (is_long_reduction(node) && type_elements(&node->operands[0]->type) > type_elements(x)))
            return false;
    for (int i = 0; i < chain->result_count; i++)
        if (!types_align(&chain->results[i].type, x))
            return false;
    return true;
}

/* Whether the products' input comes from the chain, and nothing else of theirs does. */
static bool takes_only_input(const Node *fused, const Value *x, const Node *chain) {
    for (int i = 0; i < fused->operand_count; i++)
        if ((fused->operands[i]->node == chain) != (i == x->node->attr.count))
            return false;
    for (int i = 0; i < x->use_count; i++)
        if (x->users[i]->op != OP_PRODUCT || x->users[i]->operands[1] == x)
            return false;
    return true;
}

static bool can_fold(const Node *chain, const Node *fused) {
    const Node *product = fused && fused->op == OP_FUSED ? streamed_product(fused) : nullptr;
    if (!product || !product_is_batched(product) || !product_is_small(product))
        return false;
    const Value *x = product->operands[0];
    return takes_only_input(fused, x, chain) && works_by_token(chain, &x->type) &&
           chain->operand_count + fused->operand_count <= MAX_OPERANDS &&
           chain->result_count + fused->result_count <= MAX_RESULTS;
}

static void grow(Fusion *fusion) {
    FOR_NODES (node, fusion->graph)
        if (node->op == OP_FUSED && can_fold(node, next_launch(node)))
            group_own(fusion, group_start(fusion, next_launch(node), 0), node);
}

Status fold_inputs(Graph *graph, const PassOptions *) {
    return fuse(graph, "fold-inputs", grow);
}
