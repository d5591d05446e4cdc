#include "ir/op.h"

#define A(name) (1U << ATTRIBUTE_##name)

static const OpInfo ops[OP_COUNT] = {
#define OP(id, name, fewest, most, flags, attributes, rule)                                                  \
    {#name, fewest, most, flags, attributes, DOMAIN_FLOAT},
#define MAP(id, name, operands, domain, ...) {#name, operands, operands, IS_MAP | CAN_INLINE, 0, domain},
#define REDUCE(id, name, ...) {#name, 1, 1, IS_REDUCE | CAN_INLINE, A(axis), DOMAIN_NUMBER},
#include "ir/ops.def"
};

const OpInfo *op_info(Op op) {
    return &ops[op];
}

bool op_from_name(const char *name, Op *out_op) {
    for (int i = 0; i < OP_COUNT; i++) {
        if (ops[i].name[0] == name[0] && strcmp(ops[i].name, name) == 0) {
            *out_op = (Op)i;
            return true;
        }
    }
    return false;
}

bool op_is(Op op, unsigned any_of_flags) {
    return (ops[op].flags & any_of_flags) != 0;
}
