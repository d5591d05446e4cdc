-- Methods that rearrange elements.
local check = require "sinter.check"
local shapes = require "sinter.shapes"
local trace = require "sinter.trace"

---@class sinter.Tensor
local Tensor = trace.Tensor

---@class sinter.Functions
local functions = trace.functions

---@param axis integer? none gives the whole shape
---@return any # a size, or a list of them
function Tensor:size(axis)
  return axis and self.shape[shapes.axis(self.shape, axis) + 1] or shapes.from(self.shape)
end

---@return integer
function Tensor:dim()
  return #self.shape
end

---@return sinter.Size
function Tensor:numel()
  return shapes.count(self.shape)
end

---@param op "reshape"|"expand"
---@param x sinter.Tensor
---@param shape sinter.Shape
---@return sinter.Tensor
local function to_shape(op, x, shape)
  if shapes.equal(x.shape, shape) then
    return x
  elseif trace.is_quantised(x) and (op == "expand" or shape[#shape] ~= x:size(-1)) then
    x = x:float()
  end
  return trace.apply(op, { x }, { type = { dtype = x.dtype, shape = shape } })
end

---@param ... sinter.Size|sinter.Shape one size may be -1
---@return sinter.Tensor
function Tensor:reshape(...)
  return to_shape("reshape", self, shapes.infer(shapes.from(...), self.shape))
end

Tensor.view = Tensor.reshape

---@param ... any first, last
---@return sinter.Tensor
function Tensor:flatten(...)
  local first, last = check.arguments("flatten(first?: integer, last?: integer)", ...)
  local shape = shapes.pad(self.shape, 1)
  first, last = shapes.axis(shape, first or 0), shapes.axis(shape, last or -1)
  if first > last then
    check.fail("flatten: axis %d comes after axis %d", first, last)
  end
  return self:reshape(shapes.splice(shape, first, last - first + 1, { -1 }))
end

---@param axis integer
---@param sizes sinter.Shape one may be -1
---@return sinter.Tensor
function Tensor:unflatten(axis, sizes)
  return self:reshape(shapes.splice(self.shape, shapes.axis(self.shape, axis), 1, shapes.from(sizes)))
end

---@param axis integer
---@return sinter.Tensor
function Tensor:unsqueeze(axis)
  return self:reshape(shapes.splice(self.shape, shapes.axis(self.shape, axis, 1), 0, { 1 }))
end

---@param axis integer? none drops every axis of size 1
---@return sinter.Tensor
function Tensor:squeeze(axis)
  local place, shape = axis and shapes.axis(self.shape, axis) + 1, {}
  for i, size in ipairs(self.shape) do
    if size ~= 1 or place and i ~= place then
      shape[#shape + 1] = size
    end
  end
  return self:reshape(shape)
end

---@param ... sinter.Size|sinter.Shape -1 keeps an axis as it is
---@return sinter.Tensor
function Tensor:expand(...)
  local shape = shapes.from(...)
  for i, size in ipairs(shape) do
    shape[i] = size == -1 and self.shape[i - #shape + #self.shape] or size
  end
  return to_shape("expand", self, shape)
end

---@param ... integer|integer[]
---@return sinter.Tensor
function Tensor:permute(...)
  local axes, moves = check.list(...), false
  for i, axis in ipairs(axes) do
    axes[i] = shapes.axis(self.shape, axis)
    moves = moves or axes[i] ~= i - 1
  end
  return (moves or #axes ~= #self.shape) and trace.apply("permute", { self }, { axes = axes }) or self
end

---@param x sinter.Tensor
---@return integer[]
local function every_axis(x)
  local axes = {}
  for i = 1, #x.shape do
    axes[i] = i - 1
  end
  return axes
end

---@param ... any two axes; none swaps the last two
---@return sinter.Tensor
function Tensor:transpose(...)
  local a, b = check.arguments("transpose(first?: integer, second?: integer)", ...)
  a, b = shapes.axis(self.shape, a or -2), shapes.axis(self.shape, b or -1)
  local swaps_last_two = a + b == 2 * #self.shape - 3
  if swaps_last_two and self.transposed then
    return self.transposed
  end
  local axes = every_axis(self)
  axes[a + 1], axes[b + 1] = b, a
  local result = self:permute(axes)
  if swaps_last_two then
    result.transposed = self
  end
  return result
end

---@return sinter.Tensor
function Tensor:t()
  return self:transpose()
end

---@param from integer
---@param to integer
---@return sinter.Tensor
function Tensor:movedim(from, to)
  local axes = every_axis(self)
  table.insert(axes, shapes.axis(self.shape, to) + 1, (table.remove(axes, shapes.axis(self.shape, from) + 1)))
  return self:permute(axes)
end

---A negative offset counts from the end. Without a length, the slice runs to the end.
---@param ... any axis, offset, length, step
---@return sinter.Tensor
function Tensor:slice(...)
  local axis, offset, length, step =
    check.arguments("slice(axis: integer, offset: size, length?: size, step?: integer)", ...)
  local size = self:size(axis)
  step = step or 1
  if type(offset) == "number" and offset < 0 then
    offset = size + offset
  end
  length = length or step > 0 and (size - offset + step - 1) // step
  if not check.is_size(length) then
    check.fail("slice needs a length to take steps of %d along a size of %s", step, size)
  end
  local attributes = { axis = shapes.axis(self.shape, axis), offset = offset, length = length, step = step }
  return trace.apply("slice", { self }, attributes)
end

Tensor.narrow = Tensor.slice

---@param ... any axis, index
---@return sinter.Tensor
function Tensor:select(...)
  local axis, index = check.arguments("select(axis: integer, index: size)", ...)
  return self:slice(axis, index, 1):squeeze(axis)
end

---@param ... integer|integer[] axes
---@return sinter.Tensor
function Tensor:flip(...)
  local axes, x = check.list(...), self
  if #axes == 0 then
    check.fail "flip needs an axis"
  end
  for _, axis in ipairs(axes) do
    x = x:slice(axis, -1, x:size(axis), -1)
  end
  return x
end

---@param x sinter.Tensor
---@param axis integer
---@param method string
---@return integer
local function fixed_size(x, axis, method)
  local size = x:size(axis)
  return type(size) == "number" and size or check.fail("%s needs an axis of fixed size, not %s", method, size)
end

---@param ... any one size for every piece or a list of sizes, and an axis (0 unless given)
---@return sinter.Tensor ...
function Tensor:split(...)
  local sizes, axis = check.arguments("split(sizes: any, axis?: integer)", ...)
  axis = axis or 0
  if not check.is_plain_table(sizes) then
    local each, whole = check.value(sizes, "integer", "split: the size"), fixed_size(self, axis, "split")
    if each < 1 then
      check.fail("split: a size of %d is too small", each)
    end
    sizes = {}
    for offset = 0, whole - 1, each do
      sizes[#sizes + 1] = math.min(each, whole - offset)
    end
  end
  local offsets, pieces = shapes.from(0), shapes.from(sizes)
  for i, size in ipairs(pieces) do
    offsets[i + 1] = offsets[i] + size
  end
  if offsets[#offsets] ~= self:size(axis) then
    check.fail("split: the sizes %s do not add up to axis %d of %s", shapes.text(pieces), axis, self)
  end
  local parts = {}
  for i, size in ipairs(pieces) do
    parts[i] = self:slice(axis, offsets[i], size)
  end
  return table.unpack(parts)
end

---@param ... any the number of pieces, and an axis (0 unless given)
---@return sinter.Tensor ...
function Tensor:chunk(...)
  local count, axis = check.arguments("chunk(count: integer, axis?: integer)", ...)
  if count < 1 then
    check.fail("chunk: a count of %d is too small", count)
  end
  return self:split(-(-fixed_size(self, axis or 0, "chunk") // count), axis)
end

---@param ... any an axis (0 unless given)
---@return sinter.Tensor ...
function Tensor:unbind(...)
  local axis, parts = check.arguments("unbind(axis?: integer)", ...) or 0, {}
  for i = 1, fixed_size(self, axis, "unbind") do
    parts[i] = self:select(axis, i - 1)
  end
  return table.unpack(parts)
end

---@param a sinter.Tensor
---@param b sinter.Tensor
---@param axis integer
---@return sinter.Tensor
local function concat(a, b, axis)
  if a.dtype ~= b.dtype then
    local dtype = (trace.is_float(a) or trace.is_float(b)) and "f32" or "i32"
    a, b = a:cast(dtype), b:cast(dtype)
  end
  return trace.apply("concat", { a, b }, { axis = shapes.axis(a.shape, axis) })
end

---@param ... any a list of tensors, and an axis (0 unless given)
---@return sinter.Tensor
function functions.cat(...)
  local parts, axis = check.arguments("cat(tensors: table, axis?: integer)", ...)
  parts = check.list(parts)
  local whole = trace.tensor(parts[1] or check.fail "there are no tensors to join")
  for i = 2, #parts do
    whole = concat(whole, trace.tensor(parts[i]), axis or 0)
  end
  return whole
end

---@param ... any a list of tensors, and the new axis (0 unless given)
---@return sinter.Tensor
function functions.stack(...)
  local parts, axis = check.arguments("stack(tensors: table, axis?: integer)", ...)
  parts = check.list(parts)
  for i, part in ipairs(parts) do
    parts[i] = trace.tensor(part):unsqueeze(axis or 0)
  end
  return functions.cat(parts, axis)
end

---Repeats along a new axis at `place`, and merges that with `axis`, its neighbour.
---@param x sinter.Tensor
---@param count sinter.Size
---@param axis integer
---@param place integer
---@return sinter.Tensor
local function repeat_at(x, count, axis, place)
  return x:unsqueeze(place):expand(shapes.splice(x.shape, place, 0, { count })):flatten(axis, axis + 1)
end

---@param ... sinter.Size|sinter.Shape how often to repeat along each of the last axes
---@return sinter.Tensor
function Tensor:tile(...)
  local counts = shapes.pad(shapes.from(...), #self.shape)
  local x = self:reshape(shapes.pad(self.shape, #counts))
  for i, count in ipairs(counts) do
    if type(x.shape[i]) ~= "number" then -- a reshape cannot put a run-time size innermost
      local copies = {}
      for copy = 1, check.value(count, "integer", "tile: the count along a dim") do
        copies[copy] = x
      end
      x = functions.cat(copies, i - 1)
    elseif count ~= 1 then
      x = repeat_at(x, count, i - 1, i - 1)
    end
  end
  return x
end

Tensor["repeat"] = Tensor.tile

---@param ... any count, axis
---@return sinter.Tensor
function Tensor:repeat_interleave(...)
  local count, axis = check.arguments("repeat_interleave(count: integer, axis?: integer)", ...)
  local x = axis and self or self:flatten()
  axis = shapes.axis(x.shape, axis or 0)
  return repeat_at(x, count, axis, axis + 1)
end
