-- Reading and writing at indices that the run computes. An index out of range fails the run.
local check = require "sinter.check"
local shapes = require "sinter.shapes"
local trace = require "sinter.trace"

---@class sinter.Tensor
local Tensor = trace.Tensor

---A table [B..., R, C...] and ids [B..., I...] give [B..., I..., C...], where `axis` is R's.
---@param ... any ids, axis (0 unless given)
---@return sinter.Tensor
function Tensor:get_rows(...)
  local ids, axis = check.arguments("get_rows(ids: any, axis?: integer)", ...)
  axis = shapes.axis(self.shape, axis or 0)
  local splits_blocks = trace.is_quantised(self) and axis == #self.shape - 1
  return trace.apply("get_rows", { splits_blocks and self:float() or self, ids }, { axis = axis })
end

---@param name string
---@param accumulate boolean
---@param x sinter.Tensor
---@param ... any ids, rows, axis
---@return sinter.Tensor
local function write_rows(name, accumulate, x, ...)
  local ids, rows, axis = check.arguments(name .. "(ids: any, rows: any, axis?: integer)", ...)
  ids, axis = trace.tensor(ids), shapes.axis(x.shape, axis or 0)
  rows = trace.tensor(rows):expand(shapes.splice(x.shape, 0, axis + 1, ids.shape))
  if not (trace.is_float(x) and trace.is_float(rows)) then
    rows = rows:cast(trace.is_float(x) and "f32" or x.dtype)
  end
  return trace.apply("set_rows", { x, ids, rows }, { axis = axis, accumulate = accumulate })
end

---The table with rows replaced, which broadcast to the shape that `get_rows` gives. The last of equal ids wins.
---@param ... any ids, rows, axis (0 unless given)
---@return sinter.Tensor
function Tensor:set_rows(...)
  return write_rows("set_rows", false, self, ...)
end

---The table with rows added to it, in the order of the ids: the gradient of `get_rows`.
---@param ... any ids, rows, axis (0 unless given)
---@return sinter.Tensor
function Tensor:add_rows(...)
  return write_rows("add_rows", true, self, ...)
end

---@param ... any axis, indices
---@return sinter.Tensor
function Tensor:gather(...)
  local axis, indices = check.arguments("gather(axis: integer, indices: tensor)", ...)
  return trace.apply("gather", { self, indices }, { axis = shapes.axis(self.shape, axis) })
end

---@param ... any axis, a vector of indices
---@return sinter.Tensor
function Tensor:index_select(...)
  local axis, indices = check.arguments("index_select(axis: integer, indices: tensor)", ...)
  return self:movedim(axis, 0):get_rows(indices:flatten()):movedim(0, axis)
end

---Writes along an axis by moving that axis to where `set_rows` wants it.
---@param name string
---@param accumulate boolean
---@param place 0|-1 first for a vector of indices, and last for an index to each element
---@return fun(x: sinter.Tensor, ...: any): sinter.Tensor # takes axis, indices, source
local function writer(name, accumulate, place)
  return function(x, ...)
    local axis, indices, source = check.arguments(name .. "(axis: integer, indices: tensor, source: any)", ...)
    indices = place == 0 and indices:flatten() or indices:movedim(axis, place)
    source = trace.is_tensor(source) and source:movedim(axis, place) or source
    return write_rows(name, accumulate, x:movedim(axis, place), indices, source, place):movedim(place, axis)
  end
end

Tensor.index_copy = writer("index_copy", false, 0)
Tensor.index_add = writer("index_add", true, 0)
Tensor.scatter = writer("scatter", false, -1)
Tensor.scatter_add = writer("scatter_add", true, -1)
