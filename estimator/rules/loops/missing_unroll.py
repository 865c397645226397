"""A loop that dominates its kernel's time, and would be faster unrolled.

A pipelined loop issues at most one iteration per cycle. Unrolling replicates its body, and
coalesces its consecutive accesses. A short loop is unrolled fully; a loop that streams data, by
the factor that memory bandwidth can feed. This spends area on speed, so it is always a note.
`explore` searches the other factors.
"""

from collections.abc import Iterator
from functools import partial

from estimator.rules.dependences import find_shift_loops
from estimator.rules.index import KernelIndex
from estimator.rules.remedies import propose_unrolling
from estimator.rules.rule import Rule, RuleExample, RuleViolation

_MIN_TIME_FRACTION = 0.25


def _check_kernel(kernel: KernelIndex) -> Iterator[RuleViolation]:
    if find_shift_loops(kernel):
        return
    for pipeline in kernel.hardware.loops:
        loop, source = pipeline.loop, pipeline.loop.source
        is_automatic = source.is_statement and not source.find_pragma("unroll") and loop.unroll == 1
        if is_automatic and kernel.time.weigh_iterations(source) >= _MIN_TIME_FRACTION:
            yield RuleViolation(
                "note",
                loop.location,
                "This loop limits the kernel's throughput, and is not unrolled.",
                "It issues at most 1 iteration per cycle.",
                "",
                propose=partial(propose_unrolling, kernel, pipeline),
                needs_gain=True,
            )


_SCALE_SOURCE = """
    __kernel void triple(__global const int *restrict in, __global int *restrict out, int n)
    {{{pragma}
        for (int i = 0; i < n; i++)
            out[i] = 3 * in[i];
    }}
"""

RULE = Rule(
    "missing-unroll",
    __doc__,
    ("note",),
    bad=RuleExample(_SCALE_SOURCE.format(pragma="")),
    good=RuleExample(_SCALE_SOURCE.format(pragma="\n        #pragma unroll 8")),
    check_kernel=_check_kernel,
    automatic_fix="safe",
    merges_remedies=True,
)
