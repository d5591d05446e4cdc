-- A checkpoint's configuration.
local check = require "sinter.check"
local core = require "sinter.core"
local files = require "sinter.files"

---@class sinter.Checkpoint
---@field path string
---@field format "gguf"|"safetensors"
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
---@param ... string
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

---As `find`, for a number that must be there. A list of equal numbers, one a layer, counts as that number.
---@param ... string
---@return any
function Checkpoint:number(...)
  local value, keys = self:find(...), table.concat({ ... }, " or ")
  if value == nil then
    check.fail("%s does not give %s", self.path, keys)
  elseif type(value) == "table" and #value > 0 and math.min(table.unpack(value)) == math.max(table.unpack(value)) then
    value = value[1]
  end
  return check.value(value, "number", self.path .. ": " .. keys)
end

---Refuses a checkpoint that has the key with any value but these, or a list with any other item.
---@param key string
---@param ... any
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
---@return table # empty if there is no such file
function Checkpoint.json(_, name)
  return core.read_json(name) or {}
end

---A text file of a Hugging Face folder.
---@param name string
---@return string?
function Checkpoint:text(name)
  return (files.read(self.path:gsub("[^/]*%.safetensors$", ".") .. "/" .. name))
end

local metatable = { __index = check.publish(Checkpoint), __name = "checkpoint" }
local opened ---@type sinter.Checkpoint?

return {
  ---@return sinter.Checkpoint
  open = function()
    if not opened then
      local path, format, metadata = core.checkpoint()
      local architecture = metadata["general.architecture"] or metadata.model_type
      opened = { path = path, format = format, metadata = metadata, architecture = architecture }
    end
    return setmetatable(opened, metatable)
  end,
}
