"""Compares the whole process on small kernels with importing the libraries of a C tool."""

import sys

from harness import Options, format_ms, format_ratio, print_table
from kernels import SAMPLES
from processes import ESTIMATE, measure_commands

_BASELINE = "import pycparser, rich.console, rich.table"
_MAX_RATIO = 2
_COMMAND_LINES = (
    "vector_add.cl",
    "vector_add.cl --report",
    "matrix_multiply.cl --report",
    "channel_pipeline.cl --report",
    "gemv.cl --report --global-size 4096 --arg columns=4096",
)


def run_benchmark(options: Options) -> None:
    commands = [[*ESTIMATE, *line.split()] for line in _COMMAND_LINES]
    baseline, *usages = measure_commands(
        [[sys.executable, "-c", _BASELINE], *commands], rounds=21, directory=SAMPLES
    )
    names = (f"python -c '{_BASELINE}'", *_COMMAND_LINES)
    print_table(
        "Process | CPU time: | Ratio:",
        (
            (f"`{name}`", format_ms(seconds), format_ratio(seconds / baseline.seconds, _MAX_RATIO))
            for name, (seconds, _) in zip(names, (baseline, *usages), strict=True)
        ),
    )
