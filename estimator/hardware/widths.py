"""Bit-width narrowing of integers, by value range analysis and demanded bits analysis."""

from collections.abc import Callable, Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

from estimator.hardware import compiler_versions
from estimator.hardware.memories import LOCAL_ARGUMENT_BYTES
from estimator.inputs.design import Size
from frontend.graph import arithmetic
from frontend.graph.nodes import Access, Carried, Loop, Node
from frontend.graph.operators import CHANNEL_CALLS, IDS_AND_SIZES, is_register
from frontend.graph.scalars import ADDRESS, Scalar

ValueRange = tuple[int, int]

_GLOBAL_ADDRESS_BITS = 33
_ID_RANGE = (0, 2**32 - 1)
_ALWAYS_LIVE_OPS = {*CHANNEL_CALLS, "printf", "library", "barrier", "shift", "fill"}
# The low result bits of these operators depend only on the low bits of their operands.
_TRUNCATABLE_OPS = {
    "add",
    "sub",
    "mul",
    "neg",
    "and",
    "or",
    "xor",
    "not",
    "select",
    "convert",
}

_ZERO_PRESERVING_OPS = {"constant", "shl", "mul", "and", "add", "sub", "convert"}


def _compute_product_range(a: ValueRange, b: ValueRange) -> ValueRange:
    corners = (a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1])
    return min(corners), max(corners)


def _compute_and_range(a: ValueRange, b: ValueRange) -> ValueRange | None:
    upper_bounds = [high for low, high in (a, b) if low >= 0]
    return (0, min(upper_bounds)) if upper_bounds else None


def _compute_or_range(a: ValueRange, b: ValueRange) -> ValueRange | None:
    return (0, (1 << max(a[1], b[1]).bit_length()) - 1) if a[0] >= 0 and b[0] >= 0 else None


def _compute_shl_range(a: ValueRange, b: ValueRange) -> ValueRange | None:
    return _compute_product_range(a, (1 << b[0], 1 << b[1])) if b[0] >= 0 and b[1] < 32 else None


def _compute_shr_range(a: ValueRange, b: ValueRange) -> ValueRange:
    min_shift = b[0] if b[0] >= 0 and b[1] < 32 else 0
    return min(0, a[0] >> min_shift), max(0, a[1] >> min_shift)


_BINARY_RANGE_RULES: dict[str, Callable[[ValueRange, ValueRange], ValueRange | None]] = {
    "add": lambda a, b: (a[0] + b[0], a[1] + b[1]),
    "sub": lambda a, b: (a[0] - b[1], a[1] - b[0]),
    "mul": _compute_product_range,
    "div": lambda a, b: (min(0, a[0]), max(0, a[1]) // b[0]) if b[0] > 0 else None,
    "rem": lambda a, b: (0 if a[0] >= 0 else -b[1], b[1] - 1) if b[0] > 0 else None,
    "and": _compute_and_range,
    "or": _compute_or_range,
    "xor": _compute_or_range,
    "shl": _compute_shl_range,
    "shr": _compute_shr_range,
    "min": lambda a, b: (min(a[0], b[0]), min(a[1], b[1])),
    "max": lambda a, b: (max(a[0], b[0]), max(a[1], b[1])),
}


class KnownBits(NamedTuple):
    significant: dict[Node, int]  # the width that each node's value range requires
    trailing_zeros: dict[Node, int]  # of the nodes that have any
    concatenations: set[Node]  # additions of disjoint bit fields, which need no adder


def find_known_bits(nodes: Sequence[Node], work_group_size: Size | None) -> KnownBits:
    ranges: dict[Node, ValueRange] = {}
    type_ranges: dict[Scalar, ValueRange] = {}
    known = KnownBits({}, {}, set())
    bits, zeros, concatenations = known
    for node in nodes:
        type = node.type
        bits[node] = type.bits
        if type.is_float:
            continue
        limits = type_ranges.get(type) or type_ranges.setdefault(
            type, arithmetic.get_integer_range(type)
        )
        value_range = None if type is ADDRESS else _compute_range(node, ranges, work_group_size)
        if value_range is None or value_range[0] < limits[0] or value_range[1] > limits[1]:
            ranges[node] = limits
        else:
            low, high = ranges[node] = value_range
            bits[node] = max(~low, high).bit_length() + 1 if low < 0 else high.bit_length() or 1
        if node.op in _ZERO_PRESERVING_OPS and (count := _count_trailing_zeros(node, zeros)):
            zeros[node] = count
        if node.op == "add" and any(
            ranges[a][0] >= 0 and bits[a] <= zeros.get(b, 0) for a, b in permutations(node.operands)
        ):
            concatenations.add(node)
    return known


def _count_trailing_zeros(node: Node, zeros: Mapping[Node, int]) -> int:
    if node.op == "constant":
        return int(node.detail & -node.detail).bit_length() - 1 if node.detail else node.type.bits
    first, last = zeros.get(node.operands[0], 0), zeros.get(node.operands[-1], 0)
    if node.op == "shl":
        return first + (node.operands[1].detail if node.operands[1].op == "constant" else 0)
    if node.op == "mul":
        return first + last
    return max(first, last) if node.op == "and" else min(first, last)


def find_demanded_bits(
    nodes: Sequence[Node],
    significant_bits: dict[Node, int],
    coalesced_accesses: set[Node],
    aoc_version: float,
) -> dict[Node, int]:
    """Return `significant_bits`, limited to the bits that each node's users read. The
    `coalesced_accesses` do not read their address operand."""
    demanded = dict.fromkeys(nodes, 0)
    for node in reversed(nodes):
        operands, bits = node.operands, demanded[node]
        if bits > significant_bits[node]:
            bits = demanded[node] = significant_bits[node]
        if not operands:
            continue
        if isinstance(node, Access):
            demanded[operands[0]] = 64
            for operand in operands[2:]:
                demanded[operand] = 64
            if node not in coalesced_accesses:
                demanded[operands[1]] = max(demanded[operands[1]], _compute_address_bits(node))
        elif isinstance(node, Loop):
            demanded[operands[0]] = demanded[node.repeat] = 1
            for carried in node.carried:
                width = _GLOBAL_ADDRESS_BITS if carried.type is ADDRESS else 64
                for value in (carried, carried.initial, carried.next):
                    demanded[value] = max(demanded[value], width)
        elif (bits or node.op in _ALWAYS_LIVE_OPS) and not isinstance(node, Carried):
            required_bits, other_bits = _compute_required_bits(node, bits, aoc_version)
            for operand in operands:
                if required_bits > demanded[operand]:
                    demanded[operand] = 64 if operand.type.is_float else required_bits
                required_bits = other_bits
    return demanded


def _compute_required_bits(node: Node, bits: int, aoc_version: float) -> tuple[int, int]:
    """Return the number of low bits of the first operand, and of each other one, that the low
    `bits` of `node` depend on."""
    op, operands = node.op, node.operands
    if op in _TRUNCATABLE_OPS:
        return bits, bits
    if op == "index":
        is_scaled = aoc_version >= compiler_versions.PRUNES_MULTIPLIERS
        return bits, max(1, bits - is_scaled * ((node.detail & -node.detail).bit_length() - 1))
    if op in ("shl", "shr") and operands[1].op == "constant":
        return max(1, bits + (operands[1].detail if op == "shr" else -operands[1].detail)), 64
    return (bits, bits) if op == "shl" or is_register(node) else (64, 64)


def _compute_range(
    node: Node, ranges: dict[Node, ValueRange], work_group_size: Size | None
) -> ValueRange | None:
    op, operands = node.op, node.operands
    if op == "constant":
        return node.detail, node.detail
    if rule := _BINARY_RANGE_RULES.get(op):
        return rule(ranges[operands[0]], ranges[operands[1]])
    if isinstance(node, Carried):
        return _compute_induction_range(node, ranges)
    if op == "convert" or is_register(node):
        return ranges.get(operands[0])
    if op == "select":
        a, b = ranges[operands[1]], ranges[operands[2]]
        return min(a[0], b[0]), max(a[1], b[1])
    if op == "local_id" and work_group_size and node.detail < 3:
        return 0, work_group_size[node.detail] - 1
    return _ID_RANGE if op in IDS_AND_SIZES else None


def _compute_induction_range(counter: Carried, ranges: dict[Node, ValueRange]) -> ValueRange | None:
    """Return the range of `counter`, from its initial value to its loop's constant bound, or
    None."""
    next_value, conditions = counter.next, [counter.scope.repeat] if counter.scope else []
    if next_value.op != "add" or next_value.operands[0] is not counter:
        return None
    step = next_value.operands[1]
    while conditions and step.op == "constant":
        condition = conditions.pop()
        if condition.op in ("and", "branch"):
            conditions += condition.operands
        elif condition.op in ("lt", "le", "ne") and next_value in condition.operands:
            bounds = [side.detail for side in condition.operands if side.op == "constant"]
            is_increasing = not step.detail >> (step.type.bits - 1)
            if bounds and (
                condition.op == "ne" or is_increasing == (condition.operands[0] is next_value)
            ):
                low, high = ranges[counter.initial]
                return min(low, *bounds), max(high, *bounds)
    return None


def _compute_address_bits(access: Access) -> int:
    if access.space in ("global", "constant"):
        return _GLOBAL_ADDRESS_BITS
    return sum(buffer.size_bytes or LOCAL_ARGUMENT_BYTES for buffer in access.buffers).bit_length()
