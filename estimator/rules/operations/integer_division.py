"""An integer `/` or `%` that needs a divider.

An FPGA has no hardened divider. Each division in the source becomes a separate array of
subtractors, with about one pipeline stage per bit, which unrolling and SIMD replicate. A constant
divisor needs a multiplier instead. A power-of-two divisor has negligible cost and is not reported.

An Adreno GPU emulates each integer division with a long instruction sequence, so there it is
always a warning.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from estimator.formatting import format_count, format_list
from estimator.rules.index import KernelIndex, group_by_line
from estimator.rules.rule import Rule, RuleExample, RuleViolation
from frontend.analysis.divergence import DATA, ITERATION, PER_THREAD
from frontend.graph.folding.integers import is_power_of_two
from frontend.graph.nodes import Node

if TYPE_CHECKING:
    from device_models.device import Device


def _check_kernel(kernel: KernelIndex) -> Iterator[RuleViolation]:
    for nodes in _find_divisions(kernel):
        violation = _make_violation(kernel, nodes, kernel.format_cost(nodes, "divider"))
        yield violation._replace(severity="note", impact=kernel.weigh_operators(nodes))


def _check_gpu(kernel: KernelIndex, device: Device) -> Iterator[RuleViolation]:
    for nodes in _find_divisions(kernel):
        cost = f"{format_count(len(nodes), 'division')} emulated with long instruction sequences."
        yield _make_violation(kernel, nodes, cost)


def _find_divisions(kernel: KernelIndex) -> Iterable[list[Node]]:
    return group_by_line(
        node
        for node in kernel.get_operators("div", "rem")
        if not node.type.is_float and not _is_power_of_two_divisor(node.operands[1])
    )


def _is_power_of_two_divisor(divisor: Node) -> bool:
    return divisor.op == "constant" and is_power_of_two(abs(divisor.detail))


def _make_violation(kernel: KernelIndex, nodes: list[Node], cost: str) -> RuleViolation:
    operations = format_list("division" if node.op == "div" else "remainder" for node in nodes)
    divisors = format_list(_describe_divisor(node.operands[1]) for node in nodes)
    message = f"Integer {operations} by {divisors}."
    return RuleViolation(
        "warning", nodes[0].location, message, cost, _suggest_fix(kernel, nodes[0])
    )


def _describe_divisor(divisor: Node) -> str:
    while divisor.op == "convert":
        divisor = divisor.operands[0]
    if divisor.op == "constant":
        return str(divisor.detail)
    return f"`{divisor.detail}`" if divisor.op == "argument" else "a run-time value"


def _suggest_fix(kernel: KernelIndex, division: Node) -> str:
    divergence, divisor = kernel.hardware.divergence, division.operands[1]
    if not divergence[division] & PER_THREAD:
        return "The result is invariant within a launch: compute it on the host as an argument."
    if division.scope and divisor.scope is not division.scope and divergence[divisor] & PER_THREAD:
        return "The divisor is loop-invariant: use a wrap-around counter, or a scaled reciprocal."
    if divergence[divisor] & PER_THREAD:
        return "Divide by a power of two, or in the narrowest type that holds the values."
    if divergence[division] & DATA:
        if (
            divisor.op == "constant"
            and division.op == "rem"
            and is_power_of_two(divisor.detail + 1)
        ):
            return "The modulus is 2^k - 1: add the value's k-bit fields, and subtract it once."
        if divisor.op == "constant":
            return "Divide by a power of two, or in the narrowest type that holds the values."
        return "Make the divisor a constant power of two, or multiply by a reciprocal and shift."
    if divergence[division] & ITERATION:
        return "Use a wrap-around counter, or make the divisor a constant power of two."
    return "Use a 2-D NDRange instead of dividing an ID, or a constant power-of-two divisor."


RULE = Rule(
    "integer-division",
    __doc__,
    ("warning", "note"),
    bad=RuleExample("""
        __kernel void wrap(__global const uint *restrict in, __global uint *restrict out, uint n)
        {
            uint i = get_global_id(0);
            out[i] = in[i] % n;
        }
    """),
    good=RuleExample("""
        __kernel void wrap(__global const uint *restrict in, __global uint *restrict out)
        {
            uint i = get_global_id(0);
            out[i] = in[i] % 1024;
        }
    """),
    check_kernel=_check_kernel,
    check_gpu=_check_gpu,
)
