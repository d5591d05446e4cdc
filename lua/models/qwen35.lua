-- Qwen3.5, dense or with experts, and Qwen3-Next: gated delta nets, with gated attention in every fourth layer.
-- Wherever two names stand together, the first is GGUF's and the second Hugging Face's.
local sinter = require "sinter"
local chat = require "sinter.chat"
local experts = require "sinter.experts"
local language = require "sinter.language"
local layers = require "sinter.layers"

local g = sinter.graph { precision = "reduced" }
local config = g:checkpoint()
local gguf = config.format == "gguf"
local is_next = config.architecture == "qwen3next" or config.architecture == "qwen3_next"

config:expect("hidden_act", "silu")
config:expect("layer_types", "linear_attention", "full_attention")
layers.expect_plain(config, true)
layers.expect_rope(config)

-- A GGUF file counts its multi-token prediction blocks, which ordinary decoding skips.
local depth = config:number("block_count", "num_hidden_layers") - (config:find "nextn_predict_layers" or 0)
local eps = config:number("attention.layer_norm_rms_epsilon", "rms_norm_eps")
local head_size = config:number("attention.key_length", "head_dim")
local rope_base = config:number("rope.freq_base", layers.rope_keys "rope_theta")
local rope_share = config:find(layers.rope_keys "partial_rotary_factor") or 0.25
local rope_channels = config:find "rope.dimension_count" or math.floor(head_size * rope_share)

---@param index integer
---@return boolean
local function is_recurrent(index)
  local listed = config:find("attention.recurrent_layers", "layer_types")
  if listed then
    local kind = listed[index + 1]
    return kind == "linear_attention" or kind == true or kind == 1
  end
  return (index + 1) % (config:find "full_attention_interval" or 4) ~= 0
end

---Hugging Face files store a norm's weight less one.
---@param weight sinter.Tensor
---@return sinter.Layer
local function norm(weight)
  return layers.rms_norm(gguf and weight or weight + 1, eps)
end

---@param block sinter.Block
---@return fun(x: sinter.Tensor, rotation: sinter.Rotation): sinter.Tensor
local function attention(block)
  local q_proj = block:linear("attn_q", "self_attn.q_proj")
  local k_proj = block:linear("attn_k", "self_attn.k_proj")
  local v_proj = block:linear("attn_v", "self_attn.v_proj")
  local out_proj = block:linear("attn_output", "self_attn.o_proj")
  local q_norm = norm(block:parameters("attn_q_norm", "self_attn.q_norm"))
  local k_norm = norm(block:parameters("attn_k_norm", "self_attn.k_norm"))
  local attend = block:cached_attention()

  return function(x, rotation)
    local q, gate = q_proj(x):unflatten(-1, { -1, 2 * head_size }):chunk(2, -1)
    local k = k_proj(x):unflatten(-1, { -1, head_size })
    local v = v_proj(x):unflatten(-1, { -1, head_size })
    q = layers.rope(q_norm(q), rotation)
    k = layers.rope(k_norm(k), rotation)
    local y = attend(q, k, v)
    return out_proj((y * gate:sigmoid()):flatten(-2))
  end
end

local key_heads = config:number("ssm.group_count", "linear_num_key_heads")
local key_size = config:number("ssm.state_size", "linear_key_head_dim")
local heads = config:number("ssm.time_step_rank", "linear_num_value_heads")
local value_size = gguf and config:number "ssm.inner_size" // heads or config:number "linear_value_head_dim"

---Qwen3-Next's folders hold one matrix, with the rows of q, k, v and the gate for each key head in turn.
---@param block sinter.Block
---@return sinter.Layer qkv_proj
---@return sinter.Layer gate_proj
local function wide_projections(block)
  if gguf or not is_next then
    return block:linear("attn_qkv", "linear_attn.in_proj_qkv"), block:linear("attn_gate", "linear_attn.in_proj_z")
  end
  local values = heads // key_heads * value_size
  local by_head = block:parameters("linear_attn.in_proj_qkvz"):unflatten(0, { key_heads, -1 })
  local q, k, v, gate = by_head:split({ key_size, key_size, values, values }, 1)
  local qkv = sinter.cat { q:flatten(0, 1), k:flatten(0, 1), v:flatten(0, 1) }
  return layers.linear(qkv), layers.linear(gate:flatten(0, 1))
end

---Qwen3-Next interleaves these two in the same way, in both formats.
---@param block sinter.Block
---@return fun(x: sinter.Tensor): sinter.Tensor, sinter.Tensor # beta and the step, before their activations
local function narrow_projections(block)
  if is_next then
    local both_proj = block:linear("ssm_ba", "linear_attn.in_proj_ba")
    return function(x)
      local beta, step = both_proj(x):unflatten(-1, { key_heads, -1 }):chunk(2, -1)
      return beta:flatten(-2), step:flatten(-2)
    end
  end
  local beta_proj = block:linear("ssm_beta", "linear_attn.in_proj_b")
  local step_proj = block:linear("ssm_alpha", "linear_attn.in_proj_a")
  return function(x)
    return beta_proj(x), step_proj(x)
  end
end

---@param block sinter.Block
---@return sinter.Layer
local function delta_net(block)
  local qkv_proj, gate_proj = wide_projections(block)
  local beta_and_step = narrow_projections(block)
  local out_proj = block:linear("ssm_out", "linear_attn.out_proj")
  local out_norm = layers.rms_norm(block:parameters("ssm_norm", "linear_attn.norm"), eps)
  local taps = block:parameters("ssm_conv1d", "linear_attn.conv1d"):flatten(1)
  local step_bias = block:tensor("ssm_dt.bias", "linear_attn.dt_bias")
  local decay_rate = gguf and block:tensor "ssm_a" or -block:tensor("linear_attn.A_log"):exp()

  local window = block:state("window", { taps:size(1) - 1, taps:size(0) })
  local memory = block:state("memory", { heads, key_size, value_size })

  return function(x)
    local mixed, new_window = qkv_proj(x):causal_conv(taps, window)
    local q, k, v = mixed:silu():split({ key_heads * key_size, key_heads * key_size, heads * value_size }, -1)
    q = q:unflatten(-1, { key_heads, key_size }):l2_norm { eps = 1e-6 }
    k = k:unflatten(-1, { key_heads, key_size }):l2_norm { eps = 1e-6 }
    v = v:unflatten(-1, { heads, value_size })
    local beta, step = beta_and_step(x)
    beta = beta:sigmoid()
    local decay = decay_rate * (step + step_bias):softplus()
    -- Qwen3.5's GGUF files reorder the value heads, so that they take the key heads in turn.
    local tiled = gguf and not is_next
    local y, new_memory =
      sinter.gated_delta_net { q = q, k = k, v = v, g = decay, beta = beta, state = memory, tiled = tiled }
    window:write(new_window)
    memory:write(new_memory)
    local gate = gate_proj(x):unflatten(-1, { heads, value_size })
    return out_proj((out_norm(y) * gate:silu()):flatten(-2))
  end
end

---@param block sinter.Block
---@return sinter.Layer
local function mixture(block)
  local chosen = config:number("expert_used_count", "num_experts_per_tok")
  local normalise = not is_next or config:find("expert_weights_norm", "norm_topk_prob")
  local routed = experts.routed(block, chosen, normalise)
  local shared = experts.shared(block)
  return function(x)
    return routed(x) + shared(x)
  end
end

-- Checkpoints with a vision tower keep the text model one level down.
local root = g:has_weight "model.embed_tokens.weight" and "model." or "model.language_model."

---@param index integer
---@return fun(x: sinter.Tensor, rotation: sinter.Rotation): sinter.Tensor
local function decoder_layer(index)
  local block = layers.block(g, "blk." .. index .. ".", root .. "layers." .. index .. ".")
  local mixer_norm = norm(block:parameters("attn_norm", "input_layernorm"))
  local mixer = is_recurrent(index) and delta_net(block) or attention(block)
  local mlp_norm = norm(block:parameters("post_attention_norm", "post_attention_layernorm"))
  local mlp = experts.present(block) and mixture(block) or block:swiglu()

  return function(x, rotation)
    x = x + mixer(mixer_norm(x), rotation)
    return x + mlp(mlp_norm(x))
  end
end

local model = layers.block(g, "", root)
local embedding = model:parameters("token_embd", "embed_tokens")
local final_norm = norm(model:parameters("output_norm", "norm"))
local unembed = layers.unembedding(g, embedding)
-- For text, the three position axes of Qwen's multimodal rotation coincide.
local frequencies = sinter.tensor(layers.rope_frequencies(rope_base, rope_channels))
local decoder = layers.sequential(depth, decoder_layer)
local plain_reply = not is_next and chat.EMPTY_THOUGHT or nil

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
  stop_strings = { "<|im_end|>", "<|endoftext|>" },
  chat = chat.chatml {
    reply = g:option("thinking", false) and "<think>\n" or plain_reply,
    thought_end = chat.THOUGHT_END,
  },
}
