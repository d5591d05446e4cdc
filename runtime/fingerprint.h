/* A hash of every byte of a plan's weights, by which saved states know their checkpoint. Threads of its own
 * compute it while the device starts and loads, when the host's cores would be idle. */
#pragma once

#include "runtime/checkpoint.h"
#include "runtime/plan.h"

#include <pthread.h>
#include <stdatomic.h>

enum { FINGERPRINT_THREADS = 6 };

typedef struct Fingerprinting {
    const Plan *plan;
    const Checkpoint *checkpoint;
    pthread_t threads[FINGERPRINT_THREADS];
    int thread_count;
    _Atomic int64_t next_chunk;
    _Atomic uint64_t sum;
} Fingerprinting;

/* The checkpoint must have each of the plan's weights. */
void fingerprint_start(Fingerprinting *work, const Plan *plan, const Checkpoint *checkpoint);
/* Does whatever is left. Accepts zeroed work that was never started. */
uint64_t fingerprint_finish(Fingerprinting *work);
