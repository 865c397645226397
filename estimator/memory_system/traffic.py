"""Counts the traffic that a trace of LSU requests causes.

A request covers one or more words. An LSU merges a word with the previous one if they are equal,
looks the rest up in its cache, and joins consecutive words into bursts. The bursts of all LSUs
reach the banks in the order of their first requests. Every step is vectorised over the trace.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimator.memory_system.records import (
    BANK_SHIFT,
    BUFFER_SHIFT,
    DramLayout,
    LsuLayout,
    TrafficCounts,
)

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
CountArrays = TrafficCounts[Floats]

_ROW_CYCLE_WORDS = 10  # that a bank transfers in tRC, the time between two rows of an internal bank


def make_zero_counts(lsu_count: int) -> CountArrays:
    return TrafficCounts(*np.zeros((len(TrafficCounts._fields), lsu_count)))


def add_counts(counts: CountArrays, other: CountArrays) -> CountArrays:
    return TrafficCounts(*map(np.add, counts, other))


def split_counts(counts: CountArrays) -> list[TrafficCounts[float]]:
    """Return the counts of each LSU."""
    return [TrafficCounts(*row) for row in np.transpose(counts).tolist()]


class _Words(NamedTuple):
    """Word accesses, grouped by LSU, and in order of time within each group."""

    lsu: Integers
    address: Integers  # in words
    position: Integers  # of the request in the trace

    def select_rows(self, rows: NDArray[np.bool_] | Integers) -> "_Words":
        return _Words(self.lsu[rows], self.address[rows], self.position[rows])


class MemorySystem:
    """The state of the caches and DRAM rows, which persists from one trace to the next."""

    def __init__(self, dram: DramLayout, lsus: Sequence[LsuLayout]) -> None:
        self.dram = dram
        self.lsus = lsus
        columns = np.array(lsus, np.int64).reshape(-1, len(LsuLayout._fields)).T
        self._request_bytes, _, is_atomic, cache_bytes, shares_cache, is_pipelined = columns[:6]
        self._is_pipelined = is_pipelined > 0
        self._first_bank, bank_count, self._word_time_percent = columns[6:]
        self._bank_count = np.where(bank_count, bank_count, dram.bank_count)
        self._total_bank_count = (self._first_bank + self._bank_count).max(initial=dram.bank_count)
        self._is_atomic, self._shares_cache = is_atomic > 0, shares_cache > 0
        self._line_count = cache_bytes // dram.word_bytes
        private_lines = self._line_count * ~self._shares_cache
        self._first_line = np.where(
            self._shares_cache, private_lines.sum(), np.cumsum(private_lines) - private_lines
        )
        self._cache_tags = np.full((self._first_line + self._line_count).max(initial=0), -1)
        self._previous_word = np.full(len(lsus), -1)
        self._open_rows = np.full(self._total_bank_count * dram.open_row_count, -1)

    def invalidate_caches(self) -> None:
        """Empty every cache, as the start of a launch does."""
        self._cache_tags.fill(-1)
        self._previous_word.fill(-1)

    def count_traffic(self, lsu_indices: Integers, addresses: Integers) -> CountArrays:
        """Return the traffic of a trace, given each request's LSU and byte address in order of
        time. Addresses are offsets from `compute_buffer_address`."""
        if not len(addresses):
            return make_zero_counts(len(self.lsus))
        position = _argsort_stable(lsu_indices, len(self.lsus))
        lsu = lsu_indices[position]
        words = self._split_into_words(lsu, addresses[position], position)
        requests, spanned_words = self._count_sorted(lsu), self._count_sorted(words.lsu)
        is_new = _find_changes(words.lsu, words.address, self._previous_word)
        if (never_merges := self._is_atomic | self._is_pipelined).any():
            is_new |= never_merges[words.lsu]
        words = self._remove_cache_hits(words.select_rows(np.flatnonzero(is_new)))
        return TrafficCounts(requests, spanned_words, *self._count_dram_traffic(words))

    def _count_sorted(self, lsu: Integers) -> Floats:
        return np.diff(np.searchsorted(lsu, np.arange(len(self.lsus) + 1))).astype(np.float64)

    def _split_into_words(self, lsu: Integers, address: Integers, position: Integers) -> _Words:
        first_word = address // self.dram.word_bytes
        last_word = (address + (self._request_bytes - 1)[lsu]) // self.dram.word_bytes
        if np.array_equal(first_word, last_word):
            return _Words(lsu, first_word, position)
        word_count = last_word - first_word + 1
        request = np.repeat(np.arange(len(lsu)), word_count)
        base = last_word + 1 - np.cumsum(word_count)
        return _Words(lsu[request], base[request] + np.arange(len(request)), position[request])

    def _remove_cache_hits(self, words: _Words) -> _Words:
        """Return the `words` that miss. Caches are direct-mapped, with one word to a line."""
        cached = np.flatnonzero(self._line_count[words.lsu])
        if not len(cached):
            return words
        if self._shares_cache.any():
            cached = cached[np.argsort(words.position[cached], kind="stable")]
        lsu, address = words.lsu[cached], words.address[cached]
        line = self._first_line[lsu] + address % self._line_count[lsu]
        is_miss = np.ones(len(words.lsu), np.bool_)
        is_miss[cached] = _find_misses(line, address, self._cache_tags)
        return words.select_rows(np.flatnonzero(is_miss))

    def _count_dram_traffic(self, words: _Words) -> list[Floats]:
        """Return the fields of `TrafficCounts` from `words` on."""
        dram, lsu_count = self.dram, len(self.lsus)
        if not len(words.lsu):
            return list(make_zero_counts(lsu_count)[2:])
        is_start = words.address % dram.burst_words == 0
        is_start[0] = True
        is_start[1:] |= (np.diff(words.address) != 1) | (np.diff(words.lsu) != 0)
        if self._is_pipelined.any():
            is_start |= self._is_pipelined[words.lsu]
        starts = np.flatnonzero(is_start)
        order = np.argsort(words.position[starts], kind="stable")
        length = np.diff(starts, append=len(is_start))[order]
        bursts = words.select_rows(starts[order])
        has_one_memory = self._total_bank_count == dram.bank_count
        bank_count = dram.bank_count if has_one_memory else self._bank_count[bursts.lsu]
        bank_in_memory, row = self._locate_words(bursts.address, bank_count)
        bank = bank_in_memory if has_one_memory else bank_in_memory + self._first_bank[bursts.lsu]
        # Where a buffer starts is unknown, so each starts in a different internal bank.
        internal_bank = (row + 3 * (bursts.address * dram.word_bytes >> BUFFER_SHIFT)) % (
            dram.open_row_count
        )
        row_counts = self._count_row_events(
            bank, bank * dram.open_row_count + internal_bank, row, length
        )
        word_counts, *others = (
            np.bincount(bursts.lsu, weights, lsu_count).astype(np.float64)
            for weights in (length, None, *row_counts)
        )
        if has_one_memory:
            fraction = self._count_serial_words(bank, length, dram.bank_count) / length.sum()
        else:
            fraction = self._compute_slowest_memory_fraction(bursts.lsu, bank, length)
        return [word_counts, *others, word_counts * fraction]

    def _compute_slowest_memory_fraction(
        self, lsu: Integers, bank: Integers, length: Integers
    ) -> float:
        """Return the time of the slowest memory, as they work in parallel, over the serial time."""
        first_bank, word_time = self._first_bank[lsu], self._word_time_percent[lsu]
        times = [
            self._count_serial_words(bank[rows], length[rows], self._bank_count[lsu[rows[0]]])
            * word_time[rows[0]]
            for rows in (np.flatnonzero(first_bank == value) for value in np.unique(first_bank))
        ]
        return float(max(times) / (length * word_time).sum())

    def _count_row_events(
        self, bank: Integers, slot: Integers, row: Integers, length: Integers
    ) -> list[NDArray[Any]]:
        """Return each burst's row miss and conflict. `slot` is its internal bank."""
        by_bank = _argsort_stable(bank, self._total_bank_count)
        start_word = np.empty_like(length)
        start_word[by_bank] = np.cumsum(length[by_bank])
        start_word -= length
        by_slot = _argsort_stable(slot, len(self._open_rows))
        slot, start_word = slot[by_slot], start_word[by_slot]
        is_miss, distance = np.empty(len(row), np.bool_), np.empty_like(length)
        is_miss[by_slot] = _find_changes(slot, row[by_slot], self._open_rows)
        distance[by_slot[0]] = _ROW_CYCLE_WORDS + 1
        distance[by_slot[1:]] = np.where(
            slot[1:] != slot[:-1], _ROW_CYCLE_WORDS + 1, np.diff(start_word)
        )
        recency = np.maximum(0, 1 - (distance - 1) / _ROW_CYCLE_WORDS)
        return [is_miss, is_miss * recency]

    def _locate_words(
        self, word_address: Integers, bank_count: int | Integers
    ) -> tuple[Integers, Integers]:
        """Return the bank of each word in its memory, and its row in that bank."""
        dram = self.dram
        address = word_address * dram.word_bytes
        if not dram.interleave_bytes:
            buffer_start = address + (1 << BUFFER_SHIFT - 1)  # also for a negative offset
            return (buffer_start >> BANK_SHIFT) % bank_count, address // dram.row_bytes
        bank = address // dram.interleave_bytes % bank_count
        return bank, address // (dram.row_bytes * bank_count)

    def _count_serial_words(self, bank: Integers, length: Integers, bank_count: int) -> float:
        """Return the time that the banks of one memory take together, in words.

        Interleaved bursts are issued in order, so a long run for one bank leaves the others idle.
        """
        dram = self.dram
        bank_words = np.bincount(bank, length)
        if not dram.interleave_bytes:
            return float(bank_words.max())
        is_run_end = np.append(bank[1:] != bank[:-1], True)
        run_words = np.diff(np.cumsum(length)[np.flatnonzero(is_run_end)], prepend=0)
        in_order = np.maximum(run_words / bank_count, run_words - dram.lookahead_words).sum()
        return float(max(bank_words.max(), in_order))


def _argsort_stable(keys: Integers, key_count: int) -> Integers:
    """Return the stable sorting order of `keys`. NumPy radix-sorts keys of up to 16 bits."""
    return np.argsort(keys.astype(np.min_scalar_type(key_count)), kind="stable")


def _find_misses(slots: Integers, tags: Integers, table: Integers) -> NDArray[np.bool_]:
    """Store each of `tags` in turn at its slot of `table`, and return whether that changed it."""
    order = _argsort_stable(slots, len(table))
    is_miss = np.empty(len(order), np.bool_)
    is_miss[order] = _find_changes(slots[order], tags[order], table)
    return is_miss


def _find_changes(slots: Integers, tags: Integers, table: Integers) -> NDArray[np.bool_]:
    """Return `_find_misses` for sorted `slots`."""
    is_change = np.empty(len(tags), np.bool_)
    np.not_equal(tags[1:], tags[:-1], out=is_change[1:])
    last = np.append(np.flatnonzero(slots[1:] != slots[:-1]), len(slots) - 1)
    first = np.append(0, last[:-1] + 1)
    is_change[first] = tags[first] != table[slots[first]]
    table[slots[last]] = tags[last]
    return is_change
