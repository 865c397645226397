"""An atomic operation.

An atomic on global memory needs a dedicated LSU, which performs one read-modify-write of a word at
a time and is never coalesced. An atomic on local memory uses one read port and one write port. A
single-work-item kernel executes its iterations in order, so it needs no atomics.
"""

from collections.abc import Iterator

from device_models.board import Resources
from estimator.formatting import format_buffer_names, format_count, format_list, format_resources
from estimator.hardware.lsu_selection import get_lsu_component_name
from estimator.hardware.model import Lsu
from estimator.rules.dependences import list_polled_accesses
from estimator.rules.impact import Impact
from estimator.rules.index import KernelIndex, group_by_line
from estimator.rules.rule import Rule, RuleExample, RuleViolation


def _check_kernel(kernel: KernelIndex) -> Iterator[RuleViolation]:
    for lsus in group_by_line(
        lsu for lsu in kernel.hardware.lsus if lsu.first_access.op == "atomic"
    ):
        access = lsus[0].first_access
        operations = format_list(f"`{lsu.first_access.detail}`" for lsu in lsus)
        buffers = format_buffer_names(buffer for lsu in lsus for buffer in lsu.first_access.buffers)
        message = f"Atomic {operations} on {access.space} {buffers}."
        cost, area = _compute_cost(kernel, lsus)
        fix = _suggest_fix(kernel, lsus)
        limit = "local-memory" if lsus[0].kind == "on-chip" else "global-memory"
        time_fraction = kernel.time.weigh_requests(lsus, limit)
        time_fraction += kernel.time.weigh_latency(lsu.first_access for lsu in lsus)
        yield RuleViolation(
            "note", access.location, message, cost, fix, Impact(area, time_fraction)
        )


def _suggest_fix(kernel: KernelIndex, lsus: list[Lsu]) -> str:
    hardware, accesses = kernel.hardware, {lsu.first_access for lsu in lsus}
    polled = {b for p in hardware.loops for a in list_polled_accesses(p.loop) for b in a.buffers}
    if any(buffer in polled for access in accesses for buffer in access.buffers):
        return "Synchronise through channels or separate launches instead of polling memory."
    if hardware.kind == "task":
        return "Use a non-atomic load and store, unless a concurrent kernel shares the buffer."
    if any(not accesses.isdisjoint(node.operands) for node in hardware.divergence):
        return "Move this update to a single-work-item kernel, where a load and a store suffice."
    return "Accumulate on chip in a single-work-item kernel, and store the result once."


def _compute_cost(kernel: KernelIndex, lsus: list[Lsu]) -> tuple[str, Resources]:
    lsu_count, latency = (
        sum(lsu.copy_count for lsu in lsus),
        format_count(lsus[0].latency_cycles, "cycle"),
    )
    if lsus[0].kind == "on-chip":
        cost = f"{2 * lsu_count} memory ports, and {latency} between updates of one word."
        return cost, Resources()
    area = kernel.compute_component_area({get_lsu_component_name(lsus[0]): lsu_count})
    instances = format_count(lsu_count * kernel.hardware.compute_units, "atomic LSU")
    return f"{format_resources(area)} for {instances}; latency {latency}.", area


RULE = Rule(
    "atomic",
    __doc__,
    ("warning", "note"),
    bad=RuleExample("""
        __kernel void sum(__global const int *restrict in, __global int *restrict total)
        {
            atomic_add(total, in[get_global_id(0)]);
        }
    """),
    good=RuleExample("""
        __kernel void sum(__global const int *restrict in, __global int *restrict total, int n)
        {
            int sum = 0;
            for (int i = 0; i < n; i++)
                sum += in[i];
            *total = sum;
        }
    """),
    check_kernel=_check_kernel,
)
