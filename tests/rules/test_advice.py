"""Advice is correct, is measured where it gives a figure, and has one severity in every command."""

import json
import re
import shlex

import pytest

import estimator

FPGA_RULES = [rule for rule in estimator.explain() if "fpga" in rule.targets]


@pytest.mark.parametrize("rule", FPGA_RULES, ids=lambda rule: rule.name)
def test_estimate_and_lint_agree_on_severity(write, cli, rule):
    arguments = (write(rule.bad.source, rule.bad.file), *shlex.split(rule.bad.options))
    estimated, linted = (
        json.loads(cli(*command, *arguments, "--format", "json").stdout)["findings"]
        for command in ((), ("lint",))
    )
    severities = {(f["rule"], f["line"]): f["severity"] for f in linted}
    assert all(severities[f["rule"], f["line"]] == f["severity"] for f in estimated)
    assert not any("gain" in finding for finding in estimated)


@pytest.mark.parametrize(
    ("body", "is_advised"),
    [
        ("FOR(i, n) b[i + 2] = b[i] + 1;", False),
        ("FOR(i, n) b[n] += a[i] * b[i & 7];", False),
        ("FOR(i, n) b[a[i] & 255]++;", False),
        ("int t[256]; FOR(i, n) t[a[i]]++; b[0] = t[n];", False),
        ("FOR(i, n) FOR(j, n) b[i * n + j] += b[(i - 1) * n + j];", False),
        (
            "int t[99]; FOR(i, n) { FOR(j, 98) t[j] = t[j + 1]; t[98] = a[i]; b[i] = t[a[i]]; }",
            False,
        ),
        ("FOR(i, 4096) b[i + n + 1] = b[i + n] + b[i];", False),
        ("FOR(i, n) b[a[i]]++;", True),
        ("FOR(i, 4096) b[i + n] = b[i] + 1;", True),
    ],
)
def test_ivdep_is_advised_only_if_the_dependence_rests_on_the_input(snippet, body, is_advised):
    fixes = [f.fix for f in snippet(body).findings if f.rule == "loop-carried-dependency"]
    assert ("ivdep" in fixes[0]) == is_advised  # of the outermost loop


def test_bank_assignment_delivers_its_gain(write):
    example = estimator.explain("memory-bound").bad
    source = example.source.replace(" + b[i]", "").replace("LANES", "16")
    path, launch = write(source), {"global_size": 1 << 24}
    (finding,) = estimator.lint(path, select="memory-bound", **launch).findings
    banks = {name: int(bank) for name, bank in re.findall(r"--bank (\w+)=(\d)", finding.fix)}
    assert sorted(banks.values()) == [1, 2]
    before_ms, after_ms = (
        estimator.estimate(path, **launch, **settings).workloads[0].time_ms
        for settings in ({}, {"flags": "--no-interleaving default", "banks": banks})
    )
    assert finding.gain.speedup == pytest.approx(before_ms / after_ms, rel=0.001)


def test_fix_of_one_kernel_is_measured_on_the_whole_chip(write):
    sources = [estimator.explain(rule).bad.source for rule in ("atomic", "missing-restrict")]
    path = write("\n".join(sources))
    before = estimator.estimate(path)
    (entry,) = estimator.lint(path, select="missing-restrict", fix=True, unsafe_fixes=True).applied
    assert entry.finding.gain.alms == before.area.alms - estimator.estimate(path).area.alms
    assert "`n` = " in entry.assumptions


def test_restrict_is_advised_only_with_a_measured_gain(write):
    path = write("""
        __kernel void k(__global int *a, __global int *b, int n)
        {
            for (int i = 0; i < n; i++)
                b[a[i]] += b[i];
        }""")
    (finding,) = estimator.lint(path, select="loop-carried-dependency").findings
    assert finding.fix.startswith("Declare") == (finding.gain is not None)


def test_local_array_advice_delivers_its_gain(write):
    source = """
        __kernel void k(__global const int *restrict in, __global int *restrict out, int n)
        {
            // one row
            QUALIFIER uchar row[512];
            for (int i = 0; i < n; i++) row[i & 511] = in[i];
            for (int i = 0; i < n; i++) out[i] = row[in[i] & 511];
        }"""
    path = write(source.replace("QUALIFIER", "__private"))
    (entry,) = estimator.lint(path, select="dynamic-private-array").entries
    before = estimator.estimate(path)
    after = estimator.estimate(write(source.replace("QUALIFIER", "__local")))
    assert entry.finding.gain.alms == before.area.alms - after.area.alms > 0
    assert entry.fix is None


@pytest.mark.parametrize(
    ("body", "rule", "advice"),
    [
        ("while (!atomic_add(b, 0)) {}", "unbounded-loop", "channel"),
        ("int i = 0; while (a[i]) i++; *b = i;", "unbounded-loop", "iteration limit"),
        ("atomic_inc(b + 1);\nwhile (!atomic_add(b, 0)) {}", "atomic", "polling"),
        ("FOR(i, n) b[i] = sqrt((float)a[i]) < n;", "expensive-math", "squares"),
        ("FOR(i, n) b[i] = n / sqrt((float)a[i]);", "expensive-math", "rsqrt"),
    ],
)
def test_advice_suits_the_use_of_the_construct(snippet, body, rule, advice):
    fixes = [finding.fix for finding in snippet(body).findings if finding.rule == rule]
    assert fixes
    assert all(advice in fix for fix in fixes)


def test_alignment_advice_removes_the_finding(snippet):
    def list_fixes(offset):
        findings = snippet(f'_Pragma("unroll 16") FOR(i, 4096) b[i] = a[i + {offset}];').findings
        return [finding.fix for finding in findings if finding.rule == "misaligned-access"]

    assert "`n` in units of 16" in list_fixes("n")[0]
    assert list_fixes("16 * n") == []
