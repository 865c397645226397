"""Identifies the bottleneck of a launch, and describes it with a sentence and a source location."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from estimator.bottleneck_kinds import BottleneckKind
from estimator.formatting import format_count
from estimator.results import Bottleneck
from estimator.timing.cycles.pipeline import (
    LaunchCycleModel,
    Limits,
    compute_interleaving_drain_cycles,
)
from estimator.timing.cycles.steps import compute_board_limits, compute_port_limit
from estimator.timing.demand import BlockDemand, LoopDemand, StageDemand, iter_blocks
from frontend.diagnostics import Location

_Description = tuple[str, Location]

_TIE_BREAK_RATIO = 1.02  # a limit must exceed a higher-priority one by this ratio
_MIN_MEMORY_RATIO = 1.1  # an occasional stall does not make a kernel memory-bound


class _LoopLimit(NamedTuple):
    loop: LoopDemand
    issue_cycles: float
    drain_cycles: float  # in which too few entries are interleaved


def compute_limit_cycles(model: LaunchCycleModel) -> Limits:
    """Return the non-zero cycles of each limit in isolation, in order of priority."""
    limits = model.compute_limits() | compute_board_limits(model)
    return {kind: limits[kind] for kind in _DESCRIBERS if limits.get(kind)}


def find_bottleneck(model: LaunchCycleModel, limits: Limits) -> Bottleneck:
    kind: BottleneckKind = "pipeline"
    for candidate, cycles in limits.items():
        ratio = _MIN_MEMORY_RATIO if candidate == "global-memory" else _TIE_BREAK_RATIO
        if cycles > limits.get(kind, 0) * ratio:
            kind = candidate
    return Bottleneck(kind, *_DESCRIBERS[kind](model))


def _describe_pipeline_limit(model: LaunchCycleModel) -> _Description:
    launch, active_units = model.launch, round(model.active_units)
    if not launch.executed_fraction:
        return "The kernel receives no data from its channels.", launch.location
    if launch.is_task and launch.work_items == 1:
        message = "The kernel executes once, so its pipeline latency determines the time."
        return message, launch.location
    items = format_count(launch.simd * active_units, "work-item")
    message = f"The pipeline issues {items} per cycle"
    if active_units < launch.compute_units:
        message += f"; only {active_units} of {launch.compute_units} compute units receive work"
    return f"{message}.", launch.location


def _iter_loop_limits(
    model: LaunchCycleModel, stages: Sequence[StageDemand], drain_count: float | None = None
) -> Iterator[_LoopLimit]:
    """Yield the cycles of each loop in `stages`. They drain `drain_count` times, or after each
    entry if that is None."""
    for loop in stages:
        if not isinstance(loop, LoopDemand):
            continue
        iteration_count = next(iter_blocks(loop.stages)).thread_count
        own_drain_count = loop.entry_count if drain_count is None else drain_count
        is_sequential = model.launch.is_task and (loop.interval is None or loop.is_serial)
        if is_sequential:
            latencies = (model.get_cost(block).latency_cycles for block in iter_blocks(loop.stages))
            yield _LoopLimit(loop, iteration_count * sum(latencies), 0)
        else:
            interval = (loop.interval or 1) / loop.interleaved_count
            drain_cycles = own_drain_count * compute_interleaving_drain_cycles(loop, interval)
            yield _LoopLimit(loop, iteration_count * interval, drain_cycles)
        yield from _iter_loop_limits(model, loop.stages, None if is_sequential else own_drain_count)


def _describe_loop_limit(model: LaunchCycleModel) -> _Description:
    launch = model.launch
    loop, issue_cycles, drain_cycles = max(
        _iter_loop_limits(model, launch.stages), key=lambda one: one.issue_cycles + one.drain_cycles
    )
    subject = f"The loop on line {loop.location.line}"
    if not launch.is_task:
        lanes = format_count(launch.simd * round(model.active_units), "work-item")
        message = f"{subject} issues one iteration per cycle, for {lanes} at a time."
    elif loop.interval is None:
        message = f"{subject} is not pipelined. {loop.cause}"
    elif loop.is_serial:
        message = f"{subject} executes serially across its inner loops. {loop.cause}"
    elif drain_cycles > issue_cycles:
        message = (
            f"{subject} is pipelined with II = {loop.interval}, and too few outer iterations are "
            f"interleaved to use the idle cycles. {loop.cause}"
        )
    elif loop.interval == loop.interleaved_count > 1:
        message = (
            f"{subject} issues one iteration per cycle, by interleaving "
            f"{loop.interleaved_count} outer iterations."
        )
    elif loop.interleaved_count > 1:
        message = (
            f"{subject} is pipelined with II = {loop.interval}, and interleaves only "
            f"{loop.interleaved_count} outer iterations. {loop.cause}"
        )
    elif loop.interval > 1:
        message = f"{subject} is pipelined with II = {loop.interval}. {loop.cause}"
    else:
        message = f"{subject} is pipelined with II = 1, and issues one iteration per cycle."
    return message.strip(), loop.location


def _describe_latency_limit(model: LaunchCycleModel) -> _Description:
    launch = model.launch
    block = max(
        model.blocks, key=lambda one: one.launch_max_count * model.get_cost(one).latency_cycles
    )
    group_count = min(launch.work_groups, launch.group_slots or launch.work_groups)
    item_count = group_count * launch.work_items // launch.work_groups
    reason = f"only {format_count(item_count, 'work-item')} can be in flight"
    if group_count < launch.work_groups and block.launch_max_count < 2 * block.group_max_count:
        reason += f", in {format_count(group_count, 'work-group')}"
    elif block.launch_max_count * launch.work_items > 2 * block.thread_count * launch.simd:
        reason = "a few work-items do most of the work"
    return (
        f"The block at line {block.location.line} has a latency of about "
        f"{model.get_cost(block).latency_cycles:,.0f} cycles, and {reason}.",
        block.location,
    )


def _describe_local_memory_limit(model: LaunchCycleModel) -> _Description:
    block, arbiter = max(
        ((block, arbiter) for block in model.blocks for arbiter in block.arbiters),
        key=lambda pair: pair[0].thread_count * pair[1].busiest_bank_cycles,
    )
    return (
        f"Accesses to `{arbiter.memory}` stall on port contention: "
        f"the block at line {block.location.line} occupies the memory for "
        f"{arbiter.busiest_bank_cycles:.1f} cycles per execution.",
        block.location,
    )


def _describe_global_memory_limit(model: LaunchCycleModel) -> _Description:
    block = max(model.blocks, key=lambda one: one.thread_count * model.get_cost(one).lsu_cycles)
    lsu_cycles = model.get_cost(block).lsu_cycles
    if (
        lsu_cycles > 1
        and block.thread_count * lsu_cycles * model.unit_fraction > model.compute_dram_cycles()
    ):
        return _describe_stalling_lsu(model, block)
    lsu, _ = max(
        (
            pair
            for one in model.blocks
            for pair in zip(one.lsus, model.get_cost(one).requests, strict=True)
        ),
        key=lambda pair: pair[0].counts.requests * pair[1].shared_cycles,
    )
    fetched_bytes = lsu.counts.words * model.parameters.board.memory.word_bytes
    used_fraction = lsu.counts.requests * lsu.layout.request_bytes / fetched_bytes
    access = "store to" if lsu.layout.is_write else "load of"
    efficiency = (
        f", which uses {used_fraction:.0%} of each DRAM word" if used_fraction < 0.9 else ""
    )
    return (
        f"Global memory bandwidth is saturated, mainly by the {access} "
        f"`{lsu.buffer}` on line {lsu.location.line}{efficiency}.",
        lsu.location,
    )


def _describe_stalling_lsu(model: LaunchCycleModel, block: BlockDemand) -> _Description:
    cost = model.get_cost(block)
    lsu, _ = max(
        zip(block.lsus, cost.requests, strict=True),
        key=lambda pair: pair[0].counts.requests / pair[0].copy_count * pair[1].port_cycles,
    )
    reason = "a request spans more than one DRAM word"
    if lsu.layout.is_atomic:
        reason = "atomic operations are serialized"
    elif (
        lsu.layout.shares_cache
        and lsu.counts.spanned_words < cost.lsu_cycles * block.thread_count / 1.5
    ):
        reason = "each constant cache miss waits for DRAM"
    stall_fraction = min(1 - 1 / cost.lsu_cycles, 0.99)  # never rounds to 100%
    return (
        f"The LSU for `{lsu.buffer}` on line {lsu.location.line} stalls "
        f"{stall_fraction:.0%} of cycles, because {reason}.",
        lsu.location,
    )


def _describe_port_limit(model: LaunchCycleModel) -> _Description:
    port = max(model.launch.io_ports, key=lambda one: compute_port_limit(one, model.parameters)[1])
    return f"The I/O channel `{port.name}` saturates its port.", port.location


def _describe_launch_limit(model: LaunchCycleModel) -> _Description:
    overhead_us = model.parameters.launch_overhead_cycles / model.parameters.cycles_per_ms * 1000
    message = f"The launch overhead of {overhead_us:.0f} us exceeds the execution time."
    return message, model.launch.location


_DESCRIBERS: dict[BottleneckKind, Callable[[LaunchCycleModel], _Description]] = {
    "pipeline": _describe_pipeline_limit,
    "loop": _describe_loop_limit,
    "latency": _describe_latency_limit,
    "local-memory": _describe_local_memory_limit,
    "global-memory": _describe_global_memory_limit,
    "channel": _describe_port_limit,
    "host-link": _describe_port_limit,
    "launch": _describe_launch_limit,
}
