/* Moves the maths before and after narrow products, merged or alone, into their kernel.
 *
 *     n = rms_norm(x)
 *     gate, up = fused(n, wg, wu)   =>   h = fused(x, wg, wu) { all of it }
 *     h = silu(gate) * up
 *
 * Each block computes the whole input, so a prologue may reduce along it. A thread holds one element of the
 * result, so an epilogue is elementwise. */
#include "passes/fusion.h"
#include "passes/passes.h"

/* The input is the first operand of a product, and so of merged ones. */
static int64_t operand_rows(const Node *node, int operand) {
    return operand == 0 ? type_rows(&node->operands[0]->type) : MUST_BE_STORED;
}

static void grow(Fusion *fusion) {
    FOR_NODES (node, fusion->graph) {
        const Node *product = node->op == OP_PRODUCT ? node : body_find(node, OP_PRODUCT);
        if (product && product_is_narrow(product))
            group_start(fusion, node, 0)->epilogue_results = node->result_count;
    }
    absorb_consumers(fusion);
    absorb_producers(fusion, operand_rows);
}

Status fuse_products(Graph *graph, const PassOptions *options) {
    (void)options;
    return fuse(graph, "fuse-products", grow);
}
