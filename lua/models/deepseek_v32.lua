-- DeepSeek-V3.2: latent attention that reads only the positions which a small indexer chooses, and biased experts.
local sinter = require "sinter"
local chat = require "sinter.chat"
local experts = require "sinter.experts"
local language = require "sinter.language"
local latent = require "sinter.latent"
local layers = require "sinter.layers"

local g = sinter.graph { precision = "reduced" }
local config = g:checkpoint()

config:expect("hidden_act", "silu")
config:expect("scoring_func", "sigmoid")
config:expect("topk_method", "noaux_tc")
layers.expect_plain(config, true)
local is_yarn = layers.expect_rope(config, "yarn") == "yarn"

local eps = config:number "rms_norm_eps"
-- The indexer scores this many positions for each token, so no sequence can be longer.
local context_length = g:option("context", math.min(config:number "max_position_embeddings", 8192))

---@param name string
---@return any
local function rope_setting(name)
  return config:find(layers.rope_keys(name))
end

local rope_base, rope_channels = rope_setting "rope_theta" or 10000, config:number "qk_rope_head_dim"
local stretch = is_yarn and config:number(layers.rope_keys "factor") or 1

---YaRN sharpens the scores of a stretched context.
---@param strength number?
---@return number
local function sharpening(strength)
  return 0.1 * (strength or 0) * math.log(math.max(stretch, 1)) + 1
end

---The pair of channels that turns this often over the context that the model was first trained on.
---@param turns number
---@return number
local function pair_that_turns(turns)
  local trained = config:number(layers.rope_keys "original_max_position_embeddings")
  return rope_channels / 2 * math.log(trained / (2 * math.pi * turns), rope_base)
end

---YaRN leaves the fast channels, slows the slow ones, and blends those between.
---@return sinter.Tensor
local function rope_frequencies()
  local frequencies = sinter.tensor(layers.rope_frequencies(rope_base, rope_channels))
  if not is_yarn then
    return frequencies
  end
  for _, group in ipairs { "rope_scaling.", "rope_parameters." } do
    config:expect(group .. "attention_factor")
    config:expect(group .. "truncate", true)
  end
  local own = rope_setting "mscale"
  assert(own and own == rope_setting "mscale_all_dim", "this script needs YaRN's mscale to equal its mscale_all_dim")
  local fast = math.max(math.floor(pair_that_turns(rope_setting "beta_fast" or 32)), 0)
  local slow = math.min(math.ceil(pair_that_turns(rope_setting "beta_slow" or 1)), rope_channels - 1)
  local slowed = ((sinter.arange(rope_channels // 2) - fast) / math.max(slow - fast, 0.001)):clamp(0, 1)
  return frequencies / stretch * slowed + frequencies * (1 - slowed)
end

---Scores the sequence so far with many small heads against one key, and keeps the best positions.
---@param block sinter.Block
---@return fun(x: sinter.Tensor, query: sinter.Tensor, rotation: sinter.Rotation): sinter.Tensor # i32 [T, chosen]
local function indexer(block)
  local q_proj, k_proj = block:linear "self_attn.indexer.wq_b", block:linear "self_attn.indexer.wk"
  local vote_proj = block:linear "self_attn.indexer.weights_proj"
  local norm_weight, norm_bias = block:parameters "self_attn.indexer.k_norm"
  local heads, chosen = config:number "index_n_heads", math.min(config:number "index_topk", context_length)

  return function(x, query, rotation)
    local q = layers.rope(q_proj(query):unflatten(-1, { heads, -1 }), rotation)
    local k = layers.rope(k_proj(x):layer_norm(norm_weight, norm_bias, 1e-6):unsqueeze(1), rotation)
    local by_head = sinter.attention_scores {
      q = q,
      k = block:history("index_keys", k),
      length = context_length,
      causal = true,
    }
    local scores = (by_head:relu() * (vote_proj(x) * heads ^ -0.5):unsqueeze(1)):sum(-1)
    local seen = sinter.arange(context_length):le(g:positions():unsqueeze(1))
    local _, positions = scores:where(seen, -math.huge):top_k { k = chosen, sorted = false }
    return positions
  end
end

---@param block sinter.Block
---@return fun(x: sinter.Tensor, rotation: sinter.Rotation): sinter.Tensor
local function sparse_attention(block)
  local query_proj, q_proj = block:linear "self_attn.q_a_proj", block:linear "self_attn.q_b_proj"
  local query_norm = layers.rms_norm(block:parameters "self_attn.q_a_layernorm", latent.EPS)
  local choose = indexer(block)
  local attend = latent.attention(block, sharpening(rope_setting "mscale_all_dim") ^ 2)

  return function(x, rotation)
    local query = query_norm(query_proj(x))
    return attend(x, q_proj(query), rotation, choose(x, query, rotation))
  end
end

---@param block sinter.Block
---@return sinter.Layer
local function mixture(block)
  return experts.biased {
    block = block,
    chosen = config:number "num_experts_per_tok",
    normalise = config:find "norm_topk_prob",
    scale = config:number "routed_scaling_factor",
    groups = config:number "n_group",
    chosen_groups = config:number "topk_group",
  }
end

---@param index integer
---@return fun(x: sinter.Tensor, rotation: sinter.Rotation): sinter.Tensor
local function decoder_layer(index)
  local block = layers.block(g, "model.layers." .. index .. ".")
  local attention_norm = layers.rms_norm(block:parameters "input_layernorm", eps)
  local attention = sparse_attention(block)
  local mlp_norm = layers.rms_norm(block:parameters "post_attention_layernorm", eps)
  local mlp = experts.present(block) and mixture(block) or block:swiglu()

  return function(x, rotation)
    x = x + attention(attention_norm(x), rotation)
    return x + mlp(mlp_norm(x))
  end
end

local embedding = g:weight "model.embed_tokens.weight"
local final_norm = layers.rms_norm(g:weight "model.norm.weight", eps)
local unembed = layers.unembedding(g, embedding)
local frequencies = rope_frequencies()
local decoder = layers.sequential(config:number "num_hidden_layers", decoder_layer)

return language.model {
  graph = g,
  forward = function(tokens)
    return decoder(embedding:get_rows(tokens), layers.rotation(g:positions(), frequencies))
  end,
  head = function(x)
    return unembed(final_norm(x))
  end,
  context_length = context_length,
  stop_tokens = chat.stop_tokens(config),
  begin = chat.begin(config),
}
