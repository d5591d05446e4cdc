/* What the delta rule's planners share. */
#pragma once

#include "codegen/emit/emitter.h"
#include "kernels/delta.h"

Status describe_delta(const Node *node, DeltaShape *out_shape, int64_t *out_batches);
/* Plans a fused rule that is not narrow. Its body adds only its states' reads and write, and a cast of its
 * result. */
Status lower_wide_delta(Emitter *e, const Node *node);
