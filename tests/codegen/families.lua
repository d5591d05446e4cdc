-- One entry for each range of widths, so that every family of kernels is needed.
local sinter = require "sinter"

local g = sinter.graph { precision = "reduced" }
local w, experts = g:weight "blk.0.ssm_out.weight", g:weight "blk.0.ffn_up_exps.weight"
local memory = g:state("memory", "f32", { 4, 128, 128 })
local keys, values = g:cache("keys", { 4, 128 }), g:cache("values", { 4, 128 })

for _, width in ipairs { 1, 40, 256, 1024 } do
  local T = g:dim("T" .. width, width, width)
  g:entry("width" .. width, { tokens = T }, function()
    local x, gate = g:input("x", "f32", { T, 4, 128 }), g:input("gate", "f32", { T, 4 })
    local y, state = sinter.gated_delta_net { q = x, k = x, v = x, g = gate, beta = gate, state = memory }
    memory:write(state)
    y = sinter.attention { q = y, k = keys:append(x), v = values:append(x), causal = true }
    y = y:flatten(1):linear(w)
    local _, ids = gate:top_k(2)
    return { y = y:expert_linear(experts, ids), order = y:argsort(), sums = y:softmax():cumsum(-1) }
  end)
end

return g
