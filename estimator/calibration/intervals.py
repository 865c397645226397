"""Fits each 80% prediction interval to the held-out errors, and measures its coverage."""

from collections.abc import Mapping, Sequence
from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from device_models.board import Board, Resources
from estimator.area.intervals import (
    compute_fixed_amount,
    compute_high_utilization_factor,
    compute_rare_widening,
    find_rare_component_costs,
)
from estimator.calibration.fit import ParameterKey, Vector, compute_benchmark_weights
from estimator.calibration.results import ScoreTable
from estimator.calibration.scores import Prediction, deduplicate_predictions
from estimator.calibration.unknowns import OVERHEAD_COMPONENT

_TARGET_COVERAGE = 0.8
_MIN_ERROR_COUNT = 8
_MIN_BENCHMARK_COUNT = 4  # fewer generalize too poorly to justify narrowing an interval
_HALF_WIDTH_CONSTANTS = {
    "alms": "spread_alms",
    "registers": "spread_registers",
    "ram_blocks": "spread_ram_blocks",
    "fmax_mhz": "spread_fmax_mhz",
    "time_ms": "spread_time",
}
# Candidates for the half-width added at full utilization, as multiples of the base half-width.
_WIDENING_CANDIDATES = (0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0)


class _HeldOutErrors(NamedTuple):
    magnitudes: Vector  # absolute log errors, without the widening for board and components
    high_utilization: Vector
    benchmarks: NDArray[np.str_]

    def select_rows(self, mask: NDArray[np.bool_]) -> "_HeldOutErrors":
        return _HeldOutErrors(
            self.magnitudes[mask], self.high_utilization[mask], self.benchmarks[mask]
        )


class _LogHalfWidth(NamedTuple):
    base: float
    high_utilization: float  # added to `base` at full utilization


def fit_interval_widths(
    held_out: Sequence[Prediction], board: Board, boards: Mapping[str, Board]
) -> dict[ParameterKey, float]:
    """Return the `spread_*` constants that the `held_out` errors change from those of `board`.

    `boards` maps the board name of each build to its board.
    """
    values = {}
    for metric, name in _HALF_WIDTH_CONSTANTS.items():
        prior = _get_prior_half_width(name, board)
        half_width = _fit_half_width(_collect_errors(metric, held_out, boards), prior)
        if half_width != prior:
            values[ParameterKey(name)] = half_width.base
            values |= (
                {ParameterKey(f"{name}_crowded"): half_width.high_utilization}
                if prior.high_utilization
                else {}
            )
    return values


def compute_coverage(
    held_out: Sequence[Prediction], board: Board, boards: Mapping[str, Board]
) -> ScoreTable:
    """Return the percentage of each benchmark's results inside intervals fitted without it."""
    table: ScoreTable = {}
    for metric, name in _HALF_WIDTH_CONSTANTS.items():
        errors = _collect_errors(metric, held_out, boards)
        for benchmark in np.unique(errors.benchmarks).tolist():
            benchmark_errors = errors.select_rows(errors.benchmarks == benchmark)
            half_width = _fit_half_width(
                errors.select_rows(errors.benchmarks != benchmark),
                _get_prior_half_width(name, board),
            )
            is_covered = (
                benchmark_errors.magnitudes
                <= half_width.base + half_width.high_utilization * benchmark_errors.high_utilization
            )
            table.setdefault(benchmark, {})[metric] = 100 * float(is_covered.mean())
    return table


def _get_prior_half_width(name: str, board: Board) -> _LogHalfWidth:
    high_utilization = board.constants.get(f"{name}_crowded")
    return _LogHalfWidth(
        board.get_constant(name), high_utilization.value if high_utilization else 0.0
    )


def _collect_errors(
    metric: str, predictions: Sequence[Prediction], boards: Mapping[str, Board]
) -> _HeldOutErrors:
    if metric == "time_ms":
        rows = [
            (p, time_ms, measured_ms)
            for p in predictions
            for run, time_ms, measured_ms in p.list_timed_runs()
            if not run.demand.has_assumed_trip_counts
        ]
    else:
        rows = [
            (p, p.metrics[metric], p.sample.measured[metric])
            for p in deduplicate_predictions(predictions)
            if metric in p.sample.measured
        ]
    magnitudes, high_utilization = [], []
    for prediction, predicted, measured in rows:
        board = boards[prediction.sample.build.design.board]
        magnitudes.append(_compute_magnitude(metric, prediction, predicted, measured, board))
        high_utilization.append(compute_high_utilization_factor(prediction.metrics["alms"], board))
    benchmarks = np.array([row[0].sample.build.benchmark for row in rows], dtype=np.str_)
    return _HeldOutErrors(np.array(magnitudes), np.array(high_utilization), benchmarks)


def _compute_magnitude(
    metric: str, prediction: Prediction, predicted: float, measured: float, board: Board
) -> float:
    if metric in Resources._fields:
        fixed = compute_fixed_amount(metric, board)
        predicted, measured = max(1, predicted - fixed), max(1, measured - fixed)
    rare_costs = find_rare_component_costs(
        {name: n for name, n in prediction.sample.component_counts.items() if name in board.parts},
        board,
    )
    rare_costs.pop(OVERHEAD_COMPONENT, None)
    widening = compute_rare_widening(metric, predicted, rare_costs, board)
    return max(0, abs(log(predicted / measured)) - widening) / board.interval_widening_factor


def _fit_half_width(errors: _HeldOutErrors, prior: _LogHalfWidth) -> _LogHalfWidth:
    """Return the half-width that reaches the target coverage with the minimum quantile loss."""
    if not len(errors.magnitudes):
        return prior
    weights = compute_benchmark_weights(errors.benchmarks.tolist())
    can_widen = (
        prior.high_utilization and np.count_nonzero(errors.high_utilization) >= _MIN_ERROR_COUNT
    )
    candidates = []
    for widening in (
        _WIDENING_CANDIDATES if can_widen else (prior.high_utilization / (prior.base or 1),)
    ):
        scale = 1 + widening * errors.high_utilization
        base = _compute_weighted_quantile(errors.magnitudes / scale, weights)
        residuals = errors.magnitudes - base * scale
        loss = weights @ np.maximum(
            _TARGET_COVERAGE * residuals, (_TARGET_COVERAGE - 1) * residuals
        )
        candidates.append((float(loss), _LogHalfWidth(base, base * widening)))
    _, best = min(candidates)
    can_narrow = (
        len(errors.magnitudes) >= _MIN_ERROR_COUNT
        and len(set(errors.benchmarks)) >= _MIN_BENCHMARK_COUNT
    )
    return best if can_narrow else _LogHalfWidth(*map(max, best, prior))


def _compute_weighted_quantile(magnitudes: Vector, weights: Vector) -> float:
    order = np.argsort(magnitudes)
    return float(magnitudes[order][np.searchsorted(np.cumsum(weights[order]), _TARGET_COVERAGE)])
