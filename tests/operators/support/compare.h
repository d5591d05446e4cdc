/* Judges outputs. An element may be off by its output's tolerance, times the largest finite magnitude that
 * was wanted in that output if that is above 1, plus its margin. Integers, infinities and NaN must match. */
#pragma once

#include "tests/operators/support/data.h"

Status compare_outputs(const Case *c, Ports outputs, Ports wanted);
Status compare_bits(Ports outputs, Ports wanted);
/* Against the call's `expect` lines. */
Status compare_expectations(const Case *c, const Call *call, Ports outputs);
