"""Prints the best design of each program in docs/explore-clblast.toml, in five precisions."""

import shutil
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from time import process_time

from harness import Options, print_table

import estimator
from estimator.formatting import format_duration, format_number
from estimator.reports.exploration.formatting import format_settings

CONFIGURATION_PATH = Path(__file__).parents[2] / "docs" / "explore-clblast.toml"
PROGRAMS = ("axpy", "gemv", "gemm")
PRECISIONS = (16, 32, 64, 3232, 6464)


def format_best_cells(exploration: estimator.Exploration) -> list[str]:
    if not exploration.best:
        smallest = min(design.figures.chip_share for design in exploration.designs)
        return ["None fits", "", "", f"{smallest:.0%}"]
    candidate, _, speedup = exploration.best
    settings = format_settings(candidate.settings, exploration.knobs)
    time_ms, utilization = candidate.figures.time_ms, candidate.figures.chip_share
    return [settings, format_duration(time_ms), f"{format_number(speedup)}x", f"{utilization:.0%}"]


def explore_programs(config: Path) -> Iterator[list[object]]:
    for program, precision in product(PROGRAMS, PRECISIONS):
        start_time = process_time()
        exploration = estimator.explore(
            config=config, program=program, defines={"PRECISION": precision}, jobs=1
        )
        rejected_count = sum(rejection.points for rejection in exploration.rejections)
        duration = f"{process_time() - start_time:.0f} s"
        yield [program, precision, *format_best_cells(exploration), rejected_count, duration]


def run_benchmark(options: Options) -> None:
    assert options.checkouts
    (options.work_directory / "src").symlink_to(options.checkouts.absolute() / "CLBlast" / "src")
    print_table(
        "Program | Precision: | Best | Time: | Speedup: | Utilization: | Rejected: | Search:",
        explore_programs(Path(shutil.copy(CONFIGURATION_PATH, options.work_directory))),
    )
