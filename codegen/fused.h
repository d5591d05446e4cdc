/* The families that generate kernels for fused nodes. */
#pragma once

#include "codegen/emit/emitter.h"

Status generate_chain(Emitter *e);
Status generate_matvec(Emitter *e);
Status generate_batch_product(Emitter *e);
Status generate_grouped_product(Emitter *e);
Status generate_attention(Emitter *e);
Status generate_delta(Emitter *e);
