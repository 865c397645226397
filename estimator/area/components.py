"""Counts the hardware components of a compute unit, by source line and cause."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from math import ceil

from device_models.board import Board
from estimator.area.counts import (
    LUT_MEMORY_WORDS,
    MAX_REGISTER_DELAY_CYCLES,
    ComponentCounts,
    add_delay_components,
    count_fifo_ram_blocks,
)
from estimator.hardware import compiler_versions
from estimator.hardware.blocks import find_coalescing_root, iter_coalesced_boundaries
from estimator.hardware.concurrency import count_work_group_slots
from estimator.hardware.lsu_selection import get_lsu_component_name
from estimator.hardware.memories import (
    count_blocks_for_shape,
    count_minimum_ram_blocks,
    get_port_component_name,
)
from estimator.hardware.model import Block, KernelHardware, LoopPipeline, Lsu, OnChipMemory
from estimator.hardware.ram_types import get_ram_type
from estimator.hardware.scheduling_target import count_added_register_bits
from estimator.inputs.design import Flags
from estimator.results import AreaCause
from frontend.diagnostics import Location

# File, line, cause and, for an array, its key from `iter_memory_sites`.
AreaSite = tuple[str, int, AreaCause, str]
ComponentCountsBySite = dict[AreaSite, ComponentCounts]

_MAX_IDLE_CYCLES = 2 * LUT_MEMORY_WORDS  # a longer interval deepens a FIFO at no cost in logic


def count_kernel_components(
    hardware: KernelHardware, board: Board, flags: Flags
) -> ComponentCountsBySite:
    """Return the component counts of one compute unit of `hardware`."""
    return _KernelComponentCounter(hardware, board, flags).count_components()


def iter_memory_sites(hardware: KernelHardware) -> Iterator[tuple[OnChipMemory, AreaSite]]:
    """Yield each memory with a site of its own, even if inlining repeats its declaration."""
    occurrences = Counter[tuple[Location, str]]()
    for memory in hardware.memories:
        location, name = memory.buffers[0].location, memory.buffers[0].name
        occurrences[location, name] += 1
        key = f"{name}:{location.column}:{occurrences[location, name]}"
        yield memory, (location.file, location.line, "array", key)


class _KernelComponentCounter:
    def __init__(self, hardware: KernelHardware, board: Board, flags: Flags) -> None:
        self.hardware, self.board = hardware, board
        launch_kind = "autorun" if hardware.kernel.is_autorun else "enqueued"
        self.is_profiled = flags.profile and flags.profiled_kernels in ("all", launch_kind)
        self.counts_by_site: ComponentCountsBySite = defaultdict(lambda: defaultdict(float))
        self.coalesced_boundaries = set(iter_coalesced_boundaries(hardware.stages))
        self.has_staging = hardware.aoc_version < compiler_versions.HAS_STALL_FREE_CLUSTERS

    def get_counts(self, location: Location, cause: AreaCause) -> ComponentCounts:
        return self.counts_by_site[location[0], location[1], cause, ""]

    def count_components(self) -> ComponentCountsBySite:
        hardware = self.hardware
        self._add_control()
        for node, (component, count) in hardware.components.items():
            counts = self.get_counts(node.location, "operator")
            lane_count = hardware.simd if node in hardware.per_lane_nodes else 1
            counts[component] += count * lane_count
            if hardware.target_ratio > 1:
                added_bits = count_added_register_bits(node, hardware, self.board)
                counts["pipeline_register_bit"] += added_bits * lane_count
            if self.is_profiled and component == "channel_port":
                counts["profile_counters"] += 1
        for block in hardware.blocks:
            self._add_delays(block)
            self._add_live_values(block)
        for pipeline in hardware.loops:
            self._add_loop(pipeline)
        for lsu in hardware.lsus:
            if lsu.kind != "on-chip":
                self._add_global_lsu(lsu)
        for memory, site in iter_memory_sites(hardware):
            self._add_memory(memory, self.counts_by_site[site])
        if self.has_staging:
            for counts in self.counts_by_site.values():
                if bits := counts.get("short_fifo_bit", 0) + counts.get("long_fifo_bit", 0):
                    counts["fifo_staging_bit"] = bits
        return dict(self.counts_by_site)

    def _add_control(self) -> None:
        hardware = self.hardware
        counts = self.get_counts(hardware.kernel.location, "control")
        counts["kernel_dispatch"] += not hardware.kernel.is_autorun
        if not hardware.kernel.uses_global_offset:
            counts["kernel_dispatch"] *= 1 - self.board.get_constant("global_offset_fraction")
        if hardware.aoc_version < compiler_versions.HAS_SMALLER_CONTROL_LOGIC:
            counts["early_dispatch"] += not hardware.kernel.is_autorun
        if hardware.kind == "ndrange":
            barrier_count = sum(block.barrier is not None for block in hardware.blocks)
            counts["id_generator"] += len(hardware.dimensions)
            counts["work_group_limiter"] += barrier_count > 0
            if self.has_staging:
                counts["early_barrier"] += barrier_count
                counts["early_limiter"] += barrier_count > 0

    def _add_delays(self, block: Block) -> None:
        hardware = self.hardware
        for node, cycles in block.delay_cycles.items():
            lane_count = hardware.simd if node in hardware.per_lane_nodes else 1
            counts, bits = self.get_counts(node.location, "delay"), hardware.bit_widths[node]
            add_delay_components(counts, bits * lane_count, lane_count, cycles, self.board)

    def _add_live_values(self, block: Block) -> None:
        hardware, board = self.hardware, self.board
        counts = self.get_counts(block.location, "live-values")
        # A short, stall-free block needs no FIFO or staging register.
        is_plain = not (block.lsus or block.barrier) and (
            block.latency_cycles <= board.get_constant("plain_block_cycles")
        )
        if block not in self.coalesced_boundaries:
            if is_plain:
                counts["plain_boundary_bit"] += block.live_out_bits
            elif hardware.threaded:
                counts["boundary_bit"] += block.live_out_bits
                counts["staging_bit"] += block.live_out_bits * self.has_staging
            else:
                counts["task_boundary_bit"] += block.live_out_bits
        if block.live_through_bits and not is_plain:
            fifo_count = block.live_through_count if self.has_staging else 1
            add_delay_components(
                counts, block.live_through_bits, fifo_count, block.latency_cycles, board
            )
        if block.barrier and hardware.kind == "ndrange":
            word_count = 2 * count_work_group_slots(hardware)
            self.get_counts(block.barrier.location, "live-values")["barrier_ram_block"] += (
                count_fifo_ram_blocks(block.live_out_bits, word_count, board)
            )

    def _add_loop(self, pipeline: LoopPipeline) -> None:
        location = pipeline.loop.location
        self.get_counts(location, "control")["loop_control"] += 1
        if find_coalescing_root(pipeline.loop) is not pipeline.loop:
            return  # the outermost coalesced loop carries its values
        counts = self.get_counts(location, "live-values")
        feedback_component = "loop_feedback_bit" if self.hardware.threaded else "task_feedback_bit"
        counts[feedback_component] += pipeline.live_bits
        if pipeline.initiation:
            carried_bits = sum(self.hardware.bit_widths[value] for value in pipeline.loop.carried)
            idle_cycles = min((pipeline.initiation.interval or 1) - 1, _MAX_IDLE_CYCLES)
            counts["delay_register"] += carried_bits
            counts["interval_bit"] += (pipeline.live_bits + carried_bits) * idle_cycles
            if idle_cycles:
                self._add_stallable_delays(pipeline)

    def _add_stallable_delays(self, pipeline: LoopPipeline) -> None:
        """Add the flow control of each FIFO in `pipeline`, whose II is above 1."""
        for block in pipeline.stages:
            for node, cycles in block.delay_cycles.items() if isinstance(block, Block) else ():
                if cycles > MAX_REGISTER_DELAY_CYCLES:
                    counts = self.get_counts(node.location, "delay")
                    counts["stallable_fifo_bit"] += self.hardware.bit_widths[node]

    def _add_global_lsu(self, lsu: Lsu) -> None:
        location, copy_count = lsu.first_access.location, lsu.copy_count
        counts = self.get_counts(location, "lsu")
        direction = "load" if lsu.first_access.op == "load" else "store"
        counts[get_lsu_component_name(lsu)] += copy_count
        word_count = max(1, lsu.width_bytes / self.board.memory.word_bytes)
        if lsu.kind not in ("simple", "constant-cache"):
            counts[f"{direction}_byte"] += copy_count * lsu.used_bytes
            # Synthesis removes the part of the width that no access uses.
            used_words = max(1, lsu.used_bytes / self.board.memory.word_bytes)
            counts["wide_lsu_word"] += copy_count * (used_words - 1)
            if not lsu.aligned:
                counts[f"{direction}_aligner"] += copy_count
                counts["aligner_byte"] += copy_count * lsu.used_bytes * used_words
        if lsu.requested_cache_bytes:
            line_bytes = word_count * self.board.memory.word_bytes
            line_count = ceil(lsu.requested_cache_bytes / line_bytes)
            blocks = count_blocks_for_shape(line_count, int(line_bytes * 8), self.board.chip)
            self.get_counts(location, "cache")["cache_controller"] += copy_count * word_count
            self.get_counts(location, "cache")["memory_ram_block"] += copy_count * blocks
        elif lsu.cached:
            self.get_counts(location, "cache")["load_cache"] += copy_count * word_count
        if lsu.needs_write_ack:
            counts["write_acknowledge"] += copy_count
        if self.is_profiled:
            counts["profile_counters"] += copy_count

    def _add_memory(self, memory: OnChipMemory, counts: ComponentCounts) -> None:
        filled_blocks = memory.ram_blocks
        if memory.mlab_count:
            counts["mlab"] += memory.mlab_count
        if memory.kind == "ram":
            if get_ram_type(memory) != "BLOCK_RAM":  # or else synthesis keeps every block
                filled_blocks = min(
                    filled_blocks, count_minimum_ram_blocks(memory, self.board.chip)
                )
            port_bits = memory.bank_count * memory.replica_count * memory.bank_width_bytes * 8
            counts["double_pump_bit"] += port_bits * memory.double_pumped
        else:
            counts["rom_bit" if memory.kind == "rom" else "delay_register"] += memory.logic_bits
        counts["memory_ram_block"] += filled_blocks
        counts["shallow_ram_block"] += memory.ram_blocks - filled_blocks
        for lsu in memory.lsus:
            self._add_on_chip_lsu(lsu, memory)

    def _add_on_chip_lsu(self, lsu: Lsu, memory: OnChipMemory) -> None:
        access, component = lsu.first_access, get_port_component_name(lsu, memory)
        counts = self.get_counts(access.location, "lsu")
        bits = lsu.copy_count * lsu.width_bytes * 8
        if access.op == "atomic":
            counts["adder_bit"] += bits
        if component == "register_multiplexer_bit":
            counts[component] += lsu.copy_count * memory.indexed_bytes * 8
        elif component == "register_tap":
            if access.op == "store" and access.operands[0].op != "constant":
                counts["multiplexer_bit"] += bits
        elif memory.ram_blocks or memory.mlab_count:
            counts[component] += lsu.copy_count
            counts["arbiter_bit" if memory.arbitrated else "on_chip_port_bit"] += bits
