#include "kernels/top_k.cuh"

extern "C" __global__ void __launch_bounds__(GROUPS_THREADS) top_k_groups(TopKArguments arguments) {
    begin_kernel();
    top_k_first_level(arguments);
}

extern "C" __global__ void __launch_bounds__(1024) top_k_rows(TopKArguments arguments) {
    begin_kernel();
    top_k_row(arguments);
}
