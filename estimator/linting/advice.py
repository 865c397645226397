"""Turns detections into findings with measured fixes, and drops advice that gains nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from device_models.board import Resources
from estimator.editing.editor import SourceEditor
from estimator.linting.trials import Trial, TrialRunner
from estimator.results import Estimate, Finding
from estimator.rules.impact import WARNING_UTILIZATION, Impact, list_utilizations
from estimator.rules.remedies import Remedy
from estimator.rules.rule import Detection, RuleViolation

# Smaller changes are within the model's sensitivity to unrelated edits.
_MIN_SPEEDUP = 1.02
_MIN_SAVED_UTILIZATION = 0.001
_MAX_SLOWDOWN = 1.01

_MAX_SPLIT_GROUP_SIZE = 8  # bounds the estimates for a group that gains nothing as a whole


class Advice(NamedTuple):
    finding: Finding
    remedy: Remedy | None = None
    depends_on_time: bool = False  # its severity or gain does, and so on the launch
    group: str = ""  # of the remedies that were measured together with `remedy`


class _Group(NamedTuple):
    name: str
    size: int
    remedy: Remedy  # with the changes of every member


class Advisor:
    def __init__(self, estimate: Estimate, runner: TrialRunner) -> None:
        self._capacity = estimate.hardware.board.chip.capacity
        self._editor = SourceEditor(estimate.hardware.program)
        self._runner = runner

    def advise(self, detections: Sequence[Detection]) -> Iterator[Advice]:
        proposals = [
            list(propose(self._editor)) if (propose := detection.violation.propose) else []
            for detection in detections
        ]
        members: dict[str, list[Remedy]] = defaultdict(list)
        for detection, remedies in zip(detections, proposals, strict=True):
            for remedy in remedies if detection.rule.merges_remedies else ():
                members[_get_group_name(detection, remedy)].append(remedy)
        groups = {
            name: _Group(name, len(remedies), _merge_remedies(remedies))
            for name, remedies in members.items()
            if len(remedies) > 1
        }
        for detection, remedies in zip(detections, proposals, strict=True):
            options = [(each, groups.get(_get_group_name(detection, each))) for each in remedies]
            advice = self._select_remedy(detection, options)
            is_unfixed = detection.finding.severity != "note" and not (advice and advice.remedy)
            if is_unfixed and any(g and g.size <= _MAX_SPLIT_GROUP_SIZE for _, g in options):
                # Another member may have spoilt the group.
                advice = self._select_remedy(detection, [(each, None) for each in remedies])
            if advice:
                yield advice

    def _select_remedy(
        self, detection: Detection, remedies: Sequence[tuple[Remedy, _Group | None]]
    ) -> Advice | None:
        finding, rule, violation = detection
        trials = [
            (trial, remedy, group)
            for remedy, group in remedies
            if (trial := self._runner.run_trial(group.remedy if group else remedy, finding.kernel))
            and trial.fits
            and (remedy.removes_deadlock or self._is_gain(trial, violation))
        ]
        if not trials:
            if violation.needs_gain or (remedies and not violation.fallback_fix):
                return None
            fix = violation.fallback_fix if remedies else finding.fix
            return Advice(finding._replace(fix=fix), None, violation.impact.costs_time)
        trial, remedy, group = max(trials, key=lambda t: t[0].isolated_speedup / t[0].area_growth)
        gain, fix = trial.gain, remedy.description
        group_name = group.name if group else ""
        if group and (group.remedy.edits, group.remedy.unroll) != (remedy.edits, remedy.unroll):
            fix += f" It is one of {group.size} fixes measured together."
        if remedy.removes_deadlock:
            return Advice(finding._replace(fix=fix), remedy, group=group_name)
        if trial.isolated_speedup > _MIN_SPEEDUP * gain.speedup:
            fix += " Another kernel on its channels then limits the workload."
        impact = Impact(_get_saved_area(trial), 1 - 1 / gain.speedup)
        is_large = "warning" in rule.severities and impact.describe_excess(self._capacity)
        severity = "warning" if violation.needs_gain and is_large else finding.severity
        is_bound_exceeded = impact.time_fraction > violation.impact.time_fraction
        cost = violation.cost if violation.impact.costs_time and is_bound_exceeded else finding.cost
        depends_on_time = violation.impact.costs_time or gain.speedup >= _MIN_SPEEDUP
        return Advice(
            finding._replace(severity=severity, cost=cost, fix=fix, gain=gain),
            remedy,
            depends_on_time,
            group_name,
        )

    def _is_gain(self, trial: Trial, violation: RuleViolation) -> bool:
        """Return whether `trial` is faster by more than it is larger, or smaller and no slower."""
        speedup = trial.gain.speedup
        if not violation.needs_gain and speedup * _MAX_SLOWDOWN >= 1:
            speedup = max(speedup, trial.isolated_speedup)
        if speedup >= max(_MIN_SPEEDUP, trial.area_growth):
            return True
        saved_utilization, _ = max(list_utilizations(_get_saved_area(trial), self._capacity))
        # A finding about time is not resolved by a fix that merely saves a little area.
        min_saving = WARNING_UTILIZATION if violation.impact.costs_time else _MIN_SAVED_UTILIZATION
        is_smaller = trial.area_growth < 1 and saved_utilization >= min_saving
        return is_smaller and speedup * _MAX_SLOWDOWN >= 1


def _get_saved_area(trial: Trial) -> Resources:
    return Resources(alms=trial.gain.alms, ram_blocks=trial.gain.ram_blocks, dsps=trial.gain.dsps)


def _get_group_name(detection: Detection, remedy: Remedy) -> str:
    return f"{detection.rule.name} {detection.finding.kernel} {remedy.applicability} {remedy.group}"


def _merge_remedies(remedies: Sequence[Remedy]) -> Remedy:
    return remedies[0]._replace(
        edits=tuple(dict.fromkeys(edit for remedy in remedies for edit in remedy.edits)),
        unroll=tuple(dict.fromkeys(entry for remedy in remedies for entry in remedy.unroll)),
    )
