"""Evaluates the requests that a launch's LSUs make in a few windows.

Loaded indices have one model. An index that is loaded anew for each request is uniformly random
within its range. One from which a loop counts on is an offset: each such segment follows the one
before, as the rows of a sparse matrix do. The range has one element for each distinct request, and
at least one for each work-item, unless a hint, the buffer's size or a mask bounds it.
"""

from collections.abc import Sequence
from itertools import accumulate
from math import ceil, prod
from operator import mul, ne
from typing import NamedTuple

from estimator.hardware.model import Lsu
from estimator.timing.execution.axes import SamplingPlan
from estimator.timing.execution.cuts import AXIS_OPS
from estimator.timing.execution.recurrences import LoopEnvironment
from estimator.timing.execution.vectors import (
    Values,
    VectorFactory,
    count_distinct_values,
    find_maximum,
    find_minimum,
    gather_values,
    is_uniform,
    to_list,
    truncate_values,
)
from estimator.timing.memory.access_patterns import compute_request_stride
from estimator.timing.memory.addresses import AddressModel
from estimator.timing.memory.windows import LaneView, WindowBuilder
from frontend.analysis.divergence import LANE
from frontend.analysis.polynomial import Polynomial
from frontend.graph.nodes import Loop, Node

PATTERN_LENGTH = 128  # requests that show a pattern

_SHORT_LENGTH = 64
_MAX_SAMPLED_LSUS = 16  # of one scope; the others behave like the sampled ones of their class
_MAX_CACHED_LSUS = 4
_UNCACHED_REQUESTS = 6144  # in all windows of one launch
_MIN_UNCACHED_LENGTH, _MAX_UNCACHED_LENGTH = 256, 2048
_CACHED_LENGTH, _MAX_CACHED_LENGTH = 1024, 4096
_MIN_STEADY_RATE = 0.95  # a request that is made this often is taken to be made always
_WORD_ITERATIONS = 16  # a thread that reads 4-byte elements fetches a word this often
_MIN_CACHED_FRACTION = 0.05  # of a launch's requests, for a scope to deserve a long window
_IRREGULAR_ANCHOR_COUNT = 6
_MAX_BOUNDED_ITEMS = 1 << 24  # random addresses with a wider span have no mask


class IndexSpread(NamedTuple):
    """What a window shows of the range of a loaded index."""

    distinct_fraction: float  # of the requests
    max_bytes: float  # that a mask or a narrow type allows
    is_offset: bool


class LsuRequests(NamedTuple):
    """One copy of an LSU in one window."""

    lsu: Lsu
    addresses: Values  # a vector, by thread
    active_items: Values  # the work-items that each request serves; 0 if it is not made


class Window(NamedTuple):
    environment: LoopEnvironment
    requests: list[LsuRequests]
    warm_up_count: int  # threads that only fill the caches
    weight: float  # the fraction of the scope that it stands for
    arrival_order: list[int] | None  # of its points at the LSUs, if that is not their own order


def get_item_bytes(lsu: Lsu) -> int:
    buffers = lsu.first_access.buffers
    return buffers[0].item_bytes if buffers else lsu.used_bytes


def get_buffer_name(lsu: Lsu) -> str:
    return lsu.first_access.buffers[0].name if lsu.first_access.buffers else ""


def compute_index_range_bytes(lsu: Lsu, spread: IndexSpread, addresses: AddressModel) -> int:
    settings, item_bytes = addresses.counts.settings, get_item_bytes(lsu)
    given = None if spread.is_offset else settings.get_index_range(lsu.first_access)
    request_count = addresses.counts.active_counts[lsu] * spread.distinct_fraction
    size_bytes = request_count * max(item_bytes, lsu.used_bytes)
    if not spread.is_offset:
        size_bytes = max(size_bytes, prod(settings.global_size) * item_bytes)
    size_bytes = min(size_bytes if given is None else given * item_bytes, spread.max_bytes, 1 << 38)
    buffer_items = settings.launch.buffer_sizes.get(get_buffer_name(lsu), 1 << 38)
    return max(1, min(ceil(size_bytes / item_bytes), buffer_items)) * item_bytes


class RequestSampler:
    """Builds the windows of one launch. They are long if `make_vector` makes NumPy arrays."""

    def __init__(
        self, plan: SamplingPlan, addresses: AddressModel, make_vector: VectorFactory, is_long: bool
    ) -> None:
        self.spreads: dict[Lsu, IndexSpread] = {}  # by leader
        self._plan, self._addresses, self._counts = plan, addresses, addresses.counts
        self._builder = WindowBuilder(plan, addresses, make_vector)
        self._is_long = is_long

    def build_windows(
        self, scope: Loop | None, lsus: Sequence[Lsu], fraction: float
    ) -> list[Window]:
        """Return windows of `lsus`, which make `fraction` of the launch's requests in `scope`."""
        is_cached = self._is_long and self._has_refetches(lsus, fraction)
        copies = self._select_copies(lsus, _MAX_CACHED_LSUS if is_cached else _MAX_SAMPLED_LSUS)
        anchor_count = self._count_anchors(scope)
        anchors = self._builder.select_anchors(
            self._counts.samples[scope], self._weigh_points(scope, lsus), anchor_count
        )
        warm_up_count, length = self._choose_length(
            scope, len(copies) * len(anchors) / fraction, is_cached
        )
        windows = []
        for anchor, weight in anchors:
            environment = self._builder.build_window(scope, anchor, warm_up_count + length)
            if environment:
                is_complete = environment.point_count == warm_up_count + length
                requests = self._evaluate_requests(environment, copies)
                order = self._builder.order_by_arrival(scope, environment.point_count)
                windows.append(
                    Window(environment, requests, warm_up_count * is_complete, weight, order)
                )
        return windows

    def get_iteration_bytes(self, lsu: Lsu, environment: LoopEnvironment) -> int | None:
        """Return how far one thread's address moves per iteration, if that is a constant."""
        loop = environment.loop
        if loop is None or any(
            variable.scope is loop and variable is not loop.iteration
            for variable in lsu.offset.iter_variables()
        ):
            return None
        stride = self._evaluate_polynomial(environment, lsu.offset.compute_stride(loop.iteration))
        return int(stride) if is_uniform(stride) else None

    def _count_anchors(self, scope: Loop | None) -> int:
        if not self._is_long:
            return 1
        while scope and not self._plan.loop_axes[scope].has_irregular_index:
            scope = scope.scope
        return _IRREGULAR_ANCHOR_COUNT if scope else 1

    def _is_steady(self, lsu: Lsu) -> bool:
        total = sum(self._counts.samples[lsu.first_access.scope].weights)
        return self._counts.active_counts[lsu] >= _MIN_STEADY_RATE * total

    def _has_refetches(self, lsus: Sequence[Lsu], fraction: float) -> bool:
        """Return whether a cache's conflicts matter, which only a long window shows."""
        return fraction >= _MIN_CACHED_FRACTION and any(
            lsu.cached or lsu.kind == "constant-cache" for lsu in lsus
        )

    def _select_copies(self, lsus: Sequence[Lsu], max_count: int) -> list[tuple[Lsu, int]]:
        """Return LSUs with a lane each: all of them, or an equal fraction of each class."""
        classes: dict[Lsu, list[tuple[Lsu, int]]] = {}
        for lsu in lsus:
            copies = classes.setdefault(self._plan.leaders[lsu], [])
            copies += [(lsu, lane) for lane in range(lsu.copy_count)]
        fraction = max_count / sum(map(len, classes.values())) if self._is_long else 0
        return [
            copy
            for copies in classes.values()
            for copy in copies[: max(1, round(len(copies) * fraction))]
        ]

    def _weigh_points(self, scope: Loop | None, lsus: Sequence[Lsu]) -> list[float]:
        """Return how often the busiest of `lsus` is active at each point."""
        environment, weights, *_ = self._counts.samples[scope]
        activity = self._counts.get_activity(
            environment, max(lsus, key=self._counts.active_counts.__getitem__)
        )
        return list(map(mul, weights, to_list(activity, len(weights))))

    def _choose_length(
        self, scope: Loop | None, stream_count: float, is_cached: bool
    ) -> tuple[int, int]:
        """Return the number of threads in a window's warm-up, and after it."""
        if not self._is_long:
            return 0, _SHORT_LENGTH
        if is_cached:
            threads = self._builder.count_circulating_threads(scope) if scope else 1
            period = threads * _WORD_ITERATIONS
            length = min(period * ceil(_CACHED_LENGTH / period), _MAX_CACHED_LENGTH)
            return _CACHED_LENGTH, length
        length = (
            round(_UNCACHED_REQUESTS / stream_count / _MIN_UNCACHED_LENGTH) * _MIN_UNCACHED_LENGTH
        )
        return 0, min(max(length, _MIN_UNCACHED_LENGTH), _MAX_UNCACHED_LENGTH)

    def _evaluate_requests(
        self, window: LoopEnvironment, copies: list[tuple[Lsu, int]]
    ) -> list[LsuRequests]:
        simd, lanes = self._plan.kernel.simd, LaneView(window, self._builder)
        activities: dict[tuple[Node, ...], list[Values]] = {}
        orders: dict[Loop, Values] = {}
        requests = []
        for lsu, lane in copies:
            guards = self._plan.guards[lsu]
            if guards not in activities:
                activities[guards] = self._draw_lane_activities(lanes, lsu)
            active = activities[guards]
            if lsu.copy_count > 1:
                active_items = active[lane % len(active)] * 1
            else:
                active_items = sum(active) * (simd // len(active))
            addresses = self._get_lane_addresses(lanes, lsu, lane)
            if is_uniform(addresses):
                addresses = window.make_vector([addresses] * window.point_count)
            loop = self._plan.reordering_loops.get(lsu)
            if self._is_long and loop and loop in self._counts.samples:
                if loop not in orders:
                    orders[loop] = self._builder.order_by_exit(window, loop)
                addresses, active_items = (
                    gather_values(one, orders[loop]) for one in (addresses, active_items)
                )
            requests.append(LsuRequests(lsu, addresses, active_items))
        return requests

    def _draw_lane_activities(self, lanes: LaneView, lsu: Lsu) -> list[Values]:
        """Return whether `lsu` is enabled in each lane, or in one if the lanes agree."""
        kernel = self._plan.kernel
        if self._is_steady(lsu):
            return [True]
        by_lane = kernel.simd > 1 and any(
            kernel.divergence[one] & LANE for one in self._plan.guards[lsu]
        )
        environment = lanes.items if by_lane else lanes.threads
        outcomes = self._addresses.draw_outcomes(
            environment, self._counts.get_activity(environment, lsu)
        )
        return (
            [lanes.select_lane(outcomes, n) for n in range(kernel.simd)] if by_lane else [outcomes]
        )

    def _get_lane_addresses(self, lanes: LaneView, lsu: Lsu, lane: int) -> Values:
        if not lane:
            return self._get_addresses(lanes.threads, lsu)
        kernel = self._plan.kernel
        if any(
            one.op not in AXIS_OPS and kernel.divergence[one] & LANE
            for one in lsu.offset.iter_variables()
        ):
            return lanes.select_lane(self._get_addresses(lanes.items, lsu), lane)
        stride = self._evaluate_polynomial(lanes.threads, compute_request_stride(lsu, kernel))
        return self._get_addresses(lanes.threads, lsu) + stride // kernel.simd * lane

    def _get_addresses(self, window: LoopEnvironment, lsu: Lsu) -> Values:
        addresses = self._addresses.get_addresses(window, lsu)
        if not self._addresses.is_random(lsu):
            return addresses
        offset_terms = self._find_offset_terms(window, lsu)
        leader = self._plan.leaders[lsu]
        if leader not in self.spreads:
            self.spreads[leader] = _measure_spread(lsu, addresses, window, offset_terms is not None)
        if offset_terms:
            addresses = self._pack_segments(window, lsu, offset_terms)
        range_bytes = compute_index_range_bytes(lsu, self.spreads[leader], self._addresses)
        alignment = max(get_item_bytes(lsu), lsu.width_bytes * lsu.aligned)
        return addresses % (ceil(range_bytes / alignment) * alignment)

    def _find_offset_terms(self, window: LoopEnvironment, lsu: Lsu) -> Polynomial | None:
        """Return the random terms of an address if they stay fixed while a loop moves it."""
        loop, random_nodes = window.loop, self._addresses.random_nodes
        for variable in lsu.offset.iter_variables():
            self._addresses.get_values(window, variable)
        terms = {m: c for m, c in lsu.offset.terms.items() if not random_nodes.isdisjoint(m)}
        offset = Polynomial(terms)
        if not terms or any(variable.scope is loop for variable in offset.iter_variables()):
            return None
        return offset if any(one.scope is loop for one in lsu.offset.iter_variables()) else None

    def _pack_segments(self, window: LoopEnvironment, lsu: Lsu, offset_terms: Polynomial) -> Values:
        outer, loop = window.parent, window.loop
        assert outer and loop
        offsets = to_list(self._evaluate_polynomial(outer, offset_terms), outer.point_count)
        ordinals = window.make_vector(list(accumulate(map(ne, offsets[1:], offsets), initial=0)))
        entry_count, iteration_count = self._counts.loops[loop]
        item_bytes = get_item_bytes(lsu)
        iteration_bytes = abs(self.get_iteration_bytes(lsu, window) or lsu.used_bytes)
        segment_items = iteration_count / entry_count * iteration_bytes / item_bytes
        starts = truncate_values(ordinals * segment_items) * item_bytes
        within = self._evaluate_polynomial(window, lsu.offset.add_scaled(offset_terms, -1))
        return gather_values(starts, window.parent_indices) + within

    def _evaluate_polynomial(self, environment: LoopEnvironment, polynomial: Polynomial) -> Values:
        return polynomial.constant + sum(
            prod([self._addresses.get_values(environment, one) for one in monomial]) * coefficient
            for monomial, coefficient in polynomial.terms.items()
        )


def _measure_spread(
    lsu: Lsu, addresses: Values, window: LoopEnvironment, is_offset: bool
) -> IndexSpread:
    span_bytes = find_maximum(addresses) - min(0, find_minimum(addresses)) + lsu.used_bytes
    is_bounded = span_bytes < _MAX_BOUNDED_ITEMS * get_item_bytes(lsu)
    distinct_fraction = count_distinct_values(addresses) / window.point_count
    return IndexSpread(distinct_fraction, span_bytes if is_bounded else 1 << 38, is_offset)
