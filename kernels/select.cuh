// What the kernels behind top_k and argsort share. They work on order keys, where the least key wins, and of
// equal keys the one in the lower column.
#pragma once

#include "kernels/rows.cuh"
#include "kernels/select.h"

// NaN's key. It also stands for columns past the length, which lose every tie.
constexpr uint32_t LAST_KEY = 0xffffffff;

struct SelectionRow : Row {
    uint32_t *values;
    int32_t *indices;
    bool descending;

    DEVICE SelectionRow(const Selection &selection, int64_t row)
        : Row(selection.site, selection.rows, row),
          values(selection.values ? static_cast<uint32_t *>(selection.values) + row * selection.count
                                  : nullptr),
          indices(selection.indices + row * selection.count), descending(selection.descending) {}

    // As Row::load, for columns that ascend.
    template <int Run, int Count, class ColumnOf>
    DEVICE void load_keys(uint32_t (&keys)[Count], ColumnOf column_of) const {
        load<Run>(keys, column_of);
        if (is_integer(element))
            for_each(keys, [&](uint32_t word) { return int_order_key(word, descending); });
        else
            for_each(keys, [&](uint32_t word) { return float_order_key(float_from_bits(word), descending); });
        if (column_of(Count / Run - 1) + Run > length)
#pragma unroll
            for (int i = 0; i < Count; i++)
                if (i % Run >= length - column_of(i / Run))
                    keys[i] = LAST_KEY;
    }

    DEVICE uint32_t key_at(int column) const {
        uint32_t key[1];
        load_keys<1>(key, [&](int) { return column; });
        return key[0];
    }

    // Values come from the operand, since a key forgets the sign of zero.
    DEVICE void put_result(int place, int column) const {
        indices[place] = column;
        if (values) {
            uint32_t word[1];
            load<1>(word, [&](int) { return column; });
            values[place] = word[0];
        }
    }

    // The whole block puts `count` results in order, each thread a few at a time so that their loads overlap.
    DEVICE void put_results(const int *columns, int count) const {
        constexpr int BATCH = 4;
        for (int first = threadIdx.x; first < count; first += BATCH * blockDim.x) {
            auto place_of = [&](int i) { return first + i * int(blockDim.x); };
            auto column_of = [&](int i) { return columns[min(place_of(i), count - 1)]; };
            uint32_t words[BATCH] = {};
            if (values)
                load<1>(words, column_of);
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                if (place_of(i) < count)
                    indices[place_of(i)] = column_of(i);
                if (place_of(i) < count && values)
                    values[place_of(i)] = words[i];
            }
        }
    }
};
