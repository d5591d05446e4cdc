/* Which family takes a product, and the cast of x that some need. */
#include "passes/fusion.h"
#include "passes/passes.h"

/* Whether w is a matrix whose rows can be read in aligned pieces. */
static bool can_stream(const TensorType *w, int64_t most_columns) {
    if (w->rank != 2 || extent_varies(w->shape[1]) || type_size(w, 1) > most_columns)
        return false;
    return w->packed || (!is_quantised(w->element) && type_size(w, 1) % 8 == 0);
}

bool product_is_narrow(const Node *product) {
    return can_stream(&product->operands[1]->type, MATVEC_MAX_COLUMNS) &&
           type_rows(&product->operands[0]->type) <= MATVEC_MAX_TOKENS;
}

bool product_suits_batch(const Node *product) {
    const TensorType *w = &product->operands[1]->type;
    int64_t tokens = type_rows(&product->operands[0]->type);
    return product->graph->module->reduced_precision && can_stream(w, BATCH_MAX_COLUMNS) &&
           w->element != TYPE_F32 && tokens > 1 &&
           tokens <= (w->element == TYPE_BF16 ? BATCH_MAX_BF16_TOKENS : BATCH_MAX_TOKENS);
}

bool product_is_batched(const Node *product) {
    return product_suits_batch(product) && product->operands[0]->type.element == TYPE_BF16;
}

const Node *streamed_product(const Node *node) {
    return node->op == OP_PRODUCT && product_is_narrow(node) ? node : body_find(node, OP_PRODUCT);
}

Status cast_input(Node *product, ElementType element, InputCasts *casts) {
    Graph *graph = product->graph;
    if (product->operands[0]->type.element == element)
        return SINTER_OK;
    if (!casts->to[element]) {
        Node *cast;
        graph->cursor = product;
        graph->location = product->location;
        Status status =
            graph_add(graph, OP_CAST, product->operands, 1, &(Attributes){.element = element}, &cast);
        graph->cursor = NULL;
        TRY(status);
        casts->to[element] = cast->results;
    }
    product->operands[0] = casts->to[element];
    return SINTER_OK;
}
