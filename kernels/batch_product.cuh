// Batch products. A block takes a run of rows and a group of tokens. Where rows are few, several blocks split
// their columns, and their sums are added in the order of the columns.
#pragma once

#include "kernels/batch_tile.cuh"

// The blocks that split a run of rows are a cluster, and each finishes a share of it.
struct ClusterSplit {
    template <int Width, class Tile, class Finish>
    DEVICE void gather(const Tile &tile, int, int split, int splits, int tokens, Finish finish) const {
        synchronise(splits);
        auto visit = [&](int token, int row) {
            float values[Tile::WEIGHTS * Width] = {};
#pragma unroll
            for (int block = 0; block < splits; block++)
                Tile::template add_results<Width>(token, row, values,
                                                  of_block(Tile::shared_sums(), block, splits));
            finish(token, row, values);
        };
        tile.template for_each_result<Width>(tokens, visit, split, splits);
        synchronise(splits);
    }

  private:
    static DEVICE void synchronise(int splits) {
#if __CUDA_ARCH__ >= 900
        if (splits > 1)
            asm volatile("barrier.cluster.arrive;\n\tbarrier.cluster.wait;" ::: "memory");
#endif
    }

    static DEVICE const float *of_block(const float *shared, int block, int splits) {
#if __CUDA_ARCH__ >= 900
        if (splits > 1)
            asm("mapa.u64 %0, %0, %1;" : "+l"(shared) : "r"(block));
#endif
        return shared;
    }
};

// They leave their sums in scratch memory, and the last to do so finishes them all.
struct ScratchSplit {
    void *partials, *tickets;

    template <int Width, class Tile, class Finish>
    DEVICE void gather(const Tile &tile, int run, int split, int splits, int tokens, Finish finish) const {
        using Vector = Lanes<TYPE_F32, Width>;
        auto offset = [&](int block, int weight, int token, int row) {
            return ((((int64_t)run * splits + block) * Tile::WEIGHTS + weight) * Tile::TOKENS + token) *
                       Tile::ROWS +
                   row;
        };
        tile.template for_each_result<Width>(tokens, [&](int token, int row) {
            float values[Tile::WEIGHTS][Width] = {};
            Tile::template add_results<Width>(token, row, values[0]);
#pragma unroll
            for (int w = 0; w < Tile::WEIGHTS; w++)
                Vector::store(partials, offset(split, w, token, row), values[w]);
        });
        if (!is_last_block((uint32_t *)tickets + run, splits))
            return;
        tile.template for_each_result<Width>(tokens, [&](int token, int row) {
            float values[Tile::WEIGHTS * Width] = {};
#pragma unroll
            for (int i = 0; i < splits * Tile::WEIGHTS; i++) {
                Vector partial =
                    Vector::load(partials, offset(i / Tile::WEIGHTS, i % Tile::WEIGHTS, token, row));
#pragma unroll
                for (int r = 0; r < Width; r++)
                    values[i % Tile::WEIGHTS * Width + r] += partial[r];
            }
            finish(token, row, values);
        });
    }
};

// x is bf16. finish((token * rows + row) / Width, held) gets `Width` elements of each weight's product.
template <class Tiling, int Width, ElementType... Types, class Split, class Finish>
DEVICE void batch_product(const Site &site, const BatchPart &part, Split sharing, int group, int block,
                          const void *x, const WeightSource (&weights)[sizeof...(Types)], Finish finish) {
    int first_token = group * Tiling::TOKENS, run = block / Tiling::SPLITS, split = block % Tiling::SPLITS;
    int first_row = run * Tiling::ROWS;
    int tokens = (int)smaller(step_extent(site.step, part.tokens) - first_token, Tiling::TOKENS);
    if (group > 0 && tokens <= 0)
        return;

    if (!part.is_constant)
        await_earlier_kernels();
    const BatchTile<Tiling, Types...> tile(weights, Tiling::run(first_row, part.rows, split));
    await_earlier_kernels();
    tile.multiply(tokens, [&](int token) {
        return (const uint16_t *)x + (int64_t)(first_token + token) * Tiling::COLUMNS;
    });
    int runs = (int)ceil_div(part.rows, Tiling::ROWS);
    sharing.template gather<Width>(
        tile, group * runs + run, split, Tiling::SPLITS, tokens, [&](int token, int row, const float *held) {
            finish(((int64_t)(first_token + token) * part.rows + first_row + row) / Width, held);
        });
}
