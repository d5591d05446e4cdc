"""Weights in GGUF's types. The gguf package decodes every type, but cannot encode the K types."""

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind

FALLBACKS = {Kind.Q4_K: Kind.Q5_0, Kind.Q5_K: Kind.Q5_0, Kind.Q6_K: Kind.Q8_0}


def levels(values, step, lowest, highest):
    ratio = np.divide(values, step, out=np.zeros_like(values), where=step != 0)
    return np.rint(ratio).clip(lowest, highest).astype(np.int16)


def as_steps(values, highest):
    """Each block's non-negative values as multiples of an f16: its bytes, the multiples, and their values."""
    step = (values.max(1, keepdims=True) / highest).astype(np.float16)
    multiples = levels(values, step, 0, highest)
    return step.view(np.uint8), multiples, (multiples * step.astype(np.float32))[..., None]


def pack(fields, bits):
    """Joins the fields along the last axis but one into bytes, the first one lowest."""
    shifts = bits * np.arange(fields.shape[-2])[:, None]
    return ((fields & (1 << bits) - 1) << shifts).sum(-2).reshape(len(fields), -1)


def encode_with_minima(values, bits):
    x, top = values.reshape(-1, 8, 32), (1 << bits) - 1
    min_factor, minima, offset = as_steps(-x.min(-1).clip(max=0), 63)
    factor, scales, step = as_steps((x + offset).max(-1).clip(min=0) / top, 63)
    q = levels(x + offset, step, 0, top)
    header = [factor, min_factor, *(six[:, :4] | six[:, 4:] >> 4 << 6 for six in (scales, minima))]
    header.append(pack(np.stack([scales[:, 4:], minima[:, 4:]], 1), 4))
    fifth_bits = [pack(q >> 4, 1)] if bits == 5 else []
    return [*header, *fifth_bits, pack(q.reshape(-1, 4, 2, 32), 4)]


def encode_q6_k(values):
    x = values.reshape(-1, 16, 16)
    factor, scales, step = as_steps(abs(x).max(-1) / 31, 127)
    sign = np.resize([1, -1, 1], 16)  # real files have scales of both signs
    q = levels(x * sign[:, None], step, -32, 31) + 32
    return [pack(q.reshape(-1, 2, 2, 64), 4), pack(q.reshape(-1, 2, 4, 32) >> 4, 2), scales * sign, factor]


def quantise(values, kind):
    """Gives the data and its type, which is a finer one if the rows are not whole blocks of `kind`."""
    if values.shape[-1] % gguf.GGML_QUANT_SIZES[kind][0]:
        return quantise(values, FALLBACKS.get(kind, Kind.F16))
    if kind not in FALLBACKS:
        return gguf.quantize(values, kind), kind
    parts = encode_q6_k(values) if kind == Kind.Q6_K else encode_with_minima(values, 4 + (kind == Kind.Q5_K))
    return np.hstack([part.astype(np.uint8) for part in parts]).reshape(*values.shape[:-1], -1), kind
