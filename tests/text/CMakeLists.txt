sinter_unit_tests(sinter_text)

sinter_pytest(text_tokenizers test_tokenizers.py)

add_executable(example_generate ${PROJECT_SOURCE_DIR}/examples/generate.c)
target_link_libraries(example_generate PRIVATE sinter_text_shared sinter_runtime_shared)
set_target_properties(example_generate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
sinter_pytest(text_generation test_generate.py test_prompts.py)
