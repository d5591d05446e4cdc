// What all attention kernels share: which rows a block takes, which keys they see, and where those are.
#pragma once

#include "kernels/attention.h"
#include "kernels/hooks.cuh"

struct KeyRange {
    int begin, end;

    DEVICE bool has(int key) const { return key >= begin && key < end; }
};

DEVICE float power_of_two(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// A softmax's running sums are relative to its peak. Until it has seen a key, that is minus infinity.
DEVICE float finite_peak(float peak) {
    return peak == -FLOAT_INFINITY ? 0 : peak;
}

DEVICE float weight_under(float score, float peak) {
    return power_of_two(score - finite_peak(peak));
}

// Over the four lanes that share a row of a tensor-core product. The whole warp calls them.
DEVICE float row_peak(float x) {
    x = fmaxf(x, __shfl_xor_sync(WHOLE_WARP, x, 1));
    return fmaxf(x, __shfl_xor_sync(WHOLE_WARP, x, 2));
}

DEVICE float row_total(float x) {
    x += __shfl_xor_sync(WHOLE_WARP, x, 1);
    return x + __shfl_xor_sync(WHOLE_WARP, x, 2);
}

// Some heads of a few neighbouring queries of one sequence. Its rows count heads first.
struct QueryRun {
    const Step *step;
    const AttentionShape &shape;
    int first_head, batch;
    int first, count;     // of its queries on the token axis; a run that is not needed has none
    int position;         // of the first
    int keys;             // of the sequence
    const int32_t *pages; // of its cache

    static DEVICE int runs_of_batch(const Step *step, const AttentionShape &shape) {
        return attention_runs((int)step_extent(step, shape.queries),
                              shape.max_sequences > 1 ? step->sequence_count : 1, shape.block_queries);
    }

    // How many there are in this call.
    static DEVICE uint32_t total(const Step *step, const AttentionShape &shape) {
        return shape.batches * runs_of_batch(step, shape) * (shape.heads / shape.block_heads);
    }

    DEVICE QueryRun(const Step *step, const AttentionShape &shape, uint32_t index)
        : step(step), shape(shape) {
        uint32_t head_sets = shape.heads / shape.block_heads, run = index / head_sets;
        first_head = index % head_sets * shape.block_heads;
        batch = shape.batches > 1 ? run / runs_of_batch(step, shape) : 0;
        run -= batch * runs_of_batch(step, shape);

        SequenceRow row;
        if (shape.cached) {
            int sequence = shape.max_sequences == 1 ? 0 : shape.appends ? run : sequence_with(run);
            row = step->sequences[sequence];
            run -= first_run(sequence);
        } else {
            int queries = (int)step_extent(step, shape.queries);
            row = {0, (int)step_extent(step, shape.keys) - queries, 0, queries};
        }
        int skipped = shape.appends ? 0 : run * shape.block_queries;
        first = row.first_token + skipped;
        count = shape.appends ? 1 : min(row.length - skipped, shape.block_queries);
        position = row.position + skipped;
        keys = row.position + row.length;
        pages = shape.cached ? step->pages + (int64_t)row.slot * step->pages_per_slot : nullptr;
    }

    DEVICE int kv_head() const { return first_head / (shape.heads / shape.kv_heads); }

    DEVICE bool has_row(int row) const { return row < count * shape.block_heads; }

    // Where one of its rows is among those of q and of the result.
    DEVICE int64_t query_row(uint32_t row) const {
        return ((int64_t)batch * shape.max_queries + first + row / shape.block_heads) * shape.heads +
               first_head + row % shape.block_heads;
    }

    // The row, of [rows, head size], that holds a key or its value.
    DEVICE int64_t key_row(int key) const {
        int64_t token = shape.cached ? (int64_t)__ldg(pages + (uint32_t)key / PAGE_TOKENS) * PAGE_TOKENS +
                                           (uint32_t)key % PAGE_TOKENS
                                     : (int64_t)batch * shape.max_keys + key;
        return token * shape.kv_heads + kv_head();
    }

    DEVICE KeyRange seen_by(int query) const {
        int end = max(shape.causal ? position + query + 1 : keys, 0);
        return {shape.window ? max(end - shape.window, 0) : 0, end};
    }

    // For testing keys from `origin` on. Without a window, the compiler can drop the test of the beginning.
    DEVICE KeyRange counted_from(KeyRange range, int origin) const {
        return {shape.window ? range.begin - origin : 0, range.end - origin};
    }

    DEVICE KeyRange seen_by_any() const { return {seen_by(0).begin, seen_by(count - 1).end}; }

    DEVICE KeyRange seen_by_all() const { return {seen_by(count - 1).begin, seen_by(0).end}; }

  private:
    // Each sequence may leave a run part empty, so each starts one run later than its tokens alone would.
    DEVICE int first_run(int sequence) const {
        return step->sequences[sequence].first_token / shape.block_queries +
               (shape.block_queries > 1 ? sequence : 0);
    }

    DEVICE int sequence_with(int run) const {
        int sequence = 0;
        for (int stride = 1 << (31 - __clz(shape.max_sequences)); stride; stride /= 2)
            if (sequence + stride < step->sequence_count && first_run(sequence + stride) <= run)
                sequence += stride;
        return sequence;
    }
};
