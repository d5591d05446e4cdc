sinter_unit_tests(sinter_codegen)

add_test(NAME calls_simulated COMMAND calls_test)
set_tests_properties(calls_simulated PROPERTIES LABELS simulated
                     ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${simulator_folder})
