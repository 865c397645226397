"""Values at the points of a sample: a number if they are all equal, and otherwise a vector.

A vector is a `ListVector` or a NumPy array. Counts use lists, so that a report with no launch does
not import NumPy; the long address windows use arrays.
"""

from __future__ import annotations

import operator
from bisect import bisect_right
from collections.abc import Callable, Iterable
from itertools import repeat
from typing import Any

Values = Any
VectorFactory = Callable[[list[Any] | range], Values]

_NUMBER_TYPES = (int, float)


def _lift_operator(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply_operator(left: ListVector, right: Values) -> ListVector:
        operands = right.elements if type(right) is ListVector else repeat(right)
        return ListVector(list(map(function, left.elements, operands)))

    return apply_operator


def _lift_reflected_operator(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda right, left: ListVector(list(map(function, repeat(left), right.elements)))


class ListVector:
    """The part of NumPy's array interface that the evaluator uses, on a list."""

    __slots__ = ("elements",)

    def __init__(self, elements: list[Any]) -> None:
        self.elements = elements

    __add__ = __radd__ = _lift_operator(operator.add)
    __mul__ = __rmul__ = _lift_operator(operator.mul)
    __and__ = __rand__ = _lift_operator(operator.and_)
    __or__ = __ror__ = _lift_operator(operator.or_)
    __xor__ = __rxor__ = _lift_operator(operator.xor)
    __sub__ = _lift_operator(operator.sub)
    __truediv__ = _lift_operator(operator.truediv)
    __floordiv__ = _lift_operator(operator.floordiv)
    __mod__ = _lift_operator(operator.mod)
    __lshift__ = _lift_operator(operator.lshift)
    __rshift__ = _lift_operator(operator.rshift)
    __eq__ = _lift_operator(operator.eq)
    __ne__ = _lift_operator(operator.ne)
    __lt__ = _lift_operator(operator.lt)
    __le__ = _lift_operator(operator.le)
    __gt__ = _lift_operator(operator.gt)
    __ge__ = _lift_operator(operator.ge)
    __rsub__ = _lift_reflected_operator(operator.sub)
    __rfloordiv__ = _lift_reflected_operator(operator.floordiv)
    __rmod__ = _lift_reflected_operator(operator.mod)
    __rlshift__ = _lift_reflected_operator(operator.lshift)
    __rrshift__ = _lift_reflected_operator(operator.rshift)

    def __len__(self) -> int:
        return len(self.elements)

    def __getitem__(self, indices: slice) -> ListVector:
        return ListVector(self.elements[indices])

    def take(self, indices: ListVector) -> ListVector:
        return ListVector(list(map(self.elements.__getitem__, indices.elements)))

    def searchsorted(self, keys: ListVector, side: str) -> ListVector:
        assert side == "right"
        return ListVector(list(map(bisect_right, repeat(self.elements), keys.elements)))

    def tolist(self) -> list[Any]:
        return self.elements


def make_list_vector(elements: list[Any] | range) -> ListVector:
    return ListVector(list(elements))


def is_uniform(values: Values) -> bool:
    return isinstance(values, _NUMBER_TYPES)


def to_list(values: Values, point_count: int) -> list[Any]:
    return [values] * point_count if isinstance(values, _NUMBER_TYPES) else values.tolist()


def gather_values(values: Values, indices: Values | None) -> Values:
    """Return `values` at `indices`, or at every point if `indices` is None."""
    if indices is None or values is None or isinstance(values, _NUMBER_TYPES):
        return values
    return values.take(indices)


def find_minimum(values: Values) -> Any:
    if isinstance(values, _NUMBER_TYPES):
        return values
    return min(values.elements) if type(values) is ListVector else values.min().item()


def find_maximum(values: Values) -> Any:
    if isinstance(values, _NUMBER_TYPES):
        return values
    return max(values.elements) if type(values) is ListVector else values.max().item()


def count_distinct_values(values: Values) -> int:
    if isinstance(values, _NUMBER_TYPES):
        return 1
    if type(values) is ListVector:
        return len(set(values.elements))
    import numpy

    return 1 + int(numpy.count_nonzero(numpy.diff(numpy.sort(values))))


def compact_values(values: Values) -> Values:
    """Return `values` as a number if they are all equal."""
    if isinstance(values, _NUMBER_TYPES):
        return values
    minimum = find_minimum(values)
    return minimum if minimum == find_maximum(values) else values


def select_values(condition: Values, if_true: Values, if_false: Values) -> Values:
    if isinstance(condition, _NUMBER_TYPES):
        return if_true if condition else if_false
    if type(condition) is ListVector:
        rows = zip(condition.elements, _iter_values(if_true), _iter_values(if_false), strict=False)
        return ListVector([first if is_true else second for is_true, first, second in rows])
    import numpy

    return numpy.where(condition, if_true, if_false)


def select_minimum(left: Values, right: Values) -> Values:
    return select_values(left < right, left, right)


def select_maximum(left: Values, right: Values) -> Values:
    return select_values(left < right, right, left)


def truncate_values(values: Values) -> Values:
    """Return `values` as integers, rounded towards zero."""
    if isinstance(values, (int, float, ListVector)):
        return map_values(int, values)
    return values.astype("int64")


def map_values(function: Callable[..., Any], *operands: Values) -> Values:
    """Return `function` of the elements of `operands` at each point."""
    vector = next((one for one in operands if not isinstance(one, _NUMBER_TYPES)), None)
    if vector is None:
        return function(*operands)
    elements = list(map(function, *map(_iter_values, operands)))
    if type(vector) is ListVector:
        return ListVector(elements)
    import numpy

    return numpy.array(elements)


def _iter_values(values: Values) -> Iterable[Any]:
    return repeat(values) if isinstance(values, _NUMBER_TYPES) else values.tolist()
