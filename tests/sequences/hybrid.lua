-- A small language model with every kind of memory: a convolution window, a delta rule's state and caches.
local sinter = require "sinter"
local chat = require "sinter.chat"
local language = require "sinter.language"
local layers = require "sinter.layers"

local g = sinter.graph()
local block = layers.block(g, "", "")
local embedding, taps = g:weight "embedding", g:weight "taps"
local window, memory = block:state("window", { 3, 96 }), block:state("memory", { 2, 16, 16 })
local attend = block:cached_attention()

local function heads(x)
  return x:unflatten(-1, { 3, 2, 16 }):unbind(-3)
end

local function forward(tokens)
  local x = embedding:get_rows(tokens)
  local mixed, new_window = x:linear(g:weight "recurrent"):causal_conv(taps, window)
  local q, k, v = heads(mixed:silu())
  local beta = x:linear(g:weight "gates"):sigmoid()
  local y, new_memory =
    sinter.gated_delta_net { q = q, k = k:l2_norm { eps = 1e-6 }, v = v, g = -beta / 8, beta = beta, state = memory }
  window:write(new_window)
  memory:write(new_memory)
  x = x + y:flatten(-2)
  q, k, v = heads(x:linear(g:weight "attention"))
  return x + attend(q, k, v):flatten(-2)
end

return language.model {
  graph = g,
  forward = forward,
  head = layers.linear(g:weight "unembedding"),
  context_length = 8192,
  stop_strings = { "<|im_end|>" },
  chat = chat.chatml {
    reply = g:option("rewrites", true) and chat.EMPTY_THOUGHT or nil,
    thought_end = chat.THOUGHT_END,
  },
}
