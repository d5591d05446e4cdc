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

#define SORT_PASS(name, threads, whole_row, resident_blocks)                                                 \
    extern "C" __global__ void __launch_bounds__(threads) sort_count_##name(SortPassArguments arguments) {   \
        begin_kernel();                                                                                      \
        sort_count_digits<threads>(arguments);                                                               \
    }                                                                                                        \
    extern "C" __global__ void __launch_bounds__(threads, resident_blocks)                                   \
        sort_move_##name(SortPassArguments arguments) {                                                      \
        begin_kernel();                                                                                      \
        sort_scatter<threads, whole_row>(arguments);                                                         \
    }

SORT_PASS(parts, PART_THREADS, false, 3)
SORT_PASS(rows, WHOLE_ROW_THREADS, true, 2)
