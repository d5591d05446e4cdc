"""examples/t5.lua against transformers, for sequences with sources of different lengths."""

import numpy as np
import pytest
import torch
from reference import Transcript, compare, transformers
from tiny_models import VOCABULARY, randomise

BOUNDS = ["--set=source=80", "--set=target=64", "--set=tokens=64", "--set=sequences=3"]
SIZES = {"d_model": 64, "d_kv": 32, "num_heads": 3, "d_ff": 128, "num_layers": 2, "vocab_size": VOCABULARY}
BUCKETS = {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 20}


def save_t5(folder, kind):
    """Flan-T5 is gated and has a head of its own; the first T5 is neither."""
    torch.manual_seed(0)
    tied = kind == "relu"
    config = transformers.T5Config(
        **SIZES, **BUCKETS, feed_forward_proj=kind, tie_word_embeddings=tied, decoder_start_token_id=0
    )
    model = transformers.T5ForConditionalGeneration(config).eval()
    if not tied:
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    randomise(model)
    for name, parameter in model.named_parameters():
        if name.endswith(".q.weight"):  # T5 does not scale its scores
            parameter.data /= SIZES["d_kv"] ** 0.5
    model.save_pretrained(folder)
    return model


def ids(count):
    return np.random.default_rng(count).integers(0, VOCABULARY, count)


@torch.no_grad()
def reference_logits(model, sources, transcript):
    rows = []
    for slot, tokens in transcript.tokens.items():
        logits = model(torch.tensor(sources[slot])[None], decoder_input_ids=torch.tensor([tokens])).logits
        rows.append(logits[0, list(transcript.logits[slot])])
    return torch.cat(rows).double().numpy()


@pytest.mark.parametrize(
    ("kind", "precision"), [("relu", "f32"), ("gated-gelu", "f32"), ("gated-gelu", "reduced")]
)
def test_t5_meets_the_bound(kind, precision, root, tmp_path, open_model, record_property):
    model, sources = save_t5(tmp_path, kind), [ids(80), ids(1), ids(27)]
    options = ["--precision=f32"] if precision == "f32" else []
    with open_model(tmp_path, *options, script=root / "examples/t5.lua", bounds=BOUNDS) as context:
        for slot, source in [(2, ids(50)), *enumerate(sources)]:
            context.run("encode", [(slot, 0)], tokens=source)
        transcript = Transcript(context)
        transcript.prefill({2: ids(35), 0: ids(1)})
        transcript.prefill({1: ids(3)})
        transcript.decode([1, 2, 0], 3)
        transcript.speculate(2, ids(4), kept=2)
        transcript.verify(0, ids(9))
        transcript.decode([2], 2)
    ours = np.array([row for rows in transcript.logits.values() for row in rows.values()])
    parity = compare(ours, model, lambda: reference_logits(model, sources, transcript), precision)
    record_property("parity", f"{'t5, ' + kind:20}{'folder':8}{precision:9}{parity}")
    assert parity.holds, str(parity)


def test_the_program_answers_as_transformers_does(root, tmp_path, sinter):
    model, source, plan = save_t5(tmp_path, "gated-gelu"), ids(9), tmp_path / "t5.plan"
    options = ["--set=target=6", "--set=tokens=1", "--precision=f32", "--target=cpu"]
    sinter("compile", root / "examples/t5.lua", "--weights", tmp_path, *options, "-o", plan)
    assert "entry 'encode' must run first" in sinter("generate", plan, "--tokens=0", status=1).stderr
    answer = sinter("lua", root / "examples/t5_answer.lua", plan, *map(str, source)).stdout.split()
    wanted = model.generate(torch.tensor(source)[None], max_new_tokens=6, do_sample=False)[0, 1:]
    assert list(map(int, answer)) == wanted.tolist()
