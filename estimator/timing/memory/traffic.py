"""Scales the traffic of a few windows to the totals of a launch, for each global LSU."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from estimator.hardware.model import Hardware, Lsu
from estimator.memory_system.layout import describe_dram, describe_lsu
from estimator.memory_system.records import (
    LsuLayout,
    TrafficCounts,
)
from estimator.timing.execution.axes import SamplingPlan
from estimator.timing.execution.counts import ExecutionCounts
from estimator.timing.execution.launch import ASSUMED_EXTENT
from estimator.timing.memory.access_patterns import (
    AddressPattern,
    classify_addresses,
    compute_request_stride,
)
from estimator.timing.memory.addresses import AddressModel
from estimator.timing.memory.footprints import ByteRange, find_address_ranges
from estimator.timing.memory.requests import (
    IndexSpread,
    compute_index_range_bytes,
    get_buffer_name,
    get_item_bytes,
)
from frontend.analysis.divergence import PER_THREAD


class LsuProfile(NamedTuple):
    """The behaviour of an LSU in its windows, which similar launches share."""

    per_item: TrafficCounts[float]  # for each work-item or iteration that enables it
    pattern: AddressPattern
    spread: IndexSpread | None  # if its index is loaded


class LsuTraffic(NamedTuple):
    """The totals of all copies of an LSU in one launch."""

    counts: TrafficCounts[float]
    layout: LsuLayout
    pattern: AddressPattern
    byte_range: ByteRange
    has_loaded_index: bool

    @property
    def useful_bytes(self) -> float:
        return self.counts.requests * self.layout.request_bytes


class LaunchMemory:
    """The global accesses of one launch."""

    def __init__(self, hardware: Hardware, plan: SamplingPlan, counts: ExecutionCounts) -> None:
        self.plan, self.counts, self.settings = plan, counts, counts.settings
        self.addresses = AddressModel(plan, counts)
        self.lsus = [
            lsu for lsu, count in counts.active_counts.items() if count and lsu.kind != "on-chip"
        ]
        self.request_count = sum(counts.active_counts[lsu] for lsu in self.lsus)
        self._hardware = hardware

    def get_bank(self, lsu: Lsu) -> int:
        return self._banks.get(get_buffer_name(lsu), 0)

    @cached_property
    def _banks(self) -> dict[str, int]:
        """The index of each buffer's bank, if banks are not interleaved. A buffer that the launch
        does not assign is assumed to be in the bank of its memory with the least traffic."""
        if self._hardware.flags.interleaving:
            return {}
        lsus = {name: lsu for lsu in self.lsus if (name := get_buffer_name(lsu))}
        sizes = dict.fromkeys(lsus, 0.0)
        for lsu in filter(get_buffer_name, self.lsus):
            sizes[get_buffer_name(lsu)] += self.counts.active_counts[lsu] * lsu.used_bytes
        given, banks = self.settings.launch.banks, {}
        loads_by_memory: dict[int, list[float]] = {}
        for name in sorted(sizes, key=lambda name: (name not in given, -sizes[name])):
            layout = describe_lsu(lsus[name], self._hardware)
            bank_count = layout.bank_count or self._hardware.board.memory.banks
            loads = loads_by_memory.setdefault(layout.first_bank, [0.0] * bank_count)
            if name in given:
                banks[name] = (given[name] - 1) % bank_count  # users count from 0 or 1
            else:
                banks[name] = loads.index(min(loads))
                message = f"`{name}` is in memory bank {banks[name] + 1}"
                self.settings.record_assumption("bank", message, f"--bank {name}=N")
            loads[banks[name]] += sizes[name]
        return banks

    def compute_traffic(self, profiles: Mapping[Lsu, LsuProfile]) -> dict[Lsu, LsuTraffic]:
        ranges, traffic = find_address_ranges(self.lsus, self.plan, self.addresses), {}
        word_bytes = self._hardware.board.memory.word_bytes
        for lsu in self.lsus:
            per_item, pattern, spread = profiles[lsu]
            layout, item_count = describe_lsu(lsu, self._hardware), self.counts.active_counts[lsu]
            if lsu.kind == "simple":  # it loads its value once
                item_count = min(item_count, 1 / per_item.requests)
            start, end = self._bound_range(lsu, ranges[lsu], spread)
            counts = _scale_counts(per_item, item_count)
            if layout.cache_bytes:
                footprint_words = (end - start) / word_bytes + 0.5
                counts = _apply_cache_capacity(counts, lsu, layout, footprint_words, word_bytes)
            traffic[lsu] = LsuTraffic(counts, layout, pattern, (start, end), spread is not None)
        return {
            lsu: traffic.get(lsu) or self._describe_idle_lsu(lsu)
            for lsu in self.counts.active_counts
            if lsu.kind != "on-chip"
        }

    def _describe_idle_lsu(self, lsu: Lsu) -> LsuTraffic:
        """Return no traffic, and the pattern that the address has if it is linear."""
        loop, kernel = lsu.first_access.scope, self.plan.kernel
        stride = compute_request_stride(lsu, kernel)
        is_linear = not stride.terms and not any(
            variable.operands
            and variable.scope is loop
            and kernel.divergence[variable] & PER_THREAD
            for variable in lsu.offset.iter_variables()
        )
        pattern = AddressPattern("scattered", None)
        if is_linear:
            pattern = classify_addresses(
                [0, stride.constant], lsu.used_bytes, describe_dram(self._hardware)
            )
        counts = TrafficCounts(*[0.0] * len(TrafficCounts._fields))
        return LsuTraffic(counts, describe_lsu(lsu, self._hardware), pattern, (0, 0), False)

    def _bound_range(self, lsu: Lsu, observed: ByteRange, spread: IndexSpread | None) -> ByteRange:
        """Return the range of `lsu` within its buffer, and record what that assumes."""
        settings, access, name = self.settings, lsu.first_access, get_buffer_name(lsu)
        given, item_bytes = settings.get_index_range(access), get_item_bytes(lsu)
        start, end = observed
        predicate, option = "", "// aoc-estimate: range=N"
        if spread:
            start, end = 0, compute_index_range_bytes(lsu, spread, self.addresses)
            predicate = f"spans {end // item_bytes:,} elements"
            if spread.is_offset:
                is_sized = name in settings.launch.buffer_sizes
                predicate = "" if is_sized else "moves through adjacent segments"
                option = f"--buffer-size {name}=COUNT"
        elif self.addresses.is_assumed(lsu):
            start, end = (0, given * item_bytes) if given else observed
            predicate = f"uses a loaded size or offset of {ASSUMED_EXTENT}"
        if predicate and given is None:
            message = f"the index into `{name}` on line {access.location.line} {predicate}"
            settings.record_assumption(
                "index-range", message, option, access.location._replace(column=1)
            )
        if name in settings.launch.buffer_sizes:
            size_bytes = settings.launch.buffer_sizes[name] * item_bytes
            start, end = max(0, min(start, size_bytes - (end - start))), min(end, size_bytes)
        return start, end


def _scale_counts(counts: TrafficCounts[float], factor: float) -> TrafficCounts[float]:
    return TrafficCounts(*[count * factor for count in counts])


def _apply_cache_capacity(
    counts: TrafficCounts[float],
    lsu: Lsu,
    layout: LsuLayout,
    footprint_words: float,
    word_bytes: int,
) -> TrafficCounts[float]:
    """Correct for reuse beyond a window: a word is refetched only if another shares its line."""
    shared_fraction = min(1, max(0, 2 - 2 * layout.cache_bytes / word_bytes / footprint_words))
    first_words = min(
        counts.spanned_words, footprint_words * (1 if layout.shares_cache else lsu.copy_count)
    )
    if shared_fraction == 1:
        return counts
    if not counts.words:
        return counts._replace(words=first_words, bursts=first_words / 4, serial_words=first_words)
    words = min(counts.words, first_words + counts.words * shared_fraction)
    return _scale_counts(counts, words / counts.words)._replace(
        requests=counts.requests, spanned_words=counts.spanned_words
    )
