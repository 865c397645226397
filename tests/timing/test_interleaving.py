"""An inner loop whose idle cycles are used by other iterations of the outer loop."""

import pytest

ROW_SUMS = """kernel void sum(global const float *restrict in, global float *restrict out,
                int m, int n) {{
    for (int i = 0; i < m; i++) {{
        float sum = 0;
        {pragma}
        for (int j = 0; j < n; j++) sum = sum * 0.5f + in[i * n + j];
        out[i] = sum;
    }}
}}"""
N = 1 << 16


@pytest.fixture
def estimate_row_sums(estimate):
    def estimate_row_sums(row_count, pragma=""):
        result = estimate(
            ROW_SUMS.format(pragma=pragma),
            board="de5a_net_e1",
            flags="--fmax 100",
            args={"m": row_count, "n": N},
        )
        (kernel,), (workload,) = result.kernels, result.workloads
        assert kernel.loops[1].ii > 2
        return kernel, workload, (workload.time_ms - workload.launch_overhead_ms) * 1e5

    return estimate_row_sums


def test_many_outer_iterations_hide_the_ii(estimate_row_sums):
    kernel, workload, cycles = estimate_row_sums(1024)
    interval = kernel.loops[1].ii
    assert cycles == pytest.approx(1024 * N, rel=0.02)
    assert "line 6 issues one iteration per cycle" in workload.bottleneck.sentence
    assert kernel.throughput.cycles == f"m x n + {interval - 1} x n + {kernel.depth_cycles}"
    assert f"Up to {interval} outer iterations are interleaved." in kernel.loops[1].cause


def test_single_outer_iteration_runs_at_the_ii(estimate_row_sums):
    kernel, workload, cycles = estimate_row_sums(1)
    interval = kernel.loops[1].ii
    assert cycles == pytest.approx(interval * N, rel=0.02)
    assert f"II = {interval}, and too few outer iterations" in workload.bottleneck.sentence


def test_max_interleaving_divides_the_ii(estimate_row_sums):
    kernel, workload, cycles = estimate_row_sums(1024, "#pragma max_interleaving 2")
    interval = kernel.loops[1].ii / 2
    assert cycles == pytest.approx(1024 * N * interval, rel=0.02)
    assert "interleaves only 2 outer iterations" in workload.bottleneck.sentence
    assert kernel.throughput.cycles.startswith(f"m x n x {interval:g} + ")


@pytest.mark.parametrize(
    ("condition", "long_count", "is_adjacent"),
    [("i % 512 == 0", 8, False), ("i == 77", 1, False), ("i < 256", 256, True)],
)
def test_long_entries_interleave_only_if_they_are_adjacent(
    estimate, condition, long_count, is_adjacent
):
    source = f"""kernel void sum(global float *restrict out, int m, int n) {{
        for (int i = 0; i < m; i++) {{
            float sum = i;
            int count = {condition} ? n : 2;
            for (int j = 0; j < count; j++) sum = sum * 0.5f + 1.0f;
            out[i] = sum;
        }}
    }}"""
    result = estimate(source, board="de5a_net_e1", flags="--fmax 100", args={"m": 4096, "n": 8 * N})
    interval = 1 if is_adjacent else result.kernels[0].loops[1].ii
    assert result.workloads[0].time_ms * 1e5 == pytest.approx(
        long_count * 8 * N * interval, rel=0.05
    )
