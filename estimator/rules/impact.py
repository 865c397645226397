"""What a construct costs its kernel, which sets the severity of its finding.

The costs come from the kernel's one estimate, so every command assigns the same severity. A time
cost is an upper bound: removing the construct may expose another limit.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import NamedTuple

from device_models.board import Resources
from estimator.formatting import RESOURCE_NOUNS
from estimator.hardware.model import Block, KernelHardware, LoopPipeline, Lsu
from estimator.results import LaunchProfile
from frontend.graph.nodes import LoopSource, Node

WARNING_TIME_FRACTION = 0.05
WARNING_UTILIZATION = 0.01

_COUNTED_RESOURCES = ("alms", "ram_blocks", "dsps")


class Impact(NamedTuple):
    area: Resources = Resources()
    time_fraction: float = 0.0  # of the kernel's time

    @property
    def costs_time(self) -> bool:
        return self.time_fraction >= WARNING_TIME_FRACTION

    def describe_excess(self, capacity: Resources) -> str:
        """Return a sentence with the cost that reaches a warning threshold, or "" if none does."""
        if self.costs_time:
            return f"It costs up to {min(self.time_fraction, 0.99):.0%} of the kernel's throughput."
        utilization, resource = max(list_utilizations(self.area, capacity))
        if utilization >= WARNING_UTILIZATION:
            return f"It costs {utilization:.1%} of the chip's {RESOURCE_NOUNS[resource]}."
        return ""


def list_utilizations(area: Resources, capacity: Resources) -> list[tuple[float, str]]:
    """Return `area` as a fraction of the chip's ALMs, RAM blocks and DSPs, with their names."""
    return [(getattr(area, name) / getattr(capacity, name), name) for name in _COUNTED_RESOURCES]


def is_sequential_in_loop(lsu: Lsu) -> bool:
    """Return whether each iteration of its loop continues where `lsu` ended in the previous one."""
    if (loop := lsu.first_access.scope) is None:
        return False
    stride = lsu.offset.compute_stride(loop.iteration)
    return not stride.terms and stride.constant == lsu.used_bytes


class TimeAttribution:
    """Divides the cycles of one launch among constructs. Each method returns a fraction of them."""

    def __init__(self, hardware: KernelHardware, profile: LaunchProfile) -> None:
        self.profile = profile
        self._hardware = hardware
        self._cycles = max(profile.cycles, 1.0)

    @cached_property
    def memory_headroom(self) -> float:
        """The speedup at which global memory becomes the limit. Unrolling coalesces a sequential
        access, which then no longer transfers the unused part of each word."""
        dram_bytes = self.profile.dram_bytes
        coalesced_bytes = dict(dram_bytes)
        for block, count in self.profile.execution_counts.items():
            for lsu in block.lsus:
                if lsu in dram_bytes and is_sequential_in_loop(lsu):
                    used_bytes = count * lsu.used_bytes * lsu.copy_count
                    coalesced_bytes[lsu] = min(dram_bytes[lsu], used_bytes)
        fraction = sum(coalesced_bytes.values()) / max(1, sum(dram_bytes.values()))
        return self._cycles / max(fraction * self.profile.limit_cycles.get("global-memory", 0), 1.0)

    def get_stall_fraction(self, limit: str) -> float:
        """Return the cost of "latency", "local-memory" or "global-memory"."""
        return max(0.0, 1 - self.profile.cycles_without[limit] / self._cycles)

    def weigh_speedup(self, speedup: float) -> float:
        """Return the cost of forgoing a datapath that is `speedup` times as fast."""
        return max(0.0, 1 - 1 / min(speedup, self.memory_headroom))

    def count_iterations(self, pipeline: LoopPipeline) -> float:
        first_block = pipeline.stages[0]
        assert isinstance(first_block, Block)
        return self.profile.execution_counts.get(first_block, 0.0)

    def weigh_iterations(self, source: LoopSource) -> float:
        """Return the cost of issuing the iterations of the loop `source` one after another."""
        hardware = self._hardware
        cycles = max(map(self._count_issue_cycles, self._pipelines[source]), default=0.0)
        if hardware.kind == "ndrange":  # latency and stalls grow with the iteration count too
            busiest_count = max(1.0, *self.profile.execution_counts.values())
            cycles = self._cycles * cycles / busiest_count
        return self._limit_saving(cycles)

    def weigh_stalls(self, source: LoopSource) -> float:
        """Return the cost of the cycles in which the loop `source` issues no iteration."""
        stall_cycles = (
            self._count_issue_cycles(pipeline)
            - max(self.count_iterations(pipeline), *self._list_inner_cycles(pipeline), 0)
            for pipeline in self._pipelines[source]
        )
        return self._limit_saving(max(stall_cycles, default=0.0))

    def weigh_latency(self, nodes: Iterable[Node]) -> float:
        """Return the cost of the latency of `nodes`, on recurrences and in a drained pipeline."""
        return min(1.0, sum(self._latency_fractions.get(node, 0.0) for node in nodes))

    def weigh_traffic(self, lsus: Iterable[Lsu]) -> float:
        """Return the part of the global memory stalls that is due to the bytes of `lsus`."""
        dram_bytes = self.profile.dram_bytes
        fraction = sum(dram_bytes.get(lsu, 0.0) for lsu in lsus) / max(1, sum(dram_bytes.values()))
        return self.get_stall_fraction("global-memory") * fraction

    def weigh_requests(self, lsus: Collection[Lsu], limit: str) -> float:
        """Return the stalls of `limit`, scaled by how often the busiest of `lsus` is used."""
        counts = self.profile.execution_counts
        own_count = max(
            (counts[b] for b in counts if any(lsu in lsus for lsu in b.lsus)), default=0
        )
        return self.get_stall_fraction(limit) * own_count / max(1.0, *counts.values())

    def _limit_saving(self, cycles: float) -> float:
        return max(0.0, min(cycles / self._cycles, 1 - 1 / self.memory_headroom))

    @cached_property
    def _pipelines(self) -> dict[LoopSource, list[LoopPipeline]]:
        pipelines = defaultdict(list)
        for pipeline in self._hardware.loops:
            pipelines[pipeline.loop.source].append(pipeline)
        return pipelines

    def _list_inner_cycles(self, pipeline: LoopPipeline) -> list[float]:
        return [self._count_issue_cycles(s) for s in pipeline.stages if isinstance(s, LoopPipeline)]

    def _count_issue_cycles(self, pipeline: LoopPipeline) -> float:
        iteration_count, initiation = self.count_iterations(pipeline), pipeline.initiation
        inner_cycles = self._list_inner_cycles(pipeline)
        if initiation and (initiation.serial or not initiation.interval):
            return iteration_count * pipeline.latency_cycles + sum(inner_cycles)
        interval = initiation.interval or 1 if initiation else 1
        return max([iteration_count * interval / self._count_interleaved(pipeline), *inner_cycles])

    def _count_interleaved(self, pipeline: LoopPipeline) -> float:
        """Return the entries that share the idle cycles of `pipeline`: at most the trip count of
        its outer loop."""
        initiation, outer = pipeline.initiation, pipeline.loop.scope
        if not initiation or initiation.interleaved_count == 1 or outer is None:
            return 1
        entry_count = self._iteration_counts[outer.scope] if outer.scope else 1
        trip_count = self._iteration_counts[outer] / max(1, entry_count)
        return max(1, min(initiation.interleaved_count, trip_count))

    @cached_property
    def _iteration_counts(self) -> dict[Node, float]:
        return {pipeline.loop: self.count_iterations(pipeline) for pipeline in self._hardware.loops}

    @cached_property
    def _latency_fractions(self) -> dict[Node, float]:
        fractions: dict[Node, float] = defaultdict(float)
        for source, pipelines in self._pipelines.items():
            cycles = [p.initiation.cycle for p in pipelines if p.initiation and p.initiation.cycle]
            total_cycles = sum(step.latency_cycles for cycle in cycles for step in cycle)
            scale = self.weigh_stalls(source) / total_cycles if total_cycles else 0.0
            for node, latency_cycles in (step for cycle in cycles for step in cycle):
                fractions[node] += scale * latency_cycles
        if stall_fraction := self.get_stall_fraction("latency"):
            counts = self.profile.execution_counts
            total_cycles = max(1.0, sum(counts[block] * block.latency_cycles for block in counts))
            for block, count in counts.items():
                for node, latency_cycles in block.latency.items():
                    fractions[node] += stall_fraction * count * latency_cycles / total_cycles
        return fractions
