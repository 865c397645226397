"""Counts the components that all kernels share: the interconnect, constant cache and channels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import ceil

from device_models.board import Board
from estimator.area.counts import ComponentCounts, add_delay_components, sum_component_counts
from estimator.area.fitter import sum_component_costs
from estimator.hardware import compiler_versions
from estimator.hardware.channels import Fifo
from estimator.hardware.global_memories import get_accessed_memory_name, get_other_memory
from estimator.hardware.lsu_selection import compute_constant_cache_bytes
from estimator.hardware.memories import count_blocks_for_shape
from estimator.hardware.model import KernelHardware
from estimator.inputs.design import Flags
from frontend.graph.nodes import Channel

_REFERENCE_WORD_BYTES = 64  # the width for which the costs of ports are stated
_MAX_TREE_PORTS = 3  # of a tree for several banks, which also needs a load and at most one store
_MAX_SINGLE_BANK_TREE_PORTS = 4
_MAX_REORDERED_PORTS = 4
_READERS_PER_CACHE_REPLICA = 3


def count_shared_components(
    kernels: Sequence[KernelHardware], fifos: Sequence[Fifo], board: Board, flags: Flags
) -> dict[str, ComponentCounts]:
    """Return the counts of the shared components, by their name in reports."""
    ports_by_memory: dict[str, ComponentCounts] = defaultdict(lambda: defaultdict(float))
    port_counts = ports_by_memory[""]
    for kernel in kernels:
        for lsu in kernel.lsus:
            if lsu.kind != "on-chip":
                kind = lsu.kind if lsu.kind == "constant-cache" else lsu.first_access.op
                name = get_accessed_memory_name(lsu.first_access, board)
                ports = port_counts if kind == "constant-cache" else ports_by_memory[name]
                ports[kind] += lsu.copy_count * kernel.compute_units
        printf_count = sum(component == "printf" for component, _ in kernel.components.values())
        port_counts["store"] += printf_count * kernel.simd * kernel.compute_units
    constant_port_count = port_counts["constant-cache"]
    interconnect = sum_component_counts(
        _count_interconnect(
            ports,
            get_other_memory(name, board).banks if name else board.memory.banks,
            board,
            flags,
        )
        for name, ports in ports_by_memory.items()
    ) | {"kernel_interface": 1}
    if kernels[0].aoc_version < compiler_versions.HAS_SMALLER_CONTROL_LOGIC:
        interconnect["early_interface"] = 1
    counts_by_name = {"interconnect": interconnect}
    if constant_port_count:
        counts_by_name["constant cache"] = _count_constant_cache(constant_port_count, board, flags)
    if fifos:
        counts_by_name["channels"] = sum_component_counts(
            count_channel_components(fifo.channel, board) for fifo in fifos
        )
    return counts_by_name


def count_channel_components(channel: Channel, board: Board) -> ComponentCounts:
    bits, depth = channel.width_bits, channel.depth
    counts: ComponentCounts = defaultdict(float, channel_bit=bits)
    add_delay_components(counts, bits, 1, depth, board)
    if counts.pop("fifo_ram_block", 0):  # unlike a delay FIFO, it has no redundant bits
        counts["memory_ram_block"] = count_blocks_for_shape(depth, bits, board.chip)
    return counts


def count_channel_ram_blocks(channel: Channel, depth: int, board: Board) -> float:
    """Return the RAM blocks that `channel` would take with `depth`."""
    components = count_channel_components(channel._replace(depth=depth), board)
    return sum_component_costs(components, board).ram_blocks


def _count_interconnect(
    ports: Mapping[str, float], bank_count: int, board: Board, flags: Flags
) -> ComponentCounts:
    relative_width = _get_relative_width(board)
    read_port_count = ports["load"] + ports["atomic"] + bool(ports["constant-cache"])
    write_port_count = ports["store"] + ports["atomic"]
    port_count = read_port_count + write_port_count
    bank_width = bank_count * relative_width
    atomics = {"atomic_engine": bank_width} if ports["atomic"] else {}
    if bank_count == 1 and port_count <= _MAX_SINGLE_BANK_TREE_PORTS:
        return atomics | {"interconnect_branch": port_count * bank_width}
    if port_count <= _MAX_TREE_PORTS and read_port_count and write_port_count <= 1:
        tree = {"interconnect_branch": port_count * bank_width, "interconnect_tree": bank_width}
        return atomics | tree
    is_interleaved = flags.interleaving and bank_count > 1
    return atomics | {
        "interconnect_ring": bank_width,
        "reorder_buffer": min(read_port_count, _MAX_REORDERED_PORTS) * bank_width * is_interleaved,
        "interconnect_read_port": read_port_count * relative_width,
        "interconnect_write_port": write_port_count * relative_width,
    }


def _count_constant_cache(port_count: float, board: Board, flags: Flags) -> ComponentCounts:
    """Return the cache's components. With several ports it is double-pumped, which halves the
    width of its RAM blocks."""
    relative_width = _get_relative_width(board)
    replica_kib = compute_constant_cache_bytes(flags) / 1024 * (2 if port_count > 1 else 1)
    return {
        "constant_cache": relative_width,
        "constant_cache_port": port_count * relative_width,
        "constant_cache_kib": replica_kib * ceil(port_count / _READERS_PER_CACHE_REPLICA),
    }


def _get_relative_width(board: Board) -> float:
    return board.memory.word_bytes / _REFERENCE_WORD_BYTES
