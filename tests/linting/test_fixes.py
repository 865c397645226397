"""Fixes: their measured gains, the results that they keep, and the bytes that they leave alone."""

import json
import subprocess
from pathlib import Path
from shutil import which

import numpy as np
import pytest

import estimator

COUNT = 2048
NEW_AOC = {"aoc_version": 19.1}


def make_task(body, pointer="restrict ", type="int"):
    parameters = f"__global const {type} *{pointer}in, __global {type} *{pointer}out, int n"
    return f"__kernel void k({parameters})\n{{\n{body}\n}}\n"


def get_bad_example(rule):
    return estimator.explain(rule).bad.source


ROLLED_SHIFT = get_bad_example("rolled-shift-register")
ALIASED_COPY = make_task("    for (int i = 0; i < n; i++) out[i] = 2 * in[i];", pointer="")
FLOAT_SUM = get_bad_example("loop-carried-dependency")
ARRAY_SUM = """
__kernel void k(__global const int *restrict in, __global int *restrict out)
{
    int window[24], id = get_global_id(0), sum = 0;
    #pragma unroll 1
    for (int j = 0; j < 24; j++) window[j] = in[24 * id + j];
    #pragma unroll 1
    for (int j = 0; j < 24; j++) sum += window[j] ^ window[23 - j] >> 1;
    out[id] = sum;
}
"""
SERIAL_NEST = make_task("""\
    int sum = 0;
    for (int i = 0; i < n; i++) {
        #pragma unroll 1
        for (int j = 0; j < 4; j++) sum ^= in[4 * i + j] + j;
        out[i] = sum;
    }""")
TASK_LAUNCH, NDRANGE_LAUNCH = {"args": {"n": COUNT}}, {"global_size": COUNT}
MIRROR = get_bad_example("local-memory-stall").replace("*restrict x", "*restrict out")
MIRROR = MIRROR.replace("x[", "out[")
SINGLE_BANK = MIRROR.replace(
    "tile[4][256]", "tile[256][4] __attribute__((numbanks(1), bankwidth(4)))"
)
SINGLE_BANK = SINGLE_BANK.replace("[k][id]", "[id][k]").replace("[k][255 - id]", "[255 - id][k]")

ROW_SUMS = """
__kernel void k(__global const int *restrict in, __global int *restrict out)
{
    int row = get_global_id(0), sum = 0;
    for (int j = 0; j < 1024; j++) sum += in[1024 * row + j];
    out[row] = sum;
}
"""
SCATTERED_STORES = """
__attribute__((reqd_work_group_size(256, 1, 1)))
__kernel void k(__global const int *restrict in, __global int *restrict out, int n)
{
    __local int tile[4096];
    int id = get_local_id(0), value = in[get_global_id(0)];
    #pragma unroll
    for (int j = 0; j < 16; j++) tile[(id + 256 * j) * n & 4095] = value + j;
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll 1
    for (int j = 0; j < 256; j++) value += tile[(value + j) & 4095];
    out[get_global_id(0)] = value;
}
"""
REGISTER_TABLE = make_task("""\
    int table[256] __attribute__((register));
    for (int i = 0; i < n; i++) table[i & 255] = in[i];
    for (int i = 0; i < n; i++) out[i] = table[in[i] & 255];""")

LINE_BUFFER = make_task("""\
    int window[1025] = {0};
    for (int i = 0; i < n; i++) {
        #pragma unroll
        for (int k = 0; k < 1024; k++) window[k] = window[k + 1];
        window[1024] = in[i];
        out[i] = window[0] + 2 * window[512] + window[1023] - window[1024];
    }""")

SAFE_CASES = [
    ("missing-unroll", LINE_BUFFER, {"args": {"n": 16 * COUNT - 3}}),
    ("strided-access", ROW_SUMS, {"global_size": 128}),
    ("local-memory-stall", SCATTERED_STORES, {"global_size": COUNT, "args": {"n": 3}}),
    ("dynamic-private-array", REGISTER_TABLE, TASK_LAUNCH | NEW_AOC),
    ("rolled-shift-register", ROLLED_SHIFT, TASK_LAUNCH),
    ("missing-unroll", get_bad_example("missing-unroll"), {"args": {"n": 16 * COUNT - 3}}),
    ("unroll-failed", get_bad_example("unroll-failed"), {"args": {"n": 16 * COUNT - 3}}),
    ("harmful-unroll", get_bad_example("harmful-unroll"), {"args": {"n": COUNT, "step": 32}}),
    ("dynamic-private-array", ARRAY_SUM, NDRANGE_LAUNCH),
    ("loop-carried-dependency", SERIAL_NEST, TASK_LAUNCH | NEW_AOC),
    ("local-memory-stall", MIRROR, {"global_size": 8 * COUNT} | NEW_AOC),
    ("local-memory-stall", SINGLE_BANK, {"global_size": 8 * COUNT}),
]
DEEP_BARRIER = """
__kernel void k(__global const int *restrict in, __global int *restrict out)
{
    __local int tile[256];
    int id = get_local_id(0), value = in[get_global_id(0)];
    tile[id] = in[in[in[in[value]]]];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = in[in[tile[63 - id]]];
}
"""
UNSAFE_CASES = [
    ("underfilled-pipeline", DEEP_BARRIER, {"global_size": 8 * COUNT, "local_size": 64}),
    ("loop-carried-dependency", ALIASED_COPY, TASK_LAUNCH),
    ("missing-restrict", ALIASED_COPY, TASK_LAUNCH),
    ("missing-work-group-size", get_bad_example("missing-work-group-size"), {"global_size": 65536}),
    ("simd-refused", get_bad_example("simd-refused"), {"global_size": 65536}),
    ("prefer-simd", get_bad_example("prefer-simd"), {"global_size": 65536}),
    (
        "idle-compute-units",
        get_bad_example("idle-compute-units"),
        {"global_size": 256, "local_size": 256},
    ),
    ("double-precision", get_bad_example("double-precision"), NDRANGE_LAUNCH),
    ("loop-carried-dependency", FLOAT_SUM, TASK_LAUNCH),
]


def parametrize_cases(cases):
    return pytest.mark.parametrize(("rule", "source", "settings"), cases, ids=[c[0] for c in cases])


def simulate_on_random_data(path, settings):
    parameters = estimator.estimate(path, **settings).hardware.program.kernels[0].parameters
    buffers = {p.name: f"random:{64 * COUNT}:0:100" for p in parameters if p.buffer}
    simulation = estimator.simulate(path, buffers=buffers, **settings)
    assert simulation.status == "finished"
    return simulation.buffers


@parametrize_cases(SAFE_CASES + UNSAFE_CASES)
def test_fix_delivers_its_gain_and_is_idempotent(write, rule, source, settings):
    path = write(source)
    before = estimator.estimate(path, **settings)
    (finding,) = estimator.lint(path, select=rule, **settings).findings
    report = estimator.lint(path, select=rule, fix=True, unsafe_fixes=True, **settings)
    after = estimator.estimate(path, **settings)
    assert [entry.finding for entry in report.applied] == [finding]
    speedup = before.workloads[0].time_ms / after.workloads[0].time_ms
    assert finding.gain.speedup == pytest.approx(speedup, rel=0.001)
    for resource in ("alms", "ram_blocks", "dsps"):
        saved = getattr(before.area, resource) - getattr(after.area, resource)
        assert getattr(finding.gain, resource) == pytest.approx(saved, abs=2)
    estimator.lint(path, fix=True, unsafe_fixes=True, **settings)
    assert estimator.lint(path, diff=True, unsafe_fixes=True, **settings).patch == b""


@parametrize_cases(SAFE_CASES)
def test_safe_fix_keeps_the_results(write, rule, source, settings):
    path = write(source)
    expected = simulate_on_random_data(path, settings)
    assert rule in [
        e.finding.rule for e in estimator.lint(path, select=rule, fix=True, **settings).applied
    ]
    for name, contents in simulate_on_random_data(path, settings).items():
        np.testing.assert_array_equal(contents, expected[name])


@parametrize_cases(UNSAFE_CASES)
def test_unsafe_fix_needs_its_flag_and_keeps_the_results_up_to_rounding(
    write, rule, source, settings
):
    path = write(source)
    expected = simulate_on_random_data(path, settings)
    assert estimator.lint(path, select=rule, fix=True, **settings).file_changes == ()
    estimator.lint(path, select=rule, fix=True, unsafe_fixes=True, **settings)
    for name, contents in simulate_on_random_data(path, settings).items():
        np.testing.assert_allclose(contents, expected[name], rtol=1e-5)


@pytest.mark.parametrize(
    "body",
    [
        "float sum = 5; if (n) for (int i = 0; i < n; i++)sum -= in[i]; else sum = 0; *out = sum;",
        "float a = 0, sum = 1;\nfor (int i = 0; i < n; i++) { // both\n\tsum = sum + in[i];\n"
        "\ta += in[i] * in[i]; // squares\n}\n*out = sum + a;",
        "float sum = 0; int slot = 0;\n#pragma ivdep\nwhile (slot < n) {\n  sum += in[slot++];\n"
        "  if (slot == 1001) break;\n}\n*out = sum;",
        "float sum = 0;\nfor (int i = 0; i < n; i++) sum += in[i];\n"
        "for (int i = 0; i < n; i++) { if (in[i] < 9) continue; sum += in[2 * i]; }\n*out = sum;",
        "#define REAL float\nREAL sum = 0;\nfor (int i = 0; i < n; i++)\n"
        "    if (in[i] > 50) sum += in[i];\n*out = sum;",
    ],
)
def test_partial_sums_handle_each_statement_form(write, body):
    path = write(make_task(body, type="float"))
    expected = simulate_on_random_data(path, TASK_LAUNCH)["out"][0]
    estimator.lint(
        path, select="loop-carried-dependency", fix=True, unsafe_fixes=True, **TASK_LAUNCH
    )
    assert "sum_partial" in path.read_text()
    assert simulate_on_random_data(path, TASK_LAUNCH)["out"][0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("statement", ["{ sum += in[i]; out[i] = sum; }", "sum = in[i] - sum;"])
def test_accumulator_whose_order_matters_is_not_split(write, statement):
    body = f"float sum = 0; for (int i = 0; i < n; i++) {statement} *out = sum;"
    report = estimator.lint(write(make_task(body, type="float")), select="loop-carried-dependency")
    assert [entry.fix for entry in report.entries] == [None]


def test_float_literal_fix_leaves_strings_comments_and_macro_definitions(write):
    statement = "out[0] = in[0] * {0}GAIN + M_PI{1} * in[1] + EXACT(2.5) * .5e1{2} /* 1.0 */;"
    macros = "#define GAIN 0.3\n#define EXACT(x) x##f\n"
    path = write(macros + make_task(statement.format("", "", ""), type="float"))
    estimator.lint(path, select="double-precision", fix=True, unsafe_fixes=True)
    assert path.read_text() == macros + make_task(
        statement.format("(float)", "_F", "f"), type="float"
    )


def test_channel_depth_fix_removes_a_deadlock(write):
    path = write(get_bad_example("channel-depth"))
    buffers = {"in": np.arange(500, dtype=np.int32), "out": 500}
    assert estimator.simulate(path, buffers=buffers).status == "deadlock"
    assert estimator.lint(path, fix=True).status == 0
    result = estimator.simulate(path, buffers=buffers)
    np.testing.assert_array_equal(result.buffers["out"], buffers["in"] ^ buffers["in"].sum())


def test_oversized_channel_is_shrunk_only_by_an_unsafe_fix(write):
    source = estimator.explain("channel-depth").good.source.replace("depth(512)", "depth(65536)")
    path = write(source)
    assert estimator.lint(path, select="channel-depth", fix=True).file_changes == ()
    (entry,) = estimator.lint(path, select="channel-depth", fix=True, unsafe_fixes=True).applied
    assert entry.finding.gain.ram_blocks > 100  # 2 Mbit
    assert estimator.simulate(path).status == "finished"


def test_fix_keeps_every_other_byte_the_permissions_and_links(write, cli, tmp_path):
    def encode(text):
        return b"\xef\xbb\xbf// \xe9\x83\r\n" + text.encode().replace(b"\n", b"\r\n").rstrip()

    path, link = tmp_path / "real.txt", tmp_path / "design.cl"
    path.write_bytes(encode(ROLLED_SHIFT))
    path.chmod(0o640)
    link.symlink_to(path)
    status, stdout, _ = cli("lint", link, "--select", "rolled-shift-register", "--fix")
    assert (status, "Fixed 1 finding in 1 file" in stdout) == (0, True)
    assert path.read_bytes() == encode(estimator.explain("rolled-shift-register").good.source)
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o640)


@pytest.mark.skipif(not which("git"), reason="requires git")
def test_diff_writes_nothing_and_its_patch_equals_the_fix(write, cli):
    path = write(ALIASED_COPY)
    status, patch, _ = cli("lint", ".", "--diff", "--unsafe-fixes")
    assert (status, path.read_text()) == (1, ALIASED_COPY)
    subprocess.run(["git", "apply"], input=patch, text=True, check=True)
    patched = path.read_text()
    assert cli("lint", ".", "--diff", "--unsafe-fixes")[:2] == (0, "")
    write(ALIASED_COPY)
    cli("lint", ".", "--fix", "--unsafe-fixes")
    assert path.read_text() == patched
    assert "restrict in" in patched
    assert "#pragma unroll" in patched  # it gains only after the first fix


def test_sarif_fix_equals_the_fix(write, cli):
    path, options = write(FLOAT_SUM), ("--select", "loop-carried-dependency")
    (result,) = json.loads(cli("lint", ".", *options, "--format", "sarif").stdout)["runs"][0][
        "results"
    ]
    (change,) = result["fixes"][0]["artifactChanges"]
    text = FLOAT_SUM
    for replacement in change["replacements"]:
        region, lines = replacement["deletedRegion"], text.splitlines(keepends=True)
        start, end = (
            sum(map(len, lines[: region[f"{side}Line"] - 1])) + region[f"{side}Column"] - 1
            for side in ("start", "end")
        )
        text = text[:start] + replacement["insertedContent"]["text"] + text[end:]
    cli("lint", ".", *options, "--fix", "--unsafe-fixes")
    assert (change["artifactLocation"]["uri"], text) == ("design.cl", path.read_text())


def test_fix_keeps_the_line_numbers_that_settings_refer_to(write, cli):
    path = write(ROLLED_SHIFT + make_task("for (int i = 0; in[i]; i++) out[i] = 0;"))
    write("[kernels.k]\ntrip_counts = { 13 = 50 }", "aoc-estimate.toml")
    cli("lint", ".", "--fix", "--select", "rolled-shift-register")
    assert '_Pragma("unroll") for (int k' in path.read_text()
    assert cli("lint", ".", "--select", "rolled-shift-register").status == 0


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (ROLLED_SHIFT.replace("k++)", "k++) // aoc-estimate: ignore[rolled-shift-register]"), ""),
        (get_bad_example("harmful-unroll").replace("unroll 8", "unroll WIDTH"), "-DWIDTH=8"),
        (make_task("for (int i = 0; i < n; i++) out[i] = in[i] * in[i];"), "--budget dsps=3"),
    ],
    ids=["suppressed", "macro-factor", "over-budget"],
)
def test_fix_does_not_override_the_user(write, cli, source, options):
    path = write(source)
    cli("lint", ".", "--fix", *options.split())
    assert path.read_text() == source


def test_fix_that_harms_another_program_of_the_file_is_not_applied(write, cli):
    path = write(make_task("for (int i = 0; i < n; i++) out[i] = in[i] * in[i];"))
    programs = (
        '[programs.large]\nsources = ["design.cl"]\n[programs.small]\nsources = ["design.cl"]'
    )
    write(f"{programs}\nlint.budgets.dsps = 3", "aoc-estimate.toml")
    assert "unroll" in cli("lint", ".", "--program", "large", "--diff").stdout
    cli("lint", ".", "--fix")
    assert "unroll" not in path.read_text()


def test_file_modified_during_the_run_is_not_overwritten(write, cli, monkeypatch):
    from estimator.linting import run

    def modify_then_write(changes, write_changes=run.write_changes):
        Path("design.cl").write_text("// new work")
        write_changes(changes)

    path = write(ROLLED_SHIFT)
    monkeypatch.setattr(run, "write_changes", modify_then_write)
    status, _, stderr = cli("lint", ".", "--fix")
    assert (status, "changed while lint ran" in stderr, path.read_text()) == (
        2,
        True,
        "// new work",
    )
