"""Fits the timing constants to measured run times, each at the measured fmax of its build.

Evaluating a run time costs far more than evaluating an area, so the fit uses a random subset of the
runs, and a model that is linear in the constants' logarithms and is relinearized a few times.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from math import exp
from typing import NamedTuple

import numpy as np

from device_models.board import Board
from estimator.calibration.area import list_fitted_constants
from estimator.calibration.fit import (
    ParameterKey,
    Vector,
    fit_parameters,
    get_parameter,
    replace_parameters,
)
from estimator.calibration.samples import BuildSample
from estimator.timing.cycles.steps import compute_workload_time_ms
from estimator.timing.demand import WorkloadDemand

RUN_TIME_PREFIXES = ("memory_", "pipeline_", "timing_")
_MAX_RUNS = 300  # per benchmark; enough for about 20 constants
_MAX_WORKLOAD_STEPS = 2000  # summed over its runs, as a run may have many launches
_WEIGHT_OFFSET = 5  # a benchmark with this many runs has half the weight of a very large one
_LINEARIZATION_COUNT = 4
# The step in a constant's logarithm, large enough to cross a kink where the bottleneck changes.
_FINITE_DIFFERENCE_STEP = 0.1
_NOISE_SCALE = 0.02
_OUTLIER_THRESHOLD = 0.15  # log errors above this are compressed


class _TimedRun(NamedTuple):
    benchmark: str
    board_name: str
    demand: WorkloadDemand
    fmax_mhz: float
    measured_ms: float


def fit_run_time(
    samples: Sequence[BuildSample],
    board: Board,
    regularization: float,
    other_boards: Mapping[str, Board] = {},
) -> dict[ParameterKey, float]:
    """Return the timing constants of `board` that fit `samples`.

    A build for one of `other_boards` is timed on that board, with each fitted value whose prior it
    shares with `board`. Every other build is timed on `board`.
    """
    runs = _sample_timed_runs(samples)
    if not runs:
        return {}
    keys = list_fitted_constants(board, RUN_TIME_PREFIXES)
    values = priors = {key: get_parameter(key, board) for key in keys}

    def apply_shared_values(other: Board, trial: Board) -> Board:
        shared = [key for key in keys if get_parameter(key, other) == priors[key]]
        return replace_parameters(other, {key: get_parameter(key, trial) for key in shared})

    def compute_log_errors(trial: Board) -> Vector:
        boards = {name: apply_shared_values(other, trial) for name, other in other_boards.items()}
        times_ms = [
            compute_workload_time_ms(run.demand, run.fmax_mhz, boards.get(run.board_name, trial))
            for run in runs
        ]
        return np.log(times_ms) - np.log([run.measured_ms for run in runs])

    sizes = Counter(run.benchmark for run in runs)
    weights = np.array([1 / (sizes[run.benchmark] + _WEIGHT_OFFSET) for run in runs])
    weights /= weights.sum()
    for _ in range(_LINEARIZATION_COUNT):
        linear_model = _compress_outliers(_linearize_errors(compute_log_errors, board, values))
        values = fit_parameters(
            keys,
            board,
            linear_model,
            weights,
            regularization=regularization,
            noise_scale=_NOISE_SCALE,
        )
    return values


def _linearize_errors(
    compute_log_errors: Callable[[Board], Vector],
    board: Board,
    values: Mapping[ParameterKey, float],
) -> Callable[[Board], Vector]:
    board = replace_parameters(board, values)
    errors = compute_log_errors(board)
    perturbed_errors = [
        compute_log_errors(replace_parameters(board, {k: v * exp(_FINITE_DIFFERENCE_STEP)}))
        for k, v in values.items()
    ]
    gradients = (np.array(perturbed_errors) - errors) / _FINITE_DIFFERENCE_STEP
    return lambda other: (
        errors + np.log([get_parameter(k, other) / v for k, v in values.items()]) @ gradients
    )


def _compress_outliers(compute_log_errors: Callable[[Board], Vector]) -> Callable[[Board], Vector]:
    """Return `compute_log_errors` with large errors compressed logarithmically.

    An outlier indicates an unmodelled mechanism, and should not bias the constants.
    """

    def compute_compressed_errors(board: Board) -> Vector:
        errors = compute_log_errors(board)
        return np.copysign(_OUTLIER_THRESHOLD * np.log1p(abs(errors) / _OUTLIER_THRESHOLD), errors)

    return compute_compressed_errors


def _sample_timed_runs(samples: Sequence[BuildSample]) -> list[_TimedRun]:
    """Return a random subset of the timed runs of each benchmark in `samples`.

    A fixed stride through a sweep would alias with its fastest-varying parameters.
    """
    runs_by_benchmark: dict[str, list[_TimedRun]] = {}
    for sample in samples:
        benchmark, fmax_mhz = sample.build.benchmark, sample.measured.get("fmax_mhz")
        for run in sample.runs:
            if run.measured_ms and fmax_mhz:
                timed_run = _TimedRun(
                    benchmark, sample.build.design.board, run.demand, fmax_mhz, run.measured_ms
                )
                runs_by_benchmark.setdefault(benchmark, []).append(timed_run)
    sampled_runs = []
    for runs in runs_by_benchmark.values():
        mean_step_count = sum(len(run.demand.steps) for run in runs) / len(runs)
        run_count = min(_MAX_RUNS, 1 + int(_MAX_WORKLOAD_STEPS / max(1, mean_step_count)))
        sampled_runs += [
            runs[index] for index in np.random.default_rng(0).permutation(len(runs))[:run_count]
        ]
    return sampled_runs
