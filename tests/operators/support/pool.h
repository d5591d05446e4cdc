/* Checks cases in worker processes, so that a crash, a hang or a broken CUDA context costs only one case. */
#pragma once

#include "tests/operators/support/check.h"

enum { EXIT_SKIPPED = 77 };

typedef struct PoolOptions {
    CheckOptions check;
    int jobs;
    int seconds; /* for one case */
    int shown;   /* failures whose whole text is printed */
} PoolOptions;

/* Prints each failure and a summary, and returns the program's exit status. */
int pool_run(CaseTexts cases, const PoolOptions *options);
