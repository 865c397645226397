"""Measures how time and memory grow with a tenfold input, without the start-up that masks it."""

import io
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import kernels
from harness import Options, format_ms, format_ratio, print_table
from processes import ResourceUsage, call_in_subprocess, get_process_usage, measure_interleaved

_MAX_RATIO = 12
_MIN_MEASURABLE_MIB = 1
# (title, generator, warm-up size, size). The warm-up's peak memory is subtracted from both sizes,
# so it must be a small fraction of the size: with a fifth, linear growth would measure 12.25.
_INPUTS: tuple[tuple[str, Callable[[int], str], int, int], ...] = (
    ("lines in one kernel", kernels.generate_long_kernel, 4, 400),
    ("kernels in one file", kernels.generate_many_kernels, 1, 20),
    ("unrolled iterations", kernels.generate_unrolled_kernel, 4, 1_000),
    ("nested loops around one statement", kernels.generate_perfect_nest, 4, 6),
    ("nested loops, each with a load and a store", kernels.generate_imperfect_nest, 4, 6),
)


def run_benchmark(options: Options) -> None:
    print_table(
        "Input | CPU time: | Over a tenth: | Memory: | Over a tenth:",
        _measure_inputs(options.work_directory),
    )


def _measure_inputs(directory: Path) -> Iterator[list[str]]:
    for title, generate_source, warm_up_size, size in _INPUTS:
        counts = warm_up_size, size, 10 * size
        paths = [directory / f"growth_{count}.cl" for count in counts]
        for path, count in zip(paths, counts, strict=True):
            path.write_text(generate_source(count), encoding="utf-8")
        tasks = [
            partial(call_in_subprocess, _measure_estimate_usage, paths[0], path)
            for path in paths[1:]
        ]
        small, large = measure_interleaved(tasks, rounds=5)
        yield [
            f"{10 * size:,} {title}",
            format_ms(large.seconds),
            format_ratio(large.seconds / small.seconds, _MAX_RATIO),
            f"{large.peak_mib:.0f} MiB",
            format_ratio(large.peak_mib / small.peak_mib, _MAX_RATIO)
            if small.peak_mib >= _MIN_MEASURABLE_MIB
            else "",
        ]


def _measure_estimate_usage(warm_up_path: Path, path: Path) -> ResourceUsage:
    """Return the usage of estimating `path`, after `warm_up_path` has triggered the imports."""
    from estimator.cli.main import main

    with redirect_stdout(io.StringIO()):
        main([str(warm_up_path)])
        start = get_process_usage()
        if main([str(path)]):
            raise SystemExit(f"'{path}' cannot be estimated")
    return get_process_usage().subtract_baseline(start)
