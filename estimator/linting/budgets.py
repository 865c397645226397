"""Budgets: limits on a program's metrics. One that rests on an assumption never passes silently."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from estimator.changes.metrics import METRIC_DEFINITIONS
from estimator.formatting import format_list
from estimator.inputs.errors import InputError
from estimator.inputs.values import InputField, parse_number_or_string
from estimator.linting.assumed_launches import format_assumptions
from estimator.linting.metrics import format_metric_title, format_workload_subject
from estimator.linting.results import LintMetric
from estimator.results import Area, Assumption, Estimate, Finding, Severity

BUDGET_NAMES = tuple(name for name in METRIC_DEFINITIONS if name != "assumed_time_ms")

# These can change a time by any factor. The others, such as a buffer's bank, only adjust it.
_UNBOUNDED_ASSUMPTIONS = ("global-size", "argument", "trip-count", "branch-rate", "work-limit")


class Budget(NamedTuple):
    limit: float
    in_percent: bool = False  # `limit` is a percentage of the chip's capacity


def read_budgets(table: InputField) -> dict[str, Budget]:
    budgets = {}
    for name, value in table.as_table(BUDGET_NAMES).items():
        in_percent = name in Area._fields and str(value.data).endswith("%")
        budgets[name] = Budget(
            (strip_percent_sign(value) if in_percent else value).as_float(), in_percent
        )
    return budgets


def strip_percent_sign(value: InputField) -> InputField:
    if not isinstance(value.data, str):
        return value
    return value.replace_data(parse_number_or_string(value.data.removesuffix("%")))


def check_budgets(
    estimate: Estimate, metrics: tuple[LintMetric, ...], budgets: Mapping[str, Budget]
) -> Iterator[tuple[LintMetric, Finding]]:
    """Yield an error for each violated budget, and a warning or note for each unproven one."""
    for metric in (metric for metric in metrics if metric.name in budgets):
        definition, (limit, in_percent) = METRIC_DEFINITIONS[metric.name], budgets[metric.name]
        percent_suffix = f" ({limit:g}% of the chip)" if in_percent else ""
        limit *= getattr(estimate.capacity, metric.name) / 100 if in_percent else 1
        message = (
            f"{format_metric_title(metric)}: {definition.format_value(metric.value)}; "
            f"the budget is {definition.format_value(limit)}{percent_suffix}."
        )
        assumptions = _list_assumptions(estimate, metric)
        assumed = f"The estimate assumes that {format_assumptions(assumptions)}."
        if (excess := definition.compute_degradation(metric.value, limit)) > 0:
            direction = "below the minimum" if definition.higher_is_better else "above the maximum"
            cost = f"{definition.format_value(excess)} {direction}."
            cost += f" {assumed}" * bool(assumptions)
            fix = "Run `aoc-estimate FILE --report` for a breakdown."
            yield metric, Finding("budget", "error", metric.location, message, "", cost, fix)
        elif assumptions:
            is_unproven = any(a.kind in (*_UNBOUNDED_ASSUMPTIONS, "resources") for a in assumptions)
            severity: Severity = "warning" if is_unproven else "note"
            message += " It is met only on assumed values."
            options = format_list(
                f"`{a.option}`" if a.option.startswith("-") else a.option
                for a in assumptions
                if a.option
            )
            fix = f"Give the real values with {options}." if options else ""
            yield metric, Finding("budget", severity, metric.location, message, "", assumed, fix)
    if "work_items_per_second" in budgets:
        yield from _report_unknown_rates(estimate)


def _list_assumptions(estimate: Estimate, metric: LintMetric) -> list[Assumption]:
    if metric.name in Area._fields:
        return [assumption for assumption in estimate.assumptions if assumption.kind == "resources"]
    return [
        assumption
        for workload in estimate.workloads
        if metric[:2] == ("time_ms", format_workload_subject(workload))
        for assumption in workload.assumptions
    ]


def _report_unknown_rates(estimate: Estimate) -> Iterator[tuple[LintMetric, Finding]]:
    for kernel in estimate.kernels:
        if kernel.kind == "ndrange" and not kernel.throughput.work_items_per_second:
            metric = LintMetric("work_items_per_second", kernel.name, 0, kernel.location)
            message = f"{format_metric_title(metric)} is unknown, so its budget is not checked."
            cost = "A trip count depends on the launch or on data."
            fix = "Give a launch and a `time_ms` budget instead."
            yield metric, Finding("budget", "note", kernel.location, message, "", cost, fix)


def check_time_budget_has_launch(
    estimate: Estimate, budgets: Mapping[str, Budget]
) -> InputError | None:
    """Return an `InputError` if `budgets` has `time_ms` but `estimate` has no workload, else None.

    A budget that cannot be checked must not pass.
    """
    if "time_ms" not in budgets or estimate.workloads:
        return None
    message = "budget 'time_ms' requires a launch, such as --global-size N or --kernel NAME"
    return InputError(message, estimate.kernels[0].location).with_keywords(
        {"--global-size N": "global_size=", "--kernel NAME": "kernel="}
    )
