"""Every family of kernels compiles, through both routes, for the oldest target and for Hopper."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

EITHER_ROUTE = {"matvec", "attention", "delta_step", "delta_chunked", "top_k", "sort", "cumsum"}
FAMILIES = {
    "precompiled": EITHER_ROUTE | {"strided", "reduce"},
    "generated": EITHER_ROUTE | {"chain", "rows", "batch", "grouped", "attention_split", "attention_wide"},
}


@pytest.fixture(scope="module")
def checkpoint(root, tmp_path_factory):
    path = tmp_path_factory.mktemp("families") / "tiny.gguf"
    command = [sys.executable, root / "tests/benchmarks/synth_gguf.py", "tiny-moe", "q4_k_m", path]
    subprocess.run(command, check=True)
    return path


@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
@pytest.mark.parametrize("route", FAMILIES)
def test_every_family_compiles(route, target, checkpoint, sinter):
    script = Path(__file__).with_name("families.lua")
    done = sinter(
        "explain", script, "--weights", checkpoint, "--target", target, "--kernels", route, "--json"
    )
    launches = [launch for bucket in json.loads(done.stdout)["buckets"] for launch in bucket["launches"]]
    kernels = {launch.get("kernel", "") for launch in launches}
    wanted = FAMILIES[route] | ({"tall"} if (route, target) == ("generated", "sm_90") else set())
    assert {family for family in wanted if not any(name.startswith(family) for name in kernels)} == set()
