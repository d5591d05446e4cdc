// Moves quantised rows from a file's layout to the packed one. A thread takes a unit, so a warp reads a few
// neighbouring blocks and writes neighbouring words of each plane.
#include "kernels/convert.h"
#include "kernels/walk.cuh"

extern "C" __global__ void pack(const __grid_constant__ ConvertArguments a) {
    begin_kernel();
    int64_t index = flat_thread();
    if (index >= a.count)
        return;
    int64_t row = divide(index, a.units_per_row), unit = index - row * a.units_per_row.value;
    const uint8_t *from = (const uint8_t *)a.in.data + row * a.in.row_bytes;
    uint8_t *to = (uint8_t *)a.out.data + row * a.out.row_bytes;
    switch (a.in.element) {
#define QUANT(id, ...)                                                                                       \
    case TYPE_##id:                                                                                          \
        return pack_unit(TYPE_##id, packed_layout(quant_format(TYPE_##id), a.in.columns.value), from, to,    \
                         unit);
#include "ir/types.def"
    default:
        return;
    }
}
