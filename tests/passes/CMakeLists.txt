# The operator tests' cases and evaluation, without their need of the code generator.
set(support case compare data expand pattern reference)
list(TRANSFORM support REPLACE .+ ../operators/support/\\0.c)

add_executable(check_passes main.c expectation.c meaning.c ${support})
target_link_libraries(check_passes PRIVATE sinter_passes)
set_target_properties(check_passes PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

file(GLOB cases CONFIGURE_DEPENDS */*.case)
add_test(NAME passes COMMAND check_passes ${cases})

sinter_unit_tests(sinter_passes)
