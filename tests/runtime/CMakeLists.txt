sinter_unit_tests(sinter_codegen)

add_test(NAME calls_simulated COMMAND calls_test)
sinter_simulated(calls_simulated)
