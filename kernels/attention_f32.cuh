// The arithmetic of split attention in f32, for heads of any size and type. Each team of lanes takes a few
// keys at a time.
#pragma once

#include "kernels/attention_split.cuh"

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

template <int Rows, int TeamSize, int Chunks, int Keys>
struct F32Attention {
    static constexpr int ROWS = Rows, PARTS = ATTENTION_THREADS / TeamSize, EACH = Chunks * ATTENTION_VECTOR;
    static constexpr int WIDTH = TeamSize * EACH, TILE = PARTS * Keys, ALIGNMENT = 1, UNSPLIT_KEYS = TILE;
    using Members = Team<TeamSize>;

    const AttentionShape &shape;
    const AttentionBuffers &buffers;
    const QueryRun &run;
    HeadVector keys[Keys][Chunks], values[Keys][Chunks];
    float query[Rows][EACH], sums[Rows][EACH], peaks[Rows], totals[Rows];

    static DEVICE int team() { return threadIdx.x / TeamSize; }

    static DEVICE int column(int i) {
        return (i / ATTENTION_VECTOR * TeamSize + Members::lane()) * ATTENTION_VECTOR + i % ATTENTION_VECTOR;
    }

    DEVICE void load(KeyRange range) {
#pragma unroll
        for (int k = 0; k < Keys; k++) {
            int key = range.begin + k * PARTS + team();
            int64_t row = key < range.end ? run.key_row(key) : 0;
#pragma unroll
            for (int c = 0; c < Chunks; c++) {
                keys[k][c] = values[k][c] = {};
                if (int at = column(c * ATTENTION_VECTOR); key < range.end) {
                    if (at < shape.key_size)
                        keys[k][c].load(buffers.keys, shape.key_type, shape.key_size, row, at);
                    if (at < shape.value_size)
                        values[k][c].load(buffers.values, shape.value_type, shape.value_size, row, at);
                }
            }
        }
    }

    static DEVICE float element(const HeadVector (&head)[Chunks], int type, int size, int i) {
        return head[i / ATTENTION_VECTOR].at(type, size, i % ATTENTION_VECTOR);
    }

    // Takes the loaded keys into one row's running softmax.
    DEVICE void attend_tile(int row, KeyRange range) {
        float scores[Keys], peak = peaks[row];
#pragma unroll
        for (int k = 0; k < Keys; k++) {
            float dot = 0;
#pragma unroll
            for (int i = 0; i < EACH; i++)
                dot = fmaf(query[row][i], element(keys[k], shape.key_type, shape.key_size, i), dot);
            dot = Members::reduce(OP_SUM, dot);
            scores[k] = range.begin + k * PARTS + team() < range.end ? dot * shape.scale : -FLOAT_INFINITY;
            peak = fmaxf(peak, scores[k]);
        }
        float shrink = weight_under(peaks[row], peak);
        peaks[row] = peak;
        totals[row] *= shrink;
#pragma unroll
        for (int i = 0; i < EACH; i++)
            sums[row][i] *= shrink;
#pragma unroll
        for (int k = 0; k < Keys; k++) {
            float weight = weight_under(scores[k], peak);
            totals[row] += weight;
#pragma unroll
            for (int i = 0; i < EACH; i++)
                sums[row][i] =
                    fmaf(weight, element(values[k], shape.value_type, shape.value_size, i), sums[row][i]);
        }
    }

    template <class Shared>
    DEVICE void attend(KeyRange range, Shared &shared) {
#pragma unroll
        for (int row = 0; row < Rows; row++) {
            peaks[row] = -FLOAT_INFINITY;
            totals[row] = 0;
#pragma unroll
            for (int i = 0; i < EACH; i++) {
                query[row][i] = column(i) < shape.key_size ? shared.rows[row][column(i)] : 0;
                sums[row][i] = 0;
            }
        }
        while (range.begin < range.end) {
#pragma unroll
            for (int row = 0; row < Rows; row++)
                attend_tile(row, range);
            range.begin += TILE;
            if (range.begin < range.end)
                load(range);
        }
#pragma unroll
        for (int row = 0; row < Rows; row++) {
#pragma unroll
            for (int i = 0; i < EACH; i++)
                shared.sums[team()][row][column(i)] = sums[row][i];
            if (Members::lane() == 0)
                shared.weights[team()][row] = {peaks[row], totals[row]};
        }
    }
};
