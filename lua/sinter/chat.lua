-- Chat formats and stop tokens, as the data that a plan carries for the generation loop.
local check = require "sinter.check"
local core = require "sinter.core"

---@class sinter.ChatFormat
---@field system string[] the text before a message, and the text after it
---@field user string[]
---@field assistant string[]
---@field default_system string?
---@field reply string? the text that starts a new reply, but not an earlier one
---@field thought_end string? an earlier reply keeps only what follows this
---@field begin string? the text that starts a conversation, in place of the model's `begin`

local chat = {}

---@param before string with ROLE for the role's name
---@param after string
---@return sinter.ChatFormat
local function format_of(before, after)
  local format = {}
  for _, role in ipairs { "system", "user", "assistant" } do
    format[role] = { before:gsub("ROLE", role), after }
  end
  return format
end

---The format of Qwen and SmolLM2.
---@param ... any default_system, reply, thought_end
---@return sinter.ChatFormat
function chat.chatml(...)
  local default_system, reply, thought_end =
    check.arguments("chatml(default_system?: string, reply?: string, thought_end?: string)", ...)
  local format = format_of("<|im_start|>ROLE\n", "<|im_end|>\n")
  format.default_system, format.reply, format.thought_end = default_system, reply, thought_end
  return format
end

---Tells Qwen3 and its successors to answer without thinking aloud.
chat.EMPTY_THOUGHT = "<think>\n\n</think>\n\n"
chat.THOUGHT_END = "</think>"

---The format of Llama 3.
---@return sinter.ChatFormat
function chat.llama3()
  return format_of("<|start_header_id|>ROLE<|end_header_id|>\n\n", "<|eot_id|>")
end

---The format of Kimi.
---@return sinter.ChatFormat
function chat.kimi()
  return format_of("<|im_ROLE|>ROLE<|im_middle|>", "<|im_end|>")
end

---@param checkpoint sinter.Checkpoint
---@param key string
---@return any
local function tokenizer_setting(checkpoint, key)
  return checkpoint:json("tokenizer_config.json")[key]
end

local LLAMA3_BEGIN = "<|begin_of_text|>"

---@param checkpoint sinter.Checkpoint
---@return string? # the token that the checkpoint calls its BOS, whether or not it starts texts with it
local function bos_token(checkpoint)
  local id = checkpoint:find "tokenizer.ggml.bos_token_id"
  local token = id and core.token_spelling(id) or tokenizer_setting(checkpoint, "bos_token")
  return type(token) == "table" and token.content or token
end

---Llama 3's `begin`; `chat.begin` serves any tokenizer.
---@param checkpoint sinter.Checkpoint
---@return string? # the token that starts every text, if the tokenizer is Llama 3's
function chat.llama3_begin(checkpoint)
  local splitter = checkpoint:find "tokenizer.ggml.pre" or ""
  return (splitter:find "^llama" or bos_token(checkpoint) == LLAMA3_BEGIN) and LLAMA3_BEGIN or nil
end

---@param processor table a post-processor of tokenizer.json
---@return string # the tokens that it puts before a text
local function prefix_of(processor)
  local prefix = ""
  for _, step in ipairs(processor.processors or {}) do
    prefix = prefix_of(step) .. prefix
  end
  for _, piece in ipairs(processor.single or {}) do
    if not piece.SpecialToken then
      break
    end
    prefix = prefix .. table.concat(processor.special_tokens[piece.SpecialToken.id].tokens)
  end
  return processor.cls and processor.cls[1] or prefix
end

---The `begin` of a language model.
---@param checkpoint sinter.Checkpoint
---@return string? # what the checkpoint's tokenizer puts before every text
function chat.begin(checkpoint)
  local bos, llama3 = bos_token(checkpoint), chat.llama3_begin(checkpoint)
  if checkpoint.format == "gguf" then
    local adds = checkpoint:find "tokenizer.ggml.add_bos_token"
    return (adds or adds == nil and llama3) and (bos or llama3) or nil
  elseif llama3 or not bos then -- which spares Llama 3 and Qwen the parsing of a large file
    return llama3
  end
  local prefix = prefix_of(checkpoint:json("tokenizer.json").post_processor or {})
  return prefix ~= "" and prefix or nil
end

local ESCAPES = { n = "\n", ["\\"] = "\\", ["'"] = "'", ['"'] = '"' }

---@param checkpoint sinter.Checkpoint
---@return string # the Jinja source, with its line ends and escapes as Jinja reads them; empty if there is none
local function template_of(checkpoint)
  local template = checkpoint:find "tokenizer.chat_template"
    or checkpoint:text "chat_template.jinja"
    or tokenizer_setting(checkpoint, "chat_template")
  for _, named in ipairs(type(template) == "table" and template or {}) do
    template = (named.name == "default" or type(template) == "table") and named.template or template
  end
  return type(template) == "string" and template:gsub("\r\n?", "\n"):gsub("\\(.)", ESCAPES) or ""
end

---@param template string
---@return string? # the first system message that is plain text, with no code in it
local function default_system_of(template)
  for text in template:gmatch "<|im_start|>system\n([^<]+)<|im_end|>" do
    if not (text:find "{[{%%]" or text:find "[}%%]}" or text:find "['\"]%s*[+~]") then
      return text
    end
  end
end

---@param template string
---@param thinking boolean
---@return string?
local function reply_of(template, thinking)
  if template:find "enable_thinking" then
    return not thinking and chat.EMPTY_THOUGHT or nil
  end
  return template:match "add_generation_prompt.-<|im_start|>assistant\n(<think>[^'\"{]*)"
end

---Recognises the format of a checkpoint's chat template by its markers.
---@param checkpoint sinter.Checkpoint
---@param thinking boolean whether a model that can think aloud should
---@return sinter.ChatFormat?
function chat.recognise(checkpoint, thinking)
  local template = template_of(checkpoint)
  local format, bos = nil, bos_token(checkpoint) or chat.begin(checkpoint) or ""
  if template:find "<|start_header_id|>" then
    format = chat.llama3()
  elseif template:find "<|im_start|>" and not template:find "<|im_sep|>" then
    format = chat.chatml {
      default_system = default_system_of(template),
      reply = reply_of(template, thinking),
      thought_end = template:find(chat.THOUGHT_END) and chat.THOUGHT_END,
    }
    -- A conversation starts with the BOS token only if the template says so.
    bos = (template:find "bos_token" or template:match("(.-)<|im_start|>"):find(bos, 1, true)) and bos or ""
  elseif template ~= "" then
    print(("%s: its chat template is of an unknown format, so prompts are continued as text"):format(checkpoint.path))
  end
  if format and bos ~= (chat.begin(checkpoint) or "") then
    format.begin = bos
  end
  return format
end

---Every id that the checkpoint says ends a text or a turn.
---@param checkpoint sinter.Checkpoint
---@return integer[]
function chat.stop_tokens(checkpoint)
  local ids = {}
  local function add(value)
    for _, id in ipairs(type(value) == "table" and value or { value }) do
      ids[check.value(id, "integer", checkpoint.path .. ": a stop token")] = true
    end
  end
  for _, kind in ipairs { "eos", "eot", "eom" } do
    add(checkpoint:find("tokenizer.ggml." .. kind .. "_token_id"))
  end
  add(checkpoint:find "eos_token_id")
  add(checkpoint:json("generation_config.json").eos_token_id)
  return check.sorted_keys(ids)
end

return check.publish(chat)
