"""A root, power, logarithm, exponential or trigonometric function.

Each call site instantiates a separate IP core, with lookup tables in RAM blocks and several DSPs.
Cores are not shared between calls, even between the branches of an `if`. Rounding functions,
`fabs`, `fmin` and `fmax` are cheap, and calls with constant arguments are folded; these are not
reported.
"""

from collections.abc import Iterator

from estimator.formatting import format_list
from estimator.rules.index import KernelIndex, group_by_line
from estimator.rules.rule import Rule, RuleExample, RuleViolation
from frontend.analysis.divergence import PER_THREAD
from frontend.graph.nodes import Node

_CHEAP_FUNCTIONS = {
    *("floor", "ceil", "trunc", "round", "rint", "fabs", "fmin", "fmax", "copysign"),
    *("nextafter", "ldexp", "logb"),
}
_MIN_SHARED_CORE_COUNT = 8


def _check_kernel(kernel: KernelIndex) -> Iterator[RuleViolation]:
    calls = (
        n
        for n in kernel.get_operators("call")
        if n.type.is_float and n.detail not in _CHEAP_FUNCTIONS
    )
    for nodes in group_by_line(calls):
        functions = format_list(f"`{node.detail}`" for node in nodes)
        message = f"Expensive math: {functions}."
        cost = kernel.format_cost(nodes, "IP core")
        yield RuleViolation(
            "note",
            nodes[0].location,
            message,
            cost,
            _suggest_fix(kernel, nodes),
            kernel.weigh_operators(nodes),
        )


def _suggest_fix(kernel: KernelIndex, nodes: list[Node]) -> str:
    functions = {node.detail for node in nodes}
    if not any(kernel.hardware.divergence[node] & PER_THREAD for node in nodes):
        return "The result is invariant within a launch: compute it on the host as an argument."
    if any(n.detail in ("pow", "powr", "pown") and n.operands[1].op == "constant" for n in nodes):
        return "The exponent is constant: expand the power into multiplications or square roots."
    if functions == {"fmod"}:
        return "If the quotient is small, write `x - y * trunc(x * inverse_y)`."
    if functions == {"sqrt"}:
        users = [user for user in kernel.float_nodes if any(n in user.operands for n in nodes)]
        if any(user.op == "div" and user.operands[1] in nodes for user in users):
            return "Multiply by `rsqrt` instead of dividing by the root."
        if any(user.type.bits == 1 for user in users):
            return "Compare squares instead of roots."
    core_count = len({n.location for n in kernel.get_operators("call") if n.detail in functions})
    if core_count >= _MIN_SHARED_CORE_COUNT:
        return f"Share one core among the {core_count} calls: loop over a table of their arguments."
    if any(node.type.bits == 64 for node in nodes):
        return "Call it on `float` values if that is precise enough, or use a lookup table."
    return "Use a lookup table or a low-degree polynomial over the input range, or precompute it."


RULE = Rule(
    "expensive-math",
    __doc__,
    ("warning", "note"),
    bad=RuleExample("""
        __kernel void cube(__global const float *restrict in, __global float *restrict out)
        {
            float x = in[get_global_id(0)];
            out[get_global_id(0)] = pow(x, 3.0f);
        }
    """),
    good=RuleExample("""
        __kernel void cube(__global const float *restrict in, __global float *restrict out)
        {
            float x = in[get_global_id(0)];
            out[get_global_id(0)] = x * x * x;
        }
    """),
    check_kernel=_check_kernel,
)
