"""Lookup tables shared by the rules, built once per kernel so that no rule traverses the graph."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from math import ceil, inf, prod
from operator import add
from typing import NamedTuple, TypeVar

from device_models.board import Resources
from estimator.area.fitter import sum_component_costs
from estimator.area.intervals import TIGHT_UTILIZATION
from estimator.formatting import format_count, format_resources
from estimator.hardware.channels import Fifo
from estimator.hardware.lsu_selection import get_lsu_component_name
from estimator.hardware.model import KernelHardware, Lsu, OnChipMemory
from estimator.inputs.design import WhatIf
from estimator.results import AccessEstimate, Bottleneck, Estimate, KernelEstimate
from estimator.rules.impact import Impact, TimeAttribution
from frontend.diagnostics import Location
from frontend.graph.nodes import Access, Buffer, Carried, Loop, Node
from frontend.graph.operators import OPERATORS
from frontend.graph.program import Kernel
from frontend.graph.traversal import list_effects, list_enclosing_loops

_MAX_UNROLLED_COPIES = 256
_MAX_UNROLLED_NODES = 8_000  # keeps the estimate of a proposed unroll factor short

_Item = TypeVar("_Item", Node, Lsu)


class KernelIndex:
    def __init__(
        self, design: Estimate, hardware: KernelHardware, estimate: KernelEstimate
    ) -> None:
        self.name = estimate.name
        self.design = design
        self.hardware = hardware
        self.estimate = estimate
        self.board = design.hardware.board
        self.flags = design.hardware.flags
        self.launches = [
            launch
            for workload in design.workloads
            for launch in workload.launches
            if launch.kernel == self.name
        ]
        self.given_launches = [
            launch
            for workload in design.design.workloads
            for launch in workload.launches
            if launch.kernel == self.name
        ]
        self.what_if = design.design.what_if.get(self.name, WhatIf())
        self._longest_launch = max(
            self.launches, key=lambda launch: launch.time_ms * launch.repeats, default=None
        )
        self.time = TimeAttribution(hardware, (self._longest_launch or estimate.throughput).profile)
        self.off_chip_lsus = [lsu for lsu in hardware.lsus if lsu.kind != "on-chip"]
        self.off_chip_lsus_by_location: dict[Location, list[Lsu]] = {}
        for lsu in self.off_chip_lsus:
            self.off_chip_lsus_by_location.setdefault(lsu.first_access.location, []).append(lsu)
        self.leaf_loops = {  # loops that contain no loop or barrier
            pipeline.loop
            for pipeline in hardware.loops
            if not any(effect.op in ("loop", "barrier") for effect in pipeline.loop.body)
        }
        self.float_nodes: list[Node] = []  # operators with a float result or first operand
        self._nodes_by_op: dict[str, list[Node]] = defaultdict(list)
        for node in hardware.components:
            self._nodes_by_op[node.op].append(node)
            if node.type.is_float or node.operands[0].type.is_float:
                self.float_nodes.append(node)
        self._trip_counts = {
            unrolling.source.location: unrolling.trip_count
            for unrolling in hardware.kernel.unroll_results
        }

    @cached_property
    def source(self) -> Kernel:
        """The kernel before optimisation."""
        return next(k for k in self.design.hardware.program.kernels if k.name == self.name)

    @cached_property
    def written_buffers(self) -> set[Buffer]:
        writes = (lsu.first_access for lsu in self.hardware.lsus if lsu.first_access.op != "load")
        return {buffer for write in writes for buffer in write.buffers}

    def get_operators(self, *ops: str) -> list[Node]:
        """Return the nodes with an opcode in `ops` that remain after folding and need hardware."""
        return [node for op in ops for node in self._nodes_by_op.get(op, ())]

    def get_pointer_buffers(self, space: str) -> list[Buffer]:
        buffers = (parameter.buffer for parameter in self.hardware.kernel.parameters)
        return [buffer for buffer in buffers if buffer and buffer.space == space]

    def get_accesses(self) -> Sequence[AccessEstimate]:
        """Return the access estimates of the longest launch, or the kernel's if there is none."""
        return (self._longest_launch or self.estimate).accesses

    def find_bottleneck(self, kind: str) -> Bottleneck | None:
        """Return the first launch bottleneck of type `kind`, or None.

        If there is no launch, the steady-state bottleneck is checked instead.
        """
        bottlenecks = [launch.bottleneck for launch in self.launches]
        bottlenecks = bottlenecks or [self.estimate.throughput.bottleneck]
        return next((bottleneck for bottleneck in bottlenecks if bottleneck.kind == kind), None)

    def get_trip_count(self, loop: Loop) -> int | None:
        """Return the trip count of `loop` after unrolling, or None if it is not constant.

        For a loop with an early exit, this is the maximum trip count.
        """
        trip_count = self._trip_counts.get(loop.location)
        return None if trip_count is None else ceil(trip_count / loop.unroll)

    def get_attribute_location(self, name: str) -> Location:
        """Return the location of attribute `name`, or of the kernel if a what-if option set it."""
        attribute = self.hardware.kernel.attributes.get(name)
        return attribute.span.start if attribute else self.estimate.location

    def get_line_area(self, location: Location) -> Resources:
        areas = (line.area for line in self.estimate.lines if line[:2] == location[:2])
        return Resources(*next(areas, Resources()))

    def count_instances(self, node: Node) -> int:
        hardware = self.hardware
        return hardware.compute_units * (hardware.simd if node in hardware.per_lane_nodes else 1)

    def get_ram_blocks(self, memory: OnChipMemory) -> int:
        """Return the RAM blocks of `memory` after fitting, summed over all compute units."""
        return self.estimate.memories[self.hardware.memories.index(memory)].ram_blocks

    def compute_area(self, nodes: Iterable[Node]) -> Resources:
        """Return the area of `nodes`, summed over all SIMD lanes and compute units."""
        component_counts: dict[str, float] = defaultdict(float)
        for node in nodes:
            component, count = self.hardware.components[node]
            component_counts[component] += count * self.count_instances(node)
        return sum_component_costs(component_counts, self.board)

    def compute_component_area(self, component_counts: Mapping[str, float]) -> Resources:
        """Return the area of `component_counts`, summed over all compute units."""
        compute_units = self.hardware.compute_units
        return sum_component_costs(
            {component: count * compute_units for component, count in component_counts.items()},
            self.board,
        )

    def get_latency_cycles(self, node: Node) -> float:
        return self.board.parts[self.hardware.components[node][0]].latency_cycles

    def format_cost(self, nodes: Sequence[Node], noun: str) -> str:
        """Return a sentence with the area, instance count and maximum latency of `nodes`."""
        instances = format_count(sum(map(self.count_instances, nodes)), noun)
        latency = format_count(max(map(self.get_latency_cycles, nodes)), "cycle")
        return f"{format_resources(self.compute_area(nodes))} for {instances}; latency {latency}."

    def weigh_operators(self, nodes: Sequence[Node]) -> Impact:
        return Impact(self.compute_area(nodes), self.time.weigh_latency(nodes))

    def list_loop_nodes(self, loop: Loop) -> list[Node]:
        return [node for node in self.hardware.divergence if loop in list_enclosing_loops(node)]

    def count_affordable_copies(self, nodes: Sequence[Node], lsus: Iterable[Lsu] = ()) -> float:
        """Return a bound on how many copies of `nodes` and `lsus` the chip has room for."""
        operator_area = self.compute_area(n for n in nodes if n in self.hardware.components)
        lsu_area = self.compute_component_area(Counter(map(get_lsu_component_name, lsus)))
        max_count = _MAX_UNROLLED_NODES / max(1, len(nodes))
        for amount, used, capacity in zip(
            map(add, operator_area, lsu_area), self.design.area, self.design.capacity, strict=True
        ):
            free = TIGHT_UTILIZATION * capacity - used
            max_count = min(max_count, 1 + max(0, free) / max(amount, 1e-6))
        return max_count

    def can_unroll_fully(self, loops: Sequence[Loop]) -> bool:
        """Return whether the chip may have room for all of `loops` fully unrolled."""
        return all(
            prod(
                self.get_trip_count(each) or inf
                for each in (loop, *list_enclosing_loops(loop))
                if each in loops
            )
            <= min(_MAX_UNROLLED_COPIES, self.count_affordable_copies(self.list_loop_nodes(loop)))
            and not has_unrepeatable_effect(loop)
            for loop in loops
        )

    def can_make_shift_register(self, loops: Sequence[Loop]) -> bool:
        """Return whether all the `loops` that index a shift register can be fully unrolled."""
        return self.can_unroll_fully([loop for loop in loops if not self._only_moves_data(loop)])

    def _only_moves_data(self, loop: Loop) -> bool:
        """Return whether `loop` only copies or fills on-chip arrays, which unrolls to wires."""
        effects = [effect for effect in list_effects(loop.body) if effect.op != "loop"]
        return all(
            isinstance(effect, Access)
            and effect.space in ("private", "local")
            and (
                effect.op == "load"
                or effect.operands[2].op in ("load", "select")
                or effect.operands[2].scope is not effect.scope
            )
            for effect in effects
        ) and any(effect.op == "store" for effect in effects)

    def find_indexing_loops(self, memory: OnChipMemory) -> list[Loop] | None:
        """Return the loops whose full unrolling makes every index of `memory` constant, or None
        if an index would still vary."""
        loops: dict[Loop, None] = {}
        for variable in {v for lsu in memory.lsus for v in lsu.offset.iter_variables()}:
            for node in find_fanin_cone(variable):
                if node.op in ("iteration", "carried"):
                    if node.scope is None or self.get_trip_count(node.scope) is None:
                        return None
                    loops[node.scope] = None
                elif node.op != "constant" and (OPERATORS[node.op].effect or not node.operands):
                    return None
        return sorted(loops, key=lambda loop: loop.location)


class DepthAdvice(NamedTuple):
    """The smallest channel depths with which a simulation runs at full speed."""

    depths: Mapping[str, int]  # by channel name
    speedup: float | None  # None if the declared depths deadlock


class DesignIndex(NamedTuple):
    estimate: Estimate
    kernels: Mapping[str, KernelIndex]
    fifos: Sequence[Fifo]
    simulate_depths: Callable[[], DepthAdvice | None] = lambda: None  # only `lint` supplies it


def group_by_line(items: Iterable[_Item]) -> Iterable[list[_Item]]:
    """Group `items` by source line, which collects the copies made by unrolling and inlining."""
    lines: dict[tuple[str, int], list[_Item]] = defaultdict(list)
    for item in items:
        location = item.location if isinstance(item, Node) else item.first_access.location
        lines[location.file, location.line].append(item)
    return lines.values()


def is_innermost(loop: Loop) -> bool:
    return not any(effect.op == "loop" for effect in loop.body)


def has_unrepeatable_effect(loop: Loop) -> bool:
    """Return whether unrolling `loop` would copy a call site, or override one of its pragmas."""
    ops = ("channel_read", "channel_write", "barrier", "printf", "library")
    pragmas = (p for p in loop.source.pragmas if p.name != "unroll")
    return any(effect.op in ops for effect in list_effects(loop.body)) or any(
        pragma.name != "ivdep" or pragma.value for pragma in pragmas
    )


def find_fanin_cone(*roots: Node) -> set[Node]:
    """Return `roots` and their transitive operands, stopping at loads and other side effects."""
    visited, pending = {*roots}, [*roots]
    while pending:
        node = pending.pop()
        sources = () if OPERATORS[node.op].effect else node.operands
        if isinstance(node, Carried):
            sources = node.initial, node.next
        elif node.op == "result":
            sources = (node.detail,)
        pending += (source for source in sources if source not in visited)
        visited.update(sources)
    return visited
