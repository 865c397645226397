"""Measures how `explore` scales, and its time per point relative to clang on the same program.

Each space is swept in order. A point's time is attributed to the most expensive parameter in which
it differs from the previous point. All times are CPU times.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import mean, median
from time import process_time

from designs import CLANG
from harness import Options, format_ms, print_table
from kernels import SAMPLES
from processes import ESTIMATE, measure_command, measure_commands
from spaces import AXPY, GEMM, HELD_OUT_SPACES, TUNING_SPACES, plan_from_arguments, select_spaces

from estimator.exploration.explorer import ExplorationPlan
from estimator.exploration.search.evaluation import evaluate_point

KINDS = ("compute_units", "simd", "work_group_size", "unroll")
SPACES = {
    "vector_add": "{samples}/vector_add.cl --global-size 1048576 --arg n=1048576",
    **{name: TUNING_SPACES[name] for name in ("gemv", "gemm_naive", "matrix_multiply")},
    "syrk": HELD_OUT_SPACES["syrk"],
    "xaxpy": f"{AXPY} --global-size 4194304",
    "xgemm": f"{GEMM} --global-size 256,256 -DMWG=64 -DNWG=64 -DKWG=16 -DMDIMC=16 -DNDIMC=16 "
    "-DMDIMA=16 -DNDIMB=16 -DVWM=4 -DVWN=4 -DSA=1 -DSB=1",
}
MAX_UNROLL_POINTS = 12
RAW_STRING_DELIMITERS = ('R"(', ')"')  # of C++, around each CLBlast source
SCALE_ARGUMENTS = (
    "explore vector_add.cl --jobs 1 --global-size N*256 --arg n=N*256 --work-group-size 256 "
    "--vary simd,compute-units"
)
POINTS_PER_VALUE = 40  # SIMD widths x compute-unit counts


def measure_clang_seconds(exploration_plan: ExplorationPlan, directory: Path) -> float:
    design, joined_path = exploration_plan.template.base, directory / "joined.cl"
    lines = [line for path in design.sources for line in Path(path).read_text().splitlines()]
    joined_path.write_text("\n".join(line for line in lines if line not in RAW_STRING_DELIMITERS))
    defines = [f"-D{name}={text}" for name, text in design.defines.items()]
    (usage,) = measure_commands([[*CLANG, *defines, joined_path]], rounds=9)
    return usage.seconds


def measure_point_seconds(arguments: list[str]) -> tuple[ExplorationPlan, dict[str, list[float]]]:
    """Return the plan and the times per point, by the kind of parameter that changed.

    It sweeps every combination of attributes, then the first few unroll factors.
    """
    seconds = defaultdict(list)
    for vary, max_points in (
        ("work-group-size,simd,compute-units", None),
        ("unroll", MAX_UNROLL_POINTS),
    ):
        exploration_plan = plan_from_arguments([*arguments, "--vary", vary])
        parameters, previous_point = exploration_plan.template.parameters, None
        for point in islice(exploration_plan.space.iterate_points(), max_points):
            start_time = process_time()
            evaluate_point(exploration_plan.template, point, exploration_plan.cache)
            elapsed = process_time() - start_time
            if previous_point:
                kind = next(
                    k.kind
                    for k, a, b in zip(parameters, point, previous_point, strict=True)
                    if a != b
                )
                seconds[kind].append(elapsed)
            previous_point = point
    return exploration_plan, seconds


def measure_spaces(options: Options) -> Iterator[list[str]]:
    for name, arguments in select_spaces(SPACES, options.checkouts):
        exploration_plan, seconds = measure_point_seconds(arguments)
        clang_time = measure_clang_seconds(exploration_plan, options.work_directory)
        sweep_mean = mean(elapsed for kind in KINDS[:3] for elapsed in seconds[kind])
        costs = [sweep_mean, *(median(seconds[kind] or [0]) for kind in KINDS)]
        cells = [f"1/{clang_time / cost:.0f}" if cost else "" for cost in costs]
        yield [name, format_ms(clang_time), *cells]


def measure_scale() -> Iterator[list[str]]:
    """Yield the usage of the whole command as the number of points grows tenfold."""
    searches = [
        *(
            ("exhaustive", n, POINTS_PER_VALUE * n, f"--exhaustive --param N=1..{n}")
            for n in (50, 500)
        ),
        *(("guided", 4096, n, f"--budget {n} --param N=1..4096") for n in (500, 5000)),
        ("guided", 4096**2, 500, "--param N=1..4096 --param M=1..4096 --arg n=N*M"),
    ]
    for method, value_count, point_count, arguments in searches:
        command = [*ESTIMATE, *f"{SCALE_ARGUMENTS} {arguments}".split()]
        seconds, mib = measure_command(command, SAMPLES)
        counts = f"{value_count * POINTS_PER_VALUE:,}", f"{point_count:,}"
        yield [method, *counts, f"{seconds:.1f} s", f"{mib:.0f} MiB"]


def run_benchmark(options: Options) -> None:
    print_table("Search | Combinations: | Evaluated: | CPU time: | Peak memory:", measure_scale())
    titles = " | ".join(f"New {kind}:" for kind in KINDS)
    print_table(
        f"Program | clang: | Mean of an attribute sweep: | {titles}", measure_spaces(options)
    )
