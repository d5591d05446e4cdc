// Reductions over any axis: a team of threads for each result.
#include "kernels/plain.h"
#include "kernels/walk.cuh"

template <class Members, Op Reduction, class Number>
DEVICE void reduce_line(const ReduceArguments &a, const Point &point, Number x) {
    int64_t length = step_extent(a.site.step, a.length);
#pragma unroll 1
    for (int64_t i = Members::lane(); i < length; i += Members::size)
        x = combine(Reduction, x, number_at<Number>(a.in, point.at[1] + i * a.stride));
    x = Members::reduce(Reduction, x);
    if (Members::lane() == 0)
        store_at(a.out, point.at[0], x);
}

template <int Size>
DEVICE void reduce(const ReduceArguments &a) {
    begin_kernel();
    Point point = walk_to(a.site, a.walk, flat_thread() / Size);
    if (!point.inside)
        return;
    switch (a.op) {
#define REDUCE(id, ...)                                                                                      \
    case OP_##id:                                                                                            \
        return a.integer ? reduce_line<Team<Size>, OP_##id>(a, point, reduce_int_start(OP_##id))             \
                         : reduce_line<Team<Size>, OP_##id>(a, point, reduce_float_start(OP_##id));
#include "ir/ops.def"
    default:
        return;
    }
}

extern "C" __global__ void reduce_by_thread(const __grid_constant__ ReduceArguments a) {
    reduce<1>(a);
}

extern "C" __global__ void reduce_by_warp(const __grid_constant__ ReduceArguments a) {
    reduce<WARP>(a);
}

extern "C" __global__ void reduce_by_block(const __grid_constant__ ReduceArguments a) {
    reduce<PLAIN_THREADS>(a);
}
