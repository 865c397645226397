"""Estimates the sides of a diff that are programs."""

from collections.abc import Sequence
from typing import Any

from estimator.builds.extraction import ExtractedSources
from estimator.changes.results import DiffSide
from estimator.estimation.cache import CompilationCache
from estimator.estimation.designs import build_configured_design
from estimator.estimation.pipeline import estimate_design
from estimator.inputs.configuration import ConfiguredProgram
from estimator.inputs.design import Launch, WhatIf
from estimator.inputs.project import find_external_files
from estimator.reports import commands
from estimator.reports.json_result import to_json
from estimator.results import Estimate


def estimate_program(program: ConfiguredProgram, cache: CompilationCache) -> Estimate:
    return estimate_design(build_configured_design(program, cache), cache)


def create_estimate_side(estimate: Estimate, label: str, extracted: ExtractedSources) -> DiffSide:
    def apply_labels(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: apply_labels(child) for key, child in value.items()}
        if isinstance(value, list):
            return [*map(apply_labels, value)]
        return extracted.apply_labels(value) if isinstance(value, str) else value

    sources = estimate.hardware.program.sources
    external_files = find_external_files(
        sources, estimate.design.sources, estimate.design.include_dirs
    )
    result = to_json(estimate)
    return DiffSide(
        label,
        "estimate",
        apply_labels(result) if any(map(extracted.is_extracted, sources)) else result,
        {
            extracted.apply_labels(file): text
            for file, text in sources.items()
            if file not in external_files or extracted.is_project_file(file)
        },
        tuple(map(extracted.apply_labels, _list_options(estimate))),
    )


def _list_options(estimate: Estimate) -> Sequence[str]:
    design = estimate.design
    options = [*commands.list_macro_options(design), *commands.list_flags(design)[1:]]
    records: list[tuple[str, Launch | WhatIf]] = [*design.what_if.items()]
    for workload in design.workloads:
        records += ((launch.kernel, launch) for launch in workload.launches)
    for kernel, record in records:
        options += commands.list_kernel_options(record, kernel if len(estimate.kernels) > 1 else "")
    return options
