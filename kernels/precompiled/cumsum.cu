#include "kernels/cumsum.cuh"

extern "C" __global__ void __launch_bounds__(CUMSUM_MAX_THREADS, 4) cumsum_floats(CumsumArguments arguments) {
    begin_kernel();
    Cumsum<float>::run(arguments);
}

extern "C" __global__ void __launch_bounds__(CUMSUM_MAX_THREADS, 4)
    cumsum_integers(CumsumArguments arguments) {
    begin_kernel();
    Cumsum<uint32_t>::run(arguments);
}
