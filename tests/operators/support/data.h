/* The tensors that a case's calls take and give, and its weights. All are dense, and live in its arena. */
#pragma once

#include "runtime/checkpoint.h"
#include "tests/operators/support/case.h"

typedef LIST(sinter_tensor) Ports;
typedef LIST(CheckpointTensor) Weights;

/* Filled by the case's patterns, or else with random numbers from -1 to 1. */
Ports make_inputs(const Case *c, const Call *call);
/* Of the right types and shapes, and full of NaN. */
Ports make_outputs(const Case *c, const Call *call);
/* A quantised weight is random blocks, whose factors keep its elements within a few units. */
Weights make_weights(const Case *c);

const sinter_tensor *port_find(Ports ports, const char *name);
/* All the elements, as one row. */
Row port_elements(const sinter_tensor *port);

Status gguf_write(Arena *arena, Weights weights, const char *path);
