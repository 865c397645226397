"""A channel without exactly one writer and one reader, or with unequal read and write counts.

A channel connects one kernel to one kernel; an I/O channel has a board interface at one end. Any
other topology fails to compile. The counts of blocking reads and writes must also match, or one
kernel deadlocks. A mismatch is an error if both counts are constant. It is a warning if the counts
differ for equal kernel arguments, or if the surplus fits in the channel's depth. Conditional calls
are not counted, nor are those of an NDRange kernel whose global size is not specified.

An I/O channel needs a port of its own, and must have its name, width and direction if the board
file lists them. Before aoc 19, the index into a channel array must be constant. If `--aoc-version`
is given, the suffix of the channel functions and the extension pragma must be those of that
version, and before aoc 17 each end of a channel must have one call site. Each end of a pipe
must have one in every version.
"""

from collections.abc import Iterator
from typing import NamedTuple

from estimator.formatting import format_count, format_list
from estimator.hardware.channels import ChannelEndpoint, Fifo
from estimator.rules.channel_restrictions import check_channel_restrictions
from estimator.rules.index import DesignIndex, KernelIndex
from estimator.rules.rule import Rule, RuleExample, RuleViolation
from estimator.timing.formulas import format_polynomial, format_trip_count
from frontend.analysis.divergence import DATA, PER_THREAD
from frontend.analysis.induction import LoopControl
from frontend.analysis.polynomial import Polynomial
from frontend.graph.nodes import Loop
from frontend.graph.predicates import collect_conjuncts
from frontend.graph.traversal import list_enclosing_loops


class _CallCount(NamedTuple):
    """A call count: `coefficient` times the non-constant trip counts in `symbolic_factors`."""

    coefficient: int
    symbolic_factors: tuple[str, ...]

    def __str__(self) -> str:
        factors = [
            f"({formula})" if " " in formula else formula for formula in self.symbolic_factors
        ]
        return " x ".join(
            factors if factors and self.coefficient == 1 else [str(self.coefficient), *factors]
        )


def _check_design(design: DesignIndex) -> Iterator[RuleViolation]:
    yield from check_channel_restrictions(design)
    for fifo in design.fifos:
        if violation := _check_endpoints(design, fifo) or _check_call_counts(design, fifo):
            yield violation


def _check_endpoints(design: DesignIndex, fifo: Fifo) -> RuleViolation | None:
    sides = (("reader", fifo.reads, fifo.writes), ("writer", fifo.writes, fifo.reads))
    for role, calls, opposite_calls in sides:
        kernels = dict.fromkeys(
            endpoint.instance for endpoint in calls if not _may_be_dead(design, endpoint)
        )
        if not calls and not fifo.channel.io:
            return RuleViolation(
                "error",
                opposite_calls[0].node.location,
                f"The channel `{fifo.name}` has no {role}.",
                "The build fails, or this call deadlocks.",
                f"Add the {role} to this program, or remove the channel.",
            )
        if len(kernels) > 1:
            return RuleViolation(
                "error",
                calls[-1].node.location,
                f"The channel `{fifo.name}` has {len(kernels)} {role}s: {format_list(kernels)}.",
                "The build fails.",
                f"Use a separate channel for each {role}.",
            )
    return None


def _may_be_dead(design: DesignIndex, endpoint: ChannelEndpoint) -> bool:
    """Return whether `endpoint` has a non-uniform guard in a replicated kernel.

    At the boundary of a kernel array, aoc may prove such a guard false where this analysis cannot.
    """
    guard_divergence = design.kernels[endpoint.kernel].hardware.divergence[
        endpoint.node.operands[0]
    ]
    return bool(endpoint.compute_id and guard_divergence & PER_THREAD)


def _check_call_counts(design: DesignIndex, fifo: Fifo) -> RuleViolation | None:
    writes, reads = _count_calls(design, fifo.writes), _count_calls(design, fifo.reads)
    if (
        not writes
        or not reads
        or writes == reads
        or writes.symbolic_factors != reads.symbolic_factors
    ):
        return None
    is_reader_starved = reads.coefficient > writes.coefficient
    blocked = (fifo.reads if is_reader_starved else fifo.writes)[0]
    surplus = writes.coefficient - reads.coefficient
    surplus_fits = not writes.symbolic_factors and 0 < surplus <= (fifo.channel.depth or 0)
    state = "empty" if is_reader_starved else "full"
    cost = f"`{blocked.kernel}` deadlocks when the channel is {state}."
    if surplus_fits:
        cost = f"{format_count(surplus, 'value')} left in the FIFO will be read by the next launch."
    return RuleViolation(
        "warning" if writes.symbolic_factors or surplus_fits else "error",
        blocked.node.location,
        f"The channel `{fifo.name}` is written {writes} times and read {reads} times.",
        cost,
        "Write and read the same number of values.",
    )


def _count_calls(design: DesignIndex, endpoints: list[ChannelEndpoint]) -> _CallCount | None:
    """Return the total call count of `endpoints`, or None if it is unknown.

    The count covers all specified launches, or a single launch if none is specified.
    """
    site_counts = [site for endpoint in endpoints if (site := _count_site_calls(design, endpoint))]
    if (
        len(site_counts) < len(endpoints)
        or len({site.symbolic_factors for site in site_counts}) != 1
    ):
        return None
    return _CallCount(
        sum(site.coefficient for site in site_counts), site_counts[0].symbolic_factors
    )


def _count_site_calls(design: DesignIndex, endpoint: ChannelEndpoint) -> _CallCount | None:
    kernel, call = design.kernels[endpoint.kernel], endpoint.node
    hardware = kernel.hardware
    if hardware.kernel.is_autorun or not _has_known_size(kernel):
        return None
    if not call.detail.blocking or any(operand.op != "constant" for operand in call.operands[:2]):
        return None
    coefficient = sum(launch.repeats * launch.work_items for launch in kernel.launches) or 1
    symbolic_factors: list[str] = []
    for loop in list_enclosing_loops(call):
        trip_count = _factor_trip_count(kernel, loop)
        if trip_count is None:
            return None
        coefficient *= trip_count.coefficient
        symbolic_factors += trip_count.symbolic_factors
    return _CallCount(coefficient, tuple(sorted(symbolic_factors)))


def _factor_trip_count(kernel: KernelIndex, loop: Loop) -> _CallCount | None:
    """Return the trip count of `loop` as a constant times a formula, or None if it is unknown."""
    if not _is_counted_loop(kernel, loop):
        return None
    if (constant := kernel.get_trip_count(loop)) is not None:
        return _CallCount(constant, ())
    hardware = kernel.hardware
    symbolic = LoopControl(loop).derive_trip_count(hardware.polynomials)
    if symbolic is None or symbolic.step.terms or loop.unroll > 1:
        return None
    span, step = symbolic.span, symbolic.step.constant
    divisor = span.compute_gcd()
    if not span.terms or divisor % step:
        formula = format_trip_count(loop, hardware, None)
        return _CallCount(1, (formula,)) if formula else None
    terms = {monomial: coefficient // divisor for monomial, coefficient in span.terms.items()}
    primitive = Polynomial(terms, span.constant // divisor)
    return _CallCount(divisor // step, (format_polynomial(primitive, hardware),))


def _has_known_size(kernel: KernelIndex) -> bool:
    is_assumed = any(a.kind == "global-size" for a in kernel.design.assumptions)
    return kernel.hardware.kind == "task" or (bool(kernel.launches) and not is_assumed)


def _is_counted_loop(kernel: KernelIndex, loop: Loop) -> bool:
    """Return whether `loop` runs unconditionally and has one data-independent exit condition."""
    if loop.repeat.scope is not loop or kernel.hardware.divergence[loop] & DATA:
        return False
    return loop.repeat.op != "and" and all(
        condition.op != "branch" for condition in collect_conjuncts(loop.operands[0])
    )


_PRODUCER_CONSUMER_SOURCE = """
    #pragma OPENCL EXTENSION cl_altera_channels : enable
    channel int samples;

    __kernel void produce(__global const int *restrict in)
    {
        for (int i = 0; i < 1000; i++)
            write_channel_altera(samples, in[i]);
    }

    __kernel void consume(__global int *restrict out)
    {
        for (int i = 0; i < COUNT; i++)
            out[i] = read_channel_altera(samples);
    }
"""

RULE = Rule(
    "channel-misuse",
    __doc__,
    ("error", "warning"),
    bad=RuleExample(_PRODUCER_CONSUMER_SOURCE, "-D COUNT=1024"),
    good=RuleExample(_PRODUCER_CONSUMER_SOURCE, "-D COUNT=1000"),
    check_design=_check_design,
)
