sinter_library(sinter_ir eval)
target_link_libraries(sinter_ir PUBLIC m Threads::Threads PkgConfig::XXHASH)
