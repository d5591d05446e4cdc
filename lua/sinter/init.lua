-- The `sinter` module. docs/lua.md is its manual.
local check = require "sinter.check"
local core = require "sinter.core"
local trace = require "sinter.trace"

require "sinter.elementwise"
require "sinter.views"
require "sinter.reductions"
require "sinter.indexing"
require "sinter.creation"
require "sinter.nn"
require "sinter.sequence"

---@class sinter.Functions
local sinter = trace.functions

sinter.graph = require("sinter.graph").create
check.publish(sinter)

-- Each method reads a state that it is called on, and is also a function: sinter.exp(x).
for name, method in pairs(trace.Tensor) do
  if type(method) == "function" then
    trace.Tensor[name] = core.keep_caller(function(x, ...)
      if not trace.is_tensor(x) then
        check.fail("call it with a colon: x:%s(...)", name)
      end
      return method(trace.tensor(x), ...)
    end)
    sinter[name] = sinter[name] or core.keep_caller(function(x, ...)
      return method(trace.tensor(x), ...)
    end)
  end
end

return sinter
