-- Which shipped script runs which checkpoint.
local check = require "sinter.check"

-- By GGUF's `general.architecture` or transformers' `model_type`.
local scripts = {
  bert = "models/bert.lua",
  deepseek_v32 = "models/deepseek_v32.lua",
  gpt2 = "models/gpt2.lua",
  ["kimi-linear"] = "models/kimi_linear.lua",
  kimi_linear = "models/kimi_linear.lua",
  llama = "models/llama.lua",
  qwen2 = "models/llama.lua",
  qwen3 = "models/llama.lua",
  qwen35 = "models/qwen35.lua",
  qwen3_5 = "models/qwen35.lua",
  qwen35moe = "models/qwen35.lua",
  qwen3_5_moe = "models/qwen35.lua",
  qwen3_5_moe_text = "models/qwen35.lua",
  qwen3next = "models/qwen35.lua",
  qwen3_next = "models/qwen35.lua",
  qwen3_5_text = "models/qwen35.lua",
  whisper = "models/whisper.lua",
}

local architectures = {}

---@param checkpoint sinter.Checkpoint
---@return string path under lua/
function architectures.script_for(checkpoint)
  local name = checkpoint.architecture
  local has_adapter = next(checkpoint:json "adapter_config.json")
  if checkpoint:find "general.type" == "adapter" or has_adapter and not name then
    check.fail("%s is an adapter, such as a LoRA; merge it into its base model first", checkpoint.path)
  elseif has_adapter then
    print(("%s: warning: the adapter of adapter_config.json is not applied"):format(checkpoint.path))
  elseif not name and checkpoint.format ~= "gguf" and not next(checkpoint.metadata) then
    check.fail("%s has no config.json; fetch it, or pass a script, with the checkpoint as --weights", checkpoint.path)
  elseif not name then
    check.fail("%s names no architecture; pass a script, with the checkpoint as --weights", checkpoint.path)
  end
  return scripts[name]
    or check.fail(
      "%s: no shipped script has the architecture '%s' (known: %s); pass your own, with the checkpoint as --weights",
      checkpoint.path,
      name,
      table.concat(check.sorted_keys(scripts), ", ")
    )
end

return architectures
