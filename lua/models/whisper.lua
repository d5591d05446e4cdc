-- Whisper: a window of sound to a log-mel spectrogram, an encoder over that, and a decoder that writes timed text.
-- docs/speech.md states what each entry takes and gives. Weights have Hugging Face's names in GGUF files too.
local check = require "sinter.check"
local layers = require "sinter.layers"
local sinter = require "sinter"

local SAMPLE_RATE, FRAME, HOP = 16000, 400, 160
local FRAMES_A_POSITION = 2
local ENGLISH_VOCABULARY = 51864
local LATEST_START = 50 -- in timestamps
local QUIETEST, BRIEFEST = 1e-3, SAMPLE_RATE // 20 -- a window with fewer samples this loud holds no speech
local MOST_NO_SPEECH_CHANCE, MOST_SURPRISE = 0.6, 1 -- nor does one that exceeds both

local g = sinter.graph { precision = "reduced" }
local config = g:checkpoint()
local generation = config:json "generation_config.json"

config:expect("activation_function", "gelu")
config:expect("scale_embedding", false)
layers.expect_plain(config)

local extractor = config:json("processor_config.json").feature_extractor or config:json "preprocessor_config.json"
for key, value in pairs { sampling_rate = SAMPLE_RATE, n_fft = FRAME, hop_length = HOP, do_normalize = false } do
  if extractor[key] ~= nil and extractor[key] ~= value then
    check.fail("%s has %s = %s, which this script does not implement", config.path, key, extractor[key])
  end
end

local width, positions = config:number "d_model", config:number "max_source_positions"
local kept_type = g.reduced and "bf16" or "f32"
local frames = FRAMES_A_POSITION * positions

-- The spectrogram

---Slaney's scale is linear up to 1 kHz, which is 15 mels, and logarithmic above.
---@param count integer
---@return sinter.Tensor # [count, FRAME / 2 + 1]: triangles of equal area, evenly spaced on that scale
local function mel_filters(count)
  local growth, corners = math.log(6.4) / 27, {}
  local highest = 15 + math.log(SAMPLE_RATE / 2 / 1000) / growth
  for i = 0, count + 1 do
    local mel = highest * i / (count + 1)
    corners[i + 1] = { 1000 * (mel < 15 and mel / 15 or math.exp(growth * (mel - 15))) }
  end
  local edges, hertz = sinter.tensor(corners), sinter.arange(FRAME // 2 + 1) * (SAMPLE_RATE / FRAME)
  local low, peak, high = edges:slice(0, 0, count), edges:slice(0, 1, count), edges:slice(0, 2, count)
  return ((hertz - low) / (peak - low)):minimum((high - hertz) / (high - peak)):relu() * 2 / (high - low)
end

---@param samples sinter.Tensor [frames * HOP]
---@return sinter.Tensor # [frames, mel bins]
local function log_mel(samples)
  local bins, spare = FRAME // 2 + 1, 7 -- products want rows that are a multiple of 8 long
  local times, turn = sinter.arange(FRAME), 2 * math.pi / FRAME
  local angles = sinter.arange(bins + spare):unsqueeze(1) * times % FRAME * turn
  local fourier = sinter.cat { angles:cos(), angles:sin() } * (0.5 - 0.5 * (times * turn):cos())

  local framed = samples:pad({ FRAME // 2, FRAME // 2 - 1 }, "reflect"):unfold(0, FRAME, HOP)
  local real, imaginary = framed:linear(fourier):chunk(2, -1)
  local power = (real:square() + imaginary:square()):linear(mel_filters(config:number "num_mel_bins"):pad { 0, spare })
  local level = power:maximum(1e-10):log() / math.log(10)
  return (level:maximum(level:amax() - 8) + 4) / 4
end

-- The layers

---In reduced precision, matrices that are not quantised become bf16 once, at load.
---@param name string
---@return sinter.Tensor weight
---@return sinter.Tensor? bias
local function matrix(name)
  local weight, bias = layers.block(g, "model."):parameters(name)
  local narrows = g.reduced and (weight.dtype == "f32" or weight.dtype == "f16")
  return narrows and weight:cast "bf16" or weight, bias
end

---@param name string
---@return sinter.Layer
local function norm(name)
  local weight, bias = layers.block(g, "model."):parameters(name)
  return layers.layer_norm(weight, bias, 1e-5)
end

---@alias whisper.Keep fun(name: string, x: sinter.Tensor): sinter.Tensor gives the keys or values to attend to

---@param name string
---@param heads integer
---@return fun(x: sinter.Tensor): sinter.Tensor, sinter.Tensor # makes keys and values
---@return fun(x: sinter.Tensor, k: sinter.Tensor, v: sinter.Tensor, causal: boolean?): sinter.Tensor # attends
local function attention(name, heads)
  local function project(part, x)
    return x:linear(matrix(name .. part)):unflatten(-1, { heads, -1 })
  end
  return function(x)
    return project(".k_proj", x), project(".v_proj", x)
  end, function(x, k, v, causal)
    local y = sinter.attention { q = project(".q_proj", x), k = k, v = v, causal = causal }
    return y:flatten(-2):linear(matrix(name .. ".out_proj"))
  end
end

---@param layer string
---@param x sinter.Tensor
---@return sinter.Tensor
local function feed_forward(layer, x)
  return norm(layer .. "final_layer_norm")(x):linear(matrix(layer .. "fc1")):gelu():linear(matrix(layer .. "fc2"))
end

---In reduced precision the running sum is bf16, as in transformers' own: its bytes are most of a norm's cost.
---@param index integer
---@return sinter.Layer
local function encoder_layer(index)
  local layer = "encoder.layers." .. index .. "."
  local keys_and_values, attend = attention(layer .. "self_attn", config:number "encoder_attention_heads")
  return function(x)
    local normed = norm(layer .. "self_attn_layer_norm")(x)
    x = (x + attend(normed, keys_and_values(normed))):cast(kept_type)
    return (x + feed_forward(layer, x)):cast(kept_type)
  end
end

---@param features sinter.Tensor [frames, mel bins]
---@return sinter.Tensor # [positions, width]
local function encode(features)
  local function convolve(name, x, stride)
    local weight, bias = matrix(name)
    return x:t():conv1d(weight, bias, stride, 1):t():gelu()
  end
  local x = convolve("encoder.conv2", convolve("encoder.conv1", features, 1), FRAMES_A_POSITION)
  x = x + g:weight "model.encoder.embed_positions.weight"
  return norm "encoder.layer_norm"(layers.sequential(config:number "encoder_layers", encoder_layer)(x))
end

---For each decoder layer, a function that keeps the encoder's result as that layer's keys and values.
---@type fun(hidden: sinter.Tensor)[]
local listeners = {}

---@param index integer
---@return fun(x: sinter.Tensor, cached: boolean): sinter.Tensor
local function decoder_layer(index)
  local layer, heads = "decoder.layers." .. index .. ".", config:number "decoder_attention_heads"
  local own_keys_and_values, attend_to_text = attention(layer .. "self_attn", heads)
  local heard_keys_and_values, attend_to_sound = attention(layer .. "encoder_attn", heads)
  local head_shape = { heads, width // heads }
  local keys, values = g:cache(layer .. "keys", head_shape), g:cache(layer .. "values", head_shape)
  local heard_keys = g:state(layer .. "heard_keys", kept_type, { positions, table.unpack(head_shape) })
  local heard_values = g:state(layer .. "heard_values", kept_type, heard_keys.shape)

  table.insert(listeners, function(hidden)
    local k, v = heard_keys_and_values(hidden)
    heard_keys:write(k)
    heard_values:write(v)
  end)
  return function(x, cached)
    local normed = norm(layer .. "self_attn_layer_norm")(x)
    local k, v = own_keys_and_values(normed)
    x = x + attend_to_text(normed, cached and keys:append(k) or k, cached and values:append(v) or v, true)
    x = x + attend_to_sound(norm(layer .. "encoder_attn_layer_norm")(x), heard_keys, heard_values)
    return x + feed_forward(layer, x)
  end
end

local decoder = layers.sequential(config:number "decoder_layers", decoder_layer)
local embedding, position_embedding = matrix "decoder.embed_tokens", g:weight "model.decoder.embed_positions.weight"
local vocabulary = embedding:size(0)

---@param tokens sinter.Tensor i32 [T]
---@param places sinter.Tensor? their positions; with none, they start a text and are not cached
---@return sinter.Tensor # the logits [1, vocabulary] of the token after them
local function predict(tokens, places)
  local x = embedding:get_rows(tokens) + position_embedding:get_rows(places or sinter.arange(tokens:size(0)))
  x = norm "decoder.layer_norm"(decoder(x, places ~= nil):slice(0, -1, 1))
  return x:linear(g:has_weight "proj_out.weight" and g:weight "proj_out.weight" or embedding)
end

-- The special tokens

local ids, spellings = {}, {}
for _, token in ipairs(config:json("tokenizer.json").added_tokens or {}) do
  ids[token.content], spellings[token.id] = token.id, token.content
end
for place, spelling in ipairs(config:find "special_tokens" or {}) do
  local id = config:find("special_token_ids")[place]
  ids[spelling], spellings[id] = id, spelling
end

---@param name string
---@return integer
local function special(name)
  return ids["<|" .. name .. "|>"] or check.fail("%s has no tokenizer with the token <|%s|>", config.path, name)
end

local stop, start, first_stamp = special "endoftext", special "startoftranscript", special "notimestamps" + 1
local no_speech = first_stamp - 2
local languages, tasks = { { code = "en", tokens = { start } } }, { transcribe = {} }
-- English-only tokenizers have the languages' tokens too, so without the setting only the size tells.
local is_english = vocabulary == ENGLISH_VOCABULARY or generation.is_multilingual == false
if not is_english and config:find "is_multilingual" ~= false then
  tasks = { transcribe = { special "transcribe" }, translate = { special "translate" } }
  for id = start + 1, special "translate" - 1 do
    languages[id - start] = { code = spellings[id]:sub(3, -3), tokens = { start, id } }
  end
end

local all = sinter.arange(vocabulary)
local suppressed = { start, table.unpack(generation.suppress_tokens or config:find "suppress_tokens" or {}) }
local usable = (all:le(stop) | all:ge(first_stamp)):set_rows(sinter.tensor(suppressed), false)

-- The entries. A text is a row of segments, each of words between two timestamps.

-- The latest token and timestamp, whether a segment is open, and the tokens' total surprise and count.
local progress, no_speech_chance = g:state("progress", "f32", { 5 }), g:state("no_speech_chance", "f32", {})

---Takes the likeliest token that is allowed, or the likeliest timestamp if all of those together are likelier.
---@param logits sinter.Tensor [1, vocabulary]
---@param allowed sinter.Tensor
---@return table<string, sinter.Tensor>
local function choose(logits, allowed)
  local scores = logits:where(allowed, -math.huge)
  local best, token = scores:max(-1, true)
  local stamps = scores:slice(-1, first_stamp)
  local best_stamp = stamps:amax(-1, true)
  local stamp = all:slice(0, first_stamp):where(stamps:eq(best_stamp), vocabulary - 1):amin(-1, true)
  local is_stamp = (stamps - best):exp():sum(-1, true):ge(1)
  token = stamp:where(is_stamp, token)

  local latest, latest_stamp, is_open, surprise, count = progress:unbind()
  surprise = surprise + (scores - best):exp():sum(-1, true):log() + (best - best_stamp):where(is_stamp, 0)
  local after = { token, token:where(is_stamp, latest_stamp), is_open:ne(is_stamp), surprise, count:view(1, 1) + 1 }
  progress:write(sinter.cat(after, -1):squeeze(0):where(latest:ne(stop), progress))
  return { logits = logits, token = token:squeeze(0) }
end

g:entry("encode", function()
  local samples = g:input("samples", "f32", { frames * HOP })
  local features = log_mel(samples)
  local hidden = encode(features):cast(kept_type)
  for _, listen in ipairs(listeners) do
    listen(hidden)
  end
  return { features = features, hidden = hidden, audible = samples:abs():ge(QUIETEST):sum():ge(BRIEFEST) }
end)

g:entry("detect", function()
  local logits = predict(sinter.tensor { start }):squeeze(0)
  no_speech_chance:write(logits:softmax():select(0, no_speech))
  return { language = logits:slice(0, start + 1, #languages):argmax() }
end)

local prompt, step = g:dim("tokens", 1, 8), g:dim("step", 1, 1)

g:entry("prefill", { tokens = prompt }, function()
  local logits = predict(g:input("tokens", "i32", { prompt }), g:positions())
  return choose(logits, all:ge(first_stamp) & all:le(first_stamp + LATEST_START))
end)

-- Words come only in a segment, no segment is empty, and time never runs back.
g:entry("decode", { tokens = step }, function()
  local latest, latest_stamp, is_open = progress:cast("i32"):unbind()
  local earliest = sinter.where(is_open:ne(0) & latest:ge(first_stamp), vocabulary, latest_stamp + is_open)
  local allowed = usable & sinter.where(all:lt(first_stamp), is_open:ne(0) | all:eq(stop), all:ge(earliest))
  return choose(predict(latest:expand(step), g:positions()), allowed)
end)

g:entry("review", function()
  local latest, _, _, surprise, count = progress:unbind()
  local sounds_right = no_speech_chance:le(MOST_NO_SPEECH_CHANCE)
  local reads_right = latest:eq(stop) & (surprise / count):lt(MOST_SURPRISE)
  return { speech = sounds_right | reads_right, certain = sounds_right & reads_right }
end)

g:metadata {
  context_length = position_embedding:size(0),
  stop_tokens = { stop },
  speech = {
    sample_rate = SAMPLE_RATE,
    languages = languages,
    tasks = tasks,
    first_timestamp = first_stamp,
    timestamp_samples = FRAMES_A_POSITION * HOP,
  },
}
return g
