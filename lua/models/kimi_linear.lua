-- Kimi Linear: delta nets that decay by key channel, latent attention without rotation, and biased experts.
-- Wherever two names stand together, the first is GGUF's and the second Hugging Face's.
local sinter = require "sinter"
local chat = require "sinter.chat"
local experts = require "sinter.experts"
local language = require "sinter.language"
local latent = require "sinter.latent"
local layers = require "sinter.layers"

local g = sinter.graph { precision = "reduced" }
local config = g:checkpoint()

config:expect("hidden_act", "silu")
config:expect("mla_use_nope", true)
config:expect("moe_router_activation_func", "sigmoid")
config:expect("expert_gating_func", 2) -- GGUF's number for the sigmoid
config:expect("q_lora_rank")
layers.expect_plain(config, true)

local eps = config:number("attention.layer_norm_rms_epsilon", "rms_norm_eps")

---@param weight sinter.Tensor
---@return sinter.Layer
local function norm(weight)
  return layers.rms_norm(weight, eps)
end

---@param block sinter.Block
---@return sinter.Layer
local function attention(block)
  local q_proj, attend = block:linear("attn_q", "self_attn.q_proj"), latent.attention(block)
  return function(x)
    return attend(x, q_proj(x))
  end
end

---One of q, k and v: a projection and its short convolution. A folder may hold the three's taps in one tensor.
---@param block sinter.Block
---@param name "q"|"k"|"v"
---@return sinter.Layer
local function convolved(block, name)
  local projection = block:linear("attn_" .. name, "self_attn." .. name .. "_proj")
  local taps
  if g:has_weight(block:name "self_attn.conv1d.weight") then
    taps = block:parameters("self_attn.conv1d"):unflatten(0, { 3, -1 }):select(0, ("qkv"):find(name) - 1)
  else
    taps = block:parameters("ssm_conv1d_" .. name, "self_attn." .. name .. "_conv1d")
  end
  taps = taps:reshape(-1, taps:size(-1))
  local window = block:state(name .. "_window", { taps:size(1) - 1, taps:size(0) })

  return function(x)
    local mixed, new_window = projection(x):causal_conv(taps, window)
    window:write(new_window)
    return mixed:silu()
  end
end

---A projection through a narrow middle.
---@param block sinter.Block
---@param name string
---@param prefix string in Hugging Face folders
---@return sinter.Layer
local function low_rank(block, name, prefix)
  local down = block:linear("ssm_" .. name .. "_a", prefix .. name .. "_a_proj")
  local up = block:linear("ssm_" .. name .. "_b", prefix .. name .. "_b_proj")
  return function(x)
    return up(down(x))
  end
end

---@param block sinter.Block
---@return sinter.Layer
local function delta_net(block)
  -- transformers keeps the decay's parameters one level down from where the published files have them.
  local forget = g:has_weight(block:name "self_attn.forget_gate.A_log") and "self_attn.forget_gate." or "self_attn."
  local q_proj, k_proj, v_proj = convolved(block, "q"), convolved(block, "k"), convolved(block, "v")
  local step_proj, gate_proj = low_rank(block, "f", forget), low_rank(block, "g", "self_attn.")
  local beta_proj = block:linear("ssm_beta", "self_attn.b_proj")
  local out_proj = block:linear("attn_output", "self_attn.o_proj")
  local out_norm = norm(block:parameters("ssm_norm", "self_attn.o_norm"))
  local step_bias = block:tensor("ssm_dt.bias", forget .. "dt_bias")
  local rate = block:tensor("ssm_a", forget .. "A_log"):reshape(-1, 1)
  rate = config.format == "gguf" and rate or -rate:exp()

  local heads = rate:size(0)
  local size = step_bias:size(0) // heads
  local memory = block:state("memory", { heads, size, size })
  local function by_head(x)
    return x:unflatten(-1, { heads, size })
  end

  return function(x)
    local y, new_memory = sinter.gated_delta_net {
      q = by_head(q_proj(x)):l2_norm { eps = 1e-6 },
      k = by_head(k_proj(x)):l2_norm { eps = 1e-6 },
      v = by_head(v_proj(x)),
      g = rate * by_head(step_proj(x) + step_bias):softplus(),
      beta = beta_proj(x):sigmoid(),
      state = memory,
    }
    memory:write(new_memory)
    return out_proj((out_norm(y) * by_head(gate_proj(x)):sigmoid()):flatten(-2))
  end
end

---@param block sinter.Block
---@return sinter.Layer
local function mixture(block)
  return experts.biased {
    block = block,
    chosen = config:number("expert_used_count", "num_experts_per_token"),
    normalise = config:find("expert_weights_norm", "moe_renormalize"),
    scale = config:number("expert_weights_scale", "routed_scaling_factor"),
    groups = config:find("expert_group_count", "num_expert_group"),
    chosen_groups = config:find("expert_group_used_count", "topk_group"),
  }
end

---@param index integer
---@return sinter.Layer
local function decoder_layer(index)
  local block = layers.block(g, "blk." .. index .. ".", "model.layers." .. index .. ".")
  local is_recurrent = g:has_weight(block:name("ssm_beta.weight", "self_attn.b_proj.weight"))
  local mixer_norm = norm(block:parameters("attn_norm", "input_layernorm"))
  local mixer = is_recurrent and delta_net(block) or attention(block)
  local mlp_norm = norm(block:parameters("ffn_norm", "post_attention_layernorm"))
  local mlp = experts.present(block) and mixture(block) or block:swiglu()

  return function(x)
    x = x + mixer(mixer_norm(x))
    return x + mlp(mlp_norm(x))
  end
end

local model = layers.block(g, "", "model.")
local embedding = model:parameters("token_embd", "embed_tokens")
local final_norm = norm(model:parameters("output_norm", "norm"))
local unembed = layers.unembedding(g, embedding)
local decoder = layers.sequential(config:number("block_count", "num_hidden_layers"), decoder_layer)

return language.model {
  graph = g,
  forward = function(tokens)
    return decoder(embedding:get_rows(tokens))
  end,
  head = function(x)
    return unembed(final_norm(x))
  end,
  context_length = config:number("context_length", "model_max_length"),
  stop_tokens = chat.stop_tokens(config),
  stop_strings = { "<|im_end|>" },
  chat = chat.kimi(),
}
