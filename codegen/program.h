/* Lowers a placed graph to its program's launches. */
#pragma once

#include "codegen/lowering.h"
#include "codegen/units.h"

typedef Status Planner(Lowering *lowering);

/* Calls `planner` on each node in turn. */
Status lower_program(Units *units, const Graph *graph, Program *program, Planner *planner);
/* The planner that picks a node's family by its op. */
Planner lower_node;
