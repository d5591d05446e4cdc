"""The sampling entries against transformers' logits processors."""

import numpy as np
import pytest
import torch
from reference import transformers
from safetensors.numpy import save_file

VOCABULARY = 600
# Its logits are the row of a table that the last token picks.
SCRIPT = """
local g = require("sinter").graph()
return require("sinter.language").model {
  graph = g,
  forward = function(tokens) return g:weight("logits"):get_rows(tokens) end,
  head = function(x) return x end,
  context_length = 4096,
}
"""
LOGITS = np.random.default_rng(0).normal(0, 2.5, (VOCABULARY, VOCABULARY)).astype(np.float32)
LOGITS[1] -= 20  # a penalty multiplies negative logits
LOGITS[2, [5, 9, 300]] = 12  # a tie for the best
OFF = {"temperature": 1.0, "top_k": 0, "top_p": 1.0, "min_p": 0.0, "penalty": 1.0}


@pytest.fixture(scope="module")
def context(tmp_path_factory, open_model):
    folder = tmp_path_factory.mktemp("sampling")
    save_file({"logits": LOGITS}, folder / "table.safetensors")
    (folder / "table.lua").write_text(SCRIPT)
    with open_model(folder / "table.safetensors", script=folder / "table.lua") as opened:
        yield opened


def probabilities(row, seen, temperature, top_k, top_p, min_p, penalty):
    steps = [
        transformers.RepetitionPenaltyLogitsProcessor(penalty),
        transformers.TemperatureLogitsWarper(temperature),
        transformers.TopKLogitsWarper(top_k or VOCABULARY),
        transformers.TopPLogitsWarper(top_p),
        transformers.MinPLogitsWarper(min_p),
    ]
    scores = transformers.LogitsProcessorList(steps)(
        torch.tensor([seen]), torch.tensor(LOGITS[row : row + 1])
    )
    return scores[0].double().softmax(-1).numpy()


def start(context, row, seen=()):
    context.reset()
    context.run("prefill", tokens=[row])
    if len(seen):
        context.run("remember", tokens=seen)


def draw(context, entry, seed=0, **settings):
    return context.run(entry, settings=list((OFF | settings).values()), seed=[seed])["token"].item()


@pytest.mark.parametrize(
    ("entry", "row", "settings"),
    [
        ("sample_all", 0, {}),
        ("sample_all", 0, {"temperature": 3.0, "top_k": 400}),
        ("sample_all", 0, {"temperature": 0.7, "top_p": 0.6}),
        ("sample_all", 0, {"min_p": 0.2}),
        ("sample_all", 0, {"top_p": 0.0}),
        ("sample", 0, {"temperature": 2.0, "top_k": 5}),
        ("sample", 0, {"temperature": 2.0, "top_k": 12, "top_p": 0.5}),
        ("sample", 0, {"temperature": 1.5, "top_k": 40, "top_p": 0.9, "min_p": 0.3, "penalty": 1.4}),
        ("sample", 1, {"top_k": 8, "penalty": 1.2}),
        ("sample", 2, {"top_k": 2}),
    ],
)
def test_draws_follow_the_distribution(context, entry, row, settings):
    seen, count = LOGITS[row].argsort()[[-1, -3, -3, 0]].tolist(), 600
    wanted = probabilities(row, seen, **OFF | settings)
    drawn = []
    for seed in range(count):
        start(context, row, seen)
        drawn.append(draw(context, entry, seed, **settings))
    shares = np.bincount(drawn, minlength=VOCABULARY) / count
    assert not shares[wanted == 0].any()
    assert shares[wanted > 0.02].all()
    order = np.argsort(-wanted)
    assert abs(np.cumsum(shares[order] - wanted[order])).max() < 2 / count**0.5  # Kolmogorov-Smirnov


@pytest.mark.parametrize("entry", ["sample", "sample_all"])
def test_temperature_zero_is_greedy_after_the_penalty(context, entry):
    best = LOGITS[0].argsort()[::-1].tolist()
    start(context, 0, best[:1])
    assert [draw(context, entry, temperature=0, penalty=100) for _ in range(3)] == best[1:4]
    start(context, 2)
    assert draw(context, entry, temperature=0) == 5


def test_decode_takes_the_drawn_token(context):
    start(context, 0)
    token = draw(context, "sample_all", temperature=50)
    assert token != LOGITS[0].argmax()
    np.testing.assert_array_equal(context.run("decode")["logits"], LOGITS[[token]])


def test_a_seed_fixes_the_draws(context):
    def draws(seed):
        start(context, 0)
        return [draw(context, "sample_all", seed, temperature=50) for _ in range(8)]

    assert draws(1) == draws(1) != draws(2)
    assert len(set(draws(1))) > 4
