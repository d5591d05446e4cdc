#include "kernels/sort.cuh"

#define SORT_ROWS(size, threads, resident_blocks)                                                            \
    extern "C" __global__ void __launch_bounds__(threads, resident_blocks)                                   \
        sort_rows_##size(SortArguments arguments) {                                                          \
        begin_kernel();                                                                                      \
        sort_row<threads, size>(arguments);                                                                  \
    }

SORT_ROWS(512, 256, 4)
SORT_ROWS(2048, 256, 4)
SORT_ROWS(4096, 256, 4)
SORT_ROWS(8192, 512, 2)

extern "C" __global__ void __launch_bounds__(PASS_THREADS) sort_count(SortPassArguments arguments) {
    begin_kernel();
    sort_count_digits(arguments);
}

extern "C" __global__ void __launch_bounds__(PASS_THREADS, 3) sort_move(SortPassArguments arguments) {
    begin_kernel();
    sort_scatter(arguments);
}
