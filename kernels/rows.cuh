// Reading rows of any plain type, and prefix sums over threads: what selection and scans share.
#pragma once

#include "kernels/device.cuh"
#include "kernels/rows.h"

// The neighbours that one instruction loads or stores.
constexpr int QUAD = 4;

template <class Stored>
struct alignas(QUAD * sizeof(Stored)) Quad {
    Stored at[QUAD];
};

DEVICE int warp_lane() {
    return threadIdx.x % WARP;
}

DEVICE int warp_index() {
    return threadIdx.x / WARP;
}

// An element as a word is the bits of its f32 value, or of its i32 value if it is an integer.
struct Row {
    const char *data;
    ElementType element;
    int length; // 0 for a row past the run's count

    DEVICE Row(const Site &site, const RowsOperand &rows, int64_t row) : element(ElementType(rows.element)) {
        data = static_cast<const char *>(rows.data) + row * rows.stride * plain_bytes(element);
        length = row < step_extent(site.step, rows.count) ? int(step_extent(site.step, rows.length)) : 0;
        whole_quads = rows.stride % QUAD == 0 && uintptr_t(rows.data) % sizeof(Quad<uint32_t>) == 0;
    }

    // Fills `words` with runs of `Run` neighbours (1 or QUAD), of which the i-th starts at column_of(i), a
    // multiple of Run. Words past the row's length are undefined. Every load is in flight before any is used.
    template <int Run, int Count, class ColumnOf>
    DEVICE void load(uint32_t (&words)[Count], ColumnOf column_of) const {
        if (element == TYPE_F32 || element == TYPE_I32)
            load_stored<uint32_t, Run>(words, column_of);
        else if (element == TYPE_BOOL)
            load_stored<uint8_t, Run>(words, column_of);
        else
            load_stored<uint16_t, Run>(words, column_of);

        if (element == TYPE_F16)
            for_each(words, [](uint32_t bits) { return bits_of_float(f16_to_float(bits)); });
        else if (element == TYPE_BF16)
            for_each(words, [](uint32_t bits) { return bits_of_float(bf16_to_float(bits)); });
        else if (element == TYPE_BOOL)
            for_each(words, [](uint32_t bits) { return bits != 0; });
    }

  protected:
    template <int Count, class Map>
    static DEVICE void for_each(uint32_t (&words)[Count], Map map) {
#pragma unroll
        for (uint32_t &word : words)
            word = map(word);
    }

  private:
    bool whole_quads; // every row starts at a quad's alignment, and is padded to whole ones

    template <class Stored, int Run, int Count, class ColumnOf>
    DEVICE void load_stored(uint32_t (&words)[Count], ColumnOf column_of) const {
        const Stored *stored = reinterpret_cast<const Stored *>(data);
        if (Run == QUAD && whole_quads) {
            struct alignas(Quad<Stored>) Packed {
                uint32_t at[sizeof(Stored)];
            } quads[Count / Run] = {};
#pragma unroll
            for (int i = 0; i < Count / Run; i++)
                if (column_of(i) < length)
                    quads[i] = *reinterpret_cast<const Packed *>(stored + column_of(i));
#pragma unroll
            for (int i = 0; i < Count; i++) {
                int bit = i % Run * 8 * sizeof(Stored);
                words[i] = Stored(quads[i / Run].at[bit / 32] >> bit % 32);
            }
        } else {
#pragma unroll
            for (int i = 0; i < Count; i++)
                words[i] = i % Run < length - column_of(i / Run) ? (stored + column_of(i / Run))[i % Run] : 0;
        }
    }
};

// The sum of `x` over this lane and the lower ones, added in a fixed order.
template <class Number>
DEVICE Number warp_inclusive_sum(Number x) {
#pragma unroll
    for (int distance = 1; distance < WARP; distance *= 2) {
        Number lower = __shfl_up_sync(WHOLE_WARP, x, distance);
        if (warp_lane() >= distance)
            x += lower;
    }
    return x;
}

// The sum of `x` over the block's lower threads. Every thread calls it, with a barrier between two calls.
DEVICE uint32_t block_exclusive_sum(uint32_t x) {
    __shared__ uint32_t totals[WARP];
    uint32_t inclusive = warp_inclusive_sum(x);
    if (warp_lane() == WARP - 1)
        totals[warp_index()] = inclusive;
    __syncthreads();
    return inclusive - x +
           __reduce_add_sync(WHOLE_WARP, warp_lane() < warp_index() ? totals[warp_lane()] : 0);
}

// A mailbox is two counter words, through which a block sends a message that is not zero to later blocks. The
// message is its own flag, so no fence is needed. The last reader empties the box by posting zero.
DEVICE void post(uint64_t *mailbox, uint64_t message) {
    *static_cast<volatile uint64_t *>(mailbox) = message;
}

DEVICE uint64_t await_message(const uint64_t *mailbox) {
    uint64_t message;
    do
        message = *static_cast<const volatile uint64_t *>(mailbox);
    while (!message);
    return message;
}
