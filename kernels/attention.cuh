// Attention for a few queries, in f32. A block takes some heads of one query and one split of its context,
// and each team of lanes takes a few keys at a time. The last split to finish merges them all, in a fixed
// order.
//
// Hooks: the row sources query, key and value (those two only if the kernel appends), and the row sink
// finish.
#pragma once

#include "kernels/attention_span.cuh"
#include "kernels/hooks.cuh"

// Eight elements as they were loaded, so that several keys fit in registers.
struct HeadVector {
    uint4 words[2];

    static DEVICE bool is_narrow(int type, int size) {
        return type != TYPE_F32 && size % ATTENTION_VECTOR == 0;
    }

    DEVICE void load(const void *data, int type, int size, int64_t row, int column) {
        const char *start = (const char *)data + (row * size + column) * plain_bytes((ElementType)type);
        if (size % ATTENTION_VECTOR == 0) {
            words[0] = ((const uint4 *)start)[0];
            words[1] = type == TYPE_F32 ? ((const uint4 *)start)[1] : uint4{};
            return;
        }
        float x[ATTENTION_VECTOR];
#pragma unroll
        for (int i = 0; i < ATTENTION_VECTOR; i++)
            x[i] = column + i < size ? load_float((ElementType)type, start, i) : 0;
        memcpy(words, x, sizeof x);
    }

    DEVICE float at(int type, int size, int i) const {
        return !is_narrow(type, size) ? Lanes<TYPE_F32, 4>::of(words[i / 4])[i % 4]
               : type == TYPE_BF16    ? Lanes<TYPE_BF16, 8>::of(words[0])[i]
                                      : Lanes<TYPE_F16, 8>::of(words[0])[i];
    }
};

// A softmax's running sums are relative to its peak. Until it has seen a key, that is minus infinity.
DEVICE float weight_under(float score, float peak) {
    return score == -FLOAT_INFINITY ? 0 : expf(score - peak);
}

template <int Heads, int TeamSize, int Chunks, int Keys>
struct Attention {
    static constexpr int TEAMS = ATTENTION_THREADS / TeamSize, EACH = Chunks * ATTENTION_VECTOR;
    static constexpr int WIDTH = TeamSize * EACH, TILE = TEAMS * Keys;
    using Members = Team<TeamSize>;

    struct Shared {
        float rows[Heads + 2][WIDTH]; // the queries, the new key and the new value; at the end, the results
        float sums[TEAMS][Heads][WIDTH];
        float peaks[TEAMS][Heads], totals[TEAMS][Heads];
    };

    const Step *step;
    const AttentionShape &shape;
    const AttentionBuffers &buffers;
    KeySpan span;
    int kv_head;
    HeadVector keys[Keys][Chunks], values[Keys][Chunks];
    float query[Heads][EACH], sums[Heads][EACH], peaks[Heads], totals[Heads];

    static DEVICE int team() { return threadIdx.x / TeamSize; }

    static DEVICE int column(int i) {
        return (i / ATTENTION_VECTOR * TeamSize + Members::lane()) * ATTENTION_VECTOR + i % ATTENTION_VECTOR;
    }

    DEVICE void load_tile(int first, int end) {
#pragma unroll
        for (int k = 0; k < Keys; k++) {
            int key = first + k * TEAMS + team();
            int64_t row = key < end ? span.row(step, shape, key, kv_head) : 0;
#pragma unroll
            for (int c = 0; c < Chunks; c++) {
                keys[k][c] = values[k][c] = {};
                if (int at = column(c * ATTENTION_VECTOR); key < end) {
                    if (at < shape.key_size)
                        keys[k][c].load(buffers.keys, shape.key_type, shape.key_size, row, at);
                    if (at < shape.value_size)
                        values[k][c].load(buffers.values, shape.value_type, shape.value_size, row, at);
                }
            }
        }
    }

    // Takes `Count` keys into the running softmax; key(k, i) and value(k, i) are the lane's elements.
    template <int Count, class Seen, class Key, class Value>
    DEVICE void attend(Seen seen, Key key, Value value) {
#pragma unroll
        for (int h = 0; h < Heads; h++) {
            float scores[Count], peak = peaks[h];
#pragma unroll
            for (int k = 0; k < Count; k++) {
                float dot = 0;
#pragma unroll
                for (int i = 0; i < EACH; i++)
                    dot = fmaf(query[h][i], key(k, i), dot);
                dot = Members::reduce(OP_SUM, dot);
                scores[k] = seen(k) ? dot * shape.scale : -FLOAT_INFINITY;
                peak = fmaxf(peak, scores[k]);
            }
            float shrink = weight_under(peaks[h], peak);
            peaks[h] = peak;
            totals[h] *= shrink;
#pragma unroll
            for (int i = 0; i < EACH; i++)
                sums[h][i] *= shrink;
#pragma unroll
            for (int k = 0; k < Count; k++) {
                float weight = weight_under(scores[k], peak);
                totals[h] += weight;
#pragma unroll
                for (int i = 0; i < EACH; i++)
                    sums[h][i] = fmaf(weight, value(k, i), sums[h][i]);
            }
        }
    }

    DEVICE void attend_tile(int first, int end) {
        attend<Keys>([&](int k) { return first + k * TEAMS + team() < end; },
                     [&](int k, int i) {
                         return keys[k][i / ATTENTION_VECTOR].at(shape.key_type, shape.key_size,
                                                                 i % ATTENTION_VECTOR);
                     },
                     [&](int k, int i) {
                         return values[k][i / ATTENTION_VECTOR].at(shape.value_type, shape.value_size,
                                                                   i % ATTENTION_VECTOR);
                     });
    }

    // The lane's element of a staged row.
    static DEVICE float staged(const float *row, int size, int i) {
        return column(i) < size ? row[column(i)] : 0;
    }

    // Stages the newest token's row as the cache will hold it, and stores it there if this block is the one
    // to.
    DEVICE auto appender(float *row, void *pool, int type, int size, bool stores) const {
        int64_t start = span.row(step, shape, span.position, kv_head) * size;
        return [=](int at, auto x) {
            await_earlier_kernels();
#pragma unroll
            for (int i = 0; i < x.size; i++) {
                row[at + i] = rounded_to((ElementType)type, x.at[i]);
                if (stores)
                    store_float((ElementType)type, pool, start + at + i, x.at[i]);
            }
        };
    }

    // Merges `count` softmaxes of one column: peak(i), total(i) and sum(i) give each one's numbers.
    struct Merged {
        float peak, total, sum;

        DEVICE float mean() const { return total == 0 ? 0 : sum / total; }
    };

    template <class Part>
    static DEVICE Merged merge(int count, Part part) {
        Merged all = {-FLOAT_INFINITY, 0, 0};
#pragma unroll 8
        for (int i = 0; i < count; i++)
            all.peak = fmaxf(all.peak, part(i).peak);
#pragma unroll 8
        for (int i = 0; i < count; i++) {
            Merged one = part(i);
            float weight = weight_under(one.peak, all.peak);
            all.total = fmaf(weight, one.total, all.total);
            all.sum = fmaf(weight, one.sum, all.sum);
        }
        return all;
    }

    // Leaves the results in shared.rows, unless another split will finish later.
    DEVICE bool merge_all(Shared &shared, int64_t first_row, int split, int splits) {
        int size = shape.value_size;
#pragma unroll
        for (int h = 0; h < Heads; h++) {
#pragma unroll
            for (int i = 0; i < EACH; i++)
                shared.sums[team()][h][column(i)] = sums[h][i];
            if (Members::lane() == 0) {
                shared.peaks[team()][h] = peaks[h];
                shared.totals[team()][h] = totals[h];
            }
        }
        __syncthreads();
        auto partial = [&](int h, int s) {
            return buffers.partials + ((first_row + h) * shape.splits + s) * (size + 2);
        };
        for (int i = threadIdx.x; i < Heads * size; i += ATTENTION_THREADS) {
            int h = i / size, at = i % size;
            Merged own = merge(TEAMS, [&](int t) {
                return Merged{shared.peaks[t][h], shared.totals[t][h], shared.sums[t][h][at]};
            });
            shared.rows[h][at] = own.mean();
            if (splits > 1)
                partial(h, split)[at] = own.sum;
            if (splits > 1 && at == 0) {
                partial(h, split)[size] = own.peak;
                partial(h, split)[size + 1] = own.total;
            }
        }
        if (splits > 1) {
            if (!is_last_block(&buffers.tickets[first_row / Heads], splits))
                return false;
            for (int i = threadIdx.x; i < Heads * size; i += ATTENTION_THREADS) {
                int h = i / size, at = i % size;
                shared.rows[h][at] =
                    merge(splits, [&](int s) {
                        return Merged{__ldcg(partial(h, s) + size), __ldcg(partial(h, s) + size + 1),
                                      __ldcg(partial(h, s) + at)};
                    }).mean();
            }
        }
        __syncthreads();
        return true;
    }

    template <class Hooks>
    DEVICE void run(const Hooks &hooks, int64_t token, int first_head, int split) {
        __shared__ __align__(16) Shared shared;
        int stored_end = shape.appends ? span.position : span.end;
        int share = (int)round_up(larger(ceil_div(stored_end - span.begin, shape.splits), 1), TILE);
        int splits = max((stored_end - span.begin + share - 1) / share, 1);
        int first = span.begin + split * share, end = min(first + share, stored_end);
        if (split >= splits)
            return;
        if (!shape.appends) // otherwise no kernel of this run has written the stored keys
            await_earlier_kernels();
        load_tile(first, end);

        int warp = threadIdx.x / WARP;
        int64_t first_row = token * shape.heads + first_head, new_row = token * shape.kv_heads + kv_head;
        bool takes_new = shape.appends && split == splits - 1,
             stores_new = first_head % (shape.heads / shape.kv_heads) == 0;
        if (warp < Heads)
            hooks.query(first_row + warp, Stage{shared.rows[warp]});
        else if (takes_new && warp == Heads)
            hooks.key(new_row,
                      appender(shared.rows[Heads], buffers.keys, shape.key_type, shape.key_size, stores_new));
        else if (takes_new && warp == Heads + 1)
            hooks.value(new_row, appender(shared.rows[Heads + 1], buffers.values, shape.value_type,
                                          shape.value_size, stores_new));
        await_earlier_kernels();
        __syncthreads();

#pragma unroll
        for (int h = 0; h < Heads; h++) {
            peaks[h] = -FLOAT_INFINITY;
            totals[h] = 0;
#pragma unroll
            for (int i = 0; i < EACH; i++) {
                query[h][i] = staged(shared.rows[h], shape.key_size, i);
                sums[h][i] = 0;
            }
        }
        while (first < end) {
            attend_tile(first, end);
            first += TILE;
            if (first < end)
                load_tile(first, end);
        }
        if (takes_new && team() == TEAMS - 1)
            attend<1>([](int) { return true; },
                      [&](int, int i) { return staged(shared.rows[Heads], shape.key_size, i); },
                      [&](int, int i) { return staged(shared.rows[Heads + 1], shape.value_size, i); });
        if (merge_all(shared, first_row, split, splits) && warp < Heads)
            hooks.finish(first_row + warp, shared.rows[warp]);
    }
};

template <int Heads, int TeamSize, int Chunks, int Keys, class Hooks>
DEVICE void attention(const Site &site, const AttentionShape &shape, const AttentionBuffers &buffers,
                      const Hooks &hooks) {
    release_next_kernel();
    uint32_t groups = shape.heads / Heads, group = blockIdx.x / shape.splits;
    int64_t token = group / groups;
    int first_head = group % groups * Heads;
    if (token % shape.max_queries >= step_extent(site.step, shape.queries))
        return;
    Attention<Heads, TeamSize, Chunks, Keys> block = {site.step, shape, buffers,
                                                      KeySpan(site.step, shape, token),
                                                      first_head / (shape.heads / shape.kv_heads)};
    block.run(hooks, token, first_head, blockIdx.x % shape.splits);
}
