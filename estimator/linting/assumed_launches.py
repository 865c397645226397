"""The launch on which `lint` times a kernel that the design does not launch.

A fix is measured on the same launch before and after. A baseline stores the launch, so that the
next version of the kernel is timed on it too.
"""

from collections.abc import Mapping, Sequence

from frozendict import frozendict

from estimator.formatting import format_list
from estimator.hardware.model import KernelHardware
from estimator.inputs.design import Launch, Size
from estimator.linting.results import AssumedLaunch
from estimator.results import Assumption, Estimate, Finding, KernelEstimate, LaunchProfile
from estimator.timing.execution.launch import ASSUMED_EXTENT, format_ndrange_size
from estimator.timing.profiles import profile_launch
from frontend.graph.arithmetic import get_integer_range

# In a launch with fewer iterations, filling the pipeline takes a measurable part of the time.
_MIN_ITERATION_COUNT = 1 << 14
_LARGE_EXTENT = 1 << 20
_MIN_WORK_RATIO = 1.5  # between the outputs of two versions, for them to count as different work
_MAX_LISTED_ASSUMPTIONS = 3


def choose_assumed_launches(
    estimate: Estimate, saved: Mapping[str, AssumedLaunch]
) -> dict[str, AssumedLaunch]:
    """Return the launch of each kernel that no workload launches, with the values in `saved`."""
    launched = {launch.kernel for workload in estimate.workloads for launch in workload.launches}
    return {
        kernel.name: _choose_launch(estimate, kernel, hardware, saved.get(kernel.name))
        for kernel, hardware in zip(estimate.kernels, estimate.hardware.kernels, strict=True)
        if kernel.name not in launched
    }


def _choose_launch(
    estimate: Estimate,
    kernel: KernelEstimate,
    hardware: KernelHardware,
    saved: AssumedLaunch | None,
) -> AssumedLaunch:
    def profile_on(launch: Launch, known: LaunchProfile) -> LaunchProfile:
        if launch == known.launch:
            return known
        return profile_launch(estimate.hardware, hardware, launch, estimate.fmax_mhz)

    profile = default = kernel.throughput.profile
    if _count_source_iterations(hardware, profile) < _MIN_ITERATION_COUNT:
        scaled = profile_on(_scale_arguments(profile.launch, hardware), profile)
        profile = scaled if scaled.cycles > profile.cycles else profile
    if saved:
        profile = profile_on(_adopt_values(profile.launch, saved, hardware), profile)
    launch, output_bytes = profile.launch, None
    if hardware.kind == "ndrange" and launch.global_size == default.launch.global_size:
        footprints: dict[str, float] = {}
        for access in (access for access in kernel.accesses if access.direction == "store"):
            footprints[access.buffer] = max(
                footprints.get(access.buffer, 0), access.footprint_bytes
            )
        output_bytes = round(max(footprints.values(), default=0)) or None
    return AssumedLaunch(
        kernel.name,
        launch.global_size if hardware.kind == "ndrange" else None,
        frozendict(launch.args),
        output_bytes,
        profile.cycles / estimate.fmax_mhz / 1000,
    )


def _count_source_iterations(hardware: KernelHardware, profile: LaunchProfile) -> float:
    """Return the execution count of the busiest block, which unrolling does not change."""
    factors = {pipeline.stages[0]: pipeline.loop.unroll for pipeline in hardware.loops}
    return max(count * factors.get(block, 1) for block, count in profile.execution_counts.items())


def _scale_arguments(launch: Launch, hardware: KernelHardware) -> Launch:
    types = {parameter.name: parameter.type for parameter in hardware.kernel.parameters}
    scaled = {
        name: min(_LARGE_EXTENT, get_integer_range(types[name])[1])
        for name, value in launch.args.items()
        if value == ASSUMED_EXTENT and name in types and hardware.loops
    }
    return launch._replace(args={**launch.args, **scaled})


def _adopt_values(launch: Launch, saved: AssumedLaunch, hardware: KernelHardware) -> Launch:
    launch = launch._replace(
        args={name: saved.args.get(name, value) for name, value in launch.args.items()}
    )
    size: Size = saved.global_size or ()
    sides = list(
        zip(size, launch.global_size or (), hardware.work_group_size or (1, 1, 1), strict=False)
    )
    is_valid = all((old > 1) == (new > 1) and not old % group for old, new, group in sides)
    return launch._replace(global_size=size) if sides and is_valid else launch


def compute_work_ratio(before: AssumedLaunch | None, after: AssumedLaunch | None) -> float:
    """Return the work of the launch `after` relative to that of `before`; 0 if unknown.

    A work-item that is rewritten to handle four elements writes four times the output.
    """
    if not before or not after or bool(before.global_size) != bool(after.global_size):
        return 0
    if before.output_bytes and after.output_bytes:
        ratio = after.output_bytes / before.output_bytes
        if max(ratio, 1 / ratio) >= _MIN_WORK_RATIO:
            return ratio
    return 1


def format_assumptions(assumptions: Sequence[Assumption]) -> str:
    messages = list(dict.fromkeys(assumption.message for assumption in assumptions))
    if len(messages) > _MAX_LISTED_ASSUMPTIONS + 1:
        messages[_MAX_LISTED_ASSUMPTIONS:] = [f"and {len(messages) - _MAX_LISTED_ASSUMPTIONS} more"]
    return "; ".join(messages)


def describe_timing_assumptions(
    estimate: Estimate, finding: Finding, assumed: Mapping[str, AssumedLaunch]
) -> str:
    """Return what the time of the kernel of `finding` assumes, or "" if nothing is assumed."""
    if finding.kernel not in assumed:
        return format_assumptions([a for w in estimate.workloads for a in w.assumptions])
    kernel = next(kernel for kernel in estimate.kernels if kernel.name == finding.kernel)
    launch = assumed[kernel.name].to_launch() if finding.gain else kernel.throughput.profile.launch
    clauses = [f"`{name}` = {value}" for name, value in launch.args.items()]
    if kernel.kind == "ndrange" and launch.global_size:
        clauses.insert(0, f"global size {format_ndrange_size(launch.global_size)}")
    return f"a launch with {format_list(clauses)}" if clauses else ""
