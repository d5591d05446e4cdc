// Writes small outputs straight into host memory. Handing them to a copy engine would leave the card idle for
// several microseconds between one run and the next.
#include "kernels/copy_out.h"

extern "C" __global__ void copy_out(const __grid_constant__ CopyOutArguments a) {
    int64_t at = ((int64_t)blockIdx.x * COPY_OUT_THREADS + threadIdx.x) * COPY_OUT_THREAD_BYTES;
    if (at + COPY_OUT_THREAD_BYTES <= a.bytes && (uint64_t)a.from % COPY_OUT_THREAD_BYTES == 0) {
        *(uint4 *)(a.to + at) = *(const uint4 *)(a.from + at);
        return;
    }
    if (at >= a.bytes)
        return;
    // One store, as each crosses the bus by itself.
    uint32_t words[4] = {};
#pragma unroll
    for (int i = 0; i < COPY_OUT_THREAD_BYTES; i++)
        if (at + i < a.bytes)
            words[i / 4] |= (uint32_t)a.from[at + i] << i % 4 * 8;
    *(uint4 *)(a.to + at) = make_uint4(words[0], words[1], words[2], words[3]);
}
