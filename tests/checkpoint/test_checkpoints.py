"""Checkpoints written by the gguf and safetensors packages, and the files that people mistake for them."""

import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from safetensors.numpy import save_file

gguf = pytest.importorskip("gguf")

RANDOM = np.random.default_rng(0)
TENSORS = {
    "layers.0.weight": RANDOM.normal(size=(3, 5)).astype(np.float32),
    "layers.1.weight": RANDOM.normal(size=(2, 3, 7)).astype(np.float16),
    "größe": np.arange(9, dtype=np.int32),
}
TYPE_NAMES = {"float32": "f32", "float16": "f16", "int32": "i32", "bool": "bool"}
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 269060552\n"


def described(tensors):
    return {
        name: [f"{TYPE_NAMES[x.dtype.name]}{list(x.shape)}", x.tobytes().hex()] for name, x in tensors.items()
    }


@pytest.fixture
def run(build):
    command = build / "tests" / "describe_checkpoint"
    return lambda *arguments: subprocess.run(
        [command, *arguments], capture_output=True, text=True, check=False
    )


@pytest.fixture
def read(run):
    def opened(path):
        done = run(path)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return opened


@pytest.fixture
def refusal(run):
    def message(path, *weights):
        done = run(path, *weights)
        assert done.returncode == 1 and done.stderr.count("\n") == 1, done.stderr
        assert str(path) in done.stderr
        return done.stderr

    return message


def write_gguf(path, prepare=lambda writer: None, **options):
    writer = gguf.GGUFWriter(path, "toy", **options)
    prepare(writer)
    for name, tensor in TENSORS.items():
        writer.add_tensor(name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def patch(path, offset, data):
    contents = bytearray(path.read_bytes())
    contents[offset : offset + len(data)] = data
    path.write_bytes(contents)


def write_shards(folder):
    weight_map = {name: f"model-{i + 1:05}-of-00003.safetensors" for i, name in enumerate(TENSORS)}
    for name, file in weight_map.items():
        save_file({name: TENSORS[name]}, folder / file, metadata={"format": "pt"})
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}))


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("alignment", [1, 8, 24, 32, 4096])
def test_gguf_of_any_alignment(tmp_path, read, version, alignment):
    def align(writer):
        writer.data_alignment = alignment
        writer.add_uint32("general.alignment", alignment)

    path = write_gguf(tmp_path / "no extension", align)
    patch(path, 4, bytes([version]))
    seen = read(path)
    assert (seen["format"], seen["tensors"]) == ("gguf", described(TENSORS))


def test_gguf_keys_of_every_type(tmp_path, read):
    keys = {f"uint{bits}": min(2**bits - 1, 2**62) for bits in (8, 16, 32, 64)}
    keys |= {f"int{bits}": -(2 ** (bits - 1)) for bits in (8, 16, 32, 64)}
    keys |= {"float32": 0.25, "float64": 0.1, "bool": True, "string": "naïve", "array": [[1, 2], [3]]}

    def add_keys(writer):
        for kind, value in keys.items():
            getattr(writer, f"add_{kind}")(kind, value)
        writer.add_float32("unbounded", np.inf)
        writer.add_token_list([f"token {i}" for i in range(248_320)])

    expected = keys | {"general.architecture": "toy", "unbounded": sys.float_info.max}
    assert read(write_gguf(tmp_path / "m.gguf", add_keys))["metadata"] == expected


def test_every_gguf_type_is_read_or_refused_by_name_when_used(tmp_path, read, refusal):
    rows = {}

    def add_tensors(writer):
        for kind, (block, size) in gguf.GGML_QUANT_SIZES.items():
            rows[kind.name] = RANDOM.integers(256, size=(2, 256 // block * size), dtype=np.uint8)
            writer.add_tensor(kind.name, rows[kind.name], raw_dtype=kind)

    path = write_gguf(tmp_path / "m.gguf", add_tensors)
    seen = read(path)["tensors"]
    for name, data in rows.items():
        assert seen[name] in (name, [f"{name.lower()}[2, 256]", data.tobytes().hex()])
    assert all(
        seen[name] != name for name in ("BF16", "Q8_0", "Q4_0", "Q5_0", "Q4_K", "Q5_K", "Q6_K", "MXFP4")
    )
    assert "'IQ2_XXS' has type IQ2_XXS" in refusal(path, "IQ2_XXS")


@pytest.mark.parametrize("part", [1, 2, 4])
def test_split_gguf_opens_from_any_part(tmp_path, read, part):
    write_gguf(tmp_path / "m.gguf", split_max_tensors=1, small_first_shard=True)
    seen = read(tmp_path / f"m-0000{part}-of-00004.gguf")
    assert seen["tensors"] == described(TENSORS)
    assert seen["metadata"]["general.architecture"] == "toy"


def test_split_gguf_with_a_part_missing_or_renamed(tmp_path, refusal):
    write_gguf(tmp_path / "m.gguf", split_max_tensors=1)
    first, second, _ = sorted(tmp_path.iterdir())
    second.unlink()
    assert second.name in refusal(first)
    assert "must end in -00001-of-00003.gguf" in refusal(first.rename(tmp_path / "m.gguf"))


@pytest.mark.parametrize(("version", "cause"), [(b"\1\0\0\0", "version 1"), (b"\0\0\0\3", "big-endian")])
def test_other_kinds_of_gguf(tmp_path, refusal, version, cause):
    patch(write_gguf(tmp_path / "m.gguf"), 4, version)
    assert cause in refusal(tmp_path / "m.gguf")


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [(0, 43, "has type F8_E4M3"), (4, 4, "not a multiple of the file's alignment")],
)
def test_gguf_record_with_another_type_or_offset(tmp_path, refusal, field, value, cause):
    path, name = write_gguf(tmp_path / "m.gguf"), "layers.0.weight"
    after_shape = path.read_bytes().index(name.encode()) + len(name) + 4 + 8 * TENSORS[name].ndim
    patch(path, after_shape + field, bytes([value]))
    assert cause in refusal(path, name)


def test_missing_weight_comes_with_the_nearest_name(tmp_path, refusal):
    message = refusal(write_gguf(tmp_path / "m.gguf"), "layer.1.weight")
    assert "no weight 'layer.1.weight'" in message and "'layers.1.weight'" in message


def test_safetensors_file_with_spare_tensors(tmp_path, read):
    tensors = TENSORS | {"scalar": np.array(2, np.float32), "mask": np.array([True, False])}
    save_file(
        tensors | {"steps": np.arange(3), "none": np.zeros((0, 4), np.float32)}, tmp_path / "w.safetensors"
    )
    assert read(tmp_path / "w.safetensors") == {
        "format": "safetensors",
        "metadata": {},
        "generation": None,
        "tensors": described(tensors) | {"steps": "I64", "none": "F32 with no elements"},
    }


def write_places(path, places, data_bytes):
    """Each tensor takes the bytes (start, end), in a type that Sinter does not read."""
    header = {
        f"t{i}": {"dtype": "U8", "shape": [end - start], "data_offsets": [start, end]}
        for i, (start, end) in enumerate(places)
    }
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + bytes(data_bytes))
    return path


def test_safetensors_in_any_order_with_empty_ones_between(tmp_path, read):
    path = write_places(tmp_path / "w.safetensors", [(8, 16), (0, 8), (8, 8), (0, 0), (16, 16)], 16)
    assert len(read(path)["tensors"]) == 5


@pytest.mark.parametrize(
    ("places", "cause"),
    [
        ([(0, 4), (8, 16)], "4 bytes belong to no tensor"),
        ([(0, 8), (8, 24)], "'t1' lies past the end"),
    ],
)
def test_safetensors_must_cover_their_bytes(tmp_path, refusal, places, cause):
    assert cause in refusal(write_places(tmp_path / "w.safetensors", places, 16))


def test_safetensors_may_share_bytes(tmp_path, read):
    assert len(read(write_places(tmp_path / "w.safetensors", [(4, 16), (0, 8)], 16))["tensors"]) == 2


def test_safetensors_metadata_is_any_text(tmp_path, read):
    save_file(TENSORS, tmp_path / "w.safetensors", metadata={"note": "a\0b"})
    assert read(tmp_path / "w.safetensors")["tensors"] == described(TENSORS)


@pytest.mark.parametrize("name", ["", "model.safetensors"])
def test_configs_beside_the_weights(tmp_path, read, name):
    save_file(TENSORS, tmp_path / "model.safetensors")
    config = {"note": 'say "Infinity"', "limit": [0.0, float("inf")], "loss": float("nan")}
    (tmp_path / "config.json").write_text(json.dumps(config, indent=2), encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "generation_config.json").write_text('{"eos_token_id": [1, 2]}')
    seen = read(tmp_path / name)
    assert seen["metadata"] == config | {"limit": [0.0, 1.79e308], "loss": "NaN"}
    assert seen["generation"] == {"eos_token_id": [1, 2]}


def test_sharded_folder_of_links_reads_only_the_indexed_files(tmp_path, read):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot [1]"
    blobs.mkdir()
    snapshot.mkdir()
    write_shards(blobs)
    save_file(TENSORS, blobs / "consolidated.safetensors")
    for blob in blobs.iterdir():
        (snapshot / blob.name).symlink_to(f"../blobs/{blob.name}")
    assert read(snapshot)["tensors"] == described(TENSORS)


def test_shards_without_an_index(tmp_path, read, refusal):
    write_shards(tmp_path)
    (tmp_path / "model.safetensors.index.json").unlink()
    (tmp_path / "._model-00001-of-00003.safetensors").write_bytes(b"\0\5\26\7")
    assert read(tmp_path)["tensors"] == described(TENSORS)
    save_file(TENSORS, tmp_path / "again.safetensors")
    assert "two tensors are named" in refusal(tmp_path)
    for name in ("again", "model-00002-of-00003"):
        (tmp_path / f"{name}.safetensors").unlink()
    assert "only 2 of its shards" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("model-00002-of-00003.safetensors", lambda path: path.unlink(), "No such file"),
        ("model-00002-of-00003.safetensors", lambda path: path.write_bytes(LFS_POINTER), "git lfs pull"),
        (
            "model-00002-of-00003.safetensors",
            lambda path: path.write_bytes(path.read_bytes()[:-1]),
            "cut short",
        ),
        (
            "model-00002-of-00003.safetensors",
            lambda path: path.write_bytes(path.read_bytes() + b"again"),
            "5 bytes belong to no tensor",
        ),
        (
            "model-00002-of-00003.safetensors",
            lambda path: path.with_suffix(".safetensors.aria2").touch(),
            "unfinished download",
        ),
        ("model.safetensors.index.json", lambda path: path.write_text("{}"), "no weight_map"),
        ("config.json", lambda path: path.write_text('{\n"a": 1,\n}'), "config.json:3"),
        ("config.json", lambda path: path.write_text("{}", encoding="utf-16"), "UTF-16"),
        ("config.json", lambda path: path.write_text("<!DOCTYPE html>"), "web page"),
        ("config.json", lambda path: path.symlink_to("gone"), "No such file"),
    ],
)
def test_damaged_folder(tmp_path, refusal, name, damage, cause):
    write_shards(tmp_path)
    damage(tmp_path / name)
    message = refusal(tmp_path)
    assert name in message and cause in message


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (LFS_POINTER, "Git LFS pointer"),
        *((pickle.dumps({"w": 1}, protocol=protocol), "pickle") for protocol in (2, 3, 4, 5)),
        (b"<!DOCTYPE html><title>401</title>", "web page"),
        (bytes(100), "unfinished download"),
        (b'{"model_type": "toy"}', "name the folder"),
        (b"hello, world", "not a GGUF or safetensors file"),
    ],
)
def test_near_miss_file(tmp_path, refusal, contents, cause):
    (tmp_path / "m.gguf").write_bytes(contents)
    assert cause in refusal(tmp_path / "m.gguf").replace(str(tmp_path), "")


def test_near_miss_folder(tmp_path, refusal):
    assert "no safetensors file" in refusal(tmp_path)
    with zipfile.ZipFile(tmp_path / "pytorch_model.bin", "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}))
    assert "pickle" in refusal(tmp_path) and "pickle" in refusal(tmp_path / "pytorch_model.bin")
    write_gguf(tmp_path / "m.gguf")
    assert "m.gguf: to use it, name the file" in refusal(tmp_path)
