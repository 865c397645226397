"""Times two versions of a program that have no launch, on the launches that `lint` assumes."""

from collections.abc import Iterator, Mapping, Sequence

from estimator.estimation.cache import CompilationCache
from estimator.estimation.designs import add_default_launch, build_configured_design
from estimator.estimation.pipeline import estimate_design
from estimator.inputs.configuration import ConfiguredProgram
from estimator.inputs.design import Design
from estimator.inputs.errors import InputError
from estimator.linting.assumed_launches import choose_assumed_launches, compute_work_ratio
from estimator.linting.results import AssumedLaunch
from estimator.results import Assumption, Estimate
from estimator.timing.execution.launch import make_argument_assumption, make_global_size_assumption

AssumedLaunches = Mapping[str, AssumedLaunch]  # by kernel name


def estimate_versions(
    old: ConfiguredProgram, new: ConfiguredProgram, cache: CompilationCache
) -> tuple[list[Estimate], list[str]]:
    """Return an estimate with a workload for `old` and for `new`, and warnings.

    If `new` has no launch, it takes the assumed values of `old`, as from a lint baseline.
    """
    estimates: list[Estimate] = []
    launches: list[AssumedLaunches] = [{}]
    for program in (old, new):
        design = build_configured_design(program, cache)
        estimate, assumed = estimate_design(design, cache), {}
        if not design.workloads:
            assumed = choose_assumed_launches(estimate, launches[-1])
            assumed = _unify_arguments(assumed) if estimate.channels else assumed
            try:
                design = add_default_launch(design, program.settings.kernel_settings, cache)
            except InputError:  # every kernel is autorun
                assumed = {}
            else:
                estimate = _estimate_on_assumed_launches(design, assumed, cache)
        estimates.append(estimate)
        launches.append(assumed)
    return estimates, list(_list_work_warnings(launches[1], launches[2]))


def _unify_arguments(assumed: AssumedLaunches) -> dict[str, AssumedLaunch]:
    """Give the arguments of one name their smallest value, so that channel transfers balance."""
    values: dict[str, int | float] = {}
    for name, value in (entry for launch in assumed.values() for entry in launch.args.items()):
        values[name] = min(value, values.get(name, value))
    return {
        kernel: launch._replace(args={name: values[name] for name in launch.args})
        for kernel, launch in assumed.items()
    }


def _estimate_on_assumed_launches(
    design: Design, assumed: AssumedLaunches, cache: CompilationCache
) -> Estimate:
    (workload,) = design.workloads
    launches = tuple(assumed[launch.kernel].to_launch() for launch in workload.launches)
    assumptions = tuple(_list_assumptions([assumed[launch.kernel] for launch in launches]))
    timed_design = design._replace(workloads=(workload._replace(launches=launches),))
    estimate = estimate_design(timed_design, cache)
    return estimate._replace(
        design=design,
        assumptions=assumptions + estimate.assumptions,
        workloads=tuple(
            each._replace(assumptions=assumptions + each.assumptions) for each in estimate.workloads
        ),
    )


def _list_assumptions(launches: Sequence[AssumedLaunch]) -> Iterator[Assumption]:
    for launch in launches:
        if launch.global_size:
            yield make_global_size_assumption(launch.kernel, launch.global_size)
        for name, value in launch.args.items():
            yield make_argument_assumption(launch.kernel, name, value)


def _list_work_warnings(old: AssumedLaunches, new: AssumedLaunches) -> Iterator[str]:
    pairs = [(old[name], new[name]) for name in old if name in new]
    if len(old) == len(new):  # the remaining kernels have been renamed
        pairs += zip(
            (old[name] for name in old if name not in new),
            (new[name] for name in new if name not in old),
            strict=True,
        )
    for before, after in pairs:
        if compute_work_ratio(before, after) != 1:
            yield (
                f"the two versions of {after.kernel} may do different amounts of work on their "
                "assumed launches; give each side its launch to compare their times"
            )
