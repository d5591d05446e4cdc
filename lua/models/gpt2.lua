-- GPT-2, with its learned positions.
-- Wherever two names stand together, the first is GGUF's and the second Hugging Face's.
local sinter = require "sinter"
local chat = require "sinter.chat"
local language = require "sinter.language"
local layers = require "sinter.layers"

local g = sinter.graph { precision = "reduced" }
local config = g:checkpoint()

config:expect("activation_function", "gelu_new", "gelu_pytorch_tanh")
config:expect("scale_attn_weights", true)
config:expect("scale_attn_by_inverse_layer_idx", false)
config:expect("add_cross_attention", false)
layers.expect_plain(config, true)

local heads = config:number("attention.head_count", "n_head")
local eps = config:find("attention.layer_norm_epsilon", "layer_norm_epsilon") or 1e-5
-- The first published files leave this prefix out.
local root = g:has_weight "wte.weight" and "" or "transformer."

---Hugging Face files store these matrices as [in, out].
---@param weight sinter.Tensor
---@param bias sinter.Tensor?
---@return sinter.Layer
local function linear(weight, bias)
  return layers.linear(config.format == "gguf" and weight or weight:t(), bias)
end

---@param weight sinter.Tensor
---@param bias sinter.Tensor?
---@return sinter.Layer
local function norm(weight, bias)
  return layers.layer_norm(weight, bias, eps)
end

---@param index integer
---@return sinter.Layer
local function decoder_layer(index)
  local block = layers.block(g, "blk." .. index .. ".", root .. "h." .. index .. ".")
  local attention_norm = norm(block:parameters("attn_norm", "ln_1"))
  local qkv_proj = linear(block:parameters("attn_qkv", "attn.c_attn"))
  local out_proj = linear(block:parameters("attn_output", "attn.c_proj"))
  local mlp_norm = norm(block:parameters("ffn_norm", "ln_2"))
  local up_proj = linear(block:parameters("ffn_up", "mlp.c_fc"))
  local down_proj = linear(block:parameters("ffn_down", "mlp.c_proj"))
  local attend = block:cached_attention()

  return function(x)
    local q, k, v = qkv_proj(attention_norm(x)):unflatten(-1, { 3 * heads, -1 }):chunk(3, -2)
    local y = attend(q, k, v)
    x = x + out_proj(y:flatten(-2))
    local hidden = up_proj(mlp_norm(x)):gelu { approximate = "tanh" }
    return x + down_proj(hidden)
  end
end

local model = layers.block(g, "", root)
local embedding = model:parameters("token_embd", "wte")
local position_embedding = model:parameters("position_embd", "wpe")
local final_norm = norm(model:parameters("output_norm", "ln_f"))
local unembed = layers.unembedding(g, embedding)
local decoder = layers.sequential(config:number("block_count", "n_layer"), decoder_layer)

return language.model {
  graph = g,
  forward = function(tokens)
    return decoder(embedding:get_rows(tokens) + position_embedding:get_rows(g:positions()))
  end,
  head = function(x)
    return unembed(final_norm(x))
  end,
  context_length = position_embedding:size(0),
  stop_tokens = chat.stop_tokens(config),
  stop_strings = { "<|endoftext|>" },
  begin = chat.begin(config),
}
