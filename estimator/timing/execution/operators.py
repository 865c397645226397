"""Applies a pure operator to numbers or whole vectors.

An operator that Python and NumPy have is applied to the vector at once. Any other case goes through
`evaluate_operator`, element by element. A 64-bit integer is always held as a signed one.
"""

import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from estimator.timing.execution.vectors import (
    Values,
    find_maximum,
    find_minimum,
    is_uniform,
    map_values,
    select_maximum,
    select_minimum,
    select_values,
)
from frontend.graph.arithmetic import Number, evaluate_operator, get_integer_range, wrap_to_type
from frontend.graph.nodes import Node
from frontend.graph.scalars import ADDRESS, BOOL, LONG, Scalar

OperatorFunction = Callable[..., Values]

_ARITHMETIC: dict[str, OperatorFunction] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": lambda value: 0 - value,
    "not": lambda value: -1 - value,
}
_BITWISE: dict[str, OperatorFunction] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "eq": operator.eq,
    "ne": operator.ne,
}
_ORDERING: dict[str, OperatorFunction] = {
    "lt": operator.lt,
    "le": operator.le,
    "min": select_minimum,
    "max": select_maximum,
}


def get_operator_function(node: Node) -> OperatorFunction:
    """Return the function of `node`'s operands. An undefined result, as of a division by zero in a
    disabled work-item, is 0."""
    detail = node.detail if node.op in ("index", "call") else None
    return _build_operator_function(node.op, node.type, node.operands[0].type, detail)


def is_supported_call(call: Node) -> bool:
    """Return whether `evaluate_operator` implements the built-in `call`."""
    operands = [0.5 if operand.type.is_float else 1 for operand in call.operands]
    source = call.operands[0].type
    return any(
        evaluate_operator("call", call.type, source, values, call.detail) is not None
        for values in (operands, [2 * operand for operand in operands])
    )


def may_wrap(node: Node) -> bool:
    """Return whether the integer result of `node` may be reduced to its type."""
    return _may_wrap(node.op, node.type, node.operands[0].type)


def get_value_range(type: Scalar) -> tuple[int, int]:
    return get_integer_range(LONG if type.bits == 64 else type)


def to_held_value(type: Scalar, value: Number) -> Number:
    return value if type.is_float or type.bits < 64 else wrap_to_type(LONG, value)


def wrap_values(type: Scalar, values: Values) -> Values:
    return _build_wrapping_function(type)(values)


@cache
def _build_wrapping_function(type: Scalar) -> OperatorFunction:
    minimum, maximum = get_value_range(type)
    mask = maximum - minimum

    def wrap_long(values: Values) -> Values:  # a NumPy array has wrapped already
        is_in_range = minimum <= find_minimum(values) and find_maximum(values) <= maximum
        return values if is_in_range else map_values(lambda v: wrap_to_type(LONG, v), values)

    def wrap_signed(values: Values) -> Values:
        if isinstance(values, int) and minimum <= values <= maximum:
            return values
        return (values - minimum & mask) + minimum

    if type.bits == 64:
        return wrap_long
    return wrap_signed if minimum else partial(operator.and_, mask)


def _may_wrap(op: str, type: Scalar, source: Scalar) -> bool:
    """A sum of at least 32 bits is taken not to overflow, unless it is a 32-bit unsigned one."""
    if type.is_float or type is BOOL:
        return False
    if op in ("convert", "bitcast"):
        (low, high), (source_low, source_high) = get_value_range(type), get_value_range(source)
        return source.is_float or source_low < low or high < source_high
    if op in ("mul", "shl"):
        return True
    return op in _ARITHMETIC and type.bits < 64 and (type.bits < 32 or not type.signed)


@cache
def _build_operator_function(
    op: str, type: Scalar, source: Scalar, detail: Any
) -> OperatorFunction:
    def evaluate_element(*values: Number) -> Number:
        if source.bits == 64 and not source.signed:
            values = tuple(value if isinstance(value, float) else value % 2**64 for value in values)
        return to_held_value(type, evaluate_operator(op, type, source, values, detail) or 0)

    def evaluate_elements(*operands: Values) -> Values:
        return map_values(evaluate_element, *operands)

    if op == "select":
        return select_values
    if op == "branch":
        return lambda condition: condition
    if type.is_float or source.is_float:
        return _build_float_function(op, source, evaluate_elements)
    function = _build_integer_function(op, type, source, detail, evaluate_elements)
    if not _may_wrap(op, type, source):
        return function
    wrap_result = _build_wrapping_function(type)
    return lambda *operands: wrap_result(function(*operands))


def _build_float_function(op: str, source: Scalar, fallback: OperatorFunction) -> OperatorFunction:
    """Return a function that rounds numbers exactly, and keeps vectors in double precision."""
    function = _ARITHMETIC.get(op) or _ORDERING.get(op)
    if op == "convert" and not source.is_float:
        function = lambda value: value * 1.0  # noqa: E731
    if function is None:
        return fallback
    return lambda *operands: (fallback if all(map(is_uniform, operands)) else function)(*operands)


def _build_integer_function(
    op: str, type: Scalar, source: Scalar, detail: Any, fallback: OperatorFunction
) -> OperatorFunction:
    if type is BOOL and op in ("not", "convert"):
        return (lambda value: value == 0) if op == "not" else (lambda value: value != 0)
    if op in ("convert", "bitcast"):
        return (lambda value: value + 0) if source is BOOL else (lambda value: value)
    if op == "index":
        return lambda address, integer: address + integer * detail
    if op in ("shl", "shr"):
        shift = operator.lshift if op == "shl" else operator.rshift
        function: OperatorFunction = lambda value, amount: shift(value, amount % type.bits)  # noqa: E731
    elif op in ("div", "rem"):
        divide = operator.floordiv if op == "div" else operator.mod
        return lambda left, right: (
            divide if find_minimum(left) >= 0 and find_minimum(right) > 0 else fallback
        )(left, right)
    else:
        function = _ARITHMETIC.get(op) or _BITWISE.get(op) or _ORDERING.get(op) or fallback
    is_unsigned_long = source.bits == 64 and not source.signed and source is not ADDRESS
    if is_unsigned_long and (op == "shr" or op in _ORDERING):
        return lambda *operands: (function if min(map(find_minimum, operands)) >= 0 else fallback)(
            *operands
        )
    return function
