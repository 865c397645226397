"""The exploration report: best design, shortlist, Pareto front and search statistics."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from estimator.exploration.results import (
    Candidate,
    CandidateEstimate,
    DesignMetrics,
    Emission,
    Exploration,
    FlagGain,
    Goal,
    ParameterValue,
    get_objective_value,
)
from estimator.exploration.search.objectives import is_real_trade
from estimator.formatting import (
    format_count,
    format_duration,
    format_large_number,
    format_number,
    format_sentence,
)
from estimator.inputs.design import Design
from estimator.inputs.design_lines import format_flag_arguments
from estimator.reports.document import Column, FieldList, Heading, ReportElement, ReportField, Table
from estimator.reports.exploration.formatting import (
    format_choice,
    format_flag,
    format_goal,
    format_host_launch,
    format_settings,
)
from estimator.reports.exploration.rates import compute_peak_gb_s, compute_rates
from estimator.reports.summary import format_assumption, format_kernel_time, format_ram_block_noun
from estimator.results import Estimate
from estimator.rules.banks import format_bank_options

_MAX_FRONT_ROWS = 12
_MIN_RATE = 0.01  # more digits would take the width that the settings need
_MAX_VALUES = 8
_MAX_LINES_PER_LABEL = 6
_TERMINATION_NOTES = {
    "complete": "",
    "budget": " The evaluation budget was reached; increase --budget.",
    "seconds": " The search timed out.",
    "interrupted": " The search was interrupted, so this is the best so far.",
}


def build_exploration_report(exploration: Exploration) -> list[ReportElement]:
    elements: list[ReportElement] = [
        Heading(f"{exploration.id} on {exploration.board}"),
        FieldList(list(_iter_result_fields(exploration))),
    ]
    if exploration.shortlist:
        elements += _build_shortlist_table(exploration)
    if len(front := _select_front_rows(exploration)) > 1:
        elements.append(_build_front_table(exploration, front))
    return [*elements, FieldList(list(_iter_search_fields(exploration)))]


def build_emission_report(emission: Emission) -> list[ReportElement]:
    fields = [
        ReportField("Wrote", f"{new}, to replace {old}" if new != old else str(new))
        for new, old in emission.written.items()
    ] or [ReportField("Wrote", "nothing: the source is already the best design")]
    fields += [
        ReportField("", f"Build it with -I {directory}.") for directory in emission.include_dirs
    ]
    fields += [ReportField("", f"Build it without -D {name}.") for name in emission.stale_macros]
    if moved_lines := emission.moved_lines:
        lines = ", ".join(f"{old} is now {new}" for old, new in moved_lines.items())
        fields.append(ReportField("", f"For --trips and --rate, line {lines}."))
    return [FieldList(fields)]


def _iter_result_fields(exploration: Exploration) -> Iterator[ReportField]:
    yield ReportField("Goal", format_goal(exploration.goal, exploration.board))
    best, baseline = exploration.best, exploration.as_written
    if best is None:
        yield ReportField("Best", "No design meets the goal.", "bad")
        for nearest in exploration.designs[:1]:
            summary = _format_metrics(exploration.goal, nearest.figures)
            yield ReportField("Nearest", f"{_format_candidate(exploration, nearest)}: {summary}")
        return
    metrics, workload = best.candidate.figures, best.estimate.workloads[0]
    yield ReportField("Best", _format_candidate(exploration, best.candidate), "good")
    time_text = format_kernel_time(workload)
    if baseline and baseline.candidate.figures != metrics:
        time_text += f"; as written, {format_duration(baseline.candidate.figures.time_ms)}"
        if baseline.candidate.figures.chip_share > exploration.goal.limit:
            time_text += f", but at {baseline.candidate.figures.chip_share:.0%} utilization"
    yield ReportField("Time", time_text)
    yield ReportField("Throughput", _format_rates(best.estimate))
    if exploration.goal.objective == "latency":
        yield ReportField("Latency", format_duration(metrics.latency_us / 1000))
    area, spilled_dsps = metrics.area, best.estimate.spilled_dsps
    dsps = format_count(area.dsps, "DSP")
    if spilled_dsps:
        dsps += f" and {spilled_dsps:,} more in logic"
    ram_noun = format_ram_block_noun(best.estimate.hardware.board.chip)
    ram_blocks = format_count(area.ram_blocks, ram_noun)
    yield ReportField(
        "Area",
        f"{metrics.chip_share:.0%} utilization: {area.alms:,} ALMs, {ram_blocks},"
        f" {dsps}; fmax {metrics.fmax_mhz:.0f} MHz",
    )
    yield ReportField("Bottleneck", workload.bottleneck.sentence)
    if exploration.best_design:
        yield from _iter_build_requirements(exploration, best, exploration.best_design)


def _iter_build_requirements(
    exploration: Exploration, best: CandidateEstimate, design: Design
) -> Iterator[ReportField]:
    """Yield the aoc flags and host launch sizes that `best` requires beyond its source."""
    base_flags = exploration.recipe.base.flags
    if design.flags != base_flags:
        flags = " ".join(format_flag_arguments(design.flags))
        is_exact = design.flags._replace(interleaving=base_flags.interleaving) == base_flags
        text = f"With {flags}" + ("." if is_exact else ", which changes rounding.")
        yield ReportField("Build", text, "caution")
    if design.flags.interleaving != base_flags.interleaving:
        options = format_bank_options(exploration.recipe.banks)
        yield ReportField("Host", f"Create the buffers in these banks: {options}.")
    baseline = exploration.as_written
    baseline_sizes = (
        {kernel.name: kernel.work_group_size for kernel in baseline.estimate.kernels}
        if baseline
        else {}
    )
    launches = {launch.kernel: launch for launch in design.workloads[0].launches}
    for kernel in best.estimate.kernels:
        size, launch = kernel.work_group_size, launches.get(kernel.name)
        if (
            launch
            and size
            and (size != baseline_sizes.get(kernel.name) or exploration.recipe.settings)
        ):
            yield ReportField("Host", format_host_launch(launch, size))


def _build_shortlist_table(exploration: Exploration) -> list[ReportElement]:
    rows = [(str(rank), proposal) for rank, proposal in enumerate(exploration.shortlist, 1)]
    shortlist_metrics = [proposal.candidate.figures for proposal in exploration.shortlist]
    if exploration.as_written and exploration.as_written.candidate.figures not in shortlist_metrics:
        rows.append(("", exploration.as_written))
    has_floats = any(compute_rates(proposal.estimate).gflop_s for _, proposal in rows)
    cells = [
        [
            rank,
            _format_candidate(exploration, candidate) if rank else "as written",
            *_format_metric_cells(exploration, candidate.figures),
            *_format_rate_cells(estimate, has_floats),
            estimate.workloads[0].bottleneck.kind,
        ]
        for rank, (candidate, estimate, _) in rows
    ]
    columns = [
        Column("#", "number"),
        Column("Settings"),
        *_build_metric_columns(exploration),
        Column("GFLOP/s" if has_floats else "GOP/s", "number"),
        Column("GB/s", "number"),
        Column("Bottleneck"),
    ]
    shortlist_length = len(exploration.shortlist)
    return [Table("Shortlist", columns, cells[:shortlist_length], cells[shortlist_length:])]


def _format_rates(estimate: Estimate) -> str:
    rates, peak_gb_s = compute_rates(estimate), compute_peak_gb_s(estimate)
    arithmetic = (
        f"{format_number(rates.gflop_s or rates.gop_s)} {'GFLOP/s' if rates.gflop_s else 'GOP/s'}"
    )
    return f"{arithmetic}; {format_number(rates.gb_s)} of {format_number(peak_gb_s)} GB/s"


def _format_rate_cells(estimate: Estimate, has_floats: bool) -> list[str]:
    rates = compute_rates(estimate)
    values = rates.gflop_s if has_floats else rates.gop_s, rates.gb_s
    return [f"<{_MIN_RATE}" if 0 < rate < _MIN_RATE else format_number(rate) for rate in values]


def _select_front_rows(exploration: Exploration) -> list[Candidate]:
    """Return the best design and the real trades on the front, omitting each that ties with the
    previous row."""
    front: list[Candidate] = []
    tie_ratio, as_written = 1 + exploration.goal.near_tie, exploration.as_written
    for candidate in exploration.front:
        best, figures = exploration.designs[0], candidate.figures
        is_faster = not front or figures.time_ms * tie_ratio < front[-1].figures.time_ms
        rivals = [best.figures, *([as_written.candidate.figures] if as_written else [])]
        is_trade = all(figures == rival or is_real_trade(figures, rival) for rival in rivals)
        if candidate == best or (is_faster and is_trade):
            front.append(candidate)
    if len(front) > _MAX_FRONT_ROWS:
        step = (len(front) - 1) / (_MAX_FRONT_ROWS - 1)
        front = [front[round(index * step)] for index in range(_MAX_FRONT_ROWS)]
    return front


def _build_front_table(exploration: Exploration, front: Sequence[Candidate]) -> Table:
    full_front = exploration.front
    title = "Pareto front of time against area"
    if len(front) < len(full_front):
        title += f" ({len(front)} of {len(full_front)})"
    rows = [
        [
            _format_candidate(exploration, candidate),
            *_format_metric_cells(exploration, candidate.figures),
        ]
        for candidate in front
    ]
    return Table(title, [Column("Settings"), *_build_metric_columns(exploration)], rows)


def _build_metric_columns(exploration: Exploration) -> list[Column]:
    titles = ["Time", *["Speedup"] * bool(exploration.as_written)]
    titles += ["Latency"] * (exploration.goal.objective == "latency")
    return [Column(title, "number") for title in (*titles, "Util.", "fmax")]


def _format_metric_cells(exploration: Exploration, metrics: DesignMetrics) -> list[str]:
    cells = [format_duration(metrics.time_ms)]
    if baseline := exploration.as_written:
        cells.append(f"{format_number(baseline.candidate.figures.time_ms / metrics.time_ms)}x")
    if exploration.goal.objective == "latency":
        cells.append(format_duration(metrics.latency_us / 1000))
    return [*cells, f"{metrics.chip_share:.0%}", f"{metrics.fmax_mhz:.0f}"]


def _iter_search_fields(exploration: Exploration) -> Iterator[ReportField]:
    yield ReportField("Search", _format_search_statistics(exploration))
    parameter_lines = [
        f"{parameter.name}: {_format_values(parameter.values)}" for parameter in exploration.knobs
    ]
    yield from _iter_truncated_fields(
        "Parameters", parameter_lines or ["None can be varied."], len(parameter_lines) + 1
    )
    fixed_lines = [
        f"{', '.join(parameter.name for parameter in group)}: {format_sentence(reason)}"
        for reason, group in groupby(exploration.held, key=lambda parameter: parameter.reason)
    ]
    yield from _iter_truncated_fields("Fixed", fixed_lines)
    rejected = []
    for reason, points, example in exploration.rejections:
        settings = format_settings(example, exploration.knobs)
        rejected.append(f"{format_count(points, 'point')}, such as {settings}: {reason}")
    yield from _iter_truncated_fields("Rejected", rejected)
    yield from _iter_truncated_fields("Rounding", _format_rounding_gains(exploration))
    yield from _iter_truncated_fields("Banks", _format_bank_gain(exploration))
    assumptions = exploration.best.estimate.assumptions if exploration.best else ()
    yield from _iter_truncated_fields("Assumed", list(map(format_assumption, assumptions)))
    yield from (ReportField("Note", note, "caution") for note in exploration.notes)


def _format_search_statistics(exploration: Exploration) -> str:
    statistics = exploration.effort
    space = (
        "too many points to count"
        if statistics.points is None
        else format_count(statistics.points, "point")
    )
    if statistics.points != statistics.combinations:
        space += f" ({statistics.combinations:,} before constraints)"
    evaluated = (
        "All" if statistics.evaluated == statistics.points else f"{statistics.evaluated:,} of"
    )
    method = f", guided from seed {statistics.seed}" if statistics.method == "guided" else ""
    pruned = f" {statistics.pruned:,} more were pruned as too large." if statistics.pruned else ""
    seconds, termination = format_number(statistics.seconds), _TERMINATION_NOTES[statistics.ended]
    return f"{evaluated} {space}{method}, in {seconds} s.{pruned}{termination}"


def _format_rounding_gains(exploration: Exploration) -> list[str]:
    if not exploration.rounding:
        return []
    best, goal = exploration.shortlist[0].candidate.figures, exploration.goal
    tie_ratio = 1 + goal.near_tie
    lines = [
        _format_flag_gain(exploration, gain)
        for gain in exploration.rounding
        if get_objective_value(goal, gain.figures) * tie_ratio < get_objective_value(goal, best)
        or gain.figures.chip_share * tie_ratio < best.chip_share
    ]
    if not lines:
        flags = " and ".join(map(format_flag, exploration.rounding[-1].flags))
        return [f"{flags} gave no improvement."]
    return [*lines, "These flags change results; --vary-rounding searches them."]


def _format_bank_gain(exploration: Exploration) -> list[str]:
    gain, goal = exploration.banking, exploration.goal
    if gain is None:
        return []
    best_value = get_objective_value(goal, exploration.shortlist[0].candidate.figures)
    if get_objective_value(goal, gain.figures) * (1 + goal.near_tie) >= best_value:
        return ["--no-interleaving default gave no improvement."]
    return [
        _format_flag_gain(exploration, gain),
        f"The host must use {format_bank_options(exploration.recipe.banks)}; "
        "--vary all,banks searches it.",
    ]


def _format_flag_gain(exploration: Exploration, gain: FlagGain) -> str:
    best, metrics = exploration.shortlist[0].candidate, gain.figures
    flags = " ".join(map(format_flag, gain.flags))
    if changed := {
        name: value for name, value in gain.settings.items() if value != best.settings[name]
    }:
        flags += f" with {format_settings(changed)}"
    speed = f"{best.figures.time_ms / metrics.time_ms:.2f}x as fast as the best"
    if exploration.goal.objective == "latency":
        speed = f"a latency of {format_duration(metrics.latency_us / 1000)}"
    return f"{flags}: {speed}, at {metrics.chip_share:.0%} utilization."


def _iter_truncated_fields(
    label: str, lines: Sequence[str], max_lines: int = _MAX_LINES_PER_LABEL
) -> Iterator[ReportField]:
    for index, line in enumerate(lines[:max_lines]):
        yield ReportField("" if index else label, line)
    if len(lines) > max_lines:
        yield ReportField("", f"--format json lists {len(lines) - max_lines} more.", "faint")


def _format_values(values: Sequence[ParameterValue]) -> str:
    texts = list(map(format_choice, values))
    if len(texts) > _MAX_VALUES:
        texts[_MAX_VALUES - 2 : -1] = ["..."]
    return ", ".join(texts)


def _format_candidate(exploration: Exploration, candidate: Candidate) -> str:
    return format_settings(candidate.settings, exploration.knobs)


def _format_metrics(goal: Goal, metrics: DesignMetrics) -> str:
    rate = (
        f", {format_large_number(metrics.work_items_per_second)} work-items/s"
        if goal.min_rate
        else ""
    )
    return f"{format_duration(metrics.time_ms)} at {metrics.chip_share:.0%} utilization{rate}."
