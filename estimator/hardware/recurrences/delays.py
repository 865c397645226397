"""The latency that each operator adds to a recurrence.

These latencies differ from the schedule's, because aoc optimises feedback paths: it reassociates
integer reductions, and removes RAM pipeline registers.
"""

from collections import Counter

from device_models.board import Board
from estimator.hardware import compiler_versions
from estimator.hardware.coalescing import is_on_chip
from estimator.hardware.latencies import get_memory_latency_cycles
from estimator.hardware.model import KernelHardware, Lsu, OnChipMemory
from frontend.graph.nodes import Carried, Node
from frontend.graph.operators import is_float_arithmetic, is_register
from frontend.graph.scalars import FLOAT

_ASSOCIATIVE_OP = {
    "add": "add",
    "sub": "add",
    "index": "add",
    "and": "and",
    "or": "or",
    "xor": "xor",
    "min": "min",
    "max": "max",
}


class RecurrenceLatencies:
    def __init__(self, kernel: KernelHardware, board: Board) -> None:
        self._kernel = kernel
        self._board = board
        self.unregistered_lsus = (
            _find_uncontended_lsus(kernel)
            if kernel.aoc_version >= compiler_versions.REMOVES_RAM_REGISTERS
            else set()
        )
        self._observed_values = _find_observed_values(kernel)
        self._ordering_latencies: dict[Lsu, float] = {}

    def get_data_latency(
        self, node: Node, scheduled_cycles: float, user: Node
    ) -> tuple[float, float]:
        """Return the cycles from the start of `node` until `user` can start, and the part of them
        that is combinational logic."""
        kernel = self._kernel
        if node in kernel.lsu_by_access:
            return self._get_load_latency(kernel.lsu_by_access[node])
        if is_register(node):
            return scheduled_cycles, 0
        if is_float_arithmetic(node):
            return self._get_float_latency(node, scheduled_cycles, user), 0
        if self._get_component_name(node).endswith("_compare") and (
            kernel.aoc_version >= compiler_versions.COMPARES_FLOATS_IN_LOGIC
        ):
            return 1, 1
        if scheduled_cycles > 1:
            # An integer multiplier's output register is also the feedback register.
            return scheduled_cycles - (node.op == "mul"), 0
        if _is_same_reduction(node, user):
            is_observed = node in self._observed_values
            scheduled_cycles = self._board.parts["adder_bit"].latency_cycles * is_observed
        return scheduled_cycles, scheduled_cycles

    def get_ordering_latency(self, lsu: Lsu) -> float:
        """Return the cycles from the start of `lsu` until a dependent access can start."""
        if lsu not in self._ordering_latencies:
            self._ordering_latencies[lsu] = self._compute_ordering_latency(lsu)
        return self._ordering_latencies[lsu]

    def _compute_ordering_latency(self, lsu: Lsu) -> float:
        access = lsu.first_access
        if not is_on_chip(access):
            if access.op == "load":
                return lsu.latency_cycles
            write_ack_cycles = get_memory_latency_cycles(
                "write_acknowledge", self._board, self._kernel.aoc_version
            )
            turnaround_cycles = self._board.get_constant("global_turnaround_cycles")
            return max(lsu.latency_cycles, write_ack_cycles) + turnaround_cycles
        memory = self._kernel.memory_by_buffer[access.buffers[0]]
        if memory.arbitrated:
            return lsu.latency_cycles
        is_immediate = access.op == "load" or memory.kind != "ram" or lsu in self.unregistered_lsus
        return 0 if is_immediate else lsu.latency_cycles

    def is_accumulator(self, carried: Carried, user_count: int) -> bool:
        """Return whether `carried` maps to the accumulator mode of a hard floating-point DSP block:
        it starts at 0, and its only user is its own addition."""
        next_value, initial = carried.next, carried.initial
        return (
            self._board.chip.hard_float
            and carried.type is FLOAT
            and user_count == 1
            and (initial.op == "constant" and initial.detail == 0)
            and next_value.op in ("add", "sub")
            and carried in next_value.operands[: 2 if next_value.op == "add" else 1]
        )

    def _get_float_latency(self, node: Node, scheduled_cycles: float, user: Node) -> float:
        is_in_dsp = self._board.chip.hard_float and node.type is FLOAT
        if (
            not self._get_component_name(node)
            and self._get_component_name(user) == "f32_multiply_add"
        ):
            return 1
        stays_unrounded = all(
            self._get_component_name(endpoint).endswith("_add_fused") for endpoint in (node, user)
        )
        if node.op != "mul" and (is_in_dsp or not stays_unrounded):
            scheduled_cycles = self._board.parts[f"{node.type}_add"].latency_cycles
        # There is a register between consecutive DSP blocks.
        return scheduled_cycles + (is_in_dsp and is_float_arithmetic(user))

    def _get_load_latency(self, lsu: Lsu) -> tuple[float, float]:
        if lsu in self.unregistered_lsus:
            return self._board.get_constant("unregistered_load_cycles"), 0
        is_multiplexer = is_on_chip(lsu.first_access) and (
            self._kernel.memory_by_buffer[lsu.first_access.buffers[0]].kind
            in ("registers", "delay-line")
        )
        return lsu.latency_cycles, lsu.latency_cycles * is_multiplexer

    def _get_component_name(self, node: Node) -> str:
        return self._kernel.components.get(node, ("", 0))[0]


def _find_uncontended_lsus(kernel: KernelHardware) -> set[Lsu]:
    """Return the LSUs of stall-free RAMs whose loop has at most one load and one store per bank.

    A RAM that an outer loop passes from one inner loop to another keeps its registers.
    """
    uncontended: set[Lsu] = set()
    for memory in kernel.memories:
        if memory.kind == "ram" and not memory.arbitrated and not _is_carried_by_outer_loop(memory):
            access_counts = Counter(
                (lsu.first_access.scope, lsu.first_access.op) for lsu in memory.lsus
            )
            contended_loops = {
                loop for (loop, _), count in access_counts.items() if count > memory.bank_count
            }
            uncontended.update(
                lsu for lsu in memory.lsus if lsu.first_access.scope not in contended_loops
            )
    return uncontended


def _is_carried_by_outer_loop(memory: OnChipMemory) -> bool:
    """Return whether several inner loops of one loop write `memory`, declared outside that loop."""
    loops = {lsu.first_access.scope for lsu in memory.lsus if lsu.first_access.op != "load"}
    parent_counts = Counter(loop.scope for loop in loops if loop and loop.scope)
    return any(
        count > 1 and memory.buffers[0].declared_in not in parent.sources
        for parent, count in parent_counts.items()
    )


def _find_observed_values(kernel: KernelHardware) -> set[Node]:
    """Return the values that must exist even if they are partial results of a reduction: those that
    other operators read, and those that an unrolled loop yields if it exits early."""
    return {
        operand
        for block in kernel.blocks
        for node in block.nodes
        if node.scope is not None
        and (
            node.location == node.scope.location
            if node.op == "select"
            else node.op not in _ASSOCIATIVE_OP
        )
        for operand in node.operands[node.op == "select" : 2 if node.op == "select" else None]
    }


def _is_same_reduction(node: Node, user: Node) -> bool:
    """Return whether `node` and `user` add terms to, or select, the same reduction, so that their
    terms can be combined outside the recurrence."""
    if user.op == "select":
        return node is not user.operands[0] and (node.op == "select" or node.op in _ASSOCIATIVE_OP)
    if user.type.is_float or user.op not in _ASSOCIATIVE_OP:
        return False
    return node.op == "select" or _ASSOCIATIVE_OP.get(node.op) == _ASSOCIATIVE_OP[user.op]
