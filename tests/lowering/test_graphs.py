"""Graph structure that later stages depend on. Graph semantics are tested in tests/oracle."""

import gc
import struct
import sys

import pytest

from frontend.graph.program import StructLayout
from frontend.graph.scalars import BOOL, DOUBLE, FLOAT, get_integer_type
from frontend.graph.traversal import list_effects, list_live_nodes, list_loops


def find_nodes(kernel, op):
    return [node for node in list_live_nodes(kernel.body) if node.op == op]


@pytest.mark.parametrize(
    "body",
    [
        "for (int i = 0; i < n; i++) p[i] = 0;",
        "if (n > 3) for (int i = 0; i < n; i += 2) p[i] = 0;",
        "int i = 0; if (p[0]) while (i < n) p[i++] = 0; p[0] = i;",
        "for (char i = 0; i < n; i += 3) p[i] = 0;",
        "for (int i = 0; i < n; i += get_global_size(0)) p[i] = 0;",
        "int i; for (i = 0; i < n; i++) if (p[i]) break; p[0] = i;",
        "for (int i = 0; i < n; i++) { if (p[i]) continue; if (p[0]) return; p[i] = 1; }",
        "for (int i = 0; i < n; i++) switch (p[i]) { case 0: continue; case 1: p[i] = 2; }",
    ],
)
def test_induction_variable_update_is_a_single_add(lower_body, body):
    (loop,) = list_loops(lower_body(body).body)
    counter = loop.carried[0]
    assert (counter.name, counter.next.op) == ("i", "add")
    assert counter in counter.next.operands


def test_only_assigned_variables_are_loop_carried(lower_body):
    body = "int a = 1, b = 2, s = 0; while (n--) { int b = a; b++; p[b] = a; s += b; } *p = s + b;"
    (loop,) = list_loops(lower_body(body).body)
    assert sorted(carried.name for carried in loop.carried) == ["n", "s"]


@pytest.mark.parametrize(
    "body",
    [
        "if (n) p[1] = 1; else p[2] = 2;",
        "switch (n) { case 0: p[1] = 1; break; case 5: p[2] = 2; }",
        "for (int i = 0; i < n; i++) if (p[i]) break;",
        "do { if (n) break; p[1] = 1; } while (0);",
        "leave(p, n);",
    ],
)
def test_predicate_is_restored_after_control_flow(lower_body, body):
    helper = "void leave(global int *p, int n) { if (n) return; p[1] = 1; }"
    predicate = lower_body(body + " p[0] = 0;", helper).body[-1].operands[0]
    assert (predicate.op, predicate.detail) == ("constant", 1)


def test_nodes_record_source_location_and_variable_name(lower_body):
    graph = lower_body("\nif (\nn > 2)\n{ int area = n * n; *p = area; }")
    (branch,), (product,) = find_nodes(graph, "branch"), find_nodes(graph, "mul")
    assert branch.detail.line == 2
    assert (product.name, product.location.line) == ("area", 4)


@pytest.mark.parametrize(
    ("body", "expected_type"),
    [
        ("*p = n * 0.3f;", FLOAT),
        ("*p = (float)n * 0.3;", DOUBLE),
        ("*p = (char)n * (char)p[1];", get_integer_type(32, True)),
        ("*p = (int10_t)n * (int10_t)p[1];", get_integer_type(10, True)),
        ("*p = (uint12_t)n * (int10_t)p[1];", get_integer_type(12, False)),
        ("*p = (ap_int<40>)n * p[1];", get_integer_type(40, True)),
    ],
)
def test_multiplication_result_type(lower_body, body, expected_type):
    (product,) = find_nodes(lower_body(body, '#include "ihc_apint.h"\n'), "mul")
    assert product.type is expected_type


def test_loop_pragmas_are_evaluated(lower_body):
    body = """const int ways = 2;
        #pragma unroll ways * 4
        #pragma ivdep safelen(3) array(p)
        while (n--) __attribute__((opencl_unroll_hint(2))) do p[n]++; while (p[n]);"""
    outer, inner = (loop.source for loop in list_loops(lower_body(body).body))
    assert [(p.name, p.value, p.array) for p in outer.pragmas] == [
        ("unroll", 8, None),
        ("ivdep", 3, "p"),
    ]
    assert (outer.origin, inner.origin, inner.find_pragma("unroll").value) == ("while", "do", 2)


def test_inlined_copies_share_local_arrays_but_not_private_ones(lower_body):
    helper = "int f(int n) { local int shared[4]; int own[4]; return shared[n] + own[n]; }"
    names = [
        base.detail.name for base in find_nodes(lower_body("*p = f(n) + f(1);", helper), "base")
    ]
    assert sorted(names) == ["own", "own", "p", "shared"]


def test_buffer_records_shape_and_attributes(lower_body):
    body = "while (n--) { float3 __attribute__((numbanks(2 * 4))) a[5][6]; *p = a[n][1].x; }"
    graph = lower_body(body)
    (buffer,) = [base.detail for base in find_nodes(graph, "base") if base.detail.name == "a"]
    assert (buffer.size_bytes, buffer.item_bytes, buffer.dimensions) == (480, 16, (5, 6))
    assert buffer.attributes == {"numbanks": (8,)}
    assert buffer.declared_in is list_loops(graph.body)[0].source


def test_constant_table_load_folds_at_constant_index(lower_body):
    graph = lower_body("p[0] = T[n]; p[1] = T[1];", "constant short T[3] = {7, -2};")
    (load,) = find_nodes(graph, "load")
    assert load.operands[1].operands[0].detail.contents == struct.pack("<3h", 7, -2, 0)
    assert graph.body[-1].operands[2].detail == -2


def test_large_array_is_zeroed_by_one_loop(lower_body):
    graph = lower_body("float line[500000] = {0}; line[n] = 1; *p = line[n + n];")
    expected = ["loop", "store", "store", "load", "store"]
    assert [effect.op for effect in list_effects(graph.body)] == expected
    assert graph.body[0].source.origin == "initialiser"


def test_kernel_parameters_and_attributes(lower_source):
    source = """typedef struct { char c; float2 v; } Item;
        __attribute__((num_compute_units(2, 3))) kernel void k(
            global volatile Item *restrict items, Item one,
            __attribute__((local_mem_size(1024))) local float4 *tile) {}"""
    (graph,) = lower_source(source).kernels
    items, *scalars, tile = graph.parameters
    assert [scalar.name for scalar in scalars] == ["one.c", "one.v.s0", "one.v.s1"]
    assert (items.buffer.restrict, items.buffer.volatile) == (True, True)
    assert (tile.buffer.item_bytes, tile.buffer.attributes) == (16, {"local_mem_size": (1024,)})
    assert graph.global_structs == (
        StructLayout("Item", 16, 9, 8, graph.global_structs[0].location),
    )
    assert graph.attributes["num_compute_units"].arguments == (2, 3)


@pytest.mark.parametrize(
    ("body", "queries_ids"),
    [("get_local_size(0);", True), ("*p = get_compute_id(0);", False), ("barrier(1);", False)],
)
def test_only_work_item_functions_set_queries_ids(lower_body, body, queries_ids):
    assert lower_body(body).queries_ids is queries_ids


@pytest.mark.parametrize(("vendor", "warning_count"), [("intel", 0), ("altera", 1)])
def test_channel_array_reads_and_writes(lower_source, vendor, warning_count):
    program = lower_source(
        f"""channel short2 c[2][3] __attribute__((depth(8), io("eth0")));
        void pass(channel short2 from, channel short2 to) {{
            bool ok; short2 v = read_channel_nb_{vendor}(from, &ok);
            if (ok) write_channel_{vendor}(to, v.yx);
        }}
        kernel void k() {{ pass(c[0][1], c[1][2]); }}""",
        aoc_version=18.1,
    )
    (channel,) = program.channels
    assert channel[:5] == ("c", 32, (2, 3), 8, "eth0")
    (read,), (write,) = (
        find_nodes(program.kernels[0], f"channel_{op}") for op in ("read", "write")
    )
    assert (read.operands[1].detail, read.detail.blocking, read.type) == (1, False, BOOL)
    assert (write.operands[1].detail, write.detail.blocking) == (5, True)
    assert [(field.operands, field.detail) for field in write.operands[2:]] == [
        ((read,), 1),
        ((read,), 0),
    ]
    assert len(program.warnings) == warning_count


def test_undefined_channel_depth_emits_warning(lower_source):
    program = lower_source("channel int c __attribute__((depth(DEPTH))); kernel void k() {}")
    assert program.channels[0].depth == 0
    assert "'DEPTH' is not defined" in program.warnings[0].message


def test_pipe_endpoints_are_connected_by_name(lower_source):
    program = lower_source(
        """kernel void a(write_only pipe int __attribute__((blocking)) link) {
            int v = 1; write_pipe(link, &v); }
        kernel void b(read_only pipe int link, global int *p) { while (read_pipe(link, p)); }"""
    )
    write = find_nodes(program.kernels[0], "channel_write")[0]
    read = find_nodes(program.kernels[1], "channel_read")[0]
    assert program.channels == (write.detail.channel,) == (read.detail.channel,)
    assert (write.detail.blocking, read.detail.blocking) == (True, False)


def test_function_without_definition_lowers_to_library_call(lower_body):
    graph = lower_body("*p = rtl(n, 2).y;", "int2 rtl(int, float);")
    (call,), (field,) = find_nodes(graph, "library"), find_nodes(graph, "field")
    assert (call.detail, call.operands[2].type, field.detail) == ("rtl", FLOAT, 1)


@pytest.mark.parametrize(("filter", "pixel_count"), [("NEAREST", 1), ("LINEAR", 4)])
def test_image_read_loads_one_pixel_per_filter_tap(lower_source, filter, pixel_count):
    program = lower_source(
        f"""const sampler_t s = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_{filter};
        kernel void k(read_only image2d_t in, write_only image2d_t out, float2 at) {{
            write_imagef(out, (int2)(1, 2), read_imagef(in, s, at)); }}"""
    )
    (graph,) = program.kernels
    assert (len(find_nodes(graph, "load")), len(find_nodes(graph, "store"))) == (4 * pixel_count, 4)
    assert "four 32-bit channels" in program.warnings[0].message


def test_printf_records_format_string(lower_body):
    (call,) = find_nodes(lower_body(r'printf("%d %v2d\n", n, (int2)(n));'), "printf")
    assert (call.detail, len(call.operands)) == ("%d %v2d\n", 4)


def test_header_included_twice_declares_distinct_buffers(write, lower_body):
    write("{ local T tile[4]; tile[n] = 1; barrier(1); *p += tile[0]; }", "step.h")
    graph = lower_body('typedef int T;\n#include "step.h"\n#include "step.h"\n')
    assert len({node.detail for node in list_live_nodes(graph.body) if node.op == "base"}) == 3


def test_read_program_restores_recursion_limit_and_gc_state(lower_body):
    before = sys.getrecursionlimit(), gc.isenabled()
    lower_body("*p = n;")
    assert (sys.getrecursionlimit(), gc.isenabled()) == before
