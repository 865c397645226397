"""Timers, kernels without data, assumed launches, loaded indices and waits for memory."""

import pytest

import estimator
from device_models.loader import load_board
from tests.conftest import SNIPPET

N = 1 << 20
OPTIONAL_STAGE = """#pragma OPENCL EXTENSION cl_altera_channels : enable
channel int direct, pooled;
kernel void produce(global const int *restrict in, int n, int use_pool) {
    for (int i = 0; i < n; i++) {
        if (use_pool) write_channel_altera(pooled, in[i]);
        else write_channel_altera(direct, in[i]);
    }
}
kernel void pool(global int *restrict maxima) {
    for (int i = 0; i < 1000000; i++) maxima[i] = read_channel_altera(pooled);
}
kernel void consume(global int *restrict out, int n) {
    for (int i = 0; i < n; i++) out[i] = read_channel_altera(direct);
}"""


def get_cycles(result):
    (workload,) = result.workloads
    return (workload.time_ms - workload.launch_overhead_ms) * result.fmax_mhz * 1000


@pytest.mark.parametrize("board", ["de5net_a7", "de5a_net_e1"])
def test_wall_clock_timer_adds_the_host_latency(snippet, board):
    event, wall_clock = (
        snippet("b[ID] = a[ID];", global_size=256, board=board, timer=timer).workloads[0].time_ms
        for timer in ("event", "wall-clock")
    )
    latency_us = load_board(board).get_constant("timing_host_latency_us")
    assert wall_clock - event == pytest.approx(latency_us / 1000)


@pytest.mark.parametrize("pool", [{}, {"pool": {"count": 0}}])
def test_kernel_without_data_limits_nothing(estimate, pool):
    kernels = {"produce": {"args": {"n": 10000, "use_pool": 0}}, "consume": {"args": {"n": 10000}}}
    result = estimate(OPTIONAL_STAGE, kernels=kernels | pool)
    assert get_cycles(result) == pytest.approx(10000, rel=0.05)


def test_assumed_launch_has_the_dimensions_of_the_kernel(snippet):
    body = "int row = get_global_id(1); b[row * n + LID] = a[row * n + LID];"
    (kernel,) = snippet(body).kernels
    assert {access.pattern for access in kernel.accesses} <= {"unit-stride", "tiled"}


def test_bottleneck_names_the_lsu_that_stalls(snippet):
    body = "b[ID] = a[ID];\ny[ID] = x[ID * 1031];"
    bottleneck = snippet(body, global_size=N).workloads[0].bottleneck
    assert (bottleneck.kind, bottleneck.location.line) == ("global-memory", 10)
    assert "`x`" in bottleneck.sentence


def test_gather_time_is_continuous_in_the_launch_size(snippet):
    body = "float sum = 0; FOR(i, 64) sum += x[a[i * n + ID]]; y[ID] = sum;"
    cycles = [
        get_cycles(snippet(body, global_size=size, local_size=64, args={"n": size})) / size
        for size in (960, 1024, 1088)
    ]
    assert max(cycles) < 1.15 * min(cycles)


def test_buffer_size_bounds_a_loaded_index(snippet):
    unbounded, bounded = (
        snippet("y[ID] = x[a[ID]];", global_size=N, buffer_sizes=sizes)
        for sizes in ({}, {"x": 1000})
    )
    assert bounded.workloads[0].to_device_bytes == pytest.approx(4 * N + 4000, abs=64)
    assert get_cycles(bounded) == pytest.approx(N, rel=0.01)
    assert get_cycles(unbounded) > 1.2 * N
    assert "index-range" in {one.kind for one in unbounded.workloads[0].assumptions}


@pytest.mark.parametrize(
    ("body", "global_size", "local_size"),
    [
        pytest.param(
            "local int shared; int sum = 0; FOR(i, n) {"
            " if (LID == 0) shared = a[i * 64]; SYNC sum += shared; SYNC } b[ID] = sum;",
            16,
            16,
            id="a barrier waits for one work-item's load",
        ),
        pytest.param(
            "int sum = 0; for (int i = ID; i < 2000 * n; i += 20480) sum += a[i]; b[ID] = sum;",
            20480,
            64,
            id="early and late threads alternate in a grid-stride loop",
        ),
    ],
)
def test_cycles_agree_with_the_simulator(write, body, global_size, local_size):
    path = write(SNIPPET.format(body=body, before="", arguments=""))
    settings = {"global_size": global_size, "local_size": local_size, "args": {"n": 300}}
    expected = estimator.simulate(path, **settings).cycles
    assert get_cycles(estimator.estimate(path, **settings)) == pytest.approx(expected, rel=0.3)


def test_acknowledged_stores_to_one_buffer_complete_in_turn(snippet):
    """In Spector's normals, unrolling such a loop leaves the time for each store unchanged."""
    body = """FOR(i, n) UNROLLED(j, {count}) {{
        int index = ((i * {count} + j) * 2 + ID) * 4;
        if (i % 8 == 0) b[index] = 1; else {{ b[index] = 2; b[index + 1] = 3; }}
    }}"""
    two, six = (
        get_cycles(snippet(body.format(count=count), global_size=2, local_size=2, args={"n": N}))
        for count in (2, 6)
    )
    assert six / two == pytest.approx(3, rel=0.2)
