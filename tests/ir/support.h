/* What the IR's tests share. */
#pragma once

#include "ir/text.h"

#include <setjmp.h>
#include <stddef.h>

#include <cmocka.h>

#define assert_ok(call)                                                                                      \
    do {                                                                                                     \
        if ((call) != SINTER_OK)                                                                             \
            fail_msg("%s", sinter_error_message());                                                          \
    } while (0)

static inline void assert_refused(Status status, const char *message_part) {
    if (status != SINTER_INVALID || !strstr(sinter_error_message(), message_part))
        fail_msg("wanted a refusal with \"%s\", but got: %s", message_part,
                 status == SINTER_OK ? "success" : sinter_error_message());
}

static inline Module *parsed(const char *text) {
    Module *module;
    assert_ok(module_parse("test.ir", text, strlen(text), &module));
    return module;
}

/* The string lives as long as the module. */
static inline const char *printed(Module *module) {
    Text text = {.arena = &module->arena};
    module_print(module, &text);
    return text_string(&text);
}
