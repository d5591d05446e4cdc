---@meta sinter.layers
-- Made by `make reference` from lua/sinter. Change the comments there, not here.

---A part of a checkpoint, such as one layer. Its methods take each name twice: GGUF's, then Hugging Face's.
---@class sinter.Block
---@field graph sinter.Graph
---@field prefix string
local Block = {}

---@alias sinter.Layer fun(x: sinter.Tensor): sinter.Tensor

---@alias sinter.Rotation { cos: sinter.Tensor, sin: sinter.Tensor }

---@class sinter.layers.module
local layers = {}

---A part of the checkpoint, by the prefix of its weights' names.
---@param g sinter.Graph
---@param gguf? string the prefix of the block's weights in a GGUF file
---@param hugging_face? string and in safetensors files
---@return sinter.Block
function layers.block(g, gguf, hugging_face) end

---A weight's whole name in this checkpoint.
---@param gguf string
---@param hugging_face? string the same unless given
---@return string
function Block:name(gguf, hugging_face) end

---The weight of that name.
---@param gguf string
---@param hugging_face? string
---@return sinter.Tensor
function Block:tensor(gguf, hugging_face) end

---NAME.weight, and NAME.bias if the checkpoint has it.
---@param gguf string
---@param hugging_face? string
---@return sinter.Tensor weight
---@return sinter.Tensor? bias
function Block:parameters(gguf, hugging_face) end

---The projection by those parameters.
---@param gguf string
---@param hugging_face? string
---@return sinter.Layer
function Block:linear(gguf, hugging_face) end

---Where a Hugging Face folder keeps the block's feed-forward layer.
---@return string
function Block:mlp_prefix() end

---The feed-forward layer of Llama and its descendants, under its usual names.
---@param gguf_suffix? string for another such layer, as in ffn_up_shexp
---@param hugging_face_prefix? string as in mlp.shared_expert.up_proj
---@return sinter.Layer
function Block:swiglu(gguf_suffix, hugging_face_prefix) end

---An f32 state of the block's own.
---@param name string
---@param shape sinter.Shape
---@return sinter.State
function Block:state(name, shape) end

---Appends to a cache of the block's own.
---@param name string
---@param x sinter.Tensor [T, heads, size]
---@return sinter.Tensor # the history, for attention
function Block:history(name, x) end

---@alias sinter.options.Block.cached_attention { scale?: number, window?: integer }

---Causal attention over the sequence so far, with caches of its own. q, k and v are [T, heads, size]. A mask, such as a bias by distance, broadcasts to [heads, T, P] for any P that covers the sequence.
---@param scale? number
---@param window? integer
---@return fun(q: sinter.Tensor, k: sinter.Tensor, v: sinter.Tensor, mask: sinter.Tensor?): sinter.Tensor
---@overload fun(self: sinter.Block, options: sinter.options.Block.cached_attention): fun(q: sinter.Tensor, k: sinter.Tensor, v: sinter.Tensor, mask: sinter.Tensor?): sinter.Tensor
---@overload fun(self: sinter.Block, scale: number?, options: sinter.options.Block.cached_attention): fun(q: sinter.Tensor, k: sinter.Tensor, v: sinter.Tensor, mask: sinter.Tensor?): sinter.Tensor
function Block:cached_attention(scale, window) end

---@alias sinter.options.Block.cross_attention { length?: integer, scale?: number }

---Attention over what an earlier entry kept, in states of its own, as a decoder attends to its encoder. `keep` takes k and v [P, heads, size], and `attend` takes q [T, heads, size].
---@param length? integer the most that P can be, if it varies
---@param scale? number
---@return fun(k: sinter.Tensor, v: sinter.Tensor) keep
---@return sinter.Layer attend
---@overload fun(self: sinter.Block, options: sinter.options.Block.cross_attention): fun(k: sinter.Tensor, v: sinter.Tensor), sinter.Layer
---@overload fun(self: sinter.Block, length: integer?, options: sinter.options.Block.cross_attention): fun(k: sinter.Tensor, v: sinter.Tensor), sinter.Layer
function Block:cross_attention(length, scale) end

---`x:linear` with these weights.
---@param weight sinter.Tensor [out, in]
---@param bias? sinter.Tensor
---@return sinter.Layer
function layers.linear(weight, bias) end

---`x:rms_norm` with this weight.
---@param weight sinter.Tensor
---@param eps number
---@return sinter.Layer
function layers.rms_norm(weight, eps) end

---`x:layer_norm` with these weights.
---@param weight sinter.Tensor
---@param bias? sinter.Tensor
---@param eps number
---@return sinter.Layer
function layers.layer_norm(weight, bias, eps) end

---Layers in a row. Each is given the running value, and then any other arguments of the whole.
---@param depth integer
---@param make_layer fun(index: integer): function the layer of an index, from 0
---@return fun(x: sinter.Tensor, ...: any): sinter.Tensor
function layers.sequential(depth, make_layer) end

---The projection to logits: the checkpoint's own, or else the embedding.
---@param g sinter.Graph
---@param embedding sinter.Tensor
---@return sinter.Layer
function layers.unembedding(g, embedding) end

---Refuses what changes the maths of any architecture: a quantised folder, settings by layer, scales that are kept beside a GGUF file's weights, and attention that looks the other way.
---@param checkpoint sinter.Checkpoint
---@param causal? boolean whether the script's attention is; leave it out for an encoder with a decoder
function layers.expect_plain(checkpoint, causal) end

---The keys under which config.json may hold a setting of the rotation, for `find` or `number`. The first counts.
---@param name string such as "rope_theta"
---@return string ...
function layers.rope_keys(name) end

---Refuses a checkpoint whose rotation is scaled in any way but those named.
---@param checkpoint sinter.Checkpoint
---@param ... string
---@return string? # the way that it names
function layers.expect_rope(checkpoint, ...) end

---The angle by which each pair of channels turns from one position to the next. Each step rounds as it does in transformers, because the position multiplies any difference.
---@param base number
---@param channels integer
---@return number[]
function layers.rope_frequencies(base, channels) end

---The cosines and sines for `rope`. Make this once, for all layers.
---@param positions sinter.Tensor [T]
---@param frequencies sinter.Tensor|number[] [pairs]
---@return sinter.Rotation
function layers.rotation(positions, frequencies) end

---@alias sinter.options.layers.rope { x?: sinter.Tensor, rotation?: table, interleaved?: boolean }

---Turns the leading channels of x [T, heads, size] in pairs: each of their first half with one of the second or, if `interleaved`, each even one with the next.
---@param x sinter.Tensor
---@param rotation table
---@param interleaved? boolean
---@return sinter.Tensor
---@overload fun(options: sinter.options.layers.rope): sinter.Tensor
---@overload fun(x: sinter.Tensor, options: sinter.options.layers.rope): sinter.Tensor
---@overload fun(x: sinter.Tensor, rotation: table, options: sinter.options.layers.rope): sinter.Tensor
function layers.rope(x, rotation, interleaved) end

return layers
