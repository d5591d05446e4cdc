"""Times a language model on the wall clock, through the public interface of libsinter and libsinter-text."""

import ctypes as c
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parent.parent))

import libsinter  # noqa: E402

STEPS_IN_FLIGHT = 2
MOST_REPEATS = 5
SECONDS_A_ROW = 0.4  # no repeat starts after this

OnToken = c.CFUNCTYPE(c.c_bool, c.c_void_p, c.c_int32)
Request = libsinter.struct(
    slot=c.c_int,
    prompt=c.c_void_p,
    prompt_count=c.c_size_t,
    max_tokens=c.c_int64,
    sampling=c.c_int32 * 6,
    ignore_stop_tokens=c.c_bool,
    tokenizer=c.c_void_p,
    on_token=OnToken,
    user=c.c_void_p,
    cancelled=c.c_void_p,
    mask=c.c_void_p,
    speculate=c.c_bool,
    earlier=c.c_void_p,
    earlier_count=c.c_size_t,
)


@dataclass(frozen=True)
class Model:
    build: Path
    plan: Path
    checkpoint: Path
    device: str


@dataclass(frozen=True)
class Job:
    """Each sequence takes `depth` tokens, untimed. Then comes a prompt, or else `steps` of decoding.

    Each step takes `verified` tokens, if that is set, and the last of them is rolled back.
    """

    sequences: int = 1
    depth: int = 0
    prompt: int = 0
    steps: int = 0
    verified: int = 0

    @property
    def length(self) -> int:
        return self.depth + self.prompt + self.steps * (self.verified or 1)


loaded = ExitStack()


@lru_cache(maxsize=1)
def load(model: Model) -> libsinter.Context:
    loaded.close()
    return loaded.enter_context(libsinter.open_model(model.build, model.plan, model.checkpoint, model.device))


def unload() -> None:
    load.cache_clear()
    loaded.close()


def open_gpu() -> None:
    """Starts the driver while the plans compile."""
    with suppress(OSError):
        driver, context = c.CDLL("libcuda.so.1"), c.c_void_p()
        driver.cuInit(0)
        driver.cuDevicePrimaryCtxRetain(c.byref(context), 0)
        driver.cuCtxPushCurrent_v2(context)


class Session:
    def __init__(self, model: Model, context: libsinter.Context, job: Job) -> None:
        self.context, self.job = context, job
        self.text = c.CDLL(str(model.build / "lib" / "libsinter-text.so"))
        self.decode = self.entry(b"decode")
        outputs = self.decode[0].outputs[: self.decode[0].output_count]
        vocabulary = next(port.max_shape[1] for port in outputs if port.name == b"logits")
        shape = job.sequences, max(job.depth, job.prompt, job.verified, 1)
        self.tokens = np.random.default_rng(0).integers(0, vocabulary, shape, np.int32)

    def entry(self, name: bytes) -> "c._Pointer[c.Structure]":
        entry = c.POINTER(libsinter.Entry)()
        self.context.call("plan_find_entry", self.context.plan, name, c.byref(entry))
        return entry

    def generate(self, slot: int, prompt: int, count: int) -> None:
        delivered: list[int] = []
        on_token = OnToken(lambda _, token: not delivered.append(token))
        request = Request(slot, self.tokens[slot].ctypes.data, prompt, count, on_token=on_token)
        request.ignore_stop_tokens = True
        if self.text.sinter_generate(self.context.plan, self.context.handle, c.byref(request), None):
            raise RuntimeError(self.context.library.sinter_error_message().decode())
        if len(delivered) != count:
            raise RuntimeError(f"{len(delivered)} of {count} tokens came")

    def decode_together(self, steps: int) -> None:
        count = self.job.sequences
        slots = (libsinter.Sequence * count)(*((slot, 1) for slot in range(count)))
        tokens = np.empty((steps, count), np.int32)
        for step in range(steps + STEPS_IN_FLIGHT):
            if step >= STEPS_IN_FLIGHT:
                self.context.call("wait", self.context.handle)
            if step < steps:
                output = libsinter.Tensor(b"token", data=tokens[step].ctypes.data, bytes=tokens[step].nbytes)
                call = libsinter.Call(self.decode, None, 0, c.pointer(output), 1, slots, count)
                self.context.call("submit", self.context.handle, c.byref(call))

    def step_in_turn(self, width: int) -> float:
        """Times the job's steps with `width` tokens each. Each waits for the last, as verifying must."""
        entry = self.entry(b"speculate") if width > 1 else self.decode
        ports = entry[0].inputs[: entry[0].input_count]
        inputs, chosen = (
            libsinter.tensors_of(ports, [self.tokens[0, :width]] * len(ports)),
            np.empty(width, np.int32),
        )
        output = libsinter.Tensor(b"token", data=chosen.ctypes.data, bytes=chosen.nbytes)
        call = c.byref(libsinter.Call(entry, inputs, len(inputs), c.pointer(output), 1))
        self.start()
        began = time.perf_counter()
        for _ in range(self.job.steps):
            self.context.call("run", self.context.handle, call)
            if width > 1:
                self.context.rollback(1)
        return time.perf_counter() - began

    def start(self) -> None:
        for slot in range(self.job.sequences):
            self.context.reset(slot)
            if self.job.depth:
                self.generate(slot, self.job.depth, 1)

    def run(self, steps: int) -> None:
        if self.job.sequences > 1:
            self.decode_together(steps)
        else:
            self.generate(0, self.job.prompt or 1, steps or 1)

    def time(self) -> float:
        self.start()
        return seconds_of(lambda: self.run(self.job.steps))


def seconds_of(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def tokens_a_second(model: Model, job: Job) -> float:
    """The median, after a short run that makes the CUDA graphs."""
    with load(model).opened(job.sequences, job.length) as context:
        session = Session(model, context, job)
        session.run(min(job.steps, 2))
        times, deadline = [], time.perf_counter() + SECONDS_A_ROW
        while len(times) < MOST_REPEATS and time.perf_counter() < deadline:
            times.append(session.time())
    return job.sequences * (job.prompt or job.steps) / statistics.median(times)


def cost_of_verifying(model: Model, job: Job) -> float:
    """In plain steps. It includes advancing the states by the tokens that were kept."""
    with load(model).opened(1, job.length) as context:
        session = Session(model, context, job)
        return statistics.median(
            session.step_in_turn(job.verified) / session.step_in_turn(1) for _ in range(MOST_REPEATS)
        )
