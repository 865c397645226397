"""A loop in a single-work-item kernel that cannot be pipelined.

Iterations must exit a loop in the order in which they entered it. If an inner loop's trip count
varies between iterations, or a branch selects between inner loops, iterations could complete out of
order. The compiler then issues one iteration at a time, and the pipeline drains after each. A loop
with `#pragma disable_loop_pipelining` is not reported.
"""

from collections.abc import Iterator
from functools import partial

from estimator.formatting import format_count
from estimator.rules.impact import Impact
from estimator.rules.index import KernelIndex, is_innermost
from estimator.rules.remedies import propose_coalescing
from estimator.rules.rule import Rule, RuleExample, RuleViolation


def _check_kernel(kernel: KernelIndex) -> Iterator[RuleViolation]:
    for pipeline in kernel.hardware.loops:
        initiation, source = pipeline.initiation, pipeline.loop.source
        if not initiation or initiation.interval or source.find_pragma("disable_loop_pipelining"):
            continue
        fix = "Use a bound that is known on loop entry, and make the loop body conditional."
        if not is_innermost(pipeline.loop):
            fix = "Give each inner loop a fixed trip count and a guarded body, or flatten the nest."
        yield RuleViolation(
            "error" if initiation.unmet_pragma_ii else "note",
            source.location,
            f"This loop is not pipelined. {initiation.cause}",
            f"At least {format_count(pipeline.latency_cycles, 'cycle')} per iteration.",
            fix,
            Impact(time_fraction=kernel.time.weigh_stalls(source)),
            partial(propose_coalescing, kernel, pipeline.loop),
            fallback_fix=fix,
        )


RULE = Rule(
    "loop-not-pipelined",
    __doc__,
    ("error", "warning", "note"),
    bad=RuleExample("""
        __kernel void triangle(__global const int *restrict in, __global int *restrict out)
        {
            for (int row = 0; row < 256; row++) {
                int sum = 0;
                for (int column = 0; column <= row; column++)
                    sum += in[256 * row + column];
                out[row] = sum;
            }
        }
    """),
    good=RuleExample("""
        __kernel void triangle(__global const int *restrict in, __global int *restrict out)
        {
            for (int row = 0; row < 256; row++) {
                int sum = 0;
                for (int column = 0; column < 256; column++)
                    sum += column <= row ? in[256 * row + column] : 0;
                out[row] = sum;
            }
        }
    """),
    check_kernel=_check_kernel,
    automatic_fix="safe",
)
