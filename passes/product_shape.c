#include "passes/product_shape.h"

/* Three terms hold all of an f32. Two hold 16 bits: from this many columns on, what they lose is about what
 * summing in f32 loses anyway. */
enum { TWO_TERM_COLUMNS = 1024 };

bool product_shape(const Node *product, ProductShape *out_shape) {
    const TensorType *x = &product->operands[0]->type, *w = &product->operands[1]->type;
    ProductShape shape = {1, 1, x->rank > 1 ? type_size(x, -2) : 1, type_size(w, -2), type_size(w, -1)};
    for (int axis = x->rank - 3; axis >= 0; axis--) {
        int64_t length = type_size(x, axis);
        if (w->rank == 2 || type_size(w, axis) == 1)
            *(shape.batches == 1 ? &shape.m : &shape.repeats) *= length;
        else if (shape.repeats == 1)
            shape.batches *= length;
        else
            return false;
    }
    *out_shape = shape;
    return true;
}

int product_terms(const Node *product) {
    const TensorType *x = &product->operands[0]->type, *w = &product->operands[1]->type;
    if (w->element != TYPE_BF16 || x->element == TYPE_BF16)
        return 0;
    return x->element == TYPE_F16 || type_size(x, -1) >= TWO_TERM_COLUMNS ? 2 : 3;
}
