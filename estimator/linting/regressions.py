"""Compares a program with its baseline, and decides which of the changes fail.

A slowdown fails. Any other metric may get worse in exchange for a larger gain in speed, unless it
is guarded. If another version of the model saved the baseline, only changes that a refit cannot
explain fail.
"""

from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from estimator.changes.matching import compare_snapshots
from estimator.changes.metrics import METRIC_DEFINITIONS, compute_area_growth
from estimator.changes.records import Record, RecordKind, RecordPair, Snapshot
from estimator.linting.assumed_launches import compute_work_ratio
from estimator.linting.baseline import BaselineProgram
from estimator.linting.fingerprints import make_entry
from estimator.linting.metrics import TIME_METRICS, format_metric_title
from estimator.linting.policy import LintPolicy
from estimator.linting.results import (
    ChangeStatus,
    LintedProgram,
    LintEntry,
    LintMetric,
    MetricChange,
)
from estimator.results import Area, Finding
from estimator.rules.impact import WARNING_UTILIZATION
from frontend.diagnostics import SourceWarning

MAX_MODEL_RATIO = 2  # by which a metric of unchanged source is taken to vary between versions

_RECORD_KINDS: dict[str, RecordKind] = {
    "ii": "loop",
    "time_ms": "workload",
    "assumed_time_ms": "kernel",
    "work_items_per_second": "kernel",
}


class BaselineDiff(NamedTuple):
    new: Sequence[LintEntry]  # includes regressions
    known: Sequence[LintEntry] = ()
    fixed: Sequence[LintEntry] = ()
    changes: Sequence[MetricChange] = ()
    warnings: Sequence[SourceWarning] = ()


def compare_with_baseline(
    program: LintedProgram, entries: Sequence[LintEntry], saved: BaselineProgram, policy: LintPolicy
) -> BaselineDiff:
    """Classify `entries` as new or known relative to `saved`, and find fixes and metric changes.

    A finding whose severity has increased is new, unless the model has changed.
    """
    pairs = compare_snapshots(
        _build_snapshot(saved.program, saved.entries), _build_snapshot(program, entries)
    )
    is_same_model = program.model == saved.program.model
    is_unedited = not is_same_model and program.input_digest == saved.program.input_digest
    new, known, fixed = [], [], []
    for pair in (pair for pair in pairs if pair.record.kind == "finding"):
        entry: LintEntry = pair.record.origin
        is_worse = is_same_model and any(change.is_regression() for change in pair.changes)
        if pair.status == "removed":
            fixed += [entry] * policy.is_rule_enabled(entry.finding.rule)
        elif pair.status == "added" or is_worse:
            rule = entry.finding.rule
            is_due_to_upgrade = rule != "budget" and (is_unedited or rule not in saved.rules)
            new.append(entry._replace(fails=entry.fails and not is_due_to_upgrade))
        else:
            known.append(entry)
    comparisons, warnings = _pair_metrics(pairs, saved.program, program)
    gate = _Gate(comparisons, program, policy, is_same_model, is_unedited)
    changes = [
        MetricChange(program.id, metric, before, gate.classify_change(metric, before))
        for metric, before in comparisons
        if metric.value != before
    ]
    new += [_make_regression_entry(c, policy, is_same_model) for c in changes if c.regressed]
    return BaselineDiff(new, known, fixed, changes, warnings)


def _build_snapshot(program: LintedProgram, entries: Sequence[LintEntry]) -> Snapshot:
    """Return one record for each finding, and for each subject of the program's metrics."""
    subjects: dict[tuple[RecordKind, str], dict[str, LintMetric]] = {}
    for metric in program.metrics:
        key = _RECORD_KINDS.get(metric.name, "design"), metric.subject
        subjects.setdefault(key, {})[metric.name] = metric
    records = [
        Record(*key, {name: metric.value for name, metric in metrics.items()}, origin=metrics)
        for key, metrics in subjects.items()
    ]
    records += [
        Record("finding", entry.fingerprint, {"severity": entry.finding.severity}, origin=entry)
        for entry in entries
    ]
    return Snapshot(tuple(records))


def _pair_metrics(
    pairs: Sequence[RecordPair], saved: LintedProgram, program: LintedProgram
) -> tuple[list[tuple[LintMetric, float]], list[SourceWarning]]:
    """Return each metric with its baseline value, and a warning for each that has none."""
    comparisons, warnings = [], []
    for metric, before in _iterate_metric_pairs(pairs):
        scale = 1.0
        if metric.name == "assumed_time_ms":
            scale = compute_work_ratio(
                saved.find_assumed_launch(before.subject),
                program.find_assumed_launch(metric.subject),
            )
        if scale:
            comparisons.append((metric, before.value * scale))
        else:
            message = (
                f"the throughput of {metric.subject} is not compared with the baseline, because "
                "its assumed launch has changed; give a launch to compare it"
            )
            warnings.append(SourceWarning(metric.location, message))
    return comparisons, warnings


def _iterate_metric_pairs(pairs: Sequence[RecordPair]) -> Iterator[tuple[LintMetric, LintMetric]]:
    for before, after in pairs:
        if before and after and after.kind != "finding":
            for name, metric in after.origin.items():
                if name in before.origin:
                    yield metric, before.origin[name]


class _Gate:
    def __init__(
        self,
        comparisons: Sequence[tuple[LintMetric, float]],
        program: LintedProgram,
        policy: LintPolicy,
        is_same_model: bool,
        is_unedited: bool,
    ) -> None:
        self._policy, self._capacity = policy, program.capacity
        self._is_same_model, self._is_unedited = is_same_model, is_unedited
        has_times = any(metric.name in TIME_METRICS for metric, _ in comparisons)
        self._speed_metrics = TIME_METRICS if has_times else ("work_items_per_second",)
        self._speedup = max(
            (
                1 / _compute_degradation_ratio(metric, before)
                for metric, before in comparisons
                if metric.name in self._speed_metrics and metric.value and before
            ),
            default=1.0,
        )
        self._area_growth = compute_area_growth(
            {metric.name: before for metric, before in comparisons},
            {metric.name: metric.value for metric, _ in comparisons},
            program.capacity,
        )

    def classify_change(self, metric: LintMetric, before: float) -> ChangeStatus:
        degradation = METRIC_DEFINITIONS[metric.name].compute_degradation(metric.value, before)
        tolerance = self._policy.tolerance_percent / 100
        if degradation <= before * tolerance:
            return "improved" if degradation < 0 else "tolerated"
        if not self._is_same_model and self._may_be_model_change(metric, before):
            return "other model"
        is_guarded = metric.name in (*self._speed_metrics, *self._policy.guarded)
        is_paid_for = self._speedup > max(1 + tolerance, self._area_growth)
        return "traded for speed" if is_paid_for and not is_guarded else "regression"

    def _may_be_model_change(self, metric: LintMetric, before: float) -> bool:
        if self._is_unedited or _compute_degradation_ratio(metric, before) <= MAX_MODEL_RATIO:
            return True
        capacity = getattr(self._capacity, metric.name) if metric.name in Area._fields else 0
        return abs(metric.value - before) < WARNING_UTILIZATION * capacity


def _compute_degradation_ratio(metric: LintMetric, before: float) -> float:
    worse, better = metric.value, before
    if METRIC_DEFINITIONS[metric.name].higher_is_better:
        worse, better = better, worse
    return worse / better if better else inf


def _make_regression_entry(
    change: MetricChange, policy: LintPolicy, is_same_model: bool
) -> LintEntry:
    metric = change.metric
    definition = METRIC_DEFINITIONS[metric.name]
    before, after = definition.format_value(change.before), definition.format_value(metric.value)
    difference = definition.format_value(abs(metric.value - change.before))
    tolerance = f"the tolerance is {policy.tolerance_percent:g}%"
    if not is_same_model:
        tolerance = f"another version saved it, so the tolerance is a factor of {MAX_MODEL_RATIO}"
    finding = Finding(
        "regression",
        "error",
        metric.location,
        f"{format_metric_title(metric)}: {after} (baseline: {before}).",
        cost=f"{difference} worse than the baseline; {tolerance}.",
        fix="Revert the change, or accept it with `--save-baseline`.",
    )
    return make_entry(finding, "", change.program, True, f"{metric.name} {metric.subject}")
