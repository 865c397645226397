"""Area as a function of each parameter. Costs are calibrated, so tests assert relations."""

import pytest

import estimator
from estimator.results import Area

ADD = "if (ID < n) y[ID] = x[ID] + x[ID + 4096];"
CHAIN = "float v = x[ID]; y[ID] = ((v * 1.1f + 2.2f) * 3.3f + 4.4f) + v + 5.5f;"
LOOP = "float v = x[ID]; for (int i = 0; i < {bound}; i++) v = v * v + 0.5f; y[ID] = v;"


def sum_areas(areas):
    return Area(*map(sum, zip(*areas, strict=True)))


def assert_breakdown_sums_to_total(result):
    for kernel in result.kernels:
        assert sum_areas(line.area for line in kernel.lines) == kernel.area
        assert min(min(line.area) for line in kernel.lines) >= 0
    assert (
        sum_areas([*(k.area for k in result.kernels), *result.shared_area.values()]) == result.area
    )


@pytest.mark.parametrize("compute_units", [1, 3, 12, 300])
def test_area_breakdown_sums_to_total_at_any_utilization(samples, compute_units):
    for source in samples.glob("*.cl"):
        assert_breakdown_sums_to_total(
            estimator.estimate(source, kernels={"*": {"compute_units": compute_units}})
        )


def test_operator_area_is_attributed_to_its_source_line(snippet):
    result = snippet("float v = x[ID] * 1.5f;\nv = exp(v);\ny[ID] = 1.5f / v;")
    dsps = {line.line: line.area.dsps for line in result.kernels[0].lines if line.area.dsps}
    assert dsps == {9: 1, 10: 9, 11: 5}


def test_two_compute_units_double_kernel_area_and_simd_2_costs_less(snippet):
    baseline, replicated, vectorized = (
        snippet(ADD, work_group_size=64, **settings)
        for settings in ({}, {"compute_units": 2}, {"simd": 2})
    )
    assert replicated.kernels[0].area == pytest.approx(
        [2 * n for n in baseline.kernels[0].area], abs=2
    )
    assert replicated.shared_area["board"] == baseline.shared_area["board"]
    assert baseline.area.alms < vectorized.area.alms < replicated.area.alms
    assert vectorized.area.ram_blocks < replicated.area.ram_blocks


def test_unrolling_by_2_halves_trip_count_and_doubles_body_area(snippet):
    rolled, unrolled = (snippet(LOOP.format(bound=1000), unroll={9: n}) for n in (1, 2))
    assert [result.kernels[0].loops[0].trips for result in (rolled, unrolled)] == ["1000", "500"]
    assert (rolled.area.dsps, unrolled.area.dsps) == (1, 2)
    assert unrolled.area.alms > rolled.area.alms


def test_full_unroll_with_run_time_bound_warns_and_keeps_the_loop_rolled(snippet):
    body = LOOP.format(bound="n")
    with_pragma = snippet(body.replace("for", '_Pragma("unroll") for'))
    assert [warning.location.line for warning in with_pragma.warnings] == [9]
    assert with_pragma.area == snippet(body).area


def test_fpc_reduces_depth_and_area_of_a_float_chain(snippet):
    plain, fused = (snippet(CHAIN, fpc=fpc).kernels[0] for fpc in (False, True))
    assert fused.depth_cycles < plain.depth_cycles
    assert fused.area.alms < plain.area.alms


def test_fpc_does_not_change_a_single_add(snippet):
    assert snippet(ADD, fpc=True).area == snippet(ADD).area


def test_profile_counters_cost_logic(snippet):
    assert snippet(ADD, profile=True).area.alms > snippet(ADD).area.alms


def test_interconnect_area_increases_with_lsu_count(snippet):
    areas = [snippet(ADD, compute_units=n).shared_area["interconnect"] for n in (2, 4, 8)]
    assert areas[0].alms < areas[1].alms < areas[2].alms


def test_constant_cache_size_is_a_power_of_two_with_minimum_16_kib(snippet):
    def count_ram_blocks(size_bytes):
        result = snippet("b[ID] = c[ID];", const_cache_bytes=size_bytes)
        return result.shared_area["constant cache"].ram_blocks

    assert (
        count_ram_blocks(1024)
        == count_ram_blocks(16384)
        < count_ram_blocks(20000)
        == count_ram_blocks(32768)
    )
    assert "constant cache" not in snippet(ADD).shared_area


def test_channel_ram_blocks_scale_with_depth(estimate):
    def count_ram_blocks(depth):
        source = f"""#pragma OPENCL EXTENSION cl_altera_channels : enable
            channel int link __attribute__((depth({depth})));
            kernel void from(int n) {{ write_channel_altera(link, n); }}
            kernel void to(global int *out) {{ *out = read_channel_altera(link); }}"""
        return estimate(source).shared_area["channels"].ram_blocks

    assert count_ram_blocks(0) == 0
    assert count_ram_blocks(8192) == pytest.approx(8192 * 32 / 20480, rel=0.5)


@pytest.mark.parametrize(
    "delay", ["FOR(i, n) b[ID + i * n] = i;", "SYNC", "b[ID] = a[ID * n]; v.s0 += a[a[ID * n]];"]
)
def test_live_values_cost_area_across_a_delay(snippet, delay):
    def estimate_alms(type):
        load = f"{type} v = ((global const {type} *)a)[ID];"
        store = f"((global {type} *)y)[ID] = v + v.s0;"
        return [snippet(f"{load} {statement} {store}").area.alms for statement in ("", delay)]

    (narrow, narrow_delayed), (wide, wide_delayed) = estimate_alms("int2"), estimate_alms("int16")
    assert wide_delayed - wide > narrow_delayed - narrow > 0


@pytest.mark.parametrize("board", ["de5net_a7", "de1soc_sharedonly", "a10gx", "de5a_net_e1"])
@pytest.mark.parametrize(
    "body",
    [
        "b[ID] = n;",
        "b[ID] = a[ID];",
        "b[ID] = a[ID] + a[ID * n];",
        "b[ID] = c[ID];",
        "atomic_inc(b + ID);",
        CHAIN,
    ],
)
def test_area_increases_with_compute_units(snippet, body, board):
    areas = [snippet(body, compute_units=n, board=board).area for n in (1, 2, 3, 4, 5, 6, 8, 16)]
    assert [area.alms for area in areas] == sorted({area.alms for area in areas})
    assert [area.ram_blocks for area in areas] == sorted(area.ram_blocks for area in areas)


def test_value_loaded_from_one_address_is_not_pipelined(snippet):
    """It is loaded once per launch, so it costs as little around a loop as an argument does."""
    loop = "FOR(i, n) b[ID + i * n] = a[ID + i * n] ^ {0}.s0 ^ {0}.s7 ^ {0}.sf;"
    loaded = snippet("int16 key = *(constant int16 *)c;" + loop.format("key"))
    passed = snippet(loop.format("key"), arguments="int16 key")
    live_bits = [r.hardware.kernels[0].loops[0].live_bits for r in (loaded, passed)]
    assert live_bits[0] == live_bits[1]


def test_shift_register_with_a_variable_tap_is_live_only_once(snippet):
    result = snippet(
        "int window[32] = {0}; FOR(i, n) {"
        "UNROLLED(k, 31) window[k] = window[k + 1]; window[31] = a[ID + i * n];"
        "b[ID + i * n] = window[a[i] & 31]; }"
    )
    assert 32 * 32 <= result.hardware.kernels[0].loops[0].live_bits < 1.5 * 32 * 32
