"""A shift register whose shift loop is not unrolled.

The compiler infers a shift register only if every index of the array is a constant after
unrolling. Otherwise the array is a memory, and each shift copies one element per cycle while the
enclosing loop waits. Unrolled, the shift takes no cycle and almost no logic.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from estimator.formatting import format_count
from estimator.rules.dependences import ShiftLoop, find_shift_loops
from estimator.rules.impact import Impact
from estimator.rules.index import KernelIndex
from estimator.rules.remedies import Remedy, make_unroll_remedy
from estimator.rules.rule import Rule, RuleExample, RuleViolation

if TYPE_CHECKING:
    from estimator.editing.editor import SourceEditor


def _check_kernel(kernel: KernelIndex) -> Iterator[RuleViolation]:
    for shift in find_shift_loops(kernel):
        loop = shift.loop
        iterations = format_count(kernel.get_trip_count(loop) or 1, "iteration")
        fractions = (kernel.time.weigh_iterations(each.source) for each in shift.indexing_loops)
        yield RuleViolation(
            "note",
            loop.location,
            f"This loop shifts `{shift.buffer.name}`, but it is not unrolled.",
            f"{iterations} per shift, where a shift register needs none.",
            f"Add `#pragma unroll` to every loop that indexes `{shift.buffer.name}`.",
            Impact(time_fraction=min(1.0, sum(fractions))),
            partial(_propose_unrolling, kernel, shift),
        )


def _propose_unrolling(
    kernel: KernelIndex, shift: ShiftLoop, editor: SourceEditor
) -> Iterator[Remedy]:
    loops = [loop for loop in shift.indexing_loops if loop.source.is_statement]
    if kernel.can_make_shift_register(loops):
        yield make_unroll_remedy(kernel, editor, {loop.source: "full" for loop in loops})


_DELAY_SOURCE = """
    __kernel void echo(__global const int *restrict in, __global int *restrict out, int n)
    {{
        int delay[1025] = {{0}};
        for (int i = 0; i < n; i++) {{{pragma}
            for (int k = 0; k < 1024; k++)
                delay[k] = delay[k + 1];
            delay[1024] = in[i];
            out[i] = delay[1024] + delay[0];
        }}
    }}
"""

RULE = Rule(
    "rolled-shift-register",
    __doc__,
    ("warning", "note"),
    bad=RuleExample(_DELAY_SOURCE.format(pragma="")),
    good=RuleExample(_DELAY_SOURCE.format(pragma="\n            #pragma unroll")),
    check_kernel=_check_kernel,
    automatic_fix="safe",
    merges_remedies=True,
)
