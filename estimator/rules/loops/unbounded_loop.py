"""A loop whose trip count is not known at compile time.

Such a loop cannot be fully unrolled, and its run time cannot be guaranteed. It is a warning if
it may never end: it has no exit condition, or none that counts towards a bound. It is a note if a
kernel argument or a loaded value is the bound. A loop with a constant bound is not reported, even
if it has an early exit. Nor is a loop with channel calls that is infinite or whose exit depends
only on channel data.
"""

from collections.abc import Iterator

from estimator.formatting import format_count
from estimator.hardware.model import LoopPipeline
from estimator.rules.dependences import list_polled_accesses
from estimator.rules.index import KernelIndex, find_fanin_cone, is_innermost
from estimator.rules.rule import Rule, RuleExample, RuleViolation
from estimator.timing.formulas import format_trip_count
from frontend.analysis.divergence import ARGUMENT, DATA
from frontend.analysis.induction import LoopControl
from frontend.graph.nodes import Access, Carried, Loop, Node
from frontend.graph.traversal import list_enclosing_loops


def _check_kernel(kernel: KernelIndex) -> Iterator[RuleViolation]:
    calls = kernel.get_operators("channel_read", "channel_write")
    channel_loops = {loop for call in calls for loop in list_enclosing_loops(call)}
    for pipeline in kernel.hardware.loops:
        loop = pipeline.loop
        if (
            loop.source.origin in ("async_copy", "initialiser")
            or kernel.get_trip_count(loop) is not None
        ):
            continue
        exit_divergences = [
            kernel.hardware.divergence[condition] for condition in _find_exit_conditions(loop)
        ]
        if any(not divergence & (DATA | ARGUMENT) for divergence in exit_divergences):
            continue
        if any(not divergence & DATA for divergence in exit_divergences):
            yield _report_argument_bound(kernel, pipeline)
        elif exit_divergences and not (loop in channel_loops and _is_channel_controlled(loop)):
            yield _report_data_dependent_exit(kernel, pipeline)
        elif loop not in channel_loops:
            message = "This loop has no exit condition and no channel call."
            cost = f"{_format_iteration_cost(pipeline)}; the kernel never terminates."
            yield RuleViolation("warning", loop.location, message, cost, "Add an exit condition.")


def _find_exit_conditions(loop: Loop) -> list[Node]:
    return [each.node for each in LoopControl(loop).conjuncts if each.node.scope is loop]


def _has_upper_bound(kernel: KernelIndex, condition: Node) -> bool:
    """Return whether `condition` compares a counter with a bound that data can only decrease."""
    if condition.op not in ("lt", "le"):
        return False
    divergence, (counter, bound) = kernel.hardware.divergence, condition.operands
    while bound.op == "convert":
        bound = bound.operands[0]
    upper_bounds = {"min": bound.operands, "and": bound.operands, "rem": bound.operands[1:]}
    is_bounded = any(
        not divergence[upper_bound] & DATA for upper_bound in upper_bounds.get(bound.op, ())
    )
    return is_bounded and not divergence[counter] & DATA


def _counts_to_bound(kernel: KernelIndex, loop: Loop, condition: Node) -> bool:
    """Return whether `condition` compares a counter with a loop-invariant value."""
    if condition.op not in ("lt", "le", "ne"):
        return False
    difference = kernel.hardware.polynomials.compute_difference(condition)
    varying = [v for v in difference.iter_variables() if v.scope is loop] if difference else []
    counters = [variable for variable in varying if not _is_reloaded_bound(kernel, variable)]
    return bool(counters) and all(v is loop.iteration or _is_geometric(v) for v in counters)


def _is_reloaded_bound(kernel: KernelIndex, variable: Node) -> bool:
    """Return whether `variable` is loaded from one address of a buffer that nothing writes."""
    if not isinstance(variable, Access) or variable.operands[1].scope is variable.scope:
        return False
    written = kernel.written_buffers
    return not any(buffer.volatile or buffer in written for buffer in variable.buffers)


def _is_geometric(variable: Node) -> bool:
    """Return whether `variable` is a counter that each iteration multiplies or divides."""
    carried = variable if isinstance(variable, Carried) else next(iter(variable.operands), None)
    return (
        isinstance(carried, Carried)
        and variable in (carried, carried.next)
        and carried.next.op in ("shl", "shr", "mul", "div")
        and carried.next.operands[0] is carried
        and carried.next.operands[1].op == "constant"
    )


def _is_channel_controlled(loop: Loop) -> bool:
    return not any(node.op in ("load", "atomic") for node in find_fanin_cone(loop.repeat))


def _report_argument_bound(kernel: KernelIndex, pipeline: LoopPipeline) -> RuleViolation:
    formula = format_trip_count(pipeline.loop, kernel.hardware, None)
    return RuleViolation(
        "note",
        pipeline.loop.location,
        "The trip count of this loop depends on a kernel argument or the launch size.",
        f"{_format_iteration_cost(pipeline)}" + (f"; trip count: {formula}." if formula else "."),
        "If the bound is fixed, make it a constant.",
    )


def _report_data_dependent_exit(kernel: KernelIndex, pipeline: LoopPipeline) -> RuleViolation:
    loop = pipeline.loop
    if any(_has_upper_bound(kernel, condition) for condition in _find_exit_conditions(loop)):
        message = "The trip count of this loop is data-dependent, with an upper bound."
        fix = "For unrolling or a fixed run time, iterate to the bound with a conditional body."
        return RuleViolation(
            "note", loop.location, message, f"{_format_iteration_cost(pipeline)}.", fix
        )
    if any(_counts_to_bound(kernel, loop, condition) for condition in _find_exit_conditions(loop)):
        return RuleViolation(
            "note",
            loop.location,
            "The trip count of this loop is data-dependent.",
            f"{_format_iteration_cost(pipeline)}.",
            "For unrolling or a fixed run time, use a constant bound with a conditional body.",
        )
    exit_depends_on_load = any(
        node.op == "load" and node.scope is loop for node in find_fanin_cone(loop.repeat)
    )
    fix = "Add an iteration limit: a counter compared with a constant or a kernel argument."
    if list_polled_accesses(loop):
        fix = "It waits for a work-item that may not be running: use a channel or another launch."
    elif any(map(_has_stationary_load, _find_exit_conditions(loop))):
        fix = "Load the bound once, before the loop. If it can change, add an iteration limit."
    return RuleViolation(
        "warning",
        loop.location,
        "The exit condition of this loop depends on data loaded in the loop."
        if exit_depends_on_load
        else "The exit condition of this loop depends on values that the loop computes.",
        f"{_format_iteration_cost(pipeline)}; on some data it may never end.",
        fix,
    )


def _has_stationary_load(condition: Node) -> bool:
    """Return whether `condition` compares a counter with a value reloaded from one address."""
    cone = [node for node in find_fanin_cone(condition) if node.scope is condition.scope]
    loads = [node for node in cone if node.op == "load"]
    has_counter = any(node.op in ("iteration", "carried") for node in cone)
    return has_counter and bool(loads) and all(n.operands[1].scope is not n.scope for n in loads)


def _format_iteration_cost(pipeline: LoopPipeline) -> str:
    initiation = pipeline.initiation
    if not is_innermost(pipeline.loop):
        return "Its inner loops run in every iteration"
    if initiation is None:
        return "1 cycle per iteration per work-item"
    return f"{format_count(initiation.interval or pipeline.latency_cycles, 'cycle')} per iteration"


RULE = Rule(
    "unbounded-loop",
    __doc__,
    ("warning", "note"),
    bad=RuleExample("""
        __kernel void length(__global const char *restrict text, __global int *restrict out)
        {
            int n = 0;
            while (text[n])
                n++;
            *out = n;
        }
    """),
    good=RuleExample("""
        __kernel void length(__global const char *restrict text, __global int *restrict out)
        {
            int n = 0;
            bool ended = false;
            for (int i = 0; i < 256; i++) {
                ended |= !text[i];
                n += !ended;
            }
            *out = n;
        }
    """),
    check_kernel=_check_kernel,
)
