"""Analyses the launches of one kernel: counts first, then traffic, laid onto its stages."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import ceil, log2, prod
from typing import NamedTuple

from estimator.hardware.blocks import find_coalescing_root
from estimator.hardware.lsu_selection import count_global_lsus
from estimator.hardware.model import Block, Hardware, KernelHardware, LoopPipeline, Lsu
from estimator.inputs.design import Launch
from estimator.memory_system.pipeline import count_loop_slots, find_waits
from estimator.timing.demand import (
    ArbiterDemand,
    BlockDemand,
    IoPortDemand,
    LaunchDemand,
    LoopDemand,
    LsuDemand,
    StageDemand,
    WaitDemand,
)
from estimator.timing.execution.axes import SamplingPlan, Stages
from estimator.timing.execution.counts import ExecutionCounts
from estimator.timing.execution.launch import ChannelInputs, HintValues, KernelUsage, LaunchSettings
from estimator.timing.execution.recurrences import LaunchContext, SliceCache
from estimator.timing.execution.sampling import LaunchSampler, SampleSize
from estimator.timing.memory.arbiters import BankLoad, measure_bank_loads
from estimator.timing.memory.lsu_profiles import profile_lsus
from estimator.timing.memory.requests import get_buffer_name
from estimator.timing.memory.traffic import LaunchMemory, LsuProfile, LsuTraffic
from frontend.analysis.divergence import DATA, ITEM, PER_THREAD
from frontend.graph.nodes import Node

_QUICK_SIZE = SampleSize(
    point_count=16, stratum_count=8, irregular_point_count=128, segment_count=0
)
_NORMAL_SIZE = SampleSize(128, 32, 512, 16)
_LARGE_SIZE = SampleSize(1024, 256, 8192, 64)
_MAX_NORMAL_ERROR = 0.03  # a sample with a larger standard error is drawn again, larger
_MAX_UNLISTED_ERROR = 0.1
_MAX_CANDIDATE_ARGUMENTS = 6
_MAX_SEARCHED_NODES = 3000  # a kernel's nodes times its candidate arguments
# Windows are reused while the doublings of any count, times the launch's fraction of its kernel's
# requests, stay below this.
_MAX_WEIGHTED_DISTANCE = 0.15
_MAX_DISTINGUISHED_COUNT = 1 << 16
_MIN_UNIFORM_FRACTION = 0.5  # of outer iterations; if this many have long entries, all interleave


class LaunchAnalysis(NamedTuple):
    demand: LaunchDemand
    counts: ExecutionCounts
    traffic: Mapping[Lsu, LsuTraffic]  # of each global LSU

    @property
    def settings(self) -> LaunchSettings:
        return self.counts.settings


class WindowProfile(NamedTuple):
    """What the windows of a launch show."""

    lsus: Mapping[Lsu, LsuProfile]
    bank_loads: Mapping[Block, Sequence[BankLoad]]


def build_profiles(
    hardware: Hardware, launches: Sequence[LaunchMemory], is_detailed: bool
) -> list[WindowProfile]:
    """Return the profiles of `launches`, which run at the same time."""
    lsus = profile_lsus(hardware, launches, is_detailed)
    return [WindowProfile(lsus, measure_bank_loads(one.plan, one.addresses)) for one in launches]


class LaunchAnalyzer:
    def __init__(self, hardware: Hardware, kernel: KernelHardware, hints: HintValues) -> None:
        self.kernel = kernel
        self.plan = SamplingPlan(kernel)
        self._hardware = hardware
        self._usage = KernelUsage(kernel, hints)
        self._slices: SliceCache = {}
        self._waits = {block: find_waits(block) for block in kernel.blocks}
        self._global_lsu_count = count_global_lsus(hardware.kernels)

    def count_launch(
        self, launch: Launch, channel_inputs: ChannelInputs, is_detailed: bool = True
    ) -> ExecutionCounts:
        """Return the counts of `launch`.

        A missing argument is first taken for a size. If that leaves most work-groups with nothing
        to write, each in turn is tried as an offset of 0, and then of 1.
        """

        def count_sample(arguments: Mapping[str, int], size: SampleSize) -> ExecutionCounts:
            settings = LaunchSettings(self._usage, launch, channel_inputs, arguments)
            context = LaunchContext(self.plan.forms, settings, self._slices, size.point_count)
            return ExecutionCounts(self.plan, context, LaunchSampler(self.plan, context, size))

        def count_with(arguments: Mapping[str, int]) -> ExecutionCounts:
            counts = count_sample(arguments, _NORMAL_SIZE if is_detailed else _QUICK_SIZE)
            if is_detailed and counts.max_error > _MAX_NORMAL_ERROR:
                counts = count_sample(arguments, _LARGE_SIZE)
            if (location := counts.uncertain_location) and counts.max_error > _MAX_UNLISTED_ERROR:
                message = f"the control flow of line {location.line} is irregular, and is sampled"
                counts.settings.record_assumption("work-limit", message, "--rate LINE=P", location)
            return counts

        first = count_with({})
        if not first.settings.assumed_arguments or not _is_idle(first):
            return first
        affordable = min(
            _MAX_CANDIDATE_ARGUMENTS, _MAX_SEARCHED_NODES // len(self.kernel.divergence)
        )
        names = list(first.settings.assumed_arguments)[:affordable]
        others = (count_with({name: value}) for value in (0, 1) for name in names)
        return next((other for other in others if not _is_idle(other)), first)

    def analyze_series(self, series: Sequence[ExecutionCounts]) -> list[LaunchAnalysis]:
        """Return the analyses of launches that run alone. Similar ones share their windows."""
        launches = [LaunchMemory(self._hardware, self.plan, counts) for counts in series]
        sizes = [launch.request_count * launch.settings.launch.repeats for launch in launches]
        known: dict[object, list[tuple[list[float], WindowProfile]]] = {}
        analyses, total_size = {}, sum(sizes)
        for index in sorted(range(len(launches)), key=sizes.__getitem__, reverse=True):
            launch = launches[index]
            key, features = self._describe_launch(launch) if len(launches) > 1 else (None, [])
            candidates = known.setdefault(key, [])
            distance, profile = min(
                ((_compute_distance(features, other), one) for other, one in candidates),
                key=lambda entry: entry[0],
                default=(0.0, None),
            )
            if profile is None or distance * sizes[index] > _MAX_WEIGHTED_DISTANCE * total_size:
                (profile,) = build_profiles(self._hardware, [launch], is_detailed=True)
                candidates.append((features, profile))
            analyses[index] = self.build_analysis(launch, profile)
        return [analyses[index] for index in range(len(launches))]

    def build_analysis(self, launch: LaunchMemory, profile: WindowProfile) -> LaunchAnalysis:
        kernel, counts, settings = self.kernel, launch.counts, launch.settings
        traffic = launch.compute_traffic(profile.lsus)
        demand = LaunchDemand(
            kernel=kernel.kernel.name,
            location=kernel.kernel.location,
            is_task=kernel.kind == "task",
            is_autorun=kernel.kernel.is_autorun,
            repeats=settings.launch.repeats,
            work_items=prod(settings.global_size),
            work_groups=prod(settings.num_groups),
            executed_fraction=settings.channel_inputs.executed_fraction,
            simd=kernel.simd,
            compute_units=1 if kernel.kernel.is_autorun else kernel.compute_units,
            group_slots=self.plan.group_slots,
            depth_cycles=kernel.depth_cycles,
            dispatch_cycles=kernel.depth_cycles - sum(one.latency_cycles for one in kernel.stages),
            global_lsu_count=self._global_lsu_count,
            stages=self._build_stages(kernel.stages, launch, traffic, profile),
            io_ports=tuple(
                IoPortDemand(channel.io, call.location, max(totals.values()) * channel.width_bits)
                for call, totals in counts.channel_calls.items()
                if (channel := call.detail.channel).io
            ),
        )
        return LaunchAnalysis(demand, counts, traffic)

    @cached_property
    def _stride_arguments(self) -> list[str]:
        """The arguments that affect the distances between addresses, not only their offsets."""
        divergence, forms = self.kernel.divergence, self.plan.forms
        stack = [
            variable
            for lsu in self.plan.guards
            for monomial in lsu.offset.terms
            if any(divergence[variable] & PER_THREAD for variable in monomial)
            for variable in monomial
        ]
        visited: set[Node] = set()
        while stack:
            if (node := stack.pop()) not in visited:
                visited.add(node)
                stack += forms.list_inputs(node)
        return sorted(node.detail for node in visited if node.op == "argument")

    def _describe_launch(self, launch: LaunchMemory) -> tuple[object, list[float]]:
        """Return what must be equal for two launches to share windows, and what must be close."""
        settings, counts = launch.settings, launch.counts
        active = {lsu: count for lsu, count in counts.active_counts.items() if count}
        arguments = tuple(settings.launch.args.get(name) for name in self._stride_arguments)
        key = settings.local_size, arguments, tuple(settings.launch.banks.items()), tuple(active)
        totals = {scope: sum(sample.weights) for scope, sample in counts.samples.items()}
        features = [count / totals[lsu.first_access.scope] for lsu, count in active.items()]
        features.append(totals.get(None, 1))
        features += [total / entries if total else 1 for entries, total in counts.loops.values()]
        return key, [log2(min(feature, _MAX_DISTINGUISHED_COUNT)) for feature in features]

    def _build_stages(
        self,
        stages: Stages,
        launch: LaunchMemory,
        traffic: Mapping[Lsu, LsuTraffic],
        profile: WindowProfile,
    ) -> tuple[StageDemand, ...]:
        return tuple(
            [
                self._build_block(stage, launch, traffic, profile.bank_loads.get(stage, ()))
                if isinstance(stage, Block)
                else self._build_loop(
                    stage, launch.counts, self._build_stages(stage.stages, launch, traffic, profile)
                )
                for stage in stages
            ]
        )

    def _has_divergent_guard(self, lsu: Lsu) -> bool:
        return any(self.kernel.divergence[one] & ITEM for one in self.plan.guards.get(lsu, ()))

    def _build_loop(
        self, pipeline: LoopPipeline, counts: ExecutionCounts, stages: tuple[StageDemand, ...]
    ) -> LoopDemand:
        loop, initiation = pipeline.loop, pipeline.initiation
        return LoopDemand(
            location=loop.location,
            entry_count=counts.loops[loop].entry_count / self.kernel.simd,
            interval=initiation.interval if initiation else None,
            interleaved_count=self._count_interleaved_entries(pipeline, counts),
            slot_count=count_loop_slots(pipeline, self.kernel),
            is_serial=bool(initiation and initiation.serial),
            is_coalesced=find_coalescing_root(loop) is not loop,
            has_barrier=loop in self.plan.barrier_loops,
            is_data_dependent=bool(self.kernel.divergence[loop.operands[0]] & DATA),
            cause=initiation.cause if initiation else "",
            stages=stages,
        )

    def _count_interleaved_entries(self, pipeline: LoopPipeline, counts: ExecutionCounts) -> int:
        """Return how many entries share the idle cycles of `pipeline`.

        If a few long entries do the work, only those that the outer loop holds at once overlap.
        """
        loop, initiation = pipeline.loop, pipeline.initiation
        max_count = initiation.interleaved_count if initiation else 1
        if max_count == 1 or loop not in counts.weighted_trip_counts:
            return max_count
        outer = next(one for one in self.kernel.loops if one.loop is loop.scope)
        long_count = counts.loops[loop].iteration_count / counts.weighted_trip_counts[loop]
        long_fraction = long_count / counts.loops[outer.loop].iteration_count
        if long_fraction >= _MIN_UNIFORM_FRACTION:
            return max_count
        density = long_fraction * counts.duty_cycles[outer.loop] / counts.duty_cycles[loop]
        held_count = ceil(density * count_loop_slots(outer, self.kernel))
        return max(1, min(max_count, held_count, round(long_count)))

    def _build_block(
        self,
        block: Block,
        launch: LaunchMemory,
        traffic: Mapping[Lsu, LsuTraffic],
        bank_loads: Sequence[BankLoad],
    ) -> BlockDemand:
        count, active_counts = launch.counts.blocks[block], launch.counts.active_counts
        active = [lsu for lsu in block.lsus if lsu in traffic and active_counts[lsu]]
        lsus = {lsu: index for index, lsu in enumerate(active)}

        def get_rate(lsu: Lsu) -> float:
            return active_counts.get(lsu, count.execution_count) / (count.execution_count or 1)

        arbiters = []
        for load in bank_loads:
            rate = sum(map(get_rate, load.lsus)) / len(load.lsus)
            cycles = load.busiest_bank_cycles * rate, load.mean_bank_cycles * rate
            arbiters.append(ArbiterDemand(load.memory.buffers[0].name, *cycles))
        waits = self._waits[block]
        return BlockDemand(
            location=block.location,
            has_barrier=block.barrier is not None,
            logic_cycles=block.latency_cycles - sum([wait.scheduled_cycles for wait in waits]),
            thread_count=count.execution_count / self.kernel.simd,
            duty_cycle=count.duty_cycle,
            group_max_count=count.group_max_count,
            launch_max_count=count.launch_max_count,
            lsus=tuple(
                [
                    LsuDemand(
                        lsu.first_access.location,
                        get_buffer_name(lsu),
                        traffic[lsu].layout,
                        lsu.copy_count,
                        launch.get_bank(lsu),
                        traffic[lsu].counts,
                        launch.counts.duty_cycles[lsu],
                    )
                    for lsu in lsus
                ]
            ),
            waits=tuple(
                [
                    WaitDemand(
                        tuple([lsus[lsu] for lsu in wait.lsus if lsu in lsus]),
                        max(map(get_rate, wait.lsus), default=0),
                        any(map(self._has_divergent_guard, wait.lsus)),
                    )
                    for wait in waits
                ]
            ),
            arbiters=tuple(arbiters),
            channel_duty_cycle=max(
                [launch.counts.duty_cycles.get(call, 0) for call in self.plan.channel_calls[block]],
                default=0,
            ),
        )


def _compute_distance(left: Sequence[float], right: Sequence[float]) -> float:
    return max([abs(a - b) for a, b in zip(left, right, strict=True)], default=0)


def _is_idle(counts: ExecutionCounts) -> bool:
    """Return whether most work-groups write nothing."""
    writes = [
        count
        for lsu, count in counts.active_counts.items()
        if lsu.kind != "on-chip" and lsu.first_access.op != "load"
    ]
    writes += [sum(totals.values()) for totals in counts.channel_calls.values()]
    return bool(writes) and sum(writes) < prod(counts.settings.num_groups) / 2
