"""Tensor-core instructions. Fragments are laid out here element by element, as the PTX ISA lists them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

GROUP, PLACE = np.arange(32) // 4, np.arange(32) % 4


def fragment(matrix, places):
    return np.stack([matrix[row, column] for row, column in places], axis=1)


def pair(row, column):
    return [(row, column), (row, column + 1)]


def column_pair(row, column):
    return [(row, column), (row + 1, column)]


def as_bf16(x):
    return (x.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)


C_PLACES = A8_PLACES = pair(GROUP, 2 * PLACE) + pair(GROUP + 8, 2 * PLACE)
A16_PLACES = A8_PLACES + pair(GROUP, 2 * PLACE + 8) + pair(GROUP + 8, 2 * PLACE + 8)
B8_PLACES = column_pair(2 * PLACE, GROUP)
B16_PLACES = B8_PLACES + column_pair(2 * PLACE + 8, GROUP)
A_TF32_PLACES = [(GROUP, PLACE), (GROUP + 8, PLACE), (GROUP, PLACE + 4), (GROUP + 8, PLACE + 4)]
B_TF32_PLACES = [(PLACE, GROUP), (PLACE + 4, GROUP)]
A_BYTE_PLACES = [(GROUP + i // 4 % 2 * 8, 4 * PLACE + i % 4 + i // 8 * 16) for i in range(16)]
B_BYTE_PLACES = [(4 * PLACE + i % 4 + i // 4 * 16, GROUP) for i in range(8)]


def registers(first, count):
    return "{" + ", ".join(f"r{first + i}" for i in range(count)) + "}"


def loads(first, count, address):
    return "".join(f"ld.global.b32 r{first + i}, [{address}+{4 * i}];" for i in range(count))


@pytest.mark.parametrize(
    ("k", "types", "encode", "a_places", "b_places"),
    [
        (16, "f32.f16.f16.f32", np.float16, A16_PLACES, B16_PLACES),
        (16, "f32.bf16.bf16.f32", as_bf16, A16_PLACES, B16_PLACES),
        (8, "f32.bf16.bf16.f32", as_bf16, A8_PLACES, B8_PLACES),
        (8, "f32.tf32.tf32.f32", np.float32, A_TF32_PLACES, B_TF32_PLACES),
        (32, "s32.s8.s8.s32", np.int8, A_BYTE_PLACES, B_BYTE_PLACES),
    ],
)
def test_mma(card, k, types, encode, a_places, b_places):
    rng = np.random.default_rng(0)
    a, b, c = (rng.integers(-99, 99, shape) for shape in [(16, k), (k, 8), (16, 8)])
    a_part, b_part = encode(fragment(a, a_places)), encode(fragment(b, b_places))
    c_part = fragment(c, C_PLACES).astype(np.int32 if types.startswith("s32") else np.float32)
    a_count, b_count = a_part[0].nbytes // 4, b_part[0].nbytes // 4
    sums = registers(0, 4)
    body = f"""{loads(0, 4, "at0")} {loads(4, a_count, "at1")} {loads(8, b_count, "at2")}
    mma.sync.aligned.m16n8k{k}.row.col.{types}
        {sums}, {registers(4, a_count)}, {registers(8, b_count)}, {sums};
    st.global.v4.b32 [at0], {sums};"""
    assert_array_equal(card.run(body, c_part, a_part, b_part), fragment(a @ b + c, C_PLACES))


@pytest.mark.parametrize("transposed", [False, True])
def test_ldmatrix_takes_a_row_from_each_lane(card, transposed):
    rows = np.arange(256, dtype=np.uint16).reshape(32, 8)
    body = f""".shared .align 16 .b8 tile[512]; mov.u32 r8, tile; mad.lo.u32 r9, t, 16, r8;
    {loads(0, 4, "at0")} st.shared.v4.b32 [r9], {registers(0, 4)}; bar.warp.sync -1;
    mad.lo.s32 r9, t, -16, r8;
    ldmatrix.sync.aligned.m8n8.x4{".trans" * transposed}.shared.b16 {registers(0, 4)}, [r9+496];
    st.global.v4.b32 [at0], {registers(0, 4)};"""
    tiles = [tile.T if transposed else tile for tile in rows[::-1].reshape(4, 8, 8)]
    assert_array_equal(
        card.run(body, rows), np.hstack([fragment(tile, pair(GROUP, 2 * PLACE)) for tile in tiles])
    )


def test_movmatrix(card):
    tile = np.arange(64, dtype=np.uint16).reshape(8, 8)
    body = "ld.global.b32 r0, [at0]; movmatrix.sync.aligned.m8n8.trans.b16 r0, r0; st.global.b32 [at0], r0;"
    assert_array_equal(card.run(body, tile.reshape(32, 2)), tile.T.reshape(32, 2))
