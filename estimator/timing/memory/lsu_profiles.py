"""Measures the traffic of each global LSU per request, on windows of concurrent launches."""

from collections.abc import Iterator, Sequence
from itertools import compress
from operator import add
from typing import NamedTuple

from estimator.hardware.model import Hardware, Lsu
from estimator.memory_system.layout import describe_dram, describe_lsu
from estimator.memory_system.records import (
    BUFFER_SHIFT,
    TrafficCounts,
    compute_buffer_address,
)
from estimator.timing.execution.vectors import (
    VectorFactory,
    gather_values,
    is_uniform,
    make_list_vector,
    to_list,
)
from estimator.timing.memory.access_patterns import (
    AddressPattern,
    classify_addresses,
    estimate_isolated_traffic,
)
from estimator.timing.memory.requests import (
    PATTERN_LENGTH,
    LsuRequests,
    RequestSampler,
    Window,
    get_buffer_name,
)
from estimator.timing.memory.traffic import LaunchMemory, LsuProfile
from frontend.graph.nodes import Loop
from frontend.graph.traversal import list_enclosing_loops

_MAX_LIGHT_LOAD = 0.4  # DRAM words for each thread of the busiest block
_BURST_PENALTY_WORDS = 8  # that a bank could transfer while it opens a row


class _ScopeWindows(NamedTuple):
    launch: LaunchMemory
    scope: Loop | None
    lsus: list[Lsu]
    sampler: RequestSampler
    windows: list[Window]


def profile_lsus(
    hardware: Hardware, launches: Sequence[LaunchMemory], is_detailed: bool
) -> dict[Lsu, LsuProfile]:
    """Return the profiles of the LSUs of `launches`, which run at the same time.

    Even if `is_detailed`, traffic that leaves DRAM mostly idle skips the memory system, and so the
    import of NumPy.
    """
    word_bytes = hardware.board.memory.word_bytes
    counts = {lsu: launch.counts.active_counts[lsu] for launch in launches for lsu in launch.lsus}
    max_words = _MAX_LIGHT_LOAD * max(
        count.execution_count / launch.plan.kernel.simd
        for launch in launches
        for count in launch.counts.blocks.values()
    )
    min_words = sum(
        counts[lsu]
        * lsu.copy_count
        / launch.plan.kernel.simd
        * (_BURST_PENALTY_WORDS if _needs_long_window(launch, lsu) else lsu.used_bytes / word_bytes)
        for launch in launches
        for lsu in launch.lsus
    )
    is_replicated = any(launch.plan.kernel.compute_units > 1 for launch in launches)
    if not is_detailed or not counts or (min_words < max_words and not is_replicated):
        profiles = _ProfileBuilder(hardware, is_detailed=False).build_profiles(launches)
        words = sum(
            counts[lsu] * (one.per_item.words + one.per_item.bursts * _BURST_PENALTY_WORDS)
            for lsu, one in profiles.items()
        )
        if not is_detailed or words <= max_words:
            return profiles
    import numpy

    with numpy.errstate(all="ignore"):  # infinity and NaN are ordinary values in a kernel
        return _ProfileBuilder(hardware, is_detailed=True).build_profiles(launches)


def _needs_long_window(launch: LaunchMemory, lsu: Lsu) -> bool:
    """Return whether distant requests affect the traffic of `lsu`: they evict each other from its
    cache, or the threads that make them alternate in a loop."""
    is_in_ndrange_loop = launch.plan.kernel.kind == "ndrange" and lsu.first_access.scope is not None
    return lsu.cached or lsu.kind == "constant-cache" or is_in_ndrange_loop


class _ProfileBuilder:
    """Profiles the LSUs of launches that run at the same time.

    If `is_detailed`, long windows go through the memory system together. Otherwise each LSU is
    judged alone on a short one, which needs no NumPy.
    """

    def __init__(self, hardware: Hardware, is_detailed: bool) -> None:
        self._hardware, self._is_detailed = hardware, is_detailed
        self._dram = describe_dram(hardware)
        self._buffer_indices: dict[str, int] = {}

    def build_profiles(self, launches: Sequence[LaunchMemory]) -> dict[Lsu, LsuProfile]:
        scopes = [scope for launch in launches for scope in self._iter_scopes(launch)]
        totals: dict[Lsu, tuple[float, ...]] = {}
        for concurrent_scopes in (
            _group_concurrent_scopes(scopes, len(launches)) * self._is_detailed
        ):
            for index in range(max(len(scope.windows) for scope in concurrent_scopes)):
                self._add_window_traffic(concurrent_scopes, index, totals)
        return {
            lsu: profile for scope in scopes for lsu, profile in self._iter_profiles(scope, totals)
        }

    def _iter_scopes(self, launch: LaunchMemory) -> Iterator[_ScopeWindows]:
        make_vector: VectorFactory = make_list_vector
        if self._is_detailed and launch.lsus:
            from estimator.timing.memory.interleaving import make_array

            make_vector = make_array
        sampler = RequestSampler(launch.plan, launch.addresses, make_vector, self._is_detailed)
        lsus_by_scope: dict[Loop | None, list[Lsu]] = {}
        for lsu in launch.lsus:
            lsus_by_scope.setdefault(lsu.first_access.scope, []).append(lsu)
        for scope, lsus in lsus_by_scope.items():
            fraction = sum(launch.counts.active_counts[lsu] for lsu in lsus) / launch.request_count
            yield _ScopeWindows(
                launch, scope, lsus, sampler, sampler.build_windows(scope, lsus, fraction)
            )

    def _add_window_traffic(
        self, scopes: list[_ScopeWindows], index: int, totals: dict[Lsu, tuple[float, ...]]
    ) -> None:
        """Add the active items and the traffic in window `index` of each scope to `totals`."""
        from estimator.timing.memory.interleaving import (
            RequestStream,
            count_interleaved_traffic,
            make_array,
        )

        streams, owners = [], []
        for scope in scopes:
            if index >= len(scope.windows):
                continue
            window, launch = scope.windows[index], scope.launch
            thread_count = sum(launch.counts.samples[scope.scope].weights) / launch.plan.kernel.simd
            order = window.arrival_order and make_array(window.arrival_order)
            for lsu, addresses, active_items in window.requests:
                if window.arrival_order:
                    addresses, active_items = addresses[order], gather_values(active_items, order)
                buffer_index = self._buffer_indices.setdefault(
                    get_buffer_name(lsu), len(self._buffer_indices)
                )
                base = compute_buffer_address(buffer_index, launch.get_bank(lsu))
                layout = describe_lsu(lsu, self._hardware)
                addresses = base + (addresses & (1 << BUFFER_SHIFT - 2) - 1)
                streams.append(
                    RequestStream(
                        layout, addresses, active_items, window.warm_up_count, thread_count
                    )
                )
                length = len(addresses) - window.warm_up_count
                is_constant = is_uniform(active_items)
                item_count = (
                    active_items * length if is_constant else active_items[-length:].sum().item()
                )
                owners.append((lsu, item_count, window.weight / length))
        traffic = count_interleaved_traffic(streams, self._dram)
        for (lsu, item_count, weight), counts in zip(owners, traffic, strict=True):
            weighted = [count * weight for count in (item_count, *counts)]
            totals[lsu] = tuple(map(add, totals[lsu], weighted) if lsu in totals else weighted)

    def _iter_profiles(
        self, scope: _ScopeWindows, totals: dict[Lsu, tuple[float, ...]]
    ) -> Iterator[tuple[Lsu, LsuProfile]]:
        """An LSU that made no request in a window is profiled by its class."""
        classes: dict[Lsu, list[Lsu]] = {}
        for lsu in scope.lsus:
            classes.setdefault(scope.launch.plan.leaders[lsu], []).append(lsu)
        window = max(scope.windows, key=lambda one: one.weight, default=None)
        requests = {one.lsu: one for one in reversed(window.requests)} if window else {}
        for leader, members in classes.items():
            first, spread = members[0], scope.sampler.spreads.get(leader)
            addresses = requests[first].addresses[:PATTERN_LENGTH].tolist() if window else [0]
            pattern = classify_addresses(addresses, first.used_bytes, self._dram)
            if spread and not spread.is_offset and pattern.kind != "repeated":
                pattern = AddressPattern("scattered", None)
            measured = {lsu: totals[lsu] for lsu in members if lsu in totals and totals[lsu][0]}
            class_total: tuple[float, ...] = tuple(map(sum, zip(*measured.values(), strict=True)))
            if not class_total:
                class_total = self._estimate_alone(scope, window, requests.get(first), first)
            for lsu in members:
                item_count, *counts = measured.get(lsu, class_total)
                per_item = TrafficCounts(*[count / item_count for count in counts])
                yield lsu, LsuProfile(per_item, pattern, spread)

    def _estimate_alone(
        self, scope: _ScopeWindows, window: Window | None, requests: LsuRequests | None, lsu: Lsu
    ) -> tuple[float, ...]:
        """Return the active items and the traffic of `lsu`. If its window has no request that is
        made, all are taken to be."""
        kernel, iteration_bytes = scope.launch.plan.kernel, None
        addresses, item_count = [0], 1
        if window and requests:
            length = len(requests.addresses)
            order = (window.arrival_order or range(length))[:PATTERN_LENGTH]
            addresses, active_items = (
                list(map(to_list(values, length).__getitem__, order)) for values in requests[1:]
            )
            item_count = sum(active_items) or len(addresses) * kernel.simd // lsu.copy_count
            addresses = list(compress(addresses, active_items)) or addresses
            if kernel.kind == "ndrange":
                iteration_bytes = scope.sampler.get_iteration_bytes(lsu, window.environment)
        layout = describe_lsu(lsu, self._hardware)
        return item_count, *estimate_isolated_traffic(
            addresses, layout, self._dram, iteration_bytes
        )


def _group_concurrent_scopes(
    scopes: list[_ScopeWindows], launch_count: int
) -> list[list[_ScopeWindows]]:
    """The outermost loops of a lone single-work-item kernel run in turn. All else overlaps."""
    groups: dict[Loop | None, list[_ScopeWindows]] = {}
    for scope in scopes:
        is_sequential = launch_count == 1 and scope.launch.plan.kernel.kind == "task"
        loops = list_enclosing_loops(scope.lsus[0].first_access) if is_sequential else []
        groups.setdefault(loops[-1] if loops else None, []).append(scope)
    return list(groups.values())
