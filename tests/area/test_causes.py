"""The split of each line's area by cause."""

from collections import defaultdict

import pytest

import estimator
from estimator.results import Area


def sum_areas(areas):
    return Area(*map(sum, zip(*areas, strict=True)))


@pytest.mark.parametrize("compute_units", [1, 12])
def test_causes_sum_to_the_area_of_each_line(samples, compute_units):
    for source in samples.glob("*.cl"):
        result = estimator.estimate(source, kernels={"*": {"compute_units": compute_units}})
        for kernel in result.kernels:
            areas_by_line = defaultdict(list)
            for component in kernel.components:
                areas_by_line[component.file, component.line].append(component.area)
            expected = {
                (line.file, line.line): line.area for line in kernel.lines if any(line.area)
            }
            assert {key: sum_areas(areas) for key, areas in areas_by_line.items()} == expected


def test_live_values_of_a_loop_name_the_largest_variable_first(snippet):
    (kernel,) = snippet(
        "int16 wide = ((global const int16 *)a)[ID]; int narrow = x[ID];\n"
        "int sum = 0; FOR(i, n) sum += a[i * n + ID];\n"
        "((global int16 *)b)[ID] = wide ^ (narrow * sum);"
    ).kernels
    (live,) = (c for c in kernel.components if (c.line, c.cause) == (10, "live-values"))
    assert live.variables[0] == "wide"
    assert "narrow" in live.variables


def test_cache_is_a_cause_of_its_own(snippet):
    (kernel,) = snippet("b[ID] = a[a[ID * n] & 255];").kernels
    assert any(c.cause == "cache" and c.area.ram_blocks for c in kernel.components)


@pytest.mark.parametrize("compute_units", [1, 3, 40])
def test_memory_has_one_ram_block_count(snippet, compute_units):
    (kernel,) = snippet(
        "local int tile[4096];\ntile[LID * n] = a[ID]; SYNC b[ID] = tile[LID + n];",
        compute_units=compute_units,
        work_group_size=256,
    ).kernels
    (memory,) = kernel.memories
    (array,) = (component for component in kernel.components if component.cause == "array")
    assert memory.ram_blocks == array.area.ram_blocks <= kernel.area.ram_blocks
    # An M20K block holds 2 KiB of 32-bit words.
    assert memory.ram_blocks == compute_units * memory.copies * 4096 * 4 // 2048
