"""An unroll factor that adds area but no speed, or that slows the kernel.

Unrolling a loop that carries a dependency multiplies its II by the factor. Unrolled accesses that
do not coalesce become separate LSUs, which contend for memory. Beyond the memory bandwidth, more
copies of the body only wait. The rule reports a loop if a smaller factor is estimated to be
faster, or as fast and smaller.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from estimator.hardware.aliasing import varies_in_loop
from estimator.hardware.model import LoopPipeline
from estimator.rules.index import KernelIndex
from estimator.rules.remedies import Remedy, make_unroll_remedy
from estimator.rules.rule import Rule, RuleExample, RuleViolation
from frontend.graph.program import UnrollResult

if TYPE_CHECKING:
    from estimator.editing.editor import SourceEditor

_MIN_MEMORY_STALL_FRACTION = 0.45  # half the copies would do


def _check_kernel(kernel: KernelIndex) -> Iterator[RuleViolation]:
    pipelines = {pipeline.loop.source: pipeline for pipeline in kernel.hardware.loops}
    for unrolling in kernel.hardware.kernel.unroll_results:
        if unrolling.outcome == "partial" and unrolling.source in pipelines:
            cost, factors = _diagnose_partial(kernel, pipelines[unrolling.source])
        elif unrolling.outcome == "full" and unrolling.factor > 1:
            cost, factors = _diagnose_full(kernel, unrolling)
        else:
            continue
        if factors:
            yield RuleViolation(
                "note",
                unrolling.source.location,
                f"Unrolling this loop {unrolling.factor} times gains nothing.",
                cost,
                "",
                propose=partial(_propose_factors, kernel, unrolling, cost, factors),
                needs_gain=True,
            )


def _diagnose_partial(kernel: KernelIndex, pipeline: LoopPipeline) -> tuple[str, list[int]]:
    """Return why the factor of `pipeline` may be too large, and the factors to try."""
    loop, initiation = pipeline.loop, pipeline.initiation
    if initiation and (initiation.interval or 0) >= loop.unroll * initiation.interleaved_count:
        return f"A dependency between the copies gives II {initiation.interval}.", [1]
    stall_fraction = kernel.time.get_stall_fraction("global-memory")
    lsus = [lsu for lsu in kernel.off_chip_lsus if varies_in_loop(lsu.first_access, loop)]
    if not lsus or stall_fraction < _MIN_MEMORY_STALL_FRACTION:
        return "", []
    fed_copy_count = loop.unroll * (1 - stall_fraction)
    sufficient = min(1 << int(fed_copy_count).bit_length(), loop.unroll // 2)
    lsu_counts = Counter(lsu.first_access.location for lsu in lsus)
    is_split = max(lsu_counts.values(), default=0) >= loop.unroll
    cost = f"The kernel stalls on global memory for {stall_fraction:.0%} of its cycles."
    return cost, sorted({sufficient, 1} if is_split else {sufficient})


def _diagnose_full(kernel: KernelIndex, unrolling: UnrollResult) -> tuple[str, list[int]]:
    """Diagnose a fully unrolled loop round rolled loops that execute one at a time."""
    inner = {
        u.source for u in kernel.hardware.kernel.unroll_results if u.parent == unrolling.source
    }
    copies = [p for p in kernel.hardware.loops if p.loop.source in inner and not p.loop.scope]
    if kernel.hardware.kind == "task" and len(copies) >= unrolling.factor:
        return f"It makes {len(copies)} copies of its inner loops, which run in sequence.", [1]
    return "", []


def _propose_factors(
    kernel: KernelIndex,
    unrolling: UnrollResult,
    cost: str,
    factors: list[int],
    editor: SourceEditor,
) -> Iterator[Remedy]:
    for factor in factors:
        remedy = make_unroll_remedy(kernel, editor, {unrolling.source: factor})
        yield remedy._replace(group=f"{unrolling.factor} to {factor}, {cost}")


_DECIMATE_SOURCE = """
    __kernel void decimate(__global const int *restrict in, __global int *restrict out,
                           int n, int step)
    {{{pragma}
        for (int i = 0; i < n; i++)
            out[i] = in[i * step];
    }}
"""

RULE = Rule(
    "harmful-unroll",
    __doc__,
    ("warning", "note"),
    bad=RuleExample(_DECIMATE_SOURCE.format(pragma="\n        #pragma unroll 8")),
    good=RuleExample(_DECIMATE_SOURCE.format(pragma="")),
    check_kernel=_check_kernel,
    automatic_fix="safe",
    merges_remedies=True,
)
