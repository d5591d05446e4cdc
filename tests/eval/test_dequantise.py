"""Every quantised type decodes to the same bits as an independent decoder, from both layouts."""

import re

import gguf
import numpy as np

ROWS, COLUMNS = 48, 1024

# A cast of a weight happens at load, from the file's layout. A gather reads the packed layout.
SCRIPT = """
local g = require("sinter").graph()
local cast, gathered = g:weight("cast"), g:weight("gathered")
g:entry("decode", function()
  return { from_file = cast:cast("f32"), from_packed = gathered:get_rows(g:input("ids", "i32", { %d })) }
end)
return g
"""


def pytest_generate_tests(metafunc):
    table = (metafunc.definition.path.parents[2] / "ir" / "types.def").read_text()
    metafunc.parametrize("name", re.findall(r"^QUANT\((\w+),", table, re.MULTILINE))


def decode(blocks, kind):
    if kind.name != "Q1_0":
        return gguf.dequantize(blocks, kind)
    blocks = blocks.reshape(-1, 18)
    factors = blocks[:, :2].copy().view(np.float16).astype(np.float32)
    signs = np.unpackbits(blocks[:, 2:], axis=1, bitorder="little")
    return np.where(signs, factors, -factors).reshape(ROWS, COLUMNS)


def write_checkpoint(path, blocks, kind):
    writer = gguf.GGUFWriter(path, "test")
    for tensor in ("cast", "gathered"):
        writer.add_tensor(tensor, blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def test_random_blocks(sinter, tmp_path, name):
    kind = gguf.GGMLQuantizationType[name]
    block, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = np.random.default_rng(kind).integers(0, 256, (ROWS, COLUMNS // block * size), dtype=np.uint8)
    write_checkpoint(tmp_path / "w.gguf", blocks, kind)
    (tmp_path / "decode.lua").write_text(SCRIPT % ROWS)
    np.save(tmp_path / "ids.npy", np.arange(ROWS, dtype=np.int32))

    sinter("compile", "decode.lua", "--weights", "w.gguf", "--target", "cpu", "-o", "p.plan", cwd=tmp_path)
    assert f"packed {name.lower()}[".encode() in (tmp_path / "p.plan").read_bytes()
    outputs = ["--output", "from_file=from_file.npy", "--output", "from_packed=from_packed.npy"]
    sinter("run", "p.plan", "--device", "cpu", "--input", "ids=ids.npy", *outputs, cwd=tmp_path)

    with np.errstate(all="ignore"):
        wanted = decode(blocks, kind)
    numbers = ~np.isnan(wanted)
    for output in ("from_file", "from_packed"):
        got = np.load(tmp_path / f"{output}.npy")
        np.testing.assert_array_equal(np.isnan(got), ~numbers)
        np.testing.assert_array_equal(got.view(np.uint32)[numbers], wanted.view(np.uint32)[numbers])
