-- Products, norms and activations. All but the products are spelled in primitive ops, for the passes to fuse.
local check = require "sinter.check"
local shapes = require "sinter.shapes"
local trace = require "sinter.trace"

---@class sinter.Tensor
local Tensor = trace.Tensor

local F32_EPSILON = 2 ^ -23

---@param ... any weight [out, in], bias
---@return sinter.Tensor
function Tensor:linear(...)
  local weight, bias = check.arguments("linear(weight: tensor, bias?: tensor)", ...)
  local y = trace.apply("product", { self, weight })
  return bias and y + bias or y
end

---For each token, its product with each of the matrices that its ids choose. x is [T, in] or [T, k, in].
---@param ... any weights [experts, out, in], ids i32 [T, k]
---@return sinter.Tensor # [T, k, out]
function Tensor:expert_linear(...)
  local weights, ids = check.arguments("expert_linear(weights: tensor, ids: tensor)", ...)
  return trace.apply("expert_product", { self, weights, ids })
end

---@param other sinter.Tensor
---@return sinter.Tensor
function Tensor:matmul(other)
  other = trace.tensor(check.value(other, "tensor", "matmul's operand"))
  local rank, other_rank = #self.shape, #other.shape
  if rank == 0 or other_rank == 0 or self:size(-1) ~= other:size(other_rank > 1 and -2 or -1) then
    check.fail("matmul: the inner sizes of %s and %s differ", self, other)
  elseif other_rank == 1 then
    return self:linear(other:unsqueeze(0)):squeeze(-1)
  elseif other_rank == 2 then
    return self:linear(other:t())
  elseif rank == 1 then
    return self:unsqueeze(0):matmul(other):squeeze(-2)
  end
  local batch = shapes.broadcast(shapes.splice(self.shape, rank - 2, 2), shapes.splice(other.shape, other_rank - 2, 2))
    or check.fail("matmul: the leading axes of %s and %s do not broadcast", self, other)
  local x, w = self:expand(shapes.splice(self.shape, 0, rank - 2, batch)), other:t()
  return x:linear(w:reshape(shapes.pad(w.shape, #x.shape)))
end

---Over the last axis, as are the other norms.
---@param ... any weight, eps (2^-23 unless given)
---@return sinter.Tensor
function Tensor:rms_norm(...)
  local weight, eps = check.arguments("rms_norm(weight?: tensor, eps?: number)", ...)
  local y = self * (self:square():mean(-1, true) + (eps or F32_EPSILON)):rsqrt()
  return weight and y * weight or y
end

---@param ... any weight, bias, eps (1e-5 unless given)
---@return sinter.Tensor
function Tensor:layer_norm(...)
  local weight, bias, eps = check.arguments("layer_norm(weight?: tensor, bias?: tensor, eps?: number)", ...)
  local y = (self - self:mean(-1, true)):rms_norm(weight, eps or 1e-5)
  return bias and y + bias or y
end

---x / sqrt(sum(x²) + eps), as the delta-rule models define it.
---@param ... any eps (1e-6 unless given)
---@return sinter.Tensor
function Tensor:l2_norm(...)
  local eps = check.arguments("l2_norm(eps?: number)", ...)
  return self * (self:square():sum(-1, true) + (eps or 1e-6)):rsqrt()
end

---@param ... any axis (-1 unless given)
---@return sinter.Tensor
function Tensor:softmax(...)
  local axis = check.arguments("softmax(axis?: integer)", ...) or -1
  local weights = (self - self:amax(axis, true)):exp()
  return weights / weights:sum(axis, true)
end

---@param ... any axis (-1 unless given)
---@return sinter.Tensor
function Tensor:log_softmax(...)
  local axis = check.arguments("log_softmax(axis?: integer)", ...) or -1
  local shifted = self - self:amax(axis, true)
  return shifted - shifted:exp():sum(axis, true):log()
end

---@return sinter.Tensor
function Tensor:relu()
  return self:maximum(0)
end

---@return sinter.Tensor
function Tensor:silu()
  return self * self:sigmoid()
end

---@return sinter.Tensor
function Tensor:logsigmoid()
  return -(-self):softplus()
end

---@param ... any approximate: "none" unless given, or "tanh"
---@return sinter.Tensor
function Tensor:gelu(...)
  local form = check.arguments("gelu(approximate?: string)", ...) or "none"
  if form == "tanh" then
    return self * 0.5 * (((self + self:square() * self * 0.044715) * math.sqrt(2 / math.pi)):tanh() + 1)
  elseif form == "none" then
    return self * 0.5 * ((self * math.sqrt(0.5)):erf() + 1)
  end
  return check.fail("gelu: approximate must be 'none' or 'tanh', not '%s'", form)
end
