// Row scatter. Between these two kernels the keys are sorted, stably, so that equal ids form a run in their
// own order, and one thread settles each element of a row.
#include "kernels/plain.h"
#include "kernels/walk.cuh"

extern "C" __global__ void row_keys(const __grid_constant__ RowKeysArguments a) {
    begin_kernel();
    int64_t i = flat_thread(), row_count = step_extent(a.site.step, a.row_count);
    if (i < a.walk.points)
        a.keys[i] = walk_to(a.site, a.walk, i).inside ? checked_index(a.site, a.ids[i], row_count) : NO_ROW;
}

struct SortedKeys {
    const int32_t *keys, *order;
    int64_t count;

    DEVICE int32_t at(int64_t rank) const { return rank >= 0 && rank < count ? keys[order[rank]] : NO_ROW; }
};

// Each sum is rounded to the table's type, as if the rows were added one by one.
DEVICE float as_stored(ElementType element, float x) {
    return element == TYPE_F16    ? f16_to_float(float_to_f16(x))
           : element == TYPE_BF16 ? bf16_to_float(float_to_bf16(x))
                                  : x;
}

DEVICE int32_t as_stored(ElementType element, int32_t x) {
    return element == TYPE_BOOL ? x != 0 : x;
}

// The end of a run replaces the row, or its start adds the whole run to it.
template <class Number>
DEVICE void scatter_element(const ScatterArguments &a, const Point &point) {
    SortedKeys sorted = {a.keys + point.at[SCATTER_KEYS], a.order + point.at[SCATTER_KEYS], a.key_count};
    int64_t rank = point.at[SCATTER_RANK];
    int32_t row = sorted.at(rank);
    if (row == NO_ROW || sorted.at(a.accumulate ? rank - 1 : rank + 1) == row)
        return;
    int64_t to = point.at[0] + row * a.out_stride;
    Number x = a.accumulate ? number_at<Number>(a.out, to) : 0;
#pragma unroll 1
    for (; sorted.at(rank) == row; rank++) {
        Number y = number_at<Number>(a.rows, point.at[SCATTER_ROWS] + sorted.order[rank] * a.rows_stride);
        x = a.accumulate ? as_stored(a.out.element, combine(OP_SUM, x, y)) : y;
    }
    store_at(a.out, to, x);
}

extern "C" __global__ void scatter_rows(const __grid_constant__ ScatterArguments a) {
    begin_kernel();
    Point point = walk_to(a.site, a.walk, flat_thread());
    if (!point.inside)
        return;
    if (is_integer(a.out.element))
        scatter_element<int32_t>(a, point);
    else
        scatter_element<float>(a, point);
}
