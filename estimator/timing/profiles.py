"""Summarises where the cycles of a launch go, for the rules that weigh a construct's cost."""

from frozendict import frozendict

from estimator.hardware.model import Hardware, KernelHardware
from estimator.inputs.design import Launch
from estimator.results import LaunchProfile
from estimator.timing.bottlenecks import compute_limit_cycles
from estimator.timing.cycles.parameters import read_timing_parameters
from estimator.timing.cycles.pipeline import LaunchCycleModel
from estimator.timing.cycles.steps import compute_launch_cycles
from estimator.timing.launch_analysis import LaunchAnalysis
from estimator.timing.workload_analysis import WorkloadAnalyzer


def profile_launch(
    hardware: Hardware, kernel: KernelHardware, launch: Launch, fmax_mhz: float
) -> LaunchProfile:
    """Return the profile of `launch` of `kernel` alone, as if its channels never stalled.

    It is as detailed as that of an assumed launch, and needs no NumPy.
    """
    analysis = WorkloadAnalyzer(hardware).analyze_quickly(
        launch._replace(kernel=kernel.kernel.name)
    )
    demand = analysis.demand
    parameters = read_timing_parameters(hardware.board, fmax_mhz, demand.global_lsu_count)
    return build_launch_profile(analysis, LaunchCycleModel(demand, parameters))


def build_launch_profile(analysis: LaunchAnalysis, model: LaunchCycleModel) -> LaunchProfile:
    settings, word_bytes = analysis.settings, model.parameters.board.memory.word_bytes
    limit_cycles = compute_limit_cycles(model)
    limit_cycles.pop("launch", None)
    return LaunchProfile(
        launch=settings.launch._replace(
            global_size=settings.global_size,
            args=frozendict({**settings.assumed_arguments, **settings.launch.args}),
        ),
        local_size=settings.local_size,
        cycles=compute_launch_cycles(model, "launch"),
        limit_cycles=frozendict(limit_cycles),
        cycles_without=frozendict(
            (kind, compute_launch_cycles(model, "launch", kind))
            for kind in ("latency", "local-memory", "global-memory")
        ),
        execution_counts=frozendict(
            (block, count.execution_count) for block, count in analysis.counts.blocks.items()
        ),
        dram_bytes=frozendict(
            (lsu, traffic.counts.words * word_bytes) for lsu, traffic in analysis.traffic.items()
        ),
    )
