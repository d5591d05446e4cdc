/* Tries every tiling that fits, against a rough count of cycles. */
#include "codegen/batch_tiling.h"
#include "kernels/batch.h"

enum {
    MOST_WARPS = 16,
    MOST_SLICES = 8,
    MOST_TOKENS = 64,
    MOST_RESIDENT = 5,
    MOST_SPLITS = 32,
    MOST_STAGES = 8
};
enum { REGISTERS = 65536, MOST_REGISTERS = 240, MOST_TOKEN_COPIES = 16 };

int batch_threads(BatchTiling t) {
    return 32 * t.bands * t.slices;
}

int batch_tiles(const Part *part, BatchTiling t) {
    return (int)larger(1, t.fragments / part->results.count);
}

int batch_rows(const Part *part, BatchTiling t) {
    return 16 * t.bands * batch_tiles(part, t);
}

int64_t batch_runs(const Part *part, BatchTiling t) {
    return ceil_div(type_size(weight_type(part->results.items[0]), -2), batch_rows(part, t));
}

int64_t batch_results(const Part *part, BatchTiling t) {
    return (int64_t)part->results.count * t.tokens * batch_rows(part, t);
}

static int part_columns(const Part *part) {
    return (int)type_size(weight_type(part->results.items[0]), -1);
}

/* The most that one block has. */
static int block_rounds(const Part *part, BatchTiling t) {
    return (int)ceil_div(ceil_div(part_columns(part), (int64_t)t.slices * BATCH_SLICE), t.splits);
}

/* What a block stages: a round of codes, a round of tokens, and all its scales. */
typedef struct Staged {
    int64_t codes, tokens, scales;
} Staged;

static Staged staged_bytes(const Part *part, BatchTiling t) {
    int round = t.slices * BATCH_SLICE, rows = batch_rows(part, t);
    Staged bytes = {.tokens = 2L * t.tokens * round};
    for (int i = 0; i < part->results.count; i++) {
        ElementType type = weight_type(part->results.items[i])->element;
        bytes.codes += staged_code_bytes(type, rows, round);
        bytes.scales +=
            (int64_t)rows * staged_scale_bytes(type, part_columns(part), block_rounds(part, t) * round);
    }
    return bytes;
}

int64_t batch_shared_bytes(Parts parts, BatchTiling t) {
    int64_t bytes = 0;
    for (const Part *part = parts.items; part < parts.items + parts.count; part++) {
        int64_t sums =
            4L * t.slices * part->results.count * t.tokens * (batch_rows(part, t) + BATCH_SUM_PADDING);
        Staged staged = staged_bytes(part, t);
        int64_t rings = t.stages * staged.codes + t.token_stages * staged.tokens;
        bytes = larger(bytes, larger(rings + staged.scales + BATCH_BARRIER_BYTES, sums));
    }
    return bytes;
}

static int64_t thread_registers(Parts parts, BatchTiling t) {
    int64_t most = 0;
    for (const Part *part = parts.items; part < parts.items + parts.count; part++)
        most = larger(most, (int64_t)batch_tiles(part, t) * part->results.count * (16 + t.tokens / 2));
    return 32 + t.tokens / 2 + most;
}

static int64_t shared_for_each(const Target *target, int blocks) {
    enum { RESERVED = 1024 }; /* by the card, for each block */
    if (blocks == 1)
        return target->shared_bytes;
    return (spread_shared_bytes(target) + RESERVED) * (target->hopper ? 2 : 1) / blocks - RESERVED;
}

bool batch_fits(const Target *target, Parts parts, BatchTiling t, int blocks) {
    int64_t registers = thread_registers(parts, t);
    return batch_shared_bytes(parts, t) <= shared_for_each(target, blocks) && registers <= MOST_REGISTERS &&
           registers * round_up((int64_t)blocks * batch_threads(t), 128) <= REGISTERS;
}

/* With few tokens to copy, small blocks cost little more, and they share the rows out more evenly. */
int batch_resident_blocks(const Target *target, Parts parts, BatchTiling t) {
    int blocks =
        target->hopper && t.tokens == 8 && first_product(parts.items)->op == OP_PRODUCT ? MOST_RESIDENT : 2;
    while (blocks > 1 && !batch_fits(target, parts, t, blocks))
        blocks--;
    return blocks;
}

/* Rough costs, fitted to timings on an H100, where they add up more than they overlap. */
enum { BLOCK_CYCLES = 1750, ROUND_CYCLES = 400, LONE_BLOCK_CYCLES = 3000, SPLIT_CYCLES = 2000 };
enum { SLICE_CYCLES = 20, FRAGMENT_CYCLES = 20, OCTET_CYCLES = 58 };
enum { FETCH_RATE = 45, NARROW_FETCH_RATE = 25, GATHER_RATE = 16 };

/* Splitting pays only for a matrix whose tiles alone cannot keep the card busy. */
static int64_t split_cycles(const Target *target, const Part *part, BatchTiling t) {
    enum { ENOUGH_TILES = 3, NEEDLESS = 4 };
    int64_t tiles = ceil_div(type_size(weight_type(part->results.items[0]), -2), 16);
    int64_t cycles = t.splits > 1 ? SPLIT_CYCLES + t.splits * batch_results(part, t) / GATHER_RATE : 0;
    return tiles > (int64_t)ENOUGH_TILES * target->multiprocessors ? NEEDLESS * cycles : cycles;
}

/* Memory serves short pieces of rows slowly, which shows the more, the less arithmetic there is. */
static int fetch_rate(BatchTiling t) {
    return t.slices > (t.tokens > 8 ? 1 : 2) ? FETCH_RATE : NARROW_FETCH_RATE;
}

/* For a multiprocessor with `blocks` to run. Those that it runs `together` share its four schedulers, and
 * hide each other's waits. */
static int64_t part_cycles(const Part *part, BatchTiling t, int64_t blocks, int64_t together) {
    int64_t rounds = block_rounds(part, t), fragments = (int64_t)batch_tiles(part, t) * part->results.count;
    int64_t turns = rounds * blocks * ceil_div(together * t.bands * t.slices, 4) / together;
    return ceil_div(blocks, together) * (BLOCK_CYCLES + rounds * ROUND_CYCLES) +
           turns * (SLICE_CYCLES + fragments * (FRAGMENT_CYCLES + t.tokens / 8 * OCTET_CYCLES)) +
           blocks * rounds * staged_bytes(part, t).codes / fetch_rate(t);
}

static int64_t launch_cycles(const Target *target, Parts parts, BatchTiling t) {
    int64_t groups = ceil_div(type_rows(&parts_input(parts)->type), t.tokens), blocks = 0, longest = 0;
    for (int i = 0; i < parts.count; i++)
        blocks += batch_runs(&parts.items[i], t) * t.splits * groups;
    int64_t each = ceil_div(blocks, target->multiprocessors);
    int resident = batch_resident_blocks(target, parts, t);
    for (const Part *part = parts.items; part < parts.items + parts.count; part++)
        longest = larger(longest,
                         part_cycles(part, t, each, smaller(each, resident)) + split_cycles(target, part, t));
    /* Memory idles at times behind a shallow ring, and between blocks that cannot overlap. */
    return longest + longest / (4L * t.stages) + (resident == 1 ? each * LONE_BLOCK_CYCLES : 0);
}

typedef struct Search {
    const Target *target;
    Parts parts;
    BatchTiling best;
    int64_t cycles;
} Search;

/* Finds the best splits and stages for the rest of a tiling. */
static void try_shape(Search *search, BatchTiling t) {
    const Part *part = search->parts.items;
    for (t.splits = 1;
         t.splits <= MOST_SPLITS && (t.splits - 1) * t.slices * BATCH_SLICE < part_columns(part);
         t.splits += t.splits < 4 ? 1 : t.splits)
        for (t.stages = 2; t.stages <= smaller(MOST_STAGES, larger(block_rounds(part, t), 2)); t.stages++) {
            t.token_stages = search->target->hopper ? (int)smaller(t.stages, t.tokens > 8 ? 2 : 3) : t.stages;
            if (!batch_fits(search->target, search->parts, t, 1))
                break;
            int64_t cycles = launch_cycles(search->target, search->parts, t);
            if (cycles < search->cycles) {
                search->best = t;
                search->cycles = cycles;
            }
        }
}

/* One warp with 8 tokens and the most splits has room for the most weights and columns that a part can have,
 * so something always fits. */
BatchTiling choose_batch_tiling(const Target *target, Parts parts) {
    Search search = {target, parts, .cycles = INT64_MAX};
    int64_t tokens = type_rows(&parts_input(parts)->type);
    BatchTiling t = {.tokens = (int)round_up(ceil_div(tokens, ceil_div(tokens, MOST_TOKENS)), 8)};
    for (; search.cycles == INT64_MAX; t.tokens = (int)round_up(t.tokens / 2, 8))
        for (t.fragments = 1; t.fragments <= 2; t.fragments++)
            for (t.slices = 1; t.slices <= MOST_SLICES; t.slices *= 2)
                for (t.bands = (int)ceil_div(t.tokens, 2L * MOST_TOKEN_COPIES);
                     t.bands * t.slices <= MOST_WARPS && 16 * t.bands * t.fragments <= MAX_BOX_ROWS;
                     t.bands++)
                    try_shape(&search, t);
    return search.best;
}
