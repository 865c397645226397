"""Counts the work-groups or iterations in flight, and the private copies of each memory."""

from math import ceil, inf

from device_models.board import Board
from estimator.hardware.blocks import iter_blocks, iter_loop_pipelines
from estimator.hardware.memories import count_ram_blocks
from estimator.hardware.model import KernelHardware, LoopPipeline, OnChipMemory
from frontend.analysis.divergence import ITEM

DEFAULT_GROUP_ITEMS = 256  # aoc's maximum for a kernel with a barrier and no size attribute

_OUT_OF_ORDER_GROUP_COUNT = 2
_MAX_PRIVATE_COPIES = 16
_DEFAULT_PRIVATE_COPIES = 3


def allocate_memory_copies(hardware: KernelHardware, board: Board) -> None:
    if hardware.kind == "ndrange":
        hardware.groups_in_flight = _count_groups_in_flight(hardware)
    for memory in hardware.memories:
        if memory.kind == "ram":
            memory.copy_count = _count_memory_copies(memory, hardware)
            memory.ram_blocks = count_ram_blocks(memory, board.chip)


def count_work_group_slots(hardware: KernelHardware) -> int:
    """Return the number of pipeline slots that one work-group occupies."""
    return ceil((hardware.max_work_group_items or DEFAULT_GROUP_ITEMS) / hardware.simd)


def _count_groups_in_flight(hardware: KernelHardware) -> int | None:
    """Return the number of concurrent work-groups, or None if unlimited. It is enough to fill the
    pipeline, unless work-items can reach a barrier out of order."""
    barrier_count = sum(block.barrier is not None for block in hardware.blocks)
    if not barrier_count and not any(memory.kind == "ram" for memory in hardware.memories):
        return None
    if not hardware.dimensions and hardware.max_work_group_items == 1:
        return 1  # a single work-item, as in a task with an asynchronous copy
    has_unknown_order = hardware.work_group_size is None or (
        hardware.max_work_group_items == 1 and hardware.loops
    )
    if barrier_count and (has_unknown_order or _has_divergent_loop_before_barrier(hardware)):
        return _OUT_OF_ORDER_GROUP_COUNT
    return ceil(hardware.depth_cycles / count_work_group_slots(hardware)) + barrier_count + 1


def _has_divergent_loop_before_barrier(hardware: KernelHardware) -> bool:
    """Return whether a loop that depends on the work-item can reorder arrivals at a barrier."""
    last_index = max(index for index, block in enumerate(hardware.blocks) if block.barrier)
    preceding_blocks = set(hardware.blocks[: last_index + 1])
    return any(
        hardware.divergence[pipeline.loop] & ITEM
        for outer in hardware.stages
        if isinstance(outer, LoopPipeline) and next(iter_blocks(outer.stages)) in preceding_blocks
        for pipeline in iter_loop_pipelines([outer])
    )


def _count_memory_copies(memory: OnChipMemory, hardware: KernelHardware) -> int:
    buffer = memory.buffers[0]
    for attribute in ("private_copies", "max_concurrency"):
        match buffer.attributes.get(attribute):
            case (int(copy_count),) if copy_count > 0:
                return copy_count
    if hardware.kind == "task":
        return _count_iterations_in_flight(memory, hardware)
    if buffer.space == "local":
        return hardware.groups_in_flight or 1
    slot_count = count_work_group_slots(hardware)
    if any(block.barrier for block in hardware.blocks):
        return (hardware.groups_in_flight or 1) * slot_count * hardware.simd
    return (ceil(hardware.depth_cycles / slot_count) + 1) * slot_count * hardware.simd


def _count_iterations_in_flight(memory: OnChipMemory, hardware: KernelHardware) -> int:
    """Return the number of concurrent iterations of the pipelined loop that declares `memory`, each
    of which needs a private copy; 1 if there is no such loop."""
    declared_in = memory.buffers[0].declared_in
    for pipeline in hardware.loops:
        initiation = pipeline.initiation
        interval = initiation.interval if initiation and not initiation.serial else None
        if declared_in in pipeline.loop.sources and interval:
            pragma = declared_in.find_pragma("max_concurrency") if declared_in else None
            inner_loop_count = len(pipeline.stages) // 2
            maximum = (
                max(_DEFAULT_PRIVATE_COPIES, inner_loop_count + 1) if inner_loop_count else inf
            )
            maximum = (pragma.value if pragma else None) or min(maximum, _MAX_PRIVATE_COPIES)
            return int(min(maximum, ceil(pipeline.latency_cycles / interval)))
    return 1
