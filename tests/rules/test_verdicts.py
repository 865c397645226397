"""Rule thresholds: each case is a source snippet and its expected severity, or None, and settings."""

import re

import pytest

import estimator

ARGUMENTS = """__global int *restrict a, __global uint *restrict u, __global float *restrict f,
    __global double *restrict d, __global int *restrict out, __constant int *restrict c, int n"""
GROUP_SIZE = "__attribute__((reqd_work_group_size(64, 1, 1)))"
BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"


def make_ndrange(body, attributes=GROUP_SIZE):
    ids = "int i = get_global_id(0), l = get_local_id(0), y = get_global_id(1);"
    return f"{attributes} __kernel void k({ARGUMENTS}) {{ {ids}\n{body}\n}}"


def make_task(body, attributes=""):
    return f"{attributes} __kernel void k({ARGUMENTS}) {{ int s = 0;\n{body}\n*out = s; }}"


def make_channel_program(**bodies):
    preamble = "#pragma OPENCL EXTENSION cl_altera_channels : enable\nchannel int c;\n"
    preamble += 'channel int pin __attribute__((io("eth0")));\n'
    preamble += "#define READ read_channel_altera(c)\n#define WRITE(x) write_channel_altera(c, x)\n"
    return preamble + "\n".join(
        f"__kernel void {name}(__global int *restrict a, int n) {{ {body} }}"
        for name, body in bodies.items()
    )


def make_simd_attributes(lanes):
    return f"{GROUP_SIZE} __attribute__((num_simd_work_items({lanes})))"


TWO_CUS = f"{GROUP_SIZE} __attribute__((num_compute_units(2)))"
FOR_N, FOR_1000 = "for (int j = 0; j < n; j++)", "for (int j = 0; j < 1000; j++)"
SUM_OF_8 = "float x = 0;\n#pragma unroll 1\nfor (int k = 0; k < 8; k++) x += f[k]; s = x;"
POINTS = "typedef struct { int x, y, z; } P;\n__kernel void k(__global P *p, __global int *out)"
WINDOW = '_Pragma("unroll 1") for (int r = 0; r < 5; r++) _Pragma("unroll 1") for (int k = 0; k < 5; k++)'
SHIFT = "for (int k = 99; k > 0; k--) t[k] = t[k - 1];"
FILL_LOCAL = f"__local int t[64]; t[l] = a[i]; {BARRIER}"

# ruff: noqa: E501 - one case per line
FPGA_CASES = [
    ("integer-division", make_ndrange("u[i] /= 16;"), None),
    ("integer-division", make_ndrange("a[i] /= 16;"), None),
    ("integer-division", make_ndrange("a[i] += 100 / 7;"), None),
    ("integer-division", make_ndrange("if (sizeof(int) == 2) a[i] /= n;"), None),
    ("integer-division", make_ndrange("int unused = a[i] / n; out[i] = 1;"), None),
    ("integer-division", make_ndrange("u[i] /= 1 << n;"), None),
    ("integer-division", make_ndrange("a[i] /= 10;", make_simd_attributes(16)), "warning"),
    ("integer-division", make_ndrange("a[i] = (long)a[i] * i % n;"), "warning"),
    ("integer-division", make_ndrange("u[i] = (uchar)u[i] / 10;"), "note"),
    ("float-division", make_ndrange("f[i] /= 4.0f;"), None),
    ("float-division", make_ndrange("f[i] /= 3.0f;"), "note", {"board": "a10gx"}),
    ("float-division", make_ndrange("f[i] /= 3.0f;", make_simd_attributes(16)), "warning"),
    ("float-division", make_task(f"float x = 1; {FOR_N} x /= f[j]; s = x;"), "warning"),
    ("atomic", make_ndrange(f"__local int t; atomic_inc(&t); {BARRIER} a[i] = t;"), "warning"),
    ("expensive-math", make_ndrange("f[i] = floor(fmax(fabs(f[i]), 1.0f));"), None),
    ("expensive-math", make_ndrange("f[i] *= sqrt(2.0f);"), None),
    ("expensive-math", make_ndrange("f[i] = sqrt(f[i]);"), "note"),
    ("expensive-math", make_ndrange("f[i] = sqrt(f[i]);", make_simd_attributes(16)), "warning"),
    ("expensive-math", make_task(f"float x = 1; {FOR_N} x = sqrt(x + f[j]); s = x;"), "warning", {"board": "a10gx"}),
    ("double-precision", make_ndrange("f[i] = 1.0 / (1.0 + f[i]);"), "warning"),
    ("double-precision", make_ndrange("f[i] *= (float)(1.0 / 3.0);"), None),
    ("double-precision", make_ndrange("d[i] = d[i] * 0.1 + 1.0;"), "note"),
    ("double-precision", make_ndrange("f[i] += 1.0;"), None),
    ("double-precision", make_ndrange("f[i] = f[i] > 0.0 ? f[i] : 0.0;"), "note"),
    ("double-precision", make_ndrange("double x = f[i];\nf[i] = x * x * 0.1 + x;"), "note"),
    ("wide-multiply", make_ndrange("out[i] = a[i] * (int)u[i];"), "note", {"aoc_version": 19.1}),
    ("wide-multiply", make_ndrange("out[i] = a[i] * (int)u[i];"), None, {"aoc_version": 14.1}),
    ("wide-multiply", make_ndrange("out[i] = (short)a[i] * (short)u[i];"), None, {"aoc_version": 19.1}),
    ("wide-multiply", make_ndrange("out[i] = mul24(a[i], n);"), None, {"aoc_version": 19.1}),
    ("float-flags", make_ndrange("f[i] += 1.5f;"), None),
    ("unbounded-loop", make_task(f"{FOR_1000} s += a[j];"), None),
    ("unbounded-loop", make_task(f"{FOR_1000} {{ if (a[j]) break; s++; }}"), None),
    ("unbounded-loop", make_task(f"{FOR_N} s += a[j];"), "note"),
    ("unbounded-loop", make_task(f"#pragma unroll 4\n{FOR_N} s += a[j];"), "note"),
    ("unbounded-loop", make_task(f"{FOR_N} {{ if (a[j]) break; s++; }}"), "note"),
    ("unbounded-loop", make_task("for (int j = n; j > 0; j >>= 1) s += a[j];"), "note"),
    ("unbounded-loop", make_task("int end = *a; for (int j = 0; j < end; j++) s += u[j];"), "note"),
    ("unbounded-loop", make_task("for (int j = *a; j > 0; j /= 2) s += u[j];"), "note"),
    ("unbounded-loop", make_task("for (int j = *a; j > 0; j = a[j]) s++;"), "warning"),
    ("unbounded-loop", make_task("int end = min(*a, n); for (int j = 0; j < end; j++) s += u[j];"), "note"),
    ("unbounded-loop", make_task("int end = *a & 63; for (int j = 0; j < end; j++) s += u[j];"), "note"),
    ("unbounded-loop", make_task("int end = max(*a, n); for (int j = 0; j < end; j++) s += u[j];"), "note"),
    ("unbounded-loop", make_task("for (;;) { if (a[s++] == n) break; }"), "warning"),
    ("unbounded-loop", make_task("while (1) a[s++ & 15] = n;"), "warning"),
    ("unbounded-loop", make_channel_program(p="WRITE(n);", q="while (1) *a = READ;"), None),
    ("unbounded-loop", make_channel_program(p="WRITE(n);", q="while (READ) a[n++] = 0;"), None),
    ("unroll-failed", make_task("#pragma unroll\nfor (int j = 0; j < 8; j++) s += a[j];"), None),
    ("loop-carried-dependency", make_task(f"{FOR_N} s += a[j];"), None),
    ("loop-carried-dependency", make_task(f"{FOR_N} a[j + 2] += a[j];"), "warning"),
    ("loop-carried-dependency", make_task(f"#pragma ii 4\n{FOR_N} s += a[j];"), None),
    ("loop-carried-dependency", make_task(f"#pragma ii 1\n{FOR_N} s = s / a[j] + 9;"), "error"),
    ("loop-carried-dependency", make_ndrange(f"float x = 0; {FOR_N} x += f[j]; a[i] = x;"), None),
    ("loop-carried-dependency", make_task(f"{FOR_N} a[j]++;\n{SUM_OF_8}"), "note"),
    ("loop-carried-dependency", make_task(f"{FOR_N} a[j]++;\n{SUM_OF_8.replace('8', '800')}"), "warning"),
    ("loop-not-pipelined", make_task(f"#pragma disable_loop_pipelining\n{FOR_N} s += a[j];"), None),
    ("id-dependent-loop", make_ndrange(f"if (i < n) {FOR_N} out[i] += a[j];"), None),
    ("id-dependent-loop", make_ndrange("for (int j = l; j < n; j += 64) a[j] = 0;"), "note"),
    ("id-dependent-loop", make_ndrange("for (int j = l; j < n; j += 64) a[j] = 0;", make_simd_attributes(2)), "warning"),
    ("missing-restrict", make_ndrange("out[i] = a[y * n + i] + a[(y + 1) * n + i];").replace("restrict", ""), None),
    ("missing-restrict", make_task(f"{FOR_N} out[j] = a[j];").replace("restrict", ""), "warning"),
    ("missing-restrict", make_ndrange("a[i]++;").replace("restrict", ""), None),
    ("missing-work-group-size", make_task("s = n;"), None),
    ("missing-work-group-size", make_ndrange("a[i]++;", "__attribute__((max_work_group_size(9)))"), None),
    ("prefer-simd", make_ndrange("out[i] = a[i];", TWO_CUS), "warning"),
    ("prefer-simd", make_ndrange("out[i] = a[u[i]];", TWO_CUS), None),
    ("prefer-simd", make_ndrange("for (int j = 0; j < l; j++) out[i] += a[j];", TWO_CUS), None),
    ("idle-compute-units", make_task("s = n;", "__attribute__((num_compute_units(16)))"), "warning"),
    ("idle-compute-units", make_ndrange("a[i]++;", TWO_CUS), None),
    ("single-work-item-barrier", make_ndrange(f"{FILL_LOCAL} out[i] = t[63 - l];"), None),
    ("strided-access", make_ndrange("out[i] = a[64 * i];", make_simd_attributes(4)), "warning"),
    ("strided-access", make_ndrange("out[i] = a[n * i];"), "note"),
    ("strided-access", make_ndrange("out[i] = a[2 * i] + a[2 * i + 1];"), None),
    ("strided-access", make_ndrange("out[i] = a[u[i]];"), None),
    ("strided-access", make_task(f"{FOR_N} {{\n#pragma unroll\nfor (int k = 0; k < 65; k++) s += a[65 * j + k]; }}"), None),
    ("strided-access", make_ndrange("for (int j = l; j < 4096; j += 64) a[j] = 0;"), None),
    ("missing-line-buffer", make_ndrange("out[y * n + i] = a[(y - 1) * n + i] + a[y * n + i] + a[(y + 1) * n + i];"), "note"),
    ("missing-line-buffer", make_ndrange(f"int s = 0; {WINDOW} s += a[min(y + r, n - 1) * n + max(i - k, 0)]; out[y * n + i] = s;"), "warning"),
    ("missing-line-buffer", make_ndrange(f"__local int t[4][64]; for (int k = 0; k < 4; k++) t[k][l] = i < n ? a[(y + k) * n + i] : 0; {BARRIER} out[i] = t[n & 3][63 - l];"), None),
    ("loop-carried-dependency", make_task(f"{FOR_1000} {{ float x = 0; for (int k = 0; k < 999; k++) x += f[k] * j; a[j] = x; }}"), "note"),
    ("loop-carried-dependency", make_task(f'{FOR_1000} {{ float x = 0; _Pragma("max_interleaving 1") for (int k = 0; k < 999; k++) x += f[k] * j; a[j] = x; }}'), "warning", {"aoc_version": 20.1}),
    ("missing-line-buffer", make_ndrange("out[i] = a[i] + a[i + n] + a[i + 2 * n];"), None),
    ("missing-line-buffer", make_ndrange("out[i] = a[40 * i] + a[40 * i + 13] + a[40 * i + 26];"), None),
    ("missing-line-buffer", make_ndrange(f"int s = 0; {FOR_N} s += a[y * n + j] * a[j * n + i]; out[y * n + i] = s;"), None),
    ("rolled-shift-register", make_task(f"int t[100] = {{0}}; {FOR_N} {{ {SHIFT} t[0] = a[j]; s ^= t[99]; }}"), "warning"),
    ("rolled-shift-register", make_task(f"int t[100] = {{0}}; {FOR_N} {{ {SHIFT} t[0] = a[j]; s ^= t[u[j]]; }}"), None),
    ("rolled-shift-register", make_task(f"int t[100] = {{n}}; {SHIFT} s = t[99];"), None),
    ("struct-alignment", POINTS + "{ *out = p[get_global_id(0)].x; }", "note"),
    ("struct-alignment", POINTS + "{ out[get_global_id(0)] = p->x; }", None),
    ("misaligned-access", make_ndrange("out[i] = a[i + n];", make_simd_attributes(8)), "note"),
    ("misaligned-access", make_ndrange("out[i] = a[i + 1];", make_simd_attributes(16)), "warning"),
    ("misaligned-access", make_ndrange("out[i] = a[3 * i] + a[3 * i + 1] + a[3 * i + 2];"), "note"),
    ("misaligned-access", make_ndrange("out[i] = a[i] + a[i + 1] + a[i + 2];"), None),
    ("misaligned-access", make_ndrange("out[i] = a[i + 1];"), None),
    ("low-reuse-local-memory", make_ndrange(f"{FILL_LOCAL} out[i] = t[63 - l];"), "note"),
    ("low-reuse-local-memory", make_ndrange(f"{FILL_LOCAL} out[i] = t[l] + t[63 - l];"), None),
    ("low-reuse-local-memory", make_ndrange(f"{FILL_LOCAL} out[i] = t[l % 8 * 8 + l / 8];"), None),
    ("low-reuse-local-memory", make_ndrange(f"{FILL_LOCAL} {FOR_N} out[i] += t[(l + j) & 63];"), None),
    ("low-reuse-local-memory", make_ndrange(f"{FILL_LOCAL} out[i] = t[l / 2];"), None),
    ("low-reuse-local-memory", make_ndrange(f"{FILL_LOCAL} out[i] = t[l & 3];"), None),
    ("dynamic-private-array", make_ndrange("int t[2] = {a[i], n}; out[i] = t[0] * t[1];"), None),
    ("dynamic-private-array", make_ndrange(f"int t[1000]; {FOR_1000} t[j] = a[j]; u[i] = t[i];"), "warning"),
    ("dynamic-private-array", make_task(f"int t[1000]; {FOR_1000} t[j] = a[j]; s = t[n];"), None),
    ("constant-cache-overflow", make_task("for (int j = 0; j < 4096; j++) s += c[j];"), None),
    ("constant-cache-overflow", make_task("for (int j = 0; j < 4097; j++) s += c[j];"), "warning"),
    ("constant-cache-overflow", make_ndrange("out[i] = c[((__global uchar *)a)[i]];"), None),
    ("constant-cache-overflow", make_ndrange("out[i] = c[((__global ushort *)a)[i]];"), "warning"),
    ("channel-misuse", make_channel_program(p="WRITE(n);"), "error"),
    ("channel-misuse", make_channel_program(p="for (int j = 0; j < 2 * n; j++) WRITE(j);", q=f"{FOR_N} a[j] = READ;"), "warning"),
    ("channel-misuse", make_channel_program(p="for (int j = 0; j < 2 * n; j++) WRITE(j);", q=f"{FOR_N} a[j] = READ - READ;"), None),
    ("channel-misuse", make_channel_program(p="WRITE(n); WRITE(0);", q="*a = READ;").replace("int c;", "int c __attribute__((depth(8)));"), "warning"),
    ("channel-misuse", make_channel_program(q="*a = READ;"), "error"),
    ("channel-misuse", make_channel_program(p="WRITE(n);", r="WRITE(0);", q="*a = READ + READ;"), "error"),
    ("channel-misuse", make_channel_program(p="write_channel_altera(pin, n);"), None),
    ("channel-misuse", make_channel_program(p=f"{FOR_N} WRITE(j);", q=f"{FOR_N} a[j] = READ;"), None),
    ("channel-misuse", make_channel_program(p=f"{FOR_N} WRITE(j);", q=f"{FOR_N} a[j] = READ - READ;"), "warning"),
    ("channel-misuse", make_channel_program(p=f"{FOR_1000} if (a[j]) WRITE(j);", q="*a = READ;"), None),
    ("channel-misuse", make_channel_program(p=f"{FOR_1000} {{ WRITE(j); if (a[j]) break; }}", q="*a = READ;"), None),
    ("channel-misuse", make_channel_program(p=f"{FOR_1000} WRITE(j);", q="a[get_global_id(0)] = READ;"), None),
]  # fmt: skip

ADRENO_CASES = [
    ("wide-vector-load", make_ndrange("vstore8(vload8(i, a), i, out);"), "warning"),
    ("wide-vector-load", make_ndrange("#pragma unroll\nfor (int j = 0; j < 8; j++) u[i] += a[j];"), None),
    ("low-reuse-local-memory", make_ndrange(f"{FILL_LOCAL} out[i] = t[l] + t[63 - l];"), "warning"),
    ("low-reuse-local-memory", make_ndrange(f"{FILL_LOCAL} out[i] = t[l] + t[63 - l] + t[l ^ 1];"), None),
    ("low-reuse-local-memory", make_ndrange(f"{FILL_LOCAL} out[i] = t[63 - l];".replace("a[i]", "a[i] * n")), None),
    ("constant-cache-overflow", make_task("for (int j = 0; j < 768; j++) s += c[j];"), None),
    ("constant-cache-overflow", make_task("for (int j = 0; j < 769; j++) s += c[j];"), "warning"),
    ("many-barriers", make_ndrange(f"{FILL_LOCAL} out[i] = t[63 - l]; {BARRIER}"), None),
    ("prefer-image", make_ndrange("if (i < n && y < n) out[y * n + i] = a[y * n + i];"), None),
    ("prefer-image", make_ndrange("out[y * n + i] = a[y * n + min(i + 1, n - 1)];"), "note"),
    ("prefer-image", make_ndrange("if (i + 1 < n) out[y * n + i] = a[y * n + i + 1];"), "note"),
    ("simd-refused", make_ndrange("a[i]++;", "__attribute__((num_simd_work_items(2)))"), None),
]  # fmt: skip

CASES = [("fpga", *case) for case in FPGA_CASES] + [("adreno", *case) for case in ADRENO_CASES]


@pytest.mark.parametrize("case", CASES, ids=[f"{case[0]}-{case[1]}" for case in CASES])
def test_rule_severity(write, case):
    target, rule, source, severity, settings = (*case, {})[:5]
    report = estimator.lint(write(source), select=rule, target=target, **settings)
    assert report.errors == ()
    assert [finding.severity for finding in report.findings] == [severity] * bool(severity)


def get_only_finding(estimate, rule):
    (finding,) = [finding for finding in estimate.findings if finding.rule == rule]
    return finding


def test_unrolled_operation_is_one_finding_with_total_cost(estimate):
    def count_dsps(copies, attributes=GROUP_SIZE):
        loop = f"#pragma unroll\nfor (int j = 0; j < {copies}; j++) a[{copies} * i + j] /= n;"
        cost = get_only_finding(
            estimate(make_ndrange(loop, attributes), aoc_version=16.1), "integer-division"
        ).cost
        return int(re.search(r"(\d+) DSP", cost)[1])

    assert count_dsps(64) == 64 * count_dsps(1)
    assert count_dsps(1, make_simd_attributes(4)) == 2 * count_dsps(1, TWO_CUS) == 4 * count_dsps(1)


@pytest.mark.parametrize(
    "make_source", [make_ndrange, lambda body: make_task(f"int i = 0, y = 0; {body}")]
)
def test_strided_inner_loop_fix_suggests_transpose(estimate, make_source):
    source = make_source(f"int sum = 0; {FOR_N} sum += a[j * n + i]; u[y * n + i] = sum;")
    assert "transpose `a` once" in get_only_finding(estimate(source), "strided-access").fix


def test_launch_determines_constant_data_footprint(estimate):
    source = make_task(f"{FOR_N} s += c[j];")
    assert (
        "32 KiB"
        in get_only_finding(estimate(source, args={"n": 8192}), "constant-cache-overflow").message
    )
    with_larger_cache = estimate(source, args={"n": 8192}, const_cache_bytes=32768)
    assert "constant-cache-overflow" not in [finding.rule for finding in with_larger_cache.findings]


def test_partial_sum_count_uses_adder_latency_not_current_ii(samples):
    """A float add has II 8 on this board, as measured in real builds."""
    too_few = estimator.estimate(samples / "reduction.cl", defines={"PARTIAL_SUMS": 2})
    assert "Rotate 8 partial sums" in get_only_finding(too_few, "loop-carried-dependency").fix


def test_repeated_launches_can_balance_a_channel(estimate):
    source = make_channel_program(p=f"{FOR_1000} WRITE(j);", q="*a = READ;")
    assert get_only_finding(estimate(source), "channel-misuse").severity == "error"
    balanced = estimate(source, kernels={"p": {"count": 1}, "q": {"count": 1000}})
    assert "channel-misuse" not in [finding.rule for finding in balanced.findings]


@pytest.mark.parametrize(("global_size", "severities"), [(1000, []), (500, ["error"]), (None, [])])
def test_global_size_determines_channel_write_count(estimate, global_size, severities):
    source = make_channel_program(p="WRITE(a[get_global_id(0)]);", q=f"{FOR_1000} a[j] = READ;")
    findings = estimate(
        source, kernels={"p": {"global_size": global_size}, "q": {"count": 1}}
    ).findings
    assert [f.severity for f in findings if f.rule == "channel-misuse"] == severities


@pytest.mark.parametrize(
    "name",
    ["vector_add", "vector_add_simd", "axpy", "fir", "stencil", "reduction", "channel_pipeline"],
)
def test_optimised_samples_pass(samples, name):
    assert estimator.lint(samples / f"{name}.cl").status == 0
