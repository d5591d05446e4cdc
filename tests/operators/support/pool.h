/* Checks cases in worker processes, so that a crash, a hang or a broken CUDA context costs only one case.
 * Many workers evaluate and compile, since NVRTC scales over processes but not over threads. A few others own
 * the card, since the driver takes about a second to admit each. */
#pragma once

#include "tests/operators/support/check.h"

enum { EXIT_SKIPPED = 77 };

typedef struct PoolOptions {
    CheckOptions check;
    int jobs, card_jobs; /* with none of the latter, a run only fills the kernel cache */
    int timeout;         /* seconds for one stage of one case */
    int budget;          /* seconds for the whole run, or 0 */
    int shown;           /* failures whose whole text is printed */
} PoolOptions;

/* Prints each failure and a summary, and returns the program's exit status. */
int pool_run(CaseTexts cases, const PoolOptions *options);
