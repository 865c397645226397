"""The table in `frontend/dialect.py` is true: each modelled construct changes some result, each one
without an effect changes none, and each of the others produces a warning."""

import json

import pytest

from frontend.dialect import DIALECT, Category, Support
from tests.docs.dialect_tables import refresh_dialect_tables
from tests.docs.pages import ROOT

ARGUMENTS = "global const float *restrict x, global float *restrict y, int n"
LOOP = "for (int i = 0; i < n; i++)"
COPY = f"{LOOP} y[i] = x[i];"
TWO_LOOPS = f"{COPY} @ {LOOP} y[i] += 1;"
UNEQUAL_LOOPS = f"{COPY} for (int i = 0; i < 99; i++) y[i] += 1;"
SUM = f"float s = 0; @ {LOOP} s += x[i]; *y = s;"
CHAIN = "y[0] = x[0] + x[1] + x[2] + x[3] + x[4];"
LAST_VERSION = "--aoc-version 22.4"


def kernel(body, before="", arguments=ARGUMENTS):
    return f"{before} kernel void k({arguments}) {{ {body} }}"


def array_kernel(read_count=4, other_attribute="memory"):
    reads = " + ".join(f"t[(int)x[i + {index}]]" for index in range(read_count))
    return kernel(
        f"{LOOP} {{ __attribute__(({other_attribute})) @ float t[600];"
        f"for (int j = 0; j < n; j++) t[j] = x[j]; for (int j = 0; j < n; j++) y[j] = {reads}; }}"
    )


NDRANGE = kernel("barrier(CLK_LOCAL_MEM_FENCE); y[get_global_id(0)] = n;", "@")
SIZED_NDRANGE = f"__attribute__((reqd_work_group_size(64, 1, 1))) {NDRANGE}"
LOCAL_ARGUMENT = kernel("t[n] = 1; *y = t[n / 2];", "", f"{ARGUMENTS}, local @ float *t")
CHANNEL = kernel("*y = read_channel_altera(c);", "channel float c @;")
PIPE = kernel(
    "float v = 1; read_pipe(p, &v); *y = v;", "", f"{ARGUMENTS}, read_only pipe float p @"
)
STRUCT = kernel("((global S *)y)[n].b = 1;", "typedef struct @ { char a; int b; } S;")
TYPEDEF = kernel("*y = sizeof(T) > 4 ? x[0] * x[1] : 0;", "typedef int T @;")
SMALL_LOOP = kernel("@ for (int i = 0; i < 4; i++) y[i] = x[i] * n;")
NEST = kernel(f"float s = 0; @ {LOOP} for (int j = 0; j < n; j++) s += x[j]; *y = s;")
LOAD = kernel(f"{LOOP} y[i] = @(x + 2 * i);")
SEQUENTIAL_LOAD = kernel(f"{LOOP} y[i] = @(x + i);")
STORE = kernel("@(y + get_global_id(0), n);")
PLAIN_ACCESSES = "#define load(p) *(p)\n#define store(p, v) *(p) = v\n"

# Each case has a source in which `@` is the construct, its text, and options.
ATTRIBUTE_CASES = {
    "reqd_work_group_size": (NDRANGE, "(1024, 1, 1)"),
    "max_work_group_size": (NDRANGE, "(4096, 1, 1)"),
    "num_simd_work_items": (SIZED_NDRANGE, "(4)"),
    "num_vector_lanes": (SIZED_NDRANGE, "(4)"),
    "num_compute_units": (NDRANGE, "(2)"),
    "max_global_work_dim": (NDRANGE, "(0)"),
    "task": (NDRANGE, ""),
    "autorun": (kernel("", "@", "void"), ""),
    "uses_global_work_offset": (NDRANGE, "(0)"),
    "scheduler_target_fmax_mhz": (NDRANGE, "(120)"),
    "local_mem_size": (LOCAL_ARGUMENT, "(1024)"),
    "buffer_location": (kernel(COPY, "", ARGUMENTS.replace("const", "@")), '("QDR")'),
    "register": (array_kernel(other_attribute="unused"), ""),
    "memory": (kernel("@ float t[4]; t[n] = 1; *y = t[n / 2];"), ""),
    "numbanks": (array_kernel(), "(4)"),
    "bankwidth": (array_kernel(), "(16)"),
    "bank_bits": (array_kernel(), "(3, 2)"),
    "singlepump": (array_kernel(), ""),
    "doublepump": (array_kernel(1), ""),
    "numreadports": (array_kernel(), "(1)"),
    "numwriteports": (array_kernel(), "(3)"),
    "max_replicates": (array_kernel(), "(1)"),
    "simple_dual_port": (array_kernel(3), ""),
    "private_copies": (array_kernel(), "(7)"),
    "max_concurrency": (array_kernel(), "(7)"),
    "force_pow2_depth": (array_kernel(), "(0)"),
    "merge": (
        kernel("@ float s[999], t[999]; s[n] = t[n] = 1; *y = s[2] + t[3];"),
        '("m", "depth")',
    ),
    "depth": (CHANNEL, "(1024)"),
    "io": (CHANNEL, '("eth0_in")'),
    "intel_host_accessible": (PIPE, ""),
    "blocking": (PIPE, ""),
    "packed": (
        kernel(f"{LOOP} ((global S *)y)[i].b = 1;", "typedef struct @ {char a; int b;} S;"),
        "",
    ),
    "aligned": (
        kernel(f"{LOOP} ((global S *)y)[i].b = 1;", "typedef struct @ {int b;} S;"),
        "(64)",
    ),
    "ext_vector_type": (TYPEDEF, "(4)"),
    "vector_size": (TYPEDEF, "(16)"),
    "ap_int": (TYPEDEF, "(60)"),
    "overloadable": (kernel("*y = sin(x[0]);", "@ float sin(int v) { return v; }"), ""),
    "opencl_unroll_hint": (kernel(f"@ {COPY}"), "(4)"),
}
PRAGMA_CASES = {
    "unroll": (kernel(f"@ {COPY}"), "4"),
    "nounroll": (SMALL_LOOP, ""),
    "ivdep": (kernel(f"@ {LOOP} y[(int)x[i]] += 1;"), ""),
    "ii": (kernel(f"@ {COPY}"), "3"),
    "loop_coalesce": (NEST, ""),
    "max_concurrency": (kernel(f"@ {COPY}"), "1"),
    "speculated_iterations": (kernel("@ for (int i = 1; n / i > 3; i++) y[i] = 1;"), "0"),
    "max_interleaving": (kernel(f"{LOOP} {{ {SUM.replace('*y', 'y[i]')} }}"), "1", "--arg n=1000"),
    "disable_loop_pipelining": (kernel(f"@ {COPY}"), ""),
    "nofusion": (kernel(TWO_LOOPS), "", LAST_VERSION),
    "loop_fuse": (kernel(f"@ {{ {UNEQUAL_LOOPS} }}"), ""),
    "clang_fp": (kernel(f"@ {CHAIN}"), "reassociate(on)"),
    "pack": (
        kernel(f"{LOOP} ((global S *)y)[i].b = 1;", "@ typedef struct {char a; int b;} S;"),
        "(1)",
    ),
}
# The source, and the text that replaces the built-in in the baseline.
BUILTIN_CASES = {
    "__fpga_reg": (kernel("*y = @(x[0]);"), ""),
    "__builtin_fpga_reg": (kernel("*y = @(x[0]);"), ""),
    "__pipelined_load": (LOAD, "load"),
    "__prefetching_load": (LOAD, "load"),
    "__burst_coalesced_load": (SEQUENTIAL_LOAD, "load"),
    "__burst_coalesced_cached_load": (LOAD.replace("2 * i", "2 * i, 1024"), "cached_load"),
    "__pipelined_store": (STORE, "store"),
    "__burst_coalesced_store": (STORE, "store"),
}
LIBRARY_CALL = kernel("*y = f(n);", "int f(int);")
INTERLEAVED = kernel(f"{LOOP} y[i] = x[i] + x[i + n] + x[3 * i];")
# The source, the flag's value, and other options.
FLAG_CASES = {
    "D": (kernel("\n#ifdef A\n*y = 1;\n#endif\n"), "A"),
    "U": (kernel("\n#ifdef A\n*y = 1;\n#endif\n"), "A", "-DA"),
    "I": (kernel('\n#if __has_include("body.h")\n#include "body.h"\n#endif\n'), "library"),
    "board": (kernel(COPY), "=a10gx"),
    "board-package": (kernel(COPY), "=a10_ref"),
    "clock": (kernel(CHAIN), "=400MHz"),
    "fmax": (kernel(COPY), "=100"),
    "fpc": (kernel(CHAIN), ""),
    "ffp-contract": (kernel(CHAIN), "=fast"),
    **dict.fromkeys(("fp-relaxed", "ffp-reassociate", "ffp-reassoc"), (kernel(CHAIN), "")),
    "cl-single-precision-constant": (kernel("*y = x[0] * 0.3;"), ""),
    "no-interleaving": (INTERLEAVED, "=default"),
    **dict.fromkeys(("sw-dimm-partition", "sw_dimm_partition"), (INTERLEAVED, "")),
    "const-cache-bytes": (kernel(COPY).replace("global const", "constant"), "=65536"),
    "profile": (kernel(COPY), ""),
    "disable-auto-loop-fusion": (kernel(TWO_LOOPS.replace("@", "")), "", LAST_VERSION),
    "enable-unequal-tc-fusion": (kernel(UNEQUAL_LOOPS), "", LAST_VERSION),
    "l": (LIBRARY_CALL, "rtl.aoclib", "-Llibrary"),
    "L": (LIBRARY_CALL, "library", "-lrtl.aoclib"),
    "opt-arg": (kernel(f"{LOOP} y[i] = x[i / 3];"), "=-nocaching"),
    "clang-arg": (kernel("*y = x[0] * 0.3;"), "=-cl-single-precision-constant"),
}
LIBRARY_XML = """<RTL_SPEC><FUNCTION name="f" module="f"><ATTRIBUTES><EXPECTED_LATENCY value="9"/>
</ATTRIBUTES></FUNCTION></RTL_SPEC>"""
ATTRIBUTE_ARGUMENTS = {"work_group_size_hint": "(1, 1, 1)", "vec_type_hint": "(int)"}


def list_constructs(*supports):
    return [
        pytest.param(category, spelling, id=f"{category.name.lower()}-{spelling}")
        for category, rows in DIALECT.items()
        for row in rows
        if row.support in supports
        for spelling in row.spellings.split()
    ]


@pytest.fixture
def run(cli, write):
    """Return a function that estimates a source, and returns its results and standard error."""
    write(LIBRARY_XML, "library/rtl.xml")
    write("*y = 1;", "library/body.h")

    def run_source(source, *options):
        arguments = [argument for option in options for argument in option.split()]
        status, stdout, stderr = cli(write(source), *arguments, "--format", "json")
        assert status == 0, stderr
        result = json.loads(stdout)
        keys = ("area", "fmax_mhz", "kernels", "channels", "workloads")
        return remove_columns({key: result[key] for key in keys}), stderr

    return run_source


def remove_columns(value):
    if isinstance(value, dict):
        return {key: remove_columns(item) for key, item in value.items() if key != "column"}
    return list(map(remove_columns, value)) if isinstance(value, list) else value


def format_pragma(spelling, text=""):
    return f'_Pragma("{spelling.replace("clang_", "clang ")} {text}")'


@pytest.mark.parametrize(("category", "spelling"), list_constructs(Support.MODELLED))
def test_modelled_construct_changes_a_result(run, category, spelling):
    baseline = text = ""
    flags = []
    if category is Category.FLAG:
        name = spelling.partition("=")[0]
        source, value, *options = FLAG_CASES[name]
        flags = [f"-{name}{value}"]
    elif category is Category.BUILTIN:
        source, baseline, options, text = *BUILTIN_CASES[spelling], ["--aoc-version 18.1"], spelling
        source = f"{PLAIN_ACCESSES}#define cached_load(p, size) *(p)\n{source}"
    elif "PRAGMA" in category.name:
        source, value, *options = PRAGMA_CASES[spelling]
        text = format_pragma(spelling, value)
    else:
        source, value, *options = ATTRIBUTE_CASES[spelling]
        text = f"__attribute__(({spelling}{value}))"
    actual, stderr = run(source.replace("@", text), *options, *flags)
    assert actual != run(source.replace("@", baseline), *options)[0]
    assert "ignored" not in stderr
    assert "not modelled" not in stderr


@pytest.mark.parametrize(
    ("category", "spelling"), list_constructs(Support.NO_EFFECT, Support.WARNING)
)
def test_other_construct_changes_no_result_and_warns_as_listed(run, category, spelling):
    text, flags = "", []
    if category is Category.FLAG:
        name, equals, _ = spelling.partition("=")
        flags = [f"-{name}{equals and '=1'}"]
    elif "PRAGMA" in category.name:
        text = format_pragma(spelling)
    else:
        text = f"__attribute__(({spelling}{ATTRIBUTE_ARGUMENTS.get(spelling, '')}))"
    actual, stderr = run(kernel(COPY, text), *flags)
    assert actual == run(kernel(COPY))[0]
    (row,) = [row for row in DIALECT[category] if spelling in row.spellings.split()]
    assert ("not modelled" in stderr) if row.support is Support.WARNING else (stderr == "")


def test_manual_has_the_current_table():
    page = (ROOT / "docs" / "dialect.md").read_text(encoding="utf-8")
    assert "| `ivdep` | Modelled |" in page
    assert page == refresh_dialect_tables(page)
