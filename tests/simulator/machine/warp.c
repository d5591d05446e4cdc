/* Control flow within a warp. Each lane has its own place in the code. The lanes that are furthest behind run
 * together until they catch up with others, so a warp converges again wherever the code's order allows. */
#include "tests/simulator/machine/machine.h"

#include <limits.h>

enum { SLICE = 20000 };

static void move_lanes(Warp *warp, Lanes lanes, int to) {
    for (int lane = 0; lane < LANES; lane++)
        warp->next[lane] = lanes >> lane & 1 ? to : warp->next[lane];
}

static Lanes lanes_at(const Warp *warp, int at) {
    Lanes lanes = 0;
    for (int lane = 0; lane < LANES; lane++)
        lanes |= (Lanes)(warp->next[lane] == at) << lane;
    return lanes;
}

static int earliest_place(const Warp *warp, Lanes lanes) {
    int earliest = INT_MAX;
    for (int lane = 0; lane < LANES; lane++) {
        int at = warp->next[lane] | ((lanes >> lane & 1) ? 0 : INT_MAX);
        earliest = at < earliest ? at : earliest;
    }
    return earliest;
}

static Lanes lanes_naming(const Warp *warp, Lanes members) {
    Lanes lanes = 0;
    for (int lane = 0; lane < LANES; lane++)
        lanes |= (Lanes)(warp->members[lane] == members) << lane;
    return lanes;
}

/* The stalled lanes that may meet those at this instruction. */
static Lanes lanes_present(const Warp *warp, const Instruction *code, int at) {
    Lanes present = warp->stalled & lanes_at(warp, at);
    if (code[at].flow == FLOW_WARP_SYNC)
        FOR_LANES (lane, warp->stalled & ~present)
            present |= (Lanes)(code[warp->next[lane]].flow == FLOW_WARP_SYNC) << lane;
    return present;
}

/* The lanes stall at a collective, and each team that is now complete runs it. */
static void meet(Warp *warp, const Instruction *code, int at, Lanes lanes) {
    const uint64_t *members = warp->rows[code[at].members];
    for (int lane = 0; lane < LANES; lane++)
        warp->members[lane] = lanes >> lane & 1 ? (Lanes)members[lane] : warp->members[lane];
    move_lanes(warp, lanes, at);
    warp->stalled |= lanes;
    for (Lanes present = lanes_present(warp, code, at); present;) {
        Lanes mask = warp->members[first_lane(present)], team = present & lanes_naming(warp, mask);
        if (team & ~mask)
            fault(warp, first_lane(team & ~mask), CUDA_ERROR_ILLEGAL_INSTRUCTION,
                  "the lane is not in its own mask, 0x%08x", mask);
        present &= ~team;
        if (team != (mask & warp->alive))
            continue;
        warp->stalled &= ~team;
        for (int lane = 0; lane < LANES; lane++)
            warp->next[lane] += (int)(team >> lane & 1);
        code[at].execute(warp, &code[at], team);
    }
}

static void branch_by_table(Warp *warp, const Instruction *code, const Instruction *in, Lanes lanes) {
    uint32_t entries = (uint32_t)(code[in->target].target - in->target - 1);
    FOR_LANES (lane, lanes) {
        uint32_t index = (uint32_t)operand(warp, in, 0)[lane];
        if (index >= entries)
            fault(warp, lane, CUDA_ERROR_INVALID_PC, "entry %u of a table of %u branches", index, entries);
        warp->next[lane] = code[in->target + 1 + (int)index].target;
    }
}

/* An instruction after which the warp must choose again which lanes run. */
static void redirect(Warp *warp, const Instruction *code, int at, Lanes lanes) {
    const Instruction *in = &code[at];
    if (in->flow == FLOW_BRANCH) {
        move_lanes(warp, lanes, in->target);
    } else if (in->flow == FLOW_TABLE) {
        branch_by_table(warp, code, in, lanes);
    } else if (in->flow == FLOW_EXIT) {
        warp->alive &= ~lanes;
        warp->stalled = 0; /* teams have shrunk, so they try again */
    } else if (in->flow != FLOW_SLEEP) {
        meet(warp, code, at, lanes);
    }
}

/* Runs the lanes that are furthest behind; returns the step count, which a sleep takes to the slice's end. */
static int run_together(Warp *warp, int steps) {
    const Instruction *code = warp->block->launch->kernel->code.items;
    Lanes ready = warp->alive & ~warp->stalled;
    int at = earliest_place(warp, ready);
    Lanes group = ready & lanes_at(warp, at);
    for (int others = earliest_place(warp, ready & ~group); at < others && steps < SLICE; steps++) {
        const Instruction *in = warp->current = &code[at];
        Lanes lanes =
            in->guard == ROW_NONE ? group : group & (true_lanes(warp->rows[in->guard]) ^ in->guard_flip);
        if (!lanes) {
            at++;
        } else if (in->flow == FLOW_NEXT) {
            in->execute(warp, in, lanes);
            at++;
        } else if (in->flow == FLOW_BRANCH && lanes == group) {
            at = in->target;
        } else {
            move_lanes(warp, group, at + 1);
            redirect(warp, code, at, lanes);
            return in->flow == FLOW_SLEEP ? SLICE : steps + 1;
        }
    }
    move_lanes(warp, group, at);
    return steps;
}

int warp_run(Warp *warp) {
    int steps = 0;
    while (steps < SLICE && !warp->at_barrier && (warp->alive & ~warp->stalled))
        steps = run_together(warp, steps);
    return steps;
}
