"""Sets each loop's initiation interval (II): the maximum over recurrences, channels and pragmas.

A recurrence with a latency of L cycles and a distance of d iterations requires an II of L / d; for
d = 1, the feedback register makes that L + 1. A cycle through an inner loop has no fixed latency.
It creates a serial region, which executes one outer iteration at a time.
"""

from collections import Counter
from collections.abc import Sequence
from math import ceil, floor, inf

from device_models.board import Board
from estimator.hardware import compiler_versions
from estimator.hardware.aliasing import DependenceAnalysis
from estimator.hardware.blocks import find_coalescing_root
from estimator.hardware.model import Initiation, InitiationKind, KernelHardware, LoopPipeline
from estimator.hardware.recurrences import causes
from estimator.hardware.recurrences.blockers import (
    find_global_load_in_exit_condition,
    find_pipelining_blocker,
)
from estimator.hardware.recurrences.body import LoopBody
from estimator.hardware.recurrences.cycles import (
    DependenceEdge,
    DependenceGraph,
    compute_cycle_ratio,
    find_max_ratio_cycle,
)
from estimator.hardware.recurrences.delays import RecurrenceLatencies
from estimator.hardware.recurrences.graph import build_dependence_graph
from estimator.hardware.scheduling_target import get_target_mhz
from estimator.inputs.design import Flags
from frontend.graph.nodes import Loop
from frontend.graph.operators import CHANNEL_CALLS

_UNCONSTRAINED = Initiation(1)
_EPSILON = 1e-6
_MAX_PACKED_INTERVAL = 2  # that of a read and a write of an unregistered RAM


def assign_initiation_intervals(
    kernel: KernelHardware, board: Board, flags: Flags, aoc_version: float
) -> None:
    """Set `initiation` on each loop of `kernel`, a scheduled single-work-item kernel."""
    if not kernel.loops:
        return
    latencies = RecurrenceLatencies(kernel, board)
    dependences = DependenceAnalysis()
    has_target = flags.fmax_mhz or get_target_mhz(kernel.kernel, flags)
    nests: dict[Loop, list[LoopPipeline]] = {}
    for pipeline in kernel.loops:
        nests.setdefault(find_coalescing_root(pipeline.loop), []).append(pipeline)
    for nest in nests.values():
        members = {pipeline.loop for pipeline in nest}
        max_logic_cycles = board.get_constant("recurrence_logic_cycles") * kernel.target_ratio
        if has_target and not nest[0].loop.source.find_pragma("ii"):
            max_logic_cycles = 0  # aoc increases the II instead of missing the target
        bodies = (LoopBody(pipeline, kernel, dependences) for pipeline in nest)
        limits = [
            _compute_initiation(body, members, latencies, max_logic_cycles) for body in bodies
        ]
        if flags.fp_relaxed:
            limits = [
                _add_reassociation_note(limit, pipeline.loop, aoc_version)
                for limit, pipeline in zip(limits, nest, strict=True)
            ]
        nest_initiation = _combine_limits(limits)
        for pipeline in nest:
            pipeline.initiation = _apply_ii_pragma(nest_initiation, nest[0].loop)
    for parent in kernel.loops:
        for inner in parent.stages:
            if isinstance(inner, LoopPipeline) and inner.initiation:
                count = _count_interleaved_invocations(inner, parent)
                inner.initiation = inner.initiation._replace(interleaved_count=count)


def _combine_limits(limits: list[Initiation]) -> Initiation:
    """Return the first of `limits` with the largest II, marked serial if any of them is."""
    slowest = max(limits, key=lambda limit: (limit.interval or inf, limit.logic_cycles))
    serial = next((limit for limit in limits if limit.serial), None)
    if not serial or slowest.serial or slowest.interval is None:
        return slowest
    if slowest.kind is InitiationKind.UNCONSTRAINED:
        return serial._replace(logic_cycles=slowest.logic_cycles)
    return slowest._replace(cause=f"{slowest.cause} {serial.cause}", serial=True)


def _compute_initiation(
    body: LoopBody, nest: set[Loop], latencies: RecurrenceLatencies, max_logic_cycles: float
) -> Initiation:
    uncoalesced_loops = [inner for inner in body.inner_loops if inner not in nest]
    if blocker := find_pipelining_blocker(body, uncoalesced_loops, body.kernel.aoc_version):
        return Initiation(None, InitiationKind.NOT_PIPELINED, blocker)
    graph = build_dependence_graph(body, latencies, _get_speculated_iterations(body))
    limits = [
        _compute_channel_limit(body),
        _compute_concurrency_limit(body, bool(uncoalesced_loops)),
    ]
    if uncoalesced_loops and graph:
        inner_loops = set(uncoalesced_loops)
        limits.append(_find_serial_region(graph, inner_loops))
        graph = {node: edges for node, edges in graph.items() if node.scope not in inner_loops}
    recurrence = _compute_recurrence_limit(graph, max_logic_cycles)
    lsus = [body.kernel.lsu_by_access.get(step.node) for step in recurrence.cycle]
    memories = [
        body.kernel.memory_by_buffer[lsu.first_access.buffers[0]]
        for lsu in lsus
        if lsu and lsu in latencies.unregistered_lsus
    ]
    recurrence = recurrence._replace(unregistered_memories=tuple(dict.fromkeys(memories)))
    return _combine_limits([recurrence, *limits])


def _get_speculated_iterations(body: LoopBody) -> int | None:
    if find_global_load_in_exit_condition(body):
        return 0
    pragma = body.loop.source.find_pragma("speculated_iterations")
    return pragma.value if pragma else None


def _compute_recurrence_limit(graph: DependenceGraph, max_logic_cycles: float) -> Initiation:
    """Return the II that the cycles of `graph` require.

    If removing the registers from at most `max_logic_cycles` of logic gives an II of 1 or 2, aoc
    does so and accepts a lower fmax. On a cycle through memory it does so at any II.
    """
    cycle = find_max_ratio_cycle(graph)
    interval, logic_cycles = _compute_interval(cycle), 0.0
    if interval <= 1:
        return _UNCONSTRAINED._replace(logic_cycles=compute_cycle_ratio(cycle) if cycle else 0)
    has_store = any(edge.source.op == "store" for edge in cycle)
    if has_store or interval <= max_logic_cycles + _MAX_PACKED_INTERVAL:
        packed_cycle = find_max_ratio_cycle({n: _remove_logic(edges) for n, edges in graph.items()})
        packed_interval = max(1, _compute_interval(packed_cycle))
        removed_cycles = compute_cycle_ratio(cycle) - compute_cycle_ratio(packed_cycle)
        is_short = has_store or packed_interval <= _MAX_PACKED_INTERVAL
        if is_short and removed_cycles <= max_logic_cycles + _EPSILON:
            interval, logic_cycles = packed_interval, removed_cycles / packed_interval
            if interval > max(1, _compute_interval(_remove_logic(cycle))):
                cycle = packed_cycle
    variable = causes.get_recurrence_variable(cycle)
    if interval == 1:
        return _UNCONSTRAINED._replace(variable=variable, logic_cycles=logic_cycles)
    return Initiation(
        interval,
        causes.classify_dependence(cycle),
        causes.describe_cycle(cycle),
        variable,
        causes.list_cycle_steps(cycle),
        logic_cycles=logic_cycles,
    )


def _remove_logic(edges: Sequence[DependenceEdge]) -> list[DependenceEdge]:
    return [edge._replace(latency_cycles=edge.latency_cycles - edge.logic_cycles) for edge in edges]


def _compute_interval(cycle: list[DependenceEdge]) -> int:
    latency_cycles = floor(sum(edge.latency_cycles for edge in cycle) + _EPSILON)
    distance = sum(edge.distance for edge in cycle)
    return ceil(latency_cycles / distance) if distance > 1 else latency_cycles + 1


def _count_interleaved_invocations(pipeline: LoopPipeline, parent: LoopPipeline) -> int:
    """Return how many iterations of `parent` can be in the inner loop `pipeline` at once. Each uses
    one of the cycles of its II."""
    outer, inner = parent.initiation, pipeline.initiation
    if not (outer and inner and outer.interval and inner.interval) or outer.serial:
        return 1
    if find_coalescing_root(pipeline.loop) is not pipeline.loop:
        return 1
    pragma = pipeline.loop.source.find_pragma("max_interleaving")
    return min(inner.interval, (pragma.value if pragma else None) or inner.interval)


def _find_serial_region(graph: DependenceGraph, inner_loops: set[Loop]) -> Initiation:
    """Return a serial `Initiation` if a cycle of `graph` passes through `inner_loops`.

    Only edges from inner loops get a latency, so the maximum-ratio cycle contains one if any does.
    """
    cycle = find_max_ratio_cycle(
        {
            node: [
                DependenceEdge(e.source, e.source.scope in inner_loops, e.distance) for e in edges
            ]
            for node, edges in graph.items()
        }
    )
    loops = [edge.source.scope for edge in cycle if edge.latency_cycles]
    lines = sorted({loop.location.line for loop in loops if loop})
    if not lines:
        return _UNCONSTRAINED
    region = f"loop on line {lines[0]}"
    if len(lines) > 1:
        region = f"loops on lines {', '.join(map(str, lines))}"
    dependence = causes.describe_dependence(cycle)
    cause = f"{dependence}: iterations execute serially across the inner {region}."
    kind, variable = causes.classify_dependence(cycle), causes.get_recurrence_variable(cycle)
    return Initiation(1, kind, cause, variable, serial=True)


def _compute_channel_limit(body: LoopBody) -> Initiation:
    """Return the II that channel calls require. A channel transfers one value per cycle."""
    call_counts = Counter(
        (node.detail.channel.name, node.op, node.operands[1])
        for node in body.loop.body
        if node.op in CHANNEL_CALLS
    )
    for (name, _, _), count in call_counts.most_common(1):
        if count > 1:
            cause = f"{count} calls per iteration access channel `{name}`."
            return Initiation(count, InitiationKind.CHANNEL, cause, name)
    return _UNCONSTRAINED


def _compute_concurrency_limit(body: LoopBody, has_inner_loops: bool) -> Initiation:
    pragma = body.loop.source.find_pragma("max_concurrency")
    if not pragma or not pragma.value:
        return _UNCONSTRAINED
    kind = InitiationKind.MAX_CONCURRENCY_PRAGMA
    cause = f"`#pragma max_concurrency {pragma.value}` limits the iterations in flight."
    if has_inner_loops:
        return Initiation(1, kind, cause, serial=True) if pragma.value == 1 else _UNCONSTRAINED
    interval = ceil(body.pipeline.latency_cycles / pragma.value)
    return Initiation(interval, kind, cause) if interval > 1 else _UNCONSTRAINED


def _add_reassociation_note(initiation: Initiation, loop: Loop, aoc_version: float) -> Initiation:
    """Return `initiation`, with a note in its cause if `--fp-relaxed` cannot reassociate the
    additions of a partially unrolled floating-point sum."""
    nodes = [node for node, _ in initiation.cycle]
    add_counts = Counter(n.location for n in nodes if n.op in ("add", "sub") and n.type.is_float)
    if (
        aoc_version < compiler_versions.RELAXES_ACCUMULATORS
        or max(add_counts.values(), default=0) < 2
    ):
        return initiation
    if not any(c.next.op == "select" and c.next.location == loop.location for c in loop.carried):
        return initiation
    reason = (
        "The loop may exit between its unrolled iterations, "
        "so `--fp-relaxed` cannot reassociate their additions."
    )
    return initiation._replace(cause=f"{initiation.cause} {reason}")


def _apply_ii_pragma(initiation: Initiation, loop: Loop) -> Initiation:
    pragma = loop.source.find_pragma("ii")
    requested_ii = pragma.value if pragma else None
    if not requested_ii or requested_ii == initiation.interval:
        return initiation
    if initiation.interval is None or initiation.interval > requested_ii:
        cause = f"`#pragma ii {requested_ii}` cannot be met, so aoc would fail. {initiation.cause}"
        return initiation._replace(cause=cause, unmet_pragma_ii=requested_ii)
    cause = f"The II is set by `#pragma ii {requested_ii}`."
    return _combine_limits([Initiation(requested_ii, InitiationKind.II_PRAGMA, cause), initiation])
