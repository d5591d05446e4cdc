"""The operator benchmark's own workings, at toy sizes on the CPU evaluator."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from operators import read_rows, script_of
from workloads import workload_of

HERE = Path(__file__).parent
TOY_TABLE = """\
row,must,goal
op/top-k-3x500-k7,1e9,1e9
op/argsort-2x300,1e9,
toy/top-k-1x500-k7-sorted,,
toy/cumsum-2x100,,
toy/delta-2x3x2,,
toy/delta-per-channel-1x3x1,,
toy/bf16-to-f32-4x8,,
toy/f32-9x16-times-bf16-24x16,,
toy/transpose-3x5,,
toy/broadcast-3x5,,
toy/strided-3x6,,
toy/permuted-3x5,,
toy/permuted-2x3x4x5,,
toy/stepped-3x6,,
toy/flipped-3x5,,
toy/tiling-6x4-by-2x2,,
toy/softmax-3x5,,
toy/sum-3x5-axis0,,
toy/get-rows-3x5,,
toy/add-rows-3x5,,
toy/top-k-1x4-k5,,
toy/cumsum-1x9,1e-9,
"""


def test_every_row_is_checked_and_a_failing_one_does_not_stop_the_rest(build, tmp_path, python_environment):
    table = tmp_path / "toy.csv"
    table.write_text(TOY_TABLE)
    command = [sys.executable, HERE / "operators.py", "--target", "cpu", "--table", table, "--build", build]
    done = subprocess.run(command, env=python_environment, capture_output=True, text=True, check=False)
    lines = {line.split()[0]: line for line in done.stdout.splitlines()}
    assert done.returncode == 1, done.stderr
    assert [name for name, line in lines.items() if "FAILED" in line] == ["toy/top-k-1x4-k5"]
    assert "k is 5" in lines["toy/top-k-1x4-k5"]
    assert lines["op/top-k-3x500-k7"].endswith("goal")
    assert lines["op/argsort-2x300"].endswith("ok")
    assert lines["toy/cumsum-1x9"].endswith("MISSED")
    assert "op/argsort-2x300-equal" in lines


def test_every_row_of_the_table_has_a_script():
    sets = {row.name: script_of(workload_of(row.name))[1] for row in read_rows(HERE / "operators.csv", "")}
    assert sets["op/top-k-1x248320-k40"] == 64
    assert sets["op/top-k-512x16384-k2048"] == 6
    assert sets["op/transpose-8192x8192"] == 1


@pytest.mark.parametrize("indices, wrong", [([1, 2], False), ([2, 1], False), ([1, 3], True), ([1, 1], True)])
def test_unsorted_winners_may_come_in_any_order_but_ties_go_to_the_lower_index(indices, wrong):
    x, chosen = torch.tensor([[0.0, 5, 3, 3]]), torch.tensor([indices])
    assert (workload_of("op/top-k-1x4-k2").error(x, x.gather(-1, chosen), chosen) > 0) == wrong
