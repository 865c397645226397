"""An on-chip memory whose accesses are arbitrated and can stall.

A RAM block has two ports, or four when double-pumped. Replication adds read ports, but every write
goes to every replica, so four writes to one bank require arbitration. Accesses can then stall, and
their latency is many times higher. A memory is banked on its last index, if that index is constant.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from estimator.formatting import format_buffer_names, format_count, format_list
from estimator.hardware.banking import DOUBLE_PUMPED_PORT_COUNT
from estimator.hardware.model import OnChipMemory
from estimator.rules.impact import Impact
from estimator.rules.index import KernelIndex
from estimator.rules.memory_layouts import propose_memory_attributes
from estimator.rules.remedies import Remedy, make_unroll_remedy
from estimator.rules.rule import Rule, RuleExample, RuleViolation

if TYPE_CHECKING:
    from estimator.editing.editor import SourceEditor


def _check_kernel(kernel: KernelIndex) -> Iterator[RuleViolation]:
    for memory in kernel.hardware.memories:
        if not memory.arbitrated:
            continue
        reads = format_count(memory.read_port_count, "read")
        writes = format_count(memory.write_port_count, "write")
        latency = format_count(max(lsu.latency_cycles for lsu in memory.lsus), "cycle")
        stall_free_cycles = kernel.board.parts["on_chip_load"].latency_cycles
        fix = _suggest_fix(kernel, memory)
        time_fraction = kernel.time.weigh_requests(memory.lsus, "local-memory")
        time_fraction += kernel.time.weigh_latency(lsu.first_access for lsu in memory.lsus)
        yield RuleViolation(
            "note",
            memory.buffers[0].location,
            f"{reads} and {writes} contend for one bank of {format_buffer_names(memory.buffers)}.",
            f"Accesses can stall, with latency {latency} instead of {stall_free_cycles:g}.",
            fix,
            Impact(time_fraction=time_fraction),
            partial(_propose_remedies, kernel, memory),
            fallback_fix=fix,
        )


def _suggest_fix(kernel: KernelIndex, memory: OnChipMemory) -> str:
    if memory.write_port_count < DOUBLE_PUMPED_PORT_COUNT:
        return "The required replicas cannot be built: reduce its size or its number of loads."
    stores = [lsu for lsu in memory.lsus if lsu.first_access.op != "load"]
    lines = sorted({lsu.first_access.location.line for lsu in stores})
    subject = f"the stores on {'lines' if len(lines) > 1 else 'line'} {format_list(lines)}"
    block_count = sum(any(lsu in stores for lsu in block.lsus) for block in kernel.hardware.blocks)
    if block_count >= DOUBLE_PUMPED_PORT_COUNT:
        return f"Barriers or loops separate {subject}: let each stage write an array of its own."
    return (
        f"Merge {subject} into at most three, by selecting their index and value, or put a "
        "constant index last to enable banking."
    )


def _propose_remedies(
    kernel: KernelIndex, memory: OnChipMemory, editor: SourceEditor
) -> Iterator[Remedy]:
    yield from propose_memory_attributes(kernel, memory, editor)
    stores = Counter(
        lsu.first_access.location for lsu in memory.lsus if lsu.first_access.op == "store"
    )
    copied = [location for location, count in stores.items() if count > 1]
    loops = [
        unrolling.source
        for unrolling in kernel.hardware.kernel.unroll_results
        if unrolling.outcome in ("automatic", "full") and unrolling.source.is_statement
        if any(unrolling.source.span.start <= store < unrolling.source.span.end for store in copied)
    ]
    if loops:  # their unrolling multiplies the stores
        yield make_unroll_remedy(kernel, editor, dict.fromkeys(loops, 1))


RULE = Rule(
    "local-memory-stall",
    __doc__,
    ("warning", "note"),
    bad=RuleExample("""
        __attribute__((reqd_work_group_size(256, 1, 1)))
        __kernel void mirror(__global int *restrict x)
        {
            __local int tile[4][256];
            int id = get_local_id(0), start = 4 * get_global_id(0);
            #pragma unroll
            for (int k = 0; k < 4; k++)
                tile[k][id] = x[start + k] + k;
            barrier(CLK_LOCAL_MEM_FENCE);
            #pragma unroll
            for (int k = 0; k < 4; k++)
                x[start + k] = tile[k][255 - id];
        }
    """),
    good=RuleExample("""
        __attribute__((reqd_work_group_size(256, 1, 1)))
        __kernel void mirror(__global int *restrict x)
        {
            __local int tile[256][4];
            int id = get_local_id(0), start = 4 * get_global_id(0);
            #pragma unroll
            for (int k = 0; k < 4; k++)
                tile[id][k] = x[start + k] + k;
            barrier(CLK_LOCAL_MEM_FENCE);
            #pragma unroll
            for (int k = 0; k < 4; k++)
                x[start + k] = tile[255 - id][k];
        }
    """),
    check_kernel=_check_kernel,
    automatic_fix="safe",
)
