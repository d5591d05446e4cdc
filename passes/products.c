/* Which family takes a product, and the cast of x that some need. */
#include "passes/fusion.h"
#include "passes/passes.h"

/* Of the result, or of all the experts together, so that kernels can count them in 32 bits. */
enum { MOST_EXPERT_ROWS = 1 << 30 };

/* Whether w is a matrix, or one for each expert, whose rows can be read in aligned pieces. */
static bool can_stream(const Node *product, int64_t most_columns) {
    const TensorType *w = &product->operands[1]->type;
    bool fits = product->op == OP_EXPERT_PRODUCT
                    ? larger(type_rows(&product->results->type), type_rows(w)) <= MOST_EXPERT_ROWS
                    : w->rank == 2 && !extent_varies(w->shape[1]);
    return fits && type_size(w, -1) <= most_columns &&
           (w->packed || (!is_quantised(w->element) && type_size(w, -1) % 8 == 0));
}

/* Whether enough tokens meet at each expert to pay for grouping them. */
static bool experts_are_shared(const Node *product) {
    const TensorType *ids = &product->operands[2]->type;
    return type_size(ids, 0) > 1 && 2 * type_elements(ids) > type_size(&product->operands[1]->type, 0);
}

bool product_is_narrow(const Node *product) {
    return can_stream(product, MATVEC_MAX_COLUMNS) &&
           (product->op == OP_EXPERT_PRODUCT || type_rows(&product->operands[0]->type) <= MATVEC_MAX_TOKENS);
}

bool product_suits_batch(const Node *product) {
    const TensorType *w = &product->operands[1]->type;
    int64_t tokens = type_rows(&product->operands[0]->type);
    if (!product->graph->module->reduced_precision || !can_stream(product, BATCH_MAX_COLUMNS) ||
        w->element == TYPE_F32)
        return false;
    if (product->op == OP_EXPERT_PRODUCT)
        return product_is_narrow(product) && experts_are_shared(product);
    if (w->packed && product->graph->module->tall_products)
        return tokens > 1 && tokens <= TALL_MAX_TOKENS;
    return tokens > 1 && tokens <= (w->element == TYPE_BF16 ? BATCH_MAX_BF16_TOKENS : BATCH_MAX_TOKENS);
}

bool product_is_batched(const Node *product) {
    return product_suits_batch(product) && product->operands[0]->type.element == TYPE_BF16;
}

const Node *streamed_product(const Node *node) {
    if (is_product(node->op))
        return product_is_narrow(node) ? node : NULL;
    const Node *product = body_find(node, OP_PRODUCT);
    return product ? product : body_find(node, OP_EXPERT_PRODUCT);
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
