sinter_unit_tests(sinter_codegen)

add_test(NAME calls_simulated COMMAND calls_test)
sinter_simulated(calls_simulated)

target_link_options(shortage_test PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc)
foreach(name serving shortage)
  target_include_directories(${name}_test SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  add_test(NAME ${name}_simulated COMMAND ${name}_test)
  sinter_simulated(${name}_simulated)
endforeach()

# It watches the free memory of the whole card.
set_tests_properties(serving_test PROPERTIES RUN_SERIAL TRUE)
