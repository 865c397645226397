"""Global pointers that the compiler must assume to alias.

Without `restrict`, a store through one pointer may modify data that is read through another. Loads
can then lose their cache and prefetching, and stores use write-acknowledge LSUs. In a
single-work-item kernel, each iteration also waits for the previous iteration's store. Other cases
are reported only if `restrict` has a measured gain. The host must not pass overlapping buffers for
`restrict` pointers.
"""

from collections.abc import Iterator
from functools import partial

from estimator.formatting import format_buffer_names
from estimator.hardware.model import Lsu
from estimator.rules.dependences import (
    iterate_dependences,
    list_aliasable_buffers,
    list_aliased_buffers,
)
from estimator.rules.impact import Impact
from estimator.rules.index import KernelIndex
from estimator.rules.remedies import propose_restrict
from estimator.rules.rule import Rule, RuleExample, RuleViolation

_MIN_STALL_FRACTION = 0.02


def _check_kernel(kernel: KernelIndex) -> Iterator[RuleViolation]:
    may_alias = list_aliasable_buffers(kernel)
    lsus = [
        lsu
        for lsu in kernel.off_chip_lsus
        if any(buffer in may_alias for buffer in lsu.first_access.buffers)
    ]
    if len(may_alias) < 2 or all(lsu.first_access.op == "load" for lsu in lsus):
        return
    violation = RuleViolation(
        "note",
        may_alias[0].location,
        f"{format_buffer_names(may_alias)} may alias, because they are not declared `restrict`.",
        "Every load is ordered with every store.",
        "Add `restrict` to each pointer whose buffer the host passes only once.",
        propose=partial(propose_restrict, kernel),
        needs_gain=True,
    )
    stalls = [
        (kernel.time.weigh_stalls(p.loop.source), p.initiation.interval, p.loop.location.line)
        for p in kernel.hardware.loops
        if p.initiation and p.initiation.interval and list_aliased_buffers(p)
        if not any(s.first_access.space == "global" for s, _ in iterate_dependences(kernel, p.loop))
    ]
    if stalls:
        time_fraction, ii, line = max(stalls)
        violation = violation._replace(
            cost=f"The loop on line {line} " + (f"has II {ii}." if ii > 1 else "is serialised."),
            impact=Impact(time_fraction=time_fraction),
            needs_gain=False,
        )
    if stalls or _may_gain(kernel, lsus):
        yield violation


def _may_gain(kernel: KernelIndex, lsus: list[Lsu]) -> bool:
    """Return whether aliasing orders some store, or may keep a cache from a stalling load."""
    return (
        any(lsu.needs_write_ack for lsu in lsus)
        or any(map(list_aliased_buffers, kernel.hardware.loops))
        or kernel.time.get_stall_fraction("global-memory") >= _MIN_STALL_FRACTION
    )


RULE = Rule(
    "missing-restrict",
    __doc__,
    ("warning", "note"),
    bad=RuleExample("""
        __kernel void twice(__global const int *in, __global int *out, int n)
        {
            for (int i = 0; i < n; i++)
                out[i] = 2 * in[i];
        }
    """),
    good=RuleExample("""
        __kernel void twice(__global const int *restrict in, __global int *restrict out, int n)
        {
            for (int i = 0; i < n; i++)
                out[i] = 2 * in[i];
        }
    """),
    check_kernel=_check_kernel,
    automatic_fix="unsafe",
)
