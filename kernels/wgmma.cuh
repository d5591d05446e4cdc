// Hopper's products by groups of four warps, and the barriers that feed them. All of it needs sm_90a.
#pragma once

#include "kernels/mma.cuh"

constexpr int WARP_GROUP = 4 * WARP;

// The shuffle tells the compiler that a whole warp agrees on it.
DEVICE int warp_group() {
    return __shfl_sync(WHOLE_WARP, threadIdx.x / WARP_GROUP, 0);
}

// Describes a tile in shared memory whose rows are 128 bytes, with the 16-byte pieces of row r exchanged by r
// % 8. Adding n to it moves the corner on by n pieces.
DEVICE uint64_t swizzled_tile(const void *corner) {
    constexpr uint64_t EIGHT_ROWS = 1024 / 16, SWIZZLE_128 = 1;
    return SWIZZLE_128 << 62 | EIGHT_ROWS << 32 | EIGHT_ROWS << 16 | shared_address(corner) % (1 << 18) / 16;
}

// The same as adding `pieces`, with no carry for the assembler to work out.
DEVICE uint64_t moved_tile(uint64_t tile, uint32_t pieces) {
    return tile >> 32 << 32 | (uint32_t)tile + pieces;
}

// Each list names the sums of 16 more rows of b.
#define WGMMA_48                                                                                             \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, "   \
    "%22, %23"
#define WGMMA_64 WGMMA_48 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define WGMMA_80 WGMMA_64 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define WGMMA_96 WGMMA_80 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define WGMMA_112 WGMMA_96 ", %48, %49, %50, %51, %52, %53, %54, %55"
#define WGMMA_128 WGMMA_112 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define WGMMA_SHAPE(rows) "wgmma.mma_async.sync.aligned.m64n" #rows "k16.f32.bf16.bf16 {" WGMMA_##rows "}, "
#define WGMMA_SQUARE(Type, ...)                                                                              \
    ASM_OF_TYPE(Type, volatile,                                                                              \
                "{.reg .pred adds; setp.ne.b32 adds, %32, 0; wgmma.mma_async.sync.aligned.m64n64k16.f32",    \
                " {" WGMMA_64 "}, " __VA_ARGS__)
#define WGMMA_SUM(sum) "+f"((sum).at[0]), "+f"((sum).at[1]), "+f"((sum).at[2]), "+f"((sum).at[3])
#define WGMMA_SUMS(s)                                                                                        \
    WGMMA_SUM(s[0]), WGMMA_SUM(s[1]), WGMMA_SUM(s[2]), WGMMA_SUM(s[3]), WGMMA_SUM(s[4]), WGMMA_SUM(s[5]),    \
        WGMMA_SUM(s[6]), WGMMA_SUM(s[7])

// Starts sums[0..7] = a b', or += if `adds`. Both are 64 x 16; each warp gets 16 rows of the result.
template <ElementType Type = TYPE_BF16>
DEVICE void group_mma(Accumulator *sums, uint64_t a, uint64_t b, bool adds) {
    WGMMA_SQUARE(Type, "%33, %34, adds, 1, 1, 0, 0;}" : WGMMA_SUMS(sums) : "r"((int)adds), "l"(a), "l"(b));
}

// The same with each warp's rows of a in registers. If `Transposed`, memory holds b' instead of b.
template <bool Transposed = false, ElementType Type = TYPE_BF16>
DEVICE void group_mma(Accumulator *sums, const Fragment &a, uint64_t b, bool adds) {
    WGMMA_SQUARE(Type, "{%33, %34, %35, %36}, %37, adds, 1, 1, %38;}" : WGMMA_SUMS(sums) : "r"((int)adds),
                 "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "l"(b),
                 "n"((int)Transposed));
}

#define WGMMA_IF(rows)                                                                                       \
    if constexpr (Rows == (rows))                                                                            \
    asm volatile("{.reg .pred adds; setp.eq.b32 adds, 0, 0; " WGMMA_SHAPE(                                   \
                     rows) "{%64, %65, %66, %67}, %68, adds, 1, 1, 0;}"                                      \
                 : WGMMA_SUMS(sums), WGMMA_SUMS((sums + 8))                                                  \
                 : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "l"(b))

// Starts sums += a b', where b has `Rows` of 16: a multiple of 16 from 48. The other sums stay as they are.
template <int Rows>
DEVICE void group_mma_rows(Accumulator (&sums)[16], const Fragment &a, uint64_t b) {
    WGMMA_IF(48);
    WGMMA_IF(64);
    WGMMA_IF(80);
    WGMMA_IF(96);
    WGMMA_IF(112);
    WGMMA_IF(128);
}

// Keeps the compiler from moving work on these registers past the calls around it.
template <int Count>
DEVICE void pin(Accumulator (&sums)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; i++)
        asm volatile("" : WGMMA_SUM(sums[i])::"memory");
}

template <int Count>
DEVICE void pin(Fragment (&fragments)[Count]) {
#pragma unroll
    for (int i = 0; i < 4 * Count; i++)
        asm volatile("" : "+r"(fragments[i / 4].words[i % 4])::"memory");
}

// Starts the products that `start` makes into `sums`, as one batch.
template <int Count, class Start>
DEVICE void start_products(Accumulator (&sums)[Count], Start start) {
    pin(sums);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    start();
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for all but the newest `Pending` batches; `sums` may then be read.
template <int Pending, int Count>
DEVICE void await_products(Accumulator (&sums)[Count]) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
    pin(sums);
}

// Lets products read what ordinary stores and copies have put in shared memory.
DEVICE void fence_for_products() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// A warp group gives up registers, or takes those that another has given up.
template <int Count>
DEVICE void lower_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

template <int Count>
DEVICE void raise_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

// A barrier in shared memory that opens, and starts its next phase, after a fixed number of arrivals.
struct PhaseBarrier {
    uint64_t state;

    DEVICE void init(int arrivals) {
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals)
                     : "memory");
    }

    DEVICE void arrive() {
        asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
    }

    // Arrives once all the copies that this thread has started have landed.
    DEVICE void arrive_after_copies() {
        asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared_address(this))
                     : "memory");
    }

    // Waits for the end of an even or an odd phase. A new barrier counts as having ended an odd one.
    DEVICE void await(int parity) {
        asm volatile("{.reg .pred open; again: mbarrier.try_wait.parity.shared.b64 open, [%0], %1; "
                     "@!open bra again;}" ::"r"(shared_address(this)),
                     "r"(parity)
                     : "memory");
    }
};
