"""Measures a remedy: applies it in memory, and estimates the design again.

Only the kernels that the remedy changes are compiled and timed again. Edits are applied without
adding lines, so that line keys and the other kernels stay valid.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from estimator.area.intervals import TIGHT_UTILIZATION, compute_chip_utilization
from estimator.changes.metrics import compute_area_growth
from estimator.editing.edits import Edit, apply_edits
from estimator.estimation.compilation import Compilation
from estimator.estimation.pipeline import Metrics, compute_metrics
from estimator.inputs.design import Flags, Launch, WhatIf, Workload
from estimator.inputs.errors import INPUT_ERRORS
from estimator.inputs.line_keys import matches_location
from estimator.linting.results import AssumedLaunch
from estimator.results import Gain
from estimator.rules.banks import apply_banks, set_banks
from estimator.rules.impact import WARNING_UTILIZATION
from estimator.rules.remedies import Remedy
from estimator.timing.profiles import profile_launch
from frontend.graph.program import Kernel, Program
from frontend.graph.traversal import list_loops


class Trial(NamedTuple):
    gain: Gain
    isolated_speedup: float  # of the kernel alone; other kernels on its channels may hide it
    area_growth: float  # of the whole design, as a ratio
    fits: bool  # or at least no worse than before


class TrialRunner:
    def __init__(
        self, base: Metrics, compilation: Compilation, assumed: Mapping[str, AssumedLaunch]
    ) -> None:
        self._base = base
        self._compilation = compilation
        self._program = compilation.program
        self._assumed = assumed
        self._trials: dict[tuple[Remedy, str], Trial | None] = {}

    def run_trial(self, remedy: Remedy, kernel_name: str) -> Trial | None:
        """Return the effect of `remedy` on the kernel, or None if it makes the design invalid."""
        key = remedy._replace(description="", group=""), kernel_name
        if key not in self._trials:
            try:
                self._trials[key] = self._compare(self._estimate(*key), *key)
            except INPUT_ERRORS:
                self._trials[key] = None
        return self._trials[key]

    def _estimate(self, remedy: Remedy, kernel_name: str) -> Metrics:
        design, compilation = self._base.design, self._compilation
        if remedy.flags:
            design = apply_banks(
                design._replace(flags=remedy.flags), self._program, dict(remedy.banks)
            )
            names = _find_flag_dependent_kernels(self._base, remedy.flags)
            return compute_metrics(design, compilation.revise(design, names, {}))
        if what_ifs := self._build_what_ifs(remedy, kernel_name):
            design = design._replace(what_if={**design.what_if, **what_ifs})
            return compute_metrics(design, compilation)
        names = _find_edited_kernels(self._program, remedy.edits)
        texts = _apply_in_memory(self._program, remedy.edits)
        return compute_metrics(design, compilation.revise(design, names, texts))

    def _build_what_ifs(self, remedy: Remedy, kernel_name: str) -> dict[str, WhatIf]:
        """Return the what-if of each kernel that `remedy` changes, if what-ifs can express it."""
        given = self._base.design.what_if
        if remedy.attributes:
            changes = {name: value for name, value in remedy.attributes._asdict().items() if value}
            return {kernel_name: given.get(kernel_name, WhatIf())._replace(**changes)}
        what_ifs, factors = {}, dict(remedy.unroll)
        for kernel in self._program.kernels if factors else ():
            sources = {loop.source for loop in list_loops(kernel.body)}
            locations = {source.location: factors[source] for source in sources & factors.keys()}
            lines = {location[:2] for location in locations}
            if remedy.edits and any(s.location[:2] in lines for s in sources - factors.keys()):
                return {}  # a line key would also select the other loop of that line
            if locations:
                what_if = given.get(kernel.name, WhatIf())
                unroll = [
                    *(
                        e
                        for e in what_if.unroll
                        if not any(matches_location(e[0], x) for x in locations)
                    ),
                    *sorted((f"{file}:{line}", n) for (file, line, _), n in locations.items()),
                ]
                what_ifs[kernel.name] = what_if._replace(unroll=tuple(unroll))
        return what_ifs

    def _compare(self, revised: Metrics, remedy: Remedy, kernel_name: str) -> Trial:
        base, board = self._base, self._compilation.board
        if not kernel_name:  # a channel's depth, whose effect only the simulator sees
            speedup = (remedy.simulated_speedup or 1) * revised.fmax_mhz / base.fmax_mhz
            isolated_speedup = speedup
        elif assumed := self._assumed.get(kernel_name):
            launch = set_banks(assumed.to_launch(), self._program, dict(remedy.banks))
            speedup = isolated_speedup = assumed.time_ms / _time_alone_ms(revised, launch)
        else:
            speedup, isolated_speedup = self._compare_workloads(revised, remedy, kernel_name)
        before, after = self._base, revised
        gain = Gain(
            float(f"{speedup:.4g}"),
            before.area.alms - after.area.alms,
            before.area.ram_blocks - after.area.ram_blocks,
            before.area.dsps - after.area.dsps,
        )
        capacity = board.chip.capacity
        max_utilization = compute_max_utilization(compute_chip_utilization(before.area, board))
        fits = compute_chip_utilization(after.area, board) <= max_utilization and (
            after.fitted.required.dsps
            <= max(before.fitted.required.dsps, TIGHT_UTILIZATION * capacity.dsps)
        )
        growth = compute_area_growth(before.area._asdict(), after.area._asdict(), capacity)
        return Trial(gain, isolated_speedup, growth, fits)

    def _compare_workloads(
        self, revised: Metrics, remedy: Remedy, kernel_name: str
    ) -> tuple[float, float]:
        """Return the speedup of the kernel's launches, and the same without its channels' stalls.

        A flag affects every kernel, and channels couple them, so then whole workloads are timed.
        """
        has_channels = any(kernel_name in (*f.readers, *f.writers) for f in revised.netlist.fifos)
        is_whole = has_channels or bool(remedy.flags)
        sides = self._base, revised
        before_ms, after_ms = (_time_workloads_ms(side, kernel_name, is_whole) for side in sides)
        if not has_channels or remedy.flags:
            return before_ms / after_ms, before_ms / after_ms
        launches = (launch for workload in revised.design.workloads for launch in workload.launches)
        launch = next(
            (each for each in launches if each.kernel == kernel_name), Launch(kernel_name)
        )
        before_alone_ms, after_alone_ms = (_time_alone_ms(side, launch) for side in sides)
        return before_ms / after_ms, before_alone_ms / after_alone_ms


def compute_max_utilization(utilization: float) -> float:
    """Return the utilization that a fix may reach, in a design that now has `utilization`.

    A design that exceeds the chip must shrink anyway, so it may grow by a negligible amount.
    """
    return max(TIGHT_UTILIZATION, utilization + WARNING_UTILIZATION * (utilization > 1))


def _time_alone_ms(metrics: Metrics, launch: Launch) -> float:
    hardware = metrics.netlist.hardware
    kernel = next(kernel for kernel in hardware.kernels if kernel.kernel.name == launch.kernel)
    cycles = profile_launch(hardware, kernel, launch, metrics.fmax_mhz).cycles
    return max(cycles, 1.0) / metrics.fmax_mhz / 1000


def _time_workloads_ms(metrics: Metrics, kernel_name: str, is_whole: bool) -> float:
    """Return the total time of the launches of a kernel, or of the workloads that contain it."""
    workloads: list[Workload] = []
    for workload in metrics.design.workloads:
        launches = tuple(launch for launch in workload.launches if launch.kernel == kernel_name)
        if is_whole or launches:
            workloads.append(workload if is_whole else workload._replace(launches=launches))
    return sum(metrics.compute_time_ms(metrics.get_demand_summary(w).demand) for w in workloads)


def _find_flag_dependent_kernels(base: Metrics, flags: Flags) -> list[str]:
    """Return the kernels whose hardware may change under `flags`. Interleaving changes none."""
    given, kernels = base.design.flags, base.netlist.hardware.kernels
    flags = flags._replace(interleaving=given.interleaving)
    is_rounding_only = flags._replace(fpc=given.fpc, fp_relaxed=given.fp_relaxed) == given
    return [
        kernel.kernel.name
        for kernel in (kernels if flags != given else ())
        if not is_rounding_only or any(node.type.is_float for node in kernel.components)
    ]


def _find_edited_kernels(program: Program, edits: Collection[Edit]) -> list[str]:
    """Return the kernels that contain `edits`, or all kernels if one is in shared code."""

    def contains_edit(kernel: Kernel, edit: Edit) -> bool:
        return kernel.span.start <= edit.span.start <= kernel.span.end

    edited = [k for k in program.kernels if any(contains_edit(k, edit) for edit in edits)]
    is_local = all(any(contains_edit(kernel, edit) for kernel in edited) for edit in edits)
    return [kernel.name for kernel in (edited if is_local else program.kernels)]


def _apply_in_memory(program: Program, edits: Collection[Edit]) -> dict[str, str]:
    return {
        file: apply_edits(
            program.sources[file].encode(),
            [edit.to_single_line() for edit in edits if edit.file == file],
        ).decode()
        for file in {edit.file for edit in edits}
    }
