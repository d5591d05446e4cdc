/* `require "sinter"` in a stock Lua 5.4. The interpreter runs the script, so the script itself names its
 * checkpoint and writes its plan. */
#include "codegen/compile.h"
#include "lua/binding.h"

typedef struct HostedScript {
    Script script; /* first, so that script_of finds this too */
    ScriptOptions options;
    Checkpoint *checkpoint;
    bool compiled;
} HostedScript;

static HostedScript *hosted_of(lua_State *lua) {
    return (HostedScript *)script_of(lua);
}

static int free_script(lua_State *lua) {
    HostedScript *hosted = lua_touserdata(lua, 1);
    json_decref(hosted->script.json);
    module_free(hosted->script.module);
    sinter_checkpoint_close(hosted->checkpoint);
    return 0;
}

static int core_use_checkpoint(lua_State *lua) {
    HostedScript *hosted = hosted_of(lua);
    if (hosted->checkpoint)
        luaL_error(lua, "a script has one checkpoint, and it is %s", checkpoint_path(hosted->checkpoint));
    raise_unless_ok(lua, sinter_checkpoint_open(luaL_checkstring(lua, 1), &hosted->checkpoint));
    hosted->options.checkpoint = hosted->checkpoint;
    return 0;
}

static int core_write_plan(lua_State *lua) {
    HostedScript *hosted = hosted_of(lua);
    const char *path = luaL_checkstring(lua, 1);
    CompileOptions options = {.checkpoint = hosted->checkpoint ? checkpoint_path(hosted->checkpoint) : NULL};
    raise_unless_ok(lua, compile_choose_targets(&options, luaL_checkstring(lua, 2)));
    if (hosted->compiled)
        luaL_error(lua, "the graph is compiled already; one plan can have several targets");
    raise_unless_ok(lua, module_verify(hosted->script.module));
    hosted->compiled = true;
    Plan *plan;
    raise_unless_ok(lua, compile(hosted->script.module, &options, &plan));
    Status status = plan_write(plan, path);
    sinter_plan_close(plan);
    raise_unless_ok(lua, status);
    return 0;
}

SINTER_API int luaopen_sinter(lua_State *lua);

int luaopen_sinter(lua_State *lua) {
    HostedScript *hosted = lua_newuserdatauv(lua, sizeof *hosted, 0);
    *hosted = (HostedScript){.script = {.options = &hosted->options, .lua = lua}};
    lua_newtable(lua);
    lua_pushcfunction(lua, free_script);
    lua_setfield(lua, -2, "__gc");
    lua_setmetatable(lua, -2);
    raise_unless_ok(lua, module_create(&hosted->script.module));
    script_attach(lua);
    luaL_setfuncs(
        lua, (luaL_Reg[]){{"use_checkpoint", core_use_checkpoint}, {"write_plan", core_write_plan}, {0}}, 0);
    script_push_shipped(lua, "sinter.hosted");
    lua_call(lua, 0, 1);
    return 1;
}
