"""Refits the shipped run-time constants to the timed builds of the training data.

    python benchmarks/accuracy/refit_run_time.py TRAINING.jsonl... --root KERNELS

Each run is timed at its measured fmax, so the fit is independent of the area and fmax models. It
rewrites the run-time constants in the `fitted.toml` of Stratix V, which all families inherit.
"""

from collections.abc import Sequence
from pathlib import Path

from data_sets import create_parser, sample_groups
from fitted_files import BASE_BOARD, BASE_FAMILY, write_fitted_values

from device_models.board import Board
from device_models.chip import get_fitted_path, list_cost_files
from device_models.costs import load_costs
from device_models.loader import load_board
from estimator.calibration.area import list_fitted_constants
from estimator.calibration.dataset import MeasuredBuild, read_builds
from estimator.calibration.fit import get_parameter, replace_parameters
from estimator.calibration.run_time import RUN_TIME_PREFIXES, fit_run_time
from estimator.calibration.samples import BuildSample, create_samples
from estimator.inputs.settings import Settings

MAX_BENCHMARK_BUILDS = 60
# The mean log error that a change of one constant by a factor of e must save.
REGULARIZATION = 0.002


def sample_timed_builds(builds: Sequence[MeasuredBuild]) -> list[MeasuredBuild]:
    timed = (build for build in builds if any(build.measured_ms) and "fmax_mhz" in build.measured)
    return sample_groups(timed, lambda build: build.benchmark, MAX_BENCHMARK_BUILDS)


def drop_assumed_runs(sample: BuildSample) -> BuildSample:
    runs = tuple(run for run in sample.runs if not run.demand.has_assumed_trip_counts)
    return sample._replace(runs=runs)


def load_board_with_priors(name: str) -> Board:
    """Return the board `name` with the priors of the run-time constants that it inherits."""
    paths = [path for path in list_cost_files(BASE_FAMILY) if path != get_fitted_path(BASE_FAMILY)]
    _, priors = load_costs(paths, [])
    base, board = load_board(BASE_BOARD), load_board(name)
    keys = list_fitted_constants(base, RUN_TIME_PREFIXES)
    inherited = [key for key in keys if get_parameter(key, board) == get_parameter(key, base)]
    return replace_parameters(board, {key: priors[key.name].value for key in inherited})


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("training", nargs="+", type=Path, help="design lines with measurements")
    options = parser.parse_args()
    builds = sample_timed_builds(read_builds(options.training, options.root, Settings()))
    samples = list(map(drop_assumed_runs, create_samples(builds, options.jobs)))
    base = load_board_with_priors(BASE_BOARD)
    boards = {name: load_board_with_priors(name) for name in {one.design.board for one in builds}}
    values = fit_run_time(samples, base, REGULARIZATION, boards)
    write_fitted_values(BASE_FAMILY, values, RUN_TIME_PREFIXES)
    print(f"{'Constant':28} {'Prior':>7} {'Fitted':>7}   ({len(builds):,} builds)")
    for key, value in values.items():
        print(f"{key.name:28} {get_parameter(key, base):7.3g} {value:7.3g}")


if __name__ == "__main__":
    main()
