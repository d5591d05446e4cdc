-- A delta rule with a closed form: after t tokens of 1, every output is 1 - (1 - beta)^t.
local sinter = require "sinter"

local g = sinter.graph()
local beta = g:option("beta", 0.5)
local memory = g:state("memory", "f32", { 1, 128, 128 })

local function add_entry(name, options)
  g:entry(name, options, function()
    local T = options.tokens
    local key = sinter.arange(128):eq(0):float():expand { T, 1, 128 }
    local v = g:input("v", "f32", { T }):reshape(T, 1, 1):expand { T, 1, 128 }
    local zeros = sinter.zeros { T, 1 }
    local y, new_memory =
      sinter.gated_delta_net { q = key, k = key, v = v, g = zeros, beta = zeros + beta, state = memory, scale = 1 }
    memory:write(new_memory)
    return { y = y }
  end)
end

add_entry("step", { tokens = g:dim("T", 1, g:option("tokens", 16)) })
add_entry("verify", { tokens = g:dim("drafts", 1, 4), tentative = true })
return g
