"""The rules by which a kernel's pipeline admits and delays its threads.

A thread is one loop iteration of a single-work-item kernel, or the SIMD lanes of an NDRange kernel
that move together. The hardware records give the schedule; these rules give its run-time behaviour.
"""

from collections.abc import Mapping
from itertools import zip_longest
from typing import NamedTuple

from device_models.board import Board
from estimator.hardware.banking import DOUBLE_PUMPED_PORT_COUNT, RAM_PORT_COUNT
from estimator.hardware.coalescing import round_up_to_power_of_two
from estimator.hardware.model import Block, KernelHardware, LoopPipeline, Lsu, OnChipMemory
from frontend.graph.nodes import Node
from frontend.graph.operators import CHANNEL_CALLS

_MAX_ARBITER_BANKS = 64
_TYPICAL_WAIT_FRACTION = 0.65  # of the latency that the schedule allows for
_MIN_WAIT_CYCLES = 16  # an LSU that is scheduled for longer than this has a variable latency


class PipelineTiming(NamedTuple):
    """The constants of stallable pipelines, in kernel clock cycles."""

    lsu_queue_cycles: float  # for which a global request can be queued without a stall
    bypass_cycles: float  # the latency of a request that is predicated off, or of an idle arbiter


def read_pipeline_timing(board: Board) -> PipelineTiming:
    return PipelineTiming(
        *(board.get_constant(f"pipeline_{name}") for name in PipelineTiming._fields)
    )


class Wait(NamedTuple):
    """LSUs of variable latency that a thread waits for at the same time."""

    lsus: list[Lsu]
    end_cycle: float  # in the block's schedule
    scheduled_cycles: float


def find_waits(block: Block) -> list[Wait]:
    """Return the waits of `block` that follow one another.

    The schedule allows for a slow memory, but a thread moves on as soon as the answer arrives.
    A write-ack that orders no two stores of the block is not awaited, so its wait has no LSUs.
    """
    waits = _group_concurrent_lsus(block)
    indices = [i for i, wait in enumerate(waits) if any(one.needs_write_ack for one in wait.lsus)]
    if not indices:
        return waits
    last, ack_lsus = waits[indices[-1]], [lsu for lsu in block.lsus if lsu.needs_write_ack]
    # Loads that are scheduled beside a write-ack have until the last one to complete.
    loads = [lsu for index in indices for lsu in waits[index].lsus if not lsu.needs_write_ack]
    _expose_hidden_logic(block, waits, indices)
    for index in indices:
        waits[index].lsus[:] = [lsu for lsu in waits[index].lsus if lsu.needs_write_ack]
    waits = [part for wait in waits for part in _serialize_write_acks(wait)]
    final = next(wait for wait in reversed(waits) if wait.end_cycle == last.end_cycle)
    if final is waits[-1] and len(final.lsus) == len(ack_lsus):
        final.lsus.clear()
    final.lsus.extend(loads)
    return waits


def _group_concurrent_lsus(block: Block) -> list[Wait]:
    waits: list[Wait] = []
    end_cycles = {
        lsu: block.start_cycle[lsu.first_access] + lsu.latency_cycles
        for lsu in block.lsus
        if lsu.latency_cycles > _MIN_WAIT_CYCLES
    }
    for lsu in sorted(end_cycles, key=end_cycles.__getitem__):
        latency, end_cycle = lsu.latency_cycles, end_cycles[lsu]
        exposed_cycles = min(latency, end_cycle - waits[-1].end_cycle) if waits else latency
        if exposed_cycles >= latency - _MIN_WAIT_CYCLES / 2:
            waits.append(Wait([lsu], end_cycle, exposed_cycles))
        elif latency > waits[-1].lsus[0].latency_cycles:  # it hides the shorter waits
            while waits and waits[-1].end_cycle > end_cycle - latency:
                waits.pop()
            waits.append(Wait([lsu], end_cycle, latency))
        elif latency == waits[-1].lsus[0].latency_cycles:
            waits[-1].lsus.append(lsu)
    return waits


def _serialize_write_acks(wait: Wait) -> list[Wait]:
    """Split `wait`, as write-ack stores to one buffer stay in order even if they are disjoint."""
    if not wait.lsus[0].needs_write_ack:
        return [wait]
    chains: dict[object, list[Lsu]] = {}
    for lsu in wait.lsus:
        chains.setdefault(lsu.first_access.buffers, []).append(lsu)
    steps = [list(filter(None, lsus)) for lsus in zip_longest(*chains.values())]
    return [Wait(lsus, wait.end_cycle, wait.scheduled_cycles / len(steps)) for lsus in steps]


def _expose_hidden_logic(block: Block, waits: list[Wait], indices: list[int]) -> None:
    """Shorten the first of the waits for write-acks, at `indices`, by the logic that is scheduled
    in their shadow. That logic remains if the stores are predicated off."""
    accesses = {one for index in indices for lsu in waits[index].lsus for one in lsu.accesses}
    finish_cycles: dict[Node, float] = {}
    for node in block.nodes:
        start_cycle = max([finish_cycles.get(one, 0) for one in node.operands], default=0)
        finish_cycles[node] = start_cycle + (0 if node in accesses else block.latency[node])
    ack_cycles = sum(waits[index].scheduled_cycles for index in indices)
    hidden_cycles = max(finish_cycles.values()) - (block.latency_cycles - ack_cycles)
    first = waits[indices[0]]
    if hidden_cycles > 0:
        waits[indices[0]] = first._replace(
            scheduled_cycles=max(0, first.scheduled_cycles - hidden_cycles)
        )


def compute_actual_cycle(
    scheduled_cycle: float, waits: list[Wait], latencies: Mapping[Lsu, float]
) -> float:
    """Return the cycles that a thread takes to reach `scheduled_cycle` of a block with `waits`.

    `latencies` has the mean latency of each LSU; one that is missing takes its scheduled latency.
    For the block's latency, pass `block.latency_cycles`.
    """
    return scheduled_cycle + sum(
        max([0, *(latencies.get(lsu, lsu.latency_cycles) for lsu in wait.lsus)])
        - wait.scheduled_cycles
        for wait in waits
        if wait.end_cycle <= scheduled_cycle
    )


def compute_idle_latency(block: Block, waits: list[Wait], timing: PipelineTiming) -> float:
    """Return the latency of `block` for a thread whose accesses are all predicated off."""
    slack_cycles = sum(wait.scheduled_cycles - timing.bypass_cycles for wait in waits)
    return max(1, block.latency_cycles - slack_cycles)


def count_loop_slots(pipeline: LoopPipeline, kernel: KernelHardware) -> int:
    """Return the number of threads that a loop holds: one for each stage of its schedule.

    In a single-work-item kernel, each iteration also needs a copy of the arrays that it declares.
    """
    slot_count = max(1, pipeline.latency_cycles)
    if kernel.kind == "ndrange":
        return slot_count
    initiation, source = pipeline.initiation, pipeline.loop.source
    if not initiation or not initiation.interval:
        return 1
    pragma = source.find_pragma("max_concurrency")
    copy_counts = [
        memory.copy_count
        for memory in kernel.memories
        if memory.kind == "ram" and memory.buffers[0].declared_in in pipeline.loop.sources
    ]
    return min([slot_count, (pragma and pragma.value) or slot_count, *copy_counts])


def estimate_round_trip_cycles(pipeline: LoopPipeline) -> float:
    """Return about the cycles in which a thread returns to the head of an unsaturated loop."""
    waits = [w for stage in pipeline.stages if isinstance(stage, Block) for w in find_waits(stage)]
    return pipeline.latency_cycles - sum(
        [wait.scheduled_cycles * (1 - _TYPICAL_WAIT_FRACTION * bool(wait.lsus)) for wait in waits]
    )


def count_group_slots(kernel: KernelHardware) -> int | None:
    """Return the number of work-groups that a compute unit holds, or None if only its pipeline
    stages limit them."""
    if kernel.kind == "task" and kernel.loops:
        return 1
    if any(call.op in CHANNEL_CALLS and call.scope for call in kernel.components):
        return 1  # aoc serialises work-groups, to keep the order of their channel calls
    return kernel.groups_in_flight


def count_arbiter_banks(memory: OnChipMemory) -> int:
    """Return the banks over which the accesses of `memory` spread, by their word address.

    Unless attributes fix its layout, an arbitrated memory has about one bank for each port.
    """
    if not memory.arbitrated or memory.buffers[0].attributes.keys() & {"numbanks", "bank_bits"}:
        return memory.bank_count
    port_count = max(memory.read_port_count, memory.write_port_count)
    return max(memory.bank_count, min(_MAX_ARBITER_BANKS, round_up_to_power_of_two(port_count)))


def compute_arbiter_cycles(lsu: Lsu, kernel: KernelHardware) -> float:
    """Return the cycles for which one word of a request of the on-chip `lsu` occupies its bank, or
    0 if it never stalls."""
    memory = kernel.memory_by_buffer[lsu.first_access.buffers[0]]
    if lsu.first_access.op == "atomic":
        return 2 if memory.kind == "ram" else 1  # a read, then a write
    if not memory.arbitrated:
        return 0
    return 1 / (DOUBLE_PUMPED_PORT_COUNT if memory.double_pumped else RAM_PORT_COUNT)
