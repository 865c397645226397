"""Compares `lint` on a directory of kernels with clang-tidy's `altera-*` checks."""

from designs import OPENCL
from harness import Options, format_ms, print_table
from kernels import write_kernel_directory
from processes import ESTIMATE, measure_command, measure_commands

_CLANG_TIDY = ("clang-tidy", "--quiet", "--checks=-*,altera-*")
_KERNEL_COUNT = 200


def run_benchmark(options: Options) -> None:
    directory = options.work_directory / "kernels"
    paths = write_kernel_directory(directory, _KERNEL_COUNT)
    lint, single_run = measure_commands(
        [
            [*ESTIMATE, "lint", directory, "--jobs", "1", "--fail-on", "never"],
            [*_CLANG_TIDY, *paths, "--", *OPENCL],
        ],
        rounds=3,
    )
    per_file = [measure_command([*_CLANG_TIDY, path, "--", *OPENCL]) for path in paths]
    seconds = {
        "`lint`": lint.seconds,
        "clang-tidy on each file": sum(usage.seconds for usage in per_file),
        "One clang-tidy for all files": single_run.seconds,
    }
    print_table(
        f"{_KERNEL_COUNT} kernels | CPU time:",
        ((name, format_ms(total)) for name, total in seconds.items()),
    )
