sinter_library(sinter_ir eval)
target_link_libraries(sinter_ir PUBLIC m Threads::Threads PkgConfig::XXHASH)

# The evaluator runs real models in tests, so it is optimised in every build type.
file(GLOB evaluator_sources CONFIGURE_DEPENDS eval/*.c)
set_source_files_properties(${evaluator_sources} PROPERTIES COMPILE_OPTIONS "-O3;-fopenmp-simd;-fno-trapping-math")
