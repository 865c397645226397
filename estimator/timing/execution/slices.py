"""Compiles the nodes that vary along one axis into a program that executes one step of it.

Every operator of a slice is affine for as long as its margins keep their signs: the distance of a
comparison from its boundary, or of a remainder from its ends. `traces.py` uses the margins to skip
steps. A nonlinear operator is affine only while its operands do not change.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from estimator.timing.execution.closed_forms import ClosedForms, is_opaque
from estimator.timing.execution.operators import (
    OperatorFunction,
    get_operator_function,
    get_value_range,
    is_supported_call,
    may_wrap,
)
from estimator.timing.execution.vectors import select_values
from frontend.graph.arithmetic import Number
from frontend.graph.nodes import Carried, Node
from frontend.graph.operators import COMPARISONS
from frontend.graph.predicates import Conjunct
from frontend.graph.scalars import BOOL

_MAX_INSTRUCTIONS = 1500
_AFFINE_OPS = frozenset(("add", "sub", "index", "neg", "not", "select", "branch", "bitcast"))

_MarginFunction = Callable[[Number, Number], Sequence[int]]
# The result slot, the function, the operand count, the first two operand slots, and all of them.
_Instruction = tuple[int, OperatorFunction, int, int, int, Sequence[int]]


class Step(NamedTuple):
    signature: tuple[object, ...]  # equal for steps that apply the same affine function
    margins: list[int]  # absolute values, each of which must stay positive
    next_state: tuple[Number, ...]
    repeats: bool  # every exit condition holds


class Slice:
    """The `roots` and `exits` of a kernel as a function of `variable`, the `state` and `inputs`.

    `bits` is the dependence mask of the axis. `is_complete` is false if a node that varies along
    the axis cannot be executed, such as a load.
    """

    def __init__(
        self,
        forms: ClosedForms,
        variable: Node,
        bits: int,
        roots: Sequence[Node],
        exits: Sequence[Conjunct] = (),
    ) -> None:
        self.inputs: list[Node] = []  # constant along the axis, with the initial state
        self.state: list[Carried] = []
        self.is_complete = True
        self.is_nonlinear = False
        self._forms, self._bits, self._variable = forms, bits, variable
        self._slots: dict[Node, int] = {variable: 0}
        self._slot_count = 1
        self._varying_slots = {0}
        self._input_slots: list[int] = []
        self._state_slots: list[int] = []
        self._instructions: list[_Instruction] = []
        self._margins: list[tuple[_MarginFunction, int, int]] = []
        self._pinned_slots: list[int] = []
        self.root_slots = list(map(self._add_node, roots))
        self._exit_slots = [(self._add_node(one.node), one.expected) for one in exits]
        self._next_slots: list[int] = []
        for carried in self.state:  # the list grows meanwhile
            self._next_slots.append(self._add_node(forms.get_back_edge_value(carried)))
        self._initial_slots = [self._add_input(carried.initial) for carried in self.state]
        self._exit_operand_slots = [
            (self._slots[one.node.operands[0]], self._slots[one.node.operands[1]])
            for one in exits
            if one.node.op in COMPARISONS and self._slots.keys() >= {*one.node.operands}
        ]

    @property
    def instruction_count(self) -> int:
        return len(self._instructions)

    @property
    def is_affine(self) -> bool:
        return not (self._margins or self._pinned_slots or self.state)

    def create_registers(self, inputs: Sequence[Number]) -> list[Number]:
        registers: list[Number] = [0] * self._slot_count
        for slot, value in zip(self._input_slots, inputs, strict=True):
            registers[slot] = value
        return registers

    def get_initial_state(self, registers: list[Number]) -> tuple[Number, ...]:
        return tuple([registers[slot] for slot in self._initial_slots])

    def get_exit_distances(self, registers: list[Number]) -> list[Number]:
        """Return the distance between the operands of each exit comparison, after a step."""
        return [abs(registers[left] - registers[right]) for left, right in self._exit_operand_slots]

    def execute_step(self, registers: list[Number], index: int, state: Sequence[Number]) -> Step:
        registers[0] = index
        for slot, value in zip(self._state_slots, state, strict=True):
            registers[slot] = value
        for slot, function, operand_count, first, second, operand_slots in self._instructions:
            if operand_count == 2:
                registers[slot] = function(registers[first], registers[second])
            elif function is select_values:
                registers[slot] = registers[second if registers[first] else operand_slots[2]]
            else:
                registers[slot] = function(*[registers[one] for one in operand_slots])
        margins: list[int] = []
        for compute_margins, left, right in self._margins:
            margins += compute_margins(registers[left], registers[right])
        read = registers.__getitem__
        signs = [1 if margin > 0 else -1 if margin else 0 for margin in margins]
        return Step(
            (*signs, *map(read, self._pinned_slots)),
            list(map(abs, margins)),
            tuple(map(read, self._next_slots)),
            all(registers[slot] == expected for slot, expected in self._exit_slots),
        )

    def _allocate_slot(self, is_varying: bool) -> int:
        if is_varying:
            self._varying_slots.add(self._slot_count)
        self._slot_count += 1
        return self._slot_count - 1

    def _add_input(self, node: Node) -> int:
        if node not in self._slots:
            self._slots[node] = self._allocate_slot(is_varying=False)
            self.inputs.append(node)
            self._input_slots.append(self._slots[node])
        return self._slots[node]

    def _add_node(self, node: Node) -> int:
        if node in self._slots:
            return self._slots[node]
        if not self._forms.get_mask(node) & self._bits:
            return self._add_input(node)
        if (resolved := self._forms.resolve_node(node)) is not node:
            slot = self._add_node(resolved)
        elif isinstance(node, Carried) and node.scope is self._variable.scope:
            slot = self._allocate_slot(is_varying=True)
            self.state.append(node)
            self._state_slots.append(slot)
        elif not node.operands and node.op == self._variable.op:
            slot = 0
        elif self._is_executable(node):
            operand_slots = list(map(self._add_node, node.operands))
            slot = self._allocate_slot(is_varying=True)
            first, second, *_ = *operand_slots, 0
            function = get_operator_function(node)
            self._instructions.append(
                (slot, function, len(operand_slots), first, second, operand_slots)
            )
            self._add_margins(node, slot, operand_slots)
        else:
            self.is_complete, slot = False, 0
        self._slots[node] = slot
        return slot

    def _is_executable(self, node: Node) -> bool:
        self._slot_count += 1  # counts the nodes under construction too, which bounds the recursion
        if not self.is_complete or self._slot_count > 2 * _MAX_INSTRUCTIONS or not node.operands:
            return False
        return not is_opaque(node) and (node.op != "call" or is_supported_call(node))

    def _add_margins(self, node: Node, slot: int, operand_slots: list[int]) -> None:
        op, source = node.op, node.operands[0].type
        left, right = operand_slots[0], operand_slots[-1]
        varying = [one for one in operand_slots if one in self._varying_slots]
        if op == "select" or (source is BOOL and not node.type.is_float):
            return
        if source.is_float or node.type.is_float or op == "call":
            self._pin_slots(varying)
            return
        if may_wrap(node):
            low, high = get_value_range(node.type)
            self._margins.append((lambda value, _: (value - low + 1, high - value + 1), slot, slot))
        if op == "convert":
            if node.type is BOOL:
                self._margins.append((lambda value, _: (value,), left, left))
        elif op in ("mul", "and", "or", "xor"):
            if len(varying) > 1:
                self._pin_operands(node, varying)
            if op != "mul":
                self._margins.append(
                    (
                        _compute_mask_margins,
                        *((left, right) if varying[0] == left else (right, left)),
                    )
                )
        elif op not in _AFFINE_OPS:
            if op in ("div", "rem", "shl", "shr") and right in varying:
                self._pin_slots([right])
            if op != "shl":
                self._margins.append((_MARGIN_FUNCTIONS[op], left, right))

    def _pin_operands(self, node: Node, slots: list[int]) -> None:
        """A product with a condition is affine while the condition is unchanged."""
        has_flag = any(o.op == "convert" and o.operands[0].type is BOOL for o in node.operands)
        if not has_flag or node.op != "mul":
            self._pin_slots(slots)

    def _pin_slots(self, slots: list[int]) -> None:
        self._pinned_slots += slots
        self.is_nonlinear = True


def _compute_strict_margin(left: int, right: int) -> tuple[int]:
    return (right - left if left < right else right - left - 1,)


def _compute_inclusive_margin(left: int, right: int) -> tuple[int]:
    return (right - left + 1 if left <= right else right - left,)


def _compute_equality_margin(left: int, right: int) -> tuple[int]:
    return (right - left,)


def _compute_division_margins(dividend: int, divisor: int) -> tuple[int, ...]:
    modulus = abs(divisor) or 1
    remainder = abs(dividend) % modulus
    return dividend + (dividend >= 0), remainder + 1, modulus - remainder


def _compute_shift_margins(value: int, amount: int) -> tuple[int, ...]:
    modulus = 1 << amount % 64
    return value % modulus + 1, modulus - value % modulus


def _compute_mask_margins(value: int, mask: int) -> list[int]:
    """Return the margins of the remainder at each boundary between the ones and zeros of `mask`."""
    margins: list[int] = []
    boundaries = mask ^ mask << 1
    boundaries &= (1 << 64) - 2
    while boundaries:
        modulus = boundaries & -boundaries
        margins += value % modulus + 1, modulus - value % modulus
        boundaries -= modulus
    return margins


_MARGIN_FUNCTIONS: dict[str, _MarginFunction] = {
    "lt": _compute_strict_margin,
    "le": _compute_inclusive_margin,
    "min": _compute_inclusive_margin,
    "max": _compute_inclusive_margin,
    "eq": _compute_equality_margin,
    "ne": _compute_equality_margin,
    "div": _compute_division_margins,
    "rem": _compute_division_margins,
    "shr": _compute_shift_margins,
}
