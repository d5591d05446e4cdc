// Top-k of long rows, in about one read of them whatever their order.
//
// Cut a row into groups of neighbouring columns, each standing for its least key. The k winners all lie in
// the k best groups, ties included, because groups are in the order of their columns. So a block selects k
// groups, cuts only those finer, and selects again, until the groups are single columns. Each level's size
// follows from the shapes, so nothing can overflow.
#pragma once

#include "kernels/select.cuh"

using KeyQuad = Quad<uint32_t>;

// Groups of 1 << shift columns, in ascending order: the listed ones, or else the whole row's.
struct Groups {
    int shift;
    int columns; // in all of them together

    // The finest cut of `columns` into at most `capacity` groups.
    DEVICE Groups(int column_count, int capacity) : shift(0), columns(column_count) {
        while (count() > capacity || (shift > 0 && 1 << shift < MIN_SPAN))
            shift++;
    }

    DEVICE int count() const { return (columns + (1 << shift) - 1) >> shift; }
    DEVICE int quads() const { return (count() + QUAD - 1) / QUAD; }
};

// A warp writes the keys of the groups in `Quads` * WARP quads, from the one at `first`. Offsets count the
// groups' columns end to end, and `column_at` turns one into a column of the row. The keys are padded to
// whole quads with LAST_KEY.
template <int Quads, class ColumnAt>
DEVICE void write_group_keys(const SelectionRow &row, Groups groups, int first, ColumnAt column_at,
                             uint32_t *group_keys) {
    auto offset_of = [&](int i) { return first + (i * WARP + warp_lane()) * QUAD; };
    int columns[Quads];
#pragma unroll
    for (int i = 0; i < Quads; i++)
        columns[i] = column_at(offset_of(i));
    uint32_t keys[Quads * QUAD];
    row.load_keys<QUAD>(keys, [&](int i) { return columns[i]; });
    int end = groups.columns + (-groups.columns & ((QUAD << groups.shift) - 1));

    if (groups.shift == 0) {
#pragma unroll
        for (int i = 0; i < Quads; i++)
            if (offset_of(i) < end)
                *reinterpret_cast<KeyQuad *>(group_keys + offset_of(i)) = {
                    {keys[QUAD * i], keys[QUAD * i + 1], keys[QUAD * i + 2], keys[QUAD * i + 3]}};
        return;
    }
    uint32_t least[Quads];
#pragma unroll
    for (int i = 0; i < Quads; i++)
        least[i] = min(min(keys[QUAD * i], keys[QUAD * i + 1]), min(keys[QUAD * i + 2], keys[QUAD * i + 3]));
    int lanes = (1 << groups.shift) / QUAD;
#pragma unroll 1
    for (int distance = 1; distance < lanes; distance *= 2)
#pragma unroll
        for (uint32_t &key : least)
            key = min(key, __shfl_xor_sync(WHOLE_WARP, key, distance));
#pragma unroll
    for (int i = 0; i < Quads; i++)
        if ((warp_lane() & (lanes - 1)) == 0 && offset_of(i) < end)
            group_keys[offset_of(i) >> groups.shift] = least[i];
}

// With few rows, many blocks share the work of the first level.
DEVICE void top_k_first_level(const TopKArguments &arguments) {
    constexpr int QUADS = GROUPS_TILE / GROUPS_THREADS / QUAD;
    uint32_t row_index = blockIdx.x / arguments.parts, part = blockIdx.x % arguments.parts;
    SelectionRow row(arguments.selection, row_index);
    int first = part * GROUPS_TILE + warp_index() * QUADS * WARP * QUAD;
    if (first < row.length)
        write_group_keys<QUADS>(
            row, Groups(row.length, arguments.capacity), first, [](int offset) { return offset; },
            arguments.group_keys + int64_t(row_index) * arguments.capacity);
}

// The winners are the keys below `low`, and the first `ties` of those in [low, low + reach].
struct Cut {
    uint32_t low, reach, ties;

    DEVICE bool beats(uint32_t key) const { return key < low; }
    DEVICE bool is_tied(uint32_t key) const { return key - low <= reach; }
};

// One block's shared memory, and the steps of a level. Every thread takes each step.
struct Selector {
    KeyQuad *keys;
    int *starts;          // the first columns of the selected groups
    Quad<uint32_t> *bins; // a quad for each thread; once the cut is known, the winners' places go here
    int count;

    DEVICE Selector(int capacity, int winners) : count(winners) {
        extern __shared__ Quad<uint32_t> top_k_memory[];
        keys = top_k_memory;
        starts = reinterpret_cast<int *>(keys + capacity / QUAD);
        bins = keys + (capacity + count + QUAD - 1) / QUAD;
    }

    template <int Quads, class ColumnAt>
    DEVICE void load(const SelectionRow &row, Groups groups, ColumnAt column_at) {
        for (int first = warp_index() * Quads * WARP * QUAD; first < groups.columns;
             first += blockDim.x * Quads * QUAD)
            write_group_keys<Quads>(row, groups, first, column_at, keys->at);
    }

    DEVICE void copy(Groups groups, const uint32_t *group_keys) {
        constexpr int BATCH = 4;
        for (int first = threadIdx.x; first < groups.quads(); first += BATCH * blockDim.x) {
            KeyQuad quads[BATCH];
#pragma unroll
            for (int i = 0, at = first; i < BATCH; i++, at += blockDim.x)
                quads[i] = reinterpret_cast<const KeyQuad *>(group_keys)[at < groups.quads() ? at : first];
#pragma unroll
            for (int i = 0, at = first; i < BATCH; i++, at += blockDim.x)
                keys[at < groups.quads() ? at : first] = quads[i];
        }
    }

    // Replaces `starts` with those of the best groups, in ascending order.
    template <class ColumnAt>
    DEVICE void select(Groups groups, ColumnAt column_at) {
        uint32_t *places = bins->at;
        bins[threadIdx.x] = {};
        __syncthreads();
        list_winners(groups.quads(), find_cut(groups.quads()), places);
        __syncthreads();
        for (int i = threadIdx.x; i < count; i += blockDim.x)
            places[i] = column_at(places[i] << groups.shift);
        __syncthreads();
        for (int i = threadIdx.x; i < count; i += blockDim.x)
            starts[i] = places[i];
        __syncthreads();
    }

    // Ranks each winner by counting those before it.
    DEVICE void put_sorted(const SelectionRow &row) {
        uint32_t *winners = keys->at;
        for (int i = threadIdx.x; i < count; i += blockDim.x)
            winners[i] = row.key_at(starts[i]);
        __syncthreads();
        for (int i = threadIdx.x; i < count; i += blockDim.x) {
            int place = 0;
#pragma unroll 8
            for (int other = 0; other < count; other++)
                place += winners[other] < winners[i] || (winners[other] == winners[i] && other < i);
            row.put_result(place, starts[i]);
        }
    }

  private:
    // Radix selection, from the top bits down, until the ties all win or are all equal. Adding 1 to a shared
    // word and ignoring the result is one instruction that counts the lanes, so equal keys do not queue.
    DEVICE Cut find_cut(int quads) {
        __shared__ Cut found;
        __shared__ uint32_t found_size;
        int bits = 31 - __clz(blockDim.x * QUAD);
        Cut cut = {0, LAST_KEY, uint32_t(count)};
        for (int shift = 32 - bits;; shift = max(shift - bits, 0)) {
#pragma unroll 2
            for (int i = threadIdx.x; i < quads; i += blockDim.x) {
                KeyQuad quad = keys[i];
                for (uint32_t key : quad.at)
                    if (cut.is_tied(key))
                        atomicAdd(bins->at + ((key - cut.low) >> shift), 1);
            }
            __syncthreads();
            Quad<uint32_t> sizes = bins[threadIdx.x];
            bins[threadIdx.x] = {};
            uint32_t before = block_exclusive_sum(sizes.at[0] + sizes.at[1] + sizes.at[2] + sizes.at[3]);
#pragma unroll
            for (int i = 0; i < QUAD; before += sizes.at[i++])
                if (before < cut.ties && cut.ties <= before + sizes.at[i]) {
                    found = {cut.low + ((threadIdx.x * QUAD + i) << shift), (1U << shift) - 1,
                             cut.ties - before};
                    found_size = sizes.at[i];
                }
            __syncthreads();
            cut = found;
            if (shift == 0 || cut.ties == found_size)
                return cut;
        }
    }

    // Writes the winners' places among the keys. Each thread takes a run of quads, of odd
    // length so that a warp's loads fall in different banks.
    DEVICE void list_winners(int quads, Cut cut, uint32_t *places) {
        constexpr uint32_t ONE_TIE = 1 << 16;
        int run = (quads + blockDim.x - 1) / blockDim.x | 1;
        int first = threadIdx.x * run, end = min(first + run, quads);
        uint32_t tally = 0;
#pragma unroll 2
        for (int i = first; i < end; i++) {
            KeyQuad quad = keys[i];
            for (uint32_t key : quad.at)
                tally += cut.beats(key) ? 1 : cut.is_tied(key) ? ONE_TIE : 0;
        }
        uint32_t before = block_exclusive_sum(tally);
        uint32_t ties_taken = min(before / ONE_TIE, cut.ties), ties_left = cut.ties - ties_taken;
        uint32_t *out = places + before % ONE_TIE + ties_taken;
#pragma unroll 2
        for (int i = first; i < end; i++) {
            KeyQuad quad = keys[i];
#pragma unroll
            for (int j = 0; j < QUAD; j++) {
                bool wins_tie = ties_left && cut.is_tied(quad.at[j]);
                ties_left -= wins_tie;
                if (wins_tie || cut.beats(quad.at[j]))
                    *out++ = i * QUAD + j;
            }
        }
    }
};

// One block a row, of a power of two of threads.
DEVICE void top_k_row(const TopKArguments &arguments) {
    SelectionRow row(arguments.selection, blockIdx.x);
    if (!row.length)
        return;
    Selector selector(arguments.capacity, arguments.selection.count);
    Groups groups(row.length, arguments.capacity);
    if (arguments.group_keys)
        selector.copy(groups, arguments.group_keys + int64_t(blockIdx.x) * arguments.capacity);
    else
        selector.load<8>(row, groups, [](int offset) { return offset; });

    int parent_shift = 0; // of the level before, if there was one
    auto column_at = [&](int offset) {
        if (!parent_shift)
            return offset;
        return offset < groups.columns
                   ? selector.starts[offset >> parent_shift] + (offset & ((1 << parent_shift) - 1))
                   : row.length;
    };
    for (;;) {
        selector.select(groups, column_at);
        if (groups.shift == 0)
            break;
        parent_shift = groups.shift;
        groups = Groups(selector.count << parent_shift, arguments.capacity);
        selector.load<4>(row, groups, column_at);
    }

    if (arguments.sorted)
        selector.put_sorted(row);
    else
        row.put_results(selector.starts, selector.count);
}
