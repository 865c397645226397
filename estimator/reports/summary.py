"""The short report: fit, area, fmax, kernel throughput and launch time."""

import re
from textwrap import shorten

from device_models.board import Chip
from estimator.area.intervals import list_straddling_resources
from estimator.formatting import (
    RESOURCE_TITLES,
    compute_percent,
    format_count,
    format_duration,
    format_duration_range,
    format_large_number,
    format_location,
    format_sentence,
)
from estimator.reports.document import FieldList, ReportElement, ReportField, TextStyle
from estimator.reports.findings import sort_findings
from estimator.reports.formulas import elide_minor_terms
from estimator.results import Area, Assumption, Estimate, KernelEstimate, WorkloadEstimate

_MAX_KERNELS = 6
_MAX_ASSUMPTIONS = 4
_MAX_FORMULA_LENGTH = 200  # characters
_NOTATION_NOTES = {
    "trips@": "trips@N is the mean trip count of the loop on line N.",
    "at_most(": "at_most(N) is a loop that may exit before its bound.",
}
_FIT_RESOURCE_NOUNS = {"alms": "logic", "ram_blocks": "RAM blocks", "registers": "registers"}
_FIT_LABELS: dict[str, tuple[str, TextStyle]] = {
    "fits": ("Fits", "good"),
    "tight": ("Tight", "caution"),
    "too-large": ("Too large", "bad"),
    "unknown": ("Unknown", "caution"),
}


def build_summary(estimate: Estimate) -> list[ReportElement]:
    area, utilization = estimate.area, compute_utilization_percent(estimate)
    ram_noun = format_ram_block_noun(estimate.hardware.board.chip)
    fields = [
        build_fit_field(estimate),
        ReportField(
            "Area",
            f"{area.alms:,} ALMs ({utilization.alms}%),"
            f" {format_count(area.ram_blocks, ram_noun)} ({utilization.ram_blocks}%),"
            f" {format_count(area.dsps, 'DSP')} ({utilization.dsps}%)",
        ),
        ReportField("fmax", format_fmax(estimate)),
    ]
    kernels = sorted(estimate.kernels, key=lambda kernel: not estimate.find_first_launch(kernel))
    for kernel in kernels[:_MAX_KERNELS]:
        properties = [
            format_kernel_kind(kernel),
            f"depth {kernel.depth_cycles:,} cycles",
            *format_throughput(kernel),
        ]
        fields.append(ReportField("Kernel", f"{kernel.name}: {', '.join(properties)}"))
        fields += build_simd_failure_fields(estimate, kernel)
        if not estimate.workloads and len(estimate.kernels) == 1:
            fields += build_cycle_fields(kernel)
            fields.append(ReportField("Bottleneck", kernel.throughput.bottleneck.sentence))
    fields += _build_omitted_fields(len(estimate.kernels) - _MAX_KERNELS, "kernel")
    for workload in estimate.workloads:
        fields += [
            ReportField("Time", _format_workload_time(workload)),
            ReportField("Bottleneck", workload.bottleneck.sentence),
        ]
    assumptions = estimate.assumptions
    fields += [
        ReportField("Assumed", format_assumption(entry)) for entry in assumptions[:_MAX_ASSUMPTIONS]
    ]
    fields += _build_omitted_fields(len(assumptions) - _MAX_ASSUMPTIONS, "assumption")
    if rules := dict.fromkeys(finding.rule for finding in sort_findings(estimate)):
        fields.append(ReportField("Findings", f"{', '.join(rules)}; see --report"))
    return [FieldList(fields)]


def compute_utilization_percent(estimate: Estimate) -> Area:
    """Return the utilization of each chip resource, in whole percent."""
    return Area(*map(compute_percent, estimate.area, estimate.capacity))


def format_ram_block_noun(chip: Chip) -> str:
    return f"{chip.ram_type} RAM block"


def build_resource_titles(chip: Chip) -> dict[str, str]:
    return RESOURCE_TITLES | {"ram_blocks": f"{format_ram_block_noun(chip)}s"}


def format_ram_column_title(chip: Chip) -> str:
    return f"{chip.ram_type}s"


def build_fit_field(estimate: Estimate) -> ReportField:
    label, style = _FIT_LABELS[estimate.fit]
    reserved, used = estimate.hardware.board.reserved, estimate.area._asdict()
    available = {
        name: getattr(estimate.capacity, name) - getattr(reserved, name)
        for name in _FIT_RESOURCE_NOUNS
    }
    straddling = list_straddling_resources(estimate.ranges, estimate.hardware.board)
    candidates = straddling if straddling and estimate.fit != "too-large" else available
    limiting_resource = max(candidates, key=lambda name: used[name] / available[name])
    noun = _FIT_RESOURCE_NOUNS[limiting_resource]
    if limiting_resource == "ram_blocks":
        noun = f"{format_ram_block_noun(estimate.hardware.board.chip)}s"
    if getattr(reserved, limiting_resource):
        noun = f"usable {noun}"
    used_percent = compute_percent(used[limiting_resource], available[limiting_resource])
    usage = f"{used_percent}% of the {noun} of {estimate.board}"
    routing_note = ". Routing may fail above 90% utilization" if used_percent >= 90 else ""
    details = {
        "fits": f"uses {usage}",
        "tight": f"uses {usage}{routing_note}",
        "too-large": f"requires {usage}",
        "unknown": f"a component has no known resource cost. The others use {usage}",
    }
    text = f"{label}: {details[estimate.fit]}."
    if limiting_resource in straddling:
        low, high = (
            compute_percent(bound, available[limiting_resource])
            for bound in estimate.ranges[limiting_resource]
        )
        text += f" The 80% range, {low}-{high}%, spans the capacity, so the fit is uncertain."
    if estimate.spilled_dsps:
        text += f" Logic replaces {format_count(estimate.spilled_dsps, 'DSP')} over capacity."
    return ReportField("Fit", text, style)


def format_fmax(estimate: Estimate) -> str:
    low, high = estimate.ranges["fmax_mhz"]
    # A cap from --fmax can make both bounds equal.
    range_text = f" (80% range {low:.0f}-{high:.0f})" if low < high else ""
    return f"{estimate.fmax_mhz:.0f} MHz{range_text}"


def format_kernel_kind(kernel: KernelEstimate) -> str:
    properties = ["NDRange" if kernel.kind == "ndrange" else "single work-item"]
    if kernel.simd > 1:
        properties.append(f"SIMD {kernel.simd}")
    if kernel.compute_units > 1:
        properties.append(format_count(kernel.compute_units, "compute unit"))
    return ", ".join(properties)


def format_throughput(kernel: KernelEstimate) -> list[str]:
    """Return the work-item rate as a one-item list; empty if unknown or not an NDRange kernel."""
    per_second = kernel.throughput.work_items_per_second
    return (
        [f"{format_large_number(per_second)} work-items/s"]
        if per_second and kernel.kind == "ndrange"
        else []
    )


def build_cycle_fields(kernel: KernelEstimate) -> list[ReportField]:
    formula = kernel.throughput.cycles
    if len(formula) > _MAX_FORMULA_LENGTH:
        formula, separator, unit = formula.partition(" per ")
        formula = shorten(elide_minor_terms(formula), _MAX_FORMULA_LENGTH, placeholder=" ...")
        formula += f"{separator}{unit} (highest-degree term; --format json has the full formula)"
    notes = [
        ReportField("", text, "faint")
        for notation, text in _NOTATION_NOTES.items()
        if notation in formula
    ]
    return [ReportField("Cycles", formula), *notes]


def build_simd_failure_fields(estimate: Estimate, kernel: KernelEstimate) -> list[ReportField]:
    return [
        ReportField(
            "",
            format_sentence(
                f"SIMD {kernel_hardware.simd_requested} is not applied: {failure.reason}"
            ),
            "caution",
        )
        for kernel_hardware in estimate.hardware.kernels
        if kernel_hardware.kernel.name == kernel.name and (failure := kernel_hardware.simd_refusal)
    ]


def format_kernel_time(workload: WorkloadEstimate) -> str:
    range_text = format_duration_range(*workload.range_ms)
    return f"{format_duration(workload.time_ms)} (80% range {range_text})"


def format_assumption(entry: Assumption) -> str:
    needs_location = entry.location and f"line {entry.location.line}" not in entry.message
    prefix = f"{format_location(entry.location)}: " if entry.location and needs_location else ""
    # Capitalize only these words: any other first word may be a source identifier.
    message = re.sub(
        "^(the|with) ", lambda match: match[0].capitalize(), format_sentence(entry.message)
    )
    fix_template = "Add `{}` to that line." if entry.option.startswith("//") else "Specify {}."
    return prefix + message + (f" {fix_template.format(entry.option)}" if entry.option else "")


def _format_workload_time(workload: WorkloadEstimate) -> str:
    if not workload.transfer_ms:
        return format_kernel_time(workload)
    end_to_end = format_duration(workload.end_to_end_ms)
    return f"{format_kernel_time(workload)}; {end_to_end} with host transfers"


def _build_omitted_fields(omitted_count: int, noun: str) -> list[ReportField]:
    return [
        ReportField("", f"--report lists {format_count(omitted_count, 'more ' + noun)}", "faint")
    ] * (omitted_count > 0)
