"""Liveness analysis: the values that each block delays, and those that are live through it.

In an NDRange kernel, each work-item's values are pipelined through every loop and barrier between
their definition and their last use. Values that are uniform over the launch have no cost.
"""

from itertools import accumulate
from math import ceil

from estimator.hardware.blocks import iter_blocks
from estimator.hardware.model import KernelHardware, LiveRange, OnChipMemory
from frontend.analysis.divergence import DATA, PER_THREAD
from frontend.graph.nodes import Loop, Node

UsePoint = tuple[int, float]  # (block index, cycle within the block)

_ADDRESS_BITS = 32


def find_live_values(hardware: KernelHardware) -> None:
    _LivenessAnalysis(hardware).record_live_values()


def _find_launch_invariants(hardware: KernelHardware) -> set[Node]:
    """Return the values that are computed once per launch, ahead of the pipeline: those that depend
    only on arguments and on simple LSUs, which read one address."""
    invariants: set[Node] = {
        access for lsu in hardware.lsus if lsu.kind == "simple" for access in lsu.accesses
    }
    for node, flags in hardware.divergence.items():
        is_derived = flags & PER_THREAD == DATA and node.op not in ("load", "library", "result")
        if not flags & PER_THREAD or (is_derived and invariants.issuperset(node.operands)):
            invariants.add(node)
    return invariants


class _LivenessAnalysis:
    def __init__(self, hardware: KernelHardware) -> None:
        self.hardware = hardware
        self.blocks = hardware.blocks
        index_by_block = {block: index for index, block in enumerate(self.blocks)}
        self.block_range: dict[Loop, tuple[int, int]] = {}
        for pipeline in hardware.loops:
            block_indices = [index_by_block[block] for block in iter_blocks(pipeline.stages)]
            self.block_range[pipeline.loop] = block_indices[0], block_indices[-1]
        self.delay_cycles: list[dict[Node, int]] = [{} for _ in self.blocks]
        self.live_ranges: list[LiveRange] = []
        self.invariants = _find_launch_invariants(hardware)

    def record_live_values(self) -> None:
        hardware = self.hardware
        last_use = self._find_last_uses()
        in_place = not hardware.threaded
        sequential_scopes: set[Loop | None] = {None}
        sequential_scopes.update(
            p.loop for p in hardware.loops if p.initiation and p.initiation.interval is None
        )
        arrays = [memory for memory in hardware.memories if memory.kind == "registers"]
        lsus = [lsu for memory in arrays for lsu in memory.lsus if not lsu.offset.terms]
        taps = {access for lsu in lsus for access in lsu.accesses}
        for index, block in enumerate(self.blocks):
            for node in block.nodes:
                use = last_use.get(node)
                if use is None or node in self.invariants:
                    continue
                if in_place and node.scope in sequential_scopes:
                    continue  # one iteration at a time, so it stays in one register
                has_register = node in taps or (in_place and node.op == "carried")
                self._record_value(node, index, use, has_register)
        if hardware.threaded:
            self._record_hoisted_addresses()
        for memory in arrays:
            self._record_register_array(memory)
        hardware.live_ranges = [span for span in self.live_ranges if span.last > span.first]
        _sum_live_bits(hardware)
        for block, delay_cycles in zip(self.blocks, self.delay_cycles, strict=True):
            block.delay_cycles = delay_cycles
        for pipeline in hardware.loops:
            pipeline.live_bits = self.blocks[self.block_range[pipeline.loop][1]].live_out_bits

    def _find_last_uses(self) -> dict[Node, UsePoint]:
        hardware = self.hardware
        in_place = not hardware.threaded
        last_use: dict[Node, UsePoint] = {}
        for index, block in enumerate(self.blocks):
            for node, cycle in block.start_cycle.items():
                if hardware.bit_widths[node] or not node.type.bits:
                    use = index, cycle
                    for operand in node.operands:
                        operand_use = (
                            use
                            if operand.scope is node.scope
                            else self._find_invariant_last_use(operand, node)
                        )
                        if operand_use > last_use.get(operand, (-1, 0.0)):
                            last_use[operand] = operand_use
        for loop, (first, last) in self.block_range.items():
            boundary_uses = [(loop.operands[0], first - 1), (loop.repeat, last)]
            for carried in loop.carried:
                boundary_uses += (carried.initial, first - 1), (carried.next, last)
            for value, index in boundary_uses:
                if in_place and index == last and value in self.blocks[last].start_cycle:
                    continue  # fed back directly to the next iteration
                use = index + 1, 0.0
                last_use[value] = max(use, last_use.get(value, use))
        return last_use

    def _find_invariant_last_use(self, value: Node, user: Node) -> UsePoint:
        """Return the last use of loop-invariant `value` by `user`. Every iteration reads it, so it
        is live until the loop exits."""
        loop = user.scope
        if loop is None or value.op == "loop":
            return -1, 0.0
        while loop.scope is not value.scope and loop.scope is not None:
            loop = loop.scope
        return self.block_range[loop][1] + 1, 0.0

    def _record_value(
        self, node: Node, definition_index: int, use: UsePoint, has_register: bool
    ) -> None:
        """Record the live range and delay of `node`, whose last use is `use`. If `has_register`, it
        is read from its own register and needs no FIFO in its defining block."""
        hardware, block = self.hardware, self.blocks[definition_index]
        use_index, cycle = use
        if not hardware.bit_widths[node]:
            return
        ready_cycle = block.start_cycle[node] + block.latency[node]
        if use_index > definition_index:
            lane_count = hardware.simd if node in hardware.per_lane_nodes else 1
            bits = hardware.bit_widths[node] * lane_count
            self.live_ranges.append(LiveRange(node, bits, lane_count, definition_index, use_index))
            if cycle >= 1:
                self.delay_cycles[use_index][node] = int(cycle)
            cycle = block.latency_cycles
        wait_cycles = int(cycle) - ceil(ready_cycle) + (0 < block.latency[node] < 1)
        if wait_cycles > 0 and not has_register:
            self.delay_cycles[definition_index][node] = wait_cycles

    def _record_hoisted_addresses(self) -> None:
        """Record the addresses that aoc hoists out of loops.

        In this graph, adjacent accesses share one address and differ by displacement. aoc instead
        hoists the invariant part of each address, so all of them are live through the loop.
        """
        hardware = self.hardware
        seen: set[Node] = set()
        for lsu in hardware.lsus:
            access, loop = lsu.first_access, lsu.first_access.scope
            if loop is None or access.space == "private":
                continue
            if access.operands[1] not in seen:
                seen.add(access.operands[1])
                continue
            variables = [
                a for a in lsu.offset.iter_variables() if hardware.divergence[a] & PER_THREAD
            ]
            depths = [a.scope.depth if a.scope else 0 for a in variables if a.scope is not loop]
            if depths:
                while loop.scope and loop.scope.depth > max(depths):
                    loop = loop.scope
                first, last = self.block_range[loop]
                bits = _ADDRESS_BITS * lsu.copy_count
                self.live_ranges.append(LiveRange(access.operands[1], bits, 1, first - 1, last + 1))

    def _record_register_array(self, memory: OnChipMemory) -> None:
        """Record all of `memory`, an array in registers, as live from its first to last access."""
        lsus = set(memory.lsus)
        block_indices = [
            n for n, block in enumerate(self.blocks) if not lsus.isdisjoint(block.lsus)
        ]
        first, last = block_indices[0], block_indices[-1]
        buffer = memory.buffers[0]
        for lsu in memory.lsus:
            loop = lsu.first_access.scope
            while loop and buffer.declared_in not in loop.sources:
                first = min(first, self.block_range[loop][0] - 1)
                last = max(last, self.block_range[loop][1] + 1)
                if not self.hardware.threaded and loop.scope is None:
                    first, last = self.block_range[loop]
                loop = loop.scope
        lane_count = self.hardware.simd
        # In a pipelined task all elements stall together, so they share a FIFO.
        fifo_count = memory.size_bytes // buffer.element.size_bytes if self.hardware.threaded else 1
        bits = memory.size_bytes * 8 * lane_count
        self.live_ranges.append(LiveRange(buffer, bits, fifo_count, first, last))


def _sum_live_bits(hardware: KernelHardware) -> None:
    """Set each block's totals of `hardware.live_ranges`, in linear time with difference arrays."""
    deltas = [[0] * (len(hardware.blocks) + 1) for _ in range(3)]
    out_bits, through_bits, through_counts = deltas
    for _, bits, fifo_count, first, last in hardware.live_ranges:
        out_bits[first] += bits
        out_bits[last] -= bits
        through_bits[first + 1] += bits
        through_bits[last] -= bits
        through_counts[first + 1] += fifo_count
        through_counts[last] -= fifo_count
    for block, *totals in zip(hardware.blocks, *map(accumulate, deltas), strict=False):
        block.live_out_bits, block.live_through_bits, block.live_through_count = totals
