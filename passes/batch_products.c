/* In reduced precision, gives products of a few dozen tokens to the family that multiplies on tensor cores
 * while the weights are still packed.
 *
 *     y = product x, w      =>      rounded = cast x {element = bf16}
 *                                   y = fused(rounded, w) { the product }
 *
 * The cast can fuse into whatever makes x. The family has only generated kernels, so even a lone product is a
 * fused node, which also keeps it from cuBLASLt. */
#include "passes/fusion.h"
#include "passes/passes.h"

static void grow(Fusion *fusion) {
    FOR_NODES (node, fusion->graph)
        if (node->op == OP_PRODUCT && product_is_batched(node))
            group_start(fusion, node, 0);
}

Status batch_products(Graph *graph, const PassOptions *options) {
    (void)options;
    InputCasts *casts = NEW(&graph->module->arena, InputCasts, graph->value_count);
    FOR_NODES (node, graph)
        if (node->op == OP_PRODUCT && product_suits_batch(node))
            TRY(cast_input(node, TYPE_BF16, &casts[node->operands[0]->id]));
    graph_tidy(graph);
    return fuse(graph, "batch-products", grow);
}
