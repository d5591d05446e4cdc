// Unfused attention, for heads of any size and type.
#include "kernels/attention_f32.cuh"

struct PlainHooks {
    const PlainAttentionArguments &args;

    DEVICE void query(int64_t row, Stage sink) const {
        read_plain_row<WARP>(args.q, args.q_type, row, args.shape.key_size, sink);
    }

    template <class Sink>
    DEVICE void key(int64_t, Sink) const {}

    template <class Sink>
    DEVICE void value(int64_t, Sink) const {}

    DEVICE auto finish(int64_t row) const {
        return [=](const float *held) { write_plain_row(args.out, row, args.shape.value_size, held); };
    }
};

extern "C" __global__ void __launch_bounds__(ATTENTION_THREADS)
    attention_narrow_heads(const __grid_constant__ PlainAttentionArguments args) {
    split_attention<F32Attention<1, WARP, 1, 2>>(args.site, args.shape, args.buffers, PlainHooks{args});
}

extern "C" __global__ void __launch_bounds__(ATTENTION_THREADS)
    attention_wide_heads(const __grid_constant__ PlainAttentionArguments args) {
    split_attention<F32Attention<1, WARP, ATTENTION_MAX_CHUNKS, 1>>(args.site, args.shape, args.buffers,
                                                                    PlainHooks{args});
}
