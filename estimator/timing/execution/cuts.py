"""Solves linear conditions along an axis in closed form, which is far cheaper than a trace."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from estimator.timing.execution.closed_forms import GROUP_ID, LOCAL_ID, ClosedForms
from estimator.timing.execution.expressions import build_polynomial, make_constant, make_node
from estimator.timing.execution.traces import Box
from frontend.analysis.polynomial import ZERO, Polynomial
from frontend.graph.nodes import Loop, Node

AXIS_OPS = ("local_id", "group_id", "global_id", "iteration")

_THRESHOLDS = {"lt": (1,), "le": (0,), "eq": (0, 1), "ne": (0, 1)}


class LinearForm(NamedTuple):
    """`slope * index + offset`, where inner axes move the offset between `low` and `high`.

    Some condition changes wherever it reaches one of `thresholds`.
    """

    slope: Node
    low: Node
    high: Node
    thresholds: set[int]


class LinearConditions:
    """Collects the conditions that are linear in `variable` and in the axes `inner_bits`."""

    def __init__(self, forms: ClosedForms, variable: Node, inner_bits: int) -> None:
        self._forms, self._variable, self._inner_bits = forms, variable, inner_bits
        self._moving_bits = forms.get_mask(variable) | inner_bits
        self._linear_forms: dict[object, LinearForm | None] = {}

    def list_forms(self) -> list[LinearForm]:
        return [form for form in self._linear_forms.values() if form]

    def add_condition(self, condition: Node) -> bool:
        """Add `condition`, and return whether it is linear."""
        polynomials = self._forms.kernel.polynomials
        difference = polynomials.compute_difference(condition)
        if difference is None or not self._add_thresholds(difference, _THRESHOLDS[condition.op]):
            return False
        if condition.operands[0].type.signed:
            return True
        # An unsigned operand wraps around where it would become negative.
        operands = [polynomials.get_polynomial(operand) for operand in condition.operands]
        return all(
            self._add_thresholds(operand, (0,))
            for operand in operands
            if operand.terms and min(operand.constant, *operand.terms.values()) < 0
        )

    def _add_thresholds(self, polynomial: Polynomial, thresholds: Sequence[int]) -> bool:
        key = frozenset(polynomial.terms.items())
        if key not in self._linear_forms:
            self._linear_forms[key] = self._build_form(Polynomial(polynomial.terms))
        if form := self._linear_forms[key]:
            form.thresholds.update(threshold - polynomial.constant for threshold in thresholds)
        return form is not None

    def _build_form(self, polynomial: Polynomial) -> LinearForm | None:
        slope, offset, zero = ZERO, ZERO, make_constant(0)
        spans: list[Node] = []
        for monomial, coefficient in polynomial.terms.items():
            moving = [one for one in monomial if self._forms.get_mask(one) & self._moving_bits]
            if not moving:
                offset = offset.add_scaled(Polynomial({monomial: coefficient}))
                continue
            if (
                len(moving) > 1
                or moving[0].op not in AXIS_OPS
                or has_narrow_counter(moving[0].scope)
            ):
                return None
            factors = tuple(one for one in monomial if one is not moving[0])
            scale = Polynomial({factors: coefficient}) if factors else Polynomial({}, coefficient)
            for leaf, leaf_scale in self._split_leaf(moving[0], scale):
                if self._forms.get_mask(leaf) & self._inner_bits:
                    if (last_index := self._build_last_index(leaf)) is None:
                        return None
                    spans.append(make_node("mul", build_polynomial(leaf_scale), last_index))
                elif self._forms.get_mask(leaf) & self._moving_bits:
                    if leaf.op != self._variable.op:
                        return None  # a local id along the global id is periodic
                    slope = slope.add_scaled(leaf_scale)
                else:
                    offset = offset.add_scaled(leaf_scale.multiply_by(Polynomial({(leaf,): 1})))
        low = high = build_polynomial(offset)
        for span in spans:
            low = make_node("add", low, make_node("min", span, zero))
            high = make_node("add", high, make_node("max", span, zero))
        return LinearForm(build_polynomial(slope), low, high, set())

    def _split_leaf(self, leaf: Node, scale: Polynomial) -> list[tuple[Node, Polynomial]]:
        """Return a global id as its group and local ids, unless it is an axis itself."""
        id_bits = (LOCAL_ID | GROUP_ID) << leaf.detail if leaf.op == "global_id" else 0
        if not id_bits or self._variable.op == "global_id" or self._inner_bits & id_bits == id_bits:
            return [(leaf, scale)]
        local_size = Polynomial({(make_node("local_size", detail=leaf.detail),): 1})
        return [
            (make_node("group_id", detail=leaf.detail), scale.multiply_by(local_size)),
            (make_node("local_id", detail=leaf.detail), scale),
        ]

    def _build_last_index(self, leaf: Node) -> Node | None:
        if leaf.scope:
            extent = self._forms.build_trip_count(leaf.scope)
            if extent is None or self._forms.get_mask(extent) & self._moving_bits:
                return None
        else:
            sizes = {"local_id": "local_size", "group_id": "num_groups", "global_id": "global_size"}
            extent = make_node(sizes[leaf.op], detail=leaf.detail)
        return make_node("sub", extent, make_constant(1))


def has_narrow_counter(loop: Loop | None) -> bool:
    """Return whether `loop` has a counter so narrow that it may wrap, which polynomials ignore."""
    return loop is not None and any(1 < carried.type.bits <= 16 for carried in loop.carried)


def cut_axis(
    linear_forms: Sequence[LinearForm], values: Sequence[int | None], extent: int
) -> list[Box]:
    """Return boxes that partition an axis. `values` has each form's slope, low and high."""
    cuts, mixed_ranges = {0, extent}, set()
    for index, form in enumerate(linear_forms):
        slope, low, high = values[3 * index : 3 * index + 3]
        if slope is None or low is None or high is None:
            mixed_ranges.add((0, extent))
        elif slope:
            for threshold in form.thresholds:
                first, last = (
                    -((offset - threshold) // slope)
                    if slope > 0
                    else (offset - threshold) // -slope + 1
                    for offset in ((high, low) if slope > 0 else (low, high))
                )
                if last > 0 and first < extent:
                    cuts.update((max(0, first), min(last, extent)))
                    mixed_ranges.add((first, last))
    return [
        Box(start, ((end - start, 1),), any(first <= start < last for first, last in mixed_ranges))
        for start, end in pairwise(sorted(cuts))
    ]
