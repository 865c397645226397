"""Builds the on-chip memories: registers, delay lines, ROMs, and banked or replicated RAMs.

A RAM block has two ports, or four if double-pumped. Every replica receives all writes and serves
reads on its remaining ports. If there are too few ports, the accesses are arbitrated.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil

from device_models.board import Board, Chip
from estimator.hardware import compiler_versions
from estimator.hardware.banking import (
    DOUBLE_PUMPED_PORT_COUNT,
    RAM_PORT_COUNT,
    BankLayout,
    choose_bank_layout,
    count_ports,
    get_integer_attribute,
)
from estimator.hardware.coalescing import is_on_chip, round_up_to_power_of_two
from estimator.hardware.latencies import get_memory_latency_cycles
from estimator.hardware.model import LUT_INPUT_COUNT, KernelHardware, Lsu, OnChipMemory
from estimator.hardware.ram_types import get_ram_type, is_simple_dual_port
from frontend.graph.nodes import Buffer, Loop

LOCAL_ARGUMENT_BYTES = 16384  # aoc's default for a `local` pointer without `local_mem_size`

_LOOK_UP_TABLE_ENTRIES = 1 << LUT_INPUT_COUNT
_STAGE_INPUTS = 16  # of a multiplexer in one pipeline stage: two levels of four-way LUTs


def build_memories(
    hardware: KernelHardware, board: Board, aoc_version: float, allow_replication: bool
) -> None:
    memories = []
    for buffers, lsus in _group_into_memory_systems(hardware.lsus):
        memory = OnChipMemory(buffers, "ram", sum(map(get_buffer_size_bytes, buffers)), lsus)
        if buffers[0] in hardware.kernel.delay_lines:
            _build_delay_line(memory, hardware, board)
        elif buffers[0].space == "constant" or all(b.contents is not None for b in buffers):
            _build_rom(memory, board.chip)
        elif _fits_in_registers(memory, hardware.kind, board, aoc_version):
            memory.kind = "registers"
            memory.logic_bits = memory.size_bytes * 8
        else:
            _build_ram(memory, _group_concurrent_lsus(lsus, hardware.kind))
            _allocate_ports(memory, board.chip, allow_replication)
            if buffers[0].space == "private":
                memory.bank_count *= hardware.simd
        memories.append(memory)
        for lsu in lsus:
            component = get_port_component_name(lsu, memory)
            lsu.latency_cycles = get_memory_latency_cycles(component, board, aoc_version)
            if component == "register_multiplexer_bit" and lsu.first_access.op == "load":
                lsu.latency_cycles *= _count_multiplexer_stages(lsu, memory, aoc_version)
    hardware.memories = memories
    hardware.memory_by_buffer = {buffer: memory for memory in memories for buffer in memory.buffers}


def get_port_component_name(lsu: Lsu, memory: OnChipMemory) -> str:
    direction = "store" if lsu.first_access.op == "store" else "load"
    if memory.kind in ("registers", "delay-line"):
        return "register_multiplexer_bit" if lsu.offset.terms else "register_tap"
    return "arbitrated_port" if memory.arbitrated else f"on_chip_{direction}"


def _count_multiplexer_stages(lsu: Lsu, memory: OnChipMemory, aoc_version: float) -> int:
    """Return the pipeline stages of a read at a run-time index. Before stall-free clusters, a
    multiplexer that is too wide for one stage has a stage for each bit of the index."""
    element_count = memory.indexed_bytes // lsu.first_access.element.size_bytes
    is_early = aoc_version < compiler_versions.HAS_STALL_FREE_CLUSTERS
    return (element_count - 1).bit_length() if is_early and element_count > _STAGE_INPUTS else 1


def count_ram_blocks(memory: OnChipMemory, chip: Chip) -> int:
    word_count = ceil(
        memory.size_bytes * memory.copy_count / memory.bank_count / memory.bank_width_bytes
    )
    blocks_per_bank = count_blocks_for_shape(
        word_count,
        memory.bank_width_bytes * 8,
        chip,
        memory.double_pumped and not is_simple_dual_port(memory),
    )
    return memory.bank_count * memory.replica_count * blocks_per_bank


def count_minimum_ram_blocks(memory: OnChipMemory, chip: Chip) -> int:
    """Return the number of RAM blocks that `memory` would need with no unused depth."""
    return ceil(
        memory.size_bytes * memory.replica_count * memory.copy_count / compute_ram_block_bytes(chip)
    )


def compute_ram_block_bytes(chip: Chip) -> int:
    """Return the data capacity of a RAM block. One bit in five is parity, and is excluded."""
    return chip.ram_block_depth * chip.ram_block_width_bits // 10


def _group_into_memory_systems(
    lsus: Sequence[Lsu],
) -> list[tuple[tuple[Buffer, ...], list[Lsu]]]:
    """Return the buffers and LSUs of each memory system. Buffers share one if a pointer may address
    either, or if they have the same `merge` label."""
    system_by_key: dict[Buffer | int | str, tuple[Buffer, ...]] = {}
    on_chip = [lsu for lsu in lsus if is_on_chip(lsu.first_access) and lsu.first_access.buffers]
    for buffers in dict.fromkeys(lsu.first_access.buffers for lsu in on_chip):
        labels = [b.attributes["merge"][0] for b in buffers if b.attributes.get("merge")]
        merged_buffers = [
            other for key in (*buffers, *labels) for other in system_by_key.get(key, ())
        ]
        system = tuple(dict.fromkeys([*merged_buffers, *buffers]))
        system_by_key.update(dict.fromkeys((*system, *labels), system))
    systems: dict[tuple[Buffer, ...], list[Lsu]] = {}
    for lsu in on_chip:
        systems.setdefault(system_by_key[lsu.first_access.buffers[0]], []).append(lsu)
    return list(systems.items())


def get_buffer_size_bytes(buffer: Buffer) -> int:
    return (
        buffer.size_bytes or get_integer_attribute(buffer, "local_mem_size") or LOCAL_ARGUMENT_BYTES
    )


def _fits_in_registers(memory: OnChipMemory, kind: str, board: Board, aoc_version: float) -> bool:
    buffer = memory.buffers[0]
    if "register" in buffer.attributes:
        return True
    if buffer.attributes.keys() & {
        "memory",
        "numbanks",
        "bankwidth",
        "doublepump",
        "singlepump",
    } or is_simple_dual_port(memory):
        return False
    if buffer.space == "local":
        has_constant_addresses = not any(lsu.offset.terms for lsu in memory.lsus)
        return has_constant_addresses and kind == "task" and not buffer.is_argument
    uses_task_limit = kind == "task" and aoc_version >= compiler_versions.KEEPS_TASK_ARRAYS_IN_RAM
    limit_name = "task_register_array_bytes" if uses_task_limit else "register_array_bytes"
    return memory.indexed_bytes <= board.get_constant(limit_name)


def _build_delay_line(memory: OnChipMemory, hardware: KernelHardware, board: Board) -> None:
    """Configure `memory` as a delay line. The segment between two adjacent taps is a FIFO, or
    registers if it is short."""
    buffer = memory.buffers[0]
    shifts = [node.detail for node in hardware.divergence if node.op == "shift"]
    steps = [abs(shift.source - shift.target) for shift in shifts if shift.buffer is buffer]
    step_bytes = max(steps, default=0) or buffer.item_bytes
    memory.kind, memory.bank_width_bytes = "delay-line", step_bytes
    accesses = [access for lsu in memory.lsus for access in lsu.accesses]
    taps = sorted(
        {hardware.polynomials.get_byte_offset(access).constant // step_bytes for access in accesses}
    )
    memory.logic_bits = step_bytes * 8
    for start, end in pairwise(taps):
        if end - start < board.get_constant("shortest_tap_fifo"):
            memory.logic_bits += (end - start) * step_bytes * 8
        else:
            memory.ram_blocks += count_blocks_for_shape(end - start, step_bytes * 8, board.chip)
    memory.read_port_count, memory.write_port_count = count_ports(
        memory.lsus, BankLayout(1, step_bytes)
    )


def _build_rom(memory: OnChipMemory, chip: Chip) -> None:
    memory.kind = "rom"
    memory.bank_width_bytes = max(lsu.width_bytes for lsu in memory.lsus)
    memory.read_port_count = sum(lsu.copy_count for lsu in memory.lsus)
    is_small = memory.size_bytes <= _LOOK_UP_TABLE_ENTRIES * memory.bank_width_bytes
    if is_small and not get_ram_type(memory):
        memory.logic_bits = sum(lsu.copy_count * lsu.width_bytes * 8 for lsu in memory.lsus)
    else:
        memory.replica_count = ceil(memory.read_port_count / RAM_PORT_COUNT)
        memory.ram_blocks = count_ram_blocks(memory, chip)


def _group_concurrent_lsus(lsus: Sequence[Lsu], kind: str) -> list[list[Lsu]]:
    """Group `lsus` that need separate ports. In a task, accesses in different loops share ports,
    because they rarely execute simultaneously."""
    if kind != "task":
        return [list(lsus)]
    lsus_by_loop: dict[Loop | None, list[Lsu]] = {}
    for lsu in lsus:
        lsus_by_loop.setdefault(lsu.first_access.scope, []).append(lsu)
    return list(lsus_by_loop.values())


def _build_ram(memory: OnChipMemory, concurrent_groups: list[list[Lsu]]) -> None:
    buffer = memory.buffers[0]
    if buffer.attributes.get("force_pow2_depth") != (0,):
        memory.size_bytes = sum(
            round_up_to_power_of_two(get_buffer_size_bytes(b)) for b in memory.buffers
        )
    layout = choose_bank_layout(memory, concurrent_groups)
    memory.bank_count, memory.bank_width_bytes = layout.bank_count, layout.word_bytes
    port_counts = [count_ports(lsus, layout) for lsus in concurrent_groups]
    memory.read_port_count, memory.write_port_count = map(max, zip(*port_counts, strict=True))


def _allocate_ports(memory: OnChipMemory, chip: Chip, allow_replication: bool) -> None:
    """Set the pumping, replica count and arbitration of `memory`. Accesses beyond the
    `numreadports` and `numwriteports` attributes are arbitrated."""
    buffer = memory.buffers[0]
    read_port_count = get_integer_attribute(buffer, "numreadports") or memory.read_port_count
    write_port_count = get_integer_attribute(buffer, "numwriteports") or memory.write_port_count
    prefers_replicas = "double_pump_bit" in chip.lacks and write_port_count < RAM_PORT_COUNT
    memory.double_pumped = "doublepump" in buffer.attributes or (
        read_port_count + write_port_count > RAM_PORT_COUNT
        and not prefers_replicas
        and "singlepump" not in buffer.attributes
    )
    free_port_count = (
        DOUBLE_PUMPED_PORT_COUNT if memory.double_pumped else RAM_PORT_COUNT
    ) - write_port_count
    if is_simple_dual_port(memory):  # half of the ports can only read, and half can only write
        pump_factor = 1 + memory.double_pumped
        free_port_count = pump_factor if write_port_count <= pump_factor else 0
    replica_count = max(1, ceil(read_port_count / free_port_count)) if free_port_count > 0 else 0
    max_replica_count = (
        (get_integer_attribute(buffer, "max_replicates") or replica_count)
        if allow_replication
        else 1
    )
    has_enough_ports = 1 <= replica_count <= max_replica_count
    memory.replica_count = replica_count if has_enough_ports else 1
    memory.arbitrated = (
        not has_enough_ports
        or memory.read_port_count > read_port_count
        or memory.write_port_count > write_port_count
    )


def count_blocks_for_shape(
    word_count: int, width_bits: int, chip: Chip, dual_port: bool = False
) -> int:
    """Return the minimum RAM block count for `word_count` words of `width_bits`, over the block's
    aspect ratios. `dual_port` (true dual-port mode) halves the maximum width."""
    data_bits = compute_ram_block_bytes(chip) * 8 // chip.ram_block_depth
    return min(
        ceil(width_bits / (data_bits >> depth_shift))
        * ceil(word_count / (chip.ram_block_depth << depth_shift))
        for depth_shift in range(dual_port, 3)
    )
