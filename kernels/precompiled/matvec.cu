// An unfused narrow product for each type of weight, in f32.
#include "kernels/matvec.cuh"

template <ElementType Type>
DEVICE void plain_matvec(const PlainMatvecArguments &args) {
    if constexpr (!is_integer(Type)) {
        constexpr int WIDTH = is_quantised(Type) ? UNIT : 8;
        using Tiling = MatvecTiling<PLAIN_MATVEC_THREADS, WARP, 1, is_quantised(Type) ? 1 : 4, 1, WIDTH,
                                    FloatInput<WIDTH>>;
        release_next_kernel();
        matvec<Tiling, Type>(
            args.site, args.part, blockIdx.x, {args.w},
            [&](int token, auto sink) {
                read_plain_row<PLAIN_MATVEC_THREADS>(args.x, args.x_type, token, args.part.columns, sink);
            },
            [&](int64_t offset) { return [=, &args](const float *held) { args.out[offset] = *held; }; });
    }
}

#define QUANT(id, name, ...)                                                                                 \
    extern "C" __global__ void matvec_##name(const __grid_constant__ PlainMatvecArguments args) {            \
        plain_matvec<TYPE_##id>(args);                                                                       \
    }
#define PLAIN QUANT
#include "ir/types.def"
