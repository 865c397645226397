"""A change that may remove a finding, and the changes that several rules propose.

A remedy promises nothing: `lint` estimates the changed design, and keeps it only if it gains.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import gcd
from typing import TYPE_CHECKING, Literal, NamedTuple

from estimator.formatting import format_buffer_names, format_list
from estimator.hardware import compiler_versions
from estimator.hardware.attributes import SIMD_WIDTHS
from estimator.hardware.coalescing import build_lsus
from estimator.hardware.model import LoopPipeline
from estimator.hardware.simd import find_simd_refusal
from estimator.inputs.design import Flags, Size, WhatIf, pad_to_three_dimensions
from estimator.inputs.line_keys import lookup_by_location
from estimator.rules.dependences import list_aliasable_buffers
from estimator.rules.impact import WARNING_UTILIZATION, is_sequential_in_loop, list_utilizations
from estimator.rules.index import KernelIndex, has_unrepeatable_effect
from frontend.analysis.divergence import LANE
from frontend.graph.nodes import Loop, LoopSource, Node

if TYPE_CHECKING:
    from estimator.editing.editor import SourceEditor
    from estimator.editing.edits import Edit

# A safe edit keeps the results and the host's contract. A manual one is never applied.
Applicability = Literal["safe", "unsafe", "manual"]
UnrollFactor = int | Literal["full"]

_DEFAULT_GROUP_ITEMS = 64
_MAX_FULL_FACTOR, _MAX_PARTIAL_FACTOR = 32, 16
_OVERSUPPLY = 1.5  # rounds the memory headroom to the nearest power of two
_EDITED_KEYWORDS = r"(?:unroll|opencl_unroll_hint|_*num_\w+)"
_LOCAL_SIZE_QUERIES = ("local_id", "group_id", "local_size", "num_groups", "barrier")


class Remedy(NamedTuple):
    """If `unroll` or `attributes` is set, it is equivalent to `edits`, and cheaper to estimate."""

    description: str
    edits: tuple[Edit, ...] = ()
    applicability: Applicability = "manual"
    unroll: tuple[tuple[LoopSource, UnrollFactor], ...] = ()
    attributes: WhatIf | None = None
    flags: Flags | None = None
    banks: tuple[tuple[str, int], ...] = ()  # by buffer name
    simulated_speedup: float | None = None  # for an effect that the estimate does not model
    removes_deadlock: bool = False
    group: str = ""  # a rule that merges its remedies merges only those of one group


def round_down_to_power_of_two(value: float) -> int:
    return 1 << max(0, int(value).bit_length() - 1)


def make_unroll_remedy(
    kernel: KernelIndex, editor: SourceEditor, factors: Mapping[LoopSource, UnrollFactor]
) -> Remedy:
    pragmas = format_list(
        "`#pragma unroll`" if factor == "full" else f"`#pragma unroll {factor}`"
        for factor in factors.values()
    )
    lines = sorted({loop.location.line for loop in factors})
    loops = "the loops on lines" if len(lines) > 1 else "the loop on line"
    has_pragma = any(loop.find_pragma("unroll") for loop in factors)
    action = f"Use {pragmas} for" if has_pragma else f"Add {pragmas} to"
    remedy = Remedy(f"{action} {loops} {format_list(lines)}.", unroll=tuple(factors.items()))
    overridden = dict(kernel.what_if.unroll)
    if any(
        editor.find_pragma_blocker(loop) or lookup_by_location(overridden, loop.location)
        for loop in factors
    ):
        return remedy
    edits = [e for loop, factor in factors.items() for e in editor.build_pragma_edits(loop, factor)]
    return _attach_edits(remedy, editor, edits, "safe")


def propose_unrolling(
    kernel: KernelIndex, pipeline: LoopPipeline, editor: SourceEditor
) -> Iterator[Remedy]:
    """Yield the one unroll factor of a leaf loop that is most likely to gain, if there is one."""
    loop, initiation = pipeline.loop, pipeline.initiation
    if loop not in kernel.leaf_loops or has_unrepeatable_effect(loop):
        return
    trip_count = kernel.get_trip_count(loop)
    lsus = [lsu for lsu in kernel.off_chip_lsus if lsu.first_access.scope is loop]
    is_streaming = all(map(is_sequential_in_loop, lsus))
    nodes = kernel.list_loop_nodes(loop)
    max_factor = min(kernel.count_affordable_copies(nodes), _MAX_FULL_FACTOR)
    is_nested = loop.scope is not None or kernel.hardware.kind == "ndrange"
    if trip_count and is_nested and trip_count <= max_factor and is_streaming:
        yield make_unroll_remedy(kernel, editor, {loop.source: "full"})
    elif is_streaming and (not initiation or initiation.interval == 1):
        fed_count = _count_fed_copies(kernel, nodes)
        factor = round_down_to_power_of_two(min(max_factor, _MAX_PARTIAL_FACTOR, fed_count))
        if (factor := gcd(factor, trip_count or factor)) > 1:
            yield make_unroll_remedy(kernel, editor, {loop.source: factor})


def make_attribute_remedy(
    kernel: KernelIndex, editor: SourceEditor, description: str, attributes: WhatIf
) -> Remedy:
    """Return a remedy that sets the kernel's `attributes`, which constrain the host's launch."""
    remedy, source_kernel, edits = Remedy(description, attributes=attributes), kernel.source, []
    for kind in ("work_group_size", "simd", "compute_units"):
        if value := getattr(attributes, kind):
            if editor.find_attribute_blocker(source_kernel, kind) or getattr(kernel.what_if, kind):
                return remedy
            arguments = value if isinstance(value, tuple) else (value,)
            edits += editor.build_attribute_edits(source_kernel, kind, arguments)
    return _attach_edits(remedy, editor, edits, "unsafe")


def propose_coalescing(kernel: KernelIndex, loop: Loop, editor: SourceEditor) -> Iterator[Remedy]:
    """Yield `#pragma loop_coalesce` for `loop`, if it is a chain of nested loops."""
    source, inner_loops = loop.source, [loop]
    while len(inner_loops) == 1:
        inner_loops = [effect for effect in inner_loops[0].body if isinstance(effect, Loop)]
    is_nest = not inner_loops and loop not in kernel.leaf_loops and loop.unroll == 1
    is_supported = kernel.design.hardware.aoc_version >= compiler_versions.HAS_LOOP_COALESCE
    # An `ivdep` on the outer loop would come to cover the inner loops too.
    has_pragma = source.find_pragma("loop_coalesce") or source.find_pragma("ivdep")
    if is_nest and is_supported and not has_pragma and editor.is_literal_loop(source):
        description = f"Add `#pragma loop_coalesce` to the loop on line {source.location.line}."
        yield Remedy(description, (editor.build_pragma_insertion(source, "loop_coalesce"),), "safe")


def propose_restrict(kernel: KernelIndex, editor: SourceEditor) -> Iterator[Remedy]:
    from estimator.editing.declarations import build_restrict_edits

    edits = {
        buffer: build_restrict_edits(
            editor.get_text(buffer.location.file), buffer.name, buffer.location
        )
        for buffer in list_aliasable_buffers(kernel)
    }
    if edited := [buffer for buffer in edits if edits[buffer]]:
        description = f"Declare {format_buffer_names(edited)} `restrict`, if they never overlap."
        all_edits = tuple(edit for buffer in edited for edit in edits[buffer])
        yield Remedy(description, all_edits, "unsafe", group="restrict")


def depends_on_local_size(kernel: KernelIndex) -> bool:
    return any(node.op in _LOCAL_SIZE_QUERIES for node in kernel.hardware.divergence)


def choose_work_group_size(kernel: KernelIndex) -> Size | None:
    """Return a size that suits every launch, or None if only the host knows the right one."""
    launches = kernel.given_launches
    sizes = {pad_to_three_dimensions(each.local_size) for each in launches if each.local_size}
    if sizes or depends_on_local_size(kernel):
        is_known = len(sizes) == 1 and all(launch.local_size for launch in launches)
        return sizes.pop() if is_known else None
    limit = round_down_to_power_of_two(kernel.hardware.max_work_group_items or _DEFAULT_GROUP_ITEMS)
    extents = [launch.global_size[0] for launch in launches if launch.global_size]
    return gcd(min(limit, _DEFAULT_GROUP_ITEMS), *extents), 1, 1


def find_max_simd(kernel: KernelIndex, group_size: Size) -> int:
    """Return the widest SIMD that aoc would apply to `kernel` with work-groups of `group_size`."""
    hardware = kernel.hardware
    divergence = hardware.divergence
    if find_simd_refusal(hardware.kernel, hardware.kind, group_size, list(divergence), divergence):
        return 1
    return gcd(SIMD_WIDTHS[-1], group_size[0])


def choose_simd(kernel: KernelIndex, group_size: Size) -> int:
    """Return the SIMD width that the memory bandwidth can feed, and the chip can hold."""
    hardware = kernel.hardware
    split_lsus = [
        lsu
        for lsu in kernel.off_chip_lsus
        if build_lsus(list(lsu.accesses), hardware.polynomials, hardware.divergence, 2)[
            0
        ].copy_count
        > 1
    ]
    per_lane_nodes = [node for node in hardware.components if hardware.divergence[node] & LANE]
    copy_count = kernel.count_affordable_copies(per_lane_nodes, split_lsus)
    limit = min(copy_count, _count_fed_copies(kernel, per_lane_nodes))
    return gcd(find_max_simd(kernel, group_size), round_down_to_power_of_two(limit))


def _count_fed_copies(kernel: KernelIndex, nodes: Sequence[Node]) -> float:
    """Return how many copies of `nodes` global memory can feed; somewhat more if they are small."""
    area = kernel.compute_area(node for node in nodes if node in kernel.hardware.components)
    utilization, _ = max(list_utilizations(area, kernel.board.chip.capacity))
    return kernel.time.memory_headroom * (_OVERSUPPLY if utilization < WARNING_UTILIZATION else 1)


def format_size_attribute(size: Size) -> str:
    return f"`reqd_work_group_size({', '.join(map(str, size))})`"


def _attach_edits(
    remedy: Remedy, editor: SourceEditor, edits: list[Edit], applicability: Applicability
) -> Remedy:
    if any(editor.replaces_macro(edit, _EDITED_KEYWORDS) for edit in edits):
        return remedy
    return remedy._replace(edits=tuple(edits), applicability=applicability)
