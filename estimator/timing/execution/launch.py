"""The settings of one launch: its sizes, arguments, hints and the values on its channels.

A value that is queried but was not given is inferred here, and recorded as an assumption.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from math import prod
from typing import NamedTuple

from estimator.hardware.model import KernelHardware
from estimator.inputs.design import Launch, LineKey, Size, pad_to_three_dimensions
from estimator.inputs.line_keys import lookup_by_location
from estimator.results import Assumption, AssumptionKind
from frontend.diagnostics import Location, SourceError
from frontend.graph.arithmetic import Number, wrap_to_type
from frontend.graph.nodes import Loop, Node
from frontend.graph.program import Hint

ASSUMED_EXTENT = 1024

_ASSUMED_WORK_ITEMS = 1 << 20
_ASSUMED_GROUP_ITEMS = 256
_HINT_PATTERN = re.compile(r"\b(trips|rate|range)\s*=\s*([^\s,;*]*)")
_NUMBER_PATTERN = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")
_EXPECTED_HINT_VALUES = {
    "trips": "a number of iterations",
    "rate": "a probability from 0 to 1",
    "range": "a number of elements",
}

HintValues = Mapping[tuple[str, str, int], float]  # by hint name, file and line


class ChannelValues(NamedTuple):
    """The distinct values that one channel call sends, and the fraction of calls that send each."""

    fields: Mapping[int, Sequence[Number]]  # those that the launch determines, by field index
    fractions: Sequence[float]


class ChannelInputs(NamedTuple):
    """What a kernel learns from the kernels that channels connect it to."""

    arguments: Mapping[str, int] = {}
    values: Mapping[Node, ChannelValues] = {}  # by channel read
    trip_counts: Mapping[Loop, float] = {}  # of the loops that run while their channels have data
    executed_fraction: float = 1.0  # of the launch, for which its channels have data


def read_hints(hints: Sequence[Hint]) -> HintValues:
    """Return the values of comments such as `// aoc-estimate: trips=12`."""
    values = {}
    for hint in hints:
        for key, text in _HINT_PATTERN.findall(hint.text):
            if not _NUMBER_PATTERN.fullmatch(text) or (key == "rate" and float(text) > 1):
                expected = _EXPECTED_HINT_VALUES[key]
                message = f"invalid value '{text}' for `{key}=`: expected {expected}"
                raise SourceError(hint.location, message)
            values[key, hint.location.file, hint.subject_line] = float(text)
    return values


def format_ndrange_size(size: Size) -> str:
    return " x ".join(map(str, size)).removesuffix(" x 1").removesuffix(" x 1")


def make_argument_assumption(kernel_name: str, name: str, value: Number) -> Assumption:
    message = f"the argument `{name}` of {kernel_name} is {value}"
    return Assumption(message, f"--arg {name}=VALUE", kind="argument")


def make_global_size_assumption(kernel_name: str, size: Size) -> Assumption:
    message = f"the global size of {kernel_name} is {format_ndrange_size(size)}"
    return Assumption(message, "--global-size X,Y,Z", kind="global-size")


class KernelUsage:
    """How a kernel uses its ids and arguments, which suggests values for those not given."""

    def __init__(self, kernel: KernelHardware, hints: HintValues) -> None:
        self.kernel = kernel
        self.hints = hints
        self.has_barrier = any(block.barrier for block in kernel.blocks)

    @cached_property
    def local_dimensions(self) -> set[int]:
        """The dimensions in which the kernel can tell one local size from another."""
        ops = ("local_id", "group_id", "local_size")
        return {node.detail for node in self.kernel.divergence if node.op in ops}

    @cached_property
    def start_arguments(self) -> set[Node]:
        """The arguments from which a loop counts up."""
        polynomials, arguments = self.kernel.polynomials, set[Node]()
        for pipeline in self.kernel.loops:
            for carried in pipeline.loop.carried:
                step = None if carried.type.is_float else polynomials.compute_step(carried)
                if step and step.constant > 0:
                    terms = polynomials.get_polynomial(carried.initial).terms
                    if list(terms.values()) == [1]:
                        arguments.update(*terms)
        return arguments

    @cached_property
    def bounded_dimensions(self) -> dict[Node, int]:
        """The dimension of the global or group id that each value is compared with."""
        polynomials, dimensions = self.kernel.polynomials, {}
        for node in self.kernel.divergence:
            if node.type.bits == 1 and (difference := polynomials.compute_difference(node)):
                variables = list(difference.iter_variables())
                for variable in variables:
                    if variable.op in ("global_id", "group_id") and variable.detail < 3:
                        dimensions.update(dict.fromkeys(variables, variable.detail))
        return dimensions


class LaunchSettings:
    def __init__(
        self,
        usage: KernelUsage,
        launch: Launch,
        channel_inputs: ChannelInputs,
        assumed_arguments: Mapping[str, int],
    ) -> None:
        self.kernel = kernel = usage.kernel
        self.launch = launch
        self.channel_inputs = channel_inputs
        self.assumed_arguments = dict(assumed_arguments)
        self.assumptions: dict[Assumption, None] = {}
        self._usage = usage
        self.global_size = pad_to_three_dimensions(launch.global_size or self._assume_global_size())
        self.local_size = pad_to_three_dimensions(
            launch.local_size or kernel.work_group_size or self._assume_local_size()
        )
        self.num_groups = tuple(
            -(-size // local) for size, local in zip(self.global_size, self.local_size, strict=True)
        )

    def record_assumption(
        self, kind: AssumptionKind, message: str, option: str, location: Location | None = None
    ) -> None:
        self.assumptions[Assumption(message, option, location, kind)] = None

    def get_trip_count(self, loop: Loop) -> float | None:
        return self._get_line_setting("trips", self.launch.trip_counts, loop.location)

    def get_branch_rate(self, branch: Node) -> float | None:
        return self._get_line_setting("rate", self.launch.branch_rates, branch.detail)

    def get_index_range(self, access: Node) -> float | None:
        """Return the number of elements that the loaded index of `access` spans, if given."""
        return self._get_line_setting("range", {}, access.location)

    def get_uniform_value(self, leaf: Node) -> Number | None:
        """Return the value of an argument or a size, or None for a float that was not given."""
        if leaf.op == "argument":
            return self._get_argument_value(leaf)
        if leaf.op == "work_dim":
            return len(self.launch.global_size or (1,))
        if leaf.op in ("global_size", "local_size", "num_groups"):
            sizes: Size = getattr(self, leaf.op)
            return sizes[leaf.detail] if leaf.detail < 3 else 1
        return 0  # a buffer's base, the global offset or a compute id

    def _get_argument_value(self, argument: Node) -> Number | None:
        name: str = argument.detail
        value = self.launch.args.get(name)
        if value is None and not argument.type.is_float:
            if name not in self.assumed_arguments:
                self.assumed_arguments[name] = self._infer_argument_value(argument)
            value = self.assumed_arguments[name]
            self.assumptions[make_argument_assumption(self.launch.kernel, name, value)] = None
        return None if value is None else wrap_to_type(argument.type, value)

    def _infer_argument_value(self, argument: Node) -> int:
        """Return a default for the integer `argument`.

        In order of priority: its value in a connected kernel, 0 if a loop counts up from it, the
        global size if it is compared with an id, or `ASSUMED_EXTENT`.
        """
        if argument.detail in self.channel_inputs.arguments:
            return self.channel_inputs.arguments[argument.detail]
        if argument in self._usage.start_arguments:
            return 0
        dimension = self._usage.bounded_dimensions.get(argument)
        extent = ASSUMED_EXTENT if dimension is None else self.global_size[dimension]
        return min(extent, max(1, (1 << argument.type.bits - 1) - 1))

    def _get_line_setting(
        self, key: str, values: Mapping[LineKey, float], location: Location
    ) -> float | None:
        value = lookup_by_location(values, location) if values else None
        if value is None and self._usage.hints:
            return self._usage.hints.get((key, location.file, location.line))
        return value

    def _assume_global_size(self) -> Size:
        """Return a large size. It is one work-group deep in each dimension whose global and group
        ids the kernel does not read."""
        kernel, given = self.kernel, self.launch.local_size or self.kernel.work_group_size
        if kernel.kind == "task" or kernel.kernel.is_autorun:
            return given or (1,)
        dimensions = {dimension for dimension in kernel.dimensions if dimension < 3}
        limits = self._compute_local_size_limits(dimensions)
        group_size = pad_to_three_dimensions(given or limits)
        side_length = 1 << (_ASSUMED_WORK_ITEMS.bit_length() - 1) // max(1, len(dimensions))
        size = tuple(
            -(-side_length // items) * items if dimension in dimensions else items
            for dimension, items in enumerate(group_size)
        )
        self.assumptions[make_global_size_assumption(self.launch.kernel, size)] = None
        return size

    def _assume_local_size(self) -> Size:
        """Return the largest local size that divides the global size."""
        if prod(self.global_size) == 1:
            return (1,)
        usage = self._usage
        dimensions = {dimension for dimension, size in enumerate(self.global_size) if size > 1}
        limits = self._compute_local_size_limits(dimensions, is_complete=True)
        size = tuple(
            next(items for items in range(min(limit, extent), 0, -1) if extent % items == 0)
            for limit, extent in zip(limits, self.global_size, strict=True)
        )
        if usage.has_barrier or usage.local_dimensions or self.kernel.compute_units > 1:
            message = f"the local size of {self.launch.kernel} is {format_ndrange_size(size)}"
            self.record_assumption("local-size", message, "--local-size X,Y,Z")
        return size

    def _compute_local_size_limits(self, dimensions: set[int], is_complete: bool = False) -> Size:
        """Divide a work-group evenly among the dimensions whose local ids the kernel reads.

        `dimensions` are known to have several work-items. If `is_complete`, no others do.
        """
        usage = self._usage
        tiled = usage.local_dimensions & (dimensions if is_complete else {0, 1, 2})
        if usage.has_barrier:
            tiled |= dimensions
        tiled = tiled or {min(dimensions, default=0)}
        max_items = min(self.kernel.max_work_group_items or _ASSUMED_GROUP_ITEMS, 1 << 16)
        side_length = 1 << (max_items.bit_length() - 1) // len(tiled)
        limits = [side_length if dimension in tiled else 1 for dimension in range(3)]
        limits[min(tiled)] = max_items // side_length ** (len(tiled) - 1)
        return tuple(limits)
