import pytest

from frontend.analysis.polynomial import PolynomialAnalysis
from frontend.diagnostics import SourceError
from frontend.graph.traversal import list_live_nodes, list_loops


@pytest.mark.parametrize(
    ("header", "trip_count"),
    [
        ("int i = 0; i < 8; i++", 8),
        ("int i = 1; i <= 8; i += 3", 3),
        ("int i = 7; i >= 0; i--", 8),
        ("uint i = 8; i; i -= 2", 4),
        ("uint i = 4; i < 5; i--", 5),
        ("uchar i = 250; i != 2; i++", 8),
        ("int i = 1; i < 100; i *= 2", 7),
        ("int i = 0, j = 9; i < j; i++, j--", 5),
        ("int i = n; i < n + 4; i++", 4),
        ("__global float *f = b + n; f < b + n + 3; f++", 3),
        ("int i = 0; i < 6 && c[i]; i++", 6),
        ("int i = 0; i < get_local_size(1); i++", 2),
        ("int i = 0; i < limits[1]; i++", 5),
        ("limits[0] = 0; limits[0] < 3; limits[0]++", 3),
        ("int i = 5; i < 5; i++", 0),
    ],
)
def test_full_unrolling(optimise_snippet, header, trip_count):
    body = f"int limits[2] = {{9, 5}}; UNROLL for ({header}) atomic_inc(p);"
    graph = optimise_snippet(body, work_group_size=(4, 2, 1))
    graph.assert_op_counts(atomic=trip_count, loop=0)
    assert not graph.kernel.warnings


def test_inner_bound_may_depend_on_outer_induction_variable(optimise_snippet):
    graph = optimise_snippet(
        "UNROLL for (int i = 1; i < 5; i++) UNROLL for (int j = 0; j < i; j++) atomic_inc(p);"
    )
    graph.assert_op_counts(atomic=10, loop=0)
    outer, inner = graph.kernel.unroll_results
    assert (outer.trip_count, inner.trip_count, inner.parent) == (4, None, outer.source)


def test_run_time_bound_warns_and_is_not_unrolled(optimise_snippet):
    graph = optimise_snippet("UNROLL for (int i = 0; i < n; i++) a[i] = x;")
    graph.assert_op_counts(loop=1, store=1)
    (record,), (warning,) = graph.kernel.unroll_results, graph.kernel.warnings
    assert record.outcome == "failed"
    assert warning.location == record.source.location


@pytest.mark.parametrize(("bound", "guarded_count"), [("16", 0), ("15", 1), ("13", 3), ("n", 3)])
def test_partial_unrolling_guards_only_conditional_iterations(
    optimise_snippet, bound, guarded_count
):
    graph = optimise_snippet(f"int i; UNROLL_BY(4) for (i = 0; i < {bound}; i++) a[i] = x; *c = i;")
    (loop,) = graph.find_nodes("loop")
    assert [store.displacement for store in loop.body] == [0, 4, 8, 12]
    assert sum(store.operands[0].op != "constant" for store in loop.body) == guarded_count
    assert loop.unroll == 4
    assert (
        PolynomialAnalysis().get_byte_offset(loop.body[0]).compute_stride(loop.iteration).constant
        == 16
    )


@pytest.mark.parametrize(
    ("body", "outcomes"),
    [
        ("for (int i = 0; i < 4; i++) a[i] += b[i];", ["automatic"]),
        ("for (int i = 0; i < 150; i++) a[i] += b[i];", ["rolled"]),
        ("UNROLL_BY(1) for (int i = 0; i < 4; i++) a[i] += b[i];", ["rolled"]),
        ("for (int i = 0; i < 3; i++) write_channel_intel(out, i);", ["rolled"]),
        (
            "for (int i = 0; i < 8; i++) for (int j = 0; j < 8; j++) a[8 * i + j] += b[j];",
            ["rolled", "automatic"],
        ),
        (
            "for (int i = 0; i < 4; i++) UNROLL for (int j = 0; j < 4; j++) a[4 * i + j] = b[j];",
            ["automatic", "full"],
        ),
    ],
)
def test_automatic_unrolling(optimise_snippet, body, outcomes):
    channel = "#pragma OPENCL EXTENSION cl_intel_channels : enable\nchannel int out;"
    kernel = optimise_snippet(body, channel, automatic_unroll_limit=150).kernel
    assert [record.outcome for record in kernel.unroll_results] == outcomes


@pytest.mark.parametrize(("factor", "store_count"), [(1, 1), (4, 4), (None, 8), (99, 8)])
def test_unroll_override_replaces_pragma(lower_snippet, optimise_snippet, factor, store_count):
    kernel = lower_snippet(
        "UNROLL_BY(2) for (int i = 0; i < 8; i++) a[i] = b[i] + b[0] + b[1] + b[2];"
    )
    original_nodes = [(node, node.number, node.operands) for node in list_live_nodes(kernel.body)]
    unroll = ((list_loops(kernel.body)[0].source, factor),)
    optimise_snippet(kernel, unroll=unroll, fp_relaxed=True).assert_op_counts(store=store_count)
    assert [
        (node, node.number, node.operands) for node in list_live_nodes(kernel.body)
    ] == original_nodes


@pytest.mark.parametrize("pragma", ["UNROLL", "UNROLL_BY(500000000)"])
def test_unrolling_beyond_operator_limit_is_rejected(optimise_snippet, pragma):
    with pytest.raises(SourceError, match="operators after unrolling"):
        optimise_snippet(f"{pragma} for (int i = 0; i < 1000000000; i++) a[i] = x;")


def test_work_group_queries_are_folded(optimise_snippet):
    body = "c[0] = get_local_size(0); c[1] = get_local_id(1); c[2] = get_local_id(0);"
    size, local_id_1, local_id_0 = optimise_snippet(
        body, "__attribute__((reqd_work_group_size(8, 1, 1)))"
    ).get_stored_values()
    assert (size.detail, local_id_1.detail, local_id_0.operands[0].op) == (8, 0, "local_id")


def test_loop_with_one_trip_is_removed_despite_unroll_1(snippet):
    assert not snippet("FOR(i, 1) b[ID + i] = a[ID];").hardware.kernels[0].loops


def test_test_implied_by_the_loop_condition_is_folded(snippet):
    plain = "for (int i = a[ID]; i < n; i++) y[i] = x[i];"
    guarded = "for (int i = a[ID]; i < n; i++) if (i < n) y[i] = x[i]; else b[i] = 1;"
    assert snippet(guarded).area == snippet(plain).area
