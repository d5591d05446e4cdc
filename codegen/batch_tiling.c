/* Tries every tiling that fits, against a rough count of cycles. */
#include "codegen/batch_tiling.h"
#include "kernels/batch.h"

enum {
    MOST_WARPS = 16,
    MOST_SLICES = 8,
    MOST_TOKENS = 64,
    MOST_CLUSTERED = 8,
    MOST_SPLITS = 32,
    MOST_STAGES = 8
};
enum { REGISTERS = 65536, MOST_REGISTERS = 240, MOST_TOKEN_COPIES = 8, RESERVED_SHARED_BYTES = 1024 };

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
        most = larger(most, (int64_t)batch_tiles(part, t) * part->results.count * (20 + t.tokens / 2));
    return 36 + most;
}

static int64_t shared_for_each(const Target *target, int blocks) {
    return (target->shared_bytes + RESERVED_SHARED_BYTES) / blocks - 2 * RESERVED_SHARED_BYTES;
}

bool batch_fits(const Target *target, Parts parts, BatchTiling t, int blocks) {
    int64_t registers = thread_registers(parts, t);
    return batch_shared_bytes(parts, t) <= shared_for_each(target, blocks) && registers <= MOST_REGISTERS &&
           registers * round_up((int64_t)blocks * batch_threads(t), 128) <= REGISTERS;
}

int batch_resident_blocks(const Target *target, Parts parts, BatchTiling t) {
    return batch_fits(target, parts, t, 2) ? 2 : 1;
}

/* A round takes as long as the busiest of the schedulers, shared memory and the path from the L2 cache. */
static int64_t round_cycles(const Part *part, BatchTiling t) {
    enum { ROUND = 70, DECODE = 170, MMA = 5, FETCH_RATE = 32, LATENCY = 1200 };
    int64_t warps = (int64_t)t.bands * t.slices, octets = t.tokens / 8;
    int64_t fragments = (int64_t)batch_tiles(part, t) * part->results.count;
    int64_t issue = larger(3, 2 * ceil_div(warps, 4)) * (ROUND + fragments * (DECODE + 8 * octets * MMA)) / 2;
    Staged staged = staged_bytes(part, t);
    int64_t shared = warps * 16 * octets + (staged.codes + staged.tokens) / 64;
    return larger(larger(issue, shared),
                  larger((staged.codes + staged.tokens) / FETCH_RATE, LATENCY / (t.stages - 1)));
}

static int64_t launch_cycles(const Target *target, Parts parts, BatchTiling t) {
    enum { BLOCK = 1500, CLUSTER = 1500, SCRATCH = 4000, NO_OVERLAP = 1500 };
    const TensorType *x = &parts_input(parts)->type;
    int64_t rounds = ceil_div(ceil_div(type_size(x, -1), (int64_t)t.slices * BATCH_SLICE), t.splits);
    int64_t blocks = 0, longest = 0;
    for (const Part *part = parts.items; part < parts.items + parts.count; part++) {
        blocks += batch_runs(part, t) * t.splits * ceil_div(type_rows(x), t.tokens);
        int64_t gather = t.splits == 1    ? 0
                         : target->hopper ? CLUSTER
                                          : SCRATCH + batch_results(part, t) * t.splits / 8;
        longest = larger(longest, BLOCK + rounds * round_cycles(part, t) + gather);
    }
    return ceil_div(blocks, target->multiprocessors) * longest +
           (batch_resident_blocks(target, parts, t) == 1 ? NO_OVERLAP : 0);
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
    int most_splits = search->target->hopper ? MOST_CLUSTERED : MOST_SPLITS;
    for (t.splits = 1;
         t.splits <= most_splits && (t.splits - 1) * t.slices * BATCH_SLICE < part_columns(part);
         t.splits *= 2)
        for (t.stages = 2; t.stages <= smaller(MOST_STAGES, block_rounds(part, t) + 1); t.stages++) {
            t.token_stages = search->target->hopper ? (int)smaller(t.stages, t.tokens > 8 ? 2 : 3) : t.stages;
            if (!batch_fits(search->target, search->parts, t, 1))
                break;
            int64_t cycles = launch_cycles(search->target, search->parts, t) - t.stages;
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
