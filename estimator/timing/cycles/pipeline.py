"""Computes the cycles of one launch, and those that each limit alone would give it.

Every block accepts one thread in each cycle, or fewer if an LSU or an arbiter stalls it. In an
NDRange kernel a thread has one iteration in flight, and a barrier admits only a few work-groups, so
latency is a second limit. A single-work-item kernel runs its outermost loops in turn.
"""

from collections.abc import Sequence
from math import ceil, inf
from typing import NamedTuple

from estimator.bottleneck_kinds import BottleneckKind
from estimator.timing.cycles.blocks import BlockCost, compute_block_cost
from estimator.timing.cycles.parameters import TimingParameters
from estimator.timing.demand import BlockDemand, LaunchDemand, LoopDemand, StageDemand, iter_blocks

Limits = dict[BottleneckKind, float]

_STALL_KINDS: frozenset[BottleneckKind] = frozenset(("global-memory", "local-memory"))
_MIN_LOOP_SLOWDOWN = 1.5  # a loop this much slower than one iteration per cycle has a cause


class _LoopCycles(NamedTuple):
    issue_cycles: float  # of all entries
    drain_cycles: float  # by which the last entry ends after `issue_cycles`


class _GroupCycles(NamedTuple):
    """A work-group that has the pipeline to itself."""

    path_cycles: float  # of its slowest thread
    spread_cycles: float  # by which its last thread trails that


class _MemoryCycles(NamedTuple):
    lsu_cycles: float  # of the slowest LSU: a hard limit
    dram_cycles: float
    idle_cycles: float  # in which DRAM has no requests
    overlap_exponent: float  # of the norm that joins `dram_cycles` and the pipeline's cycles


_NO_MEMORY = _MemoryCycles(0, 0, 0, inf)
_Phase = tuple[Limits, _MemoryCycles]


class LaunchCycleModel:
    def __init__(self, launch: LaunchDemand, parameters: TimingParameters) -> None:
        self.launch, self.parameters = launch, parameters
        self.blocks = list(iter_blocks(launch.stages))
        self._group_count = launch.work_groups * launch.executed_fraction or 1
        self._costs = {
            id(block): compute_block_cost(block, parameters, self._group_count)
            for block in self.blocks
        }
        # A compute unit is given work-groups until it stalls, so a small launch may use only one.
        fed_count = max(1.0, launch.work_items / launch.simd / parameters.dispatch_threads)
        self.active_units = min(launch.compute_units, launch.work_groups, fed_count)
        groups = launch.work_groups / self.active_units
        self.unit_fraction = (
            groups if self.active_units == fed_count else ceil(groups)
        ) / launch.work_groups
        self._stall_kinds: set[BottleneckKind] = set()  # that slow some block down
        for cost in self._costs.values():
            if max(cost.lsu_cycles, cost.dram_cycles) > 1:
                self._stall_kinds.add("global-memory")
            if cost.arbiter_cycles > 1:
                self._stall_kinds.add("local-memory")
        self._ignored: frozenset[BottleneckKind] = frozenset()
        self._phases: dict[frozenset[BottleneckKind], list[_Phase]] = {}

    def get_cost(self, block: BlockDemand) -> BlockCost:
        return self._costs[id(block)]

    def compute_dram_cycles(self) -> float:
        return self._sum_dram_cycles(self.blocks)

    def compute_cycles(self, *ignored: BottleneckKind) -> float:
        """Return the cycles of the launch, as if the limits `ignored` were removed."""
        return sum(self.list_phase_cycles(*ignored))

    def list_phase_cycles(self, *ignored: BottleneckKind) -> list[float]:
        """Return the cycles of the straight-line code, and then of each outermost loop if these run
        in turn."""
        parameters, totals = self.parameters, []
        for limits, memory in self._get_phases(_STALL_KINDS.intersection(ignored)):
            kept = {kind: cycles for kind, cycles in limits.items() if kind not in ignored}
            latency = kept.pop("latency", 0)
            lsu_cycles, dram_cycles, idle_cycles, exponent = (
                _NO_MEMORY if "global-memory" in ignored else memory
            )
            cycles = _compute_norm(
                max(kept.values(), default=0), latency, parameters.latency_overlap_exponent
            )
            idle_cycles = min(cycles, idle_cycles)
            cycles = idle_cycles + _compute_norm(cycles - idle_cycles, dram_cycles, exponent)
            totals.append(max(cycles, lsu_cycles))
        return totals

    def compute_limits(self) -> Limits:
        """Return the cycles under each limit in isolation."""
        totals: Limits = {}
        for limits, memory in self._get_phases(_STALL_KINDS):
            totals["global-memory"] = totals.get("global-memory", 0) + max(memory[:2])
            for kind, cycles in limits.items():
                totals[kind] = totals.get(kind, 0) + cycles
        return totals

    def _get_phases(self, ignored_stalls: frozenset[BottleneckKind]) -> list[_Phase]:
        ignored_stalls &= self._stall_kinds
        if ignored_stalls not in self._phases:
            self._ignored = ignored_stalls
            self._phases[ignored_stalls] = self._list_phases()
        return self._phases[ignored_stalls]

    def _list_phases(self) -> list[_Phase]:
        """Return the limits of each part of the launch. The parts run in turn."""
        stages = self.launch.stages
        loops = [stage for stage in stages if isinstance(stage, LoopDemand)]
        if not self.launch.is_task or not loops:
            return [self._add_memory_limits(self._compute_ndrange_limits(), self.blocks)]
        blocks = [stage for stage in stages if isinstance(stage, BlockDemand)]
        cycles = sum([one.thread_count * self.get_cost(one).latency_cycles for one in blocks])
        first: Limits = {"pipeline": cycles + self.launch.dispatch_cycles}
        return [(first, _NO_MEMORY), *map(self._compute_task_limits, loops)]

    def _sum_dram_cycles(self, blocks: Sequence[BlockDemand]) -> float:
        return sum([block.thread_count * self.get_cost(block).dram_cycles for block in blocks])

    def _add_memory_limits(self, limits: Limits, blocks: Sequence[BlockDemand]) -> _Phase:
        bank_cycles: dict[object, float] = {}
        lsu_cycles = 0.0
        for block in blocks:
            cost = self.get_cost(block)
            if cost.lsu_cycles > 1:
                lsu_cycles = max(lsu_cycles, block.thread_count * cost.lsu_cycles)
            for memory, busiest_cycles, mean_cycles in block.arbiters:
                bank_cycles[memory] = bank_cycles.get(memory, 0) + block.thread_count * mean_cycles
                bank_cycles[memory, id(block)] = block.thread_count * busiest_cycles
        limits["local-memory"] = max(bank_cycles.values(), default=0) * self.unit_fraction
        dram_cycles = self._sum_dram_cycles(blocks)
        concentrated = sum(
            [one.thread_count * self.get_cost(one).concentrated_cycles for one in blocks]
        )
        duty_cycle = 1 - concentrated / dram_cycles if dram_cycles else 1
        # The threads of each block that come while DRAM has no requests cannot overlap with it.
        idle_cycles = max([one.thread_count * (1 - duty_cycle / one.duty_cycle) for one in blocks])
        return limits, _MemoryCycles(
            lsu_cycles * self.unit_fraction,
            dram_cycles,
            max(0, idle_cycles) * self.unit_fraction,
            self._compute_overlap_exponent(blocks, dram_cycles),
        )

    def _compute_overlap_exponent(self, blocks: Sequence[BlockDemand], dram_cycles: float) -> float:
        """Return the exponent of the norm that joins pipeline and DRAM time; 1 adds them.

        The requests of the busiest block are steady, and overlap with it completely.
        """
        if any(block.has_barrier for block in blocks):
            return max(1, self.parameters.barrier_overlap_exponent)
        max_count = max([block.thread_count for block in blocks])
        if blocks[0].thread_count == max_count and not self.launch.is_task:
            # So are those of a loop inside it, unless data decides when threads enter.
            stages = self.launch.stages
            irregular = [s for s in stages if isinstance(s, BlockDemand) or s.is_data_dependent]
            blocks = list(iter_blocks(irregular))
        outer_cycles = sum(
            [
                one.thread_count * self.get_cost(one).dram_cycles * (max_count - one.thread_count)
                for one in blocks
            ]
        )
        if not outer_cycles:
            return inf
        outer_fraction = outer_cycles / (dram_cycles * max_count)
        return max(1, self.parameters.additive_outer_fraction / outer_fraction)

    def _get_interval(self, block: BlockDemand) -> float:
        """Return the cycles between two threads in `block`."""
        cost, interval = self.get_cost(block), 1.0
        if "global-memory" not in self._ignored:
            interval = max(interval, cost.lsu_cycles, cost.dram_cycles)
        if "local-memory" not in self._ignored:
            interval = max(interval, cost.arbiter_cycles)
        return interval

    def _compute_ndrange_limits(self) -> Limits:
        launch, fraction = self.launch, self.unit_fraction
        latencies = [self.get_cost(block).latency_cycles for block in self.blocks]
        fill_cycles = launch.dispatch_cycles + sum(
            [
                cycles * min(1, one.group_max_count)
                for one, cycles in zip(self.blocks, latencies, strict=True)
            ]
        )
        limits: Limits = {"pipeline": self.blocks[0].thread_count * fraction + fill_cycles}
        loops = [stage for stage in launch.stages if isinstance(stage, LoopDemand)]
        if loops:
            busiest = max([_count_issue_cycles(loop, self.blocks[0]) for loop in loops])
            limits["loop"] = busiest * fraction + fill_cycles
            limits["latency"] = sum(
                [
                    one.launch_max_count * cycles
                    for one, cycles in zip(self.blocks, latencies, strict=True)
                ]
            )
        if launch.group_slots and not launch.is_task:
            wave_count = max(1, self._group_count * fraction / launch.group_slots)
            group_cycles = sum(self._compute_group_cycles(launch.stages))
            limits["latency"] = max(limits.get("latency", 0), wave_count * group_cycles)
        return limits

    def _compute_group_cycles(self, stages: Sequence[StageDemand]) -> _GroupCycles:
        """A work-group spreads out behind its slowest block, and gathers at each barrier."""
        path = spread = 0.0
        for stage in stages:
            if isinstance(stage, LoopDemand) and stage.has_barrier:
                path += sum(self._compute_group_cycles(stage.stages))
                continue
            blocks = [stage] if isinstance(stage, BlockDemand) else list(iter_blocks(stage.stages))
            latency = sum(
                [one.group_max_count * self.get_cost(one).group_latency_cycles for one in blocks]
            )
            busy = (
                max([one.thread_count * self._get_interval(one) for one in blocks])
                / self._group_count
            )
            path += latency
            spread = max(spread, busy - (latency if isinstance(stage, LoopDemand) else 0))
            if isinstance(stage, BlockDemand) and stage.has_barrier:
                path, spread = path + spread, 0.0
        return _GroupCycles(path, spread)

    def _compute_task_limits(self, loop: LoopDemand) -> _Phase:
        issue_cycles, drain_cycles = self._compute_loop_cycles(loop)
        blocks = list(iter_blocks(loop.stages))
        limits: Limits = {"loop": issue_cycles + loop.entry_count * drain_cycles}
        ideal_cycles = max([block.thread_count for block in blocks])
        if limits["loop"] > _MIN_LOOP_SLOWDOWN * ideal_cycles:
            limits["pipeline"] = ideal_cycles
        return self._add_memory_limits(limits, blocks)

    def _compute_loop_cycles(self, loop: LoopDemand) -> _LoopCycles:
        blocks = [stage for stage in loop.stages if isinstance(stage, BlockDemand)]
        inner = [
            (stage, self._compute_loop_cycles(stage))
            for stage in loop.stages
            if isinstance(stage, LoopDemand)
        ]
        iteration_count = blocks[0].thread_count
        latency = sum([self.get_cost(block).latency_cycles for block in blocks])
        inner_cycles = sum(
            [one.issue_cycles + stage.entry_count * one.drain_cycles for stage, one in inner]
        )
        sequential_cycles = iteration_count * latency + inner_cycles
        if loop.interval is None:
            return _LoopCycles(sequential_cycles, 0.0)
        interval = max(loop.interval / loop.interleaved_count, *map(self._get_interval, blocks))
        own_cycles = iteration_count * interval + loop.entry_count * (not loop.is_coalesced)
        issue_cycles = max(
            own_cycles,
            sequential_cycles / loop.slot_count,
            inner_cycles * loop.is_serial,
            *[
                one.issue_cycles + own_cycles * _get_idle_fraction(stage, blocks[0])
                for stage, one in inner
            ],
        )
        drain_cycles = latency + compute_interleaving_drain_cycles(loop, interval)
        if not loop.is_serial:
            drain_cycles += sum([one.drain_cycles for _, one in inner])
        return _LoopCycles(issue_cycles, drain_cycles)


def compute_interleaving_drain_cycles(loop: LoopDemand, issue_interval: float) -> float:
    """Return the cycles that the last entry of `loop` adds: its iterations are an II apart, though
    interleaved entries together issue one every `issue_interval` cycles."""
    trip_count = next(iter_blocks(loop.stages)).thread_count / (loop.entry_count or 1)
    return max(0, trip_count - 1) * max(0, (loop.interval or 1) - issue_interval)


def _count_issue_cycles(loop: LoopDemand, outer: BlockDemand) -> float:
    """Return the cycles of the busiest block in an NDRange loop, and of the threads that pass the
    loop while it is idle."""
    header = next(iter_blocks(loop.stages))
    inner = [_count_issue_cycles(one, header) for one in loop.stages if isinstance(one, LoopDemand)]
    return max([header.thread_count, *inner]) + outer.thread_count * _get_idle_fraction(loop, outer)


def _get_idle_fraction(loop: LoopDemand, outer: BlockDemand) -> float:
    return max(0, 1 - next(iter_blocks(loop.stages)).duty_cycle / outer.duty_cycle)


def _compute_norm(first: float, second: float, exponent: float) -> float:
    """Return the greater value, and somewhat more if the two are close."""
    high, low = (first, second) if first > second else (second, first)
    return float(high * (1 + (low / high) ** exponent) ** (1 / exponent)) if low > 0 else high
