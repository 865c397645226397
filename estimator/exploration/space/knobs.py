"""Discovers a design's parameters: the attributes and unroll factors of each running kernel."""

from collections.abc import Iterable, Sequence
from math import prod
from pathlib import Path
from typing import Any

from estimator.editing.editor import SourceEditor
from estimator.estimation.cache import CompilationCache
from estimator.estimation.pipeline import estimate_metrics
from estimator.exploration.expressions.formulas import Formula
from estimator.exploration.request import ExplorationRequest
from estimator.exploration.results import (
    DesignParameter,
    FixedParameter,
    ParameterKind,
    ParameterValue,
)
from estimator.exploration.space import legality
from estimator.exploration.space.design_space import Constraint
from estimator.exploration.space.shift_registers import find_shift_register_loops
from estimator.exploration.space.values import (
    find_dividing_sizes,
    is_data_movement_only,
    is_within_bound,
    list_unroll_factors,
)
from estimator.hardware.attributes import SIMD_WIDTHS
from estimator.hardware.model import KernelHardware
from estimator.inputs.design import Design, Launch, Size, WhatIf, pad_to_three_dimensions
from estimator.inputs.line_keys import lookup_by_location
from estimator.results import Estimate
from frontend.diagnostics import Location
from frontend.graph.nodes import Loop
from frontend.graph.program import Kernel, UnrollResult
from frontend.graph.traversal import list_enclosing_loops, list_loops

_COMPUTE_UNIT_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16)
_MAX_BODY_COPIES = 256  # product of the unroll factors of a loop nest


class ParameterFinder:
    """Collects parameters, fixed parameters and constraints.

    `first_index` is the index of the first parameter found. If `editor` is set, only parameters
    that it can write into the source are searched.
    """

    def __init__(
        self,
        request: ExplorationRequest,
        design: Design,
        estimate: Estimate,
        first_index: int,
        editor: SourceEditor | None,
        cache: CompilationCache,
    ) -> None:
        self._cache = cache
        self.parameters: list[DesignParameter] = []
        self.fixed_parameters: list[FixedParameter] = []
        self.constraints: list[Constraint] = []
        self._request, self._design, self._first_index, self._editor = (
            request,
            design,
            first_index,
            editor,
        )
        self._program = estimate.hardware.program
        self._shift_loops = find_shift_register_loops(estimate)
        self._launches = {launch.kernel: launch for launch in design.workloads[0].launches}
        running_names = {launch.kernel for launch in estimate.workloads[0].launches}
        self._hardware_by_kernel = {
            hardware.kernel.name: hardware for hardware in estimate.hardware.kernels
        }
        self._running_kernels = [
            kernel for kernel in self._program.kernels if kernel.name in running_names
        ]

    def find_parameters(self) -> None:
        """Add the parameters, most expensive to change first, to maximize reuse between points."""
        if "unroll" in self._request.vary:
            self._add_unroll_parameters()
        ndrange_kernels = []
        for kernel in self._running_kernels:
            if reason := legality.find_replication_blocker(
                kernel, self._hardware_by_kernel[kernel.name].kind
            ):
                kinds = [kind for kind in self._request.vary if kind not in ("unroll", "banks")]
                self.fixed_parameters += [
                    FixedParameter(self._format_parameter_name(kernel, kind), reason)
                    for kind in kinds
                ]
            else:
                ndrange_kernels.append(kernel)
        for kernel in ndrange_kernels:
            self._add_simd_parameters(kernel, self._hardware_by_kernel[kernel.name])
        for kernel in ndrange_kernels:
            kernel_hardware = self._hardware_by_kernel[kernel.name]
            reason = legality.find_order_dependence(kernel_hardware.kernel, across_groups=True)
            self._add_attribute_parameter(
                kernel, "compute_units", _COMPUTE_UNIT_COUNTS, kernel_hardware.compute_units, reason
            )

    def _add_simd_parameters(self, kernel: Kernel, kernel_hardware: KernelHardware) -> None:
        """Add the work-group size and SIMD parameters of `kernel`.

        SIMD requires a `reqd_work_group_size` whose first dimension the SIMD width divides.
        """
        blocker = legality.find_order_dependence(kernel_hardware.kernel, across_groups=False)
        required_size, launch = kernel_hardware.work_group_size, self._launches.get(kernel.name)
        sizes, reason = self._find_work_group_sizes(
            kernel, kernel_hardware, launch or Launch(kernel.name), blocker
        )
        size_index = self._add_attribute_parameter(
            kernel, "work_group_size", sizes, required_size, reason
        )
        possible_sizes = (
            sizes if size_index is not None else [required_size] if required_size else []
        )
        if not possible_sizes:
            blocker = blocker or "SIMD requires reqd_work_group_size"
        elif not blocker and "simd" in self._request.vary:
            blocker = self._find_simd_blocker(kernel, possible_sizes[0])
        has_user_parameters = bool(self._request.parameters)
        widths = [
            n
            for n in SIMD_WIDTHS
            if has_user_parameters or any(s[0] % n == 0 for s in possible_sizes)
        ]
        if len(widths) < 2:
            blocker = blocker or "no SIMD width divides its work-group size"
        simd_index = self._add_attribute_parameter(
            kernel, "simd", widths, kernel_hardware.simd_requested, blocker
        )
        if size_index is not None and simd_index is not None:
            self.constraints.append(Constraint((size_index, simd_index), _is_divisible_by_simd))

    def _find_work_group_sizes(
        self, kernel: Kernel, kernel_hardware: KernelHardware, launch: Launch, blocker: str
    ) -> tuple[list[Size], str]:
        """Return the candidate work-group sizes, and the reason if there are none.

        If the host sets a local size, that is the only candidate.
        """
        if kernel_hardware.work_group_size:
            return [], "the kernel has reqd_work_group_size"
        if any(
            setting.name == "local_size" and isinstance(setting.value, Formula)
            for setting in self._request.settings
        ):
            return [], "the local size is an expression of the parameters"
        if launch.local_size:
            sizes = [pad_to_three_dimensions(launch.local_size)]
        elif reason := legality.find_work_group_dependence(kernel):
            return [], f"{reason}; pass the host's --local-size"
        elif blocker:
            return [], blocker
        else:
            sizes = find_dividing_sizes(launch.global_size, 1 in kernel_hardware.dimensions)
        bound = kernel.attributes.get("max_work_group_size")
        sizes = [
            size
            for size in sizes
            if size[0] % kernel_hardware.simd_requested == 0
            and (not bound or is_within_bound(size, bound.arguments))
        ]
        return sizes, "" if sizes else "no other work-group size is valid for the launch"

    def _find_simd_blocker(self, kernel: Kernel, size: Size) -> str:
        """Return why `kernel` cannot be vectorized, or "".

        The test builds the hardware with SIMD width 2 and `size` rounded up to an even width.
        """
        what_if = self._design.what_if.get(kernel.name, WhatIf())
        trial = what_if._replace(simd=2, work_group_size=(size[0] + size[0] % 2, *size[1:]))
        design = self._design._replace(what_if={**self._design.what_if, kernel.name: trial})
        kernels = estimate_metrics(design, self._cache).netlist.hardware.kernels
        refusal = next(
            hardware.simd_refusal for hardware in kernels if hardware.kernel.name == kernel.name
        )
        return f"on line {refusal.location.line}, {refusal.reason}" if refusal else ""

    def _add_attribute_parameter(
        self,
        kernel: Kernel,
        kind: ParameterKind,
        values: Sequence[Any],
        source_value: Any,
        reason: str,
    ) -> int | None:
        """Add the parameter for attribute `kind`. Return its index, or None if not searched."""
        if kind not in self._request.vary:
            return None
        if getattr(self._design.what_if.get(kernel.name), kind, None):
            reason = "it is set explicitly"
        elif self._editor:
            reason = reason or self._editor.find_attribute_blocker(kernel, kind)
        if kind == "work_group_size":
            parameter_values, monotonic_count = (source_value, *values), 0
        else:
            parameter_values = tuple(sorted({*values, source_value}))
            monotonic_count = len(parameter_values)
        parameter = DesignParameter(
            self._format_parameter_name(kernel, kind),
            kind,
            parameter_values,
            (kernel.name,),
            monotonic_count=monotonic_count,
        )
        return self._add_parameter(
            parameter._replace(source_index=parameter_values.index(source_value)), reason
        )

    def _add_unroll_parameters(self) -> None:
        """Add one unroll parameter per source line, and a constraint per loop nest.

        An unroll setting is keyed by line, so it applies to every loop on that line in every
        kernel.
        """
        loops_by_line: dict[tuple[str, int], list[tuple[Kernel, Loop]]] = {}
        for kernel in self._program.kernels:
            for loop in list_loops(kernel.body):
                if loop.source.is_statement:
                    loops_by_line.setdefault(loop.location[:2], []).append((kernel, loop))
        index_by_line: dict[tuple[str, int], int] = {}
        trip_counts: dict[int, int] = {}
        for line, line_loops in loops_by_line.items():
            unrolling = self._find_unrolling(line_loops)
            if (
                unrolling
                and (index := self._add_unroll_parameter(line_loops, unrolling, loops_by_line))
                is not None
            ):
                is_shift = any(unrolling.source in loops for loops in self._shift_loops.rolled)
                index_by_line[line] = index
                trip_counts[index] = 1 if is_shift else unrolling.trip_count or 1
        for loops in self._shift_loops.rolled:
            lines = {source.location[:2] for source in loops} & index_by_line.keys()
            if len(lines) > 1:
                indices = tuple(sorted(index_by_line[line] for line in lines))
                self.constraints.append(Constraint(indices, _is_all_or_none_full))
        nests = {
            tuple(
                dict.fromkeys(
                    index_by_line[line] for line in _list_nest_lines(loop) if line in index_by_line
                )
            )
            for line_loops in loops_by_line.values()
            for _, loop in line_loops
        }
        self.constraints += [
            self._build_nest_constraint(nest, trip_counts)
            for nest in sorted(nests)
            if len(nest) > 1
        ]

    def _find_unrolling(self, line_loops: Sequence[tuple[Kernel, Loop]]) -> UnrollResult | None:
        """Return the unrolling of `line_loops`; None if they do not run or no factor helps."""
        running_names = {kernel.name for kernel in self._running_kernels}
        unrollings = [
            unrolling
            for kernel, loop in line_loops
            if kernel.name in running_names
            for unrolling in self._hardware_by_kernel[kernel.name].kernel.unroll_results
            if unrolling.source == loop.source
        ]
        if (
            not unrollings
            or unrollings[0].outcome == "shift-register"
            or unrollings[0].trip_count == 1
        ):
            return None
        if unrollings[0].outcome in ("full", "automatic") and all(
            is_data_movement_only(loop) for _, loop in line_loops
        ):
            return None
        has_one_trip_count = all(
            unrolling.trip_count == unrollings[0].trip_count for unrolling in unrollings
        )
        return unrollings[0] if has_one_trip_count else unrollings[0]._replace(trip_count=None)

    def _add_unroll_parameter(
        self,
        line_loops: Sequence[tuple[Kernel, Loop]],
        unrolling: UnrollResult,
        lines: Iterable[tuple[str, int]],
    ) -> int | None:
        location = unrolling.source.location
        key = _format_line_key(location, lines)
        reasons = [legality.find_unroll_blocker(loop) for _, loop in line_loops]
        for kernel, loop in line_loops:
            if name := self._shift_loops.unrolled.get(loop.source):
                reasons.append(f"the shift register `{name}` needs constant indices")
            if lookup_by_location(
                dict(self._design.what_if.get(kernel.name, WhatIf()).unroll), location
            ):
                reasons.append("it is set explicitly")
            if self._editor:
                reasons.append(self._editor.find_pragma_blocker(loop.source))
        max_factor = min(
            legality.get_ivdep_safelen(loop) or _MAX_BODY_COPIES for _, loop in line_loops
        )
        is_full = unrolling.outcome in ("full", "automatic")
        factors = sorted(
            list_unroll_factors(unrolling.trip_count, max_factor)
            | (set() if is_full else {unrolling.factor})
        )
        may_be_full = is_full or (
            unrolling.trip_count is not None and unrolling.trip_count <= max_factor
        )
        values: tuple[ParameterValue, ...] = (*factors, *["full"] * may_be_full)
        if any(unrolling.source in loops for loops in self._shift_loops.rolled):
            factors, values = [unrolling.factor], (unrolling.factor, "full")
        kernels = tuple(dict.fromkeys(kernel.name for kernel, _ in line_loops))
        source_index = values.index("full" if is_full else unrolling.factor)
        parameter = DesignParameter(
            f"unroll:{key}", "unroll", values, kernels, key, source_index, len(factors)
        )
        return self._add_parameter(parameter, next(filter(None, reasons), ""))

    def _build_nest_constraint(
        self, nest: tuple[int, ...], trip_counts: dict[int, int]
    ) -> Constraint:
        """Return a constraint on the product of the unroll factors in `nest`.

        More copies of the body fit no chip, and their graph is slow to build.
        """

        def count_copies(values: Sequence[ParameterValue]) -> int:
            pairs = zip(nest, values, strict=True)
            return prod(
                factor if isinstance(factor, int) else trip_counts[n] for n, factor in pairs
            )

        parameters = [self.parameters[n - self._first_index] for n in nest]
        source_values = [parameter.values[parameter.source_index or 0] for parameter in parameters]
        max_copies = max(_MAX_BODY_COPIES, 4 * count_copies(source_values))
        return Constraint(nest, lambda values: count_copies(values) <= max_copies)

    def _add_parameter(self, parameter: DesignParameter, reason: str) -> int | None:
        if reason:
            self.fixed_parameters.append(FixedParameter(parameter.name, reason))
            return None
        self.parameters.append(parameter)
        return self._first_index + len(self.parameters) - 1

    def _format_parameter_name(self, kernel: Kernel, kind: str) -> str:
        return f"{kernel.name}:{kind}" if len(self._running_kernels) > 1 else kind


def _is_divisible_by_simd(values: Sequence[Any]) -> bool:
    size, simd = values
    return bool(size[0] % simd == 0 if size else simd == 1)


def _is_all_or_none_full(values: Sequence[ParameterValue]) -> bool:
    return len({value == "full" for value in values}) == 1


def _list_nest_lines(loop: Loop) -> list[tuple[str, int]]:
    return [member.location[:2] for member in (loop, *list_enclosing_loops(loop))]


def _format_line_key(location: Location, lines: Iterable[tuple[str, int]]) -> str:
    """Return the shortest line key for `location` that matches no other loop in `lines`."""
    others = [Path(file) for file, line in lines if line == location.line and file != location.file]
    path = Path(location.file)
    if not others:
        return str(location.line)
    is_unique = all(other.name != path.name for other in others)
    return f"{path.name if is_unique else path.absolute()}:{location.line}"
