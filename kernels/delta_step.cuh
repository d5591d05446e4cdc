// The delta rule, a token at a time. A block holds some columns of one head's state in registers from its
// first token to its last. Each warp has whole columns, so both reductions are shuffles.
//
// Hooks: the row sources q, k and v; channel_decay (a row source) or decay, and beta (vector sources of one
// element); the vector sources state and earlier_snapshot; the vector sink new_state; and finish, a row sink
// if the block has whole rows and otherwise a vector sink, in two steps.
#pragma once

#include "kernels/delta_span.cuh"
#include "kernels/hooks.cuh"

// A thread has `Rows` rows of `Width` columns. Threads past the block's `Columns` only stage operands.
template <int Threads, int Columns, int Rows, int Width, bool WholeRows>
struct DeltaStep {
    static constexpr int KEYS = Rows * DELTA_ROW_LANES, COLUMNS = Columns;
    static constexpr int RUN =
        Rows % 4 ? 1 : 4; // neighbouring rows, which one access to shared memory serves

    struct Shared {
        float q[KEYS], k[KEYS], decay[KEYS], v[COLUMNS], out[COLUMNS], beta;
    };

    const DeltaShape &shape;
    int first_column;
    float state[Rows][Width];

    static DEVICE int row(int i) {
        return (i / RUN * DELTA_ROW_LANES + threadIdx.x % WARP / DELTA_COLUMN_LANES) * RUN + i % RUN;
    }

    static DEVICE int column() {
        return (threadIdx.x / WARP * DELTA_COLUMN_LANES + threadIdx.x % DELTA_COLUMN_LANES) * Width;
    }

    DEVICE bool has_row(int i) const { return shape.key_size == KEYS || row(i) < shape.key_size; }

    DEVICE bool has_column() const {
        return (Threads / DELTA_ROW_LANES * Width == COLUMNS || column() < COLUMNS) &&
               (shape.value_size % COLUMNS == 0 || first_column + column() < shape.value_size);
    }

    // Calls visit(vector, elements) for the thread's part of the state's matrix number `matrix`.
    template <class Visit>
    DEVICE void for_state(int64_t matrix, Visit visit) {
#pragma unroll
        for (int i = 0; i < Rows; i++)
            if (has_row(i) && has_column())
                visit((matrix * shape.key_size + row(i)) * (shape.value_size / Width) +
                          (first_column + column()) / Width,
                      state[i]);
    }

    // Each operand is a warp's job.
    template <class Hooks>
    DEVICE void stage(Shared &shared, const Hooks &hooks, int64_t key_row, int64_t v_row) const {
        constexpr int WARPS = Threads / WARP;
        int warp = threadIdx.x / WARP;
        float gate = 0;
        if (warp == 0)
            hooks.q(key_row, Stage{shared.q});
        if (warp == 1 % WARPS)
            hooks.k(key_row, Stage{shared.k});
        if (warp == 2 % WARPS)
            hooks.v(v_row, [&](int at, auto x) {
                if ((uint32_t)(at - first_column) < COLUMNS)
                    Stage{shared.v}(at - first_column, x);
            });
        if (warp == 3 % WARPS && shape.per_channel)
            hooks.channel_decay(v_row, [&](int at, auto x) {
#pragma unroll
                for (int i = 0; i < x.size; i++)
                    shared.decay[at + i] = expf(x.at[i]);
            });
        if (threadIdx.x == 3 % WARPS * WARP && !shape.per_channel) {
            hooks.decay(v_row, &gate);
            shared.decay[0] = expf(gate);
        }
        if (threadIdx.x == 4 % WARPS * WARP) {
            hooks.beta(v_row, &gate);
            shared.beta = gate;
        }
    }

    static DEVICE float sum_rows(float x) {
#pragma unroll
        for (int distance = DELTA_COLUMN_LANES; distance < WARP; distance *= 2)
            x += __shfl_xor_sync(WHOLE_WARP, x, distance);
        return x;
    }

    // One pass over the state serves both products, since the new state times q is the old one's plus (k . q)
    // u.
    DEVICE void advance(const Shared &shared, float (&out)[Width]) {
        float k[Rows], recalled[Width] = {}, overlap = 0;
#pragma unroll
        for (int i = 0; i < Rows; i++) {
            float q = has_row(i) ? shared.q[row(i)] : 0,
                  decay = has_row(i) ? shared.decay[shape.per_channel ? row(i) : 0] : 0;
            k[i] = has_row(i) ? shared.k[row(i)] : 0;
            overlap = fmaf(k[i], q, overlap);
#pragma unroll
            for (int j = 0; j < Width; j++) {
                state[i][j] *= decay;
                recalled[j] = fmaf(state[i][j], k[i], recalled[j]);
                out[j] = fmaf(state[i][j], q, out[j]);
            }
        }
        overlap = sum_rows(overlap);
#pragma unroll
        for (int j = 0; j < Width; j++) {
            float update =
                shared.beta * ((has_column() ? shared.v[column() + j] : 0) - sum_rows(recalled[j]));
            out[j] = fmaf(overlap, update, sum_rows(out[j])) * shape.scale;
#pragma unroll
            for (int i = 0; i < Rows; i++)
                state[i][j] = fmaf(k[i], update, state[i][j]);
        }
    }

    // Calls staged() once the hooks for the last token's operands are done.
    template <class Hooks, class Staged>
    DEVICE void run(const Hooks &hooks, const DeltaSpan &span, int64_t batch, int head, bool keeps_snapshots,
                    Staged staged) {
        __shared__ __align__(16) Shared shared;
        int slots = max(shape.snapshots, 1), key_head = key_head_of(shape, head);
        auto snapshot = [&](int slot) { return (batch * slots + slot) * shape.heads + head; };
        auto save = [&](int64_t vector, const float *held) { hooks.new_state(vector, held); };
        for_state(batch * shape.heads + head,
                  [&](int64_t vector, float *values) { hooks.state(vector, values); });

#pragma unroll 1
        for (int t = 0; t < span.length; t++) {
            int64_t v_row = (span.first + t) * shape.heads + head;
            stage(shared, hooks, (span.key_first + t) * shape.key_heads + key_head, v_row);
            await_earlier_kernels();
            __syncthreads();
            if (t == span.length - 1)
                staged();
            int64_t own_vector =
                (v_row * shape.value_size + (has_column() ? first_column + column() : 0)) / Width;
            auto finish = hooks.finish(WholeRows ? v_row : own_vector);
            float out[Width] = {};
            advance(shared, out);
            if (row(0) == 0 && has_column()) {
                if constexpr (WholeRows)
                    Lanes<TYPE_F32, Width>::store(shared.out, column(), out);
                else
                    finish(out);
            }
            __syncthreads();
            if constexpr (WholeRows)
                if (threadIdx.x < WARP)
                    finish(shared.out);
            if (span.length - 1 - t < slots)
                for_state(snapshot(span.length - 1 - t), save);
        }
        for (int slot = span.length; slot < shape.snapshots && !keeps_snapshots; slot++) {
            for_state(snapshot(slot),
                      [&](int64_t vector, float *values) { hooks.earlier_snapshot(vector, values); });
            for_state(snapshot(slot), save);
        }
    }
};

// `keeps_snapshots` says that the new state overwrites the earlier snapshots in place, so they need no copy.
template <int Threads, int Columns, int Rows, int Width, bool WholeRows, class Hooks, class Staged>
DEVICE void delta_step(const Site &site, const DeltaShape &shape, const Hooks &hooks, bool keeps_snapshots,
                       Staged staged) {
    using Block = DeltaStep<Threads, Columns, Rows, Width, WholeRows>;
    uint32_t slices = (uint32_t)ceil_div(shape.value_size, Block::COLUMNS), matrix = blockIdx.x / slices;
    DeltaSpan span(site.step, shape, matrix / shape.heads);
    Block block = {shape, (int)(blockIdx.x % slices * Block::COLUMNS)};
    if (span.length)
        block.run(hooks, span, matrix / shape.heads, matrix % shape.heads, keeps_snapshots, staged);
    else
        staged();
}

// Blocks at the end of the grid that shift convolution windows in place, once every block before them has
// read the old ones. Blocks start in order, so those are all running or done.
struct TrailingBlocks {
    uint32_t *arrivals;
    uint32_t leading_blocks;

    DEVICE bool includes_this_block() const { return blockIdx.x >= leading_blocks; }

    DEVICE void arrive() const {
        if (threadIdx.x == blockDim.x - 1)
            atomicAdd(arrivals, 1);
    }

    // The tile of work that this thread may now do.
    DEVICE int64_t await_turn() const {
        await_earlier_kernels();
        if (threadIdx.x == 0) {
            while (*(volatile uint32_t *)arrivals < leading_blocks) {
            }
            atomicInc(arrivals, gridDim.x - 1); // the last one back sets it to zero
        }
        __syncthreads();
        return (int64_t)(blockIdx.x - leading_blocks) * blockDim.x + threadIdx.x;
    }
};
