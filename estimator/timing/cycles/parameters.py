"""The board's timing constants in kernel clock cycles. `timing.toml` explains them."""

from typing import NamedTuple

from device_models.board import Board
from estimator.memory_system.costs import MemoryTiming, read_memory_timing


class TimingParameters(NamedTuple):
    board: Board
    cycles_per_ms: float
    launch_overhead_cycles: float
    memory: MemoryTiming
    bypass_cycles: float
    dispatch_threads: float
    barrier_overlap_exponent: float
    additive_outer_fraction: float
    latency_overlap_exponent: float


def read_timing_parameters(
    board: Board, fmax_mhz: float, global_lsu_count: int, is_wall_clock: bool = False
) -> TimingParameters:
    constant = board.get_constant
    overhead_us = constant("launch_overhead_us") + is_wall_clock * constant(
        "timing_host_latency_us"
    )
    return TimingParameters(
        board=board,
        cycles_per_ms=fmax_mhz * 1000,
        launch_overhead_cycles=overhead_us * fmax_mhz,
        memory=read_memory_timing(board, fmax_mhz, global_lsu_count),
        bypass_cycles=constant("pipeline_bypass_cycles"),
        dispatch_threads=constant("timing_dispatch_items"),
        barrier_overlap_exponent=constant("timing_barrier_overlap"),
        additive_outer_fraction=constant("timing_outer_overlap"),
        latency_overlap_exponent=constant("timing_latency_overlap"),
    )
