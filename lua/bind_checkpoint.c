/* The checkpoint as Lua sees it. */
#include "lua/binding.h"

static const Checkpoint *need_checkpoint(lua_State *lua) {
    const Checkpoint *checkpoint = script_of(lua)->options->checkpoint;
    if (!checkpoint)
        luaL_error(
            lua, "the script needs a checkpoint: pass one with --weights (in a program, see use_checkpoint)");
    return checkpoint;
}

static int core_checkpoint_path(lua_State *lua) {
    lua_pushstring(lua, checkpoint_path(need_checkpoint(lua)));
    return 1;
}

static int core_checkpoint(lua_State *lua) {
    const Checkpoint *checkpoint = need_checkpoint(lua);
    lua_pushstring(lua, checkpoint_format(checkpoint));
    push_json(lua, checkpoint_metadata(checkpoint));
    return 2;
}

static int core_read_json(lua_State *lua) {
    json_t *json;
    raise_unless_ok(lua, checkpoint_read_json(need_checkpoint(lua), luaL_checkstring(lua, 1), &json));
    push_json(lua, hold_json(lua, json));
    return 1;
}

static int core_token_spelling(lua_State *lua) {
    lua_Integer id = luaL_checkinteger(lua, 1);
    Span spelling = checkpoint_string_at(need_checkpoint(lua), "tokenizer.ggml.tokens", id);
    if (spelling.data)
        lua_pushlstring(lua, spelling.data, spelling.length);
    else
        lua_pushnil(lua);
    return 1;
}

static int core_has_weight(lua_State *lua) {
    const Checkpoint *checkpoint = script_of(lua)->options->checkpoint;
    lua_pushboolean(lua, checkpoint && checkpoint_find(checkpoint, luaL_checkstring(lua, 1)));
    return 1;
}

static int core_weight_names(lua_State *lua) {
    const Checkpoint *checkpoint = need_checkpoint(lua);
    lua_newtable(lua);
    for (int i = 0; i < checkpoint_tensor_count(checkpoint); i++) {
        lua_pushstring(lua, checkpoint_tensor_at(checkpoint, i)->name);
        lua_rawseti(lua, -2, i + 1);
    }
    return 1;
}

static int core_weight_type(lua_State *lua) {
    const CheckpointTensor *tensor;
    raise_unless_ok(lua, checkpoint_require(need_checkpoint(lua), luaL_checkstring(lua, 1), &tensor));
    push_type(lua, &tensor->type);
    return 1;
}

void open_checkpoint_functions(lua_State *lua) {
    static const luaL_Reg functions[] = {
        {"read_json", core_read_json},           {"checkpoint", core_checkpoint},
        {"has_weight", core_has_weight},         {"checkpoint_path", core_checkpoint_path},
        {"weight_type", core_weight_type},       {"weight_names", core_weight_names},
        {"token_spelling", core_token_spelling}, {0}};
    luaL_setfuncs(lua, functions, 0);
}
