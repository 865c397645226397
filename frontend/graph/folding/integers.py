"""Integer identities. Sums are reassociated so that constants are outermost and combine."""

from __future__ import annotations

from typing import TYPE_CHECKING

from frontend.graph.arithmetic import get_integer_range, wrap_to_type
from frontend.graph.folding.bits import compute_possible_bits, compute_residue, is_non_negative
from frontend.graph.nodes import Node
from frontend.graph.scalars import BOOL, Scalar

if TYPE_CHECKING:
    from frontend.graph.builder import Builder


def split_constant(value: Node) -> tuple[Node, int]:
    """Return the integer `value` as (node, constant addend)."""
    if value.op == "add" and value.operands[1].op == "constant":
        return value.operands[0], value.operands[1].detail
    return value, 0


def is_power_of_two(number: int) -> bool:
    return number > 0 and number & (number - 1) == 0


def _apply_constant(builder: Builder, op: str, value: Node, constant: int) -> Node:
    return builder.make_pure(op, value.type, (value, builder.make_constant(value.type, constant)))


def match_constant_operand(value: Node, op: str) -> int | None:
    """Return the constant `c` if `value` is `x op c`, otherwise None."""
    if value.op == op and value.operands[1].op == "constant":
        return int(value.operands[1].detail)
    return None


def fold_add(builder: Builder, type: Scalar, left: Node, right: Node) -> Node | None:
    first, offset = split_constant(left)
    if right.op == "constant":
        if offset:
            return _apply_constant(builder, "add", first, offset + right.detail)
        if left.op == "sub" and left.operands[0].op == "constant":
            total = builder.make_constant(type, left.operands[0].detail + right.detail)
            return builder.make_binary("sub", total, left.operands[1])
        return None if right.detail else left
    second, other_offset = split_constant(right)
    if offset or other_offset:
        return _apply_constant(
            builder, "add", builder.make_binary("add", first, second), offset + other_offset
        )
    if left is right:
        return _apply_constant(builder, "shl", left, 1)
    if right.op == "neg":
        return builder.make_binary("sub", left, right.operands[0])
    if left.op == "neg":
        return builder.make_binary("sub", right, left.operands[0])
    return right.operands[0] if right.op == "sub" and right.operands[1] is left else None


def fold_subtract(builder: Builder, type: Scalar, left: Node, right: Node) -> Node | None:
    if right.op == "constant":
        return _apply_constant(builder, "add", left, -right.detail)
    if left is right:
        return builder.make_constant(type, 0)
    (first, offset), (second, other_offset) = split_constant(left), split_constant(right)
    if offset or other_offset:
        return _apply_constant(
            builder, "add", builder.make_binary("sub", first, second), offset - other_offset
        )
    if left.op == "constant" and not left.detail:
        return builder.make_pure("neg", type, (right,))
    if left.op == "add" and right in left.operands:
        return left.operands[left.operands[0] is right]
    return builder.make_binary("add", left, right.operands[0]) if right.op == "neg" else None


def fold_multiply(builder: Builder, type: Scalar, left: Node, right: Node) -> Node | None:
    if right.op != "constant":
        return None
    factor = right.detail
    if factor == 0:
        return right
    if is_power_of_two(factor):
        return _apply_constant(builder, "shl", left, factor.bit_length() - 1)
    if is_power_of_two(-factor):
        return builder.make_pure(
            "neg", type, (_apply_constant(builder, "shl", left, factor.bit_length() - 1),)
        )
    return _distribute_factor(builder, left, factor)


def _distribute_factor(builder: Builder, value: Node, factor: int) -> Node | None:
    """Return `value * factor` folded into an add, mul or shl by a constant, or None."""
    if len(value.operands) != 2 or value.operands[1].op != "constant":
        return None
    inner, constant = value.operands[0], value.operands[1].detail
    if value.op == "add":
        return _apply_constant(
            builder, "add", _apply_constant(builder, "mul", inner, factor), constant * factor
        )
    if value.op == "mul":
        return _apply_constant(builder, "mul", inner, constant * factor)
    return _apply_constant(builder, "mul", inner, factor << constant) if value.op == "shl" else None


def _match_power_of_two(value: Node) -> Node | None:
    """Return `n` if `value` is `1 << n`, otherwise None."""
    if value.op == "convert" and value.operands[0].type.bits == value.type.bits:
        value = value.operands[0]
    if value.op == "shl" and value.operands[0].op == "constant" and value.operands[0].detail == 1:
        return value.operands[1]
    return None


def fold_divide(builder: Builder, type: Scalar, left: Node, right: Node) -> Node | None:
    """Fold `left / right`. A possibly negative dividend keeps "div", which rounds towards zero."""
    if not type.signed and (exponent := _match_power_of_two(right)):
        return builder.make_binary("shr", left, builder.make_convert(exponent, type))
    if right.op != "constant":
        return left if left.op == "constant" and not left.detail else None
    if right.detail in (1, -1):
        return builder.make_binary("mul", left, right)
    if is_power_of_two(right.detail) and is_non_negative(left, builder.steps):
        return _apply_constant(builder, "shr", left, right.detail.bit_length() - 1)
    return None


def fold_remainder(builder: Builder, type: Scalar, left: Node, right: Node) -> Node | None:
    if not type.signed and _match_power_of_two(right):
        return builder.make_binary(
            "and", left, builder.make_binary("sub", right, builder.make_constant(type, 1))
        )
    if right.op != "constant":
        return left if left.op == "constant" and not left.detail else None
    if right.detail == 1 or (
        is_power_of_two(right.detail) and is_non_negative(left, builder.steps)
    ):
        return _apply_constant(builder, "and", left, right.detail - 1)
    return None


def _fold_shift(builder: Builder, op: str, left: Node, right: Node) -> Node | None:
    type = left.type
    if right.op != "constant":
        return left if left.op == "constant" and not left.detail else None
    amount = right.detail % type.bits
    if amount == 0:
        return left
    if amount != right.detail or right.type is not type:
        return (
            _apply_constant(builder, op, left, amount)
            if wrap_to_type(type, amount) == amount
            else None
        )
    inner_amount = match_constant_operand(left, op)
    if inner_amount is None:
        return _distribute_factor(builder, left, 1 << amount) if op == "shl" else None
    if inner_amount + amount < type.bits or (op == "shr" and type.signed):
        return _apply_constant(
            builder, op, left.operands[0], min(inner_amount + amount, type.bits - 1)
        )
    return builder.make_constant(type, 0)


def fold_shift_left(builder: Builder, type: Scalar, left: Node, right: Node) -> Node | None:
    return _fold_shift(builder, "shl", left, right)


def fold_shift_right(builder: Builder, type: Scalar, left: Node, right: Node) -> Node | None:
    return _fold_shift(builder, "shr", left, right)


def _fold_bitwise(builder: Builder, op: str, left: Node, right: Node) -> Node | None:
    if right.op == "constant" and match_constant_operand(left, op) is not None:
        return builder.make_binary(
            op, left.operands[0], builder.make_binary(op, left.operands[1], right)
        )
    if left.op == right.op == "convert":
        first, second = left.operands[0], right.operands[0]
        if first.type is second.type is BOOL:
            return builder.make_convert(builder.make_binary(op, first, second), left.type)
    return None


def fold_and(builder: Builder, type: Scalar, left: Node, right: Node) -> Node | None:
    if right.op == "constant":
        if right.detail == 0:
            return right
        if right.detail > 0:
            low_bits = compute_residue(left, 1 << right.detail.bit_length(), builder.steps)
            if low_bits is not None:
                return builder.make_constant(type, low_bits & right.detail)
        possible_bits = wrap_to_type(type, -1)
        if left.op == "convert" and not left.operands[0].type.signed:
            possible_bits &= get_integer_range(left.operands[0].type)[1]
        if right.detail & possible_bits == possible_bits:
            return left
    return left if left is right else _fold_bitwise(builder, "and", left, right)


def fold_or(builder: Builder, type: Scalar, left: Node, right: Node) -> Node | None:
    if right.op == "constant" and right.detail in (0, wrap_to_type(type, -1)):
        return right if right.detail else left
    return left if left is right else _fold_disjunction(builder, "or", left, right)


def _fold_disjunction(builder: Builder, op: str, left: Node, right: Node) -> Node | None:
    """Fold "or" or "xor". On disjoint bits both are an addition, which is the canonical form."""
    if not compute_possible_bits(left, builder) & compute_possible_bits(right, builder):
        return builder.make_binary("add", left, right)
    return _fold_bitwise(builder, op, left, right)


def fold_xor(builder: Builder, type: Scalar, left: Node, right: Node) -> Node | None:
    if right.op == "constant" and right.detail in (0, wrap_to_type(type, -1)):
        return builder.make_pure("not", type, (left,)) if right.detail else left
    return (
        builder.make_constant(type, 0)
        if left is right
        else _fold_disjunction(builder, "xor", left, right)
    )


def fold_min(builder: Builder, type: Scalar, left: Node, right: Node) -> Node | None:
    if right.op == "constant" and right.detail in get_integer_range(type):
        return right if right.detail == get_integer_range(type)[0] else left
    return left if left is right else None


def fold_max(builder: Builder, type: Scalar, left: Node, right: Node) -> Node | None:
    if right.op == "constant" and right.detail in get_integer_range(type):
        return left if right.detail == get_integer_range(type)[0] else right
    return left if left is right else None
