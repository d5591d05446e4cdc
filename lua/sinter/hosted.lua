-- The module as a stock interpreter gets it, with two functions in the place of the command's options.
local core = require "sinter.core"

table.insert(package.searchers, 2, core.search)

local check = require "sinter.check"
local graph = require "sinter.graph"

---@type table<string, any>
local sinter = (core.search "sinter" --[[@as function]])()

---@param ... any path: string
function sinter.use_checkpoint(...)
  core.use_checkpoint(check.arguments("use_checkpoint(path: string)", ...))
end

---@param g sinter.Graph
---@param ... any path: string, and target as --target takes it
function sinter.write_plan(g, ...)
  local path, target = check.arguments("write_plan(path: string, target: string)", ...)
  graph.finish(g, path)
  core.write_plan(path, target)
end

return sinter
