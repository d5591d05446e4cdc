// Every op whose elements are each a function of at most one element of each operand: a thread an element.
#include "kernels/plain.h"
#include "kernels/walk.cuh"

template <class Word>
DEVICE void copy_word(const Operand &out, int64_t to, const Operand &in, int64_t from) {
    ((Word *)out.data)[to] = ((const Word *)in.data)[from];
}

// Between equal types, the bits stay as they are.
DEVICE void move_element(const Operand &out, int64_t to, const Operand &in, int64_t from) {
    if (is_quantised(in.element)) {
        int64_t row = divide(from, in.columns);
        store_at(out, to, decode_at(in, row, from - row * in.columns.value));
    } else if (in.element != out.element) {
        store_at(out, to, float_at(in, from));
    } else if (plain_bytes(in.element) == 4) {
        copy_word<uint32_t>(out, to, in, from);
    } else if (plain_bytes(in.element) == 2) {
        copy_word<uint16_t>(out, to, in, from);
    } else {
        copy_word<uint8_t>(out, to, in, from);
    }
}

DEVICE void map_element(const StridedArguments &a, const Point &point) {
    int32_t ints[3] = {};
    float floats[3] = {};
#pragma unroll
    for (int i = 0; i < 3; i++) {
        if (i < a.operand_count && a.integer)
            ints[i] = int_at(a.in[i], point.at[i + 1]);
        else if (i < a.operand_count)
            floats[i] = float_at(a.in[i], point.at[i + 1]);
    }
    if (a.integer)
        store_at(a.out, point.at[0], map_ints(a.op, ints[0], ints[1], ints[2]));
    else
        store_at(a.out, point.at[0], map_floats(a.op, floats[0], floats[1], floats[2]));
}

DEVICE int32_t position_of(const SequenceRow &sequence, int token) {
    return sequence.position + token - sequence.first_token;
}

// The row that an op which moves elements reads or writes.
DEVICE int64_t looked_up_row(const StridedArguments &a, int64_t index) {
    const Step *step = a.site.step;
    if (a.op == OP_GATHER)
        return checked_index(a.site, int_at(a.in[1], index), step_extent(step, a.row_count));
    if (a.op == OP_APPEND) {
        const SequenceRow &sequence = step->sequences[sequence_of(step, (int)index)];
        return cache_row(step, sequence.slot, position_of(sequence, (int)index));
    }
    return a.op == OP_CAST ? 0 : step->sequences[index].slot;
}

extern "C" __global__ void strided(const __grid_constant__ StridedArguments a) {
    begin_kernel();
    const Step *step = a.site.step;
    Point point = walk_to(a.site, a.walk, flat_thread());
    if (!point.inside)
        return;
    int64_t shift = step_extent(step, a.shift) * a.shift_stride;
    int64_t to = point.at[0] + (a.shifted == 0 ? shift : 0),
            from = point.at[1] + (a.shifted == 1 ? shift : 0);
    switch (a.op) {
    case OP_CAST:
    case OP_GATHER:
    case OP_READ:
    case OP_WRITE:
    case OP_APPEND: {
        bool scatters = a.op == OP_WRITE || a.op == OP_APPEND;
        int64_t row = looked_up_row(a, point.at[2]) * a.row_stride;
        return move_element(a.out, scatters ? to + row : to, a.in[0], scatters ? from : from + row);
    }
    case OP_CONSTANT:
        return store_at(a.out, to, a.constant);
    case OP_IOTA:
        return store_at(a.out, to, (int32_t)from);
    case OP_POSITIONS:
        return store_at(a.out, to, position_of(step->sequences[sequence_of(step, (int)from)], (int)from));
    case OP_LAST_TOKENS:
        return store_at(a.out, to, step->sequences[from].first_token + step->sequences[from].length - 1);
    default:
        return map_element(a, point);
    }
}
