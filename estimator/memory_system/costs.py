"""Converts traffic counts to kernel clock cycles. Each family's `memory.toml` has the constants."""

from math import gcd
from typing import NamedTuple

from device_models.board import Board
from estimator.memory_system.records import LsuLayout, TrafficCounts

_CONSTANT_CACHE_STAGES = 9  # the latency of a constant-pipelined LSU in aoc's reports


class MemoryTiming(NamedTuple):
    """The constants of the memory system, in kernel clock cycles."""

    bank_count: int
    word_bytes: int
    word_cycles: float  # for which one word occupies a bank
    write_miss_cycles: float
    row_conflict_cycles: float
    read_burst_cycles: float  # for which the request of a read burst occupies the interconnect
    atomic_cycles: float
    hit_latency_cycles: float  # of a load that hits in its cache
    miss_latency_cycles: float  # added by the round trip through the interconnect to DRAM


class RequestCost(NamedTuple):
    """The mean cost of one request to an LSU.

    A pipeline takes the longest of: its own cycles, any one LSU's total `port_cycles`, and the
    total `shared_cycles` of all LSUs.
    """

    port_cycles: float  # for which the request occupies its LSU
    shared_cycles: float  # for which it occupies the interconnect and the DRAM
    latency_cycles: float  # until its data or acknowledgement arrives, if nothing is queued


def read_memory_timing(board: Board, fmax_mhz: float, lsu_count: int) -> MemoryTiming:
    """Return the constants of `board` for a design that has `lsu_count` global LSUs in all."""
    memory, constant, cycles_per_ns = board.memory, board.get_constant, fmax_mhz / 1000
    word_ns = memory.word_bytes * memory.banks / memory.bandwidth_gb_s
    return MemoryTiming(
        bank_count=memory.banks,
        word_bytes=memory.word_bytes,
        word_cycles=word_ns * cycles_per_ns / constant("dram_efficiency"),
        write_miss_cycles=constant("memory_write_miss_ns") * cycles_per_ns,
        row_conflict_cycles=constant("memory_row_conflict_ns") * cycles_per_ns,
        read_burst_cycles=constant("memory_read_burst_cycles"),
        atomic_cycles=constant("memory_atomic_cycles"),
        hit_latency_cycles=constant("memory_lsu_latency_cycles"),
        miss_latency_cycles=constant("memory_dram_latency_ns") * cycles_per_ns
        + constant("memory_ring_latency_cycles") * lsu_count,
    )


def compute_request_cost(
    counts: TrafficCounts[float], lsu: LsuLayout, timing: MemoryTiming
) -> RequestCost:
    """Return the cost of a request to `lsu`. Without any `counts`, it is that of an idle memory."""
    requests = counts.requests or 1
    # The controller opens a row for a read while it transfers others, unless they conflict.
    bank_cycles = (
        counts.words * timing.word_cycles * (lsu.word_time_percent / 100)
        + counts.row_misses * timing.write_miss_cycles * lsu.is_write
        + counts.row_conflicts * timing.row_conflict_cycles
    )
    dram_cycles = bank_cycles * counts.serial_words / (counts.words or 1)
    # In a kernel cycle, the interconnect passes one word to each bank, or one read request.
    request_cycles = 0 if lsu.is_write else counts.bursts * timing.read_burst_cycles
    ring_cycles = counts.words / timing.bank_count + request_cycles
    shared_cycles = max(dram_cycles, counts.serial_words, ring_cycles) / requests
    miss_rate = min(1, counts.words / requests) if lsu.cache_bytes else 1
    latency_cycles = timing.hit_latency_cycles + miss_rate * timing.miss_latency_cycles
    if lsu.is_atomic:  # it reads its word and writes it back
        return RequestCost(timing.atomic_cycles, 2 * shared_cycles, latency_cycles)
    # A cache looks up both words of an unaligned request in one cycle.
    port_cycles = max(1, (counts.words if lsu.cache_bytes else counts.spanned_words) / requests)
    if lsu.cache_bytes and lsu.request_bytes > timing.word_bytes:  # its lines are as wide as it is
        line_bytes = 1 << (lsu.request_bytes - 1).bit_length()
        line_count = 1 + (lsu.request_bytes - gcd(lsu.request_bytes, line_bytes)) / line_bytes
        port_cycles = max(line_count, counts.words / requests)
    if lsu.shares_cache:  # a miss blocks the constant cache; those in its pipeline share one wait
        port_cycles += min(miss_rate, 1 / _CONSTANT_CACHE_STAGES) * timing.miss_latency_cycles
    return RequestCost(port_cycles, shared_cycles, latency_cycles)
