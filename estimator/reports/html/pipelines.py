"""Pipeline diagrams. Time increases downwards, with a row per cycle in which an operator starts.

Operators chained within one cycle take additional rows, so that no wire connects two boxes in the
same row.
"""

from itertools import groupby
from math import ceil
from typing import NamedTuple

from estimator.formatting import format_count
from estimator.hardware.model import KernelHardware
from estimator.reports.dataflow import labels
from estimator.reports.dataflow.graph import (
    GroupEdge,
    LoopRegion,
    OperatorGroup,
    PipelineGraph,
    StageGroup,
)
from estimator.reports.dataflow.grouping import group_kernels
from estimator.reports.html.diagram import (
    MAX_NOTE_LENGTH,
    BoxContent,
    Diagram,
    DiagramBuilder,
    FrameHeading,
)
from estimator.reports.html.layout import BoxLink
from estimator.results import Estimate, KernelEstimate

_MAX_SHAPES = 1600  # boxes, loops and kernels on the page
_MAX_LINKS = 6000
_SHAPES_PER_KERNEL = 4  # equivalent cost of a kernel's heading and tables


class PipelineView(NamedTuple):
    kernel: KernelEstimate
    diagram: Diagram
    operator_count: int
    granularity: str
    omitted_box_count: int


def draw_pipelines(estimate: Estimate) -> list[PipelineView]:
    """Return the diagrams of the kernels in order, until `_MAX_SHAPES` is reached."""
    pipelines, remaining_shapes, remaining_links = [], _MAX_SHAPES, _MAX_LINKS
    for kernel, graph in zip(estimate.kernels, group_kernels(estimate.hardware), strict=True):
        builder = _PipelineDiagramBuilder(graph, remaining_shapes)
        builder.add_stages(graph.stages)
        diagram = builder.build_diagram(remaining_links)
        operator_count = sum(len(group.nodes) for group in graph.groups)
        omitted_count = len(graph.groups) - len(diagram.boxes)
        pipelines.append(
            PipelineView(kernel, diagram, operator_count, graph.granularity, omitted_count)
        )
        remaining_shapes -= len(diagram.boxes) + len(diagram.frames) + _SHAPES_PER_KERNEL
        remaining_links = max(remaining_links - len(diagram.wires), 0)
        if remaining_shapes <= 0:
            break
    return pipelines


class _PipelineDiagramBuilder:
    def __init__(self, graph: PipelineGraph, max_shapes: int) -> None:
        self.graph, self.max_shapes = graph, max_shapes
        self.builder = DiagramBuilder()
        self.neighbours: dict[OperatorGroup, list[OperatorGroup]] = {
            group: [] for group in graph.groups
        }
        for edge in graph.edges:
            self.neighbours[edge.source].append(edge.target)
            self.neighbours[edge.target].append(edge.source)

    def add_stages(self, stages: list[StageGroup | LoopRegion]) -> None:
        for stage in stages:
            if len(self.builder.contents) + len(self.builder.frames) >= self.max_shapes:
                return
            if isinstance(stage, StageGroup):
                for cycle, groups in groupby(stage.groups, lambda group: int(group.start_cycle)):
                    self._add_cycle(cycle, list(groups))
            else:
                self.builder.open_frame(_build_frame_heading(stage, self.graph.hardware))
                self.add_stages(stage.stages)
                self.builder.close_frame()

    def _add_cycle(self, cycle: int, groups: list[OperatorGroup]) -> None:
        level: dict[OperatorGroup, int] = {}
        for group in groups:
            chained = [level[other] for other in self.neighbours[group] if other in level]
            level[group] = max(chained, default=-1) + 1
        sorted_groups = sorted(groups, key=lambda group: (level[group], not group.critical))
        for row_level, row in groupby(sorted_groups, level.__getitem__):
            contents = {
                group.index: _build_box_content(group, self.graph.hardware) for group in row
            }
            self.builder.add_row(contents, "" if row_level else f"{cycle:,}")

    def build_diagram(self, max_links: int) -> Diagram:
        drawn = self.builder.contents
        edges = [
            edge
            for edge in self.graph.edges
            if edge.source.index in drawn and edge.target.index in drawn
        ]
        edges.sort(
            key=lambda edge: (
                not edge.recurrence,
                not edge.critical,
                abs(edge.target.index - edge.source.index),
            )
        )
        links = {
            BoxLink(edge.source.index, edge.target.index): _get_wire_classes(edge) for edge in edges
        }
        return self.builder.build_diagram(links, max_links)


def _build_frame_heading(region: LoopRegion, kernel: KernelHardware) -> FrameHeading:
    initiations = [copy.initiation for copy in region.copies if copy.initiation]
    return FrameHeading(
        labels.format_region_title(region, kernel.kernel.location.file),
        " · ".join(labels.format_region_properties(region)),
        list(dict.fromkeys(initiation.cause for initiation in initiations if initiation.cause))[:1],
        region.copies[0].loop.location,
        is_slow=any(one.interval != one.interleaved_count or one.serial for one in initiations),
    )


def _build_box_content(group: OperatorGroup, kernel: KernelHardware) -> BoxContent:
    notes = [labels.format_group_location(group, kernel.kernel.location.file)]
    if group.latency_cycles >= 1:
        single_line = f"{notes[0]} · {_format_latency(group)}"
        notes = (
            [single_line]
            if len(single_line) <= MAX_NOTE_LENGTH
            else [*notes, _format_latency(group)]
        )
    if group.kind == "global":
        lsus = labels.get_group_lsus(group, kernel)
        lsu_count, widest = (
            sum(lsu.copy_count for lsu in lsus),
            max(lsus, key=lambda lsu: lsu.width_bytes),
        )
        kind = widest.kind.removesuffix("-coalesced")
        notes.append(f"{lsu_count:,} x " * (lsu_count > 1) + f"{widest.width_bytes:,} B {kind} LSU")
    return BoxContent(
        labels.format_group_title(group),
        notes,
        labels.format_group_details(group, kernel),
        [group.kind, *_get_highlight_classes(group)],
        group.location,
        group.last_line,
    )


def _format_latency(group: OperatorGroup) -> str:
    """Return the latency of `group`: first start to last end if its operators are staggered,
    otherwise that of one operator."""
    total_cycles, operator_cycles = (
        ceil(group.end_cycle - group.start_cycle),
        ceil(group.latency_cycles),
    )
    return (
        f"{total_cycles:,} cycles total"
        if total_cycles > operator_cycles + 1
        else format_count(operator_cycles, "cycle")
    )


def _get_wire_classes(edge: GroupEdge) -> list[str]:
    return [*_get_highlight_classes(edge), *["carried"] * edge.carried]


def _get_highlight_classes(item: OperatorGroup | GroupEdge) -> list[str]:
    return ["critical"] * item.critical + ["recurrence"] * item.recurrence
