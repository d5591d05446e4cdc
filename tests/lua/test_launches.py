"""How many kernels the passes leave, as `sinter explain` reports them."""

import json
import subprocess
import sys

import pytest

MOST_IN_A_LAYER = 6
DEPTH = 'config:number("block_count", "num_hidden_layers")'
GATE = "    local gate = gate_proj(x):unflatten(-1, { heads, value_size })\n"
BETA = "    local beta, step = beta_and_step(x)\n    beta = beta:sigmoid()\n"
CONVOLUTION = "    local mixed, new_window = qkv_proj(x):causal_conv(taps, window)\n"
WINDOW_WRITE = "    window:write(new_window)\n"
KEYS = "    local k = k_proj(x):unflatten(-1, { -1, head_size })\n"
QUERIES = "    local q, gate = q_proj(x)"
MLP = """local gate, up = block:linear "ffn_gate", block:linear "ffn_up"
  local function mlp(x) return block:linear "ffn_down"(gate(x):gelu() * up(x)) end"""

# Edits of the shipped script: each text, and what replaces it.
VARIANTS = {
    "as shipped": [],
    "GELU for SiLU": [
        (":silu()", ":gelu()"),
        ("local mlp = experts.present(block) and mixture(block) or block:swiglu()", MLP),
    ],
    "biases": [
        ("qkv_proj(x)", "(qkv_proj(x) + taps:select(1, 0))"),
        ("x + mlp(mlp_norm(x))", 'x + (mlp(mlp_norm(x)) + block:tensor "attn_norm.weight")'),
        ("v_proj(x):unflatten(-1, { -1", "(v_proj(x) + 0.5):unflatten(-1, { -1"),
    ],
    "scaled residuals": [("x + mixer(", "0.7 * x + 0.3 * mixer("), ("x + mlp(", "x * 1.5 + mlp(")],
    "no convolution": [(CONVOLUTION, "    local mixed = qkv_proj(x)\n"), (WINDOW_WRITE, "")],
    "reordered lines": [
        (GATE, ""),
        (BETA, ""),
        (WINDOW_WRITE, ""),
        (CONVOLUTION, GATE + BETA + CONVOLUTION + WINDOW_WRITE),
        (KEYS, ""),
        (QUERIES, KEYS + QUERIES),
    ],
}


@pytest.fixture
def explain(sinter):
    """The buckets of a script's entry, narrowest first."""

    def buckets(path, entry, *options):
        report = json.loads(sinter("explain", path, "--target", "cpu", "--json", *options).stdout)
        return [bucket for bucket in report["buckets"] if bucket["entry"] == entry]

    return buckets


@pytest.fixture(scope="module")
def checkpoint(root, tmp_path_factory):
    """Three delta layers, and then one of attention."""
    path = tmp_path_factory.mktemp("launches") / "tiny.gguf"
    subprocess.run(
        [sys.executable, root / "tests/benchmarks/synth_gguf.py", "tiny", "q4_k_m", path], check=True
    )
    return path


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_decode_layer_takes_few_launches_however_it_is_written(
    variant, root, checkpoint, explain, tmp_path
):
    text = (root / "lua/models/qwen35.lua").read_text()
    for old, new in [(DEPTH, 'g:option("depth", 0)'), *VARIANTS[variant]]:
        assert old in text
        text = text.replace(old, new)
    (tmp_path / "model.lua").write_text(text)

    def launches(depth):
        settings = [f"--set={setting}" for setting in (f"depth={depth}", "tokens=1", "sequences=1")]
        return len(
            explain(tmp_path / "model.lua", "decode", "--weights", checkpoint, *settings)[0]["launches"]
        )

    two, three, four = map(launches, (2, 3, 4))
    assert 0 < three - two <= MOST_IN_A_LAYER
    assert 0 < four - three <= MOST_IN_A_LAYER


def test_a_chain_of_500_elementwise_ops_is_one_kernel(script, explain):
    path = script("""g:entry("e", function()
      local x, y = g:input("x", "f32", { T, 64 }), g:input("y", "f32", { 64 })
      for i = 1, 125 do x = (x * (1 + i / 1000) + y):tanh() - y end
      return { x = x }
    end)""")
    for bucket in explain(path, "e"):
        (launch,) = bucket["launches"]
        assert len(launch["ops"]) >= 500


def test_a_chain_too_long_for_one_kernel_is_cut(script, explain):
    path = script("""g:entry("e", function()
      local x = g:input("x", "f32", { 64 })
      for _ = 1, 10000 do x = x:sin() end
      return { x = x }
    end)""")
    assert len(explain(path, "e")[0]["launches"]) == 3


RULE = """local N = g:dim("N", 1, 2)
local pool = g:state("pool", "f32", {{ {slots} {snapshots} 1, 16, 16 }})
g:entry("e", function()
  local k, gate = g:input("k", "f32", {{ {batch} T, 1, 16 }}), g:input("gate", "f32", {{ {batch} T, 1 }})
  local ids = g:input("ids", "i32", {{ N }})
  local y, new = sinter.gated_delta_net {{
    q = k, k = k, v = k, g = gate, beta = gate, state = {old}, snapshots = {count} }}
  pool:write({new})
  return {{ y = y }}
end)"""
WHOLE_STATE = {"slots": "", "batch": "", "old": "pool", "new": "new"}
CHOSEN_SLOTS = {"slots": "5,", "batch": "N,", "old": "pool:get_rows(ids)", "new": "pool:set_rows(ids, new)"}


@pytest.mark.parametrize("count", [0, 3])
@pytest.mark.parametrize("memory", [WHOLE_STATE, CHOSEN_SLOTS], ids=["whole state", "chosen slots"])
def test_a_delta_rule_never_copies_its_state(memory, count, script, explain):
    buckets = explain(script(RULE.format(snapshots="3," if count else "", count=count, **memory)), "e")
    assert buckets[0]["dims"]["T"][1] <= 8 < buckets[-1]["dims"]["T"][1]
    for bucket in buckets:
        (launch,) = bucket["launches"]
        assert {"delta", "write"} <= {op["op"] for op in launch["ops"]}


def test_a_copied_state_is_explained(script, explain):
    path = script("""local pool = g:state("pool", "f32", { 5, 4 })
    g:entry("e", function()
      local from, to = g:input("from", "i32", { 2 }), g:input("to", "i32", { 2 })
      pool:write(pool:set_rows(to, pool:get_rows(from) + 1))
    end)""")
    (remark,) = explain(path, "e")[0]["declined"]
    assert (remark["pass"], remark["line"]) == ("write-in-place", 5)
    assert "reads other rows" in remark["reason"]
