"""Initiation intervals. Expected values are from, or derived from, aoc's reports and guides."""

import pytest

from estimator.hardware.model import InitiationKind

PARAMETERS = """
    global float *restrict x, global float *restrict y, global int *restrict a,
    global int *restrict b, global double *restrict d, int n"""
FOR_I = "for (int i = 0; i < n; i++)"
FLOAT_SUM = f"float sum = 0; {FOR_I} sum += x[i]; *y = sum;"
GLOBAL_MEMORY_II = 328
ARRIA = {"board": "a10gx"}


@pytest.fixture
def find_initiations(estimate):
    """Return a function that lists the `Initiation` of each rolled loop of a task, outermost first.
    `body` starts on line 4."""

    def find_initiations(body, parameters=PARAMETERS, **settings):
        signature = f"kernel void task({' '.join(parameters.split())})"
        source = f"#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n{signature}\n{{\n{body}\n}}"
        (kernel,) = estimate(source, **settings).hardware.kernels
        return [pipeline.initiation for pipeline in kernel.loops]

    return find_initiations


def make_shift_register_sum(partial_sum_count, type="float", buffer="x"):
    return f"""
        {type} part[{partial_sum_count} + 1] = {{0}};
        {FOR_I} {{
            part[{partial_sum_count}] = part[0] + {buffer}[i];
            #pragma unroll
            for (int k = 0; k < {partial_sum_count}; k++) part[k] = part[k + 1];
        }}
        {type} sum = 0;
        #pragma unroll
        for (int k = 0; k < {partial_sum_count}; k++) sum += part[k];
        *{buffer} = sum;"""


def make_conditional_sum(unroll_factor, bound):
    return f"""
        int s = 0;
        #pragma unroll {unroll_factor}
        for (int i = 0; i < {bound}; i++) if (a[i] > 0) s += a[i];
        *b = s;"""


def make_line_buffer(tap):
    return f"""
        float line[4096];
        {FOR_I} {{
            #pragma unroll
            for (int k = 4095; k > 0; k--) line[k] = line[k - 1];
            line[0] = line[{tap}] + x[i];
            y[i] = line[4095];
        }}"""


def make_histogram(pragma=""):
    return f"""
        int bins[1024];
        {pragma}
        {FOR_I} bins[a[i] & 1023]++;
        *b = bins[n];"""


@pytest.mark.parametrize(
    ("body", "settings", "interval"),
    [
        (f"int sum = 0; {FOR_I} sum += a[i]; *b = sum;", {}, 1),
        (make_conditional_sum(32, "1024"), {}, 1),
        (make_conditional_sum(8, "n"), {}, 1),
        (f"int top = 0; {FOR_I} top = max(top, a[i]); *b = top;", {}, 1),
        (FLOAT_SUM, {}, 8),
        (FLOAT_SUM, {"board": "de1soc_sharedonly"}, 6),
        (f"float sum = 0; {FOR_I} sum += x[i] * y[i]; *y = sum;", {"flags": "--fpc"}, 8),
        (FLOAT_SUM, ARRIA, 1),
        (f"float sum = 0; {FOR_I} sum += x[i] * y[i]; *y = sum;", ARRIA, 1),
        (f"float sum = 1; {FOR_I} sum += x[i]; *y = sum;", ARRIA, 4),
        (f"float sum = 0; {FOR_I} if (a[i]) sum += x[i]; *y = sum;", ARRIA, 4),
        ("float angle = *x; while (angle < 0) angle += 360; *y = angle;", ARRIA, 4),
        (f"uint seed = n; {FOR_I} a[i] = seed = seed * 1103515245u + 12345;", ARRIA, 3),
        (make_shift_register_sum(8), {}, 1),
        (make_shift_register_sum(7), {}, 1),
        (make_shift_register_sum(4), {}, 2),
        (make_shift_register_sum(12, "double", "d"), {}, 1),
        (make_line_buffer(2000), {}, 1),
        (make_line_buffer(2), {}, 4),
        (make_line_buffer(1), {}, 8),
        (f"int t[512]; {FOR_I} {{ t[i & 511] = a[i]; b[i] = t[~i & 511]; }}", {}, 1),
        (make_histogram(), {}, 7),
        (make_histogram(), {"aoc_version": "16.1"}, 2),
        (make_histogram("#pragma ivdep"), {}, 1),
        (f"{FOR_I} y[i] = 2 * x[i] + y[i];", {}, 1),
        (f"{FOR_I} a[i] = a[i + 1];", {}, 1),
        (f"{FOR_I} a[i * n] += 1;", {}, 1),
        (f"{FOR_I} a[2 * i] = a[2 * i - 1];", {}, 1),
        ("for (int i = 0; i < 100; i++) a[i + 100] = a[i];", {}, 1),
        (f"{FOR_I} a[b[i]] += 1;", {}, GLOBAL_MEMORY_II),
        (f"{FOR_I} a[i + 4] = a[i] + 1;", {}, GLOBAL_MEMORY_II // 4),
        ("for (int i = 0; i < 128; i++) a[127 - i] = a[i];", {}, GLOBAL_MEMORY_II),
        (f"#pragma ivdep\n{FOR_I} a[b[i]] += 1;", {}, 1),
        (f"#pragma ivdep safelen(8)\n{FOR_I} a[b[i]] += 1;", {}, GLOBAL_MEMORY_II // 8),
        (f"#pragma ivdep array(a)\n{FOR_I} a[b[i]] += 1;", {}, 1),
        (f"#pragma ivdep array(b)\n{FOR_I} a[b[i]] += 1;", {}, GLOBAL_MEMORY_II),
        (f"float sum = 0;\n#pragma ivdep\n{FOR_I} sum += x[i]; *y = sum;", {}, 8),
        (f"#pragma ii 5\n{FOR_I} a[i] = i;", {}, 5),
        (f"#pragma disable_loop_pipelining\n{FOR_I} a[i] = i;", {}, None),
        ("int i = 0; while (a[i]) i++; *b = i;", {}, None),
        ("for (int i = 0; i < *b; i++) a[i] = i;", {}, 1),
    ],
)
def test_initiation_interval(find_initiations, body, settings, interval):
    assert [initiation.interval for initiation in find_initiations(body, **settings)] == [interval]


def test_double_accumulation_has_ii_11_or_12(find_initiations):
    (initiation,) = find_initiations(f"double sum = 0; {FOR_I} sum += d[i]; *d = sum;")
    assert initiation.interval in (11, 12)


def test_unrolling_multiplies_memory_dependence_ii(find_initiations):
    """Spector's single-work-item histograms have an II of 7, and of 14 when unrolled twice."""
    (initiation,) = find_initiations(make_histogram("#pragma unroll 2"))
    assert initiation.interval == 14


def test_cause_names_variable_operations_and_lines(find_initiations):
    (initiation,) = find_initiations(
        f"float level = 0;\n{FOR_I} {{\nlevel *= x[i];\nlevel += 1; }} *y = level;"
    )
    assert initiation.variable == "level"
    assert [(s.node.op, s.node.location.line) for s in initiation.cycle] == [("mul", 6), ("add", 7)]
    assert "`level`: float multiply on line 6, float add on line 7" in initiation.cause


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (f"{FOR_I} y[i] = x[i];", InitiationKind.UNCONSTRAINED),
        (FLOAT_SUM, InitiationKind.DATA_DEPENDENCE),
        (f"{FOR_I} a[b[i]]++;", InitiationKind.MEMORY_DEPENDENCE),
        (
            "#pragma speculated_iterations 0\nfor (int i = 0; i * 1.5f < n; i++) y[i] = 0;",
            InitiationKind.CONTROL_DEPENDENCE,
        ),
        (f"#pragma ii 4\n{FOR_I} y[i] = x[i];", InitiationKind.II_PRAGMA),
        (
            f"#pragma max_concurrency 2\n{FOR_I} y[i] = x[i];",
            InitiationKind.MAX_CONCURRENCY_PRAGMA,
        ),
        (f"#pragma disable_loop_pipelining\n{FOR_I} y[i] = x[i];", InitiationKind.NOT_PIPELINED),
    ],
)
def test_kind_identifies_the_limiting_constraint(find_initiations, body, kind):
    (initiation,) = find_initiations(body)
    assert initiation.kind is kind


def test_division_dominates_critical_cycle(find_initiations):
    body = f"uint c = 1; {FOR_I} {{ c *= n - i; if (i < *b) c /= i + 1; }} *a = c;"
    (initiation,) = find_initiations(body)
    assert max(initiation.cycle, key=lambda step: step.latency_cycles).node.op == "div"


def test_pointers_without_restrict_may_alias(find_initiations):
    (initiation,) = find_initiations(
        f"{FOR_I} to[i] = from[i];", "global int *from, global int *to, int n"
    )
    assert initiation.interval == GLOBAL_MEMORY_II
    assert "without `restrict`" in initiation.cause


def test_unachievable_ii_pragma_is_reported(find_initiations):
    (initiation,) = find_initiations(
        f"float sum = 0;\n#pragma ii 2\n{FOR_I} sum += x[i]; *y = sum;"
    )
    assert (initiation.interval, initiation.unmet_pragma_ii) == (8, 2)


def test_speculation_divides_exit_condition_latency(find_initiations):
    def compute_ii(speculated_iterations):
        loop = "while (log10((float)i) < *x) i++;"
        body = f"int i = 1;\n#pragma speculated_iterations {speculated_iterations}\n{loop} *a = i;"
        return find_initiations(body, board="pac_a10")[0].interval

    assert compute_ii(0) > 10
    assert compute_ii(3) == pytest.approx(compute_ii(0) / 4, abs=1)
    assert compute_ii(500) == 1


def test_max_concurrency_sets_ii_to_latency_over_limit(find_initiations):
    (initiation,) = find_initiations(f"#pragma max_concurrency 4\n{FOR_I} a[i] = b[i * n];")
    assert 160 / 4 < initiation.interval < 200 / 4


FOR_J = "for (int j = 0; j < n; j++)"
FILL_LOOP = "for (int j = 0; j < 512; j++) t[j] = b[i + j];"
SEQUENCE_ALIGNMENT = "a[i * n + j] = max(a[i * n + j - 1], a[(i - 1) * n + j]) + b[j];"


@pytest.mark.parametrize(
    ("body", "interval", "serial"),
    [
        (f"{FOR_I} {{ int s = 0; {FOR_J} s += b[j]; a[i] = s; }}", 1, False),
        (f"int s = 0; {FOR_I} {FOR_J} s += b[i + j]; *a = s;", 1, True),
        (f"{FOR_I} {FOR_J} {SEQUENCE_ALIGNMENT}", 1, True),
        (f"int t[512];\n{FOR_I} {{ {FOR_J} t[b[j]] = i; {FOR_J} a[j] = t[j]; }}", 1, True),
        (f"{FOR_I} {{ int t[512]; {FOR_J} t[b[j]] = i; {FOR_J} a[j] = t[j]; }}", 1, False),
        (f"#pragma max_concurrency 1\n{FOR_I} {FOR_J} a[j] = i;", 1, True),
        (f"{FOR_I} for (int j = i; j < i + n; j++) a[j] = i;", 1, False),
        (f"{FOR_I} for (int j = 0; j < i; j++) a[j] = i;", None, False),
        (f"int t[512];\n{FOR_I} {{ {FILL_LOOP} {FOR_J} a[j] = t[j]; }}", 1, False),
        (f"for (int i = 0; ; i++) {{ if (i == n) break; {FOR_J} a[j] = i; }}", 1, False),
        (f"#pragma unroll 2\n{FOR_I} {FOR_J} a[j] = i;", None, False),
        (f"int s = 0; while (s < 1000) {FOR_J} s += b[j]; *a = s;", None, False),
        (f"int s = 0;\n#pragma loop_coalesce\n{FOR_I} {FOR_J} s += b[i + j]; *a = s;", 1, False),
        (f"float s = 0;\n#pragma loop_coalesce\n{FOR_I} {FOR_J} s += x[j]; *y = s;", 8, False),
    ],
)
def test_outer_loop_ii_and_serialisation(find_initiations, body, interval, serial):
    outer = find_initiations(body)[0]
    assert (outer.interval, outer.serial) == (interval, serial)
    assert bool(outer.cause) == (interval != 1 or serial)


def test_ivdep_applies_to_every_level_of_coalesced_nest(find_initiations):
    nest = f"#pragma loop_coalesce\n{FOR_I} {FOR_J} a[b[j]] += i;"
    assert all(loop.interval > 100 for loop in find_initiations(nest))
    assert [loop.interval for loop in find_initiations(f"#pragma ivdep\n{nest}")] == [1, 1]


def test_coalesced_nest_stores_live_values_once(estimate):
    def count_registers(pragma, depth):
        loops = "".join(f"for (int i{k} = 0; i{k} < n; i{k}++) " for k in range(depth))
        body = f"int16 sum = 0;\n{pragma}\n{loops} sum += a[i{depth - 1}]; *b = sum;"
        source = f"kernel void k(global int16 *restrict a, global int16 *b, int n) {{{body}}}"
        return estimate(source, **ARRIA).area.registers

    sum_bits, pragma = 512, "#pragma loop_coalesce"
    assert count_registers(pragma, 3) - count_registers(pragma, 2) < sum_bits
    assert count_registers("", 3) - count_registers("", 2) > sum_bits


VARIABLE_TRIP_COUNT_NEST = f"{FOR_I} for (int j = 0; j < b[i]; j++) a[j] = i;"
CONDITIONAL_NEST = f"{FOR_I} if (b[i]) {FOR_J} a[j] = i;"
DIVERGENT_NEST = f"{FOR_I} if (b[i]) {FOR_J} a[j] = i; else {FOR_J} x[j] = i;"


@pytest.mark.parametrize(
    ("body", "last_unpipelined_version", "first_pipelined_version"),
    [
        (VARIABLE_TRIP_COUNT_NEST, "15.1", "16.1"),
        (CONDITIONAL_NEST, "16.1", "17.1"),
        (DIVERGENT_NEST, "18.1", "19.1"),
    ],
)
def test_later_aoc_versions_pipeline_more_nests(
    find_initiations, body, last_unpipelined_version, first_pipelined_version
):
    assert find_initiations(body, aoc_version=last_unpipelined_version)[0].interval is None
    assert find_initiations(body, aoc_version=first_pipelined_version)[0].interval == 1


def test_register_and_ivdep_remove_sequence_alignment_dependence(find_initiations):
    optimised_statement = "a[i * n + j] = left = max(left, a[(i - 1) * n + j]) + b[j];"
    assert find_initiations(f"{FOR_I} {FOR_J} {SEQUENCE_ALIGNMENT}")[1].interval == GLOBAL_MEMORY_II
    assert (
        find_initiations(
            f"{FOR_I} {{ int left = 0;\n#pragma ivdep\n{FOR_J} {optimised_statement} }}"
        )[1].interval
        == 1
    )


@pytest.mark.parametrize(
    ("row", "expected_serial"), [("h", [False, True]), ("i", [True, False]), ("0", [True, True])]
)
def test_each_outer_loop_has_its_own_dependence_distance(find_initiations, row, expected_serial):
    """A loop is serial unless its counter selects the row."""
    nest = f"for (int h = 0; h < n; h++) {FOR_I} {FOR_J} t[{row}][j] += b[j];"
    outer, middle, _ = find_initiations(f"int t[64][64]; {nest} *a = t[n][n];")
    assert [outer.serial, middle.serial] == expected_serial


def test_array_rows_are_disambiguated(find_initiations):
    nest = "for (int i = 1; i < 64; i++) {ROWS} t[i][j] += {term}; *a = t[n][n];"
    same_row, previous_row = (
        find_initiations("int t[64][64]; " + nest.format(ROWS=FOR_J, term=term))[0]
        for term in ("b[j]", "t[i - 1][j]")
    )
    assert (same_row.serial, previous_row.serial) == (False, True)


@pytest.mark.parametrize("settings", [{"aoc_version": 17.1}, ARRIA])
def test_cause_explains_blocked_reassociation(find_initiations, settings):
    body = f'_Pragma("unroll 8") {FOR_I} sum -= x[i];'
    body = f"float sum = 0; {body} *y = sum;"
    (variable_bound,) = find_initiations(body, fp_relaxed=True, **settings)
    (constant_bound,) = find_initiations(body.replace("< n", "< 800"), fp_relaxed=True, **settings)
    assert "may exit between its unrolled iterations" in variable_bound.cause
    assert "may exit" not in constant_bound.cause
    assert variable_bound.interval > 4 * constant_bound.interval


@pytest.mark.parametrize(
    "body",
    [
        "a[0] = 0; for (int i = 1; i < n; i++) a[i] = a[i - 1] + b[i];",
        f"{FOR_I} a[n] += b[i];",
    ],
    ids=["previous iteration's store", "invariant address"],
)
def test_stored_value_is_forwarded_to_the_next_iteration(find_initiations, body):
    (initiation,) = find_initiations(body)
    assert initiation.interval == 1


def test_wrapping_counter_has_ii_1(find_initiations):
    (initiation,) = find_initiations(
        f"""int column = 0, row = 0;
        {FOR_I} {{
            a[row * n + column] = i;
            column = (column + 1) & 63;
            if (column == 0) row++;
            if (row == n) row = 0;
        }}"""
    )
    assert initiation.interval == 1


def test_unrolled_recurrence_at_ii_1_lowers_fmax(snippet):
    """A routed prefix sum falls from 385 to 139 MHz when it is unrolled eight times."""
    body = "b[0] = 0;\nfor (int i = 1; i < n; i++) b[i] = b[i - 1] + a[i];"
    rolled, unrolled = (snippet(body, unroll={10: n}, board="de5a_net_e1") for n in (1, 8))
    assert unrolled.kernels[0].loops[0].ii == 1
    assert unrolled.fmax_mhz == pytest.approx(139, rel=0.25)
    assert rolled.fmax_mhz > 1.5 * unrolled.fmax_mhz
