-- Paths and text files.
local files = {}

---@param path string
---@return string
function files.name(path)
  return path:match "[^/]*$"
end

---@param path string
---@return string # empty, or ending in a slash
function files.folder(path)
  return path:match "^.*/" or ""
end

---Reads UTF-8 text, less any byte-order mark.
---@param path string
---@return string? text
---@return string? problem
function files.read(path)
  local file <close>, problem = io.open(path, "rb")
  if not file then
    return nil, problem
  end
  local text, cause = file:read "a"
  if not text then
    return nil, path .. ": " .. cause
  elseif text:find "^\xff\xfe" or text:find "^\xfe\xff" then
    return nil, path .. ": the file is UTF-16; save it as UTF-8"
  end
  return (text:gsub("^\xef\xbb\xbf", ""))
end

return files
