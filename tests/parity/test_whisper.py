"""Whisper's spectrogram, hidden states, logits and choices of token against transformers'."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import whisper_gguf
import whisper_models
from reference import compare, transformers

SUPPRESSED, STEPS = [3, 77], 70


def save_folder(folder, **sizes):
    """Large weights make some tokens far likelier than all the timestamps, as trained ones do."""
    torch.manual_seed(0)
    model = whisper_models.random_model(**whisper_models.TINY | sizes, init_std=0.1)
    for name, parameter in model.named_parameters():
        parameter.data += 0.1 * torch.randn_like(parameter) * (parameter.dim() == 1)
        parameter.data *= 10 if "decoder.embed_positions" in name else 2 if "embed_tokens" in name else 1
    model.generation_config.suppress_tokens = SUPPRESSED
    whisper_models.save(model, folder)
    return folder, model


def save_gguf(folder):
    _, model = save_folder(folder)
    weights = whisper_gguf.convert(folder, folder / "model.gguf", tokenizer={})
    model.load_state_dict({name: torch.tensor(values) for name, values in weights.items()}, strict=False)
    return folder / "model.gguf", model


def sound(model):
    """A rising tone in noise, then silence, which takes the spectrogram to its floor."""
    times = np.arange(320 * model.config.max_source_positions) / 16000
    noise = np.random.default_rng(0).normal(0, 0.02, len(times))
    return ((np.sin(9000 * times**2) / 2 + noise) * (times < 0.9)).astype(np.float32)


def features_of(model, samples):
    extractor = transformers.WhisperFeatureExtractor(model.config.num_mel_bins)
    return extractor(
        samples, max_length=len(samples), sampling_rate=16000, return_tensors="pt"
    ).input_features


def decode(context, prompt):
    steps = [context.run("prefill", tokens=prompt)]
    steps += [context.run("decode", [(0, 1)]) for _ in range(STEPS)]
    return [int(step["token"][0]) for step in steps], np.concatenate([step["logits"] for step in steps])


def prompt_of(ids):
    return [ids["startoftranscript"], ids["de"], ids["transcribe"]]


@pytest.mark.parametrize("precision", ["f32", "reduced"])
@pytest.mark.parametrize("form, save", [("folder", save_folder), ("gguf", save_gguf)])
def test_the_encoder_and_decoder_meet_the_bound(form, save, precision, tmp_path, open_model, record_property):
    checkpoint, model = save(tmp_path)
    samples, prompt = sound(model), prompt_of(whisper_models.special_ids(model.config))
    with open_model(checkpoint, *(["--precision=f32"] if precision == "f32" else []), bounds=()) as context:
        encoded = context.run("encode", samples=samples)
        tokens, logits = decode(context, prompt)
    features = features_of(model, samples)
    np.testing.assert_allclose(encoded["features"], features[0].T, atol=2e-4)

    @torch.no_grad()
    def run():
        out = model(features.to(model.dtype), decoder_input_ids=torch.tensor([prompt + tokens[:-1]]))
        return out.encoder_last_hidden_state[0].double().numpy(), out.logits[0, 2:].double().numpy()

    for part, (name, ours) in enumerate([("encoder", encoded["hidden"]), ("decoder", logits)]):
        parity = compare(ours, model, lambda part=part: run()[part], precision)
        record_property("parity", f"{'whisper-' + name:20}{form:8}{precision:9}{parity}")
        assert parity.holds, f"{name}: {parity}"


def test_tokens_follow_the_rules_for_timestamps(tmp_path, open_model):
    folder, model = save_folder(tmp_path, num_mel_bins=128, max_source_positions=200, vocab_size=501)
    ids = whisper_models.special_ids(model.config)
    prompt, stop, first_stamp = prompt_of(ids), ids["endoftext"], ids["notimestamps"] + 1
    with open_model(folder, "--precision=f32", bounds=()) as context:
        assert not context.run("encode", samples=sound(model) * 1e-3)["audible"]
        click = np.arange(sound(model).size) < 100
        assert not context.run("encode", samples=click)["audible"]
        assert context.run("encode", samples=sound(model))["audible"]
        language = context.run("detect")["language"]
        tokens, logits = decode(context, prompt)

    first = model(features_of(model, sound(model)), decoder_input_ids=torch.tensor([prompt[:1]])).logits[0, 0]
    assert language == first[[ids[code] for code in whisper_models.LANGUAGES]].argmax()
    settings = SimpleNamespace(
        no_timestamps_token_id=first_stamp - 1, eos_token_id=stop, max_initial_timestamp_index=50
    )
    rules = transformers.WhisperTimeStampLogitsProcessor(settings, begin_index=len(prompt))
    logits[:, [*SUPPRESSED, *range(stop + 1, first_stamp)]] = -np.inf
    tokens = tokens[: (tokens + [stop]).index(stop) + 1]
    for step, token in enumerate(tokens):
        assert (
            token
            == rules(torch.tensor([prompt + tokens[:step]]), torch.tensor(logits[step : step + 1])).argmax()
        )
    assert sum(token >= first_stamp for token in tokens) >= 5, tokens


@pytest.mark.parametrize(("settings", "vocabulary"), [('{"is_multilingual": false}', 301), ("{}", 51864)])
def test_an_english_model_is_prompted_with_no_language_or_task(tmp_path, open_model, settings, vocabulary):
    folder, model = save_folder(tmp_path, vocab_size=vocabulary)
    (folder / "generation_config.json").write_text(settings)
    with open_model(folder, bounds=()) as context:
        speech = json.loads(context.metadata())["speech"]
    assert speech["languages"] == [{"code": "en", "tokens": [model.config.decoder_start_token_id]}]
    assert speech["tasks"] == {"transcribe": []}


@pytest.mark.parametrize(
    ("file", "settings", "words"),
    [
        ("preprocessor_config.json", {"sampling_rate": 8000}, "sampling_rate = 8000"),
        ("processor_config.json", {"feature_extractor": {"do_normalize": True}}, "do_normalize = true"),
    ],
)
def test_another_spectrogram_is_refused(tmp_path, sinter, file, settings, words):
    folder, _ = save_folder(tmp_path)
    (folder / file).write_text(json.dumps(settings))
    assert words in sinter("compile", folder, "-o", tmp_path / "plan", status=1).stderr


def test_a_folder_without_its_tokenizer_is_refused(tmp_path, sinter):
    folder, _ = save_folder(tmp_path)
    (folder / "tokenizer.json").unlink()
    assert "has no tokenizer" in sinter("compile", folder, "-o", tmp_path / "plan", status=1).stderr


def test_generate_names_the_command_for_speech(tmp_path, sinter):
    folder, _ = save_folder(tmp_path)
    assert (
        "for `sinter transcribe`" in sinter("generate", folder, "--tokens=1", "--device=cpu", status=1).stderr
    )
