"""Trip counts and branch rates. Expected counts are computed independently in Python."""

import pytest

from estimator.inputs.design import Launch, Workload
from estimator.timing.demand import iter_blocks
from estimator.timing.workload_analysis import WorkloadAnalyzer
from frontend.diagnostics import SourceError

KERNEL = """kernel void k(global int *restrict out, global const int *restrict in, int n, int m) {{
    int id = get_global_id(0), sum = 0;
    {loop}
    out[id] = sum;
}}"""


@pytest.fixture
def count_iterations(estimate):
    """Return a function that returns the largest loop execution count over all work-items, and
    the options of the assumptions."""

    def count_iterations(loop, items=512, **launch):
        hardware = estimate(KERNEL.format(loop=loop)).hardware
        kernel_launch = Launch("k", (items,), (64,), {"n": 1000, "m": 7}, **launch)
        analysis = WorkloadAnalyzer(hardware).analyze_workload(Workload("w", (kernel_launch,)))
        loops = [stage for stage in analysis.demand.steps[0][0].stages if hasattr(stage, "stages")]
        options = [entry.option for entry in analysis.assumptions if entry.kind != "index-range"]
        return max(block.thread_count for block in iter_blocks(loops)), options

    return count_iterations


@pytest.mark.parametrize(
    ("loop_header", "trip_count"),
    [
        ("for (int i = 0; i < n; i++)", lambda id: 1000),
        ("for (int i = 3; i <= n; i += m)", lambda id: len(range(3, 1001, 7))),
        ("for (int i = n - 1; i >= 0; i -= 2)", lambda id: 500),
        ("for (uint i = n; i > 0; i--)", lambda id: 1000),
        ("for (int i = 0; i != n; i++)", lambda id: 1000),
        ("for (int i = 0; i < n / m; i++)", lambda id: 142),
        ("for (int i = 1; i < n; i *= 2)", lambda id: 10),
        ("for (int i = n; i > 0; i >>= 1)", lambda id: 10),
        ("for (int i = 0; i < n && i < 40 * m; i++)", lambda id: 280),
        ("for (int i = 0; i < (int)sqrt((float)n); i++)", lambda id: 31),
        ("for (int i = 0; i < id; i++)", lambda id: id),
        ("for (int i = id; i < n; i++)", lambda id: 1000 - id),
        ("for (int i = id; i < n; i += get_global_size(0))", lambda id: len(range(id, 1000, 512))),
        ("for (int i = 0; i < get_local_id(0); i++)", lambda id: id % 64),
        ("for (int i = in[id]; i < in[id] + n; i++)", lambda id: 1000),
        ("if (id < 100) for (int i = 0; i < n; i++)", lambda id: 1000 * (id < 100)),
        ("if (id < n / 300) for (int i = 0; i < n; i++)", lambda id: 1000 * (id < 3)),
        ("if (id == 0) for (int i = 0; i < n; i++)", lambda id: 1000 * (id == 0)),
        ("if (id % 2) for (int i = 0; i < n; i++)", lambda id: 1000 * (id % 2)),
        ("for (int j = 0; j < n; j++) for (int i = 0; i < j; i++)", lambda id: 499500),
        ("for (int j = 1; j < n; j *= 2) for (int i = 0; i < j; i++)", lambda id: 1023),
        ('_Pragma("unroll 4") for (int i = 0; i < n + 1; i++)', lambda id: 251),
    ],
)
def test_trip_counts_are_derived_from_the_launch(count_iterations, loop_header, trip_count):
    actual, assumed = count_iterations(f"{loop_header} sum += in[i];")
    assert actual == pytest.approx(sum(map(trip_count, range(512))), rel=0.02)
    assert not assumed


@pytest.mark.parametrize(
    ("loop", "trip_count"),
    [
        ("int i = 0; while (1) { sum += in[i]; if (++i == n) break; }", 1000),
        ("for (int i = 0; ; i++) { if (i >= n) break; sum += in[i]; }", 1001),
        ("int i = 0; do sum += in[i++]; while (i < m);", 7),
        ("int i = n; while (i--) sum += in[i];", 1000),
        ("for (global const int *p = in; p < in + n; p += 4) sum += *p;", 250),
        ("for (int i = 0; i < n; i++) { if (i % 2) continue; sum += in[i]; }", 1000),
    ],
)
def test_alternative_induction_variable_syntax(count_iterations, loop, trip_count):
    assert count_iterations(loop) == (512 * trip_count, [])


@pytest.mark.parametrize(
    ("advance", "trip_count"),
    [
        ("if (++x == n) { x = 0; z++; }", 7 * 1000),
        ("x += 4; if (x >= n) { x = 0; z++; }", 7 * 250),
        ("if (x < n - 1) x++; else { x = 0; z++; }", 7 * 1000),
        ("if (++y > n) { y = 2; z++; }", 7 * 999),
        ("if (x == n - 1) { x = 0; if (y == 9) { y = 2; z++; } else y++; } else x++;", 7 * 8000),
    ],
)
def test_manually_flattened_nest_multiplies_wrap_periods(count_iterations, advance, trip_count):
    loop = f"int x = 0, y = 2, z = 0; while (z < m) {{ sum += in[x + y + z]; {advance} }}"
    assert count_iterations(loop)[0] == 512 * trip_count


DATA_LOOP = "for (int i = in[id]; i < in[id + 1]; i++) sum += in[i];"
SEARCH = "for (int i = 0; i < n; i++) { if (in[i] == id) break; sum++; }"
GUARDED = "if (in[id]) for (int i = 0; i < n; i++) sum += in[i];"


@pytest.mark.parametrize(
    ("loop", "launch", "trip_count", "assumed_options"),
    [
        (DATA_LOOP, {"trip_counts": {"3": 12.5}}, 12.5, []),
        (DATA_LOOP + " // aoc-estimate: trips=40", {}, 40, []),
        (DATA_LOOP + " // aoc-estimate: trips=40", {"trip_counts": {"3": 5}}, 5, []),
        (DATA_LOOP, {}, 16, ["--trips 3=N"]),
        (SEARCH, {}, 1000, ["--trips 3=N"]),
        (SEARCH, {"branch_rates": {"3": 0.1}}, 10, []),
        (GUARDED, {"branch_rates": {"3": 0.25}}, 250, []),
        (GUARDED + " // aoc-estimate: rate=0.1", {}, 100, []),
        (GUARDED, {}, 500, ["--rate 3=P"]),
    ],
)
def test_data_dependent_control_flow_uses_settings_or_assumptions(
    count_iterations, loop, launch, trip_count, assumed_options
):
    assert count_iterations(loop, **launch) == (pytest.approx(512 * trip_count), assumed_options)


def test_large_launch_is_counted_exactly(count_iterations):
    items = 1 << 30
    loop = "if (id < 1000000007) for (int i = 0; i < n; i++) sum += in[i];"
    assert count_iterations(loop, items) == (1000000007 * 1000, [])


@pytest.mark.parametrize("hint", ["trips=many", "trips=-3", "rate=1.5", "trips="])
def test_invalid_hint_raises_source_error_at_its_line(count_iterations, hint):
    with pytest.raises(
        SourceError, match=r":3:\d+: error: invalid value '.*' for `\w+=`: expected"
    ):
        count_iterations(f"{DATA_LOOP} // aoc-estimate: {hint}")


@pytest.mark.parametrize(
    ("loop_header", "formula"),
    [
        ("for (int i = 0; i < n; i++)", "n"),
        ("for (int i = 1; i < n - 1; i++)", "n - 2"),
        ("for (int i = 0; i < n * m; i += 4)", "n x m / 4"),
        ("for (int i = n; i > 0; i--)", "n"),
        ("for (int i = 0; i < 300; i++)", "300"),
        ("for (int i = 1; i < n; i *= 2)", "log2(n)"),
        ("for (int i = n; i > 0; i >>= 1)", "log2(n) + 1"),
    ],
)
def test_trip_counts_are_symbolic_without_a_launch(estimate, loop_header, formula):
    (kernel,) = estimate(KERNEL.format(loop=f"{loop_header} sum += in[i];")).kernels
    assert kernel.loops[0].trips == formula
    assert formula in kernel.throughput.cycles
    assert (kernel.throughput.work_items_per_second is None) == ("n" in formula)


@pytest.mark.parametrize(
    ("loop_header", "cycles_per_item"),
    [
        ("for (int j = 0; j < n; j++) for (int i = 0; i < j; i++)", "n x n / 2"),
        ("for (int j = 0; j < 1001; j++) for (int i = 0; i < j; i++)", "1001 x 500.5"),
        ("for (int i = id; i < n; i++)", "(n - global_size(0) / 2)"),
        ("for (int i = id; i < n; i += get_global_size(0))", "n / global_size(0)"),
        ("for (int i = in[id]; i < in[id + 1]; i++)", "trips@3"),
    ],
)
def test_cycle_formula_replaces_induction_variables_with_means(
    estimate, loop_header, cycles_per_item
):
    (kernel,) = estimate(KERNEL.format(loop=f"{loop_header} sum += in[i];")).kernels
    assert kernel.throughput.cycles == f"work-items x {cycles_per_item} + {kernel.depth_cycles}"


def test_inferred_arguments_avoid_an_idle_launch(estimate):
    source = """kernel void k(global int *out, int n, int done) {
        int i = get_global_id(0) + done;
        if (i < n) out[i] = i;
    }"""
    (launch,) = estimate(source, global_size=4096).workloads[0].launches
    assert launch.useful_bytes == 4 * 4096
    (assumption,) = estimate(source).assumptions
    assert "`done` = 0" in assumption.message


def test_overflowing_loop_bound_wraps_around(count_iterations):
    squares = "uint x = m; for (int i = 0; i < m + 28; i++) x = x * x + 1;"
    x = 7
    for _ in range(35):
        x = (x * x + 1) % 2**32
    loop = f"{squares} for (int i = 0; i < 100 + x % 256; i++) sum += in[i];"
    assert count_iterations(loop) == (512 * (100 + x % 256), [])


@pytest.mark.parametrize(
    ("inner_loop", "cycles"), [("", "1"), ("for (int i = 0; i < n; i++)", "n")]
)
def test_cycle_formula_of_an_endless_kernel_is_per_iteration(estimate, inner_loop, cycles):
    source = f"""#pragma OPENCL EXTENSION cl_altera_channels : enable
    channel int input __attribute__((io("eth0_in"))), output __attribute__((io("eth0_out")));
    kernel void forward(int n) {{
        while (1) {{ {inner_loop} write_channel_altera(output, read_channel_altera(input)); }}
    }}"""
    (kernel,) = estimate(source).kernels
    assert kernel.throughput.cycles == f"{cycles} per iteration of the endless loop on line 4"
