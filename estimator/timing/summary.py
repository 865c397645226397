"""Summarizes a kernel's loops, accesses and steady-state throughput without a launch.

The kernel is analyzed on a large assumed launch. Metrics that depend on that launch are reported as
formulas, or omitted.
"""

from math import prod
from typing import NamedTuple

from estimator.hardware.model import Hardware, KernelHardware, LoopPipeline
from estimator.results import AccessEstimate, Assumption, AssumptionKind, LoopEstimate, Throughput
from estimator.timing.accesses import describe_accesses
from estimator.timing.bottlenecks import compute_limit_cycles, find_bottleneck
from estimator.timing.cycles.parameters import read_timing_parameters
from estimator.timing.cycles.pipeline import LaunchCycleModel
from estimator.timing.cycles.steps import compute_launch_cycles
from estimator.timing.execution.launch import LaunchSettings, format_ndrange_size
from estimator.timing.formulas import ENDLESS, format_kernel_cycles, format_trip_count
from estimator.timing.launch_analysis import LaunchAnalysis
from estimator.timing.profiles import build_launch_profile
from estimator.timing.workload_analysis import WorkloadAnalyzer
from frontend.analysis.divergence import ARGUMENT, DATA, GROUP, ITEM
from frontend.graph.nodes import Loop, LoopSource
from frontend.graph.program import UnrollResult

_LAUNCH_KINDS = ("global-size", "local-size", "argument")


class KernelSummary(NamedTuple):
    throughput: Throughput
    loops: tuple[LoopEstimate, ...]
    accesses: tuple[AccessEstimate, ...]
    assumptions: tuple[Assumption, ...]


def summarise_kernel(
    analyzer: WorkloadAnalyzer, kernel: KernelHardware, fmax_mhz: float
) -> KernelSummary:
    hardware, analysis = analyzer.hardware, analyzer.analyze_steady_state(kernel.kernel.name)
    trip_counts = {
        pipeline.loop: _describe_trip_count(pipeline.loop, analysis) for pipeline in kernel.loops
    }
    means: dict[Loop, str] = {}
    for pipeline in kernel.loops:
        means[pipeline.loop] = _describe_trip_count(pipeline.loop, analysis, means)
    throughput = _estimate_throughput(
        hardware, analysis, fmax_mhz, format_kernel_cycles(kernel, means)
    )
    accesses = describe_accesses(analysis, hardware.board.memory.word_bytes, symbolic=True)
    assumptions = _merge_assumptions(analysis.settings)
    return KernelSummary(throughput, _describe_loops(kernel, trip_counts), accesses, assumptions)


def _merge_assumptions(settings: LaunchSettings) -> tuple[Assumption, ...]:
    """Return the assumptions of `settings`, merging those of the launch and those of branches."""
    kernel, global_size, local_size = settings.kernel, settings.global_size, settings.local_size
    clauses, options = [], []
    if kernel.kind == "ndrange" and prod(global_size) > 1:
        clauses += [
            f"global size {format_ndrange_size(global_size)}",
            f"local size {format_ndrange_size(local_size)}",
        ]
        options.append("--global-size X,Y,Z")
    if settings.assumed_arguments:
        clauses += [f"`{name}` = {value}" for name, value in settings.assumed_arguments.items()]
        options.append("--arg NAME=VALUE")
    message = f"with no launch, the estimate of {kernel.kernel.name} assumes {', '.join(clauses)}"
    kind: AssumptionKind = "global-size" if prod(global_size) > 1 else "argument"
    launch_assumptions = [Assumption(message, " and ".join(options), None, kind)] if clauses else []
    others = [entry for entry in settings.assumptions if entry.kind not in _LAUNCH_KINDS]
    branch_assumptions = [entry for entry in others if entry.kind == "branch-rate"]
    if len(branch_assumptions) > 1:
        lines = sorted({entry.location.line for entry in branch_assumptions if entry.location})
        message = (
            f"the `if`s of {kernel.kernel.name} on lines {', '.join(map(str, lines))} "
            "depend on run-time values, and each is taken with probability 0.5"
        )
        others = [entry for entry in others if entry not in branch_assumptions]
        others.append(
            Assumption(message, "--rate LINE=P", branch_assumptions[0].location, "branch-rate")
        )
    return (*launch_assumptions, *others)


def _estimate_throughput(
    hardware: Hardware, analysis: LaunchAnalysis, fmax_mhz: float, formula: str
) -> Throughput:
    demand, cycles_per_second = analysis.demand, fmax_mhz * 1e6
    parameters = read_timing_parameters(hardware.board, fmax_mhz, demand.global_lsu_count)
    model = LaunchCycleModel(demand, parameters._replace(launch_overhead_cycles=0))
    items_per_second = demand.work_items / compute_launch_cycles(model) * cycles_per_second
    on_chip_cycles = compute_launch_cycles(model, "global-memory")
    word_bytes = hardware.board.memory.word_bytes
    required_bytes = sum(  # neither cache hits nor the unused bytes of a word
        min(one.useful_bytes, one.counts.words * word_bytes) for one in analysis.traffic.values()
    )
    settings = analysis.settings
    is_constant_rate = all(
        _has_constant_trip_count(pipeline.loop, settings) for pipeline in settings.kernel.loops
    )
    return Throughput(
        items_per_second if is_constant_rate else None,
        required_bytes / on_chip_cycles * cycles_per_second / 1e9,
        formula,
        find_bottleneck(model, compute_limit_cycles(model)),
        build_launch_profile(analysis, model),
    )


def _describe_trip_count(
    loop: Loop, analysis: LaunchAnalysis, means: dict[Loop, str] | None = None
) -> str:
    """Return the trip count of one entry of `loop`, as text.

    If `means` has the mean trip counts of the enclosing loops, return the mean over all entries.
    """
    settings, count = analysis.settings, analysis.counts.loops[loop]
    mean = _format_mean(count.iteration_count / count.entry_count) if count.entry_count else None
    if mean and settings.get_trip_count(loop) is not None:
        return mean
    if loop in analysis.counts.trip_counts.infinite_loops:
        return ENDLESS
    formula = format_trip_count(loop, settings.kernel, means)
    if not mean or not _has_constant_trip_count(loop, settings):
        return formula or f"trips@{loop.location.line}"
    return formula if formula and means is None else mean


def _format_mean(mean: float) -> str:
    """Return `mean` to the precision of a sample, or in full if it is large."""
    return f"{mean:.4g}" if mean < 1000 else f"{round(mean):.6g}"


def _has_constant_trip_count(loop: Loop, settings: LaunchSettings) -> bool:
    """Return whether the mean trip count of `loop` is the same in every launch."""
    kernel = settings.kernel
    if settings.get_trip_count(loop) is not None:
        return True
    launch_dependent = ARGUMENT | DATA | GROUP | (0 if kernel.work_group_size else ITEM)
    is_assumed = any(assumption.location == loop.location for assumption in settings.assumptions)
    if is_assumed or kernel.divergence[loop.repeat] & launch_dependent:
        return False
    return loop.scope is None or _has_constant_trip_count(loop.scope, settings)


def _describe_loops(
    kernel: KernelHardware, trip_counts: dict[Loop, str]
) -> tuple[LoopEstimate, ...]:
    pipelines: dict[LoopSource, LoopPipeline] = {}
    for pipeline in kernel.loops:
        for source in pipeline.loop.sources:
            pipelines.setdefault(source, pipeline)
    parents = {unrolling.source: unrolling.parent for unrolling in kernel.kernel.unroll_results}
    return tuple(
        _describe_loop(
            unrolling,
            pipelines.get(unrolling.source),
            _compute_nesting_depth(unrolling, parents),
            trip_counts,
        )
        for unrolling in kernel.kernel.unroll_results
    )


def _compute_nesting_depth(
    unrolling: UnrollResult, parents: dict[LoopSource, LoopSource | None]
) -> int:
    nesting, parent = 0, unrolling.parent
    while parent is not None and nesting < len(parents):
        nesting, parent = nesting + 1, parents.get(parent)
    return nesting


def _describe_loop(
    unrolling: UnrollResult,
    pipeline: LoopPipeline | None,
    nesting: int,
    trip_counts: dict[Loop, str],
) -> LoopEstimate:
    initiation = pipeline.initiation if pipeline else None
    cause = initiation.cause if initiation else ""
    if initiation and initiation.interleaved_count > 1:
        cause += f" Up to {initiation.interleaved_count} outer iterations are interleaved."
    if pipeline and unrolling.source in pipeline.loop.fused_sources[1:]:
        cause = f"Fused with the loop on line {pipeline.loop.location.line}. {cause}".rstrip()
    return LoopEstimate(
        location=unrolling.source.location,
        nesting=nesting,
        unrolling=unrolling.outcome,
        unroll=unrolling.factor,
        pipelined=bool(initiation and initiation.interval),
        ii=initiation.interval if initiation else None,
        latency_cycles=pipeline.latency_cycles if pipeline else 0,
        trips=trip_counts[pipeline.loop] if pipeline else "1",
        serial=bool(initiation and initiation.serial),
        cause=cause,
        cycle=tuple(
            (step.node.op, step.node.location, step.latency_cycles)
            for step in (initiation.cycle if initiation else ())
        ),
    )
