"""Cycle counts of pipelines, loops and barriers against analytical values, at 100 MHz."""

import pytest

from estimator.inputs.errors import InputError

N = 1 << 22
GROUP_SIZE_ATTRIBUTE = "__attribute__((reqd_work_group_size(256, 1, 1)))"
ADD = """{attributes}
kernel void add(global const {type} *restrict a, global const {type} *restrict b,
                global {type} *restrict c, int n) {{
    int i = get_global_id(0);
    if (i < n) c[i] = a[i] + b[i];
}}"""
ROW_SUM = """kernel void sum(global float *restrict out, int n) {{
    float sum = get_global_id(0);
    {pragma}
    for (int i = 0; i < n; i++) sum = sum * 0.5f + 1.0f;
    out[get_global_id(0)] = sum;
}}"""


@pytest.fixture
def estimate_cycles(estimate):
    """Return a function that returns a workload's estimate and its cycles without launch
    overhead."""

    def estimate_cycles(source, **settings):
        (workload,) = estimate(source, flags="--fmax 100", **settings).workloads
        return workload, (workload.time_ms - workload.launch_overhead_ms) * 1e5

    return estimate_cycles


def build_add_source(type="int", attributes=GROUP_SIZE_ATTRIBUTE):
    return ADD.format(type=type, attributes=attributes)


@pytest.mark.parametrize(("simd", "compute_units"), [(1, 1), (2, 1), (1, 2), (2, 2)])
def test_loop_free_kernel_issues_one_work_item_per_cycle_per_lane(
    estimate_cycles, simd, compute_units
):
    workload, cycles = estimate_cycles(
        build_add_source(), global_size=N, args={"n": N}, simd=simd, compute_units=compute_units
    )
    assert cycles == pytest.approx(N / simd / compute_units, rel=0.03)
    assert workload.bottleneck.kind == "pipeline"
    assert workload.range_ms[0] < workload.time_ms < workload.range_ms[1]


def test_small_launch_time_is_pipeline_depth_plus_launch_overhead(estimate):
    result = estimate(build_add_source(), flags="--fmax 100", global_size=256, args={"n": 256})
    (workload,) = result.workloads
    cycles = (workload.time_ms - workload.launch_overhead_ms) * 1e5
    # The schedule allows for a slower memory than an idle one.
    assert 256 + 40 < cycles <= 256 + result.kernels[0].depth_cycles
    assert 0.01 <= workload.launch_overhead_ms < 0.1
    assert workload.bottleneck.kind == "launch"
    assert workload.bottleneck.time_without_ms == pytest.approx(cycles / 1e5)


def test_int2_kernel_matches_simd_2_throughput(estimate_cycles):
    int2_cycles = estimate_cycles(build_add_source("int2"), global_size=N // 2, args={"n": N // 2})[
        1
    ]
    assert int2_cycles == pytest.approx(
        estimate_cycles(build_add_source(), global_size=N, args={"n": N}, simd=2)[1], rel=0.01
    )


def test_wide_kernel_is_limited_by_board_bandwidth(estimate):
    result = estimate(build_add_source("int16"), global_size=N, args={"n": N}, simd=4)
    (workload,) = result.workloads
    assert (
        3 * 64 * N / workload.time_ms / 1e6
        < 25.6
        < result.kernels[0].throughput.needed_bandwidth_gb_s
    )
    assert workload.bottleneck.kind == "global-memory"
    assert workload.bottleneck.location.line == 5
    assert workload.bottleneck.time_without_ms < workload.time_ms / 4


def test_idle_compute_unit_does_not_reduce_time(estimate_cycles):
    source, launch = ROW_SUM.format(pragma=""), {"global_size": 256, "args": {"n": 10000}}
    one, two = (
        estimate_cycles(source, compute_units=units, local_size=256, **launch)[1]
        for units in (1, 2)
    )
    assert two == pytest.approx(one, rel=1e-3)


@pytest.mark.parametrize(("pragma", "trip_count"), [("", 1000), ("#pragma unroll 2", 500)])
def test_saturated_loop_issues_one_iteration_per_cycle(estimate_cycles, pragma, trip_count):
    workload, cycles = estimate_cycles(
        ROW_SUM.format(pragma=pragma), global_size=4096, args={"n": 1000}
    )
    assert cycles == pytest.approx(4096 * trip_count, rel=0.02)
    assert (workload.bottleneck.kind, workload.bottleneck.location.line) == ("loop", 4)


def test_loop_with_few_work_items_is_latency_bound(estimate, estimate_cycles):
    source = ROW_SUM.format(pragma="")
    latency = estimate(source).kernels[0].loops[0].latency_cycles
    workload, cycles = estimate_cycles(source, global_size=2, args={"n": 100000})
    assert cycles == pytest.approx(100000 * latency, rel=0.3)
    assert workload.bottleneck.kind == "latency"
    assert estimate_cycles(source, global_size=4, args={"n": 100000})[1] == pytest.approx(
        cycles, rel=0.01
    )


def test_barrier_waits_for_the_slowest_work_item(estimate_cycles):
    source = """kernel void k(global float *restrict out, int n) {
        local float shared;
        if (get_local_id(0) == 0) {
            float x = get_group_id(0);
            for (int i = 0; i < n; i++) x = x * 0.5f + 1.0f;
            shared = x;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = shared;
    }"""
    workload, cycles = estimate_cycles(
        source, global_size=64 * 1000, local_size=64, args={"n": 1000}
    )
    assert workload.bottleneck.kind == "latency"
    assert cycles > 1000 * 1000 * 12 / 4  # a multiply and an add, with a few groups in flight


@pytest.mark.parametrize("type", ["int", "float"])
def test_task_loop_takes_ii_cycles_per_iteration(estimate, estimate_cycles, type):
    source = f"""kernel void sum(global const {type} *restrict in, global {type} *out, int n) {{
        {type} sum = 0;
        for (int i = 0; i < n; i++) sum += in[i];
        *out = sum;
    }}"""
    interval = estimate(source).kernels[0].loops[0].ii
    workload, cycles = estimate_cycles(source, args={"n": N})
    assert cycles == pytest.approx(N * interval, rel=0.01)
    assert (workload.bottleneck.kind, workload.bottleneck.location.line) == ("loop", 3)
    assert workload.bottleneck.time_without_ms <= 1.01 * N / 1e5


def test_task_outer_loops_run_sequentially(estimate_cycles):
    source = """kernel void k(global int *restrict a, global int *restrict b, int n) {
        for (int i = 0; i < n; i++) a[i] = i;
        for (int y = 0; y < 1000; y++) for (int x = 0; x < 1000; x++) b[y * 1000 + x] = x;
    }"""
    assert estimate_cycles(source, args={"n": N})[1] == pytest.approx(N + 1000 * 1000, rel=0.01)


def test_transfer_sizes_equal_buffer_footprints(estimate_cycles):
    workload, _ = estimate_cycles(build_add_source(), global_size=N, args={"n": N // 2})
    assert (workload.to_device_bytes, workload.from_device_bytes) == (4 * N, 2 * N)
    assert workload.transfer_ms == pytest.approx(6 * N / 3e6, rel=0.3)


def test_missing_argument_is_inferred_and_reported(estimate):
    result = estimate(build_add_source(), global_size=N)
    assert "--arg n=VALUE" in [assumption.option for assumption in result.assumptions]
    assert result.workloads[0].launches[0].useful_bytes == 12 * N


@pytest.mark.parametrize(
    ("launch", "message"),
    [
        ({"global_size": 1000}, "global size 1000 for kernel 'add': expected a multiple .* 256"),
        ({"global_size": 1024, "local_size": 64}, "local size 64 .* required work-group size 256"),
        (
            {"global_size": 1024, "banks": {"a": 3}},
            "bank index 3 for buffer 'a': board 'de5net_a7' has 2 memory banks",
        ),
    ],
)
def test_invalid_launch_raises_input_error(estimate, launch, message):
    with pytest.raises(InputError, match=message):
        estimate(build_add_source(), **launch)


def test_launch_time_is_bounded_by_the_slowest_work_item(estimate_cycles):
    source = ROW_SUM.format(pragma="if (get_global_id(0) == 0)")
    small_launch, large_launch = (
        estimate_cycles(source, global_size=items, local_size=64, args={"n": 1000000})[1]
        for items in (64, 65536)
    )
    assert large_launch == pytest.approx(small_launch, rel=0.01)


@pytest.mark.parametrize(
    ("value", "floats_per_item"),
    [("a[i] + a[i + n]", 2), ("a[i] + a[i + 1]", 1), ("a[3 * i]", 3), ("a[64 * i]", 64)],
)
def test_host_transfer_covers_the_address_span_of_loads(estimate_cycles, value, floats_per_item):
    source = f"""kernel void k(global const float *a, global float *b, int n) {{
        int i = get_global_id(0);
        b[i] = {value};
    }}"""
    workload, _ = estimate_cycles(source, global_size=N, args={"n": N})
    assert workload.to_device_bytes == pytest.approx(4 * floats_per_item * N, rel=0.001)


@pytest.mark.parametrize(
    ("loops", "items"),
    [
        ("for (int j = 0; j <= ID; j++) s += x[j];", 4096),
        ("for (int m = n / 2; m > 0; m /= 2) for (int j = 0; j < m; j++) s += x[j] * x[j + m];", 1),
    ],
)
def test_host_transfer_covers_the_maximum_trip_count(snippet, loops, items):
    result = snippet(f"float s = 0; {loops} y[ID] = s;", global_size=items, args={"n": 4096})
    assert result.workloads[0].to_device_bytes == pytest.approx(4 * 4096, rel=0.1)
