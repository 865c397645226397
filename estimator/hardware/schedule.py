"""Assigns a start cycle to every operator, by ASAP scheduling.

Combinational logic has a fractional latency and is chained within a cycle; IP cores and memories
start on a clock edge. Results are delayed in registers or a FIFO until their use.
"""

from collections.abc import Mapping, Sequence
from math import ceil

from device_models.board import Board
from estimator.hardware.aliasing import get_alias_class, may_overlap
from estimator.hardware.model import Block, KernelHardware, LoopPipeline, Lsu
from frontend.analysis.divergence import PER_THREAD
from frontend.graph.nodes import Node
from frontend.graph.operators import OPERATORS

_DEPENDENCE_WINDOW = 6  # earlier accesses checked per access, which keeps the run time linear
_MAX_SINK_GROWTH = 1.1  # of the delayed bits, so that a predicate does not prevent sinking
_ORDERED_OPS = ("channel_read", "channel_write", "fence", "printf", "barrier")


def schedule_kernel(hardware: KernelHardware, board: Board) -> None:
    latency_by_component = {
        component: board.parts[component].latency_cycles
        for component, _ in hardware.components.values()
    }
    edge_cycles = board.get_constant("block_edge_cycles")
    for block in hardware.blocks:
        _set_latencies(block, hardware, latency_by_component)
        end_cycle = _schedule_block_asap(block, hardware.lsu_by_access, edge_cycles)
        _sink_operators(block, hardware)
        block.latency_cycles = ceil(end_cycle + (edge_cycles if block.nodes else 0))
    dispatch_cycles = round(board.parts["kernel_dispatch"].latency_cycles)
    hardware.depth_cycles = dispatch_cycles + _sum_stage_latencies(hardware.stages)


def _sum_stage_latencies(stages: Sequence[Block | LoopPipeline]) -> int:
    for stage in stages:
        if isinstance(stage, LoopPipeline):
            stage.latency_cycles = _sum_stage_latencies(stage.stages)
    return sum(stage.latency_cycles for stage in stages)


def _set_latencies(
    block: Block, hardware: KernelHardware, latency_by_component: dict[str, float]
) -> None:
    components, divergence = hardware.components, hardware.divergence
    block.latency = latency = dict.fromkeys(block.nodes, 0.0)
    for node in block.nodes:
        if node in components and divergence[node] & PER_THREAD:
            latency[node] = latency_by_component[components[node][0]]
    for lsu in block.lsus:
        for access in lsu.accesses:
            latency[access] = lsu.latency_cycles


def _schedule_block_asap(
    block: Block, lsu_by_access: Mapping[Node, Lsu], entry_cycle: float
) -> float:
    """Set `block.start_cycle`, and return the cycle in which the last operator finishes."""
    start_cycle: dict[Node, float] = {}
    latency = block.latency
    finish_cycle: dict[Node, float] = {}
    order = _MemoryOrder()
    end_cycle = fence_cycle = entry_cycle
    for node in block.nodes:
        cycle = entry_cycle
        for operand in node.operands:
            if operand in finish_cycle and finish_cycle[operand] > cycle:
                cycle = finish_cycle[operand]
        if node in lsu_by_access:
            cycle = order.issue_access(
                lsu_by_access[node], max(cycle, fence_cycle), node.op == "load"
            )
        elif node.op in _ORDERED_OPS:
            cycle = max(cycle, fence_cycle)
            if node.op in ("fence", "barrier"):
                cycle = fence_cycle = end_cycle
        node_latency = latency[node]
        if node_latency and cycle % 1 and cycle % 1 + node_latency > 1:
            cycle = ceil(cycle)
        start_cycle[node] = cycle
        cycle = finish_cycle[node] = cycle + node_latency
        if cycle > end_cycle:
            end_cycle = cycle
    for lsu in block.lsus:
        start_cycle.update(dict.fromkeys(lsu.accesses, max([start_cycle[a] for a in lsu.accesses])))
    block.start_cycle = start_cycle
    return end_cycle


def _sink_operators(block: Block, hardware: KernelHardware) -> None:
    """Start each pure operator as late as its users allow, unless that delays more bits."""
    start_cycle, latency, widths = dict(block.start_cycle), block.latency, hardware.bit_widths
    divergence = hardware.divergence
    first_use: dict[Node, float] = {}
    last_use: dict[Node, float] = {}
    for node in reversed(block.nodes):
        cycle = start_cycle[node]
        if node in first_use and node.operands and not OPERATORS[node.op].effect:
            late_cycle = first_use[node] - latency[node]
            if late_cycle >= cycle + 2:
                delayed_bits = 0
                for operand in node.operands:
                    if last_use.get(operand, 0) < late_cycle - 2:
                        delayed_bits += widths[operand] if divergence[operand] & PER_THREAD else 0
                if delayed_bits <= widths[node] * _MAX_SINK_GROWTH:
                    cycle = start_cycle[node] = late_cycle
        if widths[node] or not node.type.bits:
            for operand in node.operands:
                if operand not in first_use:
                    first_use[operand] = last_use[operand] = cycle
                elif cycle < first_use[operand]:
                    first_use[operand] = cycle
                elif cycle > last_use[operand]:
                    last_use[operand] = cycle
    block.start_cycle = start_cycle


class _MemoryOrder:
    """Orders each access after the earlier accesses that may overlap it."""

    def __init__(self) -> None:
        self.issue_cycle: dict[Lsu, float] = {}
        self.recent_lsus: dict[tuple[object, bool], list[Lsu]] = {}

    def issue_access(self, lsu: Lsu, ready_cycle: float, is_load: bool) -> float:
        """Return the issue cycle of `lsu`, given an access that is ready at `ready_cycle`. A
        coalesced load issues with its first access, and a coalesced store with its last."""
        issue_cycle = self.issue_cycle
        if lsu in issue_cycle:
            if not is_load:
                issue_cycle[lsu] = max(issue_cycle[lsu], ready_cycle)
            return issue_cycle[lsu]
        alias_class = get_alias_class(lsu.first_access)
        earlier = self.recent_lsus.get((alias_class, False), [])[-_DEPENDENCE_WINDOW:]
        if not is_load:
            earlier += self.recent_lsus.get((alias_class, True), [])[-_DEPENDENCE_WINDOW:]
        for other in earlier:
            completion_cycle = issue_cycle[other] + other.latency_cycles
            if completion_cycle > ready_cycle and may_overlap(other, lsu):
                ready_cycle = completion_cycle
        self.recent_lsus.setdefault((alias_class, is_load), []).append(lsu)
        issue_cycle[lsu] = ready_cycle = ceil(ready_cycle) if lsu.latency_cycles else ready_cycle
        return ready_cycle
