"""Compares the CPU time of `simulate` with that of Oclgrind, on four million iterations."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness import Options, format_ratio, print_table
from processes import ESTIMATE, Command, measure_commands

COUNT = 4 << 20
MAX_RATIO = 0.5
SIGNATURE = """kernel void k(global const int *restrict index, global const float *restrict x,
                             global float *restrict y, int n)"""


class Case(NamedTuple):
    title: str
    body: str
    work_items: int = 1
    group_items: int = 1


CASES = (
    Case("NDRange, streaming", "int i = get_global_id(0); y[i] = x[i] * 2 + index[i];", COUNT, 256),
    Case(
        "NDRange, gather with a branch",
        "int i = get_global_id(0); float v = x[index[i]]; if (v > 0.5f) y[i] = v;",
        COUNT,
        256,
    ),
    Case(
        "NDRange, loop with barriers",
        """local float tile[64];
        float sum = 0;
        for (int t = 0; t < 4; t++) {
            tile[get_local_id(0)] = x[t * 64 + get_local_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            #pragma unroll 1
            for (int j = 0; j < 64; j++) sum += tile[j];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        y[get_global_id(0)] = sum;""",
        COUNT // 256,
        64,
    ),
    Case("Single work-item, streaming", "for (int i = 0; i < n; i++) y[i] = x[i] * 2 + index[i];"),
    Case(
        "Single work-item, gather with a branch",
        "for (int i = 0; i < n; i++) { float v = x[index[i]]; if (v > 0.5f) y[i] = v; }",
    ),
    Case(
        "Single work-item, no memory access",
        "uint s = 1; for (int i = 0; i < n; i++) s = s * 1664525 + i; y[0] = s;",
    ),
)


def write_commands(case: Case, directory: Path) -> list[Command]:
    """Return the commands that run `case` in both tools. Oclgrind has no random buffers."""
    source, launch = directory / "case.cl", directory / "case.sim"
    source.write_text(f"{SIGNATURE} {{\n{case.body}\n}}\n", encoding="utf-8")
    sizes = f"{case.work_items} 1 1\n{case.group_items} 1 1"
    buffers = f"<size={4 * COUNT} fill=1>\n" * 3
    launch.write_text(f"{source}\nk\n{sizes}\n{buffers}<size=4 fill={COUNT}>\n", encoding="utf-8")
    options = [
        *("--global-size", str(case.work_items), "--local-size", str(case.group_items)),
        *("--arg", f"n={COUNT}", "--buffer", f"y={COUNT}"),
        *("--buffer", f"index=random:{COUNT}", "--buffer", f"x=random:{COUNT}"),
    ]
    return [
        (*ESTIMATE, "simulate", source, *options),
        ("oclgrind-kernel", "--num-threads", "1", launch),
    ]


def measure_cases(directory: Path) -> Iterator[list[str]]:
    for case in CASES:
        own, other = measure_commands(write_commands(case, directory), rounds=3)
        ratio = format_ratio(own.seconds / other.seconds, MAX_RATIO)
        times = [f"{usage.seconds:.1f} s" for usage in (own, other)]
        yield [case.title, *times, ratio, f"{own.peak_mib:.0f} MiB"]


def run_benchmark(options: Options) -> None:
    print_table(
        "Kernel | `simulate`: | Oclgrind: | Ratio: | Peak memory:",
        measure_cases(options.work_directory),
    )
