-- Tensors made from numbers.
local check = require "sinter.check"
local shapes = require "sinter.shapes"
local trace = require "sinter.trace"

---@class sinter.Tensor
local Tensor = trace.Tensor

---@class sinter.Functions
local functions = trace.functions

---@param ... any shape, value, dtype (the value's unless given)
---@return sinter.Tensor
function functions.full(...)
  local shape, value, dtype = check.arguments("full(shape: table, value: any, dtype?: string)", ...)
  return trace.constant(value, dtype, shapes.from(shape))
end

---@param ... any shape, dtype ("f32" unless given)
---@return sinter.Tensor
function functions.zeros(...)
  local shape, dtype = check.arguments("zeros(shape: table, dtype?: string)", ...)
  return functions.full(shape, 0.0, dtype)
end

---@param ... any shape, dtype ("f32" unless given)
---@return sinter.Tensor
function functions.ones(...)
  local shape, dtype = check.arguments("ones(shape: table, dtype?: string)", ...)
  return functions.full(shape, 1.0, dtype)
end

---Integers give i32, and any float gives f32.
---@param ... any stop; or start, stop, step
---@return sinter.Tensor
function functions.arange(...)
  local start, stop, step = check.arguments("arange(start: any, stop?: any, step?: number)", ...)
  if not stop then
    start, stop = 0, start
  end
  step = step or 1
  local span = stop - start
  local length = type(span) == "number" and step ~= 0 and math.ceil(span / step) or step == 1 and span
  if not check.is_size(length) or type(length) == "number" and length < 1 then
    check.fail("arange cannot count from %s to %s in steps of %s", start, stop, step)
  end
  local x = trace.apply("iota", {}, { length = length })
  x = step == 1 and x or x * step
  x = start == 0 and x or x + start
  return (math.type(span) == "float" or math.type(step) == "float") and x:float() or x
end

---@param size sinter.Size
---@return sinter.Tensor
function functions.eye(size)
  local indices = functions.arange(size)
  return indices:unsqueeze(1):eq(indices):float()
end

---Lists the numbers of nested lists in row-major order.
---@param item any
---@param shape integer[]
---@param axis integer
---@param out_numbers number[]
local function flatten(item, shape, axis, out_numbers)
  if axis == #shape then
    out_numbers[#out_numbers + 1] = check.value(item, "number", "tensor: an element")
  elseif not check.is_plain_table(item) or #item ~= shape[axis + 1] then
    check.fail("tensor: every list along axis %d must have %d items", axis, shape[axis + 1])
  else
    for _, inner in ipairs(check.list(item)) do
      flatten(inner, shape, axis + 1, out_numbers)
    end
  end
end

---A literal. Unless told, it is i32 if every number is written as an integer, and otherwise f32.
---@param ... any a number or nested lists of numbers, dtype
---@return sinter.Tensor
function functions.tensor(...)
  local data, dtype = check.arguments("tensor(data: any, dtype?: string)", ...)
  local shape, numbers, first = {}, {}, data
  while check.is_plain_table(first) do
    shape[#shape + 1], first = #first, first[1]
  end
  flatten(data, shape, 0, numbers)
  local stored = (dtype == nil or dtype == "i32") and "i32" or "f32"
  for _, number in ipairs(numbers) do
    stored = math.type(number) == "integer" and stored or "f32"
  end
  local bytes = {}
  for i, number in ipairs(numbers) do
    if stored == "i32" and (number < -2 ^ 31 or number >= 2 ^ 31) then
      check.fail("tensor: %d does not fit in i32", number)
    end
    bytes[i] = string.pack(stored == "i32" and "<i4" or "<f", number)
  end
  local literal = trace.apply("literal", {}, { type = { dtype = stored, shape = shape }, data = table.concat(bytes) })
  return literal:cast(dtype or stored)
end

---How far above the main diagonal each element of a matrix lies.
---@param x sinter.Tensor
---@return sinter.Tensor
local function diagonals(x)
  return functions.arange(x:size(-1)) - functions.arange(x:size(-2)):unsqueeze(1)
end

---@param ... any diagonal (0 unless given)
---@return sinter.Tensor
function Tensor:tril(...)
  return self:where(diagonals(self):le(check.arguments("tril(diagonal?: integer)", ...) or 0), 0)
end

---@param ... any diagonal (0 unless given)
---@return sinter.Tensor
function Tensor:triu(...)
  return self:where(diagonals(self):ge(check.arguments("triu(diagonal?: integer)", ...) or 0), 0)
end
