/* Errors return: a fallible function gives a Status, and leaves its message with the thread. */
#pragma once

#include "sinter.h"

typedef sinter_status Status;

enum { MESSAGE_BYTES = 4096 };

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

void error_set(const char *format, ...) PRINTF_LIKE(1);
void error_prefix(const char *format, ...) PRINTF_LIKE(1);

/* Sets the message and yields `status`. */
#define FAIL(status, ...) (error_set(__VA_ARGS__), (Status)(status))

#define OUT_OF_MEMORY() FAIL(SINTER_NO_MEMORY, "out of host memory")

/* For the pointers that a public function cannot do without. */
#define REQUIRE_NOT_NULL(pointers)                                                                           \
    do {                                                                                                     \
        if (!(pointers))                                                                                     \
            return FAIL(SINTER_INVALID, "%s: a required argument is NULL", __func__);                        \
    } while (0)

#define TRY(call)                                                                                            \
    do {                                                                                                     \
        Status tried = (call);                                                                               \
        if (tried != SINTER_OK)                                                                              \
            return tried;                                                                                    \
    } while (0)

/* TRY that puts "context: " before the message, so that it reads from the place to the cause. */
#define TRY_AT(call, ...)                                                                                    \
    do {                                                                                                     \
        Status tried = (call);                                                                               \
        if (tried != SINTER_OK)                                                                              \
            return error_prefix(__VA_ARGS__), tried;                                                         \
    } while (0)
