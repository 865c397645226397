"""Floating-point arithmetic whose area or latency `--fpc` or `--fp-relaxed` would reduce.

By default, the compiler preserves the source order of operations and rounds after each one.
`--fp-relaxed` allows it to reassociate a chain of additions or multiplications into a balanced
tree. `--fpc` allows it to omit intermediate rounding, which saves the most area where adders are
implemented in logic. Both change the least significant bits of the results, so the finding is
always a note. The flags apply to every kernel, and a program gets one finding.
"""

from collections import defaultdict
from collections.abc import Iterator

from estimator.area.fitter import sum_component_costs
from estimator.formatting import format_list
from estimator.hardware.operators import select_components
from estimator.hardware.widths import find_known_bits
from estimator.rules.impact import WARNING_TIME_FRACTION
from estimator.rules.index import DesignIndex, KernelIndex
from estimator.rules.remedies import Remedy
from estimator.rules.rule import Rule, RuleExample, RuleViolation
from frontend.graph.float_modes import FloatMode
from frontend.graph.nodes import Node

_ASSOCIATIVE_GROUPS = {"add": "add", "sub": "add", "mul": "mul"}
_MIN_FUSED_ADDERS = 2
_MIN_CHAIN_LENGTH, _LONG_CHAIN_LENGTH = 4, 16
_MIN_ROUNDING_UTILIZATION = 0.005


def _check_design(design: DesignIndex) -> Iterator[RuleViolation]:
    costs: dict[str, str] = {}
    may_gain = False  # much; otherwise the flags are not worth a second estimate
    subject: tuple[int, Node, str] | None = None  # the longest chain: length, end and kernel
    flags, rounding_alms = design.estimate.hardware.flags, 0.0
    for kernel in design.kernels.values():
        nodes = [node for node in kernel.float_nodes if node.op in _ASSOCIATIVE_GROUPS]
        if not nodes:
            continue
        last, length = _find_longest_chain(nodes)
        if not subject or length > subject[0]:
            subject = length, last, kernel.name
        rounding_alms += 0 if flags.fpc else _estimate_rounding_alms(kernel, nodes)
        is_slow = kernel.time.weigh_latency(nodes) >= WARNING_TIME_FRACTION
        if not flags.fp_relaxed and (length >= _MIN_CHAIN_LENGTH or is_slow):
            costs["fp_relaxed"] = "the operations are evaluated in source order"
            may_gain = may_gain or is_slow or length >= _LONG_CHAIN_LENGTH
    if rounding_alms >= _MIN_ROUNDING_UTILIZATION * design.estimate.capacity.alms:
        costs["fpc"] = "every intermediate result is rounded"
    if subject and (may_gain or "fpc" in costs):
        options = format_list(f"`--{name.replace('_', '-')}`" for name in costs)
        remedy = Remedy(
            f"Compile with {options}, if rounding differences are acceptable.",
            flags=flags._replace(
                fpc=flags.fpc or "fpc" in costs,
                fp_relaxed=flags.fp_relaxed or "fp_relaxed" in costs,
            ),
        )
        yield RuleViolation(
            "note",
            subject[1].location,
            f"{options} would reduce the cost of this floating-point arithmetic.",
            f"{format_list(costs.values()).capitalize()}.",
            "",
            propose=lambda _: [remedy],
            needs_gain=True,
            kernel=subject[2],
        )


def _find_longest_chain(nodes: list[Node]) -> tuple[Node, int]:
    """Return the last node and the length of the longest linear chain in `nodes`.

    Each node of a chain has exactly one operand from the same associative group and scope.
    """
    lengths: dict[Node, int] = {}
    for node in nodes:
        operand_lengths = [
            lengths[operand]
            for operand in node.operands
            if operand in lengths
            and _ASSOCIATIVE_GROUPS[operand.op] == _ASSOCIATIVE_GROUPS[node.op]
            and operand.scope is node.scope
        ]
        lengths[node] = operand_lengths[0] + 1 if len(operand_lengths) == 1 else 1
    return max(lengths.items(), key=lambda item: item[1])


def _estimate_rounding_alms(kernel: KernelIndex, nodes: list[Node]) -> float:
    hardware = kernel.hardware
    if kernel.board.chip.hard_float:
        return 0
    count_deltas: dict[str, float] = defaultdict(float)
    fused_count = 0
    aoc_version = kernel.design.hardware.aoc_version
    components = select_components(
        nodes,
        find_known_bits((), None),
        hardware.bit_widths,
        kernel.board,
        aoc_version,
        FloatMode(True),
    )
    for node, (component, _) in components.items():
        if component != (unfused := hardware.components[node][0]):
            fused_count += 1
            count_deltas[unfused] += kernel.count_instances(node)
            count_deltas[component] -= kernel.count_instances(node)
    return (
        sum_component_costs(count_deltas, kernel.board).alms
        if fused_count >= _MIN_FUSED_ADDERS
        else 0
    )


_DOT_PRODUCT_SOURCE = """
    __kernel void dot16(__global const float *restrict a, __global float *restrict out)
    {
        int i = get_global_id(0);
        float sum = 0.0f;
        #pragma unroll
        for (int k = 0; k < 16; k++)
            sum += a[16 * i + k] * a[16 * i + k];
        out[i] = sum;
    }
"""

RULE = Rule(
    "float-flags",
    __doc__,
    ("note",),
    bad=RuleExample(_DOT_PRODUCT_SOURCE),
    good=RuleExample(_DOT_PRODUCT_SOURCE, "--fpc --fp-relaxed"),
    check_design=_check_design,
)
