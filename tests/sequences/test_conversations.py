"""Speculation, masks, cancelling and conversations, on a model that has every kind of memory."""

import ctypes as c
import json
import re
import resource
import shutil
import signal
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from hybrid_model import DEVICE, TARGET, compile_hybrid, random_weights
from libsinter import SinterError, is_present, open_context, struct
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

SYSTEM, USER, ASSISTANT = range(3)
BY_COUNT, BY_STOP_TOKEN, BY_CALLBACK, BY_CONTEXT, BY_CANCELLING = range(5)
THOUGHT = "<think>\n\n</think>\n\n"
pytestmark = pytest.mark.skipif(not is_present(DEVICE), reason="needs a GPU")

Piece = struct(text=c.c_void_p, length=c.c_size_t)
OnText = c.CFUNCTYPE(c.c_bool, c.c_void_p, Piece)
Cancelled = c.CFUNCTYPE(c.c_bool, c.c_void_p)
Mask = c.CFUNCTYPE(None, c.c_void_p, c.POINTER(c.c_bool), c.c_size_t)
Place = struct(plan=c.c_void_p, context=c.c_void_p, tokenizer=c.c_void_p, slot=c.c_int, spare_slot=c.c_int)
Message = struct(role=c.c_int, text=c.c_char_p)
Outcome = struct(ending=c.c_int, tokens=c.c_int64, drafted=c.c_int64, computed=c.c_int64, stop=c.c_int32)
Options = struct(
    max_tokens=c.c_int64,
    sampling=c.c_float * 6,
    speculate=c.c_bool,
    on_text=OnText,
    cancelled=Cancelled,
    mask=Mask,
    user=c.c_void_p,
)


def byte_tokenizer():
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({text: number for number, text in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    return tokenizer


TOKENIZER = byte_tokenizer()


def ids(text):
    return TOKENIZER.encode(text).ids


def turn(role, text):
    return f"<|im_start|>{role}\n{text}<|im_end|>\n"


def spelling(text):
    """A mask that makes the model say just this."""
    tokens = iter(ids(text + "<|im_end|>"))

    def mask(_, allowed, count):
        c.memset(allowed, 0, count)
        allowed[next(tokens)] = True

    return Mask(mask)


@pytest.fixture(scope="module")
def plans(sinter, tmp_path_factory):
    """By whether the format rewrites replies. The model says only a, b and c, so it often repeats itself."""
    weights = random_weights(TOKENIZER.get_vocab_size())
    spoken = weights["unembedding"][ids("abc")]
    weights["unembedding"][:] = 0
    weights["unembedding"][ids("abc")] = spoken - spoken.mean(0)

    def compiled(rewrites):
        folder = tmp_path_factory.mktemp("chat")
        TOKENIZER.save(str(folder / "tokenizer.json"))
        return compile_hybrid(sinter, folder, weights, *TARGET, f"--set=rewrites={json.dumps(rewrites)}")

    return {rewrites: compiled(rewrites) for rewrites in (True, False)}


class Conversation:
    def __init__(self, context, handle):
        self.context, self.handle = context, handle

    def add(self, role, text):
        self.context.call("conversation_add", self.handle, role, text.encode())

    def reply(self, text, max_tokens=12, stop_after=None, **options):
        pieces, outcome = [], Outcome()

        def on_text(_, piece):
            pieces.append(c.string_at(piece.text, piece.length).decode())
            return len(pieces) != stop_after

        options = c.byref(Options(max_tokens, on_text=OnText(on_text), **options))
        data = text.encode(errors="surrogateescape")
        self.context.call("conversation_reply", self.handle, data, options, c.byref(outcome))
        fields = {name: getattr(outcome, name) for name, _ in Outcome._fields_}
        return SimpleNamespace(text="".join(pieces), pieces=pieces, **fields)

    def messages(self):
        count, function = c.c_int(), self.context.library.sinter_conversation_messages
        function.restype = c.POINTER(Message)
        listed = function(self.handle, c.byref(count))
        return [(message.role, message.text.decode()) for message in listed[: count.value]]


@pytest.fixture
def converse(plans, build):
    @contextmanager
    def opened(rewrites=True, context_length=512):
        plan = plans[rewrites]
        with open_context(build, plan, plan.parent, DEVICE, 2, context_length) as context:
            context.library = c.CDLL(str(build / "lib" / "libsinter-text.so"))
            context.library.sinter_error_message.restype = c.c_char_p
            with (
                context.holding("checkpoint_open", "checkpoint_close", bytes(plan.parent)) as checkpoint,
                context.holding("tokenizer_open", "tokenizer_close", checkpoint) as tokenizer,
            ):
                place = c.byref(Place(context.plan, context.handle, tokenizer, 1, 0))
                with context.holding("conversation_open", "conversation_close", place) as handle:
                    yield Conversation(context, handle)

    return opened


@pytest.mark.parametrize("rewrites", [True, False])
def test_a_turn_computes_only_what_is_new(converse, rewrites):
    opening = "<|im_start|>assistant\n" + THOUGHT * rewrites
    with converse(rewrites) as talk, converse(rewrites) as afresh:
        talk.add(SYSTEM, "Be brief.")
        first = talk.reply("one")
        assert first.computed == len(ids(turn("system", "Be brief.") + turn("user", "one") + opening))
        earlier = talk.messages()
        assert earlier == [(SYSTEM, "Be brief."), (USER, "one"), (ASSISTANT, first.text)]
        second = talk.reply("two", 40)
        again = turn("assistant", first.text) if rewrites else first.text[-1] + "<|im_end|>\n"
        assert second.computed == len(ids(again + turn("user", "two") + opening))
        for message in earlier:
            afresh.add(*message)
        assert afresh.reply("two", 40).text == second.text


def test_a_mask_steers_and_earlier_thoughts_are_dropped(converse):
    with converse() as talk:
        reply = talk.reply("one", 0, mask=spelling("hm</think>\n\né€"))
        assert (reply.pieces[-2:], reply.ending) == (["é", "€"], BY_STOP_TOKEN)
        reply = talk.reply("two", 0, mask=spelling("xyz"), sampling=(1.3, 5.0))
        assert reply.text == "xyz"
        new = turn("assistant", "é€") + turn("user", "two") + "<|im_start|>assistant\n" + THOUGHT
        assert reply.computed == len(ids(new))


@pytest.mark.parametrize(
    "ending", [{"max_tokens": 61}, {"max_tokens": 62}, {"max_tokens": 0, "stop_after": 50}]
)
def test_speculation_changes_no_token(converse, ending):
    with converse(False, 256) as plain, converse(False, 256) as fast:
        for text, limits in [("abcabcabc", ending), ("again", {"max_tokens": 0})]:
            expected, reply = plain.reply(text, **limits), fast.reply(text, speculate=True, **limits)
            assert (reply.text, reply.ending) == (expected.text, expected.ending)
            assert expected.drafted == 0 < reply.drafted < reply.tokens * 3 // 4
        assert reply.ending == BY_CONTEXT


@pytest.mark.parametrize("patience", [0, 2, 5, 12])
def test_cancelling_leaves_the_conversation_usable(converse, patience):
    asked = []
    cancelled = Cancelled(lambda _: asked.append(1) or len(asked) > patience)
    with converse() as talk, converse() as afresh:
        talk.reply("one")
        reply = talk.reply("two", 100, cancelled=cancelled)
        assert reply.ending == BY_CANCELLING
        assert (len(talk.messages()), reply.tokens > 0) == ((4, True) if patience == 12 else (2, False))
        for message in talk.messages():
            afresh.add(*message)
        assert talk.reply("three", 30).text == afresh.reply("three", 30).text


def test_a_refused_turn_changes_nothing(converse, tmp_path):
    with converse(context_length=160) as talk, converse() as other:
        assert talk.reply("one").text == other.reply("one").text
        with pytest.raises(SinterError, match="but the context holds 160"):
            talk.reply("x" * 100)
        with pytest.raises(SinterError, match="not UTF-8"):
            talk.reply("\udce9")
        with pytest.raises(SinterError, match="the mask allows no token"):
            talk.reply("two", mask=Mask(lambda _, allowed, count: c.memset(allowed, 0, count)))
        talk.context.save(tmp_path / "bare")
        with pytest.raises(SinterError, match="not that of a conversation"):
            talk.context.call("conversation_resume", talk.handle, bytes(tmp_path / "bare"))
        assert talk.messages() == other.messages()
        assert talk.reply("two").text == other.reply("two").text


@pytest.mark.parametrize("rewrites", [True, False])
def test_chat_resumes_where_it_stopped(plans, sinter, tmp_path, rewrites):
    def chat(text, *options):
        done = sinter("chat", plans[rewrites], "-n", 20, "--system=Hi", "-v", *options, input=text)
        return done.stdout.splitlines(), re.findall(r"computed \d+", done.stderr)

    session = f"--session={tmp_path / 'talk'}"
    replies, computed = chat("one\ntwo\n")
    assert chat("\ufeffone\r\n \r\n", session) == (replies[:1], computed[:1])
    assert chat("two", session, "--speculate") == (replies[1:], computed[1:])


def test_chat_refuses_utf16(plans, sinter):
    done = sinter("chat", plans[True], "-n", 3, input="one\n".encode("utf-16-le").decode(), status=1)
    assert "UTF-16" in done.stderr and not done.stdout


def test_chat_harms_no_file_that_it_cannot_resume(plans, sinter, tmp_path):
    path = tmp_path / "talk"

    def refused(plan, text, *options):
        before = path.read_bytes()
        assert text in sinter("chat", plan, "--session", path, *options, input="two", status=1).stderr
        assert path.read_bytes() == before

    sinter("chat", plans[True], "-n", 3, "--session", path, input="one")
    other = tmp_path / "other"
    shutil.copytree(plans[True].parent, other)
    save_file(random_weights(TOKENIZER.get_vocab_size()), other / "model.safetensors")
    refused(plans[True], "other weights", "--weights", other)
    refused(plans[False], "other weights", "--weights", other)
    refused(plans[True], "another system message", "--system=Hi")
    refused(plans[True], "the context length is 4", "--context=4")
    path.write_text("my notes")
    refused(plans[True], "not a saved state")
    assert "greedy" in sinter("chat", plans[True], "--speculate", "--temperature=1", status=2).stderr


@pytest.mark.skipif(DEVICE != "cpu", reason="a GPU could fill the context before the signal came")
def test_ctrl_c_ends_a_reply_and_then_the_chat(plans, sinter, build, tmp_path):
    arguments = ["chat", plans[True], "--session", tmp_path / "talk"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([build / "bin" / "sinter", *arguments], **pipes) as chat:
        chat.stdin.write(b"one\n")
        reply = chat.stdout.read(1)
        chat.send_signal(signal.SIGINT)
        reply += chat.stdout.readline()
        chat.send_signal(signal.SIGINT)
        assert chat.wait() == -signal.SIGINT
    assert len(reply) < 8000
    assert b'[2,"%s"]' % reply.strip() in (tmp_path / "talk").read_bytes()
    assert "resumed 2 messages" in sinter(*arguments, "-n", 1, input="two").stderr


def test_a_full_disk_spares_the_saved_chat(plans, sinter, tmp_path):
    path = tmp_path / "talk"
    arguments = ["chat", plans[True], "-n", 3, "--session", path]
    sinter(*arguments, input="one")
    before = path.read_bytes()

    def leave_no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before), len(before)))

    done = sinter(*arguments, input="two", preexec_fn=leave_no_room, status=1)
    assert f"this turn is not saved: {path}: cannot write" in done.stderr
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)
    assert sinter(*arguments, input="two").stdout == done.stdout
