/* Runs a case every way, and compares each with the unoptimised graph on the evaluator. */
#pragma once

#include "codegen/target.h"
#include "tests/operators/support/case.h"

typedef enum Route {
    ROUTE_FUSED = 1, /* every pass, and generated kernels */
    ROUTE_PLAIN = 2  /* no fusion, and precompiled kernels alone */
} Route;

typedef struct CheckOptions {
    const Target *target;
    unsigned routes;
    bool serial_launches;
    const char *weights_path; /* a file that the check may overwrite */
} CheckOptions;

/* Each route's plan runs on the CPU device, and then on CUDA if the target has machine code. */
Status check_case(CaseText text, const CheckOptions *options);
