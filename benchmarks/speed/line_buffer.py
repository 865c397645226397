"""Compares `explore` on a line buffer, whose unrolled points are huge, with one estimate."""

from harness import Options, format_ms, format_ratio, print_table
from kernels import SAMPLES
from processes import ESTIMATE, measure_commands

_MAX_RATIO = 40
_DESIGN = "stencil.cl --arg pixels=16777216"
_SEARCH = "--param WIDTH=1024..6144+1024 --vary all --vary-rounding --budget 40 --jobs 1"


def run_benchmark(options: Options) -> None:
    command_lines = _DESIGN, f"explore {_DESIGN} {_SEARCH}"
    commands = [[*ESTIMATE, *line.split()] for line in command_lines]
    usages = measure_commands(commands, rounds=3, directory=SAMPLES)
    print_table(
        "Process | CPU time: | Ratio: | Memory:",
        (
            (
                f"`{line}`",
                format_ms(seconds),
                format_ratio(seconds / usages[0].seconds, _MAX_RATIO),
                f"{peak_mib:.0f} MiB",
            )
            for line, (seconds, peak_mib) in zip(command_lines, usages, strict=True)
        ),
    )
