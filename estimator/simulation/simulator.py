"""Simulates a design: runs it, analyses the run, and collects the results."""

from collections.abc import Collection, Mapping
from functools import partial
from itertools import chain
from math import ceil
from typing import NamedTuple, Unpack

from frozendict import frozendict

from estimator.estimation.cache import CompilationCache
from estimator.estimation.designs import build_design_with_launch
from estimator.estimation.pipeline import estimate_design
from estimator.formatting import format_count
from estimator.host.buffers import Array, BufferSource
from estimator.immutable import deep_freeze
from estimator.inputs.design import Design
from estimator.inputs.errors import InputError
from estimator.inputs.keywords import Keywords, Paths, as_paths, read_keyword_settings
from estimator.inputs.values import InputField, format_unknown_name
from estimator.results import Assumption, Estimate
from estimator.simulation import counters
from estimator.simulation.bottlenecks import find_bottleneck
from estimator.simulation.counting import measure_counts
from estimator.simulation.deadlocks import describe_cycle_limit, find_deadlock, list_unused_kernels
from estimator.simulation.depths import DepthAdvice, Depths, search_depths
from estimator.simulation.faults import describe_fault
from estimator.simulation.ports import from_cells
from estimator.simulation.printf import MAX_OUTPUT_CHARACTERS
from estimator.simulation.results import Simulation, SimulationError, SimulationStatus
from estimator.simulation.run import FREE_RUNNING_CYCLES, HostRun, Outcome
from estimator.simulation.runner import ProgressCallback, Runner
from frontend.recursion_limit import raise_recursion_limit

_MAX_CYCLE_LIMIT = 1 << 52  # a double counts cycles exactly

_STATUSES: dict[Outcome, SimulationStatus] = {
    Outcome.FINISHED: "finished",
    Outcome.DEADLOCK: "deadlock",
    Outcome.FAULT: "out-of-bounds",
    Outcome.CYCLE_LIMIT: "cycle-limit",
    Outcome.INTERRUPTED: "interrupted",
}


class SimulationOptions(NamedTuple):
    max_cycles: int | None = None
    fmax_mhz: float | None = None  # replaces the estimated fmax
    searches_depths: bool = True
    measures_counts: bool = True
    output_names: Collection[str] | None = None  # the output ports to record; None for all


def simulate(
    paths: Paths = (),
    *,
    buffers: Mapping[str, BufferSource] = frozendict(),
    max_cycles: int | None = None,
    assume_fmax: float | None = None,
    depth_search: bool = True,
    **settings: Unpack[Keywords],
) -> Simulation:
    """Execute a workload on `buffers`, and time it on the hardware that aoc would build.

    `buffers` maps pointer arguments to `.npy` files, arrays, element counts to fill with zeros, or
    "random:COUNT[:LOW:HIGH]". They are not modified; the result has their final contents.
    """
    if max_cycles is not None:
        max_cycles = read_max_cycles(InputField(max_cycles, ("max_cycles",)))
    if assume_fmax is not None:
        assume_fmax = read_fmax_mhz(InputField(assume_fmax, ("assume_fmax",)))
    cache = CompilationCache()
    design = build_design_with_launch(as_paths(paths), read_keyword_settings(settings), cache)
    options = SimulationOptions(max_cycles, assume_fmax, depth_search)
    simulation = Simulator(design, cache, buffers, options).simulate_workload()
    if simulation.was_interrupted:
        raise KeyboardInterrupt
    return simulation


def read_max_cycles(field: InputField) -> int:
    return field.as_integer(maximum=_MAX_CYCLE_LIMIT)


def read_fmax_mhz(field: InputField) -> float:
    return field.as_float(minimum=1, maximum=10_000)


class Simulator:
    """The simulation of a design's first workload. Creating it checks and compiles its inputs."""

    @raise_recursion_limit()
    def __init__(
        self,
        design: Design,
        cache: CompilationCache,
        buffers: Mapping[str, BufferSource],
        options: SimulationOptions,
    ) -> None:
        self._design = design._replace(workloads=design.workloads[:1])
        self._cache = cache
        self._options = options
        self.estimate = estimate_design(self._design, cache, findings=False)
        self.fmax_mhz = options.fmax_mhz or self.estimate.fmax_mhz
        self.runner = Runner(
            design,
            self.estimate.hardware,
            self.fmax_mhz,
            buffers,
            options.max_cycles,
            options.output_names,
        )

    @property
    def expected_cycles(self) -> float:
        cycles = self.estimate.workloads[0].time_ms * self.estimate.fmax_mhz * 1000
        return min(cycles, self._options.max_cycles or cycles)

    def resolve_output_name(self, name: str) -> str:
        """Return the key in `Simulation.buffers` of NAME or KERNEL:NAME."""
        ports = [key for key, port in self.runner.image.ports.items() if port.input_count is None]
        keys = self._map_argument_names() | {port: port for port in ports}
        if name not in keys:
            raise InputError(
                format_unknown_name("output buffer", name, [k for k in keys if ":" not in k])
            )
        return keys[name]

    def simulate_workload(self, report_progress: ProgressCallback | None = None) -> Simulation:
        runner, fmax_mhz = self.runner, self.fmax_mhz
        runner.report_progress = report_progress
        run = runner.run_timed()
        errors = self._describe_errors(run)
        advice, design, estimate = None, self._design, self.estimate
        try:
            advice = self._search_depths(run)
            design, estimate = self._measure_counts(run)
        except KeyboardInterrupt:
            runner.is_interrupted = True
        overhead_cycles = self._compute_overhead_ms(run) * fmax_mhz * 1000
        has_counters = run.outcome not in (Outcome.DEADLOCK, Outcome.FAULT)
        return Simulation(
            status=_STATUSES[run.outcome],
            cycles=ceil(run.cycles),
            fmax_mhz=fmax_mhz,
            time_ms=(ceil(run.cycles) + overhead_cycles) / fmax_mhz / 1000,
            bottleneck=find_bottleneck(run, advice, overhead_cycles if not errors else 0)
            if has_counters
            else None,
            kernels=counters.count_kernels(run),
            loops=counters.count_loops(run),
            accesses=counters.count_accesses(run, fmax_mhz),
            channel_calls=counters.count_channel_calls(run, fmax_mhz),
            channels=counters.count_channels(
                run, runner.fifos, fmax_mhz, advice.depths if advice else {}
            ),
            recommended_cycles=ceil(advice.cycles) if advice else None,
            errors=tuple(errors),
            assumptions=tuple(self._list_assumptions(run, advice)),
            printf_output=runner.printf_output,
            buffers=frozendict(self._collect_buffers(run)),
            design=design,
            given_design=self._design,
            estimate=estimate,
            was_interrupted=runner.is_interrupted,
        )

    def _compute_overhead_ms(self, run: HostRun) -> float:
        """Return the overhead of the launches that `run` started."""
        launches = list(chain.from_iterable(self.runner.workload.steps))
        names = {launch.kernel for launch in launches}
        started_count = sum(run.activities[name].launch_count for name in names)
        fraction = started_count / max(1, sum(launch.repeats for launch in launches))
        return self.estimate.workloads[0].launch_overhead_ms * fraction

    def _describe_errors(self, run: HostRun) -> list[SimulationError]:
        if run.outcome is Outcome.FAULT:
            return [describe_fault(run, self.runner.library)]
        if run.outcome is Outcome.DEADLOCK:
            return find_deadlock(run, self.runner.fifos)
        return [] if run.outcome is Outcome.FINISHED else describe_cycle_limit(run)

    def _search_depths(self, run: HostRun) -> DepthAdvice | None:
        runner = self.runner
        if not self._options.searches_depths or run.outcome not in (
            Outcome.FINISHED,
            Outcome.DEADLOCK,
        ):
            return None
        # A run that deadlocked has not shown the traffic of the rest of the workload.
        traffic = run.device.memory.traffic_by_step if run.outcome is Outcome.FINISHED else None

        def replay(depths: Depths) -> HostRun:
            nonlocal traffic
            if traffic is None:
                trial = runner.run_timed(depths, "depths")
                traffic = trial.device.memory.traffic_by_step
            else:
                trial = runner.replay(depths, traffic, "depths")
            if runner.is_interrupted:
                raise KeyboardInterrupt
            return trial

        return search_depths(run, replay)

    def _measure_counts(self, run: HostRun) -> tuple[Design, Estimate]:
        runner, design = self.runner, self._design
        if self._options.measures_counts and run.outcome is Outcome.FINISHED:
            # Deeper channels make up for the pipelines, which an untimed run lacks.
            slack = max(kernel.depth_cycles for kernel in run.device.kernels.values())
            depths = {name: m.channel.depth + slack for name, m in run.device.channels.items()}
            with raise_recursion_limit():
                measured = measure_counts(
                    design,
                    self.estimate,
                    runner.image,
                    runner.workload,
                    partial(runner.run_untimed, depths),
                )
            if measured is None and not runner.is_interrupted:
                message = "the design line has no measured counts: an untimed run does not finish"
                runner.assumptions.append(Assumption(message, kind="work-limit"))
            design = measured or design
        if design is self._design:
            return design, self.estimate
        return deep_freeze(design), estimate_design(design, self._cache, findings=False)

    def _collect_buffers(self, run: HostRun) -> dict[str, Array]:
        declarations = self.runner.workload.declarations
        arrays = {
            key: buffer.get_array(declarations[key].item_bytes)
            for key, buffer in run.device.buffers.items()
        }
        arrays |= {
            name: arrays[key] for name, key in self._map_argument_names().items() if ":" not in name
        }
        for name, model in run.device.channels.items():
            if model.port and model.port.keeps_output:
                arrays[name] = from_cells(model.get_output_cells(), model.channel)
        return arrays

    def _map_argument_names(self) -> dict[str, str]:
        """Return the buffer key of each NAME and KERNEL:NAME of a launched kernel's argument."""
        workload = self.runner.workload
        keys = {key: key for key in workload.buffers}
        for launch in chain.from_iterable(workload.steps):
            for name, key in launch.buffers.items():
                keys[f"{launch.kernel}:{name}"] = key
                keys.setdefault(name, key)
        return keys

    def _list_assumptions(self, run: HostRun, advice: DepthAdvice | None) -> list[Assumption]:
        runner = self.runner
        unused_kernels = list_unused_kernels(run) if run.outcome is Outcome.DEADLOCK else []
        assumptions = [
            Assumption(
                f"the host launches {name}, which receives no data",
                f"--count {name}:0 if it does not",
                kind="channel",
            )
            for name in unused_kernels
        ]
        assumptions += runner.assumptions
        for key, declaration in runner.workload.declarations.items():
            if not runner.host_buffers.has_source(key):
                count = -(-run.device.buffers[key].size_bytes // declaration.item_bytes)
                message = f"the buffer `{key}` starts as zeros ({format_count(count, 'element')})"
                assumptions.append(Assumption(message, f"--buffer {key}=FILE.npy", kind="argument"))
        if run.was_cut_short:
            message = f"endless kernels stop after {FREE_RUNNING_CYCLES:,} cycles without new input"
            assumptions.append(Assumption(message, kind="work-limit"))
        if advice and not advice.is_minimal:
            message = "the recommended depths suffice, but the run is too long to find the smallest"
            assumptions.append(Assumption(message, kind="work-limit"))
        if runner.is_printf_truncated:
            message = f"the printf buffer holds {MAX_OUTPUT_CHARACTERS:,} characters"
            assumptions.append(Assumption(message, kind="work-limit"))
        return assumptions
