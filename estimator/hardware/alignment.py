"""Finds the alignment that the compiler can prove for an address."""

from math import gcd, prod

from frontend.analysis.polynomial import Polynomial, PolynomialAnalysis
from frontend.graph.folding.integers import match_constant_operand
from frontend.graph.nodes import Access, Carried, Node
from frontend.graph.operators import is_lane_id

_MERGE_OPS = ("carried", "result", "select")


def compute_alignment(
    offset: Polynomial, access: Access, polynomials: PolynomialAnalysis, simd: int = 1
) -> int:
    """Return a divisor of every value of `offset`. The first lane's id is a multiple of `simd`."""
    alignment = offset.constant
    for monomial, coefficient in offset.terms.items():
        multiple = simd if any(map(is_lane_id, monomial)) else 1
        if monomial[0].op in _MERGE_OPS:
            multiple *= _compute_merged_divisor(monomial[0], polynomials)
        multiple *= prod(map(_get_mask_divisor, monomial))
        alignment = gcd(alignment, coefficient * multiple)
    size = access.element.size_bytes
    return size if alignment % size else alignment


def _get_mask_divisor(value: Node) -> int:
    """Return the lowest set bit of the constant that masks `value`, or 1 if there is none."""
    mask = match_constant_operand(value, "and")
    return 1 if mask is None else mask & -mask


def _compute_merged_divisor(value: Node, polynomials: PolynomialAnalysis) -> int:
    """Return a divisor of `value`, which merges several values, as a running pointer does."""
    divisor, pending, seen = 0, [value], {value}
    while pending and divisor != 1:
        for source in _get_merged_values(pending.pop()):
            polynomial = polynomials.get_polynomial(source)
            divisor = gcd(divisor, polynomial.constant)
            for (variable, *other_factors), coefficient in polynomial.terms.items():
                if other_factors or variable.op not in _MERGE_OPS:
                    divisor = gcd(divisor, coefficient)
                elif variable not in seen:
                    seen.add(variable)
                    pending.append(variable)
    return divisor


def _get_merged_values(value: Node) -> tuple[Node, ...]:
    if isinstance(value, Carried):
        return value.initial, value.next
    return (value.detail,) if value.op == "result" else value.operands[1:]
