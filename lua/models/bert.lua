-- BERT as a sentence encoder, such as all-MiniLM-L6-v2: padded batches of token ids to embeddings.
-- Wherever two names stand together, the first is GGUF's and the second Hugging Face's.
local sinter = require "sinter"
local layers = require "sinter.layers"

local g = sinter.graph { precision = "reduced" }
local config = g:checkpoint()

config:expect("hidden_act", "gelu")
config:expect("position_embedding_type", "absolute")
config:expect("is_decoder", false)
layers.expect_plain(config, false)

local heads = config:number("attention.head_count", "num_attention_heads")
local eps = config:number("attention.layer_norm_epsilon", "layer_norm_eps")
-- Checkpoints with a task's head keep the encoder one level down.
local root = g:has_weight "bert.embeddings.word_embeddings.weight" and "bert." or ""

---The first published files name a norm's parameters gamma and beta.
---@param block sinter.Block
---@param gguf string
---@param hugging_face string
---@return sinter.Layer
local function norm(block, gguf, hugging_face)
  local name = block:name(gguf, hugging_face)
  if g:has_weight(name .. ".gamma") then
    return layers.layer_norm(g:weight(name .. ".gamma"), g:weight(name .. ".beta"), eps)
  end
  return layers.layer_norm(g:weight(name .. ".weight"), g:weight(name .. ".bias"), eps)
end

---@param index integer
---@return fun(x: sinter.Tensor, seen: sinter.Tensor): sinter.Tensor
local function encoder_layer(index)
  local block = layers.block(g, "blk." .. index .. ".", root .. "encoder.layer." .. index .. ".")
  local q_proj = block:linear("attn_q", "attention.self.query")
  local k_proj = block:linear("attn_k", "attention.self.key")
  local v_proj = block:linear("attn_v", "attention.self.value")
  local out_proj = block:linear("attn_output", "attention.output.dense")
  local attention_norm = norm(block, "attn_output_norm", "attention.output.LayerNorm")
  local up_proj = block:linear("ffn_up", "intermediate.dense")
  local down_proj = block:linear("ffn_down", "output.dense")
  local mlp_norm = norm(block, "layer_output_norm", "output.LayerNorm")

  return function(x, seen)
    local q = q_proj(x):unflatten(-1, { heads, -1 })
    local k = k_proj(x):unflatten(-1, { heads, -1 })
    local v = v_proj(x):unflatten(-1, { heads, -1 })
    local y = sinter.attention { q = q, k = k, v = v, mask = seen }
    x = attention_norm(x + out_proj(y:flatten(-2)))
    return mlp_norm(x + down_proj(up_proj(x):gelu()))
  end
end

local model = layers.block(g, "", root .. "embeddings.")
local word_embedding = model:parameters("token_embd", "word_embeddings")
local position_embedding = model:parameters("position_embd", "position_embeddings")
local type_embedding = model:parameters("token_types", "token_type_embeddings")
local embedding_norm = norm(model, "token_embd_norm", "LayerNorm")
local encoder = layers.sequential(config:number("block_count", "num_hidden_layers"), encoder_layer)

---@param path string the module's folder
---@return string # "mean" or "cls"; several modes, whose results are joined, are listed with commas
local function pooling_mode(path)
  local settings, modes = config:json(path .. "/config.json"), {}
  if not next(settings) then
    error(("%s lacks %s/config.json, which says how to pool"):format(config.path, path))
  end
  for key, value in pairs(settings) do
    modes[#modes + 1] = value and key:gsub("_tokens?$", ""):match "^pooling_mode_(.+)" or nil
  end
  local named = settings.pooling_mode or modes
  return type(named) == "table" and table.concat(named, ",") or named
end

---What the checkpoint says becomes of the hidden states. Where it is silent, they are averaged and normalised.
---@return boolean first whether the first token stands for the sentence, instead of the mean
---@return boolean normalise
local function pooling()
  local GGUF_MEAN, GGUF_FIRST = 1, 2
  config:expect("pooling_type", GGUF_MEAN, GGUF_FIRST)
  local first, modules = config:find "pooling_type" == GGUF_FIRST, config:json "modules.json"
  local normalise = #modules == 0
  for _, module in ipairs(modules) do
    local kind = module.type:match "[^.]*$"
    local mode = kind == "Pooling" and pooling_mode(module.path)
    if not (mode == "mean" or mode == "cls" or kind == "Transformer" or kind == "Normalize") then
      error(("%s has a module '%s', which this script does not implement"):format(config.path, module.path))
    end
    first, normalise = first or mode == "cls", normalise or kind == "Normalize"
  end
  return first, normalise
end

local first, normalise = pooling()
local longest = g:option("tokens", position_embedding:size(0))
assert(longest <= position_embedding:size(0), "--set tokens is more than the model has positions for")
local T, B = g:dim("tokens", 1, longest), g:dim("batch", 1, g:option("batch", 32))

---@return sinter.Tensor hidden [B, T, width]
---@return sinter.Tensor present bool [B, T]: false for padding
local function encode()
  local tokens, present = g:input("tokens", "i32", { B, T }), g:input("mask", "i32", { B, T }):ne(0)
  local x = word_embedding:get_rows(tokens) + type_embedding:select(0, 0)
  x = embedding_norm(x + position_embedding:get_rows(sinter.arange(T)))
  return encoder(x, present:unsqueeze(1):unsqueeze(1)), present
end

g:entry("embed", function()
  local hidden, present = encode()
  local counted = present:unsqueeze(-1)
  local pooled = first and hidden:select(1, 0) or hidden:where(counted, 0):sum(1) / counted:sum(1):maximum(1)
  return { embedding = normalise and pooled:l2_norm { eps = 1e-24 } or pooled, hidden = hidden }
end)

return g
