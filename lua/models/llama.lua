-- The Llama family: Llama 3 and SmolLM2, Qwen2.5 (with biases) and Qwen3 (with norms on queries and keys).
-- Wherever two names stand together, the first is GGUF's and the second Hugging Face's.
local sinter = require "sinter"
local chat = require "sinter.chat"
local language = require "sinter.language"
local layers = require "sinter.layers"

local g = sinter.graph { precision = "reduced" }
local config = g:checkpoint()

local eps = config:number("attention.layer_norm_rms_epsilon", "rms_norm_eps")
local head_size = config:find("attention.key_length", "head_dim")
  or config:number("embedding_length", "hidden_size") // config:number("attention.head_count", "num_attention_heads")
-- Llama's GGUF files reorder the rows of q and k, so that the channels which turn together are neighbours.
local interleaved = config.format == "gguf" and config.architecture == "llama"

config:expect("hidden_act", "silu")
config:expect("layer_types", "full_attention")
config:expect("use_sliding_window", false)
config:expect("attention.sliding_window", 0)
config:expect("expert_count", 0)
layers.expect_plain(config, true)
config:expect("rope.dimension_count", head_size)
for _, key in ipairs { layers.rope_keys "partial_rotary_factor" } do
  config:expect(key, 1)
end
local rope_scaling = layers.expect_rope(config, "llama3")

---Llama 3.1 slows the slow channels by a factor, leaves the fast ones, and blends those between.
---@param frequency number
---@return number
local function stretch(frequency)
  local function setting(name)
    return config:number(layers.rope_keys(name))
  end
  local turns = setting "original_max_position_embeddings" * frequency / (2 * math.pi)
  local low, high = setting "low_freq_factor", setting "high_freq_factor"
  local kept = math.min(math.max((turns - low) / (high - low), 0), 1)
  return frequency * (kept + (1 - kept) / setting "factor")
end

---@return sinter.Tensor
local function rope_frequencies()
  local base = config:find("rope.freq_base", layers.rope_keys "rope_theta") or 10000
  local numbers = layers.rope_frequencies(base, head_size)
  for i, frequency in ipairs(numbers) do
    numbers[i] = rope_scaling == "llama3" and stretch(frequency) or frequency
  end
  local frequencies = sinter.tensor(numbers)
  -- A GGUF file holds the stretch as a divisor for each pair.
  return g:has_weight "rope_freqs.weight" and frequencies / g:weight "rope_freqs.weight" or frequencies
end

---@param weight sinter.Tensor
---@return sinter.Layer
local function norm(weight)
  return layers.rms_norm(weight, eps)
end

---@param block sinter.Block
---@return fun(x: sinter.Tensor, rotation: sinter.Rotation): sinter.Tensor
local function attention(block)
  local q_proj = block:linear("attn_q", "self_attn.q_proj")
  local k_proj = block:linear("attn_k", "self_attn.k_proj")
  local v_proj = block:linear("attn_v", "self_attn.v_proj")
  local out_proj = block:linear("attn_output", "self_attn.o_proj")
  local q_norm, k_norm
  if config.architecture == "qwen3" then
    q_norm = norm(block:parameters("attn_q_norm", "self_attn.q_norm"))
    k_norm = norm(block:parameters("attn_k_norm", "self_attn.k_norm"))
  end
  local attend = block:cached_attention()

  return function(x, rotation)
    local q = q_proj(x):unflatten(-1, { -1, head_size })
    local k = k_proj(x):unflatten(-1, { -1, head_size })
    local v = v_proj(x):unflatten(-1, { -1, head_size })
    if q_norm then
      q, k = q_norm(q), k_norm(k)
    end
    q = layers.rope(q, rotation, { interleaved = interleaved })
    k = layers.rope(k, rotation, { interleaved = interleaved })
    local y = attend(q, k, v)
    return out_proj(y:flatten(-2))
  end
end

---@param index integer
---@return fun(x: sinter.Tensor, rotation: sinter.Rotation): sinter.Tensor
local function decoder_layer(index)
  local block = layers.block(g, "blk." .. index .. ".", "model.layers." .. index .. ".")
  local mixer_norm = norm(block:parameters("attn_norm", "input_layernorm"))
  local mixer = attention(block)
  local mlp_norm = norm(block:parameters("ffn_norm", "post_attention_layernorm"))
  local mlp = block:swiglu()

  return function(x, rotation)
    x = x + mixer(mixer_norm(x), rotation)
    return x + mlp(mlp_norm(x))
  end
end

local model = layers.block(g, "", "model.")
local embedding = model:parameters("token_embd", "embed_tokens")
local final_norm = norm(model:parameters("output_norm", "norm"))
local unembed = layers.unembedding(g, embedding)
local frequencies = rope_frequencies()
local decoder = layers.sequential(config:number("block_count", "num_hidden_layers"), decoder_layer)

return language.model {
  graph = g,
  forward = function(tokens)
    local rotation = layers.rotation(g:positions(), frequencies)
    return decoder(embedding:get_rows(tokens), rotation)
  end,
  head = function(x)
    return unembed(final_norm(x))
  end,
  context_length = config:number("context_length", "max_position_embeddings"),
  stop_tokens = chat.stop_tokens(config),
  stop_strings = { "<|im_end|>", "<|endoftext|>", "<|eot_id|>", "<|eom_id|>", "<|end_of_text|>" },
  begin = chat.begin(config),
  chat = chat.recognise(config, g:option("thinking", false)),
}
