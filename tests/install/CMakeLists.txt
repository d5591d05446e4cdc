# serve.c is built here too, so that it gets the project's warnings and lint.
add_executable(example_serve ${PROJECT_SOURCE_DIR}/examples/serve.c)
target_link_libraries(example_serve PRIVATE sinter_text_shared)
set_target_properties(example_serve PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

sinter_pytest(install)
