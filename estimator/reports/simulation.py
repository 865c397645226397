"""The report of a simulation, for the terminal, Markdown and the tables of its page."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from estimator.formatting import format_count, format_duration, format_location, format_number
from estimator.reports.document import (
    Column,
    FieldList,
    Paragraph,
    ReportElement,
    ReportField,
    Table,
    Verbatim,
)
from estimator.reports.profile import format_design_line
from estimator.reports.summary import format_assumption
from estimator.simulation.results import (
    AccessCounters,
    ChannelCallCounters,
    ChannelCounters,
    KernelCounters,
    LoopCounters,
    Simulation,
)
from frontend.diagnostics import Location

STATUS_TEXTS = {
    "finished": "Finished",
    "deadlock": "Deadlock",
    "out-of-bounds": "Out-of-bounds access",
    "cycle-limit": "Stopped at the cycle limit",
    "interrupted": "Interrupted",
}

_MAX_ROWS, _MAX_ERRORS = 40, 12

_Row = TypeVar("_Row")


def build_simulation_report(simulation: Simulation) -> list[ReportElement]:
    elements: list[ReportElement] = []
    if simulation.printf_output:
        elements += (
            Paragraph("printf output:", "strong"),
            Verbatim(simulation.printf_output.rstrip("\n")),
        )
    elements.append(FieldList(_build_summary_fields(simulation)))
    for table, row_count in list_tables(simulation, _MAX_ROWS):
        elements.append(table)
        if omitted_count := row_count - len(table.rows):
            note = f"{format_count(omitted_count, 'more row')}; see --format json."
            elements.append(Paragraph(note, "faint"))
    if has_measured_counts(simulation):
        line = format_design_line(simulation.design, Path())
        elements += (
            Paragraph("As a design line, with the measured counts:", "strong"),
            Verbatim(line),
        )
    return elements


def has_measured_counts(simulation: Simulation) -> bool:
    return simulation.design != simulation.given_design


def format_cycles(simulation: Simulation) -> str:
    return f"{format_count(simulation.cycles, 'cycle')} at {format_number(simulation.fmax_mhz)} MHz"


def format_depth_advice(simulation: Simulation) -> str:
    """Return the channels that must be deeper, and what the run then takes, or ""."""
    deeper = {
        channel.name.partition("[")[0]: channel.recommended_depth
        for channel in simulation.channels
        if (channel.recommended_depth or 0) > channel.depth
    }
    if not deeper or simulation.recommended_cycles is None:
        return ""
    changes = " and ".join(f"depth({depth}) on `{name}`" for name, depth in deeper.items())
    return f"With {changes}, the run finishes in {simulation.recommended_cycles:,} cycles."


def select_rows(rows: Sequence[_Row], limit: int, key: Callable[[_Row], float]) -> list[_Row]:
    """Return the `limit` rows with the greatest `key`, in their original order."""
    indices = sorted(range(len(rows)), key=lambda index: -key(rows[index]))[:limit]
    return [rows[index] for index in sorted(indices)]


def list_tables(simulation: Simulation, limit: int) -> list[tuple[Table, int]]:
    """Return each table that has rows, cut to `limit` rows, with its full row count."""
    rows = select_table_rows(simulation, limit)
    has_one_file = len(simulation.estimate.hardware.program.sources) == 1

    def format_line(location: Location) -> str:
        return str(location.line) if has_one_file else format_location(location)

    tables = (
        (_build_kernel_table(rows.kernels), simulation.kernels),
        (_build_loop_table(rows.loops, format_line), simulation.loops),
        (_build_access_table(rows.accesses, format_line), simulation.accesses),
        (_build_call_table(rows.channel_calls, format_line), simulation.channel_calls),
        (_build_channel_table(rows.channels), simulation.channels),
    )
    return [(table, len(all_rows)) for table, all_rows in tables if all_rows]


def select_table_rows(simulation: Simulation, limit: int) -> Simulation:
    """Return `simulation` with at most `limit` rows of each kind: the busiest or most stalled."""
    return simulation._replace(
        kernels=tuple(select_rows(simulation.kernels, limit, lambda row: row.cycles)),
        loops=tuple(select_rows(simulation.loops, limit, lambda row: row.iteration_count)),
        accesses=tuple(select_rows(simulation.accesses, limit, _get_priority)),
        channel_calls=tuple(select_rows(simulation.channel_calls, limit, _get_priority)),
        channels=tuple(select_rows(simulation.channels, limit, lambda row: row.write_stall_pct)),
    )


def format_pct(value: float) -> str:
    return f"{value:.1f}%"


def _get_priority(row: AccessCounters | ChannelCallCounters) -> float:
    return row.stall_pct + row.occupancy_pct / 100


def _build_summary_fields(simulation: Simulation) -> list[ReportField]:
    is_finished = simulation.status == "finished"
    errors = [f"{format_location(e.location)}: {e.message}" for e in simulation.errors]
    if len(errors) > _MAX_ERRORS:
        errors[_MAX_ERRORS:] = [f"{len(errors) - _MAX_ERRORS} more; see --format json."]
    time = f"{format_duration(simulation.time_ms)} on {simulation.estimate.board}"
    fields = [
        ReportField("Status", STATUS_TEXTS[simulation.status], "good" if is_finished else "bad"),
        *(ReportField("", error) for error in errors),
        ReportField("Time" if is_finished else "So far", f"{time}: {format_cycles(simulation)}"),
    ]
    if bottleneck := simulation.bottleneck:
        fields.append(ReportField("Bottleneck", bottleneck.sentence))
    if advice := format_depth_advice(simulation):
        fields.append(ReportField("Fix", advice))
    return fields + [
        ReportField("" if index else "Assumed", format_assumption(assumption))
        for index, assumption in enumerate(simulation.assumptions)
    ]


def _make_columns(*titles: str, text_count: int) -> list[Column]:
    return [Column(title, "text" if n < text_count else "number") for n, title in enumerate(titles)]


def _build_kernel_table(kernels: Sequence[KernelCounters]) -> Table:
    columns = _make_columns("Kernel", "Launches", "Work-items", "Cycles", text_count=1)
    rows = [
        [row.name, f"{row.launch_count:,}", f"{row.work_item_count:,}", f"{row.cycles:,}"]
        for row in kernels
    ]
    return Table("Kernels", columns, rows)


def _build_loop_table(
    loops: Sequence[LoopCounters], format_line: Callable[[Location], str]
) -> Table:
    titles = "Line", "Kernel", "Entries", "Iterations", "Unroll", "II", "Occupancy"
    rows = [
        [
            format_line(row.location),
            row.kernel,
            f"{row.entry_count:,}",
            f"{row.iteration_count:,}",
            str(row.unroll),
            str(row.ii or "-"),
            format_pct(row.occupancy_pct),
        ]
        for row in loops
    ]
    return Table("Loops", _make_columns(*titles, text_count=2), rows)


def _build_access_table(
    accesses: Sequence[AccessCounters], format_line: Callable[[Location], str]
) -> Table:
    titles = "Line", "Access", "Requests", "Stall", "Occupancy", "GB/s", "Efficiency"
    rows = [
        [
            format_line(row.location),
            f"{row.direction} {row.buffer}" + (f" ({row.space})" if row.space != "global" else ""),
            f"{row.request_count:,}",
            format_pct(row.stall_pct),
            format_pct(row.occupancy_pct),
            f"{row.bandwidth_gb_s:.2f}",
            format_pct(row.efficiency_pct) if row.request_count else "-",
        ]
        for row in accesses
    ]
    return Table("Memory accesses", _make_columns(*titles, text_count=2), rows)


def _build_call_table(
    calls: Sequence[ChannelCallCounters], format_line: Callable[[Location], str]
) -> Table:
    titles = "Line", "Call", "Transfers", "Stall", "Occupancy", "GB/s"
    rows = [
        [
            format_line(row.location),
            f"{row.direction} {row.channel}",
            f"{row.transfer_count:,}",
            format_pct(row.stall_pct),
            format_pct(row.occupancy_pct),
            f"{row.bandwidth_gb_s:.2f}",
        ]
        for row in calls
    ]
    return Table("Channel calls", _make_columns(*titles, text_count=2), rows)


def _build_channel_table(channels: Sequence[ChannelCounters]) -> Table:
    titles = "Channel", "Transfers", "Depth", "Max fill", "Recommended", "RAM blocks"
    rows = [
        [
            row.name,
            f"{row.transfer_count:,}",
            f"{row.depth:,}",
            f"{row.max_occupancy:,}",
            "-" if row.recommended_depth is None else f"{row.recommended_depth:,}",
            f"{row.ram_blocks:,}"
            if row.recommended_ram_blocks in (None, row.ram_blocks)
            else f"{row.ram_blocks:,} -> {row.recommended_ram_blocks:,}",
        ]
        for row in channels
    ]
    return Table("Channels", _make_columns(*titles, text_count=1), rows)
