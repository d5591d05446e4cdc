set(SINTER_GGML_HOST "" CACHE PATH "A folder of a host's programs, built from SINTER_GGML, to test the plugin in")

set(host_option "")
if(SINTER_GGML AND SINTER_GGML_HOST)
  set(host_option --host=${SINTER_GGML_HOST})
  include_directories(SYSTEM ${SINTER_GGML}/include ${SINTER_GGML}/../include)
  add_library(other_version MODULE other_version.c)
  add_library(one_thread MODULE one_thread.c)
  set_target_properties(other_version one_thread PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

  # It is compiled, and so linted, even for a host that has no libllama to link it with.
  add_library(llama_logits_object OBJECT llama_logits.c)
  target_compile_options(llama_logits_object PRIVATE -Wno-deprecated-declarations) # newer hosts have other batches
  foreach(name llama ggml ggml-base)
    find_library(host_${name} NAMES ${name} lib${name}.so.1 lib${name}.so.0 PATHS ${SINTER_GGML_HOST} ${SINTER_GGML_HOST}/../lib NO_DEFAULT_PATH
                 NO_CACHE)
  endforeach()
  if(host_llama)
    add_executable(llama_logits)
    target_link_libraries(llama_logits PRIVATE llama_logits_object PkgConfig::POPT ${host_llama} ${host_ggml}
                          ${host_ggml-base})
    set_target_properties(llama_logits PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  endif()
endif()

sinter_pytest(plugin ${host_option})
sinter_pytest(plugin_on_gpu ${host_option} --ggml-device=SINTER0)
sinter_simulated_pytest(plugin_simulated test_graphs.py ${host_option} --ggml-device=SINTER0)
