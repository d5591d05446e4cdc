"""`sinter generate` and the example program, against NumPy, on whichever device the command picks."""

import subprocess

import numpy as np
import pytest
from toy_model import SCRIPT, Toy, chatml, probabilities
from vocabularies import reference, trained

LONG_PROMPT = [(7 * i) % 50 for i in range(70)]  # several pieces for prefill, verify and remember
THEIRS = reference(trained("smollm"))
DRAWS = 1500
# Past the 256 candidates of the `sample` entry, with enough weight in the tail to show if it were cut off.
LOGITS = np.random.default_rng(1).permutation(np.r_[4.5:2:8j, -0.5:-1:592j])


@pytest.fixture(scope="module")
def toy(sinter, tmp_path_factory):
    return Toy(tmp_path_factory.mktemp("ids"), 50).compile(sinter)


@pytest.fixture(scope="module")
def talker(sinter, tmp_path_factory):
    return Toy(tmp_path_factory.mktemp("text"), THEIRS.get_vocab_size(), 200, trained("smollm")).compile(
        sinter
    )


@pytest.fixture(scope="module")
def die(sinter, tmp_path_factory):
    return Toy(tmp_path_factory.mktemp("die"), len(LOGITS), DRAWS + 100).always_gives(LOGITS).compile(sinter)


@pytest.fixture
def generate(sinter):
    def ids(model, prompt, count, *options, **settings):
        options += tuple(f"--{name.replace('_', '-')}={value}" for name, value in settings.items())
        done = sinter("generate", model.plan, "--tokens", ",".join(map(str, prompt)), "-n", count, *options)
        return [int(token) for token in done.stdout.split(",") if token]

    return ids


@pytest.mark.parametrize("length", [1, 16, 17, 70])
@pytest.mark.parametrize("count", [0, 1, 2, 20])
def test_greedy(generate, toy, length, count):
    assert generate(toy, LONG_PROMPT[:length], count) == toy.greedy(LONG_PROMPT[:length], count)


def test_greedy_after_the_penalty(generate, toy):
    prompt = LONG_PROMPT[:35]
    assert (
        generate(toy, prompt, 30, repetition_penalty=1.8)
        == toy.greedy(prompt, 30, 1.8)
        != toy.greedy(prompt, 30)
    )


def test_logits_leave_generation_as_it_was(generate, toy, tmp_path):
    assert generate(toy, LONG_PROMPT, 5, logits=tmp_path / "out.npy") == toy.greedy(LONG_PROMPT, 5)
    expected = toy.logits(LONG_PROMPT).astype(np.float32)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), expected, atol=1e-4, strict=True)


def test_stop_token(generate, sinter, tmp_path):
    model = Toy(tmp_path, 50)
    whole = model.greedy([3], 20)
    model.compile(sinter, stop_tokens=[whole[9], 10_000])
    assert generate(model, [3], 20) == whole[: whole.index(whole[9])]
    assert generate(model, [3], 20, "--ignore-stop") == whole


def test_generation_ends_when_the_context_is_full(sinter, toy):
    done = sinter("generate", toy.plan, "--tokens", "1, 2, 3", "-n", 2_000_000_000)
    assert done.stdout == ",".join(map(str, toy.greedy([1, 2, 3], 98))) + "\n"
    assert "context is full" in done.stderr


@pytest.mark.parametrize(
    "settings",
    [
        {"temperature": 1},
        {"temperature": 0.5},
        {"temperature": 1, "top_k": 5},
        {"temperature": 2, "top_k": 300},
        {"temperature": 1, "top_p": 0.4},
        {"temperature": 1, "min_p": 0.3},
        {"temperature": 1, "top_k": 6, "repetition_penalty": 3},
        {"temperature": 0.8, "top_k": 40, "top_p": 0.8, "min_p": 0.05, "repetition_penalty": 1.3},
    ],
    ids=str,
)
def test_sampling_statistics(generate, die, settings):
    prompt = [int(LOGITS.argmax())]
    tokens = generate(die, prompt, DRAWS, seed=5, **settings)
    assert len(tokens) == DRAWS
    chances = np.array([probabilities(LOGITS, prompt + tokens[:i], **settings) for i in range(DRAWS)])
    assert chances[np.arange(DRAWS), tokens].all(), "drew a token that the filters drop"
    rank = np.argsort(np.argsort(-LOGITS))
    bins = np.eye(14)[np.where(rank < 8, rank, 8 + rank // 100)]
    shares = chances @ bins
    excess = bins[tokens].sum(0) - shares.sum(0)
    assert (excess**2 <= 4**2 * (shares * (1 - shares)).sum(0) + 1).all(), excess


def test_the_seed_decides_the_text(sinter, talker):
    def text(seed):
        return sinter(
            "generate", talker.plan, "--prompt=Hi", "-n", 20, "--temperature=9", "--seed", seed
        ).stdout

    assert text(1) == text(1) != text(2**32 - 1)


@pytest.mark.parametrize(("options", "system"), [(["--raw"], None), ([], "Be brief."), (["--system=X"], "X")])
def test_text_in_and_out(sinter, talker, options, system):
    formatted = chatml(("system", system), ("user", "héllo")) if system else "<|begin|>héllo"
    done = sinter("generate", talker.plan, "--prompt", "héllo", "-n", 30, *options, text=False)
    expected = talker.greedy(THEIRS.encode(formatted).ids, 30)
    assert done.stdout.decode() == THEIRS.decode(expected) + "\n"


def test_a_prompt_saved_on_windows(sinter, talker, tmp_path):
    def reply(*options, **keywords):
        return sinter("generate", talker.plan, "--raw", "-n", 8, *options, text=False, **keywords)

    path, expected = tmp_path / "für dich.txt", reply("--prompt=hé\nllo").stdout
    path.write_text("hé\nllo\n", encoding="utf-8-sig", newline="\r\n")
    assert reply("--prompt-file", path).stdout == expected
    assert reply("--prompt-file=-", input=path.read_bytes()).stdout == expected
    assert reply("--prompt=\ufeffhé\nllo").stdout == expected
    path.write_text("hello", encoding="utf-16")
    assert b"UTF-16" in reply("--prompt-file", path, status=1).stderr


def test_stop_string_and_a_model_that_does_not_chat(sinter, tmp_path):
    size, stop = THEIRS.get_vocab_size(), THEIRS.token_to_id("<|im_end|>")
    logits = np.zeros(size)
    logits[[THEIRS.token_to_id("a"), stop, THEIRS.token_to_id("b")]] = 3, 2, 1
    model = (
        Toy(tmp_path, size, tokenizer=trained("smollm")).always_gives(logits).compile(sinter, "chat=false")
    )
    assert sinter("generate", model.plan, "--prompt=Z", "--repetition-penalty=9").stdout == "a\n"
    assert "no chat format" in sinter("generate", model.plan, "--prompt=Z", "--system=X", status=1).stderr


def test_script_compiled_on_the_way(sinter, toy):
    done = sinter("generate", SCRIPT, "--weights", toy.folder, "--set=tokens=1", "--tokens=4,5", "-n", 1)
    assert [int(done.stdout)] == toy.greedy([4, 5], 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--tokens", ",".join(["1"] * 101)], "the prompt has 101 tokens, but the plan allows 100"),
        (["--tokens=1,2,3", "--context=2"], "the prompt has 3 tokens, but --context is 2"),
        (["--tokens=1,50"], "token 50, but the model's ids run from 0 to 49"),
        (["--prompt=Hi"], "has no tokenizer.json"),
    ],
)
def test_bad_prompt_leaves_an_earlier_output_whole(sinter, toy, tmp_path, options, cause):
    output = tmp_path / "out.npy"
    output.write_text("earlier")
    done = sinter("generate", toy.plan, *options, "--logits", output, "--device=cpu", status=1)
    assert cause in done.stderr and done.stderr.count("\n") == 1
    assert (done.stdout, output.read_text()) == ("", "earlier")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "--prompt or --tokens"),
        ("--tokens=1 --prompt=a", "--prompt or --tokens"),
        ("--tokens=1,x2", "not 'x2'"),
        ("--tokens=1.5", "not '1.5'"),
        ("--tokens=,", "at least one id"),
        ("--tokens=1 --count=-1", "negative"),
        ("--tokens=1 -n 2k", "--count takes a whole number, not '2k'"),
        ("--tokens=1 -n 4294967297", "out of range"),
        ("--tokens=1 --temperature=-1", "temperature"),
        ("--tokens=1 --top-p=1.5", "top-p must be from 0 to 1"),
        ("--tokens=1 --top-p=0", "above 0"),
        ("--tokens=1 --seed=-1", "--seed"),
        ("--prompt=a --raw --system=b", "--system"),
    ],
)
def test_wrong_usage(sinter, toy, options, cause):
    assert cause in sinter("generate", toy.plan, *options.split(), status=2).stderr


def test_a_leading_zero_is_not_octal(sinter, toy):
    done = sinter("generate", toy.plan, "--tokens=1", "--ignore-stop", "-n", "010")
    assert len(done.stdout.split(",")) == 10


def test_plan_that_is_no_language_model(sinter, root):
    done = sinter("generate", root / "examples" / "memory.lua", "--prompt=Hello", status=1)
    assert "not that of a language model" in done.stderr


def test_example_program(sinter, build, talker):
    example = build / "tests" / "example_generate"
    printed = subprocess.run(
        [example, talker.plan, talker.folder, "Hi"], capture_output=True, check=True
    ).stdout
    settings = ["-n", 64, "--temperature=0.7", "--top-k=20", "--seed=1"]
    assert printed == sinter("generate", talker.plan, "--prompt=Hi", *settings, text=False).stdout
    failed = subprocess.run([example, talker.plan, talker.folder, b"\xff"], capture_output=True, check=False)
    assert failed.returncode == 1 and b"not UTF-8" in failed.stderr
