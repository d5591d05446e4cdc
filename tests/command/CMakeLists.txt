add_executable(run_plan ${PROJECT_SOURCE_DIR}/examples/run_plan.c)
target_link_libraries(run_plan PRIVATE sinter_runtime_shared)
set_target_properties(run_plan PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

sinter_pytest(command)
sinter_simulated_pytest(command_simulated -k "run or staging or bench or profile or example or errors")
