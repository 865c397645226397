"""Builds the assumptions, warnings and memory descriptions of the hardware stage."""

from collections.abc import Iterator, Mapping, Sequence
from heapq import nlargest

from device_models.board import Chip, Resources
from estimator.formatting import format_byte_size, format_count, format_list
from estimator.hardware.concurrency import DEFAULT_GROUP_ITEMS
from estimator.hardware.global_memories import list_other_memory_names
from estimator.hardware.memories import LOCAL_ARGUMENT_BYTES, count_minimum_ram_blocks
from estimator.hardware.model import Hardware, KernelHardware, OnChipMemory
from estimator.inputs.design import Design
from estimator.results import Area, Assumption, MemoryEstimate, WorkloadEstimate
from frontend.diagnostics import SourceWarning
from frontend.dialect import MIN_VERSION_BY_CONSTRUCT, PIPELINING_PRAGMAS
from frontend.graph.nodes import Node

_MIN_RARE_FRACTION = 0.05  # of the ALMs or RAM blocks
_MAX_RARE_NAMES = 5


def find_undefined_library_calls(kernel: KernelHardware, design: Design) -> list[Node]:
    """Return the calls of RTL functions whose area is unknown."""
    known = {name for name, function in design.libraries.items() if function.area}
    return [node for node in kernel.bit_widths if node.op == "library" and node.detail not in known]


def list_hardware_assumptions(
    kernel: KernelHardware, undefined_calls: list[Node]
) -> Iterator[Assumption]:
    name = kernel.kernel.name
    if kernel.groups_in_flight and not kernel.max_work_group_items:
        yield Assumption(
            f"the maximum work-group size of {name} is {DEFAULT_GROUP_ITEMS}, the aoc default",
            "--work-group-size",
            kernel.kernel.location,
        )
    for buffer in kernel.memory_by_buffer:
        if buffer.size_bytes is None and "local_mem_size" not in buffer.attributes:
            yield Assumption(
                f"the local argument {buffer.name} of {name} has a size of "
                f"{LOCAL_ARGUMENT_BYTES // 1024} KiB, the aoc default",
                "__attribute__((local_mem_size(BYTES)))",
                buffer.location,
            )
    for function, call in {call.detail: call for call in undefined_calls}.items():
        message = f"{function} has no body or library description, so its area and latency are 0"
        option = "--library"
        if call in kernel.components:
            message = f"the description of {function} gives no resources, so its area is 0"
            option = f"RESOURCES in its XML, or [functions.{function}]"
        yield Assumption(message, option, call.location, "resources")


def list_memory_assumptions(hardware: Hardware) -> Iterator[Assumption]:
    """Yield the assumption about the memories that `buffer_location` names and the board lacks."""
    board = hardware.board
    names = list_other_memory_names(hardware.program, board)
    if unknown := [f"`{name}`" for name in names if name not in board.other_memories]:
        yield Assumption(
            f"each memory that {board.name} does not list ({format_list(unknown)}) is separate, "
            "and as fast as one bank of its default memory",
            "[other_memories] in a board file",
        )


def list_rare_component_assumptions(
    rare_costs: Mapping[str, Resources], area: Area
) -> Iterator[Assumption]:
    """Yield the assumption that names the largest of `rare_costs`, if they are significant."""

    def compute_fraction(costs: Sequence[Resources]) -> float:
        alms, ram_blocks = sum(c.alms for c in costs), sum(c.ram_blocks for c in costs)
        return max(alms / max(1, area.alms), ram_blocks / max(1, area.ram_blocks))

    if compute_fraction(list(rare_costs.values())) >= _MIN_RARE_FRACTION:
        fractions = {name: compute_fraction([cost]) for name, cost in rare_costs.items()}
        largest = nlargest(_MAX_RARE_NAMES, fractions, key=fractions.__getitem__)
        names = [name for name in largest if fractions[name] >= fractions[largest[0]] / 10]
        yield Assumption(
            f"few measured builds contain {format_list(names)}, so the area intervals are wider"
        )


def list_hardware_warnings(kernel: KernelHardware) -> Iterator[SourceWarning]:
    if blocker := kernel.simd_refusal:
        message = f"{kernel.kernel.name} is built without SIMD {kernel.simd_requested}"
        yield SourceWarning(blocker.location, f"{message}: {blocker.reason}")
    for pipeline in kernel.loops if kernel.kind == "ndrange" else ():
        for pragma in pipeline.loop.source.pragmas:
            if pragma.name in (*PIPELINING_PRAGMAS, "disable_loop_pipelining"):
                message = f"'#pragma {pragma.name}' is ignored in an NDRange kernel"
                yield SourceWarning(pragma.span.start, message)
    yield from kernel.kernel.warnings


def list_version_warnings(hardware: Hardware, design: Design) -> Iterator[SourceWarning]:
    """Yield a warning for each construct that is newer than the aoc version that `design` names."""
    for name, location in hardware.program.constructs if design.aoc_version else ():
        if hardware.aoc_version < MIN_VERSION_BY_CONSTRUCT.get(name, 0):
            message = f"aoc {hardware.aoc_version} predates '{name}', which the estimate applies"
            yield SourceWarning(location, message)


def list_launch_warnings(hardware: Hardware, workload: WorkloadEstimate) -> Iterator[SourceWarning]:
    """Yield a warning for each board limit that `workload` exceeds. It is still estimated."""
    kernels, board = {kernel.kernel.name: kernel for kernel in hardware.kernels}, hardware.board
    for launch in workload.launches:
        kernel, group_items = kernels[launch.kernel], launch.work_items // launch.work_groups
        has_barrier = any(block.barrier for block in kernel.blocks)
        if has_barrier and not kernel.max_work_group_items and group_items > DEFAULT_GROUP_ITEMS:
            yield SourceWarning(
                kernel.kernel.location,
                f"local size {group_items:,} exceeds the maximum work-group size "
                f"{DEFAULT_GROUP_ITEMS} of {launch.kernel}, so the launch would fail; "
                f"add max_work_group_size({group_items})",
            )
    required_bytes = max(workload.to_device_bytes, workload.from_device_bytes)
    if required_bytes > board.memory.capacity_bytes:
        yield SourceWarning(
            kernels[workload.launches[0].kernel].kernel.location,
            f"the buffers require at least {format_byte_size(required_bytes)}, "
            f"but {board.name} has {format_byte_size(board.memory.capacity_bytes)} "
            "of global memory",
        )


def describe_memory(
    memory: OnChipMemory, ram_blocks: int, kernel: KernelHardware, chip: Chip
) -> MemoryEstimate:
    buffer = memory.buffers[0]
    return MemoryEstimate(
        name=" + ".join(buffer.name for buffer in memory.buffers),
        location=buffer.location,
        space=buffer.space,
        kind=memory.kind,
        size_bytes=memory.size_bytes,
        banks=memory.bank_count,
        bank_width_bytes=memory.bank_width_bytes,
        replicas=memory.replica_count,
        copies=memory.copy_count,
        reads=memory.read_port_count,
        writes=memory.write_port_count,
        double_pumped=memory.double_pumped,
        arbitrated=memory.arbitrated,
        ram_blocks=ram_blocks,
        explanation=_explain_memory(memory, kernel, chip),
    )


def _explain_memory(memory: OnChipMemory, kernel: KernelHardware, chip: Chip) -> str:
    if memory.kind == "delay-line":
        return "a shift register: registers between nearby taps, and a FIFO between distant taps"
    if memory.kind == "registers":
        is_indexed = any(lsu.offset.terms for lsu in memory.lsus)
        return "implemented in registers" + ", with a multiplexer per dynamic index" * is_indexed
    if memory.mlab_count:
        mlabs = format_count(memory.mlab_count * kernel.compute_units, "MLAB")
        return f"{_format_size_factors(memory, kernel)}, in {mlabs}"
    if not memory.ram_blocks:
        return "a small table, implemented in LUTs"
    return ". ".join([_format_size_factors(memory, kernel), *_explain_padding(memory, chip)])


def _format_size_factors(memory: OnChipMemory, kernel: KernelHardware) -> str:
    copy_owner = "work-groups" if memory.buffers[0].space == "local" else "work-items"
    copy_owner = "iterations" if kernel.kind == "task" else copy_owner
    reads = format_count(memory.read_port_count, "read")
    writes = format_count(memory.write_port_count, "write")
    ports = f"{reads} and {writes} per bank"
    ports += ", double-pumped" * memory.double_pumped + ", arbitrated" * memory.arbitrated
    bank_bytes = max(memory.size_bytes // memory.bank_count, memory.bank_width_bytes)
    copies = (
        f"{memory.copy_count:,} copies ({copy_owner} in flight)"
        if memory.copy_count > 1
        else "1 copy"
    )
    return (
        f"{bank_bytes:,} bytes x {format_count(memory.bank_count, 'bank')}"
        f" x {format_count(memory.replica_count, 'replica')} ({ports})"
        f" x {copies}"
    ) + f" x {kernel.compute_units:,} compute units" * (kernel.compute_units > 1)


def _explain_padding(memory: OnChipMemory, chip: Chip) -> Iterator[str]:
    """Yield explanations of the RAM usage that the size factors do not account for."""
    declared_sizes = [buffer.size_bytes for buffer in memory.buffers if buffer.size_bytes]
    if len(declared_sizes) == len(memory.buffers) and sum(declared_sizes) < memory.size_bytes:
        yield f"The {sum(declared_sizes):,} bytes declared are rounded up to a power of two"
    if memory.ram_blocks > count_minimum_ram_blocks(memory, chip):
        pumping_note = ", and double pumping halves the block width" * memory.double_pumped
        yield (
            f"Each bank of each replica must be {format_count(memory.bank_width_bytes, 'byte')}"
            f" wide{pumping_note}, so the blocks are partly empty; synthesis moves some to LUTs"
        )
