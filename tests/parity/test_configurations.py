"""What the shipped scripts make of a checkpoint's configuration: refusals, chat formats and stop tokens."""

import json

import gguf_files
import numpy as np
import pytest
import tokenizers
import torch
from reference import transformers
from tiny_models import CASES, LLAMA3_ROPE, YARN, edit_json, save_folder, save_gguf
from tokenizers import processors

CHATML = {role: [f"<|im_start|>{role}\n", "<|im_end|>\n"] for role in ("system", "user", "assistant")}
UNTHINKING = CHATML | {"reply": "<think>\n\n</think>\n\n"}
LLAMA3 = {role: [f"<|start_header_id|>{role}<|end_header_id|>\n\n", "<|eot_id|>"] for role in CHATML}


def refusal(sinter, checkpoint, *options):
    plan = checkpoint.parent / "refused.plan"
    message = sinter("compile", checkpoint, "--target", "cpu", *options, "-o", plan, status=1).stderr
    assert message.count("\n") == 1 and not plan.exists()
    return message


@pytest.mark.parametrize(
    ("name", "changes", "words"),
    [
        ("llama3", {"rope_scaling": {"rope_type": "yarn"}}, "rope_scaling.rope_type = 'yarn'"),
        ("qwen2.5", {"rope_scaling": {"type": "linear"}}, "rope_scaling.type = 'linear'"),
        ("qwen2.5", {"use_sliding_window": True}, "use_sliding_window = true"),
        ("qwen3", {"layer_types": ["full_attention", "sliding_attention"]}, "'sliding_attention'"),
        ("qwen3", {"quantization_config": {"quant_method": "awq"}}, "quant_method = 'awq'"),
        ("smollm2", {"hidden_act": "gelu"}, "hidden_act = 'gelu'"),
        ("smollm2", {"tie_word_embeddings": False}, "lm_head.weight"),
        ("smollm2", {"num_hidden_layers": 3}, "model.layers.2.input_layernorm.weight"),
        ("smollm2", {"rms_norm_eps": None}, "does not give attention.layer_norm_rms_epsilon or rms_norm_eps"),
        ("qwen3.5-share3", {"rope_parameters": {"rope_type": "yarn"}}, "rope_type = 'yarn'"),
        ("qwen3", {"rope_parameters": {"type": "yarn"}}, "rope_parameters.type = 'yarn'"),
        (
            "qwen3",
            {"rope_parameters": {"full_attention": {"rope_theta": 5}}},
            "rope_parameters.full_attention",
        ),
        ("qwen3", {"is_causal": False}, "is_causal = false"),
        ("qwen3-next", {"is_causal": False}, "is_causal = false"),
        ("qwen3", {"per_layer_config": {"1": {"rms_norm_eps": 1}}}, "has per_layer_config"),
        ("smollm2", {"rope_scaling": {"partial_rotary_factor": 0.5}}, "partial_rotary_factor = 0.5"),
        ("deepseek-v3.2", {"rope_scaling": YARN | {"truncate": False}}, "rope_scaling.truncate = false"),
        ("deepseek-v3.2", {"rope_scaling": YARN | {"attention_factor": 2}}, "attention_factor = 2"),
        ("deepseek-v3.2", {"rope_parameters": YARN | {"factor": None}}, "rope_parameters.factor"),
        ("deepseek-v3.2", {"n_group": None}, "does not give n_group"),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}, "scale_attn_by_inverse_layer_idx = true"),
        ("gpt2", {"activation_function": "relu"}, "activation_function = 'relu'"),
        ("gpt2", {"model_type": "t5"}, "no shipped script has the architecture 't5'"),
        ("gpt2", {"model_type": None}, "names no architecture"),
    ],
)
def test_folders_are_refused_by_name(sinter, tmp_path, name, changes, words):
    folder, _ = save_folder(CASES[name], tmp_path / "model")
    edit_json(folder / "config.json", **changes)
    message = refusal(sinter, folder)
    assert words in message and str(folder) in message


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("rope.scaling.type", "yarn"),
        ("rope.scaling.factor", 4.0),
        ("rope.scaling.attn_factor", 1.5),
        ("attention.causal", False),
        ("attention.sliding_window", 128),
        ("expert_count", 8),
    ],
)
def test_gguf_files_are_refused_by_name(sinter, tmp_path, key, value):
    path, _ = save_gguf(CASES["smollm2"], tmp_path, {"llama." + key: value})
    assert f"{path} has {key} = {repr(value).lower()}" in refusal(sinter, path)


def test_kimi_refuses_a_softmax_router(sinter, tmp_path):
    path, _ = save_gguf(CASES["kimi-linear"], tmp_path, {"kimi-linear.expert_gating_func": 1})
    assert "expert_gating_func = 1" in refusal(sinter, path)


@pytest.mark.parametrize("name", ["blk.1.ffn_up.scale", "rope_factors_long.weight"])
def test_tensors_that_change_the_maths_are_refused(sinter, tmp_path, monkeypatch, name):
    def finish_with_one_more(writer, finish=gguf_files.finish):
        writer.add_tensor(name, np.full(1, 2, np.float32))
        finish(writer)

    monkeypatch.setattr(gguf_files, "finish", finish_with_one_more)
    path, _ = save_gguf(CASES["smollm2"], tmp_path)
    assert f"has the tensor {name}" in refusal(sinter, path)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("qwen2.5", {"rope_theta": None, "rope_scaling": {"rope_type": "default", "rope_theta": 50.0}}),
        ("smollm2", {"rope_scaling": LLAMA3_ROPE}),
        ("qwen3-next", {"rope_scaling": {"rope_theta": 50.0, "partial_rotary_factor": 0.5}}),
        ("qwen3.5-moe", {"norm_topk_prob": False}),
    ],
)
def test_edited_settings_mean_what_they_do_in_transformers(tmp_path, open_model, name, changes):
    folder, _ = save_folder(CASES[name], tmp_path)
    edit_json(folder / "config.json", **changes)
    model, tokens = (
        transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32),
        np.arange(20),
    )
    with open_model(folder, "--precision=f32") as context, torch.no_grad():
        logits = context.run("verify", tokens=tokens)["logits"]
        np.testing.assert_allclose(logits, model(torch.tensor(tokens)[None]).logits[0], atol=1e-3)


def test_adapters_and_a_missing_configuration_are_named(sinter, tmp_path):
    path, _ = save_gguf(CASES["smollm2"], tmp_path, {"general.type": "adapter"})
    assert "is an adapter" in refusal(sinter, path)
    folder, _ = save_folder(CASES["smollm2"], tmp_path / "model")
    edit_json(folder / "adapter_config.json", peft_type="LORA")
    assert "is not applied" in sinter("compile", folder, "--target=cpu", "-o", tmp_path / "plan").stderr
    (folder / "config.json").unlink()
    assert "is an adapter" in refusal(sinter, folder)
    (folder / "adapter_config.json").unlink()
    assert "has no config.json" in refusal(sinter, folder)


def test_bounds_must_be_positive(sinter, tmp_path):
    path, _ = save_gguf(CASES["gpt2"], tmp_path)
    assert "--set sequences must be at least 1" in refusal(sinter, path, "--set", "sequences=0")


@pytest.fixture
def description(open_model):
    def describe(checkpoint, *options):
        with open_model(checkpoint, *options) as context:
            found = json.loads(context.metadata())
        assert list(found) == sorted(found)
        return found

    return describe


def test_qwen35_skips_its_prediction_block(tmp_path, description):
    keys = {
        "qwen35.block_count": 4,
        "qwen35.nextn_predict_layers": 1,
        "qwen35.attention.head_count_kv": [0, 2, 0, 2],
        "qwen35.rope.dimension_sections": [3, 3, 2],
        "qwen35.attention.recurrent_layers": [True, False, True, False],
        "qwen35.full_attention_interval": 4,
        "tokenizer.ggml.eos_token_id": 7,
    }
    path, _ = save_gguf(CASES["qwen3.5-share3"], tmp_path, keys)
    assert description(path) == {
        "chat": UNTHINKING | {"thought_end": "</think>"},
        "context_length": 2048,
        "sample_top_k": 256,
        "stop_strings": ["<|im_end|>", "<|endoftext|>"],
        "stop_tokens": [7],
    }
    assert description(path, "--set", "thinking=true")["chat"]["reply"] == "<think>\n"


@pytest.mark.parametrize(
    ("template", "chat"),
    [
        ("{{ '<|im_start|>' + role }}", CHATML),
        (r"{{- '<|im_start|>system\nBe brief.<|im_end|>\n' }}", CHATML | {"default_system": "Be brief."}),
        ("{{ '<|im_start|>system\n' + text + '<|im_end|>' }}{% if enable_thinking %}", UNTHINKING),
        ("{{ '<|im_start|>system\r\nBe\r\nbrief.<|im_end|>' }}", CHATML | {"default_system": "Be\nbrief."}),
        (
            r"""{{ '<|im_start|>system\nYou\'re "terse": use \\boxed{}.<|im_end|>' }}""",
            CHATML | {"default_system": r"""You're "terse": use \boxed{}."""},
        ),
        ("<|im_start|>system\n{{ text }}<|im_end|>", CHATML),
        (
            r"{% if add_generation_prompt %}{{ '<|im_start|>assistant\n<think>\n' }}{% endif %}",
            CHATML | {"reply": "<think>\n"},
        ),
        ("{{ '<|im_start|>' + role + '<|im_sep|>' }}", None),
        ("{{ '<|start_header_id|>' + role }}", LLAMA3),
        ("[INST] {{ text }}", None),
    ],
)
def test_the_chat_format_follows_the_template(tmp_path, description, template, chat):
    path, _ = save_gguf(CASES["smollm2"], tmp_path, {"tokenizer.chat_template": template})
    folder, _ = save_folder(CASES["smollm2"], tmp_path / "model")
    (folder / "chat_template.jinja").write_text(template)
    for checkpoint in (path, folder, folder / "model.safetensors"):
        assert description(checkpoint).get("chat") == chat


def test_a_template_in_utf16_is_refused(sinter, tmp_path):
    folder, _ = save_folder(CASES["smollm2"], tmp_path / "model")
    (folder / "chat_template.jinja").write_text("<|im_start|>", encoding="utf-16")
    assert "chat_template.jinja: the file is UTF-16" in refusal(sinter, folder)


def test_the_default_among_named_templates_counts(tmp_path, description):
    folder, _ = save_folder(CASES["smollm2"], tmp_path)
    named = {"tool_use": "<|im_start|>", "default": "<|start_header_id|>", "rag": "<|im_start|>"}
    templates = [{"name": name, "template": text} for name, text in named.items()]
    edit_json(folder / "tokenizer_config.json", chat_template=templates)
    assert description(folder)["chat"] == LLAMA3


def test_llama3_begins_and_stops_as_its_files_say(tmp_path, description):
    folder, _ = save_folder(CASES["llama3"], tmp_path / "model")
    assert "begin" not in description(folder)
    edit_json(folder / "config.json", eos_token_id=9)
    edit_json(folder / "generation_config.json", eos_token_id=[11, 9, 10])
    settings = {"bos_token": "<|begin_of_text|>", "chat_template": "<|start_header_id|>"}
    edit_json(folder / "tokenizer_config.json", model_max_length=10**30, **settings)
    found = description(folder)
    assert (found["begin"], found["stop_tokens"], found["chat"]) == ("<|begin_of_text|>", [9, 10, 11], LLAMA3)
    path, _ = save_gguf(CASES["llama3"], tmp_path, {"tokenizer.ggml.pre": "llama-bpe"})
    assert description(path)["begin"] == "<|begin_of_text|>"


@pytest.mark.parametrize(
    ("splitter", "adds", "begin"),
    [("llama-bpe", None, "<s>"), ("llama-bpe", False, None), ("qwen2", True, "<s>"), ("qwen2", None, None)],
)
def test_a_gguf_file_says_which_token_begins_a_text(tmp_path, description, splitter, adds, begin):
    keys = {"pre": splitter, "tokens": ["a", "<s>", "b"], "bos_token_id": 1, "add_bos_token": adds}
    keys = {"tokenizer.ggml." + key: value for key, value in keys.items() if value is not None}
    assert description(save_gguf(CASES["smollm2"], tmp_path, keys)[0]).get("begin") == begin


def save_with_bos(name, folder, processor):
    save_folder(CASES[name], folder)
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), processor])
    tokenizer.save(str(folder / "tokenizer.json"))
    edit_json(folder / "tokenizer_config.json", bos_token={"content": "<s>"})
    return folder


def adding(template):
    return processors.TemplateProcessing(template, special_tokens=[("<s>", 0), ("</s>", 1)])


@pytest.mark.parametrize(
    ("name", "processor", "begin"),
    [
        ("qwen2.5", adding("<s> $A </s>"), "<s>"),
        ("qwen2.5", adding("$A </s>"), None),
        ("deepseek-v3.2", adding("<s> $A"), "<s>"),
        ("gpt2", processors.RobertaProcessing(("</s>", 1), ("<s>", 0)), "<s>"),
    ],
)
def test_a_folders_tokenizer_says_which_token_begins_a_text(tmp_path, description, name, processor, begin):
    assert description(save_with_bos(name, tmp_path, processor)).get("begin") == begin


@pytest.mark.parametrize("text", ["$A", "<s> $A"])
@pytest.mark.parametrize(("start", "begin"), [("", ""), ("{{ bos_token }}", "<s>"), ("<s>", "<s>")])
def test_the_template_alone_says_what_begins_a_chat(tmp_path, description, text, start, begin):
    folder = save_with_bos("smollm2", tmp_path, adding(text))
    (folder / "chat_template.jinja").write_text(start + "<|im_start|>")
    found = description(folder)
    assert found["chat"].get("begin", found.get("begin", "")) == begin
