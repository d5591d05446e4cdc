/* The plan that the runtime's tests run. */
#pragma once

#include "codegen/compile.h"
#include "tests/ir/support.h"

enum { HEAD = 16, MOST_COLUMNS = 300000 };

#define OUTPUT(label, array) ((sinter_tensor){.name = (label), .data = (array), .bytes = sizeof(array)})

static const char test_module[] = "metadata \"{\\\"answer\\\": 42}\"\n"
                                  "dim T 1..100\n"
                                  "dim S 1..3\n"
                                  "dim N 1..300000\n"
                                  "state total : f32[2]\n"
                                  "cache seen : f32[1, 16]\n"
                                  "entry add sequences=S {\n"
                                  "  %x = input name=x : f32[S, 2]\n"
                                  "  %old = read memory=total\n"
                                  "  %new = add %old, %x\n"
                                  "  write %new memory=total\n"
                                  "  output %new name=total\n"
                                  "}\n"
                                  "entry mean tokens=T sequences=S {\n" /* of each sequence so far */
                                  "  %x = input name=x : f32[T, 1, 16]\n"
                                  "  %history = append %x memory=seen\n"
                                  "  %zero = sub %x, %x\n"
                                  "  %y = attention %zero, %history, %history scale=1 causal\n"
                                  "  %at = positions\n"
                                  "  output %y name=y\n"
                                  "  output %at name=at\n"
                                  "}\n"
                                  "entry pair {\n"
                                  "  %a = input name=a : i32[2, N]\n"
                                  "  %b = input name=b : i32[N]\n"
                                  "  %sum = add %a, %b\n"
                                  "  output %sum name=sum\n"
                                  "  output %sum name=again\n"
                                  "}\n"
                                  "entry lookup {\n"
                                  "  %id = input name=id : i32[1]\n"
                                  "  %table = literal data=[10, 20, 30] : f32[3]\n"
                                  "  %y = get_rows %table, %id at \"lookup.lua\":7\n"
                                  "  output %y name=y\n"
                                  "  output %table name=table\n"
                                  "}\n";

static inline Plan *compile_for(const char *text, const char *targets) {
    Module *module = parsed(text);
    CompileOptions options = {.passes.no_fusion = true};
    Plan *plan;
    assert_ok(compile_choose_targets(&options, targets));
    assert_ok(compile(module, &options, &plan));
    module_free(module);
    return plan;
}

static inline Plan *compiled(const char *targets) {
    return compile_for(test_module, targets);
}

static inline void assert_fails(Status status, Status wanted, const char *message_part) {
    if (status != wanted || !strstr(sinter_error_message(), message_part))
        fail_msg("wanted status %d with \"%s\", but got %d: %s", wanted, message_part, status,
                 status == SINTER_OK ? "success" : sinter_error_message());
}
