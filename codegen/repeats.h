/* Layers repeat, so most fused nodes differ from an earlier one only in their addresses. Such a node takes a
 * copy of that one's launches, and no source is generated for it. */
#pragma once

#include "codegen/lowering.h"

/* A fused node, and what its planner added to the program. */
typedef struct Planned {
    const Node *node;
    int first_launch, end_launch;
    int64_t first_counter_byte, end_counter_byte;
} Planned;

typedef struct Repeats {
    Arena *arena;
    const Program *program;
    LIST(Planned) originals;
} Repeats;

/* Plans the node in hand: as a repeat if it is one, or else with the planner. */
Status lower_or_repeat(Repeats *repeats, Lowering *lowering, Status (*planner)(Lowering *));
