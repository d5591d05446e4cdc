-- A language model whose logits depend only on the latest token and its position, so NumPy can follow it.
local sinter = require "sinter"
local chat = require "sinter.chat"
local language = require "sinter.language"

local g = sinter.graph()
local by_token, by_position = g:weight "by_token", g:weight "by_position"
local unembedding = g:weight "unembedding"
local chats, format = g:option("chat", true), chat.chatml { default_system = "Be brief." }
format.begin = g:option("bare_chat", false) and "" or nil

return language.model {
  graph = g,
  forward = function(tokens)
    return by_token:get_rows(tokens) + by_position:get_rows(g:positions())
  end,
  head = function(x)
    return x:linear(unembedding)
  end,
  context_length = by_position:size(0),
  stop_tokens = chat.stop_tokens(g:checkpoint()),
  stop_strings = { "<|im_end|>", "<|not in the vocabulary|>" },
  begin = "<|begin|>",
  chat = chats and format or nil,
}
