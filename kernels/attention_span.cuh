// Which keys a query sees, and where they are.
#pragma once

#include "kernels/attention.h"
#include "kernels/device.cuh"

struct KeySpan {
    int position;   // the query's own
    int begin, end; // of the keys that it sees
    int slot;       // in a cache
    int64_t batch;  // otherwise

    DEVICE KeySpan(const Step *step, const AttentionShape &shape, int64_t query) {
        int token = (int)(query % shape.max_queries), keys;
        batch = query / shape.max_queries;
        if (shape.cached) {
            SequenceRow row = step->sequences[shape.appends ? token : sequence_of(step, token)];
            slot = row.slot;
            position = row.position + token - row.first_token;
            keys = row.position + row.length;
        } else {
            slot = 0;
            keys = (int)step_extent(step, shape.keys);
            position = keys - (int)step_extent(step, shape.queries) + token;
        }
        end = max(shape.causal ? position + 1 : keys, 0);
        begin = shape.window ? max(end - shape.window, 0) : 0;
    }

    // The row, of [rows, head size], that holds a head's key or value.
    DEVICE int64_t row(const Step *step, const AttentionShape &shape, int key, int kv_head) const {
        return (shape.cached ? cache_row(step, slot, key) : batch * shape.max_keys + key) * shape.kv_heads +
               kv_head;
    }
};
