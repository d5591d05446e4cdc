"""Planted mistakes are reported, and their correct twins are not."""

import re
from ctypes import byref, c_size_t, c_uint64, c_void_p

import numpy as np
import pytest
from card import CudaError, kernel_text
from numpy.testing import assert_array_equal
from test_threads import OWN_GROUP_OF_8, SHARED


def neighbour(distance):
    return f"xor.b32 r2, t, {distance}; mad.lo.u32 r10, r2, 4, r8;"


WRITE, READ_NEIGHBOUR = "st.shared.u32 [r9], t;", "ld.shared.u32 r0, [r10];"
COPY = "cp.async.ca.shared.global [r9], [at0], 4; cp.async.commit_group;"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "ld.global.u32 r0, [at0+4];",
            "thread 63: out of bounds: 4 bytes at offset 256 of an allocation of 256",
        ),
        ("st.global.u32 [at0+-4], t;", "thread 0: out of bounds"),
        ("ld.global.u64 w0, [at0];", "thread 1: misaligned"),
        (SHARED + "st.shared.u32 [r9+800], t;", "thread 56: out of bounds: .* shared"),
        (".local .b32 own[2]; st.local.u32 [own+8], t;", "out of bounds: .* local"),
        ("setp.lt.u32 p, t, 5; @p bar.warp.sync -1; bar.sync 0;", "deadlock: not all the lanes"),
        ("shr.u32 r1, t, 5; bar.sync r1;", "deadlock: the barrier never opens"),
        ("SPIN: nanosleep.u32 9; bra SPIN;", "endless loop"),
        ("shfl.sync.idx.b32 r0, t, 0, 31, 0xffff;", "thread 16: the lane is not in its own mask"),
        ("trap;", "kernel scrap, PTX line 8, block 0, thread 0: trap"),
        ("wgmma.fence.sync.aligned;", "PTX line 8: unknown instruction 'wgmma.fence.sync.aligned' in scrap"),
        ("prmt.b32.f4e r0, t, t, t;", "unknown instruction"),
        ("bra NOWHERE;", "unknown label 'NOWHERE'"),
        ("mov.u32 r16, 0;", "unknown name 'r16'"),
    ],
)
def test_mistakes(card, capfd, body, message):
    with pytest.raises(CudaError, match=message):
        card.each_thread(body, 64)
    assert re.search(message, capfd.readouterr().err)


@pytest.mark.parametrize(
    ("before", "too_weak", "enough", "after"),
    [
        (neighbour(32) + WRITE, "bar.warp.sync -1;", "bar.sync 0;", READ_NEIGHBOUR),
        (neighbour(32) + READ_NEIGHBOUR, "membar.cta;", "bar.sync 0;", WRITE),
        (neighbour(32) + WRITE, "", "bar.sync 0;", "st.shared.u32 [r10], t;"),
        (neighbour(1) + WRITE, "shfl.sync.idx.b32 r0, t, 0, 31, -1;", "bar.warp.sync -1;", READ_NEIGHBOUR),
        (neighbour(8) + WRITE, OWN_GROUP_OF_8 + "bar.warp.sync r1;", "bar.warp.sync -1;", READ_NEIGHBOUR),
        (neighbour(4) + WRITE, "", OWN_GROUP_OF_8 + "bar.warp.sync r1;", READ_NEIGHBOUR),
        (neighbour(32) + WRITE, "shr.u32 r1, t, 5; bar.sync r1, 32;", "bar.sync 1, 64;", READ_NEIGHBOUR),
        (neighbour(0) + COPY, "cp.async.wait_group 1; bar.sync 0;", "cp.async.wait_group 0;", READ_NEIGHBOUR),
        (
            neighbour(32) + COPY,
            "bar.sync 0; cp.async.wait_all;",
            "cp.async.wait_all; bar.sync 0;",
            READ_NEIGHBOUR,
        ),
        (WRITE, "", "bar.warp.sync -1;", "and.b32 r2, t, 32; mad.lo.u32 r10, r2, 4, r8;" + READ_NEIGHBOUR),
        ("red.shared.add.u32 [r8], 1;", "", "bar.sync 0;", "ld.shared.u32 r0, [r8];"),
        (
            "ld.shared.u32 r0, [r8];",
            "bar.warp.sync -1;",
            "bar.sync 0;",
            "setp.eq.u32 p, t, 63; @p st.shared.u32 [r8], 1;",
        ),
    ],
)
def test_races(card, before, too_weak, enough, after):
    card.each_thread(SHARED + before + enough + after, 64, 2)
    with pytest.raises(CudaError, match=r"thread \d+: race: .* which thread \d+ .* at PTX line 8"):
        card.each_thread(SHARED + before + too_weak + after, 64, 2)


def test_neighbouring_bytes_and_equal_values_do_not_race(card):
    body = "add.u32 r9, r8, t; st.shared.u8 [r9], t; st.shared.u32 [r8+512], 1; ld.shared.u8 r0, [r9];"
    assert_array_equal(card.each_thread(SHARED + body, 64), np.arange(64))


def test_fresh_memory_holds_nans(card):
    stale = SHARED + "ld.shared.u32 r0, [r9]; st.shared.u32 [r9], 0;"
    local = ".local .b32 own; ld.local.u32 r0, [own]; st.local.u32 [own], 0;"
    for body in stale, local:
        assert np.isnan(card.each_thread(body, blocks=2).view(np.float32)).all()
    assert np.isnan(card.download(card.make("cuMemAlloc_v2", c_size_t(64)), np.zeros(32, np.float16))).all()


@pytest.mark.parametrize(
    ("shape", "message"),
    [({"threads": 513}, "513 threads"), ({"blocks": 0}, "grid of 0"), ({"shared": 49153}, "limit is 49152")],
)
def test_launch_limits(card, shape, message):
    with pytest.raises(CudaError, match=message):
        card.run("", np.zeros(1), **shape)


def test_cubins_are_refused(card):
    with pytest.raises(CudaError, match="only PTX"):
        card.function("\x7fELF")


def test_a_graph_replays_its_launches_until_their_memory_is_freed(card):
    total = np.zeros(1, np.int32)
    address, stream, graph = card.upload(total), card.make("cuStreamCreate", 0), c_void_p()
    card.call("cuStreamBeginCapture_v2", stream, 0)
    card.launch(
        card.function(kernel_text("red.global.add.u32 [base0], 1;", [total])), [address], stream=stream
    )
    card.call("cuStreamEndCapture", stream, byref(graph))
    executable = card.make("cuGraphInstantiateWithFlags", graph, c_uint64(0))
    card.call("cuGraphDestroy", graph)
    for expected in 0, 32, 64:
        assert card.download(address, total) == expected
        card.call("cuGraphLaunch", executable, stream)
    card.call("cuMemFree_v2", address)
    with pytest.raises(CudaError, match="out of bounds"):
        card.call("cuGraphLaunch", executable, stream)


def test_every_precompiled_kernel_decodes(card, build):
    images = sorted((build / "codegen" / "precompiled").glob("*.compute_80"))
    assert images
    for image in images:
        module = card.make("cuModuleLoadData", image.read_bytes())
        for name in re.findall(rb"\.entry (\w+)", image.read_bytes()):
            assert card.make("cuModuleGetFunction", module, name)
        card.call("cuModuleUnload", module)
