"""What a workload asks of the hardware, in counts.

A demand holds no graph, no clock and no fitted constant, so calibration can keep thousands of them
and time each again cheaply. Counts are totals over one launch. A thread is an iteration of a
single-work-item kernel, or the SIMD lanes of an NDRange kernel that move together. A duty cycle is
the fraction of the launch, in program order, into which some activity is concentrated.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from estimator.memory_system.records import LsuLayout, TrafficCounts
from frontend.diagnostics import Location


class LsuDemand(NamedTuple):
    """All copies of one global LSU."""

    location: Location
    buffer: str
    layout: LsuLayout
    copy_count: int
    bank: int  # of its buffer, if banks are not interleaved
    counts: TrafficCounts[float]
    duty_cycle: float


class WaitDemand(NamedTuple):
    """Accesses of variable latency that a thread waits for at the same time."""

    lsu_indices: tuple[int, ...]  # into `BlockDemand.lsus`; none if they are on-chip
    probability: float  # that a thread makes one of them
    is_divergent: bool  # the threads of a work-group differ in whether they do


class ArbiterDemand(NamedTuple):
    """The cycles for which one thread occupies the banks of an arbitrated on-chip memory."""

    memory: str
    busiest_bank_cycles: float
    mean_bank_cycles: float


class BlockDemand(NamedTuple):
    location: Location
    has_barrier: bool
    logic_cycles: float  # its latency without the waits
    thread_count: float
    duty_cycle: float
    group_max_count: float  # executions by the busiest thread of a mean work-group
    launch_max_count: float  # and of the busiest work-group
    lsus: tuple[LsuDemand, ...]
    waits: tuple[WaitDemand, ...]
    arbiters: tuple[ArbiterDemand, ...]
    channel_duty_cycle: float  # 0 if it has no channel call


class LoopDemand(NamedTuple):
    location: Location
    entry_count: float  # by threads
    interval: int | None  # None if a thread's iterations do not overlap
    interleaved_count: int  # entries that share the idle cycles of `interval`
    slot_count: int  # threads that it holds
    is_serial: bool
    is_coalesced: bool  # with the loop around it
    has_barrier: bool
    is_data_dependent: bool  # loaded values decide which threads enter it
    cause: str  # of its interval
    stages: tuple[BlockDemand | LoopDemand, ...]


StageDemand = BlockDemand | LoopDemand


class IoPortDemand(NamedTuple):
    name: str
    location: Location
    bits: float


class LaunchDemand(NamedTuple):
    kernel: str
    location: Location
    is_task: bool
    is_autorun: bool
    repeats: int
    work_items: int
    work_groups: int
    executed_fraction: float  # below 1 if its channels run out of data
    simd: int
    compute_units: int  # that share the work-groups
    group_slots: int | None  # work-groups that a compute unit holds; None if unlimited
    depth_cycles: int
    dispatch_cycles: int  # the part of the depth before its first block
    global_lsu_count: int  # of all kernels
    stages: tuple[StageDemand, ...]
    io_ports: tuple[IoPortDemand, ...]


class WorkloadDemand(NamedTuple):
    steps: tuple[tuple[LaunchDemand, ...], ...]  # in turn; the launches of a step run together
    is_wall_clock: bool  # its time includes the host's side of each launch
    has_assumed_trip_counts: bool  # or counts that were extrapolated


def iter_blocks(stages: Sequence[StageDemand]) -> Iterator[BlockDemand]:
    for stage in stages:
        if isinstance(stage, BlockDemand):
            yield stage
        else:
            yield from iter_blocks(stage.stages)
