"""What the vendor's programming guide says that aoc rejects is an error-level finding."""

import pytest

EXTENSION = "#pragma OPENCL EXTENSION cl_intel_channels : enable\n"
STANDARD = {"aoc_version": 18.1}
PRO = {"aoc_version": 19.4, "board": "a10gx"}
PORTS = "numreadports(1), numwriteports(1)"


def list_errors(result):
    return [finding.message for finding in result.findings if finding.severity == "error"]


def assert_error(result, expected):
    """Assert that `result` has one error, which contains `expected`, or none if that is None."""
    errors = list_errors(result)
    assert [expected in error for error in errors] == [True] if expected else errors == [], errors


@pytest.mark.parametrize(
    ("attributes", "settings", "expected"),
    [
        ("singlepump, doublepump", PRO, "conflicts with `singlepump`"),
        ("register, numbanks(2), bankwidth(4)", STANDARD, "`register` on `t` conflicts"),
        ("numbanks(2), bankwidth(2)", STANDARD, "less than the 4 bytes"),
        ("numbanks(4), bank_bits(4, 3, 2)", PRO, "selects 8 banks"),
        ("bank_bits(4, 2)", PRO, "not consecutive"),
        ("numbanks(4), bank_bits(3, 2)", PRO, None),
        ('memory("SRAM")', PRO, "invalid value `SRAM`"),
        ('merge("m", "height")', PRO, "invalid value `height`"),
        ("force_pow2_depth(2)", PRO, "invalid value `2`"),
        ("numbanks(2)", STANDARD, "needs `bankwidth` in aoc 18.1"),
        ("doublepump", STANDARD, "needs `numbanks` and `bankwidth`"),
        (f"numbanks(1), bankwidth(4), {PORTS}", STANDARD, "needs a pumping attribute"),
        (f"numbanks(1), bankwidth(4), singlepump, {PORTS}", STANDARD, None),
        ("numbanks(2)", {"aoc_version": 18.1, "board": "p520_max_sg280l"}, None),
        ("numbanks(2)", {}, None),
    ],
)
def test_memory_attributes(snippet, attributes, settings, expected):
    body = f"int __attribute__(({attributes})) t[256]; FOR(i, n) {{ b[i] = t[a[i]]; t[i] = n; }}"
    assert_error(snippet(body, **settings), expected)


@pytest.mark.parametrize(
    ("before", "arguments", "settings", "expected"),
    [
        ("", "local __attribute__((doublepump)) int *t", PRO, "only on a local or private"),
        ("constant int __attribute__((memory)) t[2] = {1, 2};", "", STANDARD, "only on a local"),
        ("constant int __attribute__((memory)) t[2] = {1, 2};", "", PRO, None),
        ("", "local __attribute__((local_mem_size(1000))) int *t", {}, "not a power of two"),
    ],
)
def test_attribute_placement(snippet, before, arguments, settings, expected):
    assert_error(snippet("b[0] = t[n];", before, arguments, **settings), expected)


def test_more_banks_than_data_is_a_warning(snippet):
    result = snippet("int __attribute__((numbanks(8), bankwidth(4))) v = n; *b = v;")
    findings = [one for one in result.findings if one.rule == "invalid-memory-attribute"]
    assert [finding.severity for finding in findings] == ["warning"]


@pytest.mark.parametrize(
    ("attributes", "arguments", "body", "expected"),
    [
        ("autorun, max_global_work_dim(0)", "int n", "", "has arguments"),
        ("autorun", "", "", "has neither"),
        ("autorun, reqd_work_group_size(3, 1, 1)", "", "", "has neither"),
        ("autorun, reqd_work_group_size(4, 2, 1)", "", "", None),
        ("autorun, max_global_work_dim(0)", "", "read_channel_altera(port);", "I/O channel `port`"),
        ("num_compute_units(2)", "global int *b", "*b = get_compute_id(0);", "`get_compute_id`"),
        ("max_global_work_dim(4)", "", "", "exceeds 3"),
        ("max_global_work_dim(0), reqd_work_group_size(2, 1, 1)", "", "", "requires 2 work-items"),
        ("max_work_group_size(8), reqd_work_group_size(4, 4, 1)", "", "", "requires 16 work-items"),
        ("max_work_group_size(16), reqd_work_group_size(4, 4, 1)", "", "", None),
        ("num_compute_units(2)", "", "read_channel_altera(port);", "each of the 2 compute units"),
    ],
)
def test_kernel_attributes(estimate, attributes, arguments, body, expected):
    source = f"""
        channel int port __attribute__((io("eth0_in")));
        __attribute__(({attributes})) kernel void k({arguments}) {{ {body} }}
    """
    assert_error(estimate(source), expected)


@pytest.mark.parametrize(
    ("type", "port", "expected"),
    [
        ("float8", "kernel_input_ch0", None),
        ("double3", "kernel_input_ch3", None),
        ("float", "kernel_input_ch0", "has 32 bits, but the port `kernel_input_ch0` has 256"),
        ("float16", "kernel_input_ch0", "has 512 bits"),
        ("float8", "kernel_output_ch0", "is read, but the port `kernel_output_ch0` is an output"),
        ("float8", "eth0_in", "names the port `eth0_in`"),
    ],
)
def test_io_channel_matches_its_port(snippet, type, port, expected):
    before = f'{EXTENSION} channel {type} link __attribute__((io("{port}")));'
    result = snippet("read_channel_intel(link);", before, board="p520_max_sg280l")
    assert_error(result, expected)


CHANNEL_ARRAY = """
    channel int lanes[4];
    kernel void produce(void) {
        #pragma unroll
        for (int i = 0; i < 4; i++) write_channel_intel(lanes[i], i);
    }
"""


@pytest.mark.parametrize(("settings", "expected"), [(STANDARD, "error"), (PRO, "warning")])
def test_run_time_channel_index_is_rejected_before_aoc_19(snippet, settings, expected):
    result = snippet(
        "b[ID] = read_channel_intel(lanes[ID]);", EXTENSION + CHANNEL_ARRAY, **settings
    )
    (finding,) = [one for one in result.findings if one.rule == "channel-misuse"]
    assert finding.severity == expected
    assert "index that is not constant" in finding.message


@pytest.mark.parametrize(
    ("pragma", "settings", "expected"),
    [
        (EXTENSION, STANDARD, None),
        (EXTENSION, {}, None),
        (EXTENSION, {"aoc_version": 16.1}, "no channel functions that end in `_intel`"),
        ("", {"aoc_version": 17.0}, None),
        ("", {"aoc_version": 17.1}, "`cl_intel_channels` is enabled"),
        (EXTENSION.replace("L E", "L_E"), STANDARD, "`cl_intel_channels` is enabled"),
    ],
)
def test_channel_spelling_matches_the_given_version(snippet, pragma, settings, expected):
    body = "UNROLLED(i, 4) b[i] = read_channel_intel(lanes[i]);"
    assert_error(snippet(body, pragma + CHANNEL_ARRAY, **settings), expected)


def test_host_pipe_needs_no_other_kernel(snippet):
    argument = "read_only pipe int __attribute__((intel_host_accessible, blocking)) p"
    assert_error(snippet("read_pipe(p, b);", arguments=argument), None)


def test_build_error_still_prints_the_estimate(cli, write):
    path = write("kernel void k(local __attribute__((local_mem_size(3))) int *t) {}")
    status, stdout, _ = cli(path)
    assert status == 0
    assert "ALMs" in stdout
    assert "invalid-memory-attribute" in stdout
    assert cli("lint", path).status == 1


def test_two_channels_cannot_share_a_port(snippet):
    before = 'channel int __attribute__((io("eth0_in"))) first, second;'
    result = snippet("*b = read_channel_altera(first) + read_channel_altera(second);", before)
    assert_error(result, "`first` and `second` both use the port `eth0_in`")


@pytest.mark.parametrize(
    ("settings", "suffix", "expected"),
    [
        ({"aoc_version": 16.1}, "altera", "read at 2 call sites"),
        (STANDARD, "intel", None),
        ({}, "altera", None),
    ],
)
def test_second_call_site_is_rejected_before_aoc_17(snippet, settings, suffix, expected):
    before = f'{EXTENSION} channel int port __attribute__((io("eth0_in")));'
    body = f"b[0] = read_channel_{suffix}(port); b[1] = read_channel_{suffix}(port);"
    assert_error(snippet(body, before, **settings), expected)


LOOP = "for (int i = 0; i < n; i++) y[i] = x[i];"


@pytest.mark.parametrize(
    ("body", "settings", "expected"),
    [
        (f'_Pragma("unroll 2") _Pragma("unroll 4") {LOOP}', {}, "an earlier one has another value"),
        (f'_Pragma("unroll 2") _Pragma("unroll 2") {LOOP}', {}, None),
        (f'_Pragma("ivdep array(x)") _Pragma("ivdep safelen(4) array(y)") {LOOP}', {}, None),
        (f'_Pragma("ii 2") _Pragma("disable_loop_pipelining") {LOOP}', {}, "the loop has"),
        ('_Pragma("ii 2") FOR(i, n) y[ID] += x[i];', {}, "ignored in an NDRange kernel"),
        ("int __attribute__((numbanks(2), numbanks(4))) t[8];", {}, "a later one has other"),
        ("local int t = 1;", {}, "forbids an initialiser"),
        ("*y = __pipelined_load(x);", STANDARD, "aoc 18.1 predates '__pipelined_load'"),
        ("*y = __pipelined_load(x);", {"aoc_version": 21.1}, None),
        ("*y = __pipelined_load(x);", {}, None),
        (f'_Pragma("loop_coalesce") {LOOP}', {"aoc_version": 14.1}, "predates 'loop_coalesce'"),
    ],
)
def test_construct_that_aoc_would_not_apply_produces_a_warning(snippet, body, settings, expected):
    messages = [warning.message for warning in snippet(body, **settings).warnings]
    assert [expected in text for text in messages] == [True] if expected else messages == []


PIPE_ENDS = """
    kernel void produce(write_only pipe int %s p) { int v = 1; write_pipe(p, &v); }
    kernel void consume(read_only pipe %s p, global int *b) { %s }
"""


def test_pipe_has_one_call_site_in_every_version(estimate):
    source = PIPE_ENDS % ("", "int", "read_pipe(p, b); read_pipe(p, b + 1);")
    assert_error(estimate(source, **PRO), "The pipe `p` is read at 2 call sites")


@pytest.mark.parametrize("depths", [(4, 64), (64, 4), (0, 64)])
def test_pipe_has_the_greater_depth_of_its_ends(estimate, depths):
    first, second = (f"__attribute__((depth({depth})))" for depth in depths)
    result = estimate(PIPE_ENDS % (first, f"int {second}", "read_pipe(p, b);"))
    assert ([channel.depth for channel in result.channels], result.warnings) == ([64], ())


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (PIPE_ENDS % ("", "long", "long v; read_pipe(p, &v);"), "'p' has another type"),
        ("channel int c; channel int c __attribute__((depth(8))); kernel void k() {}", "depth"),
    ],
)
def test_conflicting_declarations_of_a_channel_produce_a_warning(estimate, source, expected):
    assert [expected in warning.message for warning in estimate(source).warnings] == [True]
