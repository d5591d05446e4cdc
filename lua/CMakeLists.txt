pkg_check_modules(LUA REQUIRED lua5.4)
find_library(LUA_ARCHIVE liblua5.4.a HINTS ${LUA_LIBRARY_DIRS} REQUIRED)

sinter_library(sinter_lua)
file(GLOB shipped CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} sinter/*.lua models/*.lua)
sinter_embed(sinter_lua shipped_lua ${CMAKE_CURRENT_SOURCE_DIR} ${shipped})
target_include_directories(sinter_lua SYSTEM PRIVATE ${LUA_INCLUDE_DIRS})
target_link_libraries(sinter_lua PUBLIC sinter_runtime sinter_ir PkgConfig::JANSSON
                                 PRIVATE ${LUA_ARCHIVE} ${CMAKE_DL_LIBS})

add_subdirectory(command)
add_subdirectory(module)
