-- Checks of what a script passes in. The loader puts the script's line before each message.
local core = require "sinter.core"

local check = {}

---@param format string
---@param ... any
---@return any # never returns
function check.fail(format, ...)
  error(format:format(...), 0)
end

---@param value any
---@return boolean
function check.is_plain_table(value)
  return type(value) == "table" and getmetatable(value) == nil
end

---@param value any
---@return boolean
function check.is_integer(value)
  return type(value) == "number" and math.tointeger(value) ~= nil
end

---@param value any
---@return boolean
function check.is_size(value)
  return check.is_integer(value) or getmetatable(value) == core.Extent
end

---@param map table<string, any>
---@return string[]
function check.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

---A value as a message shows it.
---@param value any
---@return string
function check.describe(value)
  if type(value) == "string" then
    return "'" .. value .. "'"
  end
  return (check.is_plain_table(value) or type(value) == "function") and "a " .. type(value) or tostring(value)
end

---@param name string
---@return fun(value: any): boolean
local function has_type(name)
  return function(value)
    return type(value) == name
  end
end

---@type table<string, { [1]: string, [2]: fun(value: any): boolean }>
local kinds = {
  boolean = { "true or false", has_type "boolean" },
  number = { "a number", has_type "number" },
  string = { "a string", has_type "string" },
  ["function"] = { "a function", has_type "function" },
  table = { "a table", check.is_plain_table },
  integer = { "an integer", check.is_integer },
  size = { "an integer or a dim", check.is_size },
  axes = {
    "an axis or a list of axes",
    function(value)
      return check.is_integer(value) or check.is_plain_table(value)
    end,
  },
  tensor = {
    "a tensor",
    function(value)
      return type(value) == "table" and value.is_tensor
    end,
  },
  any = {
    "given",
    function(value)
      return value ~= nil
    end,
  },
}

---@param value any
---@param kind string a key of `kinds`
---@param what string
---@return any # the value; as an integer if the kind wants one, since `/` gives floats
function check.value(value, kind, what)
  local expectation, holds = table.unpack(kinds[kind])
  if not holds(value) then
    check.fail("%s must be %s, not %s", what, expectation, check.describe(value))
  end
  return kind ~= "number" and kind ~= "any" and type(value) == "number" and math.tointeger(value) or value
end

---@class sinter.Signature
---@field name string
---@field names string[]
---@field places table<string, integer>
---@field [integer] { kind: string, optional: boolean, label: string }

---@type table<string, sinter.Signature>
local signatures = {}

---@param text string
---@return sinter.Signature
local function parse_signature(text)
  local signature = { name = text:match "^[%w_]+", names = {}, places = {} }
  for name, mark, kind in text:gmatch "([%w_]+)(%??): (%w+)" do
    table.insert(signature, { kind = kind, optional = mark == "?", label = signature.name .. ": " .. name })
    signature.names[#signature], signature.places[name] = name, #signature
  end
  signature.places.dim = signature.places.axis -- PyTorch's word
  signatures[text] = signature
  return signature
end

---Moves a last argument that holds options to their places among the others.
---@param signature sinter.Signature
---@param values table
local function spread_options(signature, values)
  local options, parameter = values[values.n], signature[values.n]
  if not check.is_plain_table(options) or #options > 0 then
    return
  elseif parameter and parameter.kind == "table" and not signature.places[next(options)] then
    return
  end
  values[values.n], values.n = nil, values.n - 1
  for key, value in pairs(options) do
    local place = signature.places[key]
    if not place then
      check.fail("%s has no option '%s'; it takes %s", signature.name, key, table.concat(signature.names, ", "))
    elseif values[place] ~= nil then
      check.fail("%s is given twice", signature[place].label)
    end
    values[place] = value
  end
end

---Binds arguments as Python does: first by position, and then by name from a last table of options.
---@param text string such as "top_k(k: integer, axis?: integer)"
---@param ... any
---@return any ... one value for each parameter
function check.arguments(text, ...)
  local signature, values = signatures[text] or parse_signature(text), table.pack(...)
  spread_options(signature, values)
  if values.n > #signature then
    check.fail("%s got too many arguments; it takes %s", signature.name, table.concat(signature.names, ", "))
  end
  for place, parameter in ipairs(signature) do
    if values[place] ~= nil or not parameter.optional then
      values[place] = check.value(values[place], parameter.kind, parameter.label)
    end
  end
  return table.unpack(values, 1, #signature)
end

---Takes both `f(1, 2)` and `f {1, 2}`.
---@param ... any
---@return any[] # a copy
function check.list(...)
  local items = select("#", ...) == 1 and check.is_plain_table(...) and ... or table.pack(...)
  local list = table.move(items, 1, items.n or #items, 1, {})
  for key in pairs(items) do
    if key ~= "n" and list[key] == nil then
      check.fail("expected a list, but it has the key '%s'", key)
    end
  end
  for i = 1, items.n or #items do
    check.value(list[i], "any", ("item %d of the list"):format(i))
  end
  return list
end

---Makes each function of a table one that scripts may call: see `keep_caller`.
---@generic T: table
---@param functions T
---@return T
function check.publish(functions)
  for name, value in pairs(functions) do
    if type(value) == "function" then
      functions[name] = core.keep_caller(value)
    end
  end
  return functions
end

return check
