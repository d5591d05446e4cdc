/* The two forms of sinter explain. */
#pragma once

#include "lua/command/command.h"
#include "lua/command/describe.h"

/* Equal remarks, as one. */
typedef struct Declined {
    const Remark *remark;
    int count;
} Declined;

typedef struct BucketReport {
    const Program *program;
    Works works;
    LIST(Declined) declined;
} BucketReport;

typedef struct Report {
    Command *command;
    sinter_context_options context;
    sinter_memory memory;
    int64_t state_bytes; /* for each sequence */
    int64_t cache_bytes; /* for each token */
    LIST(BucketReport) buckets;
} Report;

void report_print(const Report *report);
json_t *report_json(const Report *report);
