"""The `sinter` command as a user meets it, on the GPU if there is one."""

import json
import os
import pty
import re
import subprocess

import numpy as np
import pytest
from safetensors.numpy import save_file

SUBCOMMANDS = ["compile", "run", "generate", "explain", "check", "bench", "profile"]
WEIGHT = np.random.default_rng(0).normal(size=(64, 256)).astype(np.float32) / 16
X = np.random.default_rng(1).normal(size=(40, 256)).astype(np.float32)

LAYERS = """local sinter = require "sinter"
local g = sinter.graph()
g:entry("deep", function()
  local x = g:input("x", "bf16", { 2, 8 }):float()
  for _ = 1, g:option("layers", 32) do
    x = x:cumsum(-1)
    x = x:tanh()
  end
  return { y = x }
end)
g:entry("lookup", function()
  return { y = g:input("table", "f32", { 3 }):get_rows(g:input("ids", "i32", { 2 })) }
end)
return g
"""

LANGUAGE_MODEL = """local sinter = require "sinter"
local g = sinter.graph()
local w = g:weight("proj.weight")
return require("sinter.language").model {
  graph = g,
  context_length = 64,
  forward = function(tokens) return w:get_rows(tokens) end,
  head = function(hidden) return hidden:linear(w) end,
}
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory, root, sinter):
    """A folder with a checkpoint, scripts, an input and the plan of examples/step.lua."""
    folder = tmp_path_factory.mktemp("with spaces é")
    save_file({"proj.weight": WEIGHT}, folder / "w.safetensors")
    np.save(folder / "x.npy", X)
    (folder / "layers.lua").write_text(LAYERS)
    (folder / "model.lua").write_text(LANGUAGE_MODEL)
    sinter("compile", root / "examples/step.lua", "--weights", "w.safetensors", "-o", "step.plan", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def has_gpu(root, sinter):
    return "no GPU" not in sinter("run", root / "examples/memory.lua").stderr


def only_error(done):
    """The one line of a failure, after any notice that there is no GPU."""
    lines = [line for line in done.stderr.splitlines() if "CPU evaluator (" not in line]
    assert len(lines) == 1 and not done.stdout, done.stderr
    return lines[0]


def test_help_and_version(sinter):
    assert re.fullmatch(r"sinter \d+\.\d+\.\d+\n", sinter("--version").stdout)
    overview = sinter("--help").stdout
    assert sinter(status=2).stderr == overview
    for name in SUBCOMMANDS:
        assert name in overview
        assert f"Usage: sinter {name}" in sinter(name, "--help").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("frobnicate", "no command 'frobnicate'"),
        ("run", "needs a PLAN"),
        ("run step.plan extra", "unexpected argument 'extra'"),
        ("run step.plan --nonsense", "--nonsense: unknown option"),
        ("run step.plan --device tpu", "cuda or cpu"),
        ("run step.plan --input x.npy", "NAME=FILE.npy"),
        ("run step.plan --set a=1", "compiled already"),
        ("run layers.lua --device cpu", "'deep', 'lookup'"),
        ("compile layers.lua", "-o OUT.plan"),
        ("compile layers.lua -o layers.lua", "replace its own source"),
        ("compile step.plan -o other.plan", "is a plan"),
        ("compile layers.lua -o p --target sm_1", "sm_90"),
        ("compile layers.lua -o p --set layers", "NAME=VALUE"),
        ("compile layers.lua -o p --precision f8", "takes f32"),
        ("compile layers.lua -o p --scratch-budget lots", "such as 64MiB"),
        ("compile layers.lua -o p --disable-pass nothing", "nothing"),
        ("bench step.plan --repeats 0", "at least 1"),
        ("explain step.plan --width wide", "--width takes a whole number"),
    ],
)
def test_wrong_usage_exits_with_2(sinter, made, line, message):
    assert message in only_error(sinter(*line.split(), status=2, cwd=made))


@pytest.mark.parametrize("device", [[], ["--device", "cpu"]])
def test_run_finds_its_checkpoint_from_anywhere(sinter, made, tmp_path, has_gpu, device):
    outputs = ["--output", "y=y.npy", "--output", "best=best.npy"]
    done = sinter("run", made / "step.plan", "--input", f"x={made}/x.npy", *outputs, *device, cwd=tmp_path)
    assert done.stderr.count("no GPU") == (not has_gpu and not device)
    z = X / np.sqrt((X * X).mean(-1, keepdims=True) + 1e-6) @ WEIGHT.T
    y = z / (1 + np.exp(-z)) * 2 + 1
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), y, rtol=1e-4, atol=1e-5)
    assert (np.load(tmp_path / "best.npy") == np.argsort(-y)[:, :8]).all()


def test_weights_larger_than_the_staging_buffers_load_whole(sinter, tmp_path):
    table = np.arange(10_000_000, dtype=np.float32).reshape(-1, 4)
    ids = np.arange(0, len(table), 32_767)
    save_file({"table": table, "bias": table[1]}, tmp_path / "w.safetensors")
    np.save(tmp_path / "ids.npy", ids)
    (tmp_path / "rows.lua").write_text(f"""local g = require("sinter").graph()
        g:entry("rows", function()
          local rows = g:weight("table"):get_rows(g:input("ids", "i32", {{ {len(ids)} }}))
          return {{ y = rows + g:weight("bias") }}
        end)
        return g""")
    sinter("run", "rows.lua", "-w", "w.safetensors", "-i", "ids=ids.npy", "-o", "y=y.npy", cwd=tmp_path)
    assert (np.load(tmp_path / "y.npy") == table[ids] + table[1]).all()


def test_run_prints_outputs_that_it_does_not_save(sinter, root):
    assert "recalled: i32[5]\n  4 15 9 7 10\n" in sinter("run", root / "examples/memory.lua").stdout


def test_f32_files_feed_bf16_inputs(sinter, made, tmp_path):
    np.save(tmp_path / "x.npy", np.full((2, 8), 0.125, np.float32))
    arguments = ["--entry", "deep", "--set", "layers=1", "--input", "x=x.npy", "--output", "y=y.npy"]
    sinter("run", made / "layers.lua", *arguments, cwd=tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "y.npy")[1], np.tanh(np.arange(1, 9) / 8), rtol=1e-5)


def test_plans_are_reproducible(sinter, made, root, tmp_path):
    arguments = [root / "examples/step.lua", "--weights", made / "w.safetensors"]
    sinter("compile", *arguments, "-o", tmp_path / "again.plan")
    assert (tmp_path / "again.plan").read_bytes() == (made / "step.plan").read_bytes()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compile broken.lua -o old", "broken.lua:2"),
        ("compile absent.lua -o old", "absent.lua"),
        ("run absent.plan -o y=old", "absent.plan: cannot open"),
        ("run cut.plan -o y=old", "cut.plan: the plan is cut short"),
        ("run lfs.plan -o y=old", "lfs.plan is a Git LFS pointer"),
        ("run step.plan -i x=lfs.plan -o y=old", "lfs.plan is a Git LFS pointer"),
        ("run step.plan -o y=old", "input 'x' is missing"),
        ("run step.plan -i x=narrow.npy -o y=old", "axis 1 has length 255: it must be 256"),
        ("run step.plan -i x=long.npy -o y=old", "the plan allows 1 to 4096"),
        ("run step.plan -i x=x.npy -o y=old -o z=z.npy", "no output 'z'"),
        ("run step.plan -i x=x.npy -o y=old --entry stop", "no entry 'stop'"),
        ("run step.plan -i x=x.npy -o y=old --weights half.safetensors", "is f16[64, 256], but the plan"),
        ("run layers.lua -e lookup -i table=table.npy -i ids=ids.npy -o y=old", "layers.lua:12"),
        ("explain step.plan --width 5000", "widths of 1 to 4096"),
    ],
)
def test_errors_exit_with_1_and_lose_nothing(sinter, made, tmp_path, line, message):
    for name in ["step.plan", "x.npy", "layers.lua"]:
        (tmp_path / name).symlink_to(made / name)
    (tmp_path / "cut.plan").write_bytes((made / "step.plan").read_bytes()[:-1])
    (tmp_path / "lfs.plan").write_text("version https://git-lfs.github.com/spec/v1\n")
    (tmp_path / "broken.lua").write_text("local x = 1\nerror('no')")
    save_file({"proj.weight": WEIGHT.astype(np.float16)}, tmp_path / "half.safetensors")
    arrays = {"narrow": X[:, 1:], "long": np.zeros((4097, 256), np.float32), "table": X[0, :3], "ids": [0, 3]}
    for name, array in arrays.items():
        np.save(tmp_path / name, array)
    (tmp_path / "old").write_text("earlier")
    before = sorted(tmp_path.iterdir())
    assert message in only_error(sinter(*line.split(), status=1, cwd=tmp_path))
    assert (tmp_path / "old").read_text() == "earlier" and sorted(tmp_path.iterdir()) == before


def test_a_full_output_is_an_error(build, made):
    with open("/dev/full", "w") as full:
        command = [build / "bin/sinter", "explain", made / "step.plan"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 1 and "standard output" in done.stderr


def test_progress_shows_on_a_terminal_alone(sinter, build, made):
    arguments = ["run", "step.plan", "--input", "x=x.npy", "--device", "cpu"]
    assert sinter(*arguments, cwd=made).stderr == ""
    reader, terminal = pty.openpty()
    subprocess.run(
        [build / "bin/sinter", *arguments], cwd=made, stdout=subprocess.PIPE, stderr=terminal, check=True
    )
    os.close(terminal)
    assert b"loading weights [" in os.read(reader, 4096)
    os.close(reader)


def test_explain_gives_ops_lines_and_memory(sinter, made):
    report = json.loads(sinter("explain", made / "step.plan", "--width", 1, "--json").stdout)
    (bucket,) = report["buckets"]
    ops = {(op["op"], op["line"]) for launch in bucket["launches"] for op in launch["ops"]}
    assert {("product", 13), ("write", 14), ("top_k", 15)} <= ops
    assert bucket["dims"] == {"T": [1, 1]} and bucket["inputs"] == {"x": "f32[T, 256]"}
    assert report["memory"]["weight_bytes"] >= WEIGHT.nbytes
    assert report["memory"]["state_bytes_per_sequence"] == 256
    text = sinter("explain", made / "step.plan", "--width", 1).stdout
    assert f"{len(bucket['launches'])} launches" in text and re.search(r"step\.lua:15  top_k", text)
    assert sinter("explain", made / "step.plan", "--width", 1, "--ir").stdout.count("entry step") == 1


def test_explain_shows_the_chunks_of_a_conversion(root, sinter, tmp_path):
    save_file({"proj.weight": WEIGHT.astype(np.float16)}, tmp_path / "w.safetensors")
    options = ["--kernels=precompiled", "--scratch-budget=24KiB", "--width=4096"]
    text = sinter("explain", root / "examples/step.lua", "-w", "w.safetensors", *options, cwd=tmp_path).stdout
    assert "w is converted to f32 in 3 chunks of up to 24 rows" in text


@pytest.mark.parametrize("options", ["--kernels precompiled", "--target cpu"])
def test_explain_folds_layers(sinter, made, options):
    text = sinter("explain", "layers.lua", "--entry", "deep", *options.split(), cwd=made).stdout
    assert re.search(r"3[12] times \(launches", text) and text.count("\n") < 30


def test_bench_times_an_entry(sinter, made):
    result = json.loads(sinter("bench", made / "step.plan", "--width", 2, "--repeats", 3, "--json").stdout)
    assert result["entry"] == "step" and 0 < result["least"] <= result["microseconds"] <= result["most"]


def test_bench_counts_a_language_models_tokens(sinter, made):
    arguments = [
        "bench",
        "model.lua",
        "--weights",
        "w.safetensors",
        "--set",
        "tokens=4",
        "--set",
        "sequences=2",
    ]
    arguments += ["--repeats", 1, "--kernels", "precompiled"]
    result = json.loads(
        sinter(*arguments, "-n", 4, "--prompt-length", 6, "--depth", 2, "--json", cwd=made).stdout
    )
    assert (result["decode"]["tokens"], result["prefill"]["tokens"]) == (4, 6)
    assert result["decode"]["tokens_per_second"] > 0 and result["prefill"]["tokens_per_second"] > 0
    assert "full after 64 of 65" in only_error(sinter(*arguments, "-n", 65, status=1, cwd=made))
    batch = json.loads(sinter(*arguments, "-n", 3, "--sequences", 2, "--json", cwd=made).stdout)
    assert batch["sequences"] == 2 and batch["decode"]["tokens_per_second"] > 0
    assert "at most 2 sequences" in only_error(sinter(*arguments, "--sequences", 3, status=2, cwd=made))


def test_values_and_operands_reach_the_command_as_typed(sinter, made):
    odd = "!#:+ !#: !#:!#:+"
    assert f"'{odd}'" in only_error(sinter("run", "--entry", odd, "step.plan", status=1, cwd=made))
    assert odd in only_error(sinter("run", f"{odd}.plan", status=1, cwd=made))


def test_profile_folds_equal_launches(sinter, made, has_gpu):
    arguments = ["profile", "layers.lua", "--entry", "deep", "--kernels", "precompiled", "--repeats", 1]
    assert "needs a GPU" in only_error(sinter(*arguments, "--device", "cpu", status=1, cwd=made))
    if not has_gpu:
        pytest.skip("needs a GPU")
    kernels = json.loads(sinter(*arguments, "--json", cwd=made).stdout)["kernels"]
    assert sum(kernel["share"] for kernel in kernels) == pytest.approx(1, abs=1e-4)
    tanh = next(kernel for kernel in kernels if kernel["ops"][0]["op"] == "tanh")
    assert (tanh["count"], tanh["bytes"], tanh["operations"]) == (32, 32 * 2 * 16 * 4, 0)
    assert re.search(r" 32 .* GB/s .*% .* layers.lua:7\n", sinter(*arguments, cwd=made).stdout)


def test_the_c_example_recalls(sinter, root, build, tmp_path):
    sinter("compile", root / "examples/memory.lua", "-o", tmp_path / "memory.plan")
    printed = subprocess.check_output([build / "tests/run_plan", tmp_path / "memory.plan"], text=True)
    assert printed.split() == ["4", "15", "9", "7", "10"]


@pytest.mark.parametrize("name", ["libsinter.so", "libsinter-text.so"])
def test_libraries_export_only_their_interface_and_need_no_cuda(build, name):
    library = build / "lib" / name
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True).split()
    assert symbols and all(symbol.startswith("sinter_") for symbol in symbols)
    needed = re.findall(r"NEEDED\s+(\S+)", subprocess.check_output(["objdump", "-p", library], text=True))
    assert not [other for other in needed if re.match("lib(cu|nv|lua|stdc)", other)]
