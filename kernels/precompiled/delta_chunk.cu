// The chunked delta rule: on bf16 operands, and on any others as sums of three bf16 terms.
#include "kernels/delta_chunk.cuh"

#define DELTA_CHUNKED(name, terms, per_channel)                                                              \
    extern "C" __global__ void __launch_bounds__(DELTA_CHUNK_WARPS *WARP, 1)                                 \
        name(const __grid_constant__ ChunkedDeltaArguments args) {                                           \
        delta_chunked<terms, per_channel>(args);                                                             \
    }

DELTA_CHUNKED(delta_chunked_bf16, 1, false)
DELTA_CHUNKED(delta_chunked_bf16_per_channel, 1, true)
DELTA_CHUNKED(delta_chunked_f32, DELTA_F32_TERMS, false)
DELTA_CHUNKED(delta_chunked_f32_per_channel, DELTA_F32_TERMS, true)
