// Stable radix sorts from the lowest digit up: of a row that one block holds, and of longer rows through
// global memory. Lanes with equal digits find each other by ballots, which cost the same for any data.
#pragma once

#include "kernels/select.cuh"

DEVICE uint32_t digit_of(uint32_t key, int pass) {
    static_assert(DIGIT_BITS == 8, "a digit is a byte");
    return __byte_perm(key, 0, 0x4440 + pass);
}

DEVICE uint32_t lanes_with_digit(uint32_t digit) {
    uint32_t lanes = WHOLE_WARP;
#pragma unroll
    for (int bit = 0; bit < DIGIT_BITS; bit++) {
        uint32_t alike; // spelt so that each bit costs a vote and a predicated inversion
        asm volatile("{ .reg .pred set; setp.ne.u32 set, %1, 0;\n"
                     "vote.sync.ballot.b32 %0, set, 0xffffffff; @!set not.b32 %0, %0; }"
                     : "=r"(alike)
                     : "r"(digit & 1 << bit));
        lanes &= alike;
    }
    return lanes;
}

// Where the entries with one digit are in a tile.
struct DigitRun {
    uint32_t start, size;
};

// `size` entries in a block's registers. The rest of a warp's entries must have LAST_KEY, which keeps them at
// the end, and a warp with no entries does no work.
template <int Threads, int Size>
struct SortTile {
    static constexpr int ITEMS = Size / Threads, WARPS = Threads / WARP;

    struct Shared {
        uint32_t keys[Size];
        int32_t columns[Size];
        uint32_t places[WARPS][DIGITS];
    };
    static_assert(sizeof(Shared) == sort_shared_bytes(Threads, Size) && Threads >= DIGITS);

    uint32_t keys[ITEMS];
    int32_t columns[ITEMS];
    int size;

    static DEVICE Shared &shared() {
        extern __shared__ uint32_t sort_memory[];
        return *reinterpret_cast<Shared *>(sort_memory);
    }

    static DEVICE int place_of(int item) { return (warp_index() * ITEMS + item) * WARP + warp_lane(); }

    DEVICE bool warp_has_entries() const { return warp_index() * ITEMS * WARP < size; }

    // Leaves the entries in shared memory, in the order of one digit. Thread d is told about digit d.
    DEVICE DigitRun sort_digit(int pass) {
        uint32_t *places = shared().places[warp_index()];
#pragma unroll
        for (int digit = 0; digit < DIGITS; digit += WARP)
            places[digit + warp_lane()] = 0;
        __syncwarp();
        uint32_t ranks[ITEMS] = {};
        if (warp_has_entries())
#pragma unroll
            for (int i = 0; i < ITEMS; i++)
                ranks[i] = take_rank(places, digit_of(keys[i], pass));
        __syncthreads();
        DigitRun run = place_digits();
        __syncthreads();
        if (warp_has_entries()) {
#pragma unroll
            for (int i = 0; i < ITEMS; i++)
                ranks[i] += places[digit_of(keys[i], pass)];
#pragma unroll
            for (int i = 0; i < ITEMS; i++) {
                shared().keys[ranks[i]] = keys[i];
                shared().columns[ranks[i]] = columns[i];
            }
        }
        __syncthreads();
        return run;
    }

    DEVICE void reload() {
        if (warp_has_entries())
#pragma unroll
            for (int i = 0; i < ITEMS; i++) {
                keys[i] = shared().keys[place_of(i)];
                columns[i] = shared().columns[place_of(i)];
            }
    }

  private:
    // How many of the warp's earlier entries have this digit.
    static DEVICE uint32_t take_rank(uint32_t *counts, uint32_t digit) {
        uint32_t peers = lanes_with_digit(digit);
        uint32_t rank = counts[digit] + __popc(peers & ((1U << warp_lane()) - 1));
        __syncwarp();
        if (peers >> warp_lane() == 1)
            counts[digit] = rank + 1;
        __syncwarp();
        return rank;
    }

    // Turns each warp's count of each digit into the place of its first entry with that digit.
    static DEVICE DigitRun place_digits() {
        uint32_t size = 0;
        if (threadIdx.x < DIGITS)
#pragma unroll
            for (auto &counts : shared().places)
                size += counts[threadIdx.x];
        uint32_t start = block_exclusive_sum(size), place = start;
        if (threadIdx.x < DIGITS)
#pragma unroll
            for (auto &counts : shared().places) {
                uint32_t count = counts[threadIdx.x];
                counts[threadIdx.x] = place;
                place += count;
            }
        return {start, size};
    }
};

template <int Threads, int Size>
DEVICE void sort_row(const SortArguments &arguments) {
    SelectionRow row(arguments.selection, blockIdx.x);
    if (!row.length)
        return;
    int count = min(arguments.selection.count, row.length);
    SortTile<Threads, Size> tile;
    tile.size = arguments.winners_only ? count : row.length;
#pragma unroll
    for (int i = 0; i < tile.ITEMS; i++) {
        int place = tile.place_of(i);
        tile.columns[i] = !arguments.winners_only ? place : place < count ? row.indices[place] : row.length;
    }
    row.load_keys<1>(tile.keys, [&](int i) { return tile.columns[i]; });
#pragma unroll 1
    for (int pass = 0; pass < SORT_PASSES; pass++) {
        if (pass > 0)
            tile.reload();
        tile.sort_digit(pass);
    }
    row.put_results(tile.shared().columns, count);
}

// A long row takes two kernels for each digit, in which a block has one part of the row: a run of whole
// tiles. The first counts the part's digits, and the second moves its entries.
template <int Threads>
struct SortPart {
    static constexpr int TILE = Threads * PASS_ITEMS;
    using Tile = SortTile<Threads, TILE>;

    const SortPassArguments &arguments;
    int batch_row, part;
    SelectionRow row;
    int64_t buffer_row;
    int first, end;

    DEVICE explicit SortPart(const SortPassArguments &given)
        : arguments(given), batch_row(blockIdx.x / given.parts), part(blockIdx.x % given.parts),
          row(given.selection, given.first_row + batch_row),
          buffer_row(int64_t(batch_row) * given.selection.rows.stride) {
        int tiles = (row.length + TILE - 1) / TILE;
        int length = (tiles + given.parts - 1) / given.parts * TILE;
        first = part * length;
        end = min(first + length, row.length);
    }

    DEVICE uint32_t *digit_counts(int of_part) const {
        return arguments.digit_counts + (int64_t(batch_row) * arguments.parts + of_part) * DIGITS;
    }

    DEVICE Tile load(int start) const {
        Tile tile;
        tile.size = min(end - start, TILE);
        if (arguments.pass == 0) {
#pragma unroll
            for (int i = 0; i < PASS_ITEMS; i++)
                tile.columns[i] = start + Tile::place_of(i);
            row.load_keys<1>(tile.keys, [&](int i) { return tile.columns[i]; });
            return tile;
        }
        const uint2 *mine =
            static_cast<const uint2 *>(arguments.from) + buffer_row + start + Tile::place_of(0);
#pragma unroll
        for (int i = 0; i < PASS_ITEMS; i++) {
            uint2 entry = i * WARP < tile.size - Tile::place_of(0) ? mine[i * WARP] : uint2{LAST_KEY, 0};
            tile.keys[i] = entry.x;
            tile.columns[i] = entry.y;
        }
        return tile;
    }

    // Where in the row this part's first entry with this thread's digit goes.
    DEVICE uint32_t first_place() const {
        constexpr int BATCH = 16;
        uint32_t total = 0, earlier = 0;
#pragma unroll 1
        for (int batch = 0; batch < arguments.parts && threadIdx.x < DIGITS; batch += BATCH) {
            const uint32_t *counts = digit_counts(batch) + threadIdx.x;
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                uint32_t count = i < arguments.parts - batch ? counts[i * DIGITS] : 0;
                total += count;
                earlier += i < part - batch ? count : 0;
            }
        }
        return block_exclusive_sum(total) + earlier;
    }

    // `moves` leads, for each digit, from a place in the sorted tile to one in the row.
    DEVICE void store(int size, const int *moves) const {
        auto &sorted = Tile::shared();
        if (arguments.pass == SORT_PASSES - 1) {
            for (int i = threadIdx.x; i < size; i += Threads) {
                int place = i + moves[digit_of(sorted.keys[i], arguments.pass)];
                if (place < arguments.selection.count)
                    row.put_result(place, sorted.columns[i]);
            }
            return;
        }
        uint2 *entries = static_cast<uint2 *>(arguments.to) + buffer_row;
#pragma unroll
        for (int item = 0; item < PASS_ITEMS; item++) {
            int i = min(item * Threads + int(threadIdx.x), size - 1); // a repeat saves a branch
            uint32_t key = sorted.keys[i];
            entries[i + moves[digit_of(key, arguments.pass)]] = {key, uint32_t(sorted.columns[i])};
        }
    }
};

// The padding of a row's last tile counts as the highest digit, where it moves nothing else.
struct DigitCounts {
    uint32_t counts[DIGITS];

    DEVICE void clear() {
        if (threadIdx.x < DIGITS)
            counts[threadIdx.x] = 0;
        __syncthreads();
    }

    DEVICE void add(const uint32_t (&keys)[PASS_ITEMS], int pass) {
#pragma unroll
        for (uint32_t key : keys)
            atomicAdd(counts + digit_of(key, pass), 1);
    }

    DEVICE void store(uint32_t *out) const {
        __syncthreads();
        if (threadIdx.x < DIGITS)
            out[threadIdx.x] = counts[threadIdx.x];
    }
};

template <int Threads>
DEVICE void sort_count_digits(const SortPassArguments &arguments) {
    __shared__ DigitCounts digits;
    SortPart<Threads> part(arguments);
    digits.clear();
    for (int start = part.first; start < part.end; start += part.TILE)
        digits.add(part.load(start).keys, arguments.pass);
    digits.store(part.digit_counts(part.part));
}

// A block that has the whole row also counts the next digit, since no move changes a row's counts.
template <int Threads, bool WholeRow>
DEVICE void sort_scatter(const SortPassArguments &arguments) {
    __shared__ int moves[DIGITS];
    __shared__ DigitCounts next_digits;
    SortPart<Threads> part(arguments);
    if (part.first >= part.end)
        return;
    bool counts = WholeRow && arguments.pass + 1 < SORT_PASSES;
    if (counts)
        next_digits.clear();
    uint32_t next_place = part.first_place();
    for (int start = part.first; start < part.end; start += part.TILE) {
        auto tile = part.load(start);
        if (counts)
            next_digits.add(tile.keys, arguments.pass + 1);
        DigitRun run = tile.sort_digit(arguments.pass);
        if (threadIdx.x < DIGITS)
            moves[threadIdx.x] = next_place - run.start;
        next_place += run.size;
        __syncthreads();
        part.store(tile.size, moves);
    }
    if (counts)
        next_digits.store(part.digit_counts(0));
}
