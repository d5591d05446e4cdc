// Tall products. One warp streams packed weights into a ring in shared memory, and another tiles of up to 128
// tokens. Two or three warp groups take 64 rows each, and decode half a round in registers while the tensor
// cores have the other half. Where rows are few, a cluster splits the columns.
#pragma once

#include "kernels/tall_weights.cuh"
#include "kernels/wgmma.cuh"

template <int Blocks>
struct Cluster {
    static DEVICE void synchronise() {
        if constexpr (Blocks > 1)
            asm volatile("barrier.cluster.arrive;\n\tbarrier.cluster.wait;" ::: "memory");
    }

    // The same place in another block's shared memory.
    static DEVICE const float *of_block(const float *shared, int block) {
        if constexpr (Blocks > 1)
            asm("mapa.u64 %0, %0, %1;" : "+l"(shared) : "r"(block));
        return shared;
    }
};

// One side's place in a ring of slots that one thread fills and several warps empty.
struct Handover {
    PhaseBarrier *barriers;
    int slots, slot = 0, parity = 0;

    DEVICE PhaseBarrier &filled() const { return barriers[slot]; }
    DEVICE PhaseBarrier &emptied() const { return barriers[TALL_MOST_SLOTS + slot]; }

    DEVICE void await_room(int bytes) const {
        emptied().await(parity ^ 1);
        expect_boxes(filled(), bytes);
    }

    DEVICE void await_data() const { filled().await(parity); }

    DEVICE void release() const {
        __syncwarp();
        if (threadIdx.x % WARP == 0)
            emptied().arrive();
    }

    DEVICE void advance() {
        parity ^= slot == slots - 1;
        slot = slot == slots - 1 ? 0 : slot + 1;
    }
};

// A warp's fragments have eight rows of `Top` above eight of `Bottom`. With two weights those are the same
// rows of each.
template <int Groups, int Splits, int Columns, int Weights, ElementType Top, ElementType Bottom>
struct TallTile {
    static constexpr int THREADS = Groups * WARP_GROUP, ROWS = Groups * TALL_GROUP_ROWS / Weights;
    static constexpr int SPANS = ceil_div(Columns, TALL_SPAN), SPAN_ROUNDS = TALL_SPAN / TALL_ROUND;
    static constexpr int SUM_STRIDE = Weights * ROWS + BATCH_SUM_PADDING, HALF_STEPS = TALL_ROUND / 32;
    using Upper = TallWeight<Top, ROWS, Columns>;
    using Lower = TallWeight<Bottom, ROWS, Columns>;
    static constexpr int LOWER_AT = Weights == 2 ? Upper::ROOM : 0, STAGE_BYTES = LOWER_AT + Lower::ROOM;
    using Sums = Accumulator[TALL_TOKENS / 8];
    using Half = Fragment[HALF_STEPS];

    int first_span, end_span;
    int width; // the tokens, rounded up to what a product can take

    static DEVICE uint8_t *memory() {
        extern __shared__ __align__(1024) uint8_t tall_memory[];
        return tall_memory;
    }

    static DEVICE PhaseBarrier *barriers() {
        return (PhaseBarrier *)(memory() + TALL_TILE_ROOM + TALL_WEIGHT_ROOM);
    }

    static DEVICE void open() {
        if (threadIdx.x < 4 * TALL_MOST_SLOTS) {
            barriers()[threadIdx.x].init(threadIdx.x / TALL_MOST_SLOTS % 2 ? THREADS / WARP : 1);
            fence_for_products();
        }
        __syncthreads();
    }

    static DEVICE Handover weight_ring() {
        return {barriers(), (int)smaller(TALL_WEIGHT_ROOM / STAGE_BYTES, TALL_MOST_SLOTS)};
    }

    static DEVICE uint8_t *stage(const Handover &ring) {
        return memory() + TALL_TILE_ROOM + ring.slot * STAGE_BYTES;
    }

    // Narrower tiles give the ring more slots.
    DEVICE int half_bytes() const { return width * TALL_ROUND; }
    DEVICE Handover tile_ring() const {
        return {barriers() + 2 * TALL_MOST_SLOTS, TALL_TILE_ROOM / (2 * half_bytes())};
    }
    DEVICE uint8_t *tile(const Handover &ring) const { return memory() + ring.slot * 2 * half_bytes(); }

    DEVICE void stream_weights(const PlaneMaps *weights, int first_row) const {
        Handover ring = weight_ring();
#pragma unroll 1
        for (int span = first_span; span < end_span; span++, ring.advance()) {
            ring.await_room(Upper::BYTES + (Weights - 1) * Lower::BYTES);
            Upper::copy(stage(ring), weights[0], first_row, span, ring.filled());
            if constexpr (Weights == 2)
                Lower::copy(stage(ring) + LOWER_AT, weights[1], first_row, span, ring.filled());
        }
    }

    DEVICE void stream_tiles(const uint8_t *tiles) const {
        Handover ring = tile_ring();
#pragma unroll 1
        for (int round = first_span * SPAN_ROUNDS; round < end_span * SPAN_ROUNDS; round++, ring.advance()) {
            ring.await_room(2 * half_bytes());
#pragma unroll
            for (int half = 0; half < 2; half++)
                asm volatile(
                    "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %3, "
                    "[%2];" ::"r"(shared_address(tile(ring) + half * half_bytes())),
                    "l"(__cvta_generic_to_global(tiles + (2 * round + half) * (TALL_TILE_BYTES / 2))),
                    "r"(shared_address(&ring.filled())), "r"(half_bytes())
                    : "memory");
        }
    }

    // A product's width is part of its instruction, so each has a branch.
    template <int Least = TALL_NARROWEST, int Most = TALL_TOKENS>
    DEVICE void start_half(Sums &sums, const Half &fragments, uint64_t tokens) const {
        constexpr int MIDDLE = (Least + Most) / 32 * 16;
        if constexpr (Least == Most)
            start_products(sums, [&] {
#pragma unroll
                for (int step = 0; step < HALF_STEPS; step++)
                    group_mma_rows<Most>(sums, fragments[step], moved_tile(tokens, 2 * step));
            });
        else if (width <= MIDDLE)
            start_half<Least, MIDDLE>(sums, fragments, tokens);
        else
            start_half<MIDDLE + 16, Most>(sums, fragments, tokens);
    }

    static DEVICE void decode(Half &fragments, const PackedUnit<Top> &top, const PackedUnit<Bottom> &bottom,
                              int half) {
#pragma unroll
        for (int i = 0; i < 2 * HALF_STEPS; i++) {
            fragments[i / 2].words[i % 2 * 2] = UnitPairs<Top>::pair(top, 2 * HALF_STEPS * half + i);
            fragments[i / 2].words[i % 2 * 2 + 1] =
                UnitPairs<Bottom>::pair(bottom, 2 * HALF_STEPS * half + i);
        }
        pin(fragments);
    }

    static DEVICE int top_row() { return threadIdx.x / WARP * (16 / Weights) + lane_row(); }

    DEVICE void multiply(Sums &sums) const {
        const Upper upper(top_row());
        const Lower lower(top_row());
        Handover weights = weight_ring(), tiles = tile_ring(), last_tile = tiles;
        Half left, right;
#pragma unroll 1
        for (int span = first_span; span < end_span; span++, weights.advance()) {
            weights.await_data();
#pragma unroll
            for (int round = 0; round < SPAN_ROUNDS; round++, last_tile = tiles, tiles.advance()) {
                auto top = upper.load(stage(weights), span, round, 0);
                auto bottom = lower.load(stage(weights) + LOWER_AT, span, round, 8 * (2 - Weights));
                decode(left, top, bottom, 0);
                tiles.await_data();
                uint64_t tokens = swizzled_tile(tile(tiles));
                start_half(sums, left, tokens);
                await_products<1>(sums);
                if (round > 0 || span > first_span)
                    last_tile.release();
                decode(right, top, bottom, 1);
                start_half(sums, right, moved_tile(tokens, half_bytes() / 16));
                if (round == SPAN_ROUNDS - 1)
                    weights.release();
                await_products<1>(sums);
            }
        }
        await_products<0>(sums);
    }

    // As [token][weight][row].
    DEVICE void store_sums(const Sums &sums) const {
        await_barrier(1, THREADS);
        float *corner = (float *)memory() + fragment_column() * SUM_STRIDE + top_row();
#pragma unroll
        for (int i = 0; i < TALL_TOKENS / 2; i++)
            if (i / 8 * 16 < width)
                corner[(i / 4 * 8 + i % 2) * SUM_STRIDE + i % 4 / 2 * (Weights == 2 ? ROWS : 8)] =
                    sums[i / 4].at[i % 4] * (1 / PACKED_GAIN);
        await_barrier(1, THREADS);
    }

    // Adds up the blocks' sums of `Width` rows, for each weight in turn.
    template <int Width>
    static DEVICE void add_sums(int token, int row, float (&values)[Weights * Width]) {
#pragma unroll
        for (int i = 0; i < Splits * Weights; i++) {
            const float *sums = Cluster<Splits>::of_block((const float *)memory(), i / Weights);
            auto lanes = Lanes<TYPE_F32, Width>::load(sums, token * SUM_STRIDE + i % Weights * ROWS + row);
#pragma unroll
            for (int r = 0; r < Width; r++)
                values[i % Weights * Width + r] += lanes[r];
        }
    }
};

// prepare((token * rows + row) / Width) starts the epilogue's loads, and returns a function that takes
// `Width` elements of each weight's product.
template <int Groups, int Splits, int Columns, int Width, ElementType Top, ElementType... Second,
          class Prepare>
DEVICE void tall_product(const Site &site, const BatchPart &part, int group, int block, const void *tiles,
                         const PlaneMaps (&weights)[1 + sizeof...(Second)], Prepare prepare) {
    constexpr int WEIGHTS = 1 + sizeof...(Second), AT_ONCE = 4;
    constexpr ElementType TYPES[] = {Top, Second...};
    using Tile = TallTile<Groups, Splits, Columns, WEIGHTS, Top, TYPES[WEIGHTS - 1]>;
    int first_token = group * TALL_TOKENS, first_row = block / Splits * Tile::ROWS, split = block % Splits;
    int tokens = (int)smaller(step_extent(site.step, part.tokens) - first_token, TALL_TOKENS);
    if (group > 0 && tokens <= 0)
        return;
    // The shuffle tells the compiler that a whole warp has one width.
    const Tile tile = {split * Tile::SPANS / Splits, (split + 1) * Tile::SPANS / Splits,
                       __shfl_sync(WHOLE_WARP, max((tokens + 15) / 16 * 16, TALL_NARROWEST), 0)};
    Tile::open();
    if (warp_group() == Groups) {
        if constexpr (Groups == TALL_MOST_GROUPS)
            lower_registers<32>();
        if (threadIdx.x >= Tile::THREADS + WARP || !part.is_constant)
            await_earlier_kernels();
        if (threadIdx.x == Tile::THREADS)
            tile.stream_weights(weights, first_row);
        if (threadIdx.x == Tile::THREADS + WARP)
            tile.stream_tiles((const uint8_t *)tiles +
                              (int64_t)group * Tile::SPANS * Tile::SPAN_ROUNDS * TALL_TILE_BYTES);
        return;
    }
    if constexpr (Groups == TALL_MOST_GROUPS)
        raise_registers<160>();
    typename Tile::Sums sums = {};
    tile.multiply(sums);
    tile.store_sums(sums);
    await_earlier_kernels();

    Cluster<Splits>::synchronise();
    constexpr int ACROSS = Tile::ROWS / Width, DOWN = Tile::THREADS / ACROSS;
    int row = threadIdx.x % ACROSS * Width, end = (split + 1) * tokens / Splits;
    auto start = [&](int token) {
        return prepare(((int64_t)(first_token + min(token, end - 1)) * part.rows + first_row + row) / Width);
    };
    for (int token = split * tokens / Splits + threadIdx.x / ACROSS;
         token < end && first_row + row < part.rows; token += AT_ONCE * DOWN) {
        decltype(start(0)) finish[AT_ONCE] = {start(token), start(token + DOWN), start(token + 2 * DOWN),
                                              start(token + 3 * DOWN)};
        float values[AT_ONCE][WEIGHTS * Width] = {};
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            if (token + i * DOWN < end)
                Tile::template add_sums<Width>(token + i * DOWN, row, values[i]);
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            if (token + i * DOWN < end)
                finish[i](values[i]);
    }
    Cluster<Splits>::synchronise();
}
