-- A checkpoint's configuration.
local check = require "sinter.check"
local core = require "sinter.core"
local files = require "sinter.files"

---A checkpoint's configuration.
---@class sinter.Checkpoint
---@field path string as it was given
---@field format "gguf"|"safetensors" a Hugging Face folder is "safetensors"
---@field architecture string? GGUF's `general.architecture`, or transformers' `model_type`
---@field metadata table a GGUF file's keys, or a folder's config.json
local Checkpoint = {}

---@param value any
---@param path string keys joined by dots
---@return any
local function follow(value, path)
  for key in path:gmatch "[^.]+" do
    if type(value) ~= "table" then
      return nil
    end
    value = value[key]
  end
  return value
end

---@param checkpoint sinter.Checkpoint
---@param key string
---@return any
local function look_up(checkpoint, key)
  local metadata = checkpoint.metadata
  local own, general
  if checkpoint.format == "gguf" then
    own, general = metadata[("%s.%s"):format(checkpoint.architecture, key)], metadata[key]
  else
    own, general = follow(metadata.text_config, key), follow(metadata, key)
  end
  if own == nil then
    return general
  end
  return own
end

---The value of the first key that the checkpoint has. A GGUF key may leave out the architecture, and a key of
---config.json may leave out `text_config`.
---@param ... string keys; in config.json, paths with dots
---@return any
function Checkpoint:find(...)
  for _, key in ipairs { ... } do
    local value = look_up(self, key)
    if value ~= nil then
      return value
    end
  end
  return nil
end

---Every key that `find` knows.
---@param checkpoint sinter.Checkpoint
---@return table<string, true>
local function known_keys(checkpoint)
  local keys, own = {}, checkpoint.format == "gguf" and tostring(checkpoint.architecture) .. "." or "text_config."
  local function add(prefix, values)
    for key, value in pairs(values) do
      local path = prefix .. key
      keys[path:sub(1, #own) == own and path:sub(#own + 1) or path] = true
      if type(value) == "table" and value[1] == nil then
        add(path .. ".", value)
      end
    end
  end
  add("", checkpoint.metadata)
  return keys
end

---As `find`, for a number that must be there. A list of equal numbers, one a layer, counts as that number.
---@param ... string
---@return any
function Checkpoint:number(...)
  local value, keys = self:find(...), table.concat({ ... }, " or ")
  if value == nil then
    local likeliest = select(self.format == "gguf" and 1 or -1, ...)
    check.fail("%s does not give %s%s", self.path, keys, check.nearest(likeliest, known_keys(self)))
  elseif type(value) == "table" and #value > 0 and math.min(table.unpack(value)) == math.max(table.unpack(value)) then
    value = value[1]
  end
  return check.value(value, "number", self.path .. ": " .. keys)
end

---Refuses a checkpoint that has the key with any value but these, or a list with any other item.
---@param key string
---@param ... any the values that the script implements
function Checkpoint:expect(key, ...)
  local allowed, value = {}, look_up(self, key)
  for _, item in ipairs { ... } do
    allowed[item] = true
  end
  for _, item in ipairs(type(value) == "table" and value[1] ~= nil and value or { value }) do
    if not allowed[item] then
      check.fail("%s has %s = %s, which this script does not implement", self.path, key, check.describe(item))
    end
  end
end

---A JSON file of a Hugging Face folder.
---@param name string
---@return table # a table, empty if there is no such file
function Checkpoint.json(_, name)
  return core.read_json(name) or {}
end

---A text file of a Hugging Face folder.
---@param name string
---@return string?
function Checkpoint:text(name)
  local path = self.path:gsub("[^/]*%.safetensors$", ".") .. "/" .. name
  local file <close> = io.open(path)
  return file and assert(files.read(path))
end

local metatable = check.class("config", Checkpoint, function(key)
  local advice = "a checkpoint has no field '%s'%s; for a key of its configuration, use config:find '%s'"
  return key ~= "architecture" and advice:format(key, check.nearest(key, Checkpoint), key)
end)
local opened ---@type sinter.Checkpoint?

return {
  ---@return sinter.Checkpoint
  open = function()
    if not opened or opened.path ~= core.checkpoint_path() then
      local format, metadata = core.checkpoint()
      local architecture = metadata["general.architecture"] or metadata.model_type
      opened = { path = core.checkpoint_path(), format = format, metadata = metadata, architecture = architecture }
    end
    return setmetatable(opened, metatable)
  end,
}
