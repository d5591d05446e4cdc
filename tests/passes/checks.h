/* What check_passes asks of a module once the passes have run. The README describes the cases. */
#pragma once

#include "tests/operators/support/case.h"

/* Each takes the text that a case has below its dashes, and the text that it got. */
Status expect_text(const char *wanted, const char *got);
Status expect_lines(Arena *arena, const char *rules, const char *got);

/* Parses a case, and gives it some runs of each entry if it has none. */
Status parse_with_runs(Arena *arena, CaseText text, Case *out_case);
/* Makes the case's runs on its own module and on `changed`, and compares the outputs. */
Status expect_same_meaning(const Case *c, Module *changed);
