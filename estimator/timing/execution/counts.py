"""Counts how often each block, loop, memory access and channel call executes in one launch.

It walks the loop nest once with a weighted sample, so its cost does not grow with the launch.
"""

from collections.abc import Sequence
from math import expm1, prod
from operator import mul
from typing import NamedTuple

from estimator.hardware.model import Block, LoopPipeline, Lsu
from estimator.timing.execution.axes import SamplingPlan, Stages
from estimator.timing.execution.branch_probability import BranchProbabilities
from estimator.timing.execution.closed_forms import LOADED
from estimator.timing.execution.launch import ChannelValues
from estimator.timing.execution.recurrences import LaunchContext, LoopEnvironment
from estimator.timing.execution.sampling import LaunchSampler, Sample
from estimator.timing.execution.statistics import (
    compute_duty_cycle,
    compute_max_counts,
    estimate_relative_error,
)
from estimator.timing.execution.trip_counts import TripCountModel
from estimator.timing.execution.vectors import Values, is_uniform, select_maximum, to_list
from frontend.analysis.divergence import DATA, ITEM
from frontend.diagnostics import Location
from frontend.graph.arithmetic import Number
from frontend.graph.nodes import Loop, Node

MAX_EXECUTION_COUNT = 1e100

_MAX_SENT_VALUES = 64  # distinct ones that a reader is sampled at


class BlockCount(NamedTuple):
    execution_count: float = 0.0  # by work-items, or by iterations in a single-work-item kernel
    # By the busiest work-item between each two barriers: in the mean and in the busiest work-group.
    group_max_count: float = 0.0
    launch_max_count: float = 0.0
    duty_cycle: float = 1.0


class LoopCount(NamedTuple):
    entry_count: float = 0.0
    iteration_count: float = 0.0


class ExecutionCounts:
    def __init__(self, plan: SamplingPlan, context: LaunchContext, sampler: LaunchSampler) -> None:
        self.settings = settings = context.settings
        self.probabilities = BranchProbabilities(settings)
        self.trip_counts = TripCountModel(settings)
        self.blocks = dict.fromkeys(settings.kernel.blocks, BlockCount())
        self.loops = {pipeline.loop: LoopCount() for pipeline in settings.kernel.loops}
        # The mean trip count, weighted by iterations: that of the entries that do the work.
        self.weighted_trip_counts: dict[Loop, float] = {}
        self.samples: dict[Loop | None, Sample] = {}  # of each scope that executes
        self.active_counts: dict[Lsu, float] = dict.fromkeys(plan.guards, 0.0)  # by work-items
        self.channel_calls: dict[Node, dict[int, float]] = {}  # by index into a channel array
        self.sent_values: dict[Node, ChannelValues] = {}
        # The fraction of the launch in which a loop, a guarded LSU or a channel call is busy.
        self.duty_cycles: dict[Lsu | Node | None, float] = {None: 1.0}
        self.max_error = 0.0  # the largest relative error of a sampled condition's rate
        self.uncertain_location: Location | None = None
        self._plan, self._sampler = plan, sampler
        self._count_stages(settings.kernel.stages, None, sampler.sample_outer_ids())

    def get_activity(self, environment: LoopEnvironment, lsu: Lsu) -> Values:
        """Return the probability that some access of `lsu` is enabled."""
        activity: Values = 0
        for guard in self._plan.guards[lsu]:
            probability = self.probabilities.get_probability(environment, guard)
            if is_uniform(probability) and probability == 1:
                return 1
            activity = select_maximum(activity, probability)
        return activity

    def _count_stages(self, stages: Stages, scope: Loop | None, outer_sample: Sample) -> None:
        if not any(outer_sample.weights):
            return
        plan = self._plan
        outer_sample = self._sample_received_values(stages, outer_sample)
        sample = self.samples[scope] = self._sampler.sample_local_ids(outer_sample, scope)
        total = sum(sample.weights)
        is_task = plan.kernel.kind == "task"
        count = BlockCount(
            total,
            *((total, total) if is_task else compute_max_counts(sample)),
            self.duty_cycles[scope],
        )
        lsus_by_guards: dict[tuple[Node, ...], Lsu] = {}
        for stage in stages:
            if isinstance(stage, LoopPipeline):
                self._count_loop(stage, outer_sample if stage.loop in plan.item_axes else sample)
                continue
            self.blocks[stage] = count
            for lsu in plan.lsus[stage]:
                first = lsus_by_guards.setdefault(plan.guards[lsu], lsu)
                if first is lsu:
                    activity = self.get_activity(sample.environment, lsu)
                    weights = self._weigh_points(sample, activity, lsu.first_access)
                    self.active_counts[lsu] = sum(weights)
                    self.duty_cycles[lsu] = self._compute_duty_cycle(sample, weights, scope)
                self.active_counts[lsu] = self.active_counts[first]
                self.duty_cycles[lsu] = self.duty_cycles[first]
            for call in plan.channel_calls[stage]:
                self._count_channel_call(call, sample)

    def _sample_received_values(self, stages: Stages, sample: Sample) -> Sample:
        received = self.settings.channel_inputs.values
        if received and self._plan.has_received_control:
            blocks = [stage for stage in stages if isinstance(stage, Block)]
            for call in (call for block in blocks for call in self._plan.channel_calls[block]):
                if call in received and len(received[call].fractions) > 1:
                    sample = self._sampler.sample_received_values(sample, call, received[call])
        return sample

    def _weigh_points(self, sample: Sample, probability: Values, effect: Node) -> list[float]:
        """Return how often `effect`, which has `probability`, executes at each point."""
        weights = sample.weights
        if not is_uniform(probability) or probability != 1:
            weights = list(map(mul, weights, to_list(probability, len(weights))))
        self._check_error(sample, weights, effect.operands[0], effect)
        return weights

    def _check_error(
        self, sample: Sample, weights: list[float], source: Node, effect: Node
    ) -> None:
        """Record the sampling error of `weights`, which `source` determines for `effect`."""
        if sample.uncertain_bits and sample.uncertain_bits & self._plan.forms.get_mask(source):
            error = estimate_relative_error(sample, weights)
            if error > self.max_error:
                self.max_error, self.uncertain_location = error, effect.location

    def _compute_duty_cycle(
        self, sample: Sample, weights: list[float], scope: Loop | None
    ) -> float:
        ratios = {
            weight / total for weight, total in zip(weights, sample.weights, strict=True) if total
        }
        return compute_duty_cycle(sample, weights) if len(ratios) > 1 else self.duty_cycles[scope]

    def _count_loop(self, pipeline: LoopPipeline, sample: Sample) -> None:
        loop, environment, point_count = pipeline.loop, sample.environment, len(sample.weights)
        entry_rates = self.probabilities.get_probability(environment, loop.operands[0])
        entry_weights = self._weigh_points(sample, entry_rates, loop)
        if not any(entry_weights):
            return
        self.trip_counts.calibrate_loop(environment, loop, entry_weights)
        trip_counts = to_list(self.trip_counts.get_trip_counts(environment, loop), point_count)
        iteration_count = sum(map(mul, entry_weights, trip_counts))
        if iteration_count > MAX_EXECUTION_COUNT:
            trip_counts = [count * MAX_EXECUTION_COUNT / iteration_count for count in trip_counts]
            iteration_count = MAX_EXECUTION_COUNT
            message = f"no loop of {self.settings.launch.kernel} exceeds 1e100 iterations"
            self.settings.record_assumption("work-limit", message, "--trips LINE=N")
        item_count = prod(self.settings.local_size) if loop in self._plan.item_axes else 1
        self.loops[loop] = LoopCount(sum(entry_weights) * item_count, iteration_count * item_count)
        for conjunct in environment.get_trip_bound(loop).unresolved:
            if conjunct.branch is None or self.settings.get_branch_rate(conjunct.branch) is None:
                self.probabilities.set_outcome(conjunct.node, conjunct.expected)
        inner_sample = self._sampler.sample_iterations(
            sample, loop, to_list(entry_rates, point_count), trip_counts
        )
        iteration_weights = list(map(mul, entry_weights, trip_counts))
        if iteration_count:
            weighted_sum = sum(map(mul, iteration_weights, trip_counts))
            self.weighted_trip_counts[loop] = weighted_sum / iteration_count
        self._check_error(sample, iteration_weights, loop.repeat, loop)
        self.duty_cycles[loop] = self._compute_duty_cycle(sample, iteration_weights, loop.scope)
        self._count_stages(pipeline.stages, loop, inner_sample)
        if self._plan.kernel.divergence[loop] & DATA and self._plan.kernel.divergence[loop] & ITEM:
            self._raise_max_counts(pipeline)

    def _raise_max_counts(self, pipeline: LoopPipeline) -> None:
        """If data decides which work-items enter a loop, one that does takes all its iterations."""
        entry_count, iteration_count = self.loops[pipeline.loop]
        entry_count = min(entry_count, iteration_count)
        for block in pipeline.stages:
            if isinstance(block, Block) and entry_count:
                total, group_count, launch_count, duty_cycle = self.blocks[block]
                group_entries = entry_count / prod(self.settings.num_groups)
                self.blocks[block] = BlockCount(
                    total,
                    max(group_count, -expm1(-group_entries) * total / entry_count),
                    max(launch_count, -expm1(-entry_count) * total / entry_count),
                    duty_cycle,
                )

    def _count_channel_call(self, call: Node, sample: Sample) -> None:
        environment, point_count = sample.environment, len(sample.weights)
        probability = self.probabilities.get_probability(environment, call.operands[0])
        weights = self._weigh_points(sample, probability, call)
        self.duty_cycles[call] = self._compute_duty_cycle(sample, weights, call.scope)
        indices = environment.evaluate_node(call.operands[1])
        counts = self.channel_calls[call] = {}
        if indices is None:
            element_count = prod(call.detail.channel.dimensions)
            counts.update(dict.fromkeys(range(element_count), sum(weights) / element_count))
        else:
            for index, weight in zip(to_list(indices, point_count), weights, strict=True):
                counts[index] = counts.get(index, 0) + weight
        columns = {
            field: to_list(values, point_count)
            for field, operand in enumerate(call.operands[2:])
            if not operand.type.is_float
            and not self._plan.forms.get_mask(operand) & LOADED
            and (values := environment.evaluate_node(operand)) is not None
        }
        if columns and any(weights):
            self.sent_values[call] = _tabulate_values(columns, weights)


def _tabulate_values(columns: dict[int, list[Number]], weights: Sequence[float]) -> ChannelValues:
    totals: dict[tuple[Number, ...], float] = {}
    for row, weight in zip(zip(*columns.values(), strict=True), weights, strict=True):
        if weight:
            totals[row] = totals.get(row, 0) + weight
    rows = sorted(totals)
    size = -(-len(rows) // _MAX_SENT_VALUES)
    groups = [rows[start : start + size] for start in range(0, len(rows), size)]
    medians = [group[(len(group) - index % 2) // 2] for index, group in enumerate(groups)]
    total = sum(weights)
    return ChannelValues(
        dict(zip(columns, zip(*medians, strict=True), strict=True)),
        [sum(map(totals.__getitem__, group)) / total for group in groups],
    )
