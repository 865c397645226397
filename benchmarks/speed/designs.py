"""Times each design of one `batch` run, and clang on the same design."""

import gc
import io
import json
import os
from collections.abc import Mapping
from contextlib import redirect_stdout, suppress
from itertools import pairwise
from pathlib import Path
from statistics import median
from subprocess import CalledProcessError
from time import process_time
from typing import Any, NamedTuple

from harness import Options, format_ms, format_ratio, print_table
from kernels import SAMPLES, generate_macro_designs
from processes import Command, call_in_subprocess, measure_command, measure_commands

# By default clang declares built-ins from an internal table, which is much faster than opencl-c.h.
OPENCL = ("-x", "cl", "-cl-std=CL1.2", "-w")
CLANG = ("clang", "-O2", "-emit-llvm", "-c", *OPENCL, "-o", os.devnull)

_ROUNDS = 3
_MAX_CLANG_SECONDS = 3  # it takes minutes to optimise some unrolled kernels
_MAX_MEDIAN_RATIO, _MAX_RATIO = 0.5, 3


class DesignTiming(NamedTuple):
    seconds: float
    clang_seconds: float | None  # None if clang fails to compile the design in time


def run_benchmark(options: Options) -> None:
    samples_path, empty_path = (options.work_directory / n for n in ("samples.jsonl", "empty.cl"))
    samples_path.write_text("".join(f"{json.dumps(one)}\n" for one in generate_macro_designs()))
    empty_path.touch()
    roots = {samples_path: SAMPLES} | {
        path: options.checkouts or path.parent for path in options.design_paths
    }
    print_table(
        "Designs | Count: | Estimate: | clang: | Median ratio: | Worst ratio:",
        (_build_row(path.stem, time_designs(path, root)) for path, root in roots.items()),
    )
    (usage,) = measure_commands([[*CLANG, empty_path]], rounds=21)
    print(f"clang takes {format_ms(usage.seconds)} for an empty file.\n")


def _build_row(name: str, timings: list[DesignTiming]) -> list[object]:
    """Return the medians of the designs that clang compiles, or of all if there is none."""
    compared = [(own, clang) for own, clang in timings if clang]
    if not compared:
        return [name, len(timings), format_ms(median(own for own, _ in timings)), "", "", ""]
    ratios = [own / clang for own, clang in compared]
    return [
        name,
        len(compared),
        *(format_ms(median(column)) for column in zip(*compared, strict=True)),
        format_ratio(median(ratios), _MAX_MEDIAN_RATIO),
        format_ratio(max(ratios), _MAX_RATIO),
    ]


def time_designs(path: Path, root: Path) -> list[DesignTiming]:
    designs = [json.loads(line) for line in path.read_text().splitlines()]
    estimator_rounds, clang_rounds = [], []
    for _ in range(_ROUNDS):
        estimator_rounds.append(call_in_subprocess(_measure_batch_seconds, path, root))
        clang_rounds.append([_measure_clang_seconds(design, root) for design in designs])
    return [
        DesignTiming(
            median(estimator_times),
            None if None in clang_times else median(filter(None, clang_times)),
        )
        for estimator_times, clang_times in zip(
            zip(*estimator_rounds, strict=True), zip(*clang_rounds, strict=True), strict=True
        )
    ]


def build_clang_command(design: Mapping[str, Any], root: Path) -> Command:
    *earlier, last = (root / source for source in design["sources"])
    return [
        *CLANG,
        *(f"-D{name}={value}" for name, value in design.get("defines", {}).items()),
        *(f"-I{root / directory}" for directory in design.get("include_dirs", ())),
        *(f"--include={source}" for source in earlier),
        last,
    ]


def _measure_clang_seconds(design: Mapping[str, Any], root: Path) -> float | None:
    with suppress(CalledProcessError):
        return measure_command(build_clang_command(design, root), None, _MAX_CLANG_SECONDS).seconds
    return None


class _LineTimer(io.TextIOBase):
    """Records the CPU time at which each output line ends, without garbage collection."""

    def __init__(self) -> None:
        self.times = [process_time()]
        self.collection_seconds = 0.0

    def write(self, text: str) -> int:
        self.times += [process_time() - self.collection_seconds] * text.count("\n")
        return len(text)

    def record_collection(self, phase: str, _info: object) -> None:
        self.collection_seconds += process_time() if phase == "stop" else -process_time()


def _measure_batch_seconds(path: Path, root: Path) -> list[float]:
    """Return the CPU seconds of each design in `path`.

    A garbage collection frees many designs, so its time is divided among all in proportion.
    """
    from estimator.cli.main import main

    with redirect_stdout(io.StringIO()):  # triggers the imports; each `batch` has its own cache
        main(["batch", str(SAMPLES / "designs.jsonl"), "--jobs", "1"])
    timer = _LineTimer()
    gc.callbacks.append(timer.record_collection)
    with redirect_stdout(timer):
        if main(["batch", str(path), "--root", str(root), "--jobs", "1"]):
            raise SystemExit(f"{path} contains a design that cannot be estimated")
    scale = 1 + timer.collection_seconds / (timer.times[-1] - timer.times[0])
    return [(end - start) * scale for start, end in pairwise(timer.times)]
