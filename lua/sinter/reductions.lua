-- Reductions, scans and selection.
local check = require "sinter.check"
local shapes = require "sinter.shapes"
local trace = require "sinter.trace"

---@class sinter.Tensor
local Tensor = trace.Tensor

---@param x sinter.Tensor
---@param axes integer|integer[]|nil nil means all
---@return integer[] # from 0, innermost first
local function axis_list(x, axes)
  local chosen, list = {}, {}
  for _, axis in ipairs(axes and check.list(axes) or {}) do
    chosen[shapes.axis(x.shape, axis)] = true
  end
  for axis = #x.shape - 1, 0, -1 do
    if chosen[axis] or not axes then
      list[#list + 1] = axis
    end
  end
  return list
end

---@param op string
---@param x sinter.Tensor
---@param ... any axis, keepdim
---@return sinter.Tensor
local function reduce(op, x, ...)
  local axes, keepdim = check.arguments(op .. "(axis?: axes, keepdim?: boolean)", ...)
  local shape = x.shape
  for _, axis in ipairs(axis_list(x, axes)) do
    x, shape = trace.apply(op, { x }, { axis = axis }), shapes.splice(shape, axis, 1)
  end
  return keepdim and x or x:reshape(shape)
end

---@param ... any axis, keepdim
---@return sinter.Tensor
function Tensor:sum(...)
  return reduce("sum", self, ...)
end

---@param ... any axis, keepdim
---@return sinter.Tensor
function Tensor:amax(...)
  return reduce("amax", self, ...)
end

---@param ... any axis, keepdim
---@return sinter.Tensor
function Tensor:amin(...)
  return reduce("amin", self, ...)
end

---How many elements a reduction takes in.
---@param x sinter.Tensor
---@param axes integer|integer[]|nil
---@return any # a number, or a tensor if it depends on the run
local function reduced_count(x, axes)
  local count = 1 ---@type integer|sinter.Tensor
  for _, axis in ipairs(axis_list(x, axes)) do
    local size = x:size(axis)
    count = count * (type(size) == "number" and size or trace.tensor(size):float())
  end
  return count
end

---@param ... any axis, keepdim
---@return sinter.Tensor
function Tensor:mean(...)
  local axes, keepdim = check.arguments("mean(axis?: axes, keepdim?: boolean)", ...)
  return self:sum(axes, keepdim) / reduced_count(self, axes)
end

---@param ... any axis, keepdim, correction (1 unless given)
---@return sinter.Tensor
function Tensor:var(...)
  local axes, keepdim, correction = check.arguments("var(axis?: axes, keepdim?: boolean, correction?: number)", ...)
  return (self - self:mean(axes, true)):square():sum(axes, keepdim) / (reduced_count(self, axes) - (correction or 1))
end

---@param ... any as for `var`
---@return sinter.Tensor
function Tensor:std(...)
  return self:var(...):sqrt()
end

---Applies an op of the last axis to any axis.
---@param op string
---@param x sinter.Tensor
---@param axis integer?
---@param attributes table?
---@return sinter.Tensor ...
local function along(op, x, axis, attributes)
  local results = { trace.apply(op, { x:movedim(axis or -1, -1) }, attributes) }
  for i, result in ipairs(results) do
    results[i] = result:movedim(-1, axis or -1)
  end
  return table.unpack(results)
end

---@param ... any axis (-1 unless given)
---@return sinter.Tensor
function Tensor:cumsum(...)
  return along("cumsum", self, check.arguments("cumsum(axis?: integer)", ...))
end

---@param ... any axis (-1 unless given), descending
---@return sinter.Tensor
function Tensor:argsort(...)
  local axis, descending = check.arguments("argsort(axis?: integer, descending?: boolean)", ...)
  return along("argsort", self, axis, { descending = descending })
end

---@param ... any axis (-1 unless given), descending
---@return sinter.Tensor values
---@return sinter.Tensor indices
function Tensor:sort(...)
  local axis, descending = check.arguments("sort(axis?: integer, descending?: boolean)", ...)
  local indices = self:argsort(axis, descending)
  return self:gather(axis or -1, indices), indices
end

---@param ... any k, axis (-1 unless given), largest and sorted (true unless given)
---@return sinter.Tensor values
---@return sinter.Tensor indices
function Tensor:top_k(...)
  local k, axis, largest, sorted =
    check.arguments("top_k(k: integer, axis?: integer, largest?: boolean, sorted?: boolean)", ...)
  local values, indices =
    along("top_k", self, axis, { count = k, descending = largest ~= false, unsorted = sorted == false })
  return values, indices
end

Tensor.topk = Tensor.top_k

---@param name string
---@param largest boolean
---@param x sinter.Tensor
---@param ... any axis, keepdim
---@return sinter.Tensor value
---@return sinter.Tensor index
local function extreme(name, largest, x, ...)
  local axis, keepdim = check.arguments(name .. "(axis?: integer, keepdim?: boolean)", ...)
  local value, index = (axis and x or x:flatten()):top_k(1, axis, largest)
  local shape = keepdim and shapes.pad(value.shape, #x.shape) or value:squeeze(axis).shape
  return value:reshape(shape), index:reshape(shape)
end

---@param ... any axis (none searches the flattened tensor), keepdim
---@return sinter.Tensor
function Tensor:argmax(...)
  return (select(2, extreme("argmax", true, self, ...)))
end

---@param ... any axis (none searches the flattened tensor), keepdim
---@return sinter.Tensor
function Tensor:argmin(...)
  return (select(2, extreme("argmin", false, self, ...)))
end

---As in PyTorch: of two tensors, of all elements, or along an axis with the indices.
---@param name "max"|"min"
---@param of_two "maximum"|"minimum"
---@param of_all "amax"|"amin"
---@return fun(x: sinter.Tensor, ...: any): sinter.Tensor, sinter.Tensor? # takes a tensor; or axis, keepdim
local function max_or_min(name, of_two, of_all)
  return function(x, ...)
    if trace.is_tensor((...)) then
      return Tensor[of_two](x, ...)
    elseif ... == nil then
      return reduce(of_all, x)
    end
    return extreme(name, name == "max", x, ...)
  end
end

Tensor.max = max_or_min("max", "maximum", "amax")
Tensor.min = max_or_min("min", "minimum", "amin")
