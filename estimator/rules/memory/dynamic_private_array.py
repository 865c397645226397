"""A private array with an index that is known only at run time.

If every index is constant after unrolling, the array is implemented as wires and registers. One
dynamic index adds a multiplexer over the whole array at each access, or moves the array into RAM,
where an NDRange kernel needs one copy per work-item in flight. RAM in a single-work-item kernel is
an ordinary buffer and is not reported.

On an Adreno GPU, a dynamically indexed or large private array spills from registers to global
memory.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from estimator.formatting import (
    format_buffer_names,
    format_count,
    format_memory_size,
    format_resources,
)
from estimator.hardware import compiler_versions
from estimator.hardware.model import Lsu, OnChipMemory
from estimator.results import Severity
from estimator.rules.dependences import find_shift_loops
from estimator.rules.impact import Impact
from estimator.rules.index import KernelIndex
from estimator.rules.remedies import Remedy, make_unroll_remedy
from estimator.rules.rule import Rule, RuleExample, RuleViolation
from frontend.graph.nodes import Buffer, Loop

if TYPE_CHECKING:
    from device_models.device import Device
    from estimator.editing.editor import SourceEditor

_FIX = "Unroll the loops that index it so that every index is constant, or select with `?:`."
_TASK_FIX = "Declare it `__local` so that it is a RAM, or make it a shift register."
_TASK_FALLBACK_FIX = "Shrink it, access it in fewer statements, or make it a shift register."
_NDRANGE_FIX = "Shrink it, select its elements with `?:`, or keep one copy in local memory."


def _check_kernel(kernel: KernelIndex) -> Iterator[RuleViolation]:
    shift_registers = {shift.buffer for shift in find_shift_loops(kernel)}
    for memory, lsus in _find_dynamically_indexed_arrays(kernel):
        if memory.buffers[0] in shift_registers:
            continue  # `rolled-shift-register` reports the cause
        if memory.kind == "registers":
            port_count, bits = sum(lsu.copy_count for lsu in lsus), memory.size_bytes * 8
            components: dict[str, float] = {
                "register_multiplexer_bit": port_count * bits,
                "delay_register": memory.logic_bits,
            }
            reason = f"its registers and {format_count(port_count, 'multiplexer')}"
        elif kernel.hardware.kind == "ndrange":
            components = {
                "memory_ram_block": kernel.get_ram_blocks(memory) / kernel.hardware.compute_units
            }
            reason = f"{memory.copy_count:,} copies, one per work-item in flight"
        else:
            continue
        area = kernel.compute_component_area(components)
        cost = f"{format_resources(area)} for {reason}."
        loops = kernel.find_indexing_loops(memory) or []
        loops = loops if kernel.can_unroll_fully(loops) else []
        is_task = kernel.hardware.kind == "task"
        is_large = bool(Impact(area).describe_excess(kernel.board.chip.capacity))
        fallback_fix = _TASK_FALLBACK_FIX if is_task else _NDRANGE_FIX
        yield RuleViolation(
            "note",
            lsus[0].first_access.location,
            _format_message(memory),
            cost,
            _FIX if loops else _TASK_FIX if is_task and is_large else fallback_fix,
            Impact(area),
            partial(_propose_remedies, kernel, memory.buffers[0], loops, is_large),
            fallback_fix=fallback_fix,
        )


def _propose_remedies(
    kernel: KernelIndex, buffer: Buffer, loops: list[Loop], is_large: bool, editor: SourceEditor
) -> Iterator[Remedy]:
    from estimator.editing.declarations import build_local_edits, build_variable_attribute_edits

    if statements := [loop.source for loop in loops if loop.source.is_statement]:
        yield make_unroll_remedy(kernel, editor, dict.fromkeys(statements, "full"))
    if kernel.hardware.kind != "task":
        return
    source = editor.get_text(buffer.location.file)
    if kernel.design.hardware.aoc_version < compiler_versions.HAS_MEMORY_ATTRIBUTE:
        # It is left to the user, because OpenCL allows `__local` only at a kernel's top level.
        if is_large and (edits := build_local_edits(source, buffer.name, buffer.location)):
            yield Remedy(f"Declare `{buffer.name}` `__local`, so that it is a RAM.", tuple(edits))
    elif edits := build_variable_attribute_edits(
        source, buffer.name, buffer.location, "memory", ["register"]
    ):
        description = f"Declare `{buffer.name}` with `__attribute__((memory))`."
        yield Remedy(description, tuple(edits), "safe")


def _check_gpu(kernel: KernelIndex, device: Device) -> Iterator[RuleViolation]:
    """Yield a violation for each private array that may spill on `device`.

    A small array indexed only by counters of constant-bound loops is a note, because the GPU
    compiler may unroll a short loop that aoc does not.
    """
    limit_bytes = device.lint["private_array_bytes"].value
    for memory, lsus in _find_dynamically_indexed_arrays(kernel):
        variables = (variable for lsu in lsus for variable in lsu.offset.iter_variables())
        may_unroll = all(
            variable.op == "iteration" and variable.scope and kernel.get_trip_count(variable.scope)
            for variable in variables
        )
        severity: Severity = (
            "note" if may_unroll and memory.size_bytes <= limit_bytes else "warning"
        )
        cost = f"{format_memory_size(memory.size_bytes)} per work-item may spill to global memory."
        yield RuleViolation(
            severity, lsus[0].first_access.location, _format_message(memory), cost, _FIX
        )
    optimised = kernel.hardware.kernel
    for buffer in (*optimised.promoted, *optimised.delay_lines):
        size_bytes = buffer.size_bytes or 0
        if buffer.space == "private" and buffer.dimensions and size_bytes > limit_bytes:
            array_size, size_limit = format_memory_size(size_bytes), format_memory_size(limit_bytes)
            yield RuleViolation(
                "note",
                buffer.location,
                f"The private array `{buffer.name}` is large enough to spill.",
                f"{array_size} of registers per work-item; the limit is {size_limit}.",
                "Reduce the private data per work-item, or use a narrower type.",
            )


def _find_dynamically_indexed_arrays(
    kernel: KernelIndex,
) -> Iterator[tuple[OnChipMemory, list[Lsu]]]:
    for memory in kernel.hardware.memories:
        buffer = memory.buffers[0]
        is_variable = buffer.space == "private" and buffer.contents is None
        if is_variable and memory.kind in ("registers", "ram"):
            lsus = [lsu for lsu in memory.lsus if lsu.offset.terms]
            if lsus:
                yield memory, lsus


def _format_message(memory: OnChipMemory) -> str:
    return f"The private array {format_buffer_names(memory.buffers)} is indexed at run time."


RULE = Rule(
    "dynamic-private-array",
    __doc__,
    ("warning", "note"),
    bad=RuleExample("""
        __kernel void peak(__global const uchar *restrict in, __global int *restrict out)
        {
            int counts[4] = {0};
            for (int k = 0; k < 256; k++)
                counts[in[get_global_id(0) + k] & 3]++;
            out[get_global_id(0)] = max(max(counts[0], counts[1]), max(counts[2], counts[3]));
        }
    """),
    good=RuleExample("""
        __kernel void peak(__global const uchar *restrict in, __global int *restrict out)
        {
            int counts[4] = {0};
            for (int k = 0; k < 256; k++) {
                int bin = in[get_global_id(0) + k] & 3;
                #pragma unroll
                for (int b = 0; b < 4; b++)
                    counts[b] += b == bin;
            }
            out[get_global_id(0)] = max(max(counts[0], counts[1]), max(counts[2], counts[3]));
        }
    """),
    check_kernel=_check_kernel,
    check_gpu=_check_gpu,
    automatic_fix="safe",
)
