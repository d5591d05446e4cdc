pkg_check_modules(LUA REQUIRED lua5.4)
find_library(LUA_ARCHIVE liblua5.4.a HINTS ${LUA_LIBRARY_DIRS} REQUIRED)

file(GLOB shipped CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} sinter/*.lua models/*.lua)
add_custom_command(
  OUTPUT shipped.c
  COMMAND ${CMAKE_COMMAND} "-DFILES=${shipped}" -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/shipped.c -P embed.cmake
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS embed.cmake ${shipped}
  COMMENT "Embedding the shipped Lua files"
  VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(sinter_lua STATIC ${sources} shipped.c)
target_include_directories(sinter_lua SYSTEM PRIVATE ${LUA_INCLUDE_DIRS})
target_link_libraries(sinter_lua PUBLIC sinter_runtime sinter_ir PkgConfig::JANSSON
                                 PRIVATE ${LUA_ARCHIVE} ${CMAKE_DL_LIBS})
