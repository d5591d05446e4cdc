"""The BERT script's hidden states and embeddings against transformers', in padded batches."""

import json

import numpy as np
import pytest
import torch
from reference import compare
from test_configurations import refusal
from tiny_models import BERT, SAVERS, VOCABULARY, save_folder

BOUNDS = ["--set=batch=3"]


def rows_of(hidden, embedding, mask):
    return np.concatenate([hidden[mask != 0], embedding])


@torch.no_grad()
def reference_rows(model, tokens, mask):
    ids, present = torch.tensor(tokens), torch.tensor(mask)
    hidden = model(ids, attention_mask=present).last_hidden_state.double()
    embedding = torch.nn.functional.normalize((hidden * present[..., None]).sum(1))
    return rows_of(hidden.numpy(), embedding.numpy(), mask)


def measure_batches(context, model, batches, precision):
    """Over every token that is not padding, and every sentence."""
    ours = [rows_of(**context.run("embed", tokens=tokens, mask=mask), mask=mask) for tokens, mask in batches]

    def run():
        return np.concatenate([reference_rows(model, *batch) for batch in batches])

    return compare(np.concatenate(ours), model, run, precision)


def padded(*lengths, left=False):
    width = max(lengths)
    mask = (np.arange(width) < np.array(lengths)[:, None]).astype(np.int64)
    tokens = np.random.default_rng(width).integers(0, VOCABULARY, mask.shape)
    return tokens, mask[:, ::-1].copy() if left else mask


@pytest.mark.parametrize("precision", ["f32", "reduced"])
@pytest.mark.parametrize("form", SAVERS)
def test_sentences_meet_the_bound(form, precision, tmp_path, open_model, record_property):
    checkpoint, model = SAVERS[form](BERT, tmp_path)
    batches = [padded(length) for length in (1, 7, 19, 77, 131)]
    batches += [padded(3, 5), padded(70, 1, 33), padded(9, 30, left=True), padded(160, 2)]
    with open_model(
        checkpoint, *(["--precision=f32"] if precision == "f32" else []), bounds=BOUNDS
    ) as context:
        parity = measure_batches(context, model, batches, precision)
    record_property("parity", f"{'bert':20}{form:8}{precision:9}{parity}")
    assert parity.holds, str(parity)


def save_with_modules(folder, modes, *kinds):
    save_folder(BERT, folder)
    modules = [{"path": kind, "type": f"sentence_transformers.models.{kind}"} for kind in kinds]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "Pooling").mkdir()
    (folder / "Pooling" / "config.json").write_text(json.dumps(modes))
    return folder


@pytest.mark.parametrize(
    "modes", [{"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, {"pooling_mode": "cls"}]
)
def test_pooling_follows_the_folder(tmp_path, open_model, modes):
    folder = save_with_modules(tmp_path, modes, "Transformer", "Pooling")
    tokens, mask = padded(3, 5)
    with open_model(folder, "--set=tokens=8", bounds=BOUNDS) as context:
        out = context.run("embed", tokens=tokens, mask=mask)
    np.testing.assert_array_equal(out["embedding"], out["hidden"][:, 0])


@pytest.mark.parametrize(
    ("modes", "kind"),
    [(["max_tokens"], "Pooling"), (["mean_tokens", "lasttoken"], "Pooling"), (["mean_tokens"], "Dense")],
)
def test_other_modules_are_refused(sinter, tmp_path, modes, kind):
    settings = {f"pooling_mode_{mode}": True for mode in modes}
    folder = save_with_modules(tmp_path / "model", settings, "Pooling", kind)
    assert f"has a module '{kind}'" in refusal(sinter, folder)


def test_missing_settings_of_the_pooling_are_named(sinter, tmp_path):
    folder = save_with_modules(tmp_path / "model", {}, "Pooling")
    (folder / "Pooling" / "config.json").unlink()
    assert "lacks Pooling/config.json" in refusal(sinter, folder)
