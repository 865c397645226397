"""Equivalent spellings take the same time, and a larger launch never takes less."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import estimator
from tests.equivalence.generator import PARAMETERS, TASK_LOOPS

MAX_SPELLING_RATIO = 1.1
MAX_DECREASE = 0.02  # the noise of sampled windows

# Each visits the n x m elements in row-major order.
ROW_MAJOR_SHAPES = ("flat", "nest", "running index", "wrapping counter", "modulo counter")
GUARDS = (
    ("i % 64 == 0", "(i & 63) == 0", "i / 64 * 64 == i"),
    ("x + y < n", "y < n - x", "!(x >= n - y)"),
    ("x == 0", "i % n == 0", "i == y * n"),
    ("abs(x - y) < 8", "x - y < 8 && y - x < 8", "(uint)(x - y + 7) < 15"),
    ("i / 1024 % 2 == 0", "(i & 1024) == 0", "i % 2048 < 1024"),
)
GROWING_BODIES = (
    "output[i] = input[i];",
    "output[i] = input[input[i]];",
    "output[i] = input[i * 16];",
    "output[i] = input[i % 5000];",
    "if (i % 1024 == 0) for (int k = 0; k < m; k++) output[i + k] = k;",
    "int sum = 0; for (int k = 0; k < m; k++) sum += input[input[i * m + k]]; output[i] = sum;",
    "int sum = 0; for (int k = 0; k < i; k++) sum += input[k]; output[i] = sum;",
    "local int tile[64]; tile[i % 64] = input[i]; barrier(CLK_LOCAL_MEM_FENCE);"
    " output[i] = tile[63 - i % 64];",
)

reproducible = settings(max_examples=12, deadline=None, derandomize=True)


@pytest.fixture(scope="module")
def estimate_workload(tmp_path_factory):
    """Return a function that estimates the workload of a kernel body at a fixed fmax."""
    path = tmp_path_factory.mktemp("properties") / "kernel.cl"

    def estimate_workload(body, **launch):
        path.write_text(f"kernel void k({PARAMETERS}) {{\n{body}\n}}", encoding="utf-8")
        return estimator.estimate(path, flags="--fmax 100", **launch).workloads[0]

    return estimate_workload


@reproducible
@given(st.sampled_from(GUARDS), st.sampled_from((512, 1000, 1023, 1024)), st.integers(300, 1100))
def test_equivalent_guards_take_the_same_time(estimate_workload, guards, width, height):
    body = (
        "int i = get_global_id(0), y = i / n, x = i % n, sum = 0;\n"
        "if ({guard}) for (int k = 0; k < m; k++) sum = sum * 3 + k;\noutput[i] = sum;"
    )
    launch = {"global_size": width * height, "local_size": 1, "args": {"n": width, "m": 1000}}
    times = [estimate_workload(body.format(guard=guard), **launch).time_ms for guard in guards]
    assert max(times) < MAX_SPELLING_RATIO * min(times)


@reproducible
@given(
    st.sampled_from(("i", "x * m + y", "i / 2", "x")), st.integers(500, 2100), st.integers(50, 2100)
)
def test_equivalent_loops_have_the_same_traffic(estimate_workload, index, width, height):
    body, arguments = f"output[i] = input[{index}];", {"n": width, "m": height}
    workloads = [
        estimate_workload(TASK_LOOPS[shape].replace("BODY", body), args=arguments)
        for shape in ROW_MAJOR_SHAPES
    ]
    for workload in workloads:
        assert not workload.assumptions
        assert workload.to_device_bytes == pytest.approx(workloads[0].to_device_bytes, rel=0.05)
        assert workload.from_device_bytes == pytest.approx(4 * width * height, rel=0.05)


@pytest.mark.parametrize("body", GROWING_BODIES)
@settings(reproducible, max_examples=4)
@given(exponent=st.integers(3, 16))
def test_time_never_falls_as_the_launch_grows(estimate_workload, body, exponent):
    middle = 1 << exponent
    times = [
        estimate_workload(
            f"int i = get_global_id(0);\n{body}",
            global_size=64 * group_count,
            work_group_size=64,
            args={"m": 40},
        ).time_ms
        for group_count in (middle - 1, middle, middle + 1, middle + middle // 4, 2 * middle)
    ]
    assert all(later >= (1 - MAX_DECREASE) * earlier for earlier, later in pairwise(times)), times
