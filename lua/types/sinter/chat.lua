---@meta sinter.chat
-- Made by `make reference` from lua/sinter. Change the comments there, not here.

---@class sinter.ChatFormat
---@field system string[] the text before a message, and the text after it
---@field user string[]
---@field assistant string[]
---@field default_system string?
---@field reply string? the text that starts a new reply, but not an earlier one
---@field thought_end string? an earlier reply keeps only what follows this
---@field begin string? the text that starts a conversation, in place of the model's `begin`

---@class sinter.chat.module
local chat = {}

chat.EMPTY_THOUGHT = "<think>\n\n</think>\n\n"

chat.THOUGHT_END = "</think>"

---@alias sinter.options.chat.chatml { default_system?: string, reply?: string, thought_end?: string }

---The format of Qwen and SmolLM2.
---@param default_system? string
---@param reply? string
---@param thought_end? string
---@return sinter.ChatFormat
---@overload fun(options: sinter.options.chat.chatml): sinter.ChatFormat
---@overload fun(default_system: string?, options: sinter.options.chat.chatml): sinter.ChatFormat
---@overload fun(default_system: string?, reply: string?, options: sinter.options.chat.chatml): sinter.ChatFormat
function chat.chatml(default_system, reply, thought_end) end

---The format of Llama 3.
---@return sinter.ChatFormat
function chat.llama3() end

---The format of Kimi.
---@return sinter.ChatFormat
function chat.kimi() end

---Llama 3's `begin`; `chat.begin` serves any tokenizer.
---@param checkpoint sinter.Checkpoint
---@return string? # the token that starts every text, if the tokenizer is Llama 3's
function chat.llama3_begin(checkpoint) end

---The `begin` of a language model.
---@param checkpoint sinter.Checkpoint
---@return string? # what the checkpoint's tokenizer puts before every text
function chat.begin(checkpoint) end

---Recognises the format of a checkpoint's chat template by its markers.
---@param checkpoint sinter.Checkpoint
---@param thinking boolean whether a model that can think aloud should
---@return sinter.ChatFormat?
function chat.recognise(checkpoint, thinking) end

---Every id that the checkpoint says ends a text or a turn.
---@param checkpoint sinter.Checkpoint
---@return integer[]
function chat.stop_tokens(checkpoint) end

return chat
