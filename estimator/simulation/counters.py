"""Converts the engine's counters to the metrics of the vendor's profiler."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np

from estimator.area.shared import count_channel_ram_blocks
from estimator.formatting import format_buffer_names
from estimator.hardware.channels import Fifo as HardwareFifo
from estimator.hardware.model import Lsu
from estimator.simulation.compute_units import UnitModel
from estimator.simulation.engine.state import Fifo, Port, Timeline
from estimator.simulation.results import (
    AccessCounters,
    ChannelCallCounters,
    ChannelCounters,
    KernelCounters,
    LoopCounters,
    Series,
)
from estimator.simulation.run import HostRun


def count_kernels(run: HostRun) -> tuple[KernelCounters, ...]:
    counters = []
    for name, units in run.device.units.items():
        hardware, activity = units[0].hardware, run.activities[name]
        bin_cycles = max(_get_bin_cycles(unit.unit.activity, run.cycles) for unit in units)
        weights = np.sum([_rebin(u.unit.activity, bin_cycles, run.cycles)[0] for u in units], 0)
        counters.append(
            KernelCounters(
                name,
                hardware.kernel.location,
                hardware.kind,
                len(units),
                activity.launch_count,
                ceil(activity.cycles),
                sum(unit.blocks[hardware.blocks[0]].item_count for unit in units),
                tuple(activity.spans),
                Series(bin_cycles, tuple((weights / (bin_cycles * len(units))).tolist())),
            )
        )
    return tuple(counters)


def count_loops(run: HostRun) -> tuple[LoopCounters, ...]:
    counters = []
    for name, units in run.device.units.items():
        copies = defaultdict(list)
        for pipeline in units[0].hardware.loops:
            copies[pipeline.loop.source.location].append(pipeline)
        for location, pipelines in copies.items():
            states = [unit.loops[pipeline.loop] for unit in units for pipeline in pipelines]
            initiation = pipelines[0].initiation
            thread_count = sum(state.header.thread_count for state in states)
            counters.append(
                LoopCounters(
                    name,
                    location,
                    sum(state.entry_count for state in states),
                    sum(state.iteration_count for state in states),
                    pipelines[0].loop.unroll,
                    initiation.interval if initiation else None,
                    _compute_pct(thread_count, run.activities[name].cycles * len(states)),
                )
            )
    return tuple(counters)


def count_accesses(run: HostRun, fmax_mhz: float) -> tuple[AccessCounters, ...]:
    memory, counters = run.device.memory, []
    traffic, word_bytes = memory.sum_traffic(), run.device.image.hardware.board.memory.word_bytes
    # A replay that stops early has made fewer requests than were traced.
    words_per_request = traffic.words / np.maximum(1, traffic.requests)
    for name, units in run.device.units.items():
        cycles = run.activities[name].cycles
        rows: dict[tuple[Any, ...], list[tuple[Lsu, Port, float]]] = defaultdict(list)
        for unit in units:
            for lsu, port, stall_cycles in attribute_stalls(unit):
                access = lsu.first_access
                key = access.location[:2], access.buffers, access.op, _describe_lsu(lsu)
                rows[key].append((lsu, port, stall_cycles))
        for row in rows.values():
            lsu, access = row[0][0], row[0][0].first_access
            requests = sum(port.request_count for _, port, _ in row)
            used_bytes = sum(port.request_count * one.used_bytes for one, port, _ in row)
            indices = [port.index for _, port, _ in row if port.index >= 0]
            words = sum(p.request_count * words_per_request[p.index] for _, p, _ in row if indices)
            moved_bytes = float(words * word_bytes) if indices else used_bytes
            has_cache = indices and memory.layouts[indices[0]].cache_bytes
            spanned_words = traffic.spanned_words[indices].sum()
            counters.append(
                AccessCounters(
                    name,
                    access.location,
                    format_buffer_names(access.buffers).replace("`", ""),
                    access.op,  # type: ignore[arg-type]
                    access.space,
                    _describe_lsu(lsu),
                    len(row),
                    requests,
                    _compute_pct(sum(stall for _, _, stall in row), cycles * len(units)),
                    _compute_pct(requests, cycles * len(row)),
                    _compute_gb_s(moved_bytes, cycles, fmax_mhz),
                    _compute_pct(used_bytes, moved_bytes) if moved_bytes else 100.0,
                    float(traffic.words[indices].sum() / max(1, traffic.bursts[indices].sum()))
                    if indices
                    else None,
                    _compute_pct(spanned_words - traffic.words[indices].sum(), spanned_words)
                    if has_cache
                    else None,
                )
            )
    return tuple(sorted(counters, key=lambda row: row.location))


def attribute_stalls(unit: UnitModel) -> list[tuple[Lsu, Port, float]]:
    """Return each port of `unit` with its stall cycles.

    The engine charges a stall to whichever request finds a shared resource full. Here the LSUs of
    a block that use one resource share its stalls, in proportion to their use of it.
    """
    attributed = []
    for block in unit.hardware.blocks:
        users: dict[object, list[tuple[Lsu, Port]]] = defaultdict(list)
        for lsu in block.lsus:
            resource = lsu.first_access.buffers if lsu.kind == "on-chip" else None
            users[resource] += [(lsu, port) for port in unit.ports.get(lsu, ())]
        for ports in users.values():
            loads = [port.request_count * port.shared_cycles for _, port in ports]
            rate = sum(port.shared_stall_cycles for _, port in ports) / (sum(loads) or 1)
            attributed += [
                (lsu, port, port.port_stall_cycles + load * rate)
                for (lsu, port), load in zip(ports, loads, strict=True)
            ]
    return attributed


def count_channel_calls(run: HostRun, fmax_mhz: float) -> tuple[ChannelCallCounters, ...]:
    counters = []
    for name, units in run.device.units.items():
        cycles, rows = run.activities[name].cycles, defaultdict(list)
        for node in units[0].calls:
            rows[node.location[:2], node.detail.channel, node.op].append(node)
        for (_, channel, op), nodes in rows.items():
            calls = [unit.calls[node] for unit in units for node in nodes]
            transfer_count = sum(call.transfer_count for call in calls)
            counters.append(
                ChannelCallCounters(
                    name,
                    nodes[0].location,
                    channel.name,
                    "write" if op == "channel_write" else "read",
                    transfer_count,
                    _compute_pct(sum(call.stall_cycles for call in calls), cycles * len(units)),
                    _compute_pct(transfer_count, cycles * len(calls)),
                    _compute_gb_s(transfer_count * channel.width_bits / 8, cycles, fmax_mhz),
                )
            )
    return tuple(sorted(counters, key=lambda row: row.location))


def count_channels(
    run: HostRun, fifos: Sequence[HardwareFifo], fmax_mhz: float, depths: Mapping[str, int]
) -> tuple[ChannelCounters, ...]:
    """Return the counters of the `fifos` that the run used. `depths` are the recommended ones."""
    board, counters = run.device.image.hardware.board, []
    for built in fifos:
        channel = built.channel
        if (model := run.device.channels.get(channel.name)) is None:
            continue
        fifo, depth = model.fifos[built.element], depths.get(channel.name)
        transfer_count = fifo.read_count
        counters.append(
            ChannelCounters(
                built.name,
                channel.location,
                channel.depth,
                round(count_channel_ram_blocks(channel, channel.depth, board)),
                transfer_count,
                0 if model.port else get_max_occupancy(fifo),
                _compute_pct(fifo.write_stall_cycles, run.cycles),
                _compute_pct(fifo.read_stall_cycles, run.cycles),
                _compute_pct(transfer_count, run.cycles),
                _compute_gb_s(transfer_count * channel.width_bits / 8, run.cycles, fmax_mhz),
                100 - _compute_pct(fifo.failed_count, fifo.failed_count + transfer_count),
                depth,
                None if depth is None else round(count_channel_ram_blocks(channel, depth, board)),
                Series(1, ()) if model.port else _compute_fill(fifo.fill, run.cycles),
            )
        )
    return tuple(counters)


def get_max_occupancy(fifo: Fifo) -> int:
    """Return the most elements that `fifo` held, counting those that were never read."""
    unread = np.arange(fifo.read_count, fifo.write_count)
    unsettled = np.arange(
        max(fifo.settled_count, fifo.write_count - fifo.capacity), fifo.read_count
    )
    read_times = fifo.read_times.cells[unsettled % fifo.capacity]
    write_times = fifo.write_times.cells[unread % fifo.capacity]
    later_reads = len(read_times) - np.searchsorted(read_times, write_times, side="right")
    return int((later_reads + unread - fifo.read_count + 1).max(initial=fifo.max_occupancy))


def _describe_lsu(lsu: Lsu) -> str:
    return "arbitrated" if lsu.kind == "on-chip" else lsu.kind + ", cached" * lsu.cached


def _compute_pct(part: float, total: float) -> float:
    return float(min(100, 100 * part / total)) if total else 0.0


def _compute_gb_s(size_bytes: float, cycles: float, fmax_mhz: float) -> float:
    return size_bytes / cycles * fmax_mhz / 1000 if cycles else 0.0


def _get_bin_cycles(timeline: Timeline, cycles: float) -> float:
    bin_cycles = timeline.bin_cycles
    while bin_cycles * len(timeline.weights.cells) < cycles:
        bin_cycles *= 2
    return bin_cycles


def _rebin(timeline: Timeline, bin_cycles: float, cycles: float) -> list[Any]:
    """Return the weights and moments of `timeline` in the wider bins that cover `cycles`."""
    bins = np.arange(len(timeline.weights.cells)) // round(bin_cycles / timeline.bin_cycles)
    count = max(1, ceil(cycles / bin_cycles))
    return [np.bincount(bins, a.cells, count)[:count] for a in (timeline.weights, timeline.moments)]


def _compute_fill(timeline: Timeline, cycles: float) -> Series:
    """Return the mean number of elements in each bin, from the times of the writes and reads."""
    bin_cycles = _get_bin_cycles(timeline, cycles)
    weights, moments = _rebin(timeline, bin_cycles, cycles)
    starts = np.arange(len(weights)) * bin_cycles
    fill = np.cumsum(weights) - (moments - weights * starts) / bin_cycles
    return Series(bin_cycles, tuple(np.maximum(0, fill).tolist()))
