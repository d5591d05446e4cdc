"""Sinter's ids and text against those of the tokenizers library."""

import json
import random
import time
from pathlib import Path

import pytest
import tokenizers
import transformers
from huggingface_hub import hf_hub_download
from text_library import SinterError, Tokenizer
from vocabularies import (
    GGUF_ONLY_STYLES,
    GGUF_STYLES,
    SAMPLES,
    SPECIAL,
    STYLES,
    mixed_texts,
    reference,
    trained,
    write_folder,
    write_gguf,
)

TEXTS = SAMPLES + mixed_texts(1000, seed=2)
PUBLISHED = {"smollm": "HuggingFaceTB/SmolLM2-135M-Instruct", "gpt-2": "distilbert/distilgpt2"}
FORMATS = pytest.mark.parametrize("kind", ["folder", "gguf"])


@pytest.fixture
def load(library, tmp_path):
    def opened(file, kind="folder", style=None):
        path = (
            write_folder(tmp_path, file) if kind == "folder" else write_gguf(tmp_path / "m.gguf", file, style)
        )
        return Tokenizer(library, path)

    return opened


def assert_same(ours, file):
    theirs = reference(file)
    for allow_special in (True, False):
        theirs.encode_special_tokens = not allow_special
        for text in TEXTS:
            ids = theirs.encode(text, add_special_tokens=False).ids
            assert ours.encode(text, allow_special) == ids, ascii(text)
    for text in SAMPLES:
        ids = ours.encode(text)
        assert "".join(ours.pieces(ids)) == theirs.decode(ids), ascii(text)


@pytest.mark.parametrize("style", STYLES)
def test_tokenizer_json(load, style):
    assert_same(load(trained(style)), trained(style))


@pytest.mark.parametrize("style", GGUF_STYLES | GGUF_ONLY_STYLES)
def test_gguf(load, style):
    assert_same(load(trained(style), "gguf", style), trained(style))


@FORMATS
@pytest.mark.parametrize("style", PUBLISHED)
def test_published(load, style, kind):
    try:
        path = hf_hub_download(PUBLISHED[style], "tokenizer.json", etag_timeout=5)
    except OSError as error:
        pytest.skip(f"cannot download the tokenizer of {PUBLISHED[style]}: {type(error).__name__}")
    file = json.loads(Path(path).read_text(encoding="utf-8"))
    assert_same(load(file, kind, style), file)


@pytest.mark.parametrize("setting", ["add_prefix_space", "added_tokens_decoder"])
def test_tokenizer_config_overrides_as_in_transformers(load, tmp_path, setting):
    file, text = trained("gpt-2"), "the <tool> of it"
    file = file | {"pre_tokenizer": file["pre_tokenizer"]["pretokenizers"][0]}
    added = {token["id"]: token for token in file["added_tokens"]}
    added[max(added) + 1] = {"content": "<tool>"}
    plain = load(file).encode(text)
    settings = {"tokenizer_class": "GPT2Tokenizer", setting: setting == "add_prefix_space" or added}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    assert (
        plain != load(file).encode(text) == transformers.AutoTokenizer.from_pretrained(tmp_path).encode(text)
    )


def test_merges_written_as_lines(load):
    file = trained("qwen2")
    file["model"]["merges"] = [" ".join(pair) for pair in file["model"]["merges"]]
    assert_same(load(file), file)


def test_added_tokens_sought_after_normalising(load):
    tokenizer = reference(trained("qwen35"))
    tokenizer.add_tokens(
        [tokenizers.AddedToken(text, normalized=True) for text in ("caf\u00e9 ", "hm</think")]
    )
    file = json.loads(tokenizer.to_str())
    assert_same(load(file), file)


@FORMATS
def test_no_merge_or_whole_word_gives_a_special_token(load, kind):
    file = trained("llama-bpe")
    word = "".join(
        next(pair for pair in file["model"]["merges"] if "".join(pair).isascii() and "".join(pair).isalpha())
    )
    number = file["model"]["vocab"][word]
    file["added_tokens"].append(file["added_tokens"][0] | {"id": number, "content": word, "special": True})
    ours = load(file, kind, "llama-bpe")
    assert ours.encode(word) == [number]
    assert number not in ours.encode(word, allow_special=False)


def test_any_ids_stream_as_whole_characters(load):
    ours, theirs = load(trained("gpt-2")), reference(trained("gpt-2"))
    chooser = random.Random(3)
    for _ in range(500):
        ids = [chooser.randrange(chooser.choice([256, 256, 3100])) for _ in range(20)]
        assert "".join(ours.pieces(ids)) == theirs.decode(ids)


def test_a_character_is_printed_with_its_last_byte(load):
    file = trained("gpt-2")
    file["model"]["merges"] = []
    ours = load(file)
    assert ours.pieces(ours.encode("a😀" + SPECIAL[0])) == ["a", "", "", "", "😀", "", ""]
    assert ours.pieces([*ours.encode("😀")[:3], -1]) == ["", "", "", "", "\ufffd"]


@pytest.mark.parametrize("unit", ["a", " ", "ab", "\n ", "語", "<|im_", "\u0307\u0323"])
def test_a_long_run_is_not_quadratic(load, unit):
    ours, text = load(trained("qwen2")), unit * (300_000 // len(unit.encode()))
    start = time.process_time()
    ids = ours.encode(text)
    assert time.process_time() - start < 5
    assert ids == reference(trained("qwen2")).encode(text).ids


@pytest.mark.parametrize("style", GGUF_STYLES | GGUF_ONLY_STYLES)
def test_a_long_word_in_every_style(load, style):
    text = "A" * 20_000 + "a" * 20_000
    assert load(trained(style), "gguf", style).encode(text) == reference(trained(style)).encode(text).ids


def test_many_added_tokens_that_begin_alike(load):
    file = trained("gpt-2")
    first, count = reference(file).get_vocab_size(), 100_000
    file["added_tokens"] += [{"id": first + i, "content": f"<s{i}"} for i in range(count)]
    start = time.process_time()
    assert load(file).encode("".join(f"<s{i}" for i in range(count))) == list(range(first, first + count))
    assert time.process_time() - start < 5


def test_text_must_be_utf8(load):
    ours = load(trained("gpt-2"))
    with pytest.raises(SinterError, match="not UTF-8: byte 3 is 0xe9"):
        ours.encode("café au lait".encode("latin-1"))
    assert ours.encode("café")


def split(pattern, behavior="Isolated"):
    return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": False}


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        ("model/type", "Unigram", "model 'Unigram'"),
        ("model/byte_fallback", True, "'byte_fallback'"),
        ("model/dropout", 0.1, "'dropout'"),
        ("model/end_of_word_suffix", "</w>", "'end_of_word_suffix'"),
        ("model/merges/0", ["no", "such"], "merge 1, of 'no' and 'such'"),
        ("model/merges/0", 7, "merge 1 is not a pair"),
        ("model/vocab/a", -1, "token 'a' has no id"),
        ("normalizer", {"type": "Sequence", "normalizers": [{"type": "NFKC"}]}, "normalizer 'NFKC'"),
        ("decoder", {"type": "Metaspace"}, "decoder 'Metaspace'"),
        ("added_tokens/0/rstrip", True, "'rstrip'"),
        ("pre_tokenizer", None, "no ByteLevel"),
        ("pre_tokenizer/pretokenizers/0", {"type": "Whitespace"}, "pre-tokenizer 'Whitespace'"),
        ("pre_tokenizer/pretokenizers/0", {"type": "ByteLevel"}, "step after ByteLevel"),
        ("pre_tokenizer/pretokenizers/0", split({"Regex": "a"}, "MergedWithNext"), "'MergedWithNext'"),
        ("pre_tokenizer/pretokenizers/0", split({"String": "a"}), "'String'"),
        ("pre_tokenizer/pretokenizers/0", split({"Regex": r"[\p{L}&&a]"}), "at '&&a]'"),
        ("pre_tokenizer/pretokenizers/0", split({"Regex": r"\p{Han}+"}), "Han"),
        ("pre_tokenizer/pretokenizers/0", split({"Regex": "a*"}), "empty text"),
        ("pre_tokenizer/pretokenizers/0", split({"Regex": "(a"}), "parenthesis"),
    ],
)
def test_unsupported_json_is_refused_by_name(load, place, value, cause):
    file = parent = trained("qwen2")
    *steps, last = (int(step) if step.isdigit() else step for step in place.split("/"))
    for step in steps:
        parent = parent[step]
    parent[last] = value
    with pytest.raises(SinterError, match=r"tokenizer\.json: ") as refusal:
        load(file)
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("model", "style", "cause"),
    [
        ("gpt2", "tekken", "pre-tokenizer is 'tekken'"),
        ("llama", "default", "'llama'"),
        ("none", "", "no tokenizer"),
    ],
)
def test_unsupported_gguf_is_refused_by_name(library, tmp_path, model, style, cause):
    with pytest.raises(SinterError, match=rf"m\.gguf: .*{cause}"):
        Tokenizer(library, write_gguf(tmp_path / "m.gguf", trained("gpt-2"), style, model))


def test_folder_without_a_tokenizer(library, tmp_path):
    (write_folder(tmp_path, {}) / "tokenizer.json").unlink()
    with pytest.raises(SinterError, match=r"has no tokenizer\.json"):
        Tokenizer(library, tmp_path)
