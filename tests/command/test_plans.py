"""Plans that travel: to another card, through a used kernel cache, and to a later version of Sinter."""

import os
from pathlib import Path

import pytest

RECALLED = "4 15 9 7 10"
NORM = """
local sinter = require "sinter"
local g = sinter.graph()
g:entry("e", function()
  return { y = g:input("x", "f32", { 2, 8 }):rms_norm { eps = require "eps" }:exp() }
end)
return g
"""


def test_a_released_plan_still_runs(sinter):
    """version1.plan is examples/memory.lua, for the CPU, from the first release. Never make it again."""
    assert RECALLED in sinter("run", Path(__file__).with_name("version1.plan")).stdout


def test_a_plan_for_several_targets_runs_anywhere(sinter, root, tmp_path):
    plan = tmp_path / "memory.plan"
    sinter(
        "compile",
        root / "examples/memory.lua",
        "--target=sm_120,portable",
        "--kernels=precompiled",
        "-o",
        plan,
    )
    assert RECALLED in sinter("run", plan).stdout
    heading = sinter("explain", plan).stdout.splitlines()[0]
    assert "sm_120" in heading and "portable" in heading


@pytest.mark.parametrize(
    ("targets", "message"),
    [("sm_90,sm_70", "unknown target 'sm_70'"), ("sm_90,", "unknown target ''"), ("cpu,cpu", "named twice")],
)
def test_a_bad_list_of_targets_is_refused(sinter, root, targets, message):
    assert message in sinter("explain", root / "examples/memory.lua", "--target", targets, status=2).stderr


def test_a_change_to_a_required_file_gets_past_the_cache(sinter, tmp_path):
    (tmp_path / "norm.lua").write_text(NORM)

    def compiled(eps, cache):
        (tmp_path / "eps.lua").write_text(f"return {eps}")
        environment = {**os.environ, "SINTER_CACHE": str(tmp_path / cache)}
        sinter("compile", "norm.lua", "--target=portable", "-o", "norm.plan", cwd=tmp_path, env=environment)
        return (tmp_path / "norm.plan").read_bytes()

    assert compiled(1e-6, "used") != compiled(1e-5, "used") == compiled(1e-5, "empty")
