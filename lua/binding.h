/* The parts of `sinter.core`, the C half of the Lua module. lua/meta/core.lua describes it to Lua's tools.
 *
 * Lua's errors jump over C frames, so nothing here owns memory: the module's arena or Lua does. */
#pragma once

#include "lua/script.h"

#include <lauxlib.h>

/* One run of a script. */
typedef struct Script {
    const ScriptOptions *options;
    lua_State *lua;
    Module *module;
    json_t *json;     /* a document on its way to or from Lua, held here in case an error cuts that short */
    const char *file; /* of the latest location */
} Script;

/* Replaces the userdata on top of the stack, a Script, with `sinter.core`, which from then on serves it. */
void script_attach(lua_State *lua);
Script *script_of(lua_State *lua);
/* Pushes the function that runs a shipped module such as "sinter.check", or else a message. */
void script_push_shipped(lua_State *lua, const char *name);

/* Raises a failed call's message as a Lua error. */
static inline void raise_unless_ok(lua_State *lua, Status status) {
    if (status != SINTER_OK)
        luaL_error(lua, "%s", sinter_error_message());
}

/* These add fields to the table on top of the stack. */
void open_graph_functions(lua_State *lua);
void open_extent_functions(lua_State *lua);
void open_checkpoint_functions(lua_State *lua);

/* A handle is a pointer that Lua can only pass back, as the same `kind`. */
void push_handle(lua_State *lua, const char *kind, const void *pointer);
void *check_handle(lua_State *lua, int index, const char *kind);

/* In Lua a fixed extent is an integer, and a type is {dtype = "f32", shape = {...}}. `what` is for messages.
 */
void push_extent(lua_State *lua, Extent extent);
void push_type(lua_State *lua, const TensorType *type);
Extent check_extent(lua_State *lua, int index, const char *what);
TensorType check_type(lua_State *lua, int index, const char *what);
Attributes check_attributes(lua_State *lua, int index);
