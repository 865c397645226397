"""Fits component costs and fitter constants to measured area, and path delays to measured fmax."""

from collections.abc import Sequence

import numpy as np

from device_models.board import Board, Resources
from device_models.chip import load_family_table
from device_models.loader import load_board
from estimator.area.critical_paths import CriticalPathFeatures
from estimator.area.fitter import ScalarOrArray, estimate_fitted_area
from estimator.area.fmax import estimate_fmax_mhz
from estimator.calibration.dataset import FITTED_METRICS
from estimator.calibration.fit import (
    ParameterKey,
    Vector,
    compute_benchmark_weights,
    fit_parameters,
)
from estimator.calibration.samples import BuildSample
from estimator.calibration.unknowns import OVERHEAD_COMPONENT

FITTER_PREFIXES = ("spilled_", "crowded_", "moved_", "movable_")
FMAX_PREFIXES = ("clock_",)
# The weight of each metric in the joint fit is about the reciprocal of its typical error.
AREA_WEIGHTS = {"alms": 1.0, "registers": 0.3, "ram_blocks": 0.6, "dsps": 0.15}
_LOG_OFFSETS = {"dsps": 20.0}  # added before taking logarithms, since counts can be 0
_INHERITED_CORRELATION = 0.5
_SPEED_GRADE = "speed_grade_delay_factor"


class SampleTable:
    """Samples as NumPy arrays with one element per build, for vectorized model evaluation."""

    def __init__(self, samples: Sequence[BuildSample]) -> None:
        self.weights = compute_benchmark_weights([sample.build.benchmark for sample in samples])
        self.measured = {
            name: np.array([sample.measured.get(name, np.nan) for sample in samples])
            for name in FITTED_METRICS
        }
        self.component_counts = {
            component: np.array([sample.component_counts.get(component, 0.0) for sample in samples])
            for component in sorted(
                {component for sample in samples for component in sample.component_counts}
            )
        }
        self.paths = CriticalPathFeatures(*np.array([sample.paths for sample in samples]).T)
        designs = [sample.build.design for sample in samples]
        self._fmax_limits_mhz = np.array([design.flags.fmax_mhz or np.inf for design in designs])
        boards_by_name = {name: load_board(name) for name in {design.board for design in designs}}
        boards = [boards_by_name[design.board] for design in designs]
        self._overhead = Resources(*np.array([board.overhead for board in boards]).T)
        self.capacity = Resources(*np.array([board.chip.capacity for board in boards]).T)
        self._reserved = Resources(*np.array([board.reserved for board in boards]).T)
        self._speed_grades: ScalarOrArray = np.array(
            [board.get_constant(_SPEED_GRADE) for board in boards]
        )

    def _vectorize_board(self, board: Board) -> Board:
        """Return `board` with the values that differ between boards as per-build arrays."""
        speed_grade = board.constants[_SPEED_GRADE]._replace(value=self._speed_grades)
        return board._replace(
            overhead=self._overhead,
            reserved=self._reserved,
            chip=board.chip._replace(capacity=self.capacity),
            constants={**board.constants, _SPEED_GRADE: speed_grade},
        )

    def list_measured_resources(self) -> list[str]:
        return [name for name in AREA_WEIGHTS if not np.isnan(self.measured[name]).all()]

    def predict_area(self, board: Board) -> Resources:
        return estimate_fitted_area(self.component_counts, self._vectorize_board(board)).area

    def predict_fmax_mhz(self, board: Board, area: Resources) -> Vector:
        unconstrained_mhz = estimate_fmax_mhz(self.paths, area, self._vectorize_board(board))
        return np.asarray(np.minimum(unconstrained_mhz, self._fmax_limits_mhz), dtype=np.float64)

    def predict_metrics(self, board: Board) -> dict[str, Vector]:
        area = self.predict_area(board)
        metrics = {name: np.asarray(values) for name, values in area._asdict().items()}
        return {**metrics, "fmax_mhz": self.predict_fmax_mhz(board, area)}

    def compute_log_errors(self, metric: str, predicted: Vector) -> Vector:
        """Return log(`predicted` / measured) per build, or 0 where `metric` was not measured."""
        offset = _LOG_OFFSETS.get(metric, 0.0)
        ratios: Vector = (predicted + offset) / (self.measured[metric] + offset)
        return np.nan_to_num(np.log(ratios))


def fit_area(table: SampleTable, board: Board, regularization: float) -> dict[ParameterKey, float]:
    measured, keys = table.list_measured_resources(), list_area_parameters(table, board)

    def compute_log_errors(board: Board) -> Vector:
        area = table.predict_area(board)._asdict()
        return np.concatenate([table.compute_log_errors(name, area[name]) for name in measured])

    if not measured:
        return {}
    weights = np.concatenate([table.weights * AREA_WEIGHTS[name] for name in measured])
    correlations = _build_correlation_matrix(keys, board)
    return fit_parameters(
        keys,
        board,
        compute_log_errors,
        weights,
        regularization=regularization,
        correlations=correlations,
    )


def list_area_parameters(table: SampleTable, board: Board) -> list[ParameterKey]:
    measured = table.list_measured_resources()
    costs = [
        ParameterKey(component, resource)
        for component in table.component_counts
        for resource in board.parts[component].fitted
        if resource in measured and getattr(board.parts[component].price, resource)
    ]
    return costs + list_fitted_constants(board, FITTER_PREFIXES)


def list_fmax_parameters(board: Board) -> list[ParameterKey]:
    return list_fitted_constants(board, FMAX_PREFIXES)


def _build_correlation_matrix(keys: Sequence[ParameterKey], board: Board) -> Vector | None:
    """Return the prior correlation matrix of `keys`, or None if `board` inherits no costs.

    Costs inherited from another chip family and its aoc versions have a common bias per resource.
    """
    if "extends" not in load_family_table(board.chip.family):
        return None
    resources = np.array(["" if key.name == OVERHEAD_COMPONENT else key.resource for key in keys])
    is_same_resource = (resources[:, None] == resources) & (resources != "")
    return np.where(np.eye(len(keys)), 1.0, _INHERITED_CORRELATION * is_same_resource)


def fit_fmax(table: SampleTable, board: Board, regularization: float) -> dict[ParameterKey, float]:
    """Return the fitted `clock_*` constants.

    The fit uses the predicted area, because an estimate has no measured area.
    """
    area = table.predict_area(board)

    def compute_log_errors(board: Board) -> Vector:
        return table.compute_log_errors("fmax_mhz", table.predict_fmax_mhz(board, area))

    keys = list_fmax_parameters(board)
    return fit_parameters(
        keys, board, compute_log_errors, table.weights, regularization=regularization
    )


def list_fitted_constants(board: Board, prefixes: tuple[str, ...]) -> list[ParameterKey]:
    constants = board.constants.items()
    return [
        ParameterKey(name)
        for name, constant in constants
        if constant.fitted and name.startswith(prefixes)
    ]
