"""Divides an axis into boxes in which no condition changes, for each point outside it.

Linear conditions are cut in closed form, and others are traced. If a trace would take too many
steps, random segments of the axis are traced instead, or the conditions that change most often are
left to the sample.
"""

from collections.abc import Mapping
from random import Random
from typing import NamedTuple

from estimator.timing.execution.axes import Axis, Role, SamplingPlan
from estimator.timing.execution.cuts import cut_axis
from estimator.timing.execution.recurrences import LoopEnvironment
from estimator.timing.execution.traces import Box, Trace
from estimator.timing.execution.vectors import ListVector, to_list
from frontend.graph.nodes import Node

_MAX_STEPS = 400
_SEGMENT_STEPS = 40
_MIN_SKIPPED_INDICES = 4  # per step, for segments to be better than single points


class Partition(NamedTuple):
    boxes: Mapping[int, list[Box]]  # by parent point
    index_boxes: Mapping[int, list[Box]] = {}  # in which addresses are linear, if they are known
    is_irregular: bool = False  # some condition changes within a box
    is_segmented: bool = False  # the boxes cover only a sample of the axis


class AxisPartitioner:
    """Partitions `axis` at the points of `environment` that `extents` has a length for."""

    def __init__(
        self,
        plan: SamplingPlan,
        axis: Axis,
        environment: LoopEnvironment,
        extents: Mapping[int, int],
    ) -> None:
        self._plan, self._axis = plan, axis
        self._environment, self._context = environment, environment.context
        self._extents = extents

    def partition_axis(self, segment_count: int, random: Random) -> Partition:
        axis = self._axis
        roots, is_irregular = list(axis.traced), axis.is_irregular
        while traces := self._start_traces(roots):
            failed = next(
                (
                    one
                    for parent, one in traces.items()
                    if not self._extend_trace(one, self._extents[parent])
                ),
                None,
            )
            if failed is None:
                boxes = self._list_boxes(traces)
                if not axis.has_traced_conditions:
                    return Partition(self._cut_linear_forms(), boxes, is_irregular)
                return Partition(
                    boxes, boxes if len(roots) == len(axis.traced) else {}, is_irregular
                )
            roles = {role for _, role in roots}
            if not roles <= {Role.CONTROL, Role.GUARD}:
                roots = [root for root in roots if root[1] in (Role.CONTROL, Role.GUARD)]
                is_irregular |= Role.AMOUNT in roles
                continue
            if Role.CONTROL in roles and (
                segments := self._trace_segments(traces, failed, segment_count, random)
            ):
                ends = self._trace_ends(traces, failed)
                return Partition(segments, ends, is_irregular, is_segmented=True)
            limit = max(failed.change_counts) / 2
            roots = [
                root
                for root, count in zip(roots, failed.change_counts, strict=True)
                if count < limit
            ]
            is_irregular = True
        return Partition(self._cut_linear_forms(), {}, is_irregular)

    def _start_traces(self, roots: list[tuple[Node, Role]]) -> dict[int, Trace]:
        """Return a trace of `roots` for each parent. Remove those whose inputs are unknown."""
        plan, axis, environment = self._plan, self._axis, self._environment
        slice = plan.get_slice(axis, [node for node, _ in roots]) if roots else None
        if slice and not environment.can_evaluate(slice.inputs):
            roots[:] = [
                one
                for one in roots
                if environment.can_evaluate(plan.get_slice(axis, [one[0]]).inputs)
            ]
            slice = plan.get_slice(axis, [node for node, _ in roots])
        if slice is None or slice.is_affine:
            return {}
        inputs, indices = environment.list_distinct_inputs(slice)
        if not inputs:
            return {}
        return {
            parent: self._context.get_trace(slice, inputs[indices[parent]])
            for parent in self._extents
        }

    def _extend_trace(self, trace: Trace, length: int) -> bool:
        return self._context.extend_trace(trace, length, _MAX_STEPS) and trace.length >= length

    def _list_boxes(self, traces: Mapping[int, Trace]) -> dict[int, list[Box]]:
        keys = {(trace, self._extents[parent]) for parent, trace in traces.items()}
        boxes = {(trace, extent): trace.list_boxes(extent) for trace, extent in keys}
        trace, *others = {*traces.values()}
        if not others:
            self._context.uniform_slices.update(dict.fromkeys(trace.slice.state, trace.slice))
        return {parent: boxes[trace, self._extents[parent]] for parent, trace in traces.items()}

    def _cut_linear_forms(self) -> dict[int, list[Box]]:
        linear_forms = self._axis.linear_forms
        columns = [
            self._environment.evaluate_node(node) for form in linear_forms for node in form[:3]
        ]
        vectors = [one.tolist() for one in columns if isinstance(one, ListVector)]
        boxes_by_key: dict[tuple[int, ...], list[Box]] = {}
        boxes = {}
        for parent, extent in self._extents.items():
            key = extent, *[vector[parent] for vector in vectors]
            if key not in boxes_by_key:
                row = [
                    one.tolist()[parent] if isinstance(one, ListVector) else one for one in columns
                ]
                boxes_by_key[key] = cut_axis(linear_forms, row, extent)
            boxes[parent] = boxes_by_key[key]
        return boxes

    def _trace_segments(
        self, traces: Mapping[int, Trace], failed: Trace, segment_count: int, random: Random
    ) -> dict[int, list[Box]]:
        """Return the boxes of one segment in each of some equal strata, or none if too costly."""
        indices_per_step = failed.length // max(1, failed.step_count)
        stratum_count = segment_count // len(traces)
        if indices_per_step < _MIN_SKIPPED_INDICES or not stratum_count:
            return {}
        boxes: dict[int, list[Box]] = {parent: [] for parent in traces}
        for parent, trace in traces.items():
            for stratum in range(stratum_count):
                first, end = (
                    self._extents[parent] * n // stratum_count for n in (stratum, stratum + 1)
                )
                length = min(end - first, indices_per_step * _SEGMENT_STEPS)
                start = random.randint(first, end - length)
                segment = self._start_segment(trace, parent, start)
                if segment is None or not self._extend_trace(segment, length):
                    return {}
                stratum_range = range(first, end)
                boxes[parent] += [
                    box._replace(weight=(end - first) / length, stratum=stratum_range)
                    for box in segment.list_boxes(length)
                ]
        return boxes

    def _trace_ends(self, traces: Mapping[int, Trace], failed: Trace) -> dict[int, list[Box]]:
        """Return the boxes of the first and last segment, where addresses tend to be extreme."""
        boxes: dict[int, list[Box]] = {parent: [] for parent in traces}
        for parent, trace in traces.items():
            extent = self._extents[parent]
            length = min(extent, failed.length // max(1, failed.step_count) * _SEGMENT_STEPS)
            for start in (0, extent - length):
                segment = self._start_segment(trace, parent, start)
                if segment and self._extend_trace(segment, length):
                    boxes[parent] += segment.list_boxes(length)
        return boxes

    def _start_segment(self, trace: Trace, parent: int, start: int) -> Trace | None:
        state, loop = [], self._axis.variable.scope
        if loop and trace.slice.state:
            point = self._environment.enter_loop(loop, ListVector([parent]), ListVector([start]))
            state = [point.evaluate_node(carried) for carried in trace.slice.state]
        if any(values is None for values in state):
            return None
        return Trace(trace.slice, trace.inputs, start, [to_list(values, 1)[0] for values in state])
