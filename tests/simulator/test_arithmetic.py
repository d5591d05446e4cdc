"""Each instruction against Python's integers or NumPy's floats."""

import numpy as np
import pytest
from numpy import float16, float32, float64, int16, int32, int64, uint16, uint32, uint64
from numpy.testing import assert_allclose, assert_array_equal

COUNT = 200


def integers(dtype, seed):
    limits = np.iinfo(dtype)
    rng = np.random.default_rng(seed)
    values = rng.integers(limits.min, limits.max, COUNT, dtype, endpoint=True)
    values[:60] = rng.integers(1, 70, 60)
    values[60:90] = rng.choice(np.array([limits.min or 1, limits.max, 1], dtype), 30)
    return rng.permutation(values)


def signed(x, bits):
    return (x + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def parts(x, bits, is_signed):
    return [signed(x >> at, bits) if is_signed else (x >> at) % (1 << bits) for at in range(0, 32, bits)]


def dot(left, right):
    return sum(x * y for x, y in zip(left, right, strict=True))


def permute(a, b, c):
    source = parts(a, 8, False) + parts(b, 8, False)
    picks = [(source[s & 7] >> 7) * 255 if s & 8 else source[s] for s in parts(c, 4, False)[:4]]
    return int.from_bytes(bytes(picks), "little")


INTEGER_CASES = [
    ("add.s16 d, a, b", int16, lambda a, b, c: a + b),
    ("sub.sat.s32 d, a, b", int32, lambda a, b, c: max(-(2**31), min(2**31 - 1, a - b))),
    ("mad.lo.s64 d, a, b, c", int64, lambda a, b, c: a * b + c),
    ("mul.hi.s32 d, a, b", int32, lambda a, b, c: a * b >> 32),
    ("mul.hi.u64 d, a, b", uint64, lambda a, b, c: a * b >> 64),
    ("mul.hi.s64 d, a, b", int64, lambda a, b, c: a * b >> 64),
    ("mul.wide.s32 w0, a, b; mov.b64 {r0, d}, w0", int32, lambda a, b, c: a * b >> 32),
    ("div.s32 d, a, b", int32, lambda a, b, c: quotient(a, b)),
    ("rem.s64 d, a, b", int64, lambda a, b, c: a - quotient(a, b) * b),
    ("rem.u64 d, a, b", uint64, lambda a, b, c: a % b),
    ("min.s16 d, a, b", int16, lambda a, b, c: min(a, b)),
    ("max.u64 d, a, b", uint64, lambda a, b, c: max(a, b)),
    ("abs.s32 d, a", int32, lambda a, b, c: abs(a)),
    ("shl.b32 d, a, b", uint32, lambda a, b, c: a << min(b, 32)),
    ("shr.s32 d, a, b", int32, lambda a, b, c: a >> min(b % 2**32, 32)),
    ("shr.u32 d, a, b", uint32, lambda a, b, c: a >> b),
    ("shf.r.wrap.b32 d, a, b, c", uint32, lambda a, b, c: (b << 32 | a) >> c % 32),
    ("shf.l.clamp.b32 d, a, b, c", uint32, lambda a, b, c: (b << 32 | a) << min(c, 32) >> 32),
    ("lop3.b32 d, a, b, c, 0xea", uint32, lambda a, b, c: a & b | c),
    ("popc.b32 d, a", int32, lambda a, b, c: (a % 2**32).bit_count()),
    ("clz.b32 d, a", uint32, lambda a, b, c: 32 - a.bit_length()),
    ("bfind.s32 d, a", int32, lambda a, b, c: (~a if a < 0 else a).bit_length() - 1),
    ("brev.b32 d, a", uint32, lambda a, b, c: int(f"{a:032b}"[::-1], 2)),
    ("bfe.s32 d, a, 5, 7", int32, lambda a, b, c: signed(a >> 5, 7)),
    ("bfe.u32 d, a, 28, 9", uint32, lambda a, b, c: a >> 28),
    ("bfi.b32 d, a, b, 8, 12", uint32, lambda a, b, c: b & ~0xFFF00 | a << 8 & 0xFFF00),
    ("prmt.b32 d, a, b, c", uint32, permute),
    ("dp4a.s32.s32 d, a, b, c", int32, lambda a, b, c: c + dot(parts(a, 8, True), parts(b, 8, True))),
    ("dp4a.u32.s32 d, a, b, c", int32, lambda a, b, c: c + dot(parts(a, 8, False), parts(b, 8, True))),
    (
        "dp2a.lo.s32.u32 d, a, b, c",
        int32,
        lambda a, b, c: c + dot(parts(a, 16, True), parts(b, 8, False)[:2]),
    ),
    (
        "dp2a.hi.u32.s32 d, a, b, c",
        int32,
        lambda a, b, c: c + dot(parts(a, 16, False), parts(b, 8, True)[2:]),
    ),
    ("add.cc.u32 r0, a, b; addc.u32 d, c, 0", uint32, lambda a, b, c: c + (a + b >> 32)),
    ("sub.cc.u64 w0, a, b; subc.u64 d, c, 0", uint64, lambda a, b, c: c - (a < b)),
    ("mad.lo.cc.u32 r0, a, b, c; madc.hi.u32 d, a, b, 0", uint32, lambda a, b, c: a * b + c >> 32),
    ("cvt.s32.s8 d, a", int32, lambda a, b, c: signed(a, 8)),
    ("cvt.sat.u8.s32 d, a", int32, lambda a, b, c: max(0, min(255, a))),
    ("set.hs.u32.u32 d, a, b", uint32, lambda a, b, c: -(a >= b)),
    (
        "setp.gt.s32 q, c, 0; setp.lt.and.s32 p, a, b, !q; selp.b32 d, a, c, p",
        int32,
        lambda a, b, c: a if a < b and c <= 0 else c,
    ),
]


@pytest.mark.parametrize(("body", "dtype", "formula"), INTEGER_CASES)
def test_integers(card, body, dtype, formula):
    inputs = [integers(dtype, seed) for seed in range(3)]
    exact = [formula(*map(int, values)) % 2**64 for values in zip(*inputs, strict=True)]
    assert_array_equal(card.apply(body, dtype, *inputs), np.array(exact, uint64).astype(dtype))


def floats(dtype, seed):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal(COUNT) * 2.0 ** rng.integers(-20, 20, COUNT)
    values[:10] = [0, -0.0, np.inf, -np.inf, np.nan, 0.5, 1.5, -2.5, 65519.9, 65520]
    return rng.permutation(values).astype(dtype)


def towards_zero(exact, dtype):
    nearest = exact.astype(dtype)
    return np.where(abs(nearest) > abs(exact), np.nextafter(nearest, dtype(0)), nearest)


def saturated(x):
    return np.nan_to_num(x).clip(-(2**31), 2**31 - 1)


# The formulas get doubles, in which these results are exact, or round harmlessly.
FLOAT_CASES = [
    ("add.f32 d, a, b", float32, float32, lambda a, b: a + b),
    ("fma.rn.f32 d, a, b, 0f3F800000", float32, float32, lambda a, b: a * b + 1),
    ("fma.rn.sat.f32 d, a, b, 0.25", float32, float32, lambda a, b: np.nan_to_num(a * b + 0.25).clip(0, 1)),
    ("mul.rz.f32 d, a, b", float32, float32, lambda a, b: towards_zero(a * b, float32)),
    ("div.rn.f64 d, a, b", float64, float64, lambda a, b: a / b),
    ("sqrt.rn.f32 d, a", float32, float32, lambda a, b: np.sqrt(a)),
    ("min.f32 d, a, b", float32, float32, np.fmin),
    ("max.NaN.f32 d, a, b", float32, float32, np.maximum),
    ("copysign.f32 d, a, b", float32, float32, lambda a, b: np.copysign(b, a)),
    ("mul.f16 d, a, b", float16, float16, lambda a, b: a * b),
    ("cvt.rn.f16.f32 d, a", float32, float16, lambda a, b: a),
    ("cvt.rn.f16.f64 d, a", float64, float16, lambda a, b: a),
    ("cvt.rz.f16.f32 d, a", float32, float16, lambda a, b: towards_zero(a, float16)),
    ("cvt.f32.f16 d, a", float16, float32, lambda a, b: a),
    ("cvt.rmi.f32.f32 d, a", float32, float32, lambda a, b: np.floor(a)),
    ("cvt.rni.s32.f32 d, a", float32, int32, lambda a, b: saturated(np.rint(a))),
    ("cvt.rzi.s32.f32 r0, a; cvt.rn.f32.s32 d, r0", float32, float32, lambda a, b: saturated(np.trunc(a))),
    ("setp.geu.f32 p, a, b; selp.u32 d, 1, 0, p", float32, int32, lambda a, b: ~(a < b)),
    ("setp.ne.f32 p, a, b; selp.u32 d, 1, 0, p", float32, int32, lambda a, b: (a < b) | (a > b)),
    ("testp.finite.f32 p, a; selp.u32 d, 1, 0, p", float32, int32, lambda a, b: np.isfinite(a)),
]


@pytest.mark.parametrize(("body", "source", "result", "formula"), FLOAT_CASES)
@np.errstate(all="ignore")
def test_floats(card, body, source, result, formula):
    a, b = floats(source, 0), floats(source, 1)
    expected = formula(a.astype(float64), b.astype(float64)).astype(result)
    assert_array_equal(card.apply(body, result, a, b), expected)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("ex2", np.exp2),
        ("lg2", np.log2),
        ("rsqrt", lambda x: x**-0.5),
        ("rcp", np.reciprocal),
        ("sin", np.sin),
    ],
)
def test_approximations(card, name, function):
    x = np.linspace(0.1, 3, COUNT, dtype=float32)
    assert_allclose(card.apply(f"{name}.approx.ftz.f32 d, a", float32, x), function(x), 1e-6, 1e-6)


def test_subnormals_flush_only_when_asked(card):
    tiny = float32([1e-40])
    assert card.apply("add.f32 d, a, a", float32, tiny) == 2 * tiny
    assert card.apply("add.ftz.f32 d, a, a", float32, tiny) == 0


def test_pairs_put_the_first_source_in_the_upper_half(card):
    ties = float32([1 + 2**-8]), float32([1 + 3 * 2**-8])
    assert card.apply("cvt.rn.bf16x2.f32 d, a, b", uint32, *ties) == 0x3F803F82
    a, b, c = uint32([0x40004040]), uint32([0x40804000]), uint32([0x3F80BF80])  # (2, 3) * (4, 2) + (1, -1)
    assert card.apply("fma.rn.bf16x2 d, a, b, c", uint32, a, b, c) == 0x411040A0
    assert card.apply("mov.b32 d, {a, b}", uint32, uint16([1]), uint16([2])) == 0x20001


def test_tf32_rounds_ties_away_from_zero(card):
    assert card.apply("cvt.rna.tf32.f32 d, a", float32, float32([-1 - 2**-11])) == -1 - 2**-10
