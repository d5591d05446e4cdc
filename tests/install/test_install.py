"""Sinter as its users get it: installed outside the checkout, and used from some other folder."""

import os
import re
import subprocess

import pytest
from toy_model import SCRIPT, Toy
from vocabularies import reference, trained

RECALLED = ["4", "15", "9", "7", "10"]
PROMPTS = [
    "One",
    "Two and a longer prompt, which takes more than a single piece to prefill",
    "3",
    "Four",
    "5",
]
SYSTEM_LIBRARIES = r"lib(c|m|dl|pthread|asan|ubsan)\.so|ld-linux"


def run(*command, status=0, cwd=None, **variables):
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    done = subprocess.run(
        command, capture_output=True, errors="replace", cwd=cwd, env=environment, check=False
    )
    assert done.returncode == status, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stderr if status else done.stdout


def from_package(root, build, folder):
    run("cpack", "--config", build / "CPackConfig.cmake", "-B", folder)
    (archive,) = folder.glob("*.tar.gz")
    (folder / "prefix").mkdir()
    run("tar", "-xf", archive, "--strip-components=1", "-C", folder / "prefix")


def from_clone(root, build, folder):
    if not os.environ.get("SINTER_TEST_CLONE"):
        pytest.skip("building a clone, with its kernels, takes minutes; set SINTER_TEST_CLONE=1")
    run("git", "clone", root.as_uri(), folder / "clone")
    options = ["-GNinja", "-DSINTER_CUBINS=", "-DSINTER_TESTS=OFF"]
    run("cmake", "-S", folder / "clone", "-B", folder / "clone/build", *options)
    run("cmake", "--build", folder / "clone/build")
    run("cmake", "--install", folder / "clone/build", "--prefix", folder / "prefix", "--strip")
    run("rm", "-rf", folder / "clone")


@pytest.fixture(scope="module", params=[from_package, from_clone])
def prefix(request, root, build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    request.param(root, build, folder)
    return folder / "prefix"


@pytest.fixture(scope="module")
def library(prefix):
    return next(prefix.rglob("libsinter.so"))


@pytest.fixture(scope="module")
def needed(library):
    return re.findall(r"NEEDED\s+(\S+)", run("objdump", "-p", library))


@pytest.fixture(scope="module")
def sanitizers(needed):
    """The flags that a program needs in order to use a sanitised library."""
    return ["-fsanitize=address,undefined"] if any("asan" in name for name in needed) else []


@pytest.fixture(scope="module")
def elsewhere(prefix, tmp_path_factory):
    """A folder with memory.plan, and toy.plan beside its checkpoint."""
    folder = tmp_path_factory.mktemp("elsewhere")

    def sinter(*arguments):
        run(prefix / "bin/sinter", *arguments, "--target=portable", cwd=folder)

    sinter("compile", prefix / "share/sinter/examples/memory.lua", "-o", "memory.plan")
    tokenizer = trained("smollm")
    toy = Toy(folder, reference(tokenizer).get_vocab_size(), context=200, tokenizer=tokenizer)
    toy.compile(sinter, "sequences=3", "chat=false")
    return folder


def through_cmake(prefix, library, flags, folder):
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_FLAGS={' '.join(flags)}"]
    run("cmake", "-GNinja", "-S", prefix / "share/sinter/examples", "-B", folder, *options)
    run("cmake", "--build", folder)


def linking(library, package):
    flags = run("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=library.parent / "pkgconfig")
    return [*flags.split(), f"-Wl,-rpath,{library.parent}"]


def through_pkg_config(prefix, library, flags, folder):
    for name, package in {"run_plan": "sinter", "generate": "sinter-text", "serve": "sinter-text"}.items():
        source = prefix / f"share/sinter/examples/{name}.c"
        run("cc", *flags, source, *linking(library, package), "-o", folder / name)


@pytest.mark.parametrize("make", [through_cmake, through_pkg_config])
def test_examples_build_and_run(prefix, library, sanitizers, elsewhere, tmp_path, make):
    make(prefix, library, sanitizers, tmp_path)
    assert run(tmp_path / "run_plan", cwd=elsewhere).split() == RECALLED

    settings = ["-n64", "--temperature=0.7", "--top-k=20", "--seed=1"]
    generated = run(prefix / "bin/sinter", "generate", "toy.plan", "--prompt=Hi", *settings, cwd=elsewhere)
    assert run(tmp_path / "generate", "toy.plan", ".", "Hi", cwd=elsewhere) == generated
    # Both libraries' errors arrive through one function.
    assert "no.plan: cannot open" in run(tmp_path / "generate", "no.plan", ".", "Hi", status=1)
    assert "UTF-8" in run(tmp_path / "generate", "toy.plan", ".", b"\xff", status=1, cwd=elsewhere)

    together = run(tmp_path / "serve", "toy.plan", ".", *PROMPTS, cwd=elsewhere)
    alone = [run(tmp_path / "serve", "toy.plan", ".", prompt, cwd=elsewhere) for prompt in PROMPTS]
    assert len(together) > len("".join(PROMPTS)) + 50
    assert sorted(together.split("\n")) == sorted("".join(alone).split("\n"))


def test_headers_suit_cpp(library, sanitizers, tmp_path):
    source = tmp_path / "main.cpp"
    source.write_text(
        "#include <sinter_text.h>\nint main() { sinter_tokenizer_close(0); return !sinter_version(); }"
    )
    strict = ["-std=c++11", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    run("c++", *strict, *sanitizers, source, *linking(library, "sinter-text"), "-o", tmp_path / "main")
    run(tmp_path / "main")


def test_libsinter_is_small_and_needs_only_the_c_library(library, needed, sanitizers):
    assert [name for name in needed if not re.match(SYSTEM_LIBRARIES, name)] == []
    assert sanitizers or library.stat().st_size < 1_000_000


def test_stock_lua_builds_and_writes_a_plan(prefix, sanitizers, elsewhere):
    variables = {"LUA_CPATH": prefix / "lib/lua/5.4/?.so"}
    if sanitizers:
        preload = run("cc", "-print-file-name=libasan.so").strip()
        variables |= {"LD_PRELOAD": f"{preload}:libstdc++.so.6", "ASAN_OPTIONS": "detect_leaks=0"}

    def lua(text, **options):
        return run("lua5.4", "-l", "sinter", "-e", text, cwd=elsewhere, **options, **variables)

    memory = f"dofile '{prefix}/share/sinter/examples/memory.lua'"
    lua(f"sinter.write_plan({memory}, 'lua.plan', 'cpu,portable')")
    assert " ".join(RECALLED) in run(prefix / "bin/sinter", "run", "lua.plan", cwd=elsewhere)
    lua(f"sinter.use_checkpoint '.'; sinter.write_plan(dofile '{SCRIPT}', 'weights.plan', 'cpu')")
    assert "3 weights" in run(prefix / "bin/sinter", "explain", "weights.plan", cwd=elsewhere)
    assert "unknown target 'sm_70'" in lua(f"sinter.write_plan({memory}, 'lua.plan', 'sm_70')", status=1)
