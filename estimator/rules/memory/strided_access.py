"""Global memory accesses with a non-unit stride.

DRAM transfers whole words, of 64 bytes on most boards, and is efficient only in long bursts. A
strided access uses a fraction of each word that it fetches. A purely symbolic stride, as in
`x[i * step]`, may be 1, so it is a note unless a launch specifies its value.

An inner loop that traverses a matrix column is a note even if adjacent work-items use the rest of
each word, because unrolling cannot coalesce its accesses. Transposing the matrix costs one pass,
after which every pass is row-wise.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from estimator.formatting import format_count
from estimator.hardware.model import Lsu
from estimator.results import AccessEstimate
from estimator.rules.impact import Impact
from estimator.rules.index import KernelIndex, has_unrepeatable_effect
from estimator.rules.remedies import Remedy, make_unroll_remedy, round_down_to_power_of_two
from estimator.rules.rule import Rule, RuleExample, RuleViolation
from frontend.analysis.divergence import ARGUMENT, DATA, ITEM, LANE, PER_THREAD
from frontend.analysis.polynomial import ZERO, Polynomial

if TYPE_CHECKING:
    from estimator.editing.editor import SourceEditor

_MAX_WORD_FRACTION = 0.5
_ROW_FIX = (
    "Work-items are interleaved in the loop, each accessing its own row. Access a whole DRAM word "
    "per iteration, transpose the buffer, or use a single work-item."
)


def _check_kernel(kernel: KernelIndex) -> Iterator[RuleViolation]:
    lsus = {
        (lsu.first_access.location[:2], lsu.first_access.op, buffer.name): lsu
        for lsu in kernel.off_chip_lsus
        for buffer in lsu.first_access.buffers
        if buffer.space == "global"
    }
    for access in _select_widest_accesses(kernel.get_accesses()):
        lsu = lsus.get((access.location[:2], access.direction, access.buffer))
        if lsu is None or _is_gather(kernel, lsu):
            continue
        if access.pattern == "strided" and access.word_share <= _MAX_WORD_FRACTION:
            yield _report_stride(kernel, access, lsu)
        elif _is_column_traversal(kernel, lsu) and _is_in_uniform_loop(kernel, lsu):
            yield RuleViolation(
                "note",
                access.location,
                f"The inner loop traverses a column of `{access.buffer}`.",
                f"{format_count(lsu.used_bytes, 'byte')} per request: unrolling only adds LSUs.",
                f"Coalesce it with SIMD, or transpose `{access.buffer}` once and unroll the loop.",
            )


def _select_widest_accesses(accesses: Iterable[AccessEstimate]) -> Iterable[AccessEstimate]:
    """Return the widest of `accesses` for each location, direction, buffer and stride.

    A contiguous range that does not divide into wide LSUs leaves a narrow remainder LSU, which must
    not be reported as strided.
    """
    by_width = sorted(accesses, key=lambda access: access.width_bytes)
    return {(a.location, a.direction, a.buffer, a.stride): a for a in by_width}.values()


def _report_stride(kernel: KernelIndex, access: AccessEstimate, lsu: Lsu) -> RuleViolation:
    divergence = kernel.hardware.divergence
    varying = [
        p
        for p in lsu.offset.terms
        if any(_is_index_divergence(divergence[variable]) for variable in p)
    ]
    is_assumed = not kernel.launches and any(divergence[a] & ARGUMENT for p in varying for a in p)
    may_be_unit_stride = is_assumed and all(len(product) > 1 for product in varying)
    word_fraction = access.word_share
    copies = kernel.off_chip_lsus_by_location.get(access.location)
    time_fraction = kernel.time.weigh_traffic(copies or [lsu]) * (1 - word_fraction)
    assumption = ", assuming large arguments" if is_assumed else ""
    return RuleViolation(
        "note",
        access.location,
        f"The {access.direction} of `{access.buffer}` has a stride of {access.stride} bytes.",
        f"{word_fraction:.0%} of each DRAM word is used{assumption}: "
        f"it transfers {1 / word_fraction:.3g} times the required bytes.",
        _suggest_fix(kernel, lsu, access.buffer),
        Impact(time_fraction=0 if may_be_unit_stride else time_fraction),
        partial(_propose_unrolling, kernel, lsu),
        fallback_fix=_ROW_FIX,
    )


def _is_index_divergence(divergence: int) -> bool:
    return bool(divergence & PER_THREAD) and not divergence & DATA


def _suggest_fix(kernel: KernelIndex, lsu: Lsu, buffer_name: str) -> str:
    if _is_column_traversal(kernel, lsu):
        return f"Interchange the loops, or transpose `{buffer_name}` once for a unit inner stride."
    if _is_row_per_work_item(kernel, lsu):
        return _ROW_FIX
    return (
        "Make consecutive requests access adjacent elements: swap the indices, use a struct of "
        "arrays, or transpose tiles in local memory."
    )


def _is_row_per_work_item(kernel: KernelIndex, lsu: Lsu) -> bool:
    stride = _get_inner_stride(kernel, lsu)
    return (
        kernel.hardware.kind == "ndrange" and not stride.terms and stride.constant == lsu.used_bytes
    )


def _propose_unrolling(kernel: KernelIndex, lsu: Lsu, editor: SourceEditor) -> Iterator[Remedy]:
    """Yield the unroll factor with which a request for a work-item's own row fills a DRAM word."""
    loop = lsu.first_access.scope
    if not loop or not _is_row_per_work_item(kernel, lsu) or has_unrepeatable_effect(loop):
        return
    max_factor = kernel.count_affordable_copies(kernel.list_loop_nodes(loop))
    factor = round_down_to_power_of_two(
        min(max_factor, kernel.board.memory.word_bytes / lsu.used_bytes)
    )
    if factor > 1 and loop.source.is_statement and not loop.source.find_pragma("unroll"):
        yield make_unroll_remedy(kernel, editor, {loop.source: factor})


def _is_gather(kernel: KernelIndex, lsu: Lsu) -> bool:
    """Return whether each request of `lsu` has a data-dependent address, and thus no stride."""
    divergence = kernel.hardware.divergence
    return any(
        divergence[variable] & DATA
        and (divergence[variable] & LANE or variable.scope is lsu.first_access.scope)
        for variable in lsu.offset.iter_variables()
    )


def _is_in_uniform_loop(kernel: KernelIndex, lsu: Lsu) -> bool:
    """Return whether `lsu` is in an NDRange loop that every work-item executes in full.

    This excludes grid-stride loops, whose stride is the work-item count and not a row length.
    """
    hardware, loop = kernel.hardware, lsu.first_access.scope
    if hardware.kind != "ndrange" or loop is None:
        return False
    return not hardware.divergence[loop.repeat] & ITEM and loop.source.origin != "async_copy"


def _get_inner_stride(kernel: KernelIndex, lsu: Lsu) -> Polynomial:
    """Return the stride of `lsu` in its enclosing loop, or `ZERO` if that is not a leaf loop."""
    loop = lsu.first_access.scope
    return lsu.offset.compute_stride(loop.iteration) if loop and loop in kernel.leaf_loops else ZERO


def _is_column_traversal(kernel: KernelIndex, lsu: Lsu) -> bool:
    """Return whether the inner stride of `lsu` is symbolic or exceeds a DRAM word.

    A stride that depends on the launch size is not a row length, and does not count.
    """
    stride = _get_inner_stride(kernel, lsu)
    if stride.terms:
        return not any(variable.op.endswith("_size") for variable in stride.iter_variables())
    return abs(stride.constant) > max(lsu.used_bytes, kernel.board.memory.word_bytes)


RULE = Rule(
    "strided-access",
    __doc__,
    ("warning", "note"),
    bad=RuleExample("""
        __kernel void sums(__global const int *restrict matrix, __global int *restrict out)
        {
            for (int column = 0; column < 4096; column++) {
                int sum = 0;
                for (int row = 0; row < 4096; row++)
                    sum += matrix[4096 * row + column];
                out[column] = sum;
            }
        }
    """),
    good=RuleExample("""
        __kernel void sums(__global const int *restrict transposed, __global int *restrict out)
        {
            for (int column = 0; column < 4096; column++) {
                int sum = 0;
                for (int row = 0; row < 4096; row++)
                    sum += transposed[4096 * column + row];
                out[column] = sum;
            }
        }
    """),
    check_kernel=_check_kernel,
    automatic_fix="safe",
)
