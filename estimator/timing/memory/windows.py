"""Lists consecutive executions of a scope, in the order in which its LSUs see them.

Work-groups enter the pipeline in order, as do their work-items. A loop circulates as many threads
as it holds, and admits the next when one leaves. So in an NDRange loop, successive requests come
from successive work-items.
"""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from heapq import heappop, heappush
from itertools import accumulate, compress, islice
from math import ceil, prod
from typing import NamedTuple

from estimator.memory_system.pipeline import count_loop_slots, estimate_round_trip_cycles
from estimator.timing.execution.axes import SamplingPlan
from estimator.timing.execution.recurrences import LoopEnvironment
from estimator.timing.execution.sampling import Sample
from estimator.timing.execution.vectors import (
    Values,
    VectorFactory,
    gather_values,
    is_uniform,
    to_list,
)
from estimator.timing.memory.addresses import AddressModel
from frontend.analysis.divergence import ITEM
from frontend.graph.nodes import Loop

_MAX_ALIGNMENT = 256  # threads; a window starts at a multiple of this, or of a work-group
_MIN_ALTERNATING_TRIPS = 2
_MIN_BUSY_FRACTION = 0.125  # of a loop's slots, below which a window comes out short
_MAX_OUTER_FACTOR = 4  # an outer window that rarely enters the loop is at most this much longer
_MAX_NEST_FACTOR = 16  # likewise for any enclosing scope, which bounds the work of a deep nest


class Anchor(NamedTuple):
    """One execution that a window includes."""

    thread_index: int
    iterations: dict[Loop, int]


class WindowBuilder:
    def __init__(
        self, plan: SamplingPlan, addresses: AddressModel, make_vector: VectorFactory
    ) -> None:
        self._plan, self._addresses, self._make_vector = plan, addresses, make_vector
        self._counts = addresses.counts
        self._settings = settings = addresses.counts.settings
        self._group_threads = ceil(prod(settings.local_size) / plan.kernel.simd)
        self._pipelines = {pipeline.loop: pipeline for pipeline in plan.kernel.loops}

    def select_anchors(
        self, sample: Sample, weights: Sequence[float], count: int
    ) -> list[tuple[Anchor, float]]:
        """Return the points of `sample` at `count` quantiles of `weights`, with their fractions."""
        totals = list(accumulate(weights))
        points = [bisect_left(totals, (index + 0.5) / count * totals[-1]) for index in range(count)]
        return [
            (self._locate_point(sample.environment, point), points.count(point) / count)
            for point in dict.fromkeys(points)
        ]

    def count_circulating_threads(self, loop: Loop) -> int:
        """Return the number of threads whose iterations of `loop` alternate."""
        kernel = self._plan.kernel
        if kernel.kind == "task":
            return 1
        slot_count = count_loop_slots(self._pipelines[loop], kernel)
        if self._plan.group_slots is None:
            return slot_count
        thread_count = self._group_threads * self._plan.group_slots
        return thread_count if loop in self._plan.barrier_loops else min(thread_count, slot_count)

    def count_late_threads(self, loop: Loop | None) -> int:
        """Return the threads that enter `loop` after the first one has returned to its head.

        A loop holds more threads than its round trip takes cycles if memory answers sooner than
        scheduled. The late threads then alternate with the early ones in every later round.
        """
        if loop is None or self._plan.kernel.kind == "task" or loop in self._plan.barrier_loops:
            return 0
        entry_count, iteration_count = self._counts.loops[loop]
        if iteration_count < _MIN_ALTERNATING_TRIPS * entry_count:
            return 0
        thread_count = self._count_held_threads(loop)
        late_count = thread_count - estimate_round_trip_cycles(self._pipelines[loop])
        return int(max(0, min(late_count, thread_count / 2)))

    def order_by_arrival(self, loop: Loop | None, length: int) -> list[int] | None:
        """Return the indices of a window of `loop` with its early and late threads alternating, or
        None if it has no late threads."""
        if loop is None or not (late_count := self.count_late_threads(loop)):
            return None
        thread_count = self._count_held_threads(loop)
        order: list[int] = []
        for start in range(0, length, thread_count):
            end = min(start + thread_count, length)
            count = late_count * (end - start) // thread_count
            for early, late in enumerate(range(end - count, end), start):
                order += early, (late - thread_count) % length  # a late thread is one round behind
            order += range(start + count, end - count)
        return order

    def _count_held_threads(self, loop: Loop) -> int:
        launch_threads = self._group_threads * prod(self._settings.num_groups)
        unit_threads = max(self._group_threads, launch_threads // self._plan.kernel.compute_units)
        return min(self.count_circulating_threads(loop), unit_threads)

    def order_by_exit(self, window: LoopEnvironment, loop: Loop) -> Values:
        """Return the indices of the threads of `window`, in their order of exit from `loop`."""
        trip_counts = to_list(self._addresses.draw_trip_counts(window, loop), window.point_count)
        slot_count = self.count_circulating_threads(loop)
        admissions = dict(_admit_entries(trip_counts, slot_count, len(trip_counts)))
        exit_cycles, cycle = [], 0
        for entry, trip_count in enumerate(trip_counts):
            cycle = admissions.get(entry, cycle + 1)
            exit_cycles.append(cycle + trip_count * slot_count)
        return self._make_vector(sorted(range(len(trip_counts)), key=exit_cycles.__getitem__))

    def build_window(
        self, scope: Loop | None, anchor: Anchor, length: int, max_length: int | None = None
    ) -> LoopEnvironment | None:
        """Return about `length` executions of `scope` by its threads' first lanes, or None.

        `max_length` bounds the windows of the enclosing scopes.
        """
        if scope is None:
            return self._build_thread_window(anchor, length)
        counts, capacity = self._counts, min(length, self.count_circulating_threads(scope))
        entry_count, iteration_count = counts.loops[scope]
        # Threads with different trip counts are out of step once the first ones have left.
        is_ragged = capacity > 1 and self._plan.kernel.divergence[scope.repeat] & ITEM
        skipped_count = 2 * capacity if is_ragged and length > capacity else 0
        required_entries = skipped_count + capacity + ceil(length * entry_count / iteration_count)
        entry_rate = entry_count / sum(counts.samples[scope.scope].weights)
        max_length = max_length or _MAX_NEST_FACTOR * length
        outer_length = min(required_entries / entry_rate, _MAX_OUTER_FACTOR * length, max_length)
        outer = self.build_window(scope.scope, anchor, ceil(outer_length), max_length)
        if outer is None:
            return None
        trip_counts = to_list(self._addresses.draw_trip_counts(outer, scope), outer.point_count)
        entries, iterations = _order_iterations(
            trip_counts, capacity, skipped_count, anchor.iterations[scope], length
        )
        if not entries:
            return None
        window = outer.enter_loop(scope, self._make_vector(entries), self._make_vector(iterations))
        return self._draw_received_values(window)

    def expand_lanes(self, window: LoopEnvironment) -> LoopEnvironment:
        """Return `window` with a point for each SIMD lane of each thread."""
        simd, root = self._plan.kernel.simd, window
        items = self._make_vector(range(window.point_count * simd))
        indices = threads = items // simd
        while root.parent and root.parent_indices is not None:
            indices, root = root.parent_indices.take(indices), root.parent
        first_ids = gather_values(root.coordinates.get(("local_id", 0), 0), indices)
        return window.select_points(threads, {("local_id", 0): first_ids + items % simd})

    def _locate_point(self, environment: LoopEnvironment, point: int) -> Anchor:
        def get_element(values: Values) -> int:
            return int(values if is_uniform(values) else values.tolist()[point])

        iterations = {}
        while environment.parent and environment.loop:
            loop, parent_indices = environment.loop, environment.parent_indices
            iterations[loop] = get_element(environment.coordinates[loop.iteration])
            point = point if parent_indices is None else get_element(parent_indices)
            environment = environment.parent
        group_index = item_index = 0
        for dimension in (2, 1, 0):
            group_id, local_id = (
                get_element(environment.coordinates.get((op, dimension), 0))
                for op in ("group_id", "local_id")
            )
            group_index = group_index * self._settings.num_groups[dimension] + group_id
            item_index = item_index * self._settings.local_size[dimension] + local_id
        thread_index = group_index * self._group_threads + item_index // self._plan.kernel.simd
        return Anchor(thread_index, iterations)

    def _build_thread_window(self, anchor: Anchor, length: int) -> LoopEnvironment:
        settings, group_threads = self._settings, self._group_threads
        total = min(group_threads * prod(settings.num_groups), 1 << 60)
        length = min(length, total)
        alignment = min(group_threads, _MAX_ALIGNMENT)
        start = anchor.thread_index - anchor.thread_index % group_threads % alignment
        start = start if anchor.thread_index < start + length else anchor.thread_index
        start = min(start, total - length)
        threads = self._make_vector(range(length)) + start if length > 1 else start
        coordinates = {}
        for op, index, sizes in (
            ("local_id", threads % group_threads * self._plan.kernel.simd, settings.local_size),
            ("group_id", threads // group_threads, settings.num_groups),
        ):
            for dimension, size in enumerate(sizes):
                if size > 1:
                    coordinates[op, dimension], index = index % size, index // size
        context = self._counts.samples[None].environment.context
        return self._draw_received_values(
            LoopEnvironment(context, self._make_vector, length, coordinates)
        )

    def _draw_received_values(self, window: LoopEnvironment) -> LoopEnvironment:
        for read, sent in self._settings.channel_inputs.values.items():
            if read.scope is window.loop and len(sent.fractions) > 1:
                bounds = self._make_vector(list(accumulate(sent.fractions[:-1])))
                draws = self._addresses.draw_fractions(window)
                window.coordinates[read] = bounds.searchsorted(draws, side="right")
        return window


class LaneView:
    """The threads of a window, and on demand, the work-items in their SIMD lanes."""

    def __init__(self, threads: LoopEnvironment, builder: WindowBuilder) -> None:
        self.threads = threads
        self._builder = builder
        self._simd = threads.context.settings.kernel.simd

    @cached_property
    def items(self) -> LoopEnvironment:
        return self._builder.expand_lanes(self.threads) if self._simd > 1 else self.threads

    def select_lane(self, item_values: Values, lane: int) -> Values:
        return item_values if is_uniform(item_values) else item_values[lane :: self._simd]


def _admit_entries(
    trip_counts: list[int], slot_count: int, max_count: int
) -> list[tuple[int, int]]:
    """Return the first entries of a loop, each with the cycle in which it gets a slot.

    Entry `n` arrives in cycle `n`. A slot passes the loop's head once in `slot_count` cycles.
    """
    free_cycles, cycle = [0] * slot_count, 0  # by slot
    release_heap: list[int] = []  # has the release cycle of every busy slot
    admissions: list[tuple[int, int]] = []
    entered = (entry for entry, trip_count in enumerate(trip_counts) if trip_count > 0)
    for entry in islice(entered, max_count):
        if cycle < entry:
            cycle = entry
        if len(release_heap) == slot_count and cycle < (release_cycle := heappop(release_heap)):
            cycle = release_cycle
        while free_cycles[cycle % slot_count] > cycle:
            cycle += 1
        free_cycles[cycle % slot_count] = end_cycle = cycle + trip_counts[entry] * slot_count
        heappush(release_heap, end_cycle)
        admissions.append((entry, cycle))
    return admissions


def _order_iterations(
    trip_counts: list[int], slot_count: int, skipped_count: int, first_iteration: int, length: int
) -> tuple[list[int], list[int]]:
    """Return the entry and iteration of `length` consecutive executions of a loop.

    They start after `skipped_count` entries, and in a long loop, at `first_iteration` of the next.
    """
    admissions = _admit_entries(trip_counts, slot_count, skipped_count + length)
    if not admissions:
        return [], []
    entry, cycle = admissions[skipped_count if len(admissions) > 1.5 * skipped_count else 0]
    slots = sorted({cycle % slot_count for _, cycle in admissions})
    columns, width = {slot: index for index, slot in enumerate(slots)}, len(slots)
    end_round = max([cycle // slot_count + trip_counts[entry] for entry, cycle in admissions])
    busy_fraction = sum([trip_counts[entry] for entry, _ in admissions]) / (end_round * width)
    round_count = ceil(length / width / max(busy_fraction, _MIN_BUSY_FRACTION)) + 1
    first_round = cycle // slot_count + max(
        0, min(first_iteration, trip_counts[entry] - round_count)
    )
    entries, iterations = [-1] * (round_count * width), [0] * (round_count * width)
    for entry, cycle in admissions:
        start_round = cycle // slot_count - first_round
        if start_round >= round_count:
            break
        first, end = -start_round if start_round < 0 else 0, trip_counts[entry]
        if end > round_count - start_round:
            end = round_count - start_round
        if first < end:
            start = (start_round + first) * width + columns[cycle % slot_count]
            cells = slice(start, start + (end - first) * width, width)
            entries[cells], iterations[cells] = [entry] * (end - first), range(first, end)
    if -1 in entries[:length]:
        is_busy = [entry >= 0 for entry in entries]
        entries, iterations = list(compress(entries, is_busy)), list(compress(iterations, is_busy))
    return entries[:length], iterations[:length]
