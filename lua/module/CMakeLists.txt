# The interpreter that loads it brings Lua itself, so this takes sinter_lua's objects and not its libraries.
add_library(sinter_module MODULE module.c $<TARGET_OBJECTS:sinter_lua>)
target_include_directories(sinter_module SYSTEM PRIVATE ${LUA_INCLUDE_DIRS})
target_link_libraries(sinter_module PRIVATE sinter_codegen)
sinter_seal(sinter_module)
set_target_properties(sinter_module PROPERTIES PREFIX "" OUTPUT_NAME sinter
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/lua/5.4)
