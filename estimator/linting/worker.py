"""Linting of one program. This runs in a worker process, so results are picklable records."""

import os
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from device_models.device import Device, load_device
from estimator.area.intervals import compute_chip_utilization
from estimator.estimation.cache import CompilationCache
from estimator.estimation.designs import build_configured_design
from estimator.estimation.pipeline import Metrics, build_estimate, estimate_metrics
from estimator.inputs.design import Design
from estimator.inputs.errors import INPUT_ERRORS, format_internal_error
from estimator.inputs.line_keys import split_line_key
from estimator.inputs.settings import LINE_KEYED_SETTINGS, read_settings
from estimator.linting.advice import Advice, Advisor
from estimator.linting.assumed_launches import choose_assumed_launches, describe_timing_assumptions
from estimator.linting.budgets import check_budgets, check_time_budget_has_launch
from estimator.linting.channel_depths import simulate_depths
from estimator.linting.discovery import (
    LintJob,
    add_multi_file_hint,
    find_missing_header_directory,
    is_fragment,
)
from estimator.linting.external_files import ExternalFiles
from estimator.linting.fingerprints import (
    SourceLines,
    compute_digest,
    compute_input_digest,
    compute_model_digest,
    make_entry,
)
from estimator.linting.metrics import collect_metrics
from estimator.linting.results import AssumedLaunch, LintedProgram, LintEntry, SourceFix
from estimator.linting.suppression import Suppressions
from estimator.linting.trials import TrialRunner
from estimator.results import Estimate
from estimator.rules.catalogue import (
    collect_gpu_findings,
    detect_violations,
    get_all_rules,
    index_design,
)
from estimator.rules.remedies import Remedy
from frontend.diagnostics import Location, SourceError, SourceWarning
from frontend.lowering.unit import NoKernelError
from frontend.recursion_limit import raise_recursion_limit


class LintJobResult(NamedTuple):
    """The result of one job. If `program` and `error` are both None, the file was skipped."""

    program: LintedProgram | None = None
    entries: tuple[LintEntry, ...] = ()
    error: Exception | None = None
    warnings: tuple[SourceWarning, ...] = ()
    unmodelled_flags: tuple[str, ...] = ()
    included: tuple[str, ...] = ()  # the files that its sources include
    argument_names: frozenset[str] = frozenset()  # of all its kernels
    digests: Mapping[str, str] = {}  # of the text of each of its files, by real path
    last_keyed_line: int = 0  # the last line that a setting refers to by number
    utilization: float = 0.0


def lint_job(job: LintJob, cache: CompilationCache) -> LintJobResult:
    source = job.configured.sources[-1]
    if job.unsaved_sources:
        cache = cache.with_unsaved_sources(job.unsaved_sources)
    try:
        return (
            _lint_discovered_file(job, source, cache)
            if job.is_discovered
            else _lint_program(job, cache)
        )
    except SourceError as error:
        is_single_file = len(job.configured.sources) == 1 and job.line is None
        error = ExternalFiles(job).redact_error(error)
        return LintJobResult(error=add_multi_file_hint(error) if is_single_file else error)
    except INPUT_ERRORS as error:
        return LintJobResult(error=error)
    except Exception as exception:  # an internal error must not abort the other jobs
        return LintJobResult(
            error=SourceError(Location(str(source), 1), format_internal_error(exception))
        )


def _lint_discovered_file(job: LintJob, source: Path, cache: CompilationCache) -> LintJobResult:
    try:
        return _lint_program(job, cache)
    except NoKernelError:
        return LintJobResult()
    except SourceError as error:
        settings = job.configured.settings
        directory = find_missing_header_directory(error, source.parent)
        if directory and directory not in settings.include_dirs:
            settings = settings._replace(include_dirs=(*settings.include_dirs, directory))
            retry = job._replace(configured=job.configured._replace(settings=settings))
            result = _lint_discovered_file(retry, source, cache)
            message = f"assuming -I {directory}, which contains the included file"
            include_warning = SourceWarning(error.location, message)
            warnings = (include_warning,) if result.program else ()
            return result._replace(warnings=(*warnings, *result.warnings))
        if is_fragment(source, error):
            return LintJobResult()
        raise


@raise_recursion_limit()
def _lint_program(job: LintJob, cache: CompilationCache) -> LintJobResult:
    policy, design = job.policy, _build_design(job, cache)
    metrics, device = estimate_metrics(design, cache), _load_target_device(policy.target)
    estimate = build_estimate(metrics, findings=False)
    program, board = estimate.hardware.program, estimate.hardware.board
    lines, suppressions = SourceLines(program.sources), Suppressions(program)
    external, last_keyed_line = ExternalFiles(job), _find_last_keyed_line(job, design)
    assumed = {} if device else choose_assumed_launches(estimate, job.saved_launches)
    entries = []
    for finding, remedy, depends_on_time, group in (
        _advise_for_gpu(job, estimate, suppressions, device)
        if device
        else _advise_for_fpga(job, estimate, suppressions, metrics, assumed, cache)
    ):
        fails = policy.is_failing_severity(finding.severity)
        entry = make_entry(finding, lines.get_line(finding.location), job.id, fails)
        assumptions = describe_timing_assumptions(estimate, finding, assumed)
        fix = remedy and _to_source_fix(remedy, group, external, last_keyed_line)
        entries.append(entry._replace(fix=fix, assumptions=assumptions * depends_on_time))
    figures = () if device else collect_metrics(estimate, lines, assumed, external.is_external)
    for metric, finding in check_budgets(estimate, figures, {} if device else policy.budgets):
        fails = finding.severity == "error" or policy.is_failing_severity(finding.severity)
        subject = f"{metric.name} {metric.subject}"
        entries.append(
            make_entry(finding, lines.get_line(finding.location), job.id, fails, subject)
        )
    top_level_sources = {str(source) for source in design.sources}
    return LintJobResult(
        program=LintedProgram(
            id=job.id,
            kernels=tuple(kernel.name for kernel in estimate.kernels),
            metrics=figures,
            assumptions=() if device else estimate.assumptions,
            assumed_launches=tuple(assumed.values()),
            capacity=estimate.capacity,
            model=compute_model_digest(cache.compile_design(design).board),
            input_digest=compute_input_digest(design, program),
        ),
        entries=tuple(map(external.redact_entry, entries)),
        error=None if device else check_time_budget_has_launch(estimate, policy.budgets),
        warnings=tuple(map(external.redact_warning, (*program.warnings, *suppressions.warnings))),
        unmodelled_flags=design.flags.unmodelled,
        included=tuple(file for file in program.sources if file not in top_level_sources),
        argument_names=frozenset(p.name for kernel in program.kernels for p in kernel.parameters),
        digests={os.path.realpath(f): compute_digest(text) for f, text in program.sources.items()},
        last_keyed_line=last_keyed_line,
        utilization=compute_chip_utilization(estimate.area, board),
    )


def _advise_for_gpu(
    job: LintJob, estimate: Estimate, suppressions: Suppressions, device: Device
) -> Iterator[Advice]:
    for finding in collect_gpu_findings(estimate, device):
        if job.policy.is_rule_enabled(finding.rule) and not suppressions.is_suppressed(finding):
            yield Advice(finding)


def _advise_for_fpga(
    job: LintJob,
    estimate: Estimate,
    suppressions: Suppressions,
    metrics: Metrics,
    assumed: Mapping[str, AssumedLaunch],
    cache: CompilationCache,
) -> Iterator[Advice]:
    rules = (rule for name, rule in get_all_rules().items() if job.policy.is_rule_enabled(name))
    design = index_design(estimate, metrics.netlist.fifos)._replace(
        simulate_depths=partial(simulate_depths, estimate, cache)
    )
    detections = [
        detection
        for detection in detect_violations(design, rules)
        if not suppressions.is_suppressed(detection.finding)
    ]
    runner = TrialRunner(metrics, cache.compile_design(metrics.design), assumed)
    return Advisor(estimate, runner).advise(detections)


def _to_source_fix(
    remedy: Remedy, group: str, external: ExternalFiles, last_keyed_line: int
) -> SourceFix | None:
    files = {edit.file for edit in remedy.edits}
    if remedy.applicability == "manual" or not all(map(external.is_editable, files)):
        return None
    edits = tuple(edit.keep_lines_up_to(last_keyed_line) for edit in remedy.edits)
    return SourceFix(edits, remedy.applicability == "safe", group)


def _find_last_keyed_line(job: LintJob, design: Design) -> int:
    settings = job.configured.settings.kernel_settings
    keys = [setting.key for setting in settings if setting.name in LINE_KEYED_SETTINGS]
    keys += [key for what_if in design.what_if.values() for key, _ in what_if.unroll]
    for launch in (launch for workload in design.workloads for launch in workload.launches):
        keys += [*launch.trip_counts, *launch.branch_rates]
    return max((split_line_key(key)[1] for key in keys), default=0)


def _build_design(job: LintJob, cache: CompilationCache) -> Design:
    """Return the design for `job`.

    The caller's settings override those of a design line, and a launch replaces the line's
    workloads.
    """
    if job.line is None:
        return build_configured_design(job.configured, cache)
    line_design = job.line.parse_design()
    line_settings = read_settings(job.line.parse_json().as_table(), job.line.root)
    design = build_configured_design(
        job.configured._replace(settings=job.configured.settings.merge_over(line_settings)), cache
    )
    what_if = dict(line_design.what_if)
    for kernel, requested in design.what_if.items():
        overrides = {field: value for field, value in requested._asdict().items() if value}
        what_if[kernel] = what_if.get(kernel, requested)._replace(**overrides)
    return design._replace(what_if=what_if, workloads=design.workloads or line_design.workloads)


def _load_target_device(target: str) -> Device | None:
    """Return the GPU device for `target`, or None for "fpga".

    Thresholds that a user's device file omits default to those of the Adreno 640.
    """
    if target == "fpga":
        return None
    adreno = load_device("adreno_640")
    if target == "adreno":
        return adreno
    return adreno._replace(lint={**adreno.lint, **load_device(target).lint})
