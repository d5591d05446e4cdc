-- Derives the entries that the generation loop runs from a model's forward function and head.
-- docs/models.md states what each entry takes and gives.
local check = require "sinter.check"
local sampling = require "sinter.sampling"
local sinter = require "sinter"

local VERIFY_TOKENS = 32
local ROLLBACK_TOKENS = 4
local SAMPLE_TOP_K = 256

---What the entries keep for one another, for each sequence.
---@class sinter.Kept
---@field logits sinter.State of the latest token
---@field token sinter.State the next one to decode

---@param g sinter.Graph
---@param name string
---@param default integer
---@return sinter.Extent
local function bounded_by_option(g, name, default)
  local bound = g:option(name, default)
  if bound < 1 then
    check.fail("--set %s must be at least 1, not %d", name, bound)
  end
  return g:dim(name, 1, bound)
end

---@param g sinter.Graph
---@param forward sinter.Layer
---@param head sinter.Layer
---@param T sinter.Extent
---@return sinter.Kept
local function add_model_entries(g, forward, head, T)
  local S, drafts = bounded_by_option(g, "sequences", 8), g:dim("drafts", 1, VERIFY_TOKENS)
  local kept = { token = g:state("next_token", "i32", {}) }

  local function predict(hidden)
    local logits = check.value(head(hidden), "tensor", "what head returns"):float()
    kept.logits = kept.logits or g:state("last_logits", "f32", { logits:size(-1) })
    return { logits = logits, token = logits:argmax(-1) }
  end
  local function keep(outputs)
    kept.logits:write(outputs.logits)
    kept.token:write(outputs.token)
    return outputs
  end
  local function hidden_states(tokens)
    return check.value(forward(tokens), "tensor", "what forward returns")
  end

  g:entry("prefill", { tokens = T, sequences = S }, function()
    return keep(predict(hidden_states(g:input("tokens", "i32", { T })):get_rows(g:last_tokens())))
  end)
  g:entry("decode", { tokens = S, sequences = S }, function()
    return keep(predict(hidden_states(kept.token:read())))
  end)
  local function add_verifier(name, options)
    g:entry(name, options, function()
      local outputs = predict(hidden_states(g:input("tokens", "i32", { options.tokens })))
      keep { logits = outputs.logits:select(0, -1), token = outputs.token:select(0, -1) }
      return outputs
    end)
  end
  add_verifier("verify", { tokens = drafts })
  if g:option("rollback", ROLLBACK_TOKENS) ~= 0 then
    add_verifier("speculate", { tokens = bounded_by_option(g, "rollback", ROLLBACK_TOKENS), tentative = true })
  end
  return kept
end

---@param g sinter.Graph
---@param kept sinter.Kept
---@param T sinter.Extent
---@return integer # the most candidates that `sample` considers
local function add_sampling_entries(g, kept, T)
  local vocabulary = kept.logits.shape[1] --[[@as integer]]
  local candidates = math.min(SAMPLE_TOP_K, vocabulary)
  local seen, draws = g:state("seen_tokens", "f32", { vocabulary }), g:state("draws", "i32", {})

  local function add_sampler(name, rank)
    g:entry(name, function()
      local temperature, top_k, top_p, min_p, penalty = g:input("settings", "f32", { 5 }):unbind()
      local settings = { temperature = temperature, top_k = top_k, top_p = top_p, min_p = min_p }
      local random = g:input("seed", "i32", { 1 }):uniform(draws)
      local scores, ids = rank(sampling.penalise(kept.logits, seen, penalty))
      local token = ids:get_rows(sampling.draw(scores, settings, random))
      kept.token:write(token:squeeze())
      seen:write(seen:masked_fill(sinter.arange(vocabulary):eq(token), 1))
      draws:write(draws + 1)
      return { token = token }
    end)
  end

  add_sampler("sample", function(scores)
    return scores:top_k(candidates)
  end)
  add_sampler("sample_all", function(scores)
    return scores:sort { descending = true }
  end)
  g:entry("restrict", function()
    kept.logits:write(kept.logits:where(g:input("allowed", "bool", { vocabulary }), -math.huge))
    local token = kept.logits:argmax(0, true)
    kept.token:write(token:squeeze())
    return { token = token }
  end)
  g:entry("remember", function()
    seen:write(seen:set_rows(g:input("tokens", "i32", { T }), 1))
  end)
  return candidates
end

local language = {}

---Adds a language model's entries. `forward` takes one sequence's tokens i32 [T] to hidden states [T, ...], and `head`
---takes those to logits.
---@param ... any graph, forward, head, context_length, stop_tokens, stop_strings, begin, chat
---@return sinter.Graph
function language.model(...)
  local g, forward, head, context_length, stop_tokens, stop_strings, begin, chat = check.arguments(
    "model(graph: any, forward: function, head: function, context_length: integer, "
      .. "stop_tokens?: table, stop_strings?: table, begin?: string, chat?: table)",
    ...
  )
  if chat then
    check.arguments(
      "chat(system: table, user: table, assistant: table, default_system?: string, reply?: string, "
        .. "thought_end?: string, begin?: string)",
      chat
    )
  end
  local T = bounded_by_option(g, "tokens", 4096)
  g:metadata {
    sample_top_k = add_sampling_entries(g, add_model_entries(g, forward, head, T), T),
    context_length = context_length,
    stop_tokens = stop_tokens or {},
    stop_strings = stop_strings or {},
    begin = begin,
    chat = chat,
  }
  return g
end

return check.publish(language)
