-- An associative memory on the gated delta rule: it stores pairs of a key and a number, then recalls the
-- numbers by their keys. It needs no checkpoint and no input:
--   sinter compile examples/memory.lua -o memory.plan
--   sinter run memory.plan
local sinter = require "sinter"

local SLOTS, SIZE = 16, 16 -- the numbers run from 0 to SLOTS - 1, and keys have SIZE channels

local g = sinter.graph()
local memory = g:state("memory", "f32", { 1, SIZE, SLOTS })

---Cosine waves of different frequencies, which are orthogonal, so that one pair does not disturb another.
---@param keys sinter.Tensor i32 [T]
---@return sinter.Tensor # [T, 1, SIZE]: one head
local function embed(keys)
  local phases = (sinter.arange(SIZE) + 0.5) * (math.pi / SIZE)
  return (keys:reshape(-1, 1, 1) * phases):cos():l2_norm()
end

---@param keys sinter.Tensor i32 [T]
---@param numbers sinter.Tensor i32 [T]
local function store(keys, numbers)
  local k, count = embed(keys), keys:size(0)
  local v = numbers:reshape(-1, 1, 1):eq(sinter.arange(SLOTS)):float()
  -- With no decay and a full step, the rule replaces whatever the key held.
  local decay, beta = sinter.zeros { count, 1 }, sinter.ones { count, 1 }
  local _, updated = sinter.gated_delta_net { q = k, k = k, v = v, g = decay, beta = beta, state = memory }
  memory:write(updated)
end

---@param keys sinter.Tensor i32 [T]
---@return sinter.Tensor # i32 [T]
local function recall(keys)
  return embed(keys):squeeze(1):matmul(memory:squeeze(0)):argmax(-1)
end

g:entry("demo", function()
  -- Key 3 is stored twice, and keeps its later number.
  store(sinter.tensor { 1, 2, 3, 4, 5, 3 }, sinter.tensor { 10, 7, 2, 15, 4, 9 })
  local keys = sinter.tensor { 5, 4, 3, 2, 1 }
  return { keys = keys, recalled = recall(keys) } -- 4, 15, 9, 7, 10
end)

return g
