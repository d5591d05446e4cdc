/* Conversions of whole tensors. The streaming kernels convert the padding too, which does no harm. */
#include "kernels/convert.h"
#include "codegen/plain.h"
#include "codegen/walk.h"
#include "ir/quant.h"

static void launch_stream(Lowering *lowering, const char *unit, const char *function, const Value *from,
                          const Value *to) {
    bool quantised = is_quantised(from->type.element);
    int64_t count = type_elements(&from->type) / (quantised ? UNIT : 1);
    int64_t threads = quantised ? count : ceil_div(count, (int64_t)4 * CONVERT_QUADS);
    ConvertArguments *a =
        launch_precompiled(lowering, unit, function, grid_of(threads, CONVERT_THREADS), sizeof *a);
    bind_operand(lowering, &a->in, from);
    bind_operand(lowering, &a->out, to);
    a->count = count;
    if (quantised)
        a->units_per_row = divisor_of(a->in.columns.value / UNIT);
}

static bool can_stream(const Value *value) {
    const TensorType *type = &value->type;
    bool readable = is_quantised(type->element) ? type->packed : !is_integer(type->element);
    return readable && value->address.offset % 16 == 0 && type_elements(type) % 4 == 0;
}

void launch_conversion(Lowering *lowering, const Value *from, const Value *to) {
    if (can_stream(from) && can_stream(to) && shape_equal(&from->type, &to->type))
        launch_stream(lowering, "convert", from->type.packed ? "dequantise" : "convert_floats", from, to);
    else
        launch_copy(lowering, from, to);
}

Status lower_cast(Lowering *lowering) {
    launch_conversion(lowering, lowering->node->operands[0], lowering->node->results);
    return SINTER_OK;
}

Status lower_pack(Lowering *lowering) {
    launch_stream(lowering, "pack", "pack", lowering->node->operands[0], lowering->node->results);
    return SINTER_OK;
}
