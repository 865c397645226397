"""Chooses the work-items and iterations that stand for a whole launch.

A sample grows one axis at a time. The axis is divided into boxes in which no condition changes, and
each box gets at least one point. Further points are drawn at random within equal strata, so no
period can alias with them. Points of weight 0 lie at the corners of the boxes, where addresses have
their extremes.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import ceil, prod
from random import Random
from typing import Literal, NamedTuple

from estimator.timing.execution.axes import Axis, SamplingPlan
from estimator.timing.execution.launch import ChannelValues
from estimator.timing.execution.partitions import AxisPartitioner, Partition
from estimator.timing.execution.recurrences import LaunchContext, LoopEnvironment
from estimator.timing.execution.traces import Box
from estimator.timing.execution.vectors import ListVector, Values, compact_values, make_list_vector
from frontend.graph.nodes import Loop, Node
from frontend.graph.traversal import list_enclosing_loops

_MAX_ENUMERATED_EXTENT = 32
_MAX_POINTS = 8192
_MAX_CORNERS = 64  # under one parent
_MAX_CORNER_FACTOR = 8  # for all parents together
_MAX_RANDOM_CORNERS = 128
_MIN_TIMELINE_EXTENT = 8  # a shorter axis does not show when in a launch something happens
_MIN_NEST_STRATA = 4  # with fewer per axis, a deep nest's count is only an order of magnitude
_DEEP_NEST_AXES = 5

Interval = tuple[float, float]  # fractions of a launch, in program order
AxisKind = Literal["outer-id", "local-id", "iteration"]


class SampleSize(NamedTuple):
    point_count: int  # to which varying axes may grow a sample
    stratum_count: int  # along one such axis
    irregular_point_count: int  # if a condition must be sampled
    segment_count: int


class Point(NamedTuple):
    parent: int  # an index into the sample before this axis was added
    position: int  # on this axis
    weight: float  # the executions that it stands for
    interval: Interval | None = None  # in which they happen; None if throughout
    stratum: int | None = None  # on the outermost axis that is not covered exactly


class Sample(NamedTuple):
    environment: LoopEnvironment
    weights: list[float]
    points: Sequence[Point]
    parent: Sample | None = None
    last_axis: AxisKind = "outer-id"
    uncertain_bits: int = 0  # the axes along which a nonlinear condition is only sampled


class LaunchSampler:
    def __init__(self, plan: SamplingPlan, context: LaunchContext, size: SampleSize) -> None:
        self._plan, self._context, self._size = plan, context, size
        self._random = Random(0)
        self._stratum_count = 0

    def sample_outer_ids(self) -> Sample:
        """Return the sample of work-groups, or of work-items if the plan is not grouped."""
        environment = LoopEnvironment(self._context, make_list_vector, 1, {})
        weight = self._context.settings.channel_inputs.executed_fraction
        sample = Sample(environment, [weight], [Point(0, 0, weight)])
        inner_count = self._count_varying(self._plan.item_axes.get(None, []))
        return (
            self._add_id_axes(sample, self._plan.outer_axes, inner_count, None)
            if weight
            else sample
        )

    def sample_local_ids(self, sample: Sample, scope: Loop | None) -> Sample:
        return self._add_id_axes(sample, self._plan.item_axes.get(scope, []), 0, scope)

    def sample_iterations(
        self, sample: Sample, loop: Loop, entry_rates: list[float], trip_counts: list[float]
    ) -> Sample:
        """Return the sample inside `loop`, given its entry rate and trip count at each point."""
        plan = self._plan
        extents = {
            parent: ceil(count)
            for parent, count in enumerate(trip_counts)
            if count and entry_rates[parent]
        }
        scales = {
            parent: entry_rates[parent] * trip_counts[parent] / n for parent, n in extents.items()
        }
        inner_count = plan.varying_depths[loop] + self._count_varying(plan.item_axes.get(loop, []))
        points, bits = self._expand_axis(sample, plan.loop_axes[loop], extents, scales, inner_count)
        parents, positions, weights = _split_columns(points)
        environment = sample.environment.enter_loop(loop, parents, positions)
        return Sample(environment, weights, points, sample, "iteration", bits)

    def sample_received_values(self, sample: Sample, read: Node, sent: ChannelValues) -> Sample:
        """Return `sample` with each point split among the values that `read` receives."""
        points = self._limit_points(
            [
                Point(parent, index, point.weight * fraction, point.interval, point.stratum)
                for parent, point in enumerate(sample.points)
                for index, fraction in enumerate(sent.fractions)
            ]
        )
        parents, positions, weights = _split_columns(points)
        environment = sample.environment.select_points(parents, {read: positions})
        return Sample(environment, weights, points, sample, "iteration", sample.uncertain_bits)

    def _get_extent(self, axis: Axis) -> int:
        settings = self._context.settings
        sizes = {
            "global_id": settings.global_size,
            "group_id": settings.num_groups,
            "local_id": settings.local_size,
        }
        return int(sizes[axis.variable.op][axis.variable.detail])

    def _count_varying(self, id_axes: Sequence[Axis]) -> int:
        return sum([axis.needs_strata and self._get_extent(axis) > 1 for axis in id_axes])

    def _add_id_axes(
        self, sample: Sample, axes: list[Axis], inner_count: int, scope: Loop | None
    ) -> Sample:
        for index, axis in enumerate(axes):
            if (extent := self._get_extent(axis)) == 1:
                continue
            remaining = self._count_varying(axes[index + 1 :]) + self._plan.varying_depths[scope]
            extents, scales = (dict.fromkeys(range(len(sample.points)), n) for n in (extent, 1))
            points, bits = self._expand_axis(sample, axis, extents, scales, inner_count + remaining)
            parents, ids, weights = _split_columns(points)
            op, dimension = axis.variable.op, axis.variable.detail
            coordinates = {(op, dimension): ids}
            if op == "global_id":
                size = self._context.settings.local_size[dimension]
                coordinates = {
                    ("group_id", dimension): ids // size,
                    ("local_id", dimension): ids % size,
                }
            environment = sample.environment.select_points(parents, coordinates)
            kind: AxisKind = "local-id" if op == "local_id" else "outer-id"
            sample = Sample(environment, weights, points, sample, kind, bits)
        return sample

    def _expand_axis(
        self,
        sample: Sample,
        axis: Axis,
        extents: dict[int, int],
        scales: Mapping[int, float],
        inner_count: int,
    ) -> tuple[list[Point], int]:
        """Return the points along `axis` for the parents in `extents`, and the uncertain axes.

        `inner_count` varying axes inside `axis` share the sample size with it.
        """
        weighted = [parent for parent in extents if sample.weights[parent]]
        extent = max(extents.values(), default=0)
        max_points = self._size.point_count * 4 if axis.is_varying else _MAX_ENUMERATED_EXTENT
        is_short = extent <= _MAX_ENUMERATED_EXTENT and extent * len(weighted) <= max_points
        if is_enumerated := is_short and (axis.is_varying or axis.has_traced_conditions):
            partition = Partition({p: [Box(0, ((n, 1),), True)] for p, n in extents.items()})
            stratum_count = extent
        else:
            partitioner = AxisPartitioner(self._plan, axis, sample.environment, extents)
            partition = partitioner.partition_axis(self._size.segment_count, self._random)
            stratum_count = self._count_strata(axis, partition, len(weighted), inner_count, extent)
        is_varying = axis.is_varying or partition.is_irregular
        is_uncertain = partition.is_segmented or (
            (partition.is_irregular or axis.has_nonlinear_inner_condition)
            and stratum_count < extent
        )
        points: list[Point] = []
        for parent in weighted:
            outer, boxes = sample.points[parent], partition.boxes[parent]
            outer = Point(parent, extents[parent], outer.weight * scales[parent], *outer[3:])
            min_count = stratum_count * min(1, 2 / len(boxes))
            for box in boxes:
                size = prod([count for count, _ in box.dimensions])
                count = max(min_count, stratum_count * size * box.weight / extents[parent])
                count = min(size, max(1, round(count))) if is_varying or box.is_mixed else 1
                points += self._draw_points(outer, box, size, count, is_uncertain)
        corners = self._place_corners(sample, axis, partition, extents, is_enumerated)
        return self._limit_points(
            points
        ) + corners, sample.uncertain_bits | axis.bits * is_uncertain

    def _count_strata(
        self, axis: Axis, partition: Partition, parent_count: int, inner_count: int, extent: int
    ) -> int:
        if not partition.is_irregular and not axis.needs_strata:
            return 1
        size = self._size
        budget = size.irregular_point_count if partition.is_irregular else size.point_count
        budget *= 4 if inner_count > 2 and not partition.is_irregular else 1
        count = round((budget / max(1, parent_count)) ** (1 / (1 + inner_count)))
        count += count % 2 if count > 1 else 0
        loop = axis.variable.scope
        if loop and count < min(_MIN_NEST_STRATA, extent) and inner_count >= _DEEP_NEST_AXES:
            outermost = list_enclosing_loops(axis.variable)[-1].location
            message = f"the bounds in the nest on line {outermost.line} depend on too many loops"
            self._context.settings.record_assumption(
                "work-limit", f"{message}, and are sampled sparsely", "--trips LINE=N", outermost
            )
        return max(1, count if partition.is_irregular else min(count, size.stratum_count))

    def _draw_points(
        self, outer: Point, box: Box, size: int, count: int, is_uncertain: bool
    ) -> list[Point]:
        """Return a point in each of `count` strata of `box`, under `outer`, whose position is the
        extent of the axis.

        Consecutive strata take mirrored positions, which makes the sum of a linear function exact.
        """
        parent, extent, weight, interval, stratum = outer
        has_interval = interval is None and extent >= _MIN_TIMELINE_EXTENT
        has_stratum = stratum is None and is_uncertain and (count < size or box.weight > 1)
        dimensions, points, offset = box.dimensions[::-1], [], 0.0
        is_latin = 1 < count < size and len(dimensions) > 1
        inner_digits = [self._draw_digits(n, count) for n, _ in dimensions[:-1]] if is_latin else []
        for index in range(count):
            offset = 1 - offset if index % 2 else self._random.random()
            start, end = size * index // count, size * (index + 1) // count
            ordinal, position = min(end - 1, start + int(offset * (end - start))), box.start
            for level, (digit_count, stride) in enumerate(dimensions):
                ordinal, digit = divmod(ordinal, digit_count)
                position += stride * (
                    inner_digits[level][index] if level < len(inner_digits) else digit
                )
            if has_interval:
                covered = box.stratum or box.get_range(start, end)
                interval = covered.start / extent, covered.stop / extent
            if has_stratum:
                self._stratum_count += 1
                stratum = -box.stratum.stop if box.stratum else self._stratum_count
            points.append(
                Point(parent, position, weight * box.weight * (end - start), interval, stratum)
            )
        return points

    def _draw_digits(self, digit_count: int, count: int) -> list[int]:
        """Return `count` digits that cover their range evenly, in random order."""
        offset = self._random.random()
        digits = [
            int((index + (1 - offset if index % 2 else offset)) * digit_count / count) % digit_count
            for index in range(count)
        ]
        self._random.shuffle(digits)
        return digits

    def _place_corners(
        self,
        sample: Sample,
        axis: Axis,
        partition: Partition,
        extents: dict[int, int],
        is_enumerated: bool,
    ) -> list[Point]:
        parents = [parent for parent in extents if not sample.weights[parent]]
        if not axis.has_extremes:
            return [Point(parent, 0, 0.0) for parent in parents]
        if not parents or sample.uncertain_bits:
            weighted = [parent for parent in extents if sample.weights[parent]]
            parents = sorted({*weighted[:1], *weighted[-1:]}) + parents
        is_unsolved = axis.has_irregular_index or bool(
            axis.traced and (partition.is_segmented or not partition.index_boxes)
        )
        has_conditions = axis.linear_forms or axis.has_nonlinear_inner_condition
        corners = []
        for parent in parents:
            extent, positions = extents[parent], set()
            if is_unsolved or (is_enumerated and has_conditions):
                count = min(
                    extent, max(_MAX_ENUMERATED_EXTENT, _MAX_RANDOM_CORNERS // len(parents))
                )
                boxes = partition.boxes[parent]
                if count < extent and len(boxes) > 1:  # a rare path needs as many as a common one
                    chosen = self._random.choices(boxes, k=count)
                    positions.update([box.draw_index(self._random) for box in chosen])
                else:
                    positions.update(self._random.sample(range(extent), count))
            for box in (*partition.boxes[parent], *partition.index_boxes.get(parent, ())):
                positions.update(box.list_corners())
            corners += [Point(parent, position, 0.0) for position in sorted(positions)]
        max_count = _MAX_CORNERS * min(len(parents), _MAX_CORNER_FACTOR)
        max_count += _MAX_RANDOM_CORNERS * is_unsolved
        if len(corners) > max_count:
            corners[1:-1] = sorted(self._random.sample(corners[1:-1], max_count - 2))
        return corners

    def _limit_points(self, points: list[Point]) -> list[Point]:
        if len(points) <= _MAX_POINTS:
            return points
        indices = sorted(self._random.sample(range(len(points)), _MAX_POINTS))
        scale = len(points) / _MAX_POINTS
        return [points[index]._replace(weight=points[index].weight * scale) for index in indices]


def _split_columns(points: list[Point]) -> tuple[ListVector, Values, list[float]]:
    """Return the parents, positions and weights of `points`."""
    parents, positions, weights, *_ = (
        map(list, zip(*points, strict=True)) if points else ([], [0], [])
    )
    return ListVector(parents), compact_values(ListVector(positions)), weights
