#include "passes/passes.h"

bool product_is_narrow(const Node *product) {
    const TensorType *x = &product->operands[0]->type, *w = &product->operands[1]->type;
    if (w->rank != 2 || extent_varies(w->shape[1]))
        return false;
    int64_t columns = type_size(w, 1);
    bool streams = w->packed || (!is_quantised(w->element) && columns % 8 == 0);
    return streams && type_rows(x) <= MATVEC_MAX_TOKENS && columns <= MATVEC_MAX_COLUMNS;
}
