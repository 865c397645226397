"""A loop-carried dependency that delays the next iteration.

A loop in a single-work-item kernel can issue one iteration per cycle, unless an iteration depends
on a result of the previous one. The initiation interval (II) is then the latency of that
dependency: about 8 cycles through a float adder, and hundreds through global memory. The compiler
assumes any dependency that it cannot disprove. In an inner loop, iterations of a pipelined outer
loop can use the idle cycles; the finding is then a note.

It is an error if a `#pragma ii` cannot be met. An II that the source requests is not reported.
`#pragma ivdep` is suggested only if the dependency rests on the kernel's input. There are automatic
fixes for a float sum, which becomes partial sums and rounds differently, for pointers that lack
`restrict`, and for a serial nest, which `#pragma loop_coalesce` flattens.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from math import floor, inf
from typing import TYPE_CHECKING

from estimator.formatting import format_buffer_names, format_count, format_list
from estimator.hardware.model import Initiation, InitiationKind, LoopPipeline
from estimator.rules.dependences import (
    find_float_accumulators,
    find_shift_loops,
    list_aliased_buffers,
    may_be_independent,
)
from estimator.rules.impact import Impact
from estimator.rules.index import KernelIndex, is_innermost
from estimator.rules.remedies import (
    Remedy,
    make_unroll_remedy,
    propose_coalescing,
    propose_restrict,
)
from estimator.rules.rule import Rule, RuleExample, RuleViolation
from frontend.analysis.divergence import DATA
from frontend.graph.nodes import Access, Node

if TYPE_CHECKING:
    from estimator.editing.editor import SourceEditor

_MAX_PARTIAL_SUMS = 128
_MAX_UNROLLED_TRIP_COUNT = 8  # partial sums would outnumber the terms
_STRUCTURAL_FIX = "Move operations off the critical path, or interleave independent problems."


def _check_kernel(kernel: KernelIndex) -> Iterator[RuleViolation]:
    shift_registers = {shift.buffer.name for shift in find_shift_loops(kernel)}
    for pipeline in kernel.hardware.loops:
        initiation, loop = pipeline.initiation, pipeline.loop
        if not initiation or not initiation.interval or _is_ii_requested(pipeline, initiation):
            continue
        if initiation.variable in shift_registers and not initiation.unmet_pragma_ii:
            continue  # `rolled-shift-register` reports the cause
        if initiation.interval > 1:
            cost = f"II {initiation.interval}: one iteration issues every "
            cost += f"{format_count(initiation.interval, 'cycle')} instead of every cycle."
        elif initiation.serial:
            cost = f"Stalls up to {format_count(pipeline.latency_cycles, 'cycle')} per iteration."
        else:
            continue
        violation = RuleViolation(
            "error" if initiation.unmet_pragma_ii else "note",
            loop.location,
            initiation.cause,
            cost,
            _suggest_fix(kernel, pipeline, initiation),
            Impact(time_fraction=kernel.time.weigh_stalls(loop.source)),
        )
        if 1 < initiation.interval == initiation.interleaved_count and violation.severity == "note":
            yield violation._replace(
                cost=f"II {initiation.interval}; iterations of the outer loop use the idle cycles.",
                fix=f"None is needed if the outer loop runs at least {initiation.interval} times.",
            )
            continue
        fallback_fix = violation.fix
        if is_innermost(loop) and _is_float_sum(initiation):
            fallback_fix = _STRUCTURAL_FIX
        if aliased := list_aliased_buffers(pipeline):
            fix = f"Declare {format_buffer_names(aliased)} `restrict`, if they never overlap."
            violation = violation._replace(fix=fix)
            fallback_fix = f"`restrict` alone gains nothing, or does not fit. {fallback_fix}"
        yield violation._replace(
            propose=partial(_propose_remedies, kernel, pipeline, initiation),
            fallback_fix=fallback_fix,
        )


def _propose_remedies(
    kernel: KernelIndex, pipeline: LoopPipeline, initiation: Initiation, editor: SourceEditor
) -> Iterator[Remedy]:
    from estimator.editing.partial_sums import build_partial_sum_edits

    loop = pipeline.loop
    if list_aliased_buffers(pipeline):
        yield from propose_restrict(kernel, editor)
    elif initiation.serial:
        yield from propose_coalescing(kernel, loop, editor)
    if not is_innermost(loop) or not _is_float_sum(initiation):
        return
    if loop.scope and (kernel.get_trip_count(loop) or inf) <= _MAX_UNROLLED_TRIP_COUNT:
        if kernel.can_unroll_fully([loop]):  # the sum is then no recurrence
            yield make_unroll_remedy(kernel, editor, {loop.source: "full"})
        return
    names, length = find_float_accumulators(kernel, loop), _count_partial_sums(initiation)
    if initiation.variable not in names or len(names) * length > _MAX_PARTIAL_SUMS:
        return
    earlier_sources = {
        other.source
        for other in kernel.leaf_loops
        if other.location < loop.location and any(each.name in names for each in other.carried)
    }
    suffix = str(len(earlier_sources) + 1) if earlier_sources else ""
    source = editor.get_text(loop.location.file)
    if edits := build_partial_sum_edits(source, loop.source, names, length, suffix):
        variables = format_list(f"`{name}`" for name in names)
        description = f"Rotate {length} partial sums of {variables} through a shift register."
        yield Remedy(description, tuple(edits), "unsafe")


def _has_data_dependent_address(kernel: KernelIndex, nodes: list[Node]) -> bool:
    stores = [node for node in nodes if node.op == "store"]
    return any(kernel.hardware.divergence[store.operands[1]] & DATA for store in stores)


def _is_float_sum(initiation: Initiation) -> bool:
    nodes = [step.node for step in initiation.cycle]
    return bool(nodes) and all(n.op in ("add", "sub", "select") and n.type.is_float for n in nodes)


def _count_partial_sums(initiation: Initiation) -> int:
    return floor(sum(step.latency_cycles for step in initiation.cycle)) + 1


def _is_ii_requested(pipeline: LoopPipeline, initiation: Initiation) -> bool:
    ii_pragma = pipeline.loop.source.find_pragma("ii")
    if ii_pragma and ii_pragma.value == initiation.interval:
        return True
    return initiation.kind is InitiationKind.MAX_CONCURRENCY_PRAGMA


def _suggest_fix(kernel: KernelIndex, pipeline: LoopPipeline, initiation: Initiation) -> str:
    nodes = [step.node for step in initiation.cycle]
    if initiation.kind is InitiationKind.MEMORY_DEPENDENCE:
        fix = "Keep the values that later iterations read in variables or a shift register."
        if initiation.interval == 1:
            fix = "Flatten the loop nest, or give each iteration its own array."
        elif _has_data_dependent_address(kernel, nodes):
            fix = "Keep the latest updates and their indices in a shift register, and reuse them."
        if may_be_independent(kernel, pipeline.loop):
            fix += " If no two iterations access one element, assert that with `#pragma ivdep`."
        return fix
    if initiation.interval == 1:
        return "Flatten the loop nest, or reinitialise the variable in each iteration."
    if initiation.kind is InitiationKind.CHANNEL:
        return "Make one call per iteration, with a wider type or one channel per value."
    if any(isinstance(node, Access) and node.space == "global" for node in nodes):
        return "Prefetch the data into on-chip memory, or use a loop bound that needs no load."
    if _is_float_sum(initiation):
        if sum(node.op != "select" for node in nodes) > 1:
            return "Sum the terms first, then add the result to one of several partial sums."
        sum_count = _count_partial_sums(initiation)
        return f"Rotate {sum_count} partial sums through a shift register; add them after the loop."
    return _STRUCTURAL_FIX


RULE = Rule(
    "loop-carried-dependency",
    __doc__,
    ("error", "warning", "note"),
    bad=RuleExample("""
        __kernel void sum(__global const float *restrict in, __global float *restrict out, int n)
        {
            float sum = 0.0f;
            for (int i = 0; i < n; i++)
                sum += in[i];
            *out = sum;
        }
    """),
    good=RuleExample("""
        __kernel void sum(__global const float *restrict in, __global float *restrict out, int n)
        {
            float partial[9] = {0}, sum = 0.0f;
            for (int i = 0; i < n; i++) {
                partial[8] = partial[0] + in[i];
                #pragma unroll
                for (int k = 0; k < 8; k++)
                    partial[k] = partial[k + 1];
            }
            #pragma unroll
            for (int k = 0; k < 8; k++)
                sum += partial[k];
            *out = sum;
        }
    """),
    check_kernel=_check_kernel,
    automatic_fix="safe or unsafe",
    merges_remedies=True,
)
