/* Which of a plan's variants a card runs. */
#pragma once

#include "runtime/timing.h"

/* The card's own machine code, or else that of the latest earlier card of its family, or else PTX. A failure
 * names what the plan has, what the machine has, and the remedy. */
Status variant_choose(const Plan *plan, const Gpu *gpu, const Plan **out_variant);
/* Makes a variant the first, and so the one to close. */
void variant_move_first(Plan **plan, const Plan *variant);

typedef struct TargetList {
    char text[128];
} TargetList;

/* As --target takes them: "sm_90,portable". */
TargetList variant_targets(const Plan *plan);
