"""Fits the costs and delays of all chip families together.

A family that inherits a prior shares that parameter with its ancestor, so every chip's builds
support it. A parameter is fitted only if enough applications respond to it.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from device_models.board import Board, Resources
from device_models.chip import get_fitted_path, list_cost_files, load_family_table
from device_models.costs import load_costs
from device_models.loader import load_board
from estimator.area.intervals import MIN_APPLICATION_COUNT
from estimator.calibration.area import (
    AREA_WEIGHTS,
    SampleTable,
    list_area_parameters,
    list_fmax_parameters,
)
from estimator.calibration.dataset import MeasuredBuild
from estimator.calibration.fit import (
    ParameterKey,
    Vector,
    get_parameter,
    minimize_log_errors,
    replace_parameters,
)
from estimator.calibration.samples import BuildSample
from estimator.calibration.unknowns import mark_registers_fitted

_AREA_REGULARIZATION = 0.0005
_FMAX_REGULARIZATION = 0.0005
_WEIGHT_OFFSET = 5  # a series of this many builds has half the weight of a very long one
_MIN_RESPONSE = 0.01  # relative change of a prediction per relative change of the parameter
_RESPONSE_STEP = 0.1


class FamilyParameter(NamedTuple):
    family: str  # the family that defines the prior
    key: ParameterKey


class JointFit(NamedTuple):
    values: dict[FamilyParameter, float]
    application_counts: dict[str, int]  # by component: those with at least 1% of their area in it


class _FamilyBuilds(NamedTuple):
    board: Board  # with the family's priors
    table: SampleTable
    applications: Sequence[str]
    weights: Vector
    owners: Mapping[ParameterKey, FamilyParameter]

    def apply_values(self, values: Mapping[FamilyParameter, float]) -> Board:
        own_values = {key: values[owner] for key, owner in self.owners.items() if owner in values}
        return replace_parameters(self.board, own_values)


# Returns the log errors of one family's builds on a board, with one row per metric.
_ErrorFunction = Callable[[_FamilyBuilds, Board], Vector]


def fit_chip_families(samples: Sequence[BuildSample]) -> JointFit:
    """Return the fit to `samples`, which are distinct bitstreams for any chips."""
    families = _group_by_family(samples)

    def compute_area_errors(family: _FamilyBuilds, board: Board) -> Vector:
        area = family.table.predict_area(board)._asdict()
        return np.array([family.table.compute_log_errors(m, area[m]) for m in AREA_WEIGHTS])

    values = _fit_stage(
        families,
        [list_area_parameters(family.table, family.board) for family in families],
        compute_area_errors,
        list(AREA_WEIGHTS.values()),
        _AREA_REGULARIZATION,
    )
    areas = {id(f): f.table.predict_area(f.apply_values(values)) for f in families}

    def compute_fmax_errors(family: _FamilyBuilds, board: Board) -> Vector:
        fmax_mhz = family.table.predict_fmax_mhz(board, areas[id(family)])
        return np.array([family.table.compute_log_errors("fmax_mhz", fmax_mhz)])

    keys = [list_fmax_parameters(family.board) for family in families]
    values |= _fit_stage(families, keys, compute_fmax_errors, [1.0], _FMAX_REGULARIZATION)
    return JointFit(values, _count_component_applications(families))


def get_series_key(build: MeasuredBuild) -> tuple[str, str, str | None]:
    """Return the key of the builds of one application, board and aoc version."""
    return build.benchmark, build.design.board, build.design.aoc_version


def _group_by_family(samples: Sequence[BuildSample]) -> list[_FamilyBuilds]:
    series_sizes = Counter(get_series_key(sample.build) for sample in samples)
    total_weight = sum(size / (size + _WEIGHT_OFFSET) for size in series_sizes.values())
    samples_by_family = defaultdict(list)
    boards = {name: load_board(name) for name in {s.build.design.board for s in samples}}
    for sample in samples:
        samples_by_family[boards[sample.build.design.board].chip.family].append(sample)
    families = []
    for family, members in sorted(samples_by_family.items()):
        first_board, table = boards[members[0].build.design.board], SampleTable(members)
        board = _apply_priors(first_board, family)
        sizes = np.array([series_sizes[get_series_key(sample.build)] for sample in members])
        keys = list_area_parameters(table, board) + list_fmax_parameters(board)
        lineage = [_apply_priors(board, name) for name in load_family_table(family)["lineage"]]
        families.append(
            _FamilyBuilds(
                board,
                table,
                [sample.build.benchmark for sample in members],
                1 / (sizes + _WEIGHT_OFFSET) / total_weight,
                {key: _find_owner(key, lineage) for key in keys},
            )
        )
    return families


def _apply_priors(board: Board, family: str) -> Board:
    """Return `board` with the costs of `family`, without the result of any earlier fit."""
    fitted_paths = set(map(get_fitted_path, load_family_table(family)["lineage"]))
    parts, constants = load_costs([p for p in list_cost_files(family) if p not in fitted_paths], [])
    chip = board.chip._replace(family=family)
    return board._replace(parts=mark_registers_fitted(parts), constants=constants, chip=chip)


def _find_owner(key: ParameterKey, lineage: Sequence[Board]) -> FamilyParameter:
    """Return `key` in the earliest family of `lineage` from which the last inherits its prior."""
    owner = lineage[-1]
    for ancestor in reversed(lineage):
        is_defined = key.name in (ancestor.parts if key.resource else ancestor.constants)
        if not is_defined or get_parameter(key, ancestor) != get_parameter(key, owner):
            break
        owner = ancestor
    return FamilyParameter(owner.chip.family, key)


def _fit_stage(
    families: Sequence[_FamilyBuilds],
    keys_by_family: Sequence[Sequence[ParameterKey]],
    compute_errors: _ErrorFunction,
    metric_weights: Sequence[float],
    regularization: float,
) -> dict[FamilyParameter, float]:
    priors: dict[FamilyParameter, float] = {}
    applications: dict[FamilyParameter, set[str]] = defaultdict(set)
    for family, keys in zip(families, keys_by_family, strict=True):
        prior_errors = compute_errors(family, family.board)
        for key in keys:
            prior = priors[family.owners[key]] = get_parameter(key, family.board)
            board = replace_parameters(family.board, {key: prior * (1 + _RESPONSE_STEP)})
            responses = abs(compute_errors(family, board) - prior_errors).max(axis=0)
            rows = np.flatnonzero(responses > _MIN_RESPONSE * _RESPONSE_STEP)
            applications[family.owners[key]].update(
                family.applications[row] for row in rows.tolist()
            )
    parameters = [p for p in priors if len(applications[p]) >= MIN_APPLICATION_COUNT]

    def compute_log_errors(vector: Vector) -> Vector:
        values = dict(zip(parameters, vector.tolist(), strict=True))
        return np.concatenate([compute_errors(f, f.apply_values(values)).ravel() for f in families])

    weights = np.concatenate([np.outer(metric_weights, f.weights).ravel() for f in families])
    vector = minimize_log_errors(
        np.array([priors[p] for p in parameters]), compute_log_errors, weights, regularization
    )
    return dict(zip(parameters, vector.tolist(), strict=True))


def _count_component_applications(families: Sequence[_FamilyBuilds]) -> dict[str, int]:
    applications: dict[str, set[str]] = defaultdict(set)
    for board, table, names, _, _ in families:
        for component, counts in table.component_counts.items():
            for resource, cost in zip(Resources._fields, board.parts[component].price, strict=True):
                rows = np.flatnonzero(counts * cost > _MIN_RESPONSE * table.measured[resource])
                applications[component].update(names[row] for row in rows.tolist())
    return {component: len(names) for component, names in sorted(applications.items()) if names}
