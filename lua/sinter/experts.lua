-- Mixtures of experts: feed-forward layers of which a router chooses a few for each token.
local check = require "sinter.check"
local core = require "sinter.core"
local sinter = require "sinter"

local experts = {}

---In halves, so that each matrix is copied only a few times.
---@param matrix fun(index: integer): sinter.Tensor
---@param first integer
---@param count integer
---@return sinter.Tensor
local function stack(matrix, first, count)
  if count == 1 then
    return matrix(first):unsqueeze(0)
  end
  local half = count // 2
  return sinter.cat { stack(matrix, first, half), stack(matrix, first + half, count - half) }
end

---One projection of every expert. A Hugging Face folder may hold them together or apart.
---@param block sinter.Block
---@param name string
---@param count integer
---@return sinter.Tensor # [count, out, in]
local function matrices(block, name, count)
  local function matrix(index)
    return block:name(("mlp.experts.%d.%s_proj.weight"):format(index, name))
  end
  if not block.graph:has_weight(matrix(0)) then
    return block:tensor(("ffn_%s_exps.weight"):format(name), ("mlp.experts.%s_proj"):format(name))
  end
  return stack(function(index)
    return block.graph:weight(matrix(index))
  end, 0, count)
end

---@param block sinter.Block
---@param count integer
---@return fun(x: sinter.Tensor, ids: sinter.Tensor): sinter.Tensor, sinter.Tensor
local function gate_and_up(block, count)
  if block.graph:has_weight(block:name("ffn_gate_up_exps.weight", "mlp.experts.gate_up_proj")) then
    local both = matrices(block, "gate_up", count)
    return function(x, ids)
      return x:expert_linear(both, ids):chunk(2, -1)
    end
  end
  local gates, ups = matrices(block, "gate", count), matrices(block, "up", count)
  return function(x, ids)
    return x:expert_linear(gates, ids), x:expert_linear(ups, ids)
  end
end

---The most likely experts under a softmax of the scores.
---@param ... any scores [T, experts], how many to choose, and normalise (true unless given): whether shares sum to 1
---@return sinter.Tensor shares [T, chosen]
---@return sinter.Tensor ids
function experts.route(...)
  local scores, chosen, normalise = check.arguments("route(scores: tensor, chosen: integer, normalise?: boolean)", ...)
  local best, ids = scores:top_k(chosen)
  return normalise == false and scores:softmax():gather(-1, ids) or best:softmax(), ids
end

---@param block sinter.Block
---@return boolean
function experts.present(block)
  return block.graph:has_weight(block:name("ffn_gate_inp.weight", "mlp.gate.weight"))
end

---Routed SwiGLU experts, under their usual names.
---@param block sinter.Block
---@param chosen integer
---@param normalise boolean?
---@return sinter.Layer
function experts.routed(block, chosen, normalise)
  local router = block:parameters("ffn_gate_inp", "mlp.gate")
  local expand, downs = gate_and_up(block, router:size(0)), matrices(block, "down", router:size(0))
  return core.keep_caller(function(x)
    local shares, ids = experts.route(x:linear(router), chosen, normalise)
    local gate, up = expand(x, ids)
    -- The last product is linear, so the shares can go where the tensor is narrowest.
    return (gate:silu() * up * shares:unsqueeze(-1)):expert_linear(downs, ids):sum(1)
  end)
end

---The expert that takes every token, behind a gate of its own.
---@param block sinter.Block
---@return sinter.Layer
function experts.shared(block)
  local expert = block:swiglu("_shexp", "shared_expert.")
  local gate = block:parameters("ffn_gate_inp_shexp", "mlp.shared_expert_gate"):reshape(1, -1)
  return core.keep_caller(function(x)
    return expert(x) * x:linear(gate):sigmoid()
  end)
end

return check.publish(experts)
