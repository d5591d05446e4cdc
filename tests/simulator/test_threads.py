"""Control flow, memory spaces, and what threads do together."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

T = np.arange(32)
SHARED = ".shared .align 16 .b8 tile[1024]; mov.u32 r8, tile; mad.lo.u32 r9, t, 4, r8;"
OWN_GROUP_OF_8 = "and.b32 r1, t, 24; shl.b32 r1, 255, r1;"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("shfl.sync.bfly.b32 r0, t, 5, 31, -1;", T ^ 5),
        ("shfl.sync.up.b32 r0|p, t, 3, 0, -1; @!p mov.b32 r0, -1;", np.maximum(T - 3, -1)),
        ("shfl.sync.down.b32 r0, t, 2, 0x181f, -1;", np.where(T % 8 < 6, T + 2, T)),
        (OWN_GROUP_OF_8 + "shfl.sync.idx.b32 r0, t, 3, 0x181f, r1;", T // 8 * 8 + 3),
        (OWN_GROUP_OF_8 + "redux.sync.add.s32 r0, t, r1;", T // 8 * 64 + 28),
        (OWN_GROUP_OF_8 + "setp.lt.u32 p, t, 12; vote.sync.all.pred q, p, r1; selp.u32 r0, 1, 0, q;", T < 8),
        ("setp.lt.u32 p, t, 12; vote.sync.ballot.b32 r0, !p, -1;", ~0xFFF),
        ("shr.u32 r1, t, 2; match.any.sync.b32 r0, r1, -1;", (15 << T // 4 * 4).astype(np.int32)),
        ("mov.u32 r0, %lanemask_lt;", (1 << T) - 1),
        ("setp.ge.u32 p, t, 20; @p exit; redux.sync.max.u32 r0, t, -1;", np.where(T < 20, 19, 0)),
    ],
)
def test_collectives(card, body, expected):
    assert_array_equal(card.each_thread(body), expected)


def test_a_shuffle_waits_for_lanes_that_took_a_later_branch(card):
    body = """mov.u32 r1, 0; mov.u32 r2, t; bra AWAY;
    BACK: shfl.sync.bfly.b32 r0, r1, 1, 31, -1; bra END;
    AWAY: setp.eq.u32 p, r2, 0; @p bra BACK; add.u32 r1, r1, r2; sub.u32 r2, r2, 1; bra AWAY;
    END:"""
    assert_array_equal(card.each_thread(body), (T * (T + 1) // 2)[T ^ 1])


def test_branch_table(card):
    body = """rem.u32 r1, t, 3; TABLE: .branchtargets A, B, C; brx.idx r1, TABLE;
    A: mov.u32 r0, 10; bra END; B: mov.u32 r0, 20; bra END; C: mov.u32 r0, 30; END:"""
    assert_array_equal(card.each_thread(body), T % 3 * 10 + 10)


def test_calls_tables_and_generic_addresses(card):
    header = """.const .align 4 .u32 table[4] = {5, 7, 11};
    .func (.param .b32 sum) add_to(.param .b64 address) {
        .reg .b64 from; .reg .b32 x, y; .reg .pred odd;
        ld.param.b64 from, [address]; ld.u32 x, [from]; st.param.b32 [sum], x;
        and.b32 y, x, 1; setp.eq.u32 odd, y, 1; @odd ret;
        ld.const.u32 y, [table+8]; add.u32 x, x, y; st.param.b32 [sum], x; ret;
    }"""
    body = f"""{SHARED} .local .align 4 .b8 own[4];
    st.shared.u32 [r9], t; st.local.u32 [own], 100;
    cvt.u64.u32 w0, r9; cvta.shared.u64 w0, w0; cvta.local.u64 w1, own;
    setp.lt.u32 p, t, 16; selp.b64 w0, w0, w1, p;
    {{ .param .b64 given; .param .b32 got; st.param.b64 [given], w0;
       call.uni (got), add_to, (given); ld.param.b32 r0, [got]; }}"""
    assert_array_equal(card.each_thread(body, header=header), np.where(T < 16, T + 11 * (T % 2 == 0), 111))


def test_vectors_and_narrow_loads(card):
    data = np.arange(-128, 128, dtype=np.int8).reshape(32, 8)
    body = """ld.global.nc.L1::no_allocate.L2::128B.v4.s8 {r0, r1, r2, r3}, [at1+4];
    prefetch.global.L2 [at1]; st.global.cs.v4.b32 [at0], {r3, r2, r1, r0};"""
    assert_array_equal(card.run(body, np.zeros((32, 4), np.int32), data), data[:, :3:-1])


def test_barrier_joins_warps_in_dynamic_shared_memory(card):
    body = """mov.u32 r8, tile; mad.lo.u32 r9, t, 4, r8; st.shared.u32 [r9], i;
    setp.lt.u32 p, t, 41; bar.red.popc.u32 r2, 0, p;
    mad.lo.s32 r9, t, -4, r8; ld.shared.u32 r0, [r9+396]; add.u32 r0, r0, r2;"""
    got = card.each_thread(body, 100, 2, shared=400, header=".extern .shared .align 16 .b8 tile[];")
    assert_array_equal(got.reshape(2, 100), np.arange(200).reshape(2, 100)[:, ::-1] + 41)


def test_named_barrier_hands_data_from_one_warp_to_another(card):
    body = f"""{SHARED} mov.u32 r0, 0; setp.ge.u32 p, t, 64; @p bra END; setp.lt.u32 p, t, 32; @p bra TAKE;
    st.shared.u32 [r9], t; bar.arrive 3, 64; bra END;
    TAKE: bar.sync 3, 64; ld.shared.u32 r0, [r9+128]; END:"""
    assert_array_equal(card.each_thread(body, 96)[:32], T + 32)


def test_a_warp_may_wait_for_a_later_one(card):
    body = f"""{SHARED} st.shared.u32 [r9], 0; bar.sync 0;
    setp.eq.u32 p, t, 63; @p st.volatile.shared.u32 [r8], 9; bar.warp.sync -1;
    SPIN: nanosleep.u32 20; ld.volatile.shared.u32 r0, [r8]; setp.eq.u32 p, r0, 0; @p bra SPIN;"""
    assert_array_equal(card.each_thread(body, 64), 9)


def test_atomics(card):
    body = """atom.global.add.u32 r0, [base0], 2; red.global.max.s32 [base0+4], i; fence.acq_rel.gpu;
    atom.global.inc.u32 r0, [base0+8], 49; atom.relaxed.gpu.global.cas.b32 r0, [base0+12], 0, 7;
    red.global.add.f32 [base0+16], 0f3F000000;"""
    got = card.run(body, np.zeros(5, np.int32), threads=40, blocks=3)
    assert [*got[:4], got.view(np.float32)[4]] == [240, 119, 120 % 50, 7, 60]


def test_async_copies_land_by_group_and_fill_with_zeros(card):
    data = np.arange(1, 129, dtype=np.int32).reshape(32, 4)
    body = f"""{SHARED} mad.lo.u32 r9, t, 16, r8; rem.u32 r1, t, 5; shl.b32 r1, r1, 2;
    cp.async.cg.shared.global [r9], [at1], 16, r1; cp.async.commit_group;
    cp.async.ca.shared.global [r9+512], [at1], 4; cp.async.commit_group; cp.async.wait_group 1;
    ld.shared.v4.b32 {{r0, r1, r2, r3}}, [r9]; st.global.v4.b32 [at0], {{r0, r1, r2, r3}};
    cp.async.wait_all;"""
    assert_array_equal(card.run(body, data, data), np.where(np.arange(4) < T[:, None] % 5, data, 0))
