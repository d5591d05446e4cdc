-- Layers for model scripts, and weights by their names in either file format.
local check = require "sinter.check"
local core = require "sinter.core"
local shapes = require "sinter.shapes"
local sinter = require "sinter"
local trace = require "sinter.trace"

---@alias sinter.Layer fun(x: sinter.Tensor): sinter.Tensor
---@alias sinter.Rotation { cos: sinter.Tensor, sin: sinter.Tensor }

---A part of a checkpoint, such as one layer. Its methods take each name twice: GGUF's, then Hugging Face's.
---@class sinter.Block
---@field graph sinter.Graph
---@field prefix string
local Block = {}
local metatable = {}

local layers = {}

---A part of the checkpoint, by the prefix of its weights' names.
---@param g sinter.Graph
---@param gguf string? the prefix of the block's weights in a GGUF file
---@param hugging_face string? and in safetensors files
---@return sinter.Block
function layers.block(g, gguf, hugging_face)
  if type(g) ~= "table" then
    check.fail("block takes the graph first, not %s", check.describe(g))
  end
  local prefix = g:checkpoint().format == "gguf" and gguf or hugging_face or gguf
  return setmetatable({ graph = g, prefix = prefix or "" }, metatable)
end

---A weight's whole name in this checkpoint.
---@param gguf string
---@param hugging_face string? the same unless given
---@return string
function Block:name(gguf, hugging_face)
  return self.prefix .. layers.block(self.graph, gguf, hugging_face).prefix
end

---The weight of that name.
---@param gguf string
---@param hugging_face string?
---@return sinter.Tensor
function Block:tensor(gguf, hugging_face)
  return self.graph:weight(self:name(gguf, hugging_face))
end

---NAME.weight, and NAME.bias if the checkpoint has it.
---@param gguf string
---@param hugging_face string?
---@return sinter.Tensor weight
---@return sinter.Tensor? bias
function Block:parameters(gguf, hugging_face)
  local g, name = self.graph, self:name(gguf, hugging_face)
  return g:weight(name .. ".weight"), g:has_weight(name .. ".bias") and g:weight(name .. ".bias") or nil
end

---The projection by those parameters.
---@param gguf string
---@param hugging_face string?
---@return sinter.Layer
function Block:linear(gguf, hugging_face)
  return layers.linear(self:parameters(gguf, hugging_face))
end

---Where a Hugging Face folder keeps the block's feed-forward layer.
---@return string
function Block:mlp_prefix()
  local other = "block_sparse_moe."
  local has = self.graph:has_weight(self:name(other .. "gate.weight"))
    or self.graph:has_weight(self:name(other .. "up_proj.weight"))
  return has and other or "mlp."
end

---The feed-forward layer of Llama and its descendants, under its usual names.
---@param gguf_suffix string? for another such layer, as in ffn_up_shexp
---@param hugging_face_prefix string? as in mlp.shared_expert.up_proj
---@return sinter.Layer
function Block:swiglu(gguf_suffix, hugging_face_prefix)
  local prefix = self:mlp_prefix() .. (hugging_face_prefix or "")
  local function projection(name)
    return self:linear("ffn_" .. name .. (gguf_suffix or ""), prefix .. name .. "_proj")
  end
  local gate_proj, up_proj, down_proj = projection "gate", projection "up", projection "down"
  return core.keep_caller(function(x)
    return down_proj(gate_proj(x):silu() * up_proj(x))
  end)
end

---An f32 state of the block's own.
---@param name string
---@param shape sinter.Shape
---@return sinter.State
function Block:state(name, shape)
  return self.graph:state(self.prefix .. name, "f32", shape)
end

---Appends to a cache of the block's own.
---@param name string
---@param x sinter.Tensor [T, heads, size]
---@return sinter.Tensor # the history, for attention
function Block:history(name, x)
  return self.graph:cache(self.prefix .. name, { x:size(-2), x:size(-1) }):append(x)
end

---Causal attention over the sequence so far, with caches of its own. q, k and v are [T, heads, size]. A mask, such as a
---bias by distance, broadcasts to [heads, T, P] for any P that covers the sequence.
---@param ... any scale, window
---@return fun(q: sinter.Tensor, k: sinter.Tensor, v: sinter.Tensor, mask: sinter.Tensor?): sinter.Tensor
function Block:cached_attention(...)
  local scale, window = check.arguments("cached_attention(scale?: number, window?: integer)", ...)
  return core.keep_caller(function(q, k, v, mask)
    k, v = self:history("keys", k), self:history("values", v)
    return sinter.attention { q = q, k = k, v = v, causal = true, scale = scale, window = window, mask = mask }
  end)
end

---Attention over what an earlier entry kept, in states of its own, as a decoder attends to its encoder. `keep` takes k
---and v [P, heads, size], and `attend` takes q [T, heads, size].
---@param ... any length (the most that P can be, if it varies), scale
---@return fun(k: sinter.Tensor, v: sinter.Tensor) keep
---@return sinter.Layer attend
function Block:cross_attention(...)
  local length, scale = check.arguments("cross_attention(length?: integer, scale?: number)", ...)
  local g, kept = self.graph, {}
  local function store(name, dtype, x)
    kept[name] = kept[name] or g:state(self.prefix .. "cross_" .. name, dtype, x.shape)
    kept[name]:write(x)
  end
  local function keep(k, v)
    local count, dtype = k:size(0), g.reduced and "bf16" or "f32"
    local most = shapes.largest(count)
    g:metadata { encoder = trace.entry("keys and values can be kept").name }
    if length and most > length or not length and count ~= most then
      check.fail("cross_attention needs a length of %d or more to keep %s", most, k)
    elseif length then
      local widths = { 0, 0, 0, 0, 0, length - count }
      k, v = k:pad(widths), v:pad(widths)
      store("mask", "f32", sinter.where(sinter.arange(length):lt(count), 0.0, -math.huge):reshape(1, 1, -1))
    end
    store("keys", dtype, k)
    store("values", dtype, v)
  end
  local function attend(q)
    if not kept.keys then
      check.fail "cross_attention has kept nothing; the entry that keeps must come before those that attend"
    end
    return sinter.attention { q = q, k = kept.keys, v = kept.values, mask = kept.mask, scale = scale }
  end
  return core.keep_caller(keep), core.keep_caller(attend)
end

---@param method string
---@param ... any the method's arguments
---@return sinter.Layer
local function layer(method, ...)
  local arguments = table.pack(...)
  return core.keep_caller(function(x)
    return sinter[method](x, table.unpack(arguments, 1, arguments.n))
  end)
end

---`x:linear` with these weights.
---@param weight sinter.Tensor [out, in]
---@param bias sinter.Tensor?
---@return sinter.Layer
function layers.linear(weight, bias)
  return layer("linear", weight, bias)
end

---`x:rms_norm` with this weight.
---@param weight sinter.Tensor
---@param eps number
---@return sinter.Layer
function layers.rms_norm(weight, eps)
  return layer("rms_norm", weight, eps)
end

---`x:layer_norm` with these weights.
---@param weight sinter.Tensor
---@param bias sinter.Tensor?
---@param eps number
---@return sinter.Layer
function layers.layer_norm(weight, bias, eps)
  return layer("layer_norm", weight, bias, eps)
end

---Layers in a row. Each is given the running value, and then any other arguments of the whole.
---@param depth integer
---@param make_layer fun(index: integer): function the layer of an index, from 0
---@return fun(x: sinter.Tensor, ...: any): sinter.Tensor
function layers.sequential(depth, make_layer)
  local row = {}
  for index = 0, check.value(depth, "integer", "sequential: depth") - 1 do
    table.insert(row, make_layer(index))
  end
  return core.keep_caller(function(x, ...)
    for _, apply in ipairs(row) do
      x = apply(x, ...)
    end
    return x
  end)
end

---The projection to logits: the checkpoint's own, or else the embedding.
---@param g sinter.Graph
---@param embedding sinter.Tensor
---@return sinter.Layer
function layers.unembedding(g, embedding)
  local top = layers.block(g)
  local untied = g:has_weight(top:name("output.weight", "lm_head.weight"))
    or g:checkpoint():find "tie_word_embeddings" == false
  return untied and top:linear("output", "lm_head") or layers.linear(embedding)
end

---Refuses what changes the maths of any architecture: a quantised folder, settings by layer, scales that are kept
---beside a GGUF file's weights, and attention that looks the other way.
---@param checkpoint sinter.Checkpoint
---@param causal boolean? whether the script's attention is; leave it out for an encoder with a decoder
function layers.expect_plain(checkpoint, causal)
  checkpoint:expect("quantization_config.quant_method")
  if next(checkpoint:find "per_layer_config" or {}) then
    check.fail("%s has per_layer_config, which this script does not implement", checkpoint.path)
  end
  if causal ~= nil then
    checkpoint:expect("is_causal", causal)
    checkpoint:expect("attention.causal", causal)
  end
  checkpoint:expect("rope_parameters.full_attention")
  checkpoint:expect("rope.scaling.attn_factor", 1)
  for _, name in ipairs(checkpoint.format == "gguf" and core.weight_names() or {}) do
    if name:find "%.scale$" or name:find "^rope_factors_" then
      check.fail("%s has the tensor %s, which this script does not implement", checkpoint.path, name)
    end
  end
end

---The keys under which config.json may hold a setting of the rotation, for `find` or `number`. The first counts.
---@param name string such as "rope_theta"
---@return string ...
function layers.rope_keys(name)
  return "rope_scaling." .. name, "rope_parameters." .. name, name
end

---Refuses a checkpoint whose rotation is scaled in any way but those named.
---@param checkpoint sinter.Checkpoint
---@param ... string
---@return string? # the way that it names
function layers.expect_rope(checkpoint, ...)
  local keys = {
    "rope_scaling.rope_type",
    "rope_scaling.type",
    "rope_parameters.rope_type",
    "rope_parameters.type",
    "rope.scaling.type",
  }
  for _, key in ipairs(keys) do
    checkpoint:expect(key, "default", "none", ...)
  end
  local way = checkpoint:find(table.unpack(keys))
  checkpoint:expect("rope.scale_linear", 1)
  if not way then -- in GGUF, a factor alone means linear scaling
    checkpoint:expect("rope.scaling.factor", 0, 1)
  end
  return way
end

---@param number number
---@return number
local function to_f32(number)
  return (string.unpack("f", string.pack("f", number)))
end

---The angle by which each pair of channels turns from one position to the next. Each step rounds as it does in
---transformers, because the position multiplies any difference.
---@param base number
---@param channels integer
---@return number[]
function layers.rope_frequencies(base, channels)
  local frequencies = {}
  for pair = 0, channels // 2 - 1 do
    frequencies[pair + 1] = to_f32(1 / to_f32(base ^ to_f32(2 * pair / channels)))
  end
  return frequencies
end

---The cosines and sines for `rope`. Make this once, for all layers.
---@param positions sinter.Tensor [T]
---@param frequencies sinter.Tensor|number[] [pairs]
---@return sinter.Rotation
function layers.rotation(positions, frequencies)
  local angles = positions:reshape(-1, 1, 1) * sinter.tensor(frequencies)
  return { cos = angles:cos(), sin = angles:sin() }
end

---@param a sinter.Tensor
---@param b sinter.Tensor
---@param rotation sinter.Rotation
---@return sinter.Tensor[]
local function turn(a, b, rotation)
  return { a * rotation.cos - b * rotation.sin, b * rotation.cos + a * rotation.sin }
end

---Turns the leading channels of x [T, heads, size] in pairs: each of their first half with one of the second
---or, if `interleaved`, each even one with the next.
---@param ... any x, rotation, interleaved
---@return sinter.Tensor
function layers.rope(...)
  local x, rotation, interleaved = check.arguments("rope(x: tensor, rotation: table, interleaved?: boolean)", ...)
  local half = check.value(rotation.cos, "tensor", "rope: the `cos` of what layers.rotation gives"):size(-1)
  if x:dim() < 3 or x:size(-1) < 2 * half then
    check.fail("rope: %d frequencies need x as [T, heads, %d or more], not %s", half, 2 * half, x)
  end
  local parts
  if interleaved then
    local turned = turn(x:slice(-1, 0, half, 2), x:slice(-1, 1, half, 2), rotation)
    parts = { sinter.stack(turned, -1):flatten(-2) }
  else
    parts = turn(x:slice(-1, 0, half), x:slice(-1, half, half), rotation)
  end
  if x:size(-1) > 2 * half then
    parts[#parts + 1] = x:slice(-1, 2 * half)
  end
  return sinter.cat(parts, -1)
end

check.class("block", Block, nil, metatable)
return check.publish(layers)
