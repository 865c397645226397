"""A floating-point division.

A divider has several times the DSP count and latency of a multiplier, and uses RAM blocks for
lookup tables. The compiler is not allowed to substitute a multiplication by the reciprocal, because
the result can differ in the last bit.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from estimator.formatting import format_count
from estimator.rules.index import KernelIndex, group_by_line
from estimator.rules.rule import Rule, RuleExample, RuleViolation
from frontend.analysis.divergence import PER_THREAD
from frontend.graph.nodes import Access, Node

if TYPE_CHECKING:
    from device_models.device import Device

_MESSAGE = "Floating-point division."


def _check_kernel(kernel: KernelIndex) -> Iterator[RuleViolation]:
    for nodes in _find_divisions(kernel):
        cost, fix = kernel.format_cost(nodes, "divider"), _suggest_fix(kernel, nodes)
        yield RuleViolation(
            "note", nodes[0].location, _MESSAGE, cost, fix, kernel.weigh_operators(nodes)
        )


def _check_gpu(kernel: KernelIndex, device: Device) -> Iterator[RuleViolation]:
    for nodes in _find_divisions(kernel):
        cost = f"{format_count(len(nodes), 'division')}, each slower than a multiply."
        fix = f"{_suggest_fix(kernel, nodes)} `native_divide` is faster but less precise."
        yield RuleViolation("note", nodes[0].location, _MESSAGE, cost, fix)


def _find_divisions(kernel: KernelIndex) -> Iterable[list[Node]]:
    return group_by_line(node for node in kernel.get_operators("div") if node.type.is_float)


def _suggest_fix(kernel: KernelIndex, nodes: list[Node]) -> str:
    divisors = {node.operands[1] for node in nodes}
    if all(divisor.op == "constant" for divisor in divisors):
        return "Multiply by the constant's reciprocal."
    if not any(kernel.hardware.divergence[divisor] & PER_THREAD for divisor in divisors):
        return "The divisor is invariant within a launch: pass its reciprocal, and multiply."
    divisions = [node for node in kernel.get_operators("div") if node.type.is_float]
    if sum(node.operands[1] in divisors for node in divisions) > len(divisors):
        return "Several divisions share a divisor: compute its reciprocal once, and multiply."
    if any(node.scope and node.operands[1].scope is not node.scope for node in nodes):
        return "The divisor is loop-invariant: multiply by a reciprocal from before the loop."
    if any(divisor.op == "call" and divisor.detail == "sqrt" for divisor in divisors):
        return "Multiply by `rsqrt` instead of dividing by `sqrt`."
    if any(divisor.op == "call" and divisor.detail == "exp" for divisor in divisors):
        return "Multiply by `exp(-x)` instead of dividing by `exp(x)`."
    if all(_is_product_of_inputs(kernel, divisor) for divisor in divisors):
        return "The divisor comes from memory: store reciprocals there, and multiply."
    if len(divisions) > len(nodes):
        return "Combine quotients over a common denominator, or share a divider in a rolled loop."
    return "Divide once after the sum, or keep the numerator and denominator apart."


def _is_product_of_inputs(kernel: KernelIndex, node: Node) -> bool:
    """Return whether each factor of `node` is loaded from a buffer that `kernel` only reads."""
    return all(
        isinstance(factor, Access) and kernel.written_buffers.isdisjoint(factor.buffers)
        for factor in (node.operands if node.op == "mul" else (node,))
    )


RULE = Rule(
    "float-division",
    __doc__,
    ("warning", "note"),
    bad=RuleExample("""
        __kernel void scale(__global float *restrict x, float total)
        {
            x[get_global_id(0)] /= total;
        }
    """),
    good=RuleExample("""
        __kernel void scale(__global float *restrict x, float inverse_total)
        {
            x[get_global_id(0)] *= inverse_total;
        }
    """),
    check_kernel=_check_kernel,
    check_gpu=_check_gpu,
)
