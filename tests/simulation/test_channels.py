"""Kernels that run together: order, back-pressure, termination, deadlock and depths."""

import numpy as np
import pytest

PRODUCER = "kernel void produce() { FOR(i, 1000) WRITE(c, i); }\n"
CONSUMER = "kernel void consume(global int *y) { FOR(i, 1000) y[i] = READ(c); }\n"
REORDERING = """
    channel int data __attribute__((depth(%d)));
    channel int done;
    kernel void produce() { FOR(i, 600) WRITE(data, i); WRITE(done, 600); }
    kernel void consume(global int *y) {
        int count = READ(done);
        FOR(i, count) y[i] = READ(data);
    }"""


def test_slow_reader_stalls_the_writer_and_fills_the_channel(simulate):
    consumer = CONSUMER.replace("FOR", '_Pragma("ii 4") FOR')
    result = simulate(f"channel int c __attribute__((depth(8)));\n{PRODUCER}{consumer}")
    (channel,), (write, read) = result.channels, result.channel_calls
    assert result.buffers["y"].tolist() == list(range(1000))
    assert result.cycles == pytest.approx(4000, 0.02)
    assert (write.stall_pct, read.stall_pct) == pytest.approx((75, 0), abs=2)
    assert (channel.transfer_count, channel.max_occupancy, channel.recommended_depth) == (
        1000,
        8,
        0,
    )
    assert np.median(channel.fill.values) == pytest.approx(8, abs=0.3)
    assert result.bottleneck.location.line == 3


def test_channel_of_depth_zero_transfers_in_every_cycle(simulate):
    assert simulate(f"channel int c;\n{CONSUMER}{PRODUCER}").cycles == pytest.approx(1000, 0.05)


def test_deadlock_lists_its_cycle_and_the_depth_that_resolves_it(simulate):
    result = simulate(REORDERING % 4)
    assert result.status == "deadlock"
    assert [(e.kernel, e.location.line, e.name) for e in result.errors] == [
        ("produce", 3, "data"),
        ("consume", 5, "done"),
    ]
    assert ["full" in result.errors[0].message, "empty" in result.errors[1].message] == [True, True]
    data, done = result.channels
    assert done.read_stall_pct > 50  # `consume` has waited since it reached the call
    assert (data.recommended_depth, done.recommended_depth) == (600, 0)
    assert (data.ram_blocks, data.recommended_ram_blocks) == (0, 2)  # of 512 x 40 bits
    assert [simulate(REORDERING % depth).status for depth in (599, 600)] == ["deadlock", "finished"]


def test_recommended_depth_is_the_smallest_within_one_percent_of_the_best(simulate):
    source = """
        channel int c __attribute__((depth(%d)));
        kernel void produce() { FOR(i, 20000) if (i %% 200 < 100) WRITE(c, i); }
        kernel void consume(global int *y) { _Pragma("ii 2") FOR(i, 10000) y[i] = READ(c); }"""
    shallow = simulate(source % 1)
    depth = shallow.channels[0].recommended_depth
    less, recommended, best = (simulate(source % n).cycles for n in (depth - 1, depth, 10000))
    assert depth == pytest.approx(50, abs=3)  # a burst of 100 is read at half the rate
    assert recommended == shallow.recommended_cycles <= 1.01 * best < less
    assert shallow.bottleneck.kind == "channel"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (PRODUCER.replace("1000", "999") + CONSUMER, "its writer 'produce' has finished"),
        (CONSUMER, "it has no writer"),
    ],
)
def test_starved_reader_is_a_deadlock_that_no_depth_resolves(simulate, source, cause):
    result = simulate(f"channel int c;\n{source}")
    assert (result.status, result.channels[0].recommended_depth) == ("deadlock", None)
    assert cause in result.errors[0].message
    assert not any(entry.option.startswith("--count") for entry in result.assumptions)


def test_deadlock_of_an_unused_kernel_names_the_option_that_omits_it(simulate):
    source = f"""channel int c;
        kernel void produce(int enabled) {{ if (enabled) WRITE(c, 1); }}
        {CONSUMER}"""
    settings = {"produce": {"args": {"enabled": 0}}}
    result = simulate(source, kernels=settings)
    assert result.status == "deadlock"
    assert result.assumptions[0].option.startswith("--count consume:0")
    assert simulate(source, kernels=settings | {"consume": {"count": 0}}).status == "finished"


def test_replicated_autorun_kernels_form_a_chain_and_keep_their_state(simulate):
    source = """
        channel int c[4];
        kernel void produce() { FOR(i, 5) WRITE(c[0], 1); }
        AUTORUN __attribute__((num_compute_units(3))) kernel void integrate() {
            for (int sum = 0;;) WRITE(c[get_compute_id(0) + 1], sum += READ(c[get_compute_id(0)]));
        }
        kernel void consume(global int *y) { FOR(i, 5) y[i] = READ(c[3]); }"""
    result = simulate(source, kernels={"produce": {"count": 2}, "consume": {"count": 2}})
    assert result.buffers["y"].tolist() == np.ones(10).cumsum().cumsum().cumsum()[5:].tolist()
    assert [channel.transfer_count for channel in result.channels] == [10] * 4


@pytest.mark.parametrize(
    "body",
    [
        "WRITE(d, READ(c) * 2);",
        "for (;;) { bool ok; int v = read_channel_nb_altera(c, &ok); if (ok) WRITE(d, v * 2); }",
    ],
)
def test_autorun_kernel_restarts_or_polls(simulate, body):
    consumer = CONSUMER.replace("(c)", "(d)")
    result = simulate(
        f"channel int c, d;\n{PRODUCER}AUTORUN kernel void k() {{ {body} }}{consumer}"
    )
    assert result.buffers["y"].tolist() == list(range(0, 2000, 2))
    assert result.cycles == pytest.approx(1000, 0.1)


@pytest.mark.parametrize(
    "body",
    [
        "y[i++] = READ(c);",
        "bool ok; int v = read_channel_nb_altera(c, &ok); if (ok) y[i++] = v;",
        "bool ok = 0; if (n++ & 1) v = read_channel_nb_altera(c, &ok); if (ok) y[i++] = v;",
    ],
)
def test_endless_kernel_ends_when_no_channel_can_feed_it(simulate, body):
    consumer = (
        f"kernel void consume(global int *y) {{ int i = 0, n = 0, v; for (;;) {{ {body} }} }}"
    )
    result = simulate(f"channel int c;\n{PRODUCER}{consumer}")
    assert (result.status, result.buffers["y"].tolist()) == ("finished", list(range(1000)))
    assert result.cycles < 2200
    assert result.loops[1].iteration_count < 2200


def test_endless_kernel_finishes_the_work_that_it_was_sent(simulate):
    source = """channel int c;
        kernel void produce() { WRITE(c, 3000000); }
        kernel void work(global int *y) {
            for (;;) { int n = READ(c), s = 0; FOR(i, n) s ^= i; *y = s + n; }
        }"""
    result = simulate(source)
    assert result.buffers["y"].tolist() == [3000000]
    assert result.cycles == pytest.approx(3000000, 0.001)


def test_free_running_kernels_stop_with_an_assumption(simulate):
    source = """channel int c;
        kernel void produce() { for (int i = 0;; i++) WRITE(c, i); }
        kernel void consume(global int *y) { for (;;) *y = READ(c); }"""
    result = simulate(source, buffers={"y": 1})
    assert result.cycles == pytest.approx(1 << 20, 0.001)
    assert "endless kernels stop" in result.assumptions[0].message
    assert simulate(source, max_cycles=5000).status == "cycle-limit"


@pytest.mark.parametrize(
    "wait", ["bool ok; do read_channel_nb_altera(c, &ok); while (!ok);", "while (*flag == 0);"]
)
def test_polling_for_what_cannot_come_is_a_deadlock(simulate, wait):
    result = simulate(
        f"channel int c;\nkernel void k(global volatile int *flag) {{\n{wait} *flag = 2; }}"
    )
    assert (result.status, result.errors[0].location.line) == ("deadlock", 3)


def test_nonblocking_write_fails_while_the_channel_is_full(simulate):
    source = """channel int c __attribute__((depth(4)));
        channel int count;
        kernel void produce() {
            int n = 0; FOR(i, 100) n += write_channel_nb_altera(c, i); WRITE(count, n);
        }
        kernel void consume(global int *y) { int n = READ(count); FOR(i, n) y[i] = READ(c); }"""
    result = simulate(source)
    assert result.buffers["y"].tolist() == [0, 1, 2, 3]
    assert result.channels[0].efficiency_pct == 4
    assert result.channels[0].recommended_depth == 100


def test_timer_kernel_measures_simulated_cycles(simulate):
    source = """channel int now;
        AUTORUN kernel void timer() { for (int t = 0;; t++) write_channel_nb_altera(now, t); }
        kernel void k(global int *y) {
            FOR(i, 10001) if (i % 5000 == 0) y[i / 5000] = READ(now);
        }"""
    times = simulate(source).buffers["y"]
    assert times[2] - times[1] == pytest.approx(5000, 0.01)


def test_ndrange_work_items_use_a_channel_in_order_within_each_iteration(simulate):
    source = """channel int c;
        kernel void produce() { FOR(i, 2) WRITE(c, i * 1000 + get_global_id(0)); }
        kernel void consume(global int *y) { y[get_global_id(0)] = READ(c); }"""
    kernels = {"produce": {"global_size": 400, "local_size": 200}, "consume": {"global_size": 800}}
    expected = [i * 1000 + first + n for first in (0, 200) for i in (0, 1) for n in range(200)]
    assert simulate(source, kernels=kernels).buffers["y"].tolist() == expected


def test_pipes_carry_structs(simulate):
    source = """typedef struct { char tag; double value; } Item;
        kernel void produce(write_only pipe Item __attribute__((blocking)) p) {
            FOR(i, 50) { Item item = {-i, i / 4.0}; write_pipe(p, &item); }
        }
        kernel void consume(read_only pipe Item p, global double *y) {
            FOR(i, 50) { Item item; while (read_pipe(p, &item)); y[i] = item.tag + item.value; }
        }"""
    assert simulate(source).buffers["y"].tolist() == [-0.75 * i for i in range(50)]


def test_channel_array_index_is_checked(simulate):
    result = simulate("channel int c[2];\nkernel void k(int n) { WRITE(c[n], 1); }", args={"n": 2})
    assert (result.status, result.errors[0].element_index) == ("out-of-bounds", 2)


def test_io_channels_stream_arrays_at_the_port_rate(simulate):
    source = """
        channel uint4 input __attribute__((io("eth0_in")));
        channel uint4 output __attribute__((io("eth0_out")));
        kernel void k() { for (;;) WRITE(output, READ(input).wzyx); }"""
    words = np.arange(40000, dtype=np.uint32).reshape(-1, 4)
    result = simulate(source, buffers={"input": words}, board="pcie385n_a7")
    assert result.buffers["output"].tolist() == words[:, ::-1].tolist()
    assert result.channels[0].bandwidth_gb_s == pytest.approx(10 / 8, 0.01)


@pytest.mark.parametrize("late_side", ["writer", "reader"])
def test_channels_between_two_kernels_are_balanced(simulate, late_side):
    late = {
        side: "(int)sqrt((float)i)" if side == late_side else "i" for side in ("writer", "reader")
    }
    source = f"""channel int a, b;
        kernel void produce() {{ FOR(i, 5000) {{ WRITE(a, i); WRITE(b, {late["writer"]}); }} }}
        kernel void consume(global int *y) {{
            FOR(i, 5000) {{ int v = READ(a); if ({late["reader"]} >= 0) y[i] = v + READ(b); }}
        }}"""
    assert simulate(source).cycles == pytest.approx(5000, 0.05)
