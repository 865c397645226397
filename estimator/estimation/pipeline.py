"""The estimation pipeline, from a Design to its Estimate.

Every command calls `estimate_metrics`. Those that report on a design then call `build_estimate`.
"""

from collections.abc import Mapping
from typing import NamedTuple

from frozendict import frozendict

from device_models.board import Board, Chip, Resources
from estimator.area.breakdown import round_area, sum_areas
from estimator.area.fitter import FittedArea, estimate_fitted_area
from estimator.area.fmax import (
    describe_critical_path,
    estimate_fmax_mhz,
)
from estimator.area.intervals import (
    classify_fit,
    compute_prediction_intervals,
    find_rare_component_costs,
)
from estimator.estimation.attribution import KernelAreas, attribute_area
from estimator.estimation.cache import CompilationCache
from estimator.estimation.compilation import Compilation
from estimator.estimation.demands import DemandCache, DemandSummary
from estimator.estimation.diagnostics import (
    describe_memory,
    find_undefined_library_calls,
    list_hardware_assumptions,
    list_hardware_warnings,
    list_launch_warnings,
    list_memory_assumptions,
    list_rare_component_assumptions,
    list_version_warnings,
)
from estimator.estimation.netlist import Netlist, build_netlist
from estimator.hardware.channels import Fifo
from estimator.hardware.model import KernelHardware
from estimator.immutable import deep_freeze
from estimator.inputs.design import Design, Workload
from estimator.results import Area, Assumption, ChannelEstimate, Estimate, KernelEstimate
from estimator.rules.catalogue import collect_fpga_findings
from estimator.timing.cycles.steps import compute_workload_time_ms
from estimator.timing.demand import WorkloadDemand
from estimator.timing.estimate import estimate_workload
from estimator.timing.summary import KernelSummary, summarise_kernel
from estimator.timing.workload_analysis import WorkloadAnalyzer
from frontend.recursion_limit import raise_recursion_limit


class Metrics(NamedTuple):
    """The numbers of a design, without their explanations.

    Run times are computed on request, because a sweep rejects many designs for their hardware.
    """

    design: Design
    netlist: Netlist
    area: Area
    fitted: FittedArea
    fmax_mhz: float
    uncapped_fmax_mhz: float  # ignoring `--fmax`
    demands: DemandCache

    def get_demand_summary(self, workload: Workload) -> DemandSummary:
        return self.demands.get_summary(self.design, self.netlist.hardware, workload)

    def compute_time_ms(self, demand: WorkloadDemand) -> float:
        return compute_workload_time_ms(demand, self.fmax_mhz, self.netlist.hardware.board)


@raise_recursion_limit()
def estimate_metrics(
    design: Design, cache: CompilationCache, board: Board | None = None
) -> Metrics:
    """Return the metrics of `design`, on `board` if given and otherwise on `design.board`."""
    return compute_metrics(design, cache.compile_design(design, board))


@raise_recursion_limit()
def compute_metrics(design: Design, compilation: Compilation) -> Metrics:
    netlist = build_netlist(design, compilation)
    hardware, board = netlist.hardware, netlist.hardware.board
    fitted = estimate_fitted_area(netlist.component_counts, board)
    uncapped_mhz = float(round(estimate_fmax_mhz(netlist.path_features, fitted.area, board), 1))
    fmax_mhz = min(uncapped_mhz, hardware.flags.fmax_mhz or uncapped_mhz)
    area = round_area(fitted, board)
    return Metrics(design, netlist, area, fitted, fmax_mhz, uncapped_mhz, compilation.demands)


@raise_recursion_limit()
def estimate_design(
    design: Design, cache: CompilationCache, board: Board | None = None, findings: bool = True
) -> Estimate:
    """Return the estimate of `design`, on `board` if given and otherwise on `design.board`.

    If `findings` is false, the lint rules are skipped.
    """
    return build_estimate(estimate_metrics(design, cache, board), findings)


@raise_recursion_limit()
def build_estimate(metrics: Metrics, findings: bool = True) -> Estimate:
    """Return `metrics` with their intervals, bottlenecks, assumptions, warnings and findings."""
    design, netlist = metrics.design, metrics.netlist
    hardware, area, fmax_mhz = netlist.hardware, metrics.area, metrics.fmax_mhz
    shared_areas, kernel_areas = attribute_area(netlist, metrics.fitted)

    assumptions: list[Assumption] = []
    analyzer, workloads = WorkloadAnalyzer(hardware), []
    for workload in design.workloads:
        workloads.append(estimate_workload(analyzer, workload, fmax_mhz))
        assumptions += workloads[-1].assumptions
    kernels, warnings, has_unknown_costs = [], list(hardware.program.warnings), False
    launched_kernels = {launch.kernel for workload in workloads for launch in workload.launches}
    for kernel, areas in zip(hardware.kernels, kernel_areas, strict=True):
        summary = summarise_kernel(analyzer, kernel, fmax_mhz)
        kernels.append(_build_kernel_estimate(kernel, areas, summary, hardware.board.chip))
        undefined_calls = find_undefined_library_calls(kernel, design)
        has_unknown_costs = has_unknown_costs or bool(undefined_calls)
        assumptions += list_hardware_assumptions(kernel, undefined_calls)
        if kernel.kernel.name not in launched_kernels:
            assumptions += summary.assumptions
        warnings += list_hardware_warnings(kernel)
    warnings += list_version_warnings(hardware, design)
    warnings += (
        warning for workload in workloads for warning in list_launch_warnings(hardware, workload)
    )

    rare_costs = find_rare_component_costs(netlist.component_counts, hardware.board)
    assumptions += list_memory_assumptions(hardware)
    assumptions += list_rare_component_assumptions(rare_costs, area)
    intervals = _compute_intervals(metrics, rare_costs)

    result = Estimate(
        id=design.id,
        board=hardware.board.name,
        fit=classify_fit(area, intervals, hardware.board, has_unknown_costs),
        area=area,
        capacity=Area(*map(round, hardware.board.chip.capacity)),
        shared_area=frozendict(shared_areas),
        fmax_mhz=fmax_mhz,
        clock_limit=_describe_fmax_limit(metrics),
        ranges=frozendict(intervals),
        kernels=tuple(kernels),
        channels=tuple(map(_build_channel_estimate, netlist.fifos)),
        workloads=deep_freeze(tuple(workloads)),
        assumptions=tuple(dict.fromkeys(assumptions)),
        warnings=tuple(dict.fromkeys(warnings)),
        hardware=hardware,
        design=deep_freeze(design),
        spilled_dsps=max(0, round(metrics.fitted.required.dsps) - area.dsps),
    )
    return (
        result._replace(findings=collect_fpga_findings(result, netlist.fifos))
        if findings
        else result
    )


def _compute_intervals(
    metrics: Metrics, rare_costs: Mapping[str, Resources]
) -> dict[str, tuple[float, float]]:
    hardware = metrics.netlist.hardware
    intervals = compute_prediction_intervals(
        metrics.area, metrics.uncapped_fmax_mhz, hardware.board, rare_costs
    )
    if cap_mhz := hardware.flags.fmax_mhz:
        low, high = intervals["fmax_mhz"]
        intervals["fmax_mhz"] = min(low, cap_mhz), min(high, cap_mhz)
    return intervals


def _describe_fmax_limit(metrics: Metrics) -> str:
    if metrics.fmax_mhz < metrics.uncapped_fmax_mhz:
        return f"Capped by --fmax; the uncapped fmax is {metrics.uncapped_fmax_mhz:.0f} MHz."
    netlist, area = metrics.netlist, metrics.fitted.area
    board, kernels = netlist.hardware.board, netlist.hardware.kernels
    return describe_critical_path(netlist.path_features, area, board, kernels)


def _build_kernel_estimate(
    kernel: KernelHardware, areas: KernelAreas, summary: KernelSummary, chip: Chip
) -> KernelEstimate:
    return KernelEstimate(
        name=kernel.kernel.name,
        location=kernel.kernel.location,
        kind=kernel.kind,
        simd=kernel.simd,
        compute_units=kernel.compute_units,
        work_group_size=kernel.work_group_size,
        depth_cycles=kernel.depth_cycles,
        area=sum_areas([line.area for line in areas.lines]),
        lines=areas.lines,
        throughput=summary.throughput,
        loops=summary.loops,
        accesses=summary.accesses,
        memories=tuple(
            describe_memory(memory, ram_blocks, kernel, chip)
            for memory, ram_blocks in zip(kernel.memories, areas.memory_ram_blocks, strict=True)
        ),
        components=areas.components,
    )


def _build_channel_estimate(fifo: Fifo) -> ChannelEstimate:
    channel = fifo.channel
    return ChannelEstimate(
        name=fifo.name,
        location=channel.location,
        width_bits=channel.width_bits,
        depth=channel.depth,
        io=channel.io,
        writers=fifo.writers,
        readers=fifo.readers,
    )
