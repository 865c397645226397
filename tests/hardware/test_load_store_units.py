"""Access coalescing and LSU kind selection."""

import pytest

SIMD_4 = {"simd": 4, "work_group_size": 64}


@pytest.fixture
def find_lsus(snippet):
    """Return a function that lists the LSUs of `body` whose operator is `op`."""

    def find_lsus(body, op="load", **settings):
        (kernel,) = snippet(body, **settings).hardware.kernels
        return [lsu for lsu in kernel.lsus if lsu.first_access.op == op]

    return find_lsus


@pytest.mark.parametrize(
    ("value", "settings", "widths"),
    [
        ("a[ID]", {}, [4]),
        ("a[ID] + a[ID]", {}, [4]),
        ("a[2 * ID] + a[2 * ID + 1]", {}, [8]),
        ("a[3 * ID] + a[3 * ID + 1] + a[3 * ID + 2]", {}, [16]),
        ("a[ID] + a[ID + 100]", {}, [4, 4]),
        ("a[ID] + a[ID + n]", {}, [4, 4]),
        ("a[ID]", SIMD_4, [16]),
        ("a[2 * ID] + a[2 * ID + 1]", SIMD_4, [32]),
        ("a[ID * n]", SIMD_4, [4, 4, 4, 4]),
        ("a[a[ID]]", SIMD_4, [16, 4, 4, 4, 4]),
        ("a[get_group_id(0)]", SIMD_4, [4]),
    ],
)
def test_adjacent_accesses_coalesce_to_power_of_two_width(find_lsus, value, settings, widths):
    lsus = find_lsus(f"b[ID] = {value};", **settings)
    assert [lsu.width_bytes for lsu in lsus for _ in range(lsu.copy_count)] == widths


@pytest.mark.parametrize(
    ("body", "settings"),
    [
        ("b[ID] = a[ID] + 1;", {"simd": 2, "work_group_size": 64}),
        ("((global int2 *)b)[ID] = ((global const int2 *)a)[ID] + 1;", {}),
        ("UNROLLED(i, 2) b[2 * ID + i] = a[2 * ID + i] + 1;", {}),
    ],
)
def test_simd_vector_type_and_unrolling_yield_same_lsus(snippet, body, settings):
    (kernel,) = snippet(f"if (ID < n) {{ {body} }}", **settings).kernels
    actual = [(a.direction, a.unit, a.units, a.width_bytes, a.aligned) for a in kernel.accesses]
    assert actual == [(op, "burst-coalesced", 1, 8, True) for op in ("load", "store")]


@pytest.mark.parametrize(
    ("value", "aligned"),
    [
        ("a[2 * ID] + a[2 * ID + 1]", True),
        ("a[2 * ID + 1] + a[2 * ID + 2]", False),
        ("a[3 * ID] + a[3 * ID + 1] + a[3 * ID + 2]", False),
        ("a[ID] + a[ID + 1]", False),
    ],
)
def test_coalesced_access_alignment(find_lsus, value, aligned):
    assert [lsu.aligned for lsu in find_lsus(f"b[ID] = {value};")] == [aligned]


@pytest.mark.parametrize(
    ("body", "op", "kind"),
    [
        ("b[ID] = n;", "store", "streaming"),
        ("if (ID < n) b[ID] = n;", "store", "burst-coalesced"),
        ("b[ID * n] = n;", "store", "burst-coalesced"),
        ("if (ID < n) b[ID] = a[ID];", "load", "burst-coalesced"),
        ("FOR(i, n) b[i] = a[i];", "load", "prefetching"),
        ("FOR(i, n) b[i] = a[i * n];", "load", "burst-coalesced"),
        ("FOR(i, n) b[i] = v[i];", "load", "burst-coalesced"),
        ("int first = a[0]; FOR(i, n) b[i] = first;", "load", "simple"),
        ("b[ID] = c[ID];", "load", "constant-cache"),
        ("atomic_add(b, ID);", "atomic", "atomic"),
    ],
)
def test_lsu_kind_selection(find_lsus, body, op, kind):
    lsus = find_lsus(body, op, arguments="global volatile int *restrict v", aoc_version=17.1)
    assert [lsu.kind for lsu in lsus] == [kind]


@pytest.mark.parametrize(
    ("body", "settings", "cached"),
    [
        ("if (ID < n) y[ID] = x[ID];", {}, False),
        ("y[ID] = x[a[ID]];", {}, True),
        ("y[ID] = x[a[ID]];", {"no_caching": True}, False),
        ("y[ID] = v[a[ID]];", {"arguments": "global volatile float *restrict v"}, False),
        ("y[ID] = y[a[ID]];", {}, False),
        ("FOR(i, n) y[ID + i * n] = x[i];", {}, True),
    ],
)
def test_load_with_address_reuse_is_cached(find_lsus, body, settings, cached):
    assert find_lsus(body, **settings)[-1].cached == cached


@pytest.mark.parametrize(
    ("body", "needs_write_ack"),
    [
        ("b[ID] = n; y[ID] = a[ID + n];", False),
        ("b[ID] = n; y[ID] = b[ID + n];", True),
        ("p[ID] = n; y[ID] = q[ID];", True),
        ("FOR(i, n) b[i + 2] = b[i] + a[i];", True),
        ("FOR(i, n) b[i + 1] = b[i] + a[i];", False),  # forwarded in a register
        ("FOR(i, n) b[i] = b[i] + a[i];", False),
    ],
)
def test_store_with_dependent_access_needs_write_ack(find_lsus, body, needs_write_ack):
    first_lsu = find_lsus(body, "store", arguments="global int *p, global int *q")[0]
    assert (first_lsu.needs_write_ack, first_lsu.latency_cycles == 160) == (
        needs_write_ack,
        needs_write_ack,
    )


def test_loads_do_not_coalesce_across_aliasing_store(find_lsus):
    assert len(find_lsus("int first = b[2 * ID]; b[n] = ID; y[ID] = first + b[2 * ID + 1];")) == 2


def test_each_unrolled_gather_has_its_own_cache(find_lsus):
    lsus = find_lsus("float s = 0; UNROLLED(i, 4) s += x[a[4 * ID + i]]; y[ID] = s;")
    assert sum(lsu.copy_count for lsu in lsus if lsu.cached) == 4


def test_stores_in_both_arms_of_a_branch_share_an_lsu(find_lsus):
    assert len(find_lsus("if (a[ID]) b[ID] = 1; else b[ID] = n;", "store")) == 1


@pytest.mark.parametrize(("group_width", "cached"), [(4, False), (16, True)])
def test_load_shared_by_all_lanes_of_a_group_has_no_cache(find_lsus, group_width, cached):
    body = "int row = get_global_id(1); b[row * n + ID] = a[row * n];"
    (lsu,) = find_lsus(body, simd=4, work_group_size=(group_width, 4, 1))
    assert lsu.cached == cached
