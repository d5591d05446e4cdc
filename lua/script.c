/* Starts Lua, offers it `sinter.core`, and hands over to lua/sinter/loader.lua. */
#include "ir/embedded.h"
#include "lua/binding.h"

#include <lualib.h>

extern const EmbeddedFile shipped_lua[];

static int core_shipped(lua_State *lua) {
    const EmbeddedFile *file = embedded_find(shipped_lua, luaL_checkstring(lua, 1));
    if (file)
        lua_pushlstring(lua, file->start, embedded_size(file));
    return file != NULL;
}

static int open_core(lua_State *lua) {
    const ScriptOptions *options = script_of(lua)->options;
    lua_newtable(lua);
    open_graph_functions(lua);
    open_extent_functions(lua);
    open_checkpoint_functions(lua);
    lua_pushcfunction(lua, core_shipped);
    lua_setfield(lua, -2, "shipped");
    lua_pushboolean(lua, options->full_precision);
    lua_setfield(lua, -2, "full_precision");
    lua_newtable(lua);
    for (int i = 0; i < options->setting_count; i++) {
        lua_pushstring(lua, options->settings[i]);
        lua_rawseti(lua, -2, i + 1);
    }
    lua_setfield(lua, -2, "settings");
    return 1;
}

static int run_loader(lua_State *lua) {
    luaL_openlibs(lua);
    luaL_requiref(lua, "sinter.core", open_core, false);
    const EmbeddedFile *loader = embedded_find(shipped_lua, "sinter/loader.lua");
    if (luaL_loadbuffer(lua, loader->start, embedded_size(loader), "@sinter/loader.lua") != LUA_OK)
        return lua_error(lua);
    lua_pushstring(lua, script_of(lua)->options->path);
    lua_call(lua, 1, 0);
    return 0;
}

static Status run_script(void *argument) {
    Script *script = argument;
    TRY(module_create(&script->module));
    *(Script **)lua_getextraspace(script->lua) = script;
    lua_pushcfunction(script->lua, run_loader);
    int outcome = lua_pcall(script->lua, 0, 0, 0);
    if (outcome != LUA_OK)
        return FAIL(outcome == LUA_ERRMEM ? SINTER_NO_MEMORY : SINTER_INVALID, "%s",
                    lua_tostring(script->lua, -1));
    return module_verify(script->module);
}

Status script_load(const ScriptOptions *options, Module **out_module) {
    Script script = {.options = options, .lua = luaL_newstate()};
    if (!script.lua)
        return FAIL(SINTER_NO_MEMORY, "not enough memory to start Lua");
    Status status = arena_guard(run_script, &script);
    lua_close(script.lua);
    json_decref(script.json);
    if (status == SINTER_OK)
        *out_module = script.module;
    else
        module_free(script.module);
    return status;
}
