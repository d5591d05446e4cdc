# The simulator is only useful if it is fast, so it is optimised for this machine and never sanitised.
function(simulator_library target name version)
  add_library(${target} SHARED ${ARGN})
  target_include_directories(${target} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_options(${target} PRIVATE -O2 -fno-sanitize=all -march=native -ftree-vectorize
                         -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-semantic-interposition)
  # It is never unloaded, so that a leak checker can still see what it holds. Its symbols' version is its own
  # name, as in NVIDIA's cuBLASLt.
  target_link_options(${target} PRIVATE -fno-sanitize=all
                      LINKER:-z,nodelete,--default-symver,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_libraries(${target} PRIVATE m Threads::Threads)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version} C_VISIBILITY_PRESET default
                        INTERPROCEDURAL_OPTIMIZATION ON LIBRARY_OUTPUT_DIRECTORY ${simulator_folder})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS driver/*.c instructions/*.c machine/*.c ptx/*.c)
simulator_library(simulator_cuda cuda 1 failure.c ${sources} ../../ir/arena.c ../../ir/message.c
                  ../../ir/status.c)
simulator_library(simulator_blas cublasLt ${CUDAToolkit_VERSION_MAJOR} blas.c)
target_link_libraries(simulator_blas PRIVATE simulator_cuda)
add_custom_target(simulator DEPENDS simulator_cuda simulator_blas)

sinter_simulated_pytest(simulator)
