"""The model benchmark's own workings, at toy sizes on the CPU evaluator."""

import json
import subprocess
import sys
from argparse import Namespace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import synth_gguf
from models import read_rows

HERE = Path(__file__).parent
TOY_TABLE = """\
row,llama.cpp,limit,must,goal,like
decode/tiny-q4_k_m,5,1000,0.001,0.001,
prefill/tiny-q4_k_m-3,7,1e9,1e9,,
decode/tiny-llama-q5_k_m-batch-2,,1e9,,,decode/tiny-q4_k_m
decode/tiny-llama-q4_0-context-3,,,,,
decode/tiny-bf16,,,,,
verify/tiny-q4_k_m-4,,,1e-9,,
wait/compile-empty-cache,,,1e9,,
wait/start,,,1e-9,,
"""


def test_every_row_is_timed_and_a_failing_one_does_not_stop_the_rest(build, tmp_path, python_environment):
    (tmp_path / "toy.csv").write_text(TOY_TABLE)
    (tmp_path / "tiny-bf16.gguf").write_text("cut short")
    command = [sys.executable, HERE / "models.py", "--target", "cpu", "--table", "toy.csv", "--build", build]
    command += ["--checkpoints", ".", "--steps", "2", "--wait-model", "tiny-q4_k_m"]
    command += ["--json", "results.json", "--chart", "chart.svg"]
    done = subprocess.run(
        command, env=python_environment, capture_output=True, text=True, check=False, cwd=tmp_path
    )
    lines = {line.split()[0]: line for line in done.stdout.splitlines()}
    assert done.returncode == 1, done.stderr
    assert [name for name, line in lines.items() if "FAILED" in line] == ["decode/tiny-bf16"]
    assert lines["decode/tiny-q4_k_m"].endswith("goal")
    assert lines["prefill/tiny-q4_k_m-3"].endswith("MISSED")
    assert lines["verify/tiny-q4_k_m-4"].endswith("MISSED")
    assert lines["wait/compile-empty-cache"].endswith("ok")
    assert lines["wait/start"].endswith("MISSED")
    results = json.loads((tmp_path / "results.json").read_text())
    share = results["decode/tiny-q4_k_m"]["sinter"] * (1 / 1000 + 4 * 7e-6)
    assert results["decode/tiny-llama-q5_k_m-batch-2"]["must"] == pytest.approx(0.8 * share / 7e-6, 1e-3)
    words = [text.text for text in ElementTree.parse(tmp_path / "chart.svg").findall("{*}text")]
    assert [word for word in words if "/" in word] == ["decode/tiny-q4_k_m", "prefill/tiny-q4_k_m-3"]


def test_every_row_of_the_table_has_a_workload():
    rows = read_rows(Namespace(table=HERE / "models.csv", rows="", steps=128, wait_model="4b-q4_k_m"))
    assert all(row.like or "must" in row.figures for row in rows)


@pytest.mark.parametrize("kind", ["q4_0", "q8_0", "q4_k", "q5_k", "q6_k"])
def test_random_blocks_keep_activations_in_range(kind):
    gguf = pytest.importorskip("gguf")
    blocks = synth_gguf.random_blocks(synth_gguf.Tensor("w", (256, 1024), kind), np.random.default_rng(0))
    values = gguf.dequantize(blocks, gguf.GGMLQuantizationType[kind.upper()]) * 1024**0.5
    assert abs(values.mean()) < 0.01 and 0.8 < values.std() < 1.2


def test_the_sweep_of_weight_types_prints_a_share_for_each_use(build, python_environment):
    command = [sys.executable, HERE / "weights.py", "q4_k|^f16", "--target", "cpu", "--shape", "2", "256"]
    done = subprocess.run(
        [*command, "--build", build], env=python_environment, capture_output=True, text=True, check=True
    )
    rows = [line.split() for line in done.stdout.splitlines()[1:]]
    assert [(row[0], sum(cell.endswith("%") for cell in row)) for row in rows] == [("f16", 7), ("q4_k", 7)]
