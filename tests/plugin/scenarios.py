"""Graphs whose meaning depends on where ggml has put their tensors. Each yields what the host then reads."""

import numpy as np
from gguf import GGMLQuantizationType as Kind

WIDTH = 256
ROW = 4 * WIDTH  # bytes
SCENARIOS = {}


def scenario(tolerance=1e-5):
    """The tolerance is on the error's norm, as a share of the result's."""
    return lambda play: SCENARIOS.setdefault(play.__name__, (play, tolerance))


@scenario()
def results_overwrite_dead_inputs(s):
    x = s.input(s.normal(5, WIDTH))
    weight = s.lasting(s.normal(WIDTH), is_weight=True)
    yield s.run(s.soft_max(s.add(s.mul(s.rms_norm(x, 1e-6), weight), x)))


@scenario()
def a_result_lands_on_the_input_that_it_transposes(s):
    x = s.input(s.normal(WIDTH, WIDTH))
    yield s.run(s.sqr(s.cont(s.transpose(s.cont(s.view_2d(x, WIDTH, WIDTH, ROW, 0))))))


@scenario()
def a_product_lands_on_its_input(s):
    first, second = (s.lasting(s.normal(WIDTH, WIDTH), is_weight=True) for _ in range(2))
    for tokens in (1, 3):
        x = s.input(s.normal(tokens, WIDTH))
        yield s.run(s.mul_mat(second, s.cont(s.silu(s.mul_mat(first, x)))))


@scenario()
def a_gated_product_lands_on_its_input(s):
    gate, up = (s.lasting(s.normal(WIDTH, WIDTH), is_weight=True) for _ in range(2))
    for tokens in (1, 3):
        x = s.input(s.normal(tokens, WIDTH))
        y = s.swiglu_split(s.mul_mat(gate, x), s.mul_mat(up, x))
        result = s.run(y)
        assert s.library.ggml_get_data(y) == s.library.ggml_get_data(x)
        yield result


@scenario(1e-2)
def a_wide_product_reads_views_that_start_anywhere(s):
    columns, rows, tokens = 32, 24, 160
    pool = s.lasting(s.normal(WIDTH * columns))
    for start in (0, 16, 64, 4):
        w, x = (s.view_2d(pool, columns, count, 4 * columns, start) for count in (rows, tokens))
        yield s.run(s.mul_mat(w, x))


@scenario()
def an_op_in_place_changes_part_of_a_tensor(s):
    state = s.lasting(s.normal(4, WIDTH))
    before = s.sqr(state)
    cleared = s.scale_inplace(s.view_1d(state, WIDTH, 2 * ROW), 0.0)
    yield s.run(before, cleared, s.add(state, before))
    yield s.read(state)


@scenario()
def two_rows_swap_through_a_temporary(s):
    state = s.lasting(s.normal(2, WIDTH))
    first, second = (s.view_1d(state, WIDTH, row * ROW) for row in range(2))
    kept = s.cont(first)
    s.run(kept, s.cpy(second, first), s.cpy(kept, second))
    yield s.read(state)


@scenario()
def a_state_shifts_onto_itself(s):
    state = s.lasting(s.normal(64, WIDTH))
    earlier, later = (s.view_2d(state, WIDTH, 63, ROW, row * ROW) for row in range(2))
    s.run(s.cpy(s.scale(earlier, 2.0), later))
    yield s.read(state)


@scenario()
def copies_go_to_moving_offsets_and_are_read_with_no_edge(s):
    cache = s.lasting(np.zeros((8, WIDTH), np.float32))
    for position in range(5):
        written = s.cpy(s.input(s.normal(WIDTH)), s.view_1d(cache, WIDTH, position * ROW))
        history = s.view_2d(cache, WIDTH, position + 1, ROW, 0)
        yield s.run(written, s.mul_mat(history, s.input(s.normal(WIDTH))))


def attend_to_new_rows(s, kind):
    heads, size, length = 4, 64, 256
    keys, values = (s.lasting(np.zeros((length, WIDTH), np.float32), kind) for _ in range(2))
    head_bytes, row_bytes = (s.library.ggml_row_size(kind, count) for count in (size, WIDTH))
    for rows in (np.arange(7), np.array([7]), np.array([8])):
        ids = s.input(rows)
        writes = [s.set_rows(cache, s.input(s.normal(len(rows), WIDTH)), ids) for cache in (keys, values)]
        k, v = (s.view_3d(cache, size, length, heads, row_bytes, head_bytes, 0) for cache in (keys, values))
        mask = s.input(np.where(np.arange(length) <= rows[:, None], 0, -np.inf).astype(np.float16))
        q = s.input(s.normal(heads, len(rows), size))
        yield s.run(*writes, s.flash_attn_ext(q, k, v, mask, 0.125, 0.0, 0.0))


@scenario(2e-2)
def attention_sees_rows_set_with_no_edge(s):
    yield from attend_to_new_rows(s, Kind.F16)


@scenario(2e-2)
def attention_sees_quantised_rows(s):
    yield from attend_to_new_rows(s, Kind.Q8_0)


@scenario(2e-2)
def layers_share_a_cache_of_transposed_values(s):
    layers, heads, size, room = 3, 2, 32, 160
    width = heads * size
    keys, values = (s.lasting(s.normal(layers * room * width, dtype=np.float16)) for _ in range(2))
    for length in (2, 9, room):
        x, mask = s.input(s.normal(heads, 1, size) / 4), s.input(s.normal(1, length))
        for start in range(0, 2 * layers * room * width, 2 * room * width):
            k = s.view_3d(keys, size, length, heads, 2 * width, 2 * size, start)
            v = s.view_3d(values, length, size, heads, 2 * room, 2 * room * size, start)
            x = s.mul_mat(v, s.soft_max_ext(s.mul_mat(k, x), mask, 0.25, 0.0))
        yield s.run(x)


@scenario()
def a_result_lands_on_a_quantised_input(s):
    table = s.input(s.normal(64, WIDTH), Kind.Q4_0)
    s.library.ggml_set_output(ids := s.input(np.array([5, 60], np.int32)))
    rows = s.get_rows(table, ids)
    yield s.run(s.concat(rows, rows, 1))


@scenario()
def results_that_nothing_uses_or_that_are_flagged_are_kept(s):
    x = s.lasting(s.normal(3, WIDTH))
    flagged = s.silu(x)
    s.library.ggml_set_output(flagged)
    unused = s.sqr(flagged)
    yield s.run(unused, s.rms_norm(flagged, 1e-6))
    yield from map(s.read, (flagged, unused))


@scenario()
def indices_are_read_anew_in_each_run(s):
    table, ids = s.lasting(s.normal(9, WIDTH), Kind.Q4_K, is_weight=True), s.lasting(np.zeros(2, np.int32))
    rows = s.get_rows(table, ids)
    graph = s.place(rows)
    for chosen in ([1, 8], [4, 4]):
        s.write(ids, np.array(chosen, np.int32))
        assert s.status_of(graph) == 0
        yield s.read(rows)


@scenario(2e-2)
def a_weight_that_changes_is_used_as_it_is_now(s):
    weight = s.lasting(s.normal(32, WIDTH), Kind.Q6_K, is_weight=True)
    for _ in range(2):
        yield s.run(s.mul_mat(weight, s.input(s.normal(WIDTH))))
        rows = s.quantised(s.normal(16, WIDTH), Kind.Q6_K)
        s.write(weight, rows, offset=3 * rows[0].nbytes)


@scenario()
def a_fill_clears_part_of_a_state_before_it_is_read(s):
    state = s.lasting(np.where(np.arange(4)[:, None] == 2, np.float32("nan"), s.normal(4, WIDTH)))
    cleared = s.fill_inplace(s.view_1d(state, WIDTH, 2 * ROW), 0.0)
    yield s.run(cleared, s.add(state, s.arange(1.0, 1.0 + 2 * WIDTH, 2.0)))
    yield s.read(state)


def delta_steps(s, tokens, snapshots):
    """As llama.cpp does: gather states, step, and copy the tail to other rows of the same cache."""
    heads, size, sequences, rows = 2, 32, 2, 3
    state_size, outputs = heads * size * size, sequences * tokens * heads * size
    cache, state_bytes = s.lasting(s.normal(snapshots * rows, state_size)), 4 * state_size
    for sources, first_row in (([0, 1], 0), ([1, 0], 0), ([0, 1], 1)):
        state = s.get_rows(cache, s.input(np.array(sources, np.int32)))
        q, k, v = (s.input(s.normal(sequences, tokens, heads, size) / 6) for _ in range(3))
        decay, beta = (
            s.input(sign * s.random.random((sequences, tokens, heads, 1), "f")) for sign in (-1, 1)
        )
        result = s.gated_delta_net(
            q, k, v, decay, beta, s.reshape_4d(state, size, size, heads, sequences), snapshots
        )
        shape = (state_size, sequences, min(tokens, snapshots), state_bytes)
        tail = s.view_3d(result, *shape, sequences * state_bytes, 4 * outputs)
        slots = s.view_3d(cache, *shape, rows * state_bytes, first_row * state_bytes)
        yield s.run(s.cpy(tail, slots), s.cont(s.view_1d(result, outputs, 0)))
        yield s.read(cache)


@scenario()
def sequences_trade_delta_states(s):
    yield from delta_steps(s, tokens=1, snapshots=1)


@scenario()
def delta_snapshots_reach_the_cache(s):
    yield from delta_steps(s, tokens=4, snapshots=3)


@scenario()
def delta_snapshots_past_the_tokens_stay_as_they_were(s):
    yield from delta_steps(s, tokens=2, snapshots=3)
