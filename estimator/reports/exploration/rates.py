"""The arithmetic and memory throughput of a design's workload."""

from typing import NamedTuple

from estimator.hardware.global_memories import get_other_memory, list_other_memory_names
from estimator.results import Estimate


class Rates(NamedTuple):
    gflop_s: float  # a multiply-add counts as two
    gop_s: float  # integer operations on data
    gb_s: float  # DRAM traffic: whole words, and no cache hits


def compute_rates(estimate: Estimate) -> Rates:
    workload, totals = estimate.workloads[0], [0.0, 0.0, 0.0]
    for launch in workload.launches:
        integer_count = launch.operations_by_type.get("integer", 0)
        amounts = launch.operations - integer_count, integer_count, launch.dram_bytes
        totals = [total + launch.repeats * n for total, n in zip(totals, amounts, strict=True)]
    return Rates(*(total / workload.time_ms / 1e6 for total in totals))


def compute_peak_gb_s(estimate: Estimate) -> float:
    """Return the bandwidth of the default memory and of those that `buffer_location` selects."""
    board = estimate.hardware.board
    names = list_other_memory_names(estimate.hardware.program, board)
    other_gb_s = sum(get_other_memory(name, board).bandwidth_gb_s for name in names)
    return board.memory.bandwidth_gb_s + other_gb_s
