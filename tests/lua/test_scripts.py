"""Whole scripts: the examples, options, metadata, and files as users save them."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file


def test_the_step_example(root, run, tmp_path):
    random = np.random.default_rng(0)
    w, x = (
        random.normal(0, 0.1, (64, 256)).astype(np.float32),
        random.normal(size=(7, 256)).astype(np.float32),
    )
    save_file({"proj.weight": w}, tmp_path / "proj.safetensors")
    options = ["--weights", tmp_path / "proj.safetensors"]
    y, best, total = run(root / "examples" / "step.lua", ["y", "best", "total"], *options, x=x)
    z = x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) @ w.T
    np.testing.assert_allclose(y, z / (1 + np.exp(-z)) * 2 + 1, rtol=1e-4)
    np.testing.assert_allclose(total, y.sum(0), rtol=1e-5)
    np.testing.assert_array_equal(best, np.argsort(-y)[:, :8])


def test_the_memory_example_recalls_its_pairs(root, run):
    keys, recalled = run(root / "examples" / "memory.lua", ["keys", "recalled"])
    assert dict(zip(keys, recalled, strict=True)) == {1: 10, 2: 7, 3: 9, 4: 15, 5: 4}


@pytest.mark.parametrize("start", ["\ufeff", "#!/usr/bin/env lua\r\n"])
def test_a_script_saved_on_windows_requires_files_beside_it(tmp_path, run, sinter, start):
    folder = tmp_path / "my models; v1.0 é?"
    (folder / "parts").mkdir(parents=True)
    (folder / "parts" / "double.lua").write_text("\ufeffreturn function(x)\r\n  return x * 2\r\nend\r\n")
    lines = [
        'local sinter, double = require "sinter", require "parts.double"',
        "local g = sinter.graph()",
        'g:entry("e", function() return { y = double(g:option("bad", false) or sinter.arange(3)) } end)',
        "return g",
    ]
    (folder / "main.lua").write_text(start + "\r\n".join(lines))
    assert run(folder / "main.lua", ["y"])[0].tolist() == [0, 2, 4]
    assert "double.lua:2: " in sinter("run", folder / "main.lua", "--set", "bad=true", status=1).stderr


def test_options_take_their_defaults_types(script, run):
    body = """local size, gain, twice = g:option("size", 2), g:option("gain", 1.0), g:option("twice", true)
    local name, shift = g:option("name", "1"), g:option "shift"
    g:entry("e", function()
      return { y = sinter.arange(size) * gain * (twice and 2 or 1) + #name + shift }
    end)"""
    assert run(script(body), ["y"], "--set", "shift=0")[0].tolist() == [1, 3]
    settings = [f"--set={text}" for text in ("size=3", "gain=0.5", "twice=false", "name=a=b", "shift=10")]
    assert run(script(body), ["y"], *settings)[0].tolist() == [13, 13.5, 14]


def test_a_script_reads_its_checkpoint(script, run, weights):
    body = """local config = g:checkpoint()
    assert(config.format == "gguf" and config.architecture == "toy" and config:find "absent" == nil)
    assert(g:has_weight "w" and not g:has_weight "v" and g:weight("w").dtype == "q8_0")
    g:entry("e", function() return { y = config:number("absent", "block_count") } end)"""
    assert run(script(body), ["y"], "--weights", weights[0]) == [3]


def test_the_plan_carries_metadata_with_sorted_keys(script, context_of):
    body = """g:metadata { z = { 1, 2.5, "é\\n", {} }, m = { b = false, a = true } }
    g:metadata { a = 1 }
    g:entry("e", function() return { y = 1 } end)"""
    wanted = {"a": 1, "m": {"a": True, "b": False}, "z": [1, 2.5, "é\n", []]}
    with context_of(script(body)) as context:
        assert context.metadata() == json.dumps(wanted, separators=(",", ":"), ensure_ascii=False)


@pytest.mark.parametrize(
    ("graph", "options", "dtype"),
    [
        ("", [], "f32"),
        ("precision = 'reduced'", [], "bf16"),
        ("precision = 'reduced'", ["--precision=f32"], "f32"),
    ],
)
def test_precision_sets_the_caches_type(tmp_path, sinter, graph, options, dtype):
    (tmp_path / "p.lua").write_text(f"""local g = require("sinter").graph {{ {graph} }}
    print(g:cache("c", {{ 4 }}).dtype)
    g:entry("e", function() return {{ y = 1 }} end)
    return g""")
    done = sinter("compile", tmp_path / "p.lua", "--target", "cpu", *options, "-o", tmp_path / "p.plan")
    assert done.stderr.splitlines()[0] == dtype
