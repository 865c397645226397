"""Branch rates and footprints that the launch determines. Expected values are counted in Python."""

import numpy as np
import pytest

from estimator.timing.workload_analysis import WorkloadAnalyzer

SIDE = 1024
ARRAY_BYTES = 4 * SIDE * SIDE
GUARDED_LOOP = "if ({condition}) FOR(k, 100) sum = sum * 3 + k;"
SHAPES = {
    "two ids": (
        "int u = ID, v = get_global_id(1), i = v * n + u, sum = 0;\n{body}\nb[i] = sum;",
        {"global_size": (SIDE, SIDE), "local_size": (16, 16)},
    ),
    "one id": (
        "int i = ID, u = i % n, v = i / n, sum = 0;\n{body}\nb[i] = sum;",
        {"global_size": SIDE * SIDE, "local_size": 256},
    ),
    "flat loop": (
        "int sum = 0; FOR(i, n * n) {{ int u = i % n, v = i / n;\n{body}\n}} *b = sum;",
        {},
    ),
    "wrapping counter": (
        "int sum = 0, u = 0, v = 0; FOR(i, n * n) {{\n{body}\n"
        "if (++u == n) {{ u = 0; v++; }} }} *b = sum;",
        {},
    ),
}
# Each is valid in C and, on arrays, in NumPy.
CONDITIONS = [
    "v % 1024 == 0",
    "i % 16 == 0",
    "i % 100003 == 7",
    "(i & 1023) == 512",
    "(u & 31) < (v & 7)",
    "u + v < n",
    "abs(u - v) < 8",
    "u * u + v * v < n * n",
    "(u == 5) & (v == 7)",
    "(u >> 3) % 5 == v % 3",
    "(u ^ v) % 13 == 0",
]


def count_loop_iterations(result, line):
    steps = WorkloadAnalyzer(result.hardware).count_workload(result.design.workloads[0])
    return sum(
        count.iteration_count
        for counts in steps[0]
        for loop, count in counts.loops.items()
        if loop.location.line == line
    )


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("shape", SHAPES)
def test_branch_rate_is_counted_without_a_hint(snippet, shape, condition):
    template, launch = SHAPES[shape]
    body = template.format(body=GUARDED_LOOP.format(condition=condition))
    result = snippet(body, args={"n": SIDE}, **launch)
    index = np.arange(SIDE * SIDE)
    taken = eval(condition, {"i": index, "u": index % SIDE, "v": index // SIDE, "n": SIDE})
    assert count_loop_iterations(result, 10) == pytest.approx(100 * taken.sum(), rel=0.05)
    assert not result.workloads[0].assumptions


@pytest.mark.parametrize(
    "body",
    [
        "FOR(i, n * n) b[i % n * n + i / n] = a[i];",
        "int i = 0; FOR(v, n) FOR(u, n) { b[i] = a[i]; i++; }",
        "FOR(v, n) FOR(u, n) *b++ = *a++;",
        "for (global int *end = b + n * n; b != end; b++, a++) *b = *a;",
        "int i = 0; for (; i < n * n / 2; i++) b[i] = a[i]; for (; i < n * n; i++) b[i] = -a[i];",
        "FOR(i, 4 * n * n) b[i & (n * n - 1)] = a[i / 4];",
        "int u = 0, v = 0; while (v < n) { b[u * n + v] = a[v * n + u];"
        " u = (u + 1) % n; v += !u; }",
        "ushort low = 0; FOR(i, n * n) { b[(i >> 16 << 16) + low] = a[i]; low += 3; }",
        "for (int i = n * n; i--;) b[i] = a[n * n - 1 - i];",
    ],
)
def test_copy_transfers_each_buffer_once(snippet, body):
    (workload,) = snippet(body, args={"n": SIDE}).workloads
    assert workload.to_device_bytes == pytest.approx(ARRAY_BYTES, rel=0.01)
    assert workload.from_device_bytes == pytest.approx(ARRAY_BYTES, rel=0.01)
    assert not workload.assumptions


@pytest.mark.parametrize(
    ("header", "trip_count"),
    [
        ("for (int i = 0; i * i < n; i++)", 1000),
        ("for (int i = 0; i < n * 1.5f; i++)", 1_500_000),
        ("for (int i = 0; i < n; i += min(n - i, 256))", 3907),
        ("for (int i = n; i; i /= 10)", 7),
        ("for (int i = 0, step = 1; i < n; i += 100 * step++)", 141),
        ("for (uchar i = 1; i != (uchar)n; i += 3)", 21),
    ],
)
def test_argument_determines_the_trip_count(snippet, header, trip_count):
    body = f"int sum = 0;\n{header} sum = sum * 3 + 1;\n*b = sum;"
    result = snippet(body, args={"n": 1_000_000})
    assert count_loop_iterations(result, 10) == pytest.approx(trip_count, rel=0.01)
    assert not result.workloads[0].assumptions


def test_deep_nest_is_capped_and_says_so(snippet):
    loops = "".join(f"FOR(i{depth}, n) " for depth in range(60))
    (workload,) = snippet(
        f"int sum = 0; {loops} sum += a[i59]; *b = sum;", args={"n": 10**9}
    ).workloads
    assert 1e90 < workload.time_ms < float("inf")
    assert "work-limit" in {assumption.kind for assumption in workload.assumptions}


def test_deep_triangular_nest_is_sampled_and_widens_the_range(snippet):
    loops = "FOR(i0, n) " + "".join(f"FOR(i{depth + 1}, i{depth}) " for depth in range(31))
    (workload,) = snippet(
        f"int sum = 0; {loops} sum += a[i31]; *b = sum;", args={"n": 1000}
    ).workloads
    assert "work-limit" in {assumption.kind for assumption in workload.assumptions}
    assert workload.range_ms[1] > 3 * workload.time_ms
