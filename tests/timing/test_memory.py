"""Access patterns against analytical values, and streaming bandwidth against FPGAMemBench."""

from itertools import pairwise
from statistics import median

import pytest

from estimator.inputs.design import Launch, Workload
from estimator.timing.estimate import estimate_workload
from estimator.timing.workload_analysis import WorkloadAnalyzer

N = 1 << 20
COPY = """kernel void k(global const float *restrict in, global const int *restrict index,
                        global float *restrict out, int n) {{
    int x = get_global_id(0), y = get_global_id(1);
    out[y * n + x] = in[{address}];
}}"""


@pytest.mark.parametrize(
    ("address", "local_size", "pattern", "stride", "word_fraction"),
    [
        ("y * n + x", (256, 1), "unit-stride", "4", 1),
        ("y * n + x", (8, 8), "tiled", "4", 0.5),
        ("2 * (y * n + x)", (256, 1), "strided", "8", 0.5),
        ("x * n + y", (256, 1), "strided", "4096", 1 / 16),
        ("y", (256, 1), "repeated", "0", 1),
        ("index[y * n + x]", (256, 1), "scattered", "varies", 1 / 16),
        ("y * n + min(x + 1, n - 1)", (256, 1), "unit-stride", "4", 1),
        ("(y * n + x) % 4096 + (y * n + x) / 4096 * 8192", (256, 1), "unit-stride", "4", 1),
    ],
)
def test_access_pattern_classification(
    estimate, address, local_size, pattern, stride, word_fraction
):
    source = COPY.format(address=address)
    result = estimate(source, global_size=(1024, 1024), local_size=local_size, args={"n": 1024})
    (access,) = (a for a in result.workloads[0].launches[0].accesses if a.buffer == "in")
    assert (access.pattern, access.stride) == (pattern, stride)
    assert access.word_share == pytest.approx(word_fraction, rel=0.1)


def test_stride_is_symbolic_without_a_launch(estimate):
    accesses = estimate(COPY.format(address="x * n + y")).kernels[0].accesses
    assert {access.buffer: access.stride for access in accesses} == {"in": "4 x n", "out": "4"}


@pytest.mark.parametrize(("space", "element_count", "refetched"), [
    ("global const", 1024, False),
    ("global const", 1 << 16, True),
    ("global volatile", 1024, True),
    ("constant", 1024, False),
    ("constant", 8192, True),
])  # fmt: skip
def test_table_that_fits_in_cache_is_fetched_once(estimate, space, element_count, refetched):
    source = f"""kernel void k({space} int *restrict table, global int *restrict out, int n) {{
        int sum = 0;
        for (int y = 0; y < 100; y++) for (int x = 0; x < n; x++) sum += table[x + y];
        *out = sum;
    }}"""
    (launch,) = estimate(source, args={"n": element_count}).workloads[0].launches
    assert launch.dram_bytes == pytest.approx(
        (element_count + 100) * 4 * (100 if refetched else 1), rel=0.1
    )


def test_guarded_access_traffic_scales_with_branch_rate(estimate):
    source = """kernel void k(global const int *restrict index, global int *restrict out) {
        int target = index[get_global_id(0)];
        if (target >= 0) out[target] = 1;
    }"""
    for rate in (0, 0.25, 1):
        (launch,) = estimate(source, global_size=N, branch_rates={3: rate}).workloads[0].launches
        assert launch.dram_bytes == pytest.approx(N * (4 + 64 * rate), rel=0.01)


def test_arbitrated_local_memory_stalls(estimate):
    source = """__attribute__((reqd_work_group_size(256, 1, 1)))
    kernel void k(global int *restrict out, int n) {
        local int table[1024];
        int id = get_local_id(0), sum = 0;
        #pragma unroll
        for (int i = 1; i <= 16; i++) table[(id * n * i + i) % 63 * 16] = id;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = table[id];
    }"""
    result = estimate(source, global_size=N, args={"n": 3}, flags="--fmax 100")
    assert result.workloads[0].bottleneck.kind == "local-memory"
    assert result.workloads[0].time_ms > N * 16 / 2 / 4 / 1e5  # at most 2 banks of 4 ports are hit


def estimate_streaming_gb_s(estimate, width, reads, writes, interleaved, offset=0):
    """Return the GB/s of a task that streams its arrays, on FPGAMemBench's board and fmax."""
    names = [f"r{n}" for n in range(reads)], [f"w{n}" for n in range(writes)]
    arguments = "".join(f"global float *restrict {name}, " for name in names[0] + names[1])
    subscript, lanes = f"[i * {width // 4} + j + {offset}]", width // 4
    total = " + ".join(name + subscript for name in names[0])
    body = (
        "".join(f"{name}{subscript} = {total};" for name in names[1]) or f"last ^= as_int({total});"
    )
    source = f"""kernel void k({arguments}global int *restrict out, int n) {{
        int last = 0;
        for (int i = 0; i < n; i++) {{
            #pragma unroll
            for (int j = 0; j < {lanes}; j++) {{ {body} }}
        }}
        *out = last;
    }}"""
    flags = "" if interleaved else "--no-interleaving default"
    hardware = estimate(source, board="p385a_sch_ax115", flags=flags).hardware
    workload = Workload("stream", (Launch("k", args={"n": 1 << 24}),))
    return (
        (reads + writes)
        * width
        * (1 << 24)
        / estimate_workload(WorkloadAnalyzer(hardware), workload, 266.67).time_ms
        / 1e6
    )


# Zohouri and Matsuoka's FPGAMemBench on a Nallatech 385A: GB/s (interleaved, bank per buffer).
READ_WRITE_COUNTS = [(1, 0), (1, 1), (2, 1), (3, 1), (2, 2)]
MEASURED_GB_S = {
    4: [(1.05, 1.05), (2.1, 2.1), (3.15, 3.15), (4.2, 4.2), (4.2, 4.2)],
    16: [(4.2, 4.2), (8.4, 8.4), (12.0, 12.6), (12.9, 14.7), (12.6, 14.6)],
    32: [(8.3, 8.4), (16.2, 16.8), (18.9, 17.1), (17.0, 20.6), (17.2, 25.1)],
    64: [(16.8, 16.3), (23.2, 32.6), (20.8, 23.4), (15.1, 29.5), (19.8, 31.2)],
    128: [(17.0, 16.3), (30.0, 32.6), (22.4, 23.6), (17.7, 26.3), (22.7, 31.4)],
}


def test_streaming_bandwidth_median_error_is_below_10_percent(estimate):
    errors = [
        abs(estimate_streaming_gb_s(estimate, width, reads, writes, interleaved) / measured - 1)
        for width, row in MEASURED_GB_S.items()
        for (reads, writes), pair in zip(READ_WRITE_COUNTS, row, strict=True)
        for interleaved, measured in zip((True, False), pair, strict=True)
    ]
    assert median(errors) < 0.1
    assert max(errors) < 0.5


@pytest.mark.parametrize(
    ("width_bytes", "measured_ratio"), [(8, 0.88), (16, 0.80), (32, 0.67), (64, 0.50)]
)
def test_misaligned_stream_slowdown_matches_measurement(estimate, width_bytes, measured_ratio):
    aligned, misaligned = (
        estimate_streaming_gb_s(estimate, width_bytes, 1, 0, True, offset) for offset in (0, 1)
    )
    assert misaligned / aligned == pytest.approx(measured_ratio, rel=0.1)


@pytest.mark.parametrize(
    ("comment", "table_bytes"), [("", 64 * N), ("// aoc-estimate: range=1000", 4000)]
)
def test_gather_from_small_table_hits_the_cache(estimate, comment, table_bytes):
    source = f"""kernel void k(global const int *restrict index, global const int *restrict table,
                               global int *restrict out) {{
        out[get_global_id(0)] = table[index[get_global_id(0)]]; {comment}
    }}"""
    result = estimate(source, global_size=N)
    assert result.workloads[0].launches[0].dram_bytes == pytest.approx(
        8 * N + table_bytes, rel=0.02
    )
    assert bool(result.assumptions) == (not comment)


@pytest.mark.parametrize(("simd", "measured_ms"), [(1, 305.7), (4, 91.9)])
def test_constant_cache_stream_time_matches_measurement(estimate, simd, measured_ms):
    """Ten million floats on a DE1-SoC, as timed by Samyuel Danyo."""
    source = """kernel void k(constant float *restrict x, global float *restrict y) {
        y[get_global_id(0)] = exp(x[get_global_id(0)]);
    }"""
    launch = {"global_size": 10**7, "work_group_size": 64, "simd": simd}
    (workload,) = estimate(source, board="de1soc_sharedonly", **launch).workloads
    assert workload.time_ms == pytest.approx(measured_ms, rel=0.3)
    assert "constant cache" in workload.bottleneck.sentence


def test_guarded_stream_time_is_monotonic_in_branch_rate(estimate):
    source = """kernel void k(global const float *restrict x, global float *restrict y) {
        if (x[get_global_id(0)] > 0) y[get_global_id(0)] = 1;
    }"""
    times = [
        estimate(source, global_size=N, branch_rates={2: rate}).workloads[0].time_ms
        for rate in (0.01, 0.5, 1)
    ]
    assert all(faster <= 1.01 * slower for faster, slower in pairwise(times))


@pytest.mark.parametrize(("guard", "active_items"), [("== 0", 1), ("== 17", 1), ("< 4", 4)])
def test_work_items_that_skip_a_loop_are_excluded_from_its_traffic(estimate, guard, active_items):
    source = f"""kernel void k(global const float16 *restrict in, global float16 *restrict out) {{
        int row = get_group_id(0) * 1000;
        if (get_local_id(0) {guard})
            for (int i = 0; i < 1000; i++) out[row + i] = in[row + i];
    }}"""
    (workload,) = estimate(source, global_size=64 * 4096, local_size=64).workloads
    buffer_bytes = 4096 * 1000 * 64
    assert workload.launches[0].useful_bytes == 2 * buffer_bytes * active_items
    # Work-items that share their words may drift apart, and then each transfers its own.
    assert 0.98 <= workload.launches[0].dram_bytes / (2 * buffer_bytes) <= 1.02 * active_items
    assert workload.to_device_bytes == pytest.approx(buffer_bytes, rel=0.01)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_float_overflow_in_an_index_emits_no_warning(estimate):
    source = """kernel void k(global const float *restrict in, global float *restrict out) {
        int i = get_global_id(0);
        float x = i * 1e30f;
        x *= x; x *= x; x *= x; x *= x;
        out[32 * i] = in[x - x < 1.0f ? i : 32 * i];
    }"""
    (launch,) = estimate(source, global_size=N).workloads[0].launches
    assert launch.dram_bytes == pytest.approx(2 * 64 * N, rel=0.05)  # a word for each request


def test_required_bandwidth_excludes_cache_hits(estimate):
    source = """kernel void k(constant float *restrict table, global float *restrict out) {
        int i = get_global_id(0);
        out[i] = table[i & 255];
    }"""
    (kernel,) = estimate(source, flags="--fmax 100").kernels
    assert kernel.throughput.needed_bandwidth_gb_s == pytest.approx(4 * 0.1, rel=0.05)
