/* Loads, stores and atomics. One thread runs at a time, so every access is coherent at once. */
#include "tests/simulator/instructions/numbers.h"
#include "tests/simulator/instructions/statement.h"
#include "tests/simulator/machine/memory.h"

#include <string.h>

static inline uint64_t element_at(const uint8_t *data, int bytes) {
    uint64_t value = 0;
    memcpy(&value, data, (size_t)bytes);
    return value;
}

static inline void gather(const uint8_t *places[LANES], int element, int size, Row out_values) {
    for (int lane = 0; lane < LANES; lane++)
        out_values[lane] = element_at(places[lane] + (ptrdiff_t)element * size, size);
}

static void execute_load(Warp *warp, const Instruction *in, Lanes lanes) {
    const uint64_t *base = operand(warp, in, in->count);
    Width width = width_of(in->type);
    int size = type_bytes(in->type);
    Row addresses, values;
    const uint8_t *places[LANES];
    for (int lane = 0; lane < LANES; lane++)
        addresses[lane] = address_in(in->space, base[lane], in->offsets[0]);
    memory_read_lanes(warp, lanes, addresses, size * in->count, places);
    for (int i = 0; i < in->count; i++) {
        if (size == 1) /* a constant size makes each element a single load */
            gather(places, i, 1, values);
        else if (size == 2)
            gather(places, i, 2, values);
        else if (size == 4)
            gather(places, i, 4, values);
        else
            gather(places, i, 8, values);
        for (int lane = 0; lane < LANES; lane++)
            values[lane] = widen(width, values[lane]);
        write_row(operand(warp, in, i), values, lanes);
    }
}

static void execute_store(Warp *warp, const Instruction *in, Lanes lanes) {
    int size = type_bytes(in->type);
    FOR_LANES (lane, lanes) {
        /* Each element's spare bytes are overwritten by the next, or lie past the end. */
        uint8_t data[MAX_ACCESS_BYTES + sizeof(uint64_t)], *at = data;
        for (int i = 0; i < in->count; i++, at += size)
            memcpy(at, &operand(warp, in, 1 + i)[lane], sizeof(uint64_t));
        uint64_t address = address_in(in->space, operand(warp, in, 0)[lane], in->offsets[0]);
        memory_write(warp, lane, address, data, size * in->count);
    }
}

static uint64_t add_floats(Type type, uint64_t a, uint64_t b) {
    uint64_t sum = 0;
    for (int shift = 0; shift < type.bits * type.count; shift += type.bits)
        sum |= float_bits(type, float_value(type, a >> shift) + float_value(type, b >> shift)) << shift;
    return sum;
}

static void execute_atomic(Warp *warp, const Instruction *in, Lanes lanes) {
    Width width = width_of(in->type);
    int size = type_bytes(in->type);
    FOR_LANES (lane, lanes) {
        uint64_t address = address_in(in->space, operand(warp, in, 1)[lane], in->offsets[0]);
        uint64_t old = widen(width, element_at(memory_read(warp, lane, address, size), size));
        uint64_t b = widen(width, operand(warp, in, 2)[lane]), c = operand(warp, in, 3)[lane];
        uint64_t fresh =
            is_float(in->type) ? add_floats(in->type, old, b) : combine(in->variant, width, old, b, c);
        memory_write(warp, lane, address, &fresh, size);
        operand(warp, in, 0)[lane] = old;
    }
}

static bool decode_atomic(Statement *statement, Instruction *in) {
    if (is_named(statement, "red")) { /* an atom that drops its result */
        memmove(&in->operands[1], &in->operands[0], 2 * sizeof *in->operands);
        in->operands[0] = ROW_NONE;
    }
    take_hints(statement, "noftz acq_rel");
    in->variant = take_one_of(statement, COMBINATION_NAMES);
    in->strong = true;
    in->execute = execute_atomic;
    return in->count == 1 && (is_float(in->type) ? in->variant == COMBINE_ADD : in->variant >= 0);
}

bool decode_access(Statement *statement, Instruction *in) {
    bool loads = is_named(statement, "ld") || is_named(statement, "ldu");
    bool atomic = is_named(statement, "atom") || is_named(statement, "red");
    if (!loads && !atomic && !is_named(statement, "st"))
        return false;
    take_hints(statement, "weak cta gpu sys nc ca cg cs lu cv wb wt " CACHE_HINTS);
    in->strong = take_one_of(statement, "volatile relaxed acquire release") >= 0;
    in->space = take_space(statement);
    in->count = 1 << (1 + take_one_of(statement, "v2 v4"));
    in->execute = loads ? execute_load : execute_store;
    int bytes = type_bytes(in->type) * in->count;
    return bytes && bytes <= MAX_ACCESS_BYTES && (!atomic || decode_atomic(statement, in));
}
