"""Runs Lua scripts on the CPU."""

import gguf
import numpy as np
import pytest
from libsinter import open_context

PRELUDE = 'local sinter = require "sinter"; local g = sinter.graph(); local T = g:dim("T", 1, 16)\n'


@pytest.fixture
def script(tmp_path):
    """Saves a script whose line 1 makes the graph `g` and a dim `T`, so that `body` starts at line 2."""

    def save(body):
        path = tmp_path / "case.lua"
        path.write_text(f"{PRELUDE}{body}\nreturn g\n")
        return path

    return save


@pytest.fixture
def run(sinter, tmp_path):
    """Gives the named outputs of `sinter run`."""

    def outputs(path, names, *options, **inputs):
        for name, array in inputs.items():
            np.save(tmp_path / f"{name}.in.npy", array)
        ports = [f"--input={name}={tmp_path}/{name}.in.npy" for name in inputs]
        ports += [f"--output={name}={tmp_path}/{name}.npy" for name in names]
        sinter("run", path, "--device", "cpu", *ports, *options)
        return [np.load(tmp_path / f"{name}.npy") for name in names]

    return outputs


@pytest.fixture
def context_of(sinter, build, tmp_path):
    def opened(path, sequences=1):
        sinter("compile", path, "--target", "cpu", "-o", tmp_path / "case.plan")
        return open_context(build, tmp_path / "case.plan", sequences=sequences)

    return opened


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    """A GGUF file whose one tensor is `w`, Q8_0 [8, 64], and that tensor's values."""
    path, kind = tmp_path_factory.mktemp("weights") / "w.gguf", gguf.GGMLQuantizationType.Q8_0
    blocks = gguf.quantize(np.random.default_rng(0).normal(size=(8, 64)).astype(np.float32), kind)
    writer = gguf.GGUFWriter(path, "toy")
    writer.add_block_count(3)
    writer.add_tensor("w", blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path, gguf.dequantize(blocks, kind)
