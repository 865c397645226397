"""Hardware that differs by aoc version or chip family, according to public aoc reports."""

import pytest

AOC_20 = {"board": "a10gx", "aoc_version": 20.4}
AOC_17 = {"board": "a10gx", "aoc_version": 17.1}


@pytest.fixture
def find_load_lsus(snippet):
    def find_load_lsus(body, **settings):
        (kernel,) = snippet(body, **settings).hardware.kernels
        return [lsu for lsu in kernel.lsus if lsu.first_access.op == "load"]

    return find_load_lsus


@pytest.mark.parametrize(
    ("body", "settings", "kind"),
    [
        ("b[ID] = a[ID];", AOC_17, "streaming"),
        ("b[ID] = a[ID];", AOC_20, "burst-coalesced"),
        ("FOR(i, n) b[i] = a[i];", AOC_20, "prefetching"),
        ("FOR(i, n) b[i] = a[i];", {"board": "p520_max_sg280l"}, "burst-coalesced"),
        ("UNROLLED(i, 16) b[i] = a[i];", AOC_17, "simple"),
        ("UNROLLED(i, 32) b[i] = a[i];", AOC_17, "burst-coalesced"),
    ],
)
def test_load_lsu_kind(find_load_lsus, body, settings, kind):
    assert [lsu.kind for lsu in find_load_lsus(body, **settings)] == [kind]


@pytest.mark.parametrize(
    ("body", "settings", "cached"),
    [
        ("y[ID] = x[a[ID]];", AOC_17, True),
        ("y[ID] = x[a[ID]];", {"board": "de1soc_sharedonly"}, False),
        ("if (a[ID]) y[ID] = x[ID];", AOC_17, False),
        ("if (a[ID]) y[ID] = x[ID];", AOC_20, True),
        ("if (ID < n) y[ID] = x[ID];", AOC_20, False),
        ("y[ID] = y[a[ID]];", AOC_20, True),
        ("y[ID] = 0; b[ID] = y[a[ID]];", AOC_20, False),
    ],
)
def test_load_cache_selection(find_load_lsus, body, settings, cached):
    assert find_load_lsus(body, **settings)[-1].cached == cached


@pytest.mark.parametrize(
    ("body", "aoc_20_widths"),
    [
        ("b[ID] = a[ID] + a[ID + 1];", [4, 4]),
        ("b[ID] = a[ID * n] + a[ID * n + 1];", [8]),
        ("b[ID] = a[ID * n]; if (ID < n) y[ID] = a[ID * n + 1];", [4, 4]),
        ("b[ID] = a[ID * 2]; if (ID < n) y[ID] = a[ID * 2 + 1];", [8]),
    ],
)
def test_later_aoc_versions_coalesce_fewer_unaligned_accesses(find_load_lsus, body, aoc_20_widths):
    assert [lsu.width_bytes for lsu in find_load_lsus(body, **AOC_17)] == [8]
    assert [lsu.width_bytes for lsu in find_load_lsus(body, **AOC_20)] == aoc_20_widths


@pytest.mark.parametrize("fp_relaxed", [False, True])
def test_dot_product_uses_one_dsp_per_term(snippet, fp_relaxed):
    terms = " + ".join(f"x[16 * ID + {term}] * x[16 * ID + {term + 8}]" for term in range(8))
    assert snippet(f"y[ID] = {terms};", fp_relaxed=fp_relaxed, **AOC_17).area.dsps == 8


@pytest.mark.parametrize(("stored", "reloaded"), [("float", False), ("int", True), ("char", True)])
def test_type_based_alias_analysis_hoists_loop_bound(estimate, stored, reloaded):
    """An aoc 16 report of such a kernel, with floats, lists one simple LSU for the bound."""
    source = f"""kernel void k(global int *n, global {stored} *y) {{
        for (int i = get_global_id(0); i < *n; i += get_global_size(0)) y[i] = 1;
    }}"""
    (kernel,) = estimate(source, aoc_version=16.1).hardware.kernels
    assert any(lsu.kind == "prefetching" for lsu in kernel.lsus) == reloaded


@pytest.mark.parametrize(
    ("settings", "cached"),
    [
        (AOC_20, True),
        ({"board": "a10gx", "aoc_version": 21.1}, False),
        ({"board": "p520_max_sg280l"}, False),
    ],
)
def test_task_has_no_cache_from_aoc_21_or_on_stratix_10(find_load_lsus, settings, cached):
    assert find_load_lsus("FOR(i, n) y[i] = x[a[i]];", **settings)[-1].cached == cached


@pytest.mark.parametrize(
    ("board", "double_pumped", "replicas"), [("a10gx", True, 1), ("p520_max_sg280l", False, 3)]
)
def test_stratix_10_replicates_instead_of_double_pumping(snippet, board, double_pumped, replicas):
    body = "local int t[1024]; t[LID] = a[ID]; SYNC b[ID] = t[LID * n] + t[n - LID] + t[LID ^ n];"
    (memory,) = snippet(body, board=board).kernels[0].memories
    assert (memory.double_pumped, memory.replicas) == (double_pumped, replicas)


@pytest.mark.parametrize(
    ("settings", "uses_dsps"),
    [({"board": "de5net_a7"}, True), ({"board": "de5a_net_e1", "aoc_version": 16.1}, False)],
)
def test_integer_divider_uses_dsps_by_version_and_chip(snippet, settings, uses_dsps):
    assert bool(snippet("b[ID] = a[ID] / n;", **settings).area.dsps) == uses_dsps
