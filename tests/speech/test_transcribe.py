"""`sinter transcribe` on beeps.lua, whose window is 12 seconds."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

SCRIPT = Path(__file__).with_name("beeps.lua")
PCM, FLOAT = 1, 3
WORDS = [3, 1, 4, 2]


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("beeps")
    save_file({"unused": np.zeros(1, np.float32)}, folder / "model.safetensors")
    vocab = {f"Ġ{n}": n for n in range(20)}
    steps = {"type": "ByteLevel"}
    tokenizer = {"model": {"vocab": vocab, "merges": []}, "pre_tokenizer": steps}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


@pytest.fixture
def transcribe(sinter, weights, tmp_path):
    def run(contents, *options, **keywords):
        (tmp_path / "sound.wav").write_bytes(contents)
        return sinter("transcribe", SCRIPT, tmp_path / "sound.wav", "-w", weights, *options, **keywords)

    return run


def beeps(words, rate=8000, level=0.5, gap=0.3):
    parts = [np.zeros(int(gap * rate))]
    for word in words:
        parts += [level * np.sin(np.arange(word * rate // 5) * 2 * np.pi * 500 / rate), parts[0]]
    return np.concatenate(parts)


def wav(samples, rate=8000, kind=PCM, bits=16, claimed_bytes=None):
    channels = 1 if samples.ndim == 1 else samples.shape[1]
    if kind == FLOAT:
        data = samples.astype(f"<f{bits // 8}").tobytes()
    else:
        words = (samples.ravel() * 2**31).astype("<i4").view(np.uint8).reshape(-1, 4)
        data = (words[:, 4 - bits // 8 :] ^ (128 if bits == 8 else 0)).tobytes()
    frame, size = channels * bits // 8, claimed_bytes or len(data)
    form = struct.pack("<IHHIIHH", 16, kind, channels, rate, rate * frame, frame, bits)
    header = b"RIFF" + struct.pack("<I", min(size + 36, 2**32 - 1)) + b"WAVEfmt " + form
    return header + b"data" + struct.pack("<I", size) + data


def heard(done):
    return [int(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize(
    "rate, kind, bits, channels",
    [
        (8000, PCM, 8, 1),
        (11025, PCM, 16, 1),
        (16000, FLOAT, 64, 1),
        (22050, PCM, 32, 2),
        (44100, PCM, 16, 2),
        (48000, FLOAT, 32, 6),
        (96000, PCM, 24, 2),
    ],
)
def test_any_rate_width_and_channel_count_gives_the_same_words(rate, kind, bits, channels, transcribe):
    samples = np.tile(beeps(WORDS, rate)[:, None], channels)
    samples[:, :-1] = 0 if channels == 2 else samples[:, :-1]
    assert heard(transcribe(wav(samples, rate, kind, bits))) == WORDS


@pytest.mark.parametrize(
    "context", [200, 8, 10, 12], ids=["whole", "after a start", "after a word", "at an end"]
)
def test_no_word_is_cut_lost_or_repeated_where_windows_join(context, transcribe):
    """A short context stops the text early, even in the shorter pieces that are then tried."""
    words = np.random.default_rng(0).integers(1, 8, 60).tolist()
    done = transcribe(wav(beeps(words, 16000), 16000), "--timestamps", f"--set=context={context}")
    lines = [line.split("\t") for line in done.stdout.splitlines()]
    assert [int(word) for _, _, word in lines] == words
    ends = [60 * int(end[3:5]) + float(end[6:]) for _, end, _ in lines]
    np.testing.assert_allclose(ends, np.cumsum(np.array(words) / 5 + 0.3), atol=0.04)


@pytest.mark.parametrize("seconds", [0, 0.001, 12, 40])
def test_silence_gives_no_text(seconds, transcribe):
    done = transcribe(wav(np.zeros(int(8000 * seconds))))
    assert done.stdout == ""
    assert "language" not in done.stderr


def test_the_language_is_that_of_the_first_window_of_certain_speech_unless_it_is_given(transcribe):
    hum, pause = beeps([9], level=0.05), np.zeros(8000 * 15)
    contents = wav(
        np.concatenate([hum, pause, beeps([1], level=0.2), pause, beeps([2], level=0.9), pause, beeps([3])])
    )
    done = transcribe(contents)
    assert heard(done) == [1, 12, 13]
    assert done.stderr.count("'loud'") == 1
    assert heard(transcribe(contents, "--language", "SOFT")) == [1, 2, 3]
    assert heard(transcribe(contents, "-l", "soft", "--translate")) == [2, 3, 4]
    assert "no language 'xx'; it has soft loud" in transcribe(contents, "-l", "xx", status=2).stderr


def test_floats_at_the_scale_of_integers_are_scaled_down(transcribe):
    samples = beeps(WORDS, level=20000) + 50
    assert heard(transcribe(wav(samples, kind=FLOAT, bits=32), "--language", "soft")) == WORDS


def test_a_stream_of_unknown_length_is_read_to_its_end(sinter, weights, transcribe):
    contents = wav(beeps(WORDS), claimed_bytes=2**32 - 1)
    assert heard(transcribe(contents)) == WORDS
    assert heard(sinter("transcribe", SCRIPT, "-", "-w", weights, input=contents, text=False)) == WORDS


def test_a_damaged_file_gives_what_it_has_and_then_an_error(transcribe):
    done = transcribe(wav(beeps(WORDS))[: 2 * 12000], status=1)
    assert heard(done) == WORDS[:2]
    assert "sound.wav is damaged: it is shorter than its header says; 1.5 s" in done.stderr
    samples = beeps(WORDS)
    samples[[5, 3000]] = np.nan, np.inf
    done = transcribe(wav(samples, kind=FLOAT, bits=32), status=1)
    assert heard(done) == WORDS
    assert "not finite" in done.stderr


@pytest.mark.parametrize(
    "contents, cause",
    [
        (b"", "the file is empty"),
        (b"not a sound, but long enough to be one", "cannot read it as audio"),
        (wav(beeps([1]))[:30], "cannot read it as audio"),
        (wav(beeps([1]), rate=1), "its rate of 1 Hz"),
        (wav(np.zeros(0)) + bytes(16000), "its header counts no samples"),
    ],
    ids=["empty", "text", "cut header", "rate", "unfinished"],
)
def test_what_is_not_sound_is_refused_by_name(contents, cause, transcribe):
    assert f"sound.wav: {cause}" in transcribe(contents, status=1).stderr


@pytest.mark.parametrize("form", ["padded", "RF64"])
def test_a_cut_shows_behind_any_header(form, transcribe):
    plain = wav(beeps(WORDS))
    size = len(plain) - 44
    if form == "RF64":
        sizes = b"ds64" + struct.pack("<IQQQI", 28, size + 72, size, size // 2, 0)
        whole = b"RF64\xff\xff\xff\xffWAVE" + sizes + plain[12:40] + b"\xff" * 4 + plain[44:]
    else:
        padding = b"JUNK" + struct.pack("<I", 20000) + bytes(20000)
        whole = b"RIFF" + struct.pack("<I", size + 36 + len(padding)) + b"WAVE" + padding + plain[12:]
    assert heard(transcribe(whole)) == WORDS
    assert "shorter than its header says" in transcribe(whole[:-2000], status=1).stderr


def test_a_stream_whose_header_counts_no_samples_is_refused(sinter, weights):
    contents = wav(np.zeros(0)) + bytes(16000)
    done = sinter("transcribe", SCRIPT, "-", "-w", weights, input=contents, text=False, status=1)
    assert b"its header counts no samples" in done.stderr


def test_wrong_operands_are_named(sinter, root, tmp_path):
    (tmp_path / "sound.wav").write_bytes(wav(beeps([1])))
    assert "needs AUDIO" in sinter("transcribe", SCRIPT, status=2).stderr
    assert "No such file" in sinter("transcribe", SCRIPT, tmp_path / "missing.wav", status=1).stderr
    assert "give --weights" in sinter("transcribe", SCRIPT, tmp_path / "sound.wav", status=1).stderr
    done = sinter("transcribe", root / "examples/memory.lua", tmp_path / "sound.wav", status=1)
    assert "is not a speech model" in done.stderr
