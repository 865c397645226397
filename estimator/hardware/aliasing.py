"""Alias and dependence analysis of LSUs, within an iteration and across iterations.

As in aoc, a dependence is assumed unless it is disproved. `restrict` disambiguates buffers. Within
one buffer the offsets are subtracted, and a GCD test is applied to the coefficients of the unknown
terms of the difference.
"""

from dataclasses import dataclass
from math import gcd

from estimator.hardware.blocks import find_coalescing_root
from estimator.hardware.model import Lsu
from frontend.analysis.polynomial import Monomial, Polynomial
from frontend.graph.nodes import Access, Buffer, Loop, Node, Pragma

_MAX_DEPENDENCE_DISTANCE = 1024  # iterations; exceeds the depth of any pipeline


@dataclass(slots=True, eq=False)
class _SplitAddress:
    """The address of `lsu`, with its offset split by how each term varies in a loop."""

    lsu: Lsu
    span_bytes: int
    invariant: Polynomial
    stride: Polynomial
    nonlinear: dict[Monomial, int]


class DependenceAnalysis:
    """Computes and caches dependence distances.

    The outer loops of a nest usually split an offset in the same way, so they share one test of
    each pair of LSUs.
    """

    def __init__(self) -> None:
        self._address_by_loop: dict[tuple[Lsu, Loop], _SplitAddress] = {}
        self._address_by_variables: dict[tuple[Lsu, frozenset[Node], bool], _SplitAddress] = {}
        self._distances: dict[tuple[_SplitAddress, _SplitAddress], int | None] = {}

    def compute_distance(self, earlier: Lsu, later: Lsu, loop: Loop) -> int | None:
        """Return the minimum number of iterations of `loop` after which `later` may access a byte
        that `earlier` accessed.

        Return None if there is no dependence, or if `#pragma ivdep` excludes it.
        """
        if _have_same_base(earlier, later):
            pair = self._get_address(earlier, loop), self._get_address(later, loop)
            if pair not in self._distances:
                self._distances[pair] = _compute_distance_in_buffer(*pair)
            distance = self._distances[pair]
        else:
            distance = 1 if may_share_memory(earlier, later) else None
        if not distance:
            return distance
        for pragma in (*loop.source.pragmas, *find_coalescing_root(loop).source.pragmas):
            if distance and pragma.name == "ivdep" and _is_covered_by_ivdep(pragma, earlier, later):
                distance = max(distance, pragma.value // loop.unroll) if pragma.value else None
        return distance

    def _get_address(self, lsu: Lsu, loop: Loop) -> _SplitAddress:
        address = self._address_by_loop.get((lsu, loop))
        if address is None:
            varying = frozenset(v for v in lsu.offset.iter_variables() if varies_in_loop(v, loop))
            key = lsu, varying, loop.iteration in varying
            address = self._address_by_variables.get(key) or _split_address(lsu, varying, loop)
            self._address_by_loop[lsu, loop] = self._address_by_variables[key] = address
        return address


def may_alias(first: Buffer, second: Buffer) -> bool:
    """Return whether two buffers may alias. Distinct buffers do only if the host can pass one
    allocation for both global pointers."""
    return first is second or (is_aliasable_global(first) and is_aliasable_global(second))


def may_share_memory(first: Lsu, second: Lsu) -> bool:
    return any(
        may_alias(a, b) for a in first.first_access.buffers for b in second.first_access.buffers
    )


def may_overlap(first: Lsu, second: Lsu) -> bool:
    """Return whether two LSUs may access the same byte in one iteration or work-item."""
    if not _have_same_base(first, second):
        return may_share_memory(first, second)
    difference = second.offset.add_scaled(first.offset, -1)
    return _can_ranges_overlap(
        difference.constant,
        gcd(*difference.terms.values()),
        compute_span_bytes(first),
        compute_span_bytes(second),
    )


def compute_span_bytes(lsu: Lsu) -> int:
    """Return the bytes from the first to the last byte of one request of `lsu`, inclusive."""
    first, last = lsu.accesses[0], lsu.accesses[-1]
    extent_bytes = last.displacement + last.element.size_bytes - first.displacement
    return max(lsu.used_bytes, extent_bytes if first.operands[1] is last.operands[1] else 0)


def varies_in_loop(node: Node, loop: Loop) -> bool:
    scope = node.scope
    while scope is not None and scope.depth > loop.depth:
        scope = scope.scope
    return scope is loop


def is_aliasable_global(buffer: Buffer) -> bool:
    return buffer.space == "global" and not buffer.restrict


def get_alias_class(access: Access) -> tuple[Buffer, ...] | None:
    """Return a key that is equal for accesses that may alias: the buffers of `access`, or None for
    all global pointers without `restrict`."""
    return None if any(map(is_aliasable_global, access.buffers)) else access.buffers


def _have_same_base(first: Lsu, second: Lsu) -> bool:
    """Return whether the offsets of two LSUs are comparable. A select between buffers is a variable
    of both offsets."""
    buffers = first.first_access.buffers
    return buffers == second.first_access.buffers or {*buffers} == {*second.first_access.buffers}


def _can_ranges_overlap(difference: int, step: int, first_bytes: int, second_bytes: int) -> bool:
    """Return whether a range of `first_bytes` at 0 overlaps a range of `second_bytes` at
    `difference` plus any multiple of `step`."""
    if not step:
        return -second_bytes < difference < first_bytes
    return difference % step < first_bytes or -difference % step < second_bytes


def _compute_distance_in_buffer(earlier: _SplitAddress, later: _SplitAddress) -> int | None:
    stride, later_stride = earlier.stride, later.stride
    difference = later.invariant.add_scaled(earlier.invariant, -1)
    sizes = earlier.span_bytes, later.span_bytes
    coefficients = [
        *difference.terms.values(),
        *earlier.nonlinear.values(),
        *later.nonlinear.values(),
    ]
    if stride.terms != later_stride.terms or stride.constant != later_stride.constant:
        step = gcd(stride.compute_gcd(), later_stride.compute_gcd(), *coefficients)
        return 1 if _can_ranges_overlap(difference.constant, step, *sizes) else None
    if stride.terms:
        return (
            1
            if earlier.nonlinear or later.nonlinear
            else _compute_symbolic_distance(difference, stride)
        )
    if not coefficients:
        return _compute_exact_distance(difference.constant, stride.constant, *sizes)
    buffers = earlier.lsu.first_access.buffers
    if row_bytes := _find_row_bytes(buffers, stride.constant, coefficients):
        row_difference = round(difference.constant / row_bytes)
        return _compute_exact_distance(row_difference, stride.constant // row_bytes, 1, 1)
    step = gcd(*coefficients)
    period = step // gcd(step, stride.constant)
    for distance in range(1, min(period, _MAX_DEPENDENCE_DISTANCE) + 1):
        if _can_ranges_overlap(difference.constant + distance * stride.constant, step, *sizes):
            return distance
    return None


def _compute_exact_distance(
    difference: int, stride: int, first_bytes: int, second_bytes: int
) -> int | None:
    if stride < 0:
        difference, stride, first_bytes, second_bytes = (
            -difference,
            -stride,
            second_bytes,
            first_bytes,
        )
    distance = max(1, (-second_bytes - difference) // stride + 1) if stride else 1
    return distance if -second_bytes < difference + distance * stride < first_bytes else None


def _find_row_bytes(
    buffers: tuple[Buffer, ...], stride: int, coefficients: list[int]
) -> int | None:
    """Return the size of an array row that divides `stride` and exceeds all `coefficients`, so that
    the other terms only index within a row; None if there is none."""
    if len(buffers) != 1 or not stride:
        return None
    row_sizes = buffers[0].compute_row_strides_bytes()
    max_coefficient = max(map(abs, coefficients))
    return next(
        (
            row_bytes
            for row_bytes in row_sizes
            if row_bytes > max_coefficient and not stride % row_bytes
        ),
        None,
    )


def _split_address(lsu: Lsu, varying_variables: frozenset[Node], loop: Loop) -> _SplitAddress:
    invariant: dict[Monomial, int] = {}
    linear: dict[Monomial, int] = {}
    nonlinear: dict[Monomial, int] = {}
    for monomial, coefficient in lsu.offset.terms.items():
        varying = [variable for variable in monomial if variable in varying_variables]
        terms = invariant if not varying else linear if varying == [loop.iteration] else nonlinear
        terms[monomial] = coefficient
    return _SplitAddress(
        lsu,
        compute_span_bytes(lsu),
        Polynomial(invariant, lsu.offset.constant),
        Polynomial(linear).compute_stride(loop.iteration),
        nonlinear,
    )


def _compute_symbolic_distance(difference: Polynomial, stride: Polynomial) -> int | None:
    """Return the dependence distance for a `stride` that contains an argument, or None if there is
    no dependence. The stride is assumed nonzero, so its multiples are distinct."""
    monomial, coefficient = next(iter(stride.terms.items()))
    distance = -difference.terms.get(monomial, 0) // coefficient
    remainder = difference.add_scaled(stride, distance)
    if remainder.terms or remainder.constant:
        return 1
    return distance if distance > 0 else None


def _is_covered_by_ivdep(ivdep: Pragma, *lsus: Lsu) -> bool:
    """Return whether `ivdep` applies to any of `lsus`. Its `array(p)` clause names a buffer, a
    member of one, or a pointer into one."""
    if ivdep.array is None:
        return True
    name = ivdep.array.replace("->", ".").replace("[", ".").partition(".")[0].strip()
    return any(name in _get_pointer_names(lsu) for lsu in lsus)


def _get_pointer_names(lsu: Lsu) -> set[str]:
    address = lsu.first_access.operands[1]
    names = {address.name, *(buffer.name for buffer in lsu.first_access.buffers)}
    while address.op == "index":
        address = address.operands[0]
        names.add(address.name)
    return names
