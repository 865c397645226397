"""A pipeline with more stages than work-items in flight.

An NDRange kernel hides latency by keeping a work-item in every pipeline stage. This requires as
many work-items as the pipeline depth times the SIMD width. A small launch has too few, as do small
work-groups when barriers limit the number of work-groups in flight.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from estimator.formatting import format_count
from estimator.hardware.concurrency import count_work_group_slots
from estimator.inputs.design import WhatIf
from estimator.rules.impact import Impact
from estimator.rules.index import KernelIndex
from estimator.rules.remedies import (
    Remedy,
    choose_work_group_size,
    format_size_attribute,
    make_attribute_remedy,
)
from estimator.rules.rule import Rule, RuleExample, RuleViolation

if TYPE_CHECKING:
    from estimator.editing.editor import SourceEditor

_IN_FLIGHT_FIX = "Use larger work-groups, and uniform trip counts in loops before a barrier."


def _check_kernel(kernel: KernelIndex) -> Iterator[RuleViolation]:
    hardware = kernel.hardware
    if hardware.kind != "ndrange" or hardware.kernel.is_autorun:
        return
    capacity = hardware.depth_cycles * hardware.simd
    launched_items = max((launch.work_items for launch in kernel.launches), default=0)
    group_count = hardware.groups_in_flight or 0
    max_in_flight = group_count * count_work_group_slots(hardware) * hardware.simd
    propose = None
    if 0 < launched_items < capacity * hardware.compute_units:
        in_flight_count = launched_items / hardware.compute_units
        items = format_count(launched_items, "work-item")
        message = f"A launch of {items} cannot fill the pipeline of `{kernel.name}`."
        fix = "Launch more work-items at once, by batching problems or splitting their loops."
    elif 0 < max_in_flight < capacity and kernel.find_bottleneck("latency"):
        in_flight_count = max_in_flight
        message = f"`{kernel.name}` has only {format_count(group_count, 'work-group')} in flight."
        fix = _IN_FLIGHT_FIX
        if not hardware.work_group_size:
            fix = "Add a `reqd_work_group_size`, so that aoc can overlap more work-groups."
            propose = partial(_propose_size, kernel)
    else:
        return
    time_fraction = min(kernel.time.get_stall_fraction("latency"), 1 - in_flight_count / capacity)
    yield RuleViolation(
        "note",
        kernel.estimate.location,
        message,
        f"At most {in_flight_count / capacity:.0%} occupancy of {hardware.depth_cycles:,} stages.",
        fix,
        Impact(time_fraction=time_fraction),
        propose,
        fallback_fix=_IN_FLIGHT_FIX,
    )


def _propose_size(kernel: KernelIndex, editor: SourceEditor) -> Iterator[Remedy]:
    """Yield the local size as an attribute. An assumed size is measured, but never applied."""
    if size := choose_work_group_size(kernel):
        description = f"Add {format_size_attribute(size)}, and launch with that local size."
        yield make_attribute_remedy(kernel, editor, description, WhatIf(work_group_size=size))
    else:
        size = kernel.time.profile.local_size
        description = f"Require the host's local size, such as {format_size_attribute(size)}."
        yield Remedy(description, attributes=WhatIf(work_group_size=size))


_ROW_SUMS_SOURCE = """
    __kernel void sums(__global const float *restrict in, __global float *restrict out, int n)
    {
        int id = get_global_id(0);
        float sum = 0.0f;
        for (int k = 0; k < n; k++)
            sum += in[k * get_global_size(0) + id];
        out[id] = sum;
    }
"""

RULE = Rule(
    "underfilled-pipeline",
    __doc__,
    ("warning", "note"),
    bad=RuleExample(_ROW_SUMS_SOURCE, "--global-size 4 --arg n=262144"),
    good=RuleExample(_ROW_SUMS_SOURCE, "--global-size 4096 --arg n=256"),
    check_kernel=_check_kernel,
    automatic_fix="unsafe",
)
