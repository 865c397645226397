"""Kernels and programs: the output of the front end."""

from collections.abc import Mapping
from math import prod
from typing import Literal, NamedTuple

from frontend.diagnostics import Location, SourceWarning, Span
from frontend.graph.nodes import Buffer, Channel, LoopSource, Node, Pragma
from frontend.graph.scalars import Scalar

UnrollOutcome = Literal["rolled", "partial", "full", "automatic", "shift-register", "failed"]
UnrollBlocker = Literal["variable-trip-count", "channel-call"]
DeclarationKind = Literal[
    "kernel", "function", "global pointer argument", "local pointer argument", "parameter",
    "channel or pipe", "variable", "file-scope variable", "type",
]  # fmt: skip


class Attribute(NamedTuple):
    """An attribute with its arguments evaluated. `span` covers `name(arguments)`."""

    arguments: tuple[int | str, ...]
    span: Span


class MemoryDeclaration(NamedTuple):
    """A declaration that has memory attributes, even if nothing is built for it."""

    name: str
    kind: DeclarationKind
    attributes: tuple[tuple[str, Attribute], ...]
    element_bytes: int  # of a variable's first scalar
    size_bytes: int


class KernelParameter(NamedTuple):
    """A pointer argument with its buffer, or one scalar of any other argument."""

    name: str
    type: Scalar
    location: Location
    buffer: Buffer | None = None


class UnrollResult(NamedTuple):
    """The result of unrolling one source loop."""

    source: LoopSource
    outcome: UnrollOutcome
    factor: int
    trip_count: int | None  # None unless it is a constant
    parent: LoopSource | None
    blocker: UnrollBlocker | None = None  # why the outcome is "failed"


class StructLayout(NamedTuple):
    name: str
    size_bytes: int
    used_bytes: int
    alignment_bytes: int
    location: Location


class Kernel(NamedTuple):
    name: str
    location: Location  # of its name
    span: Span  # the whole definition, from its first specifier or attribute
    parameters: tuple[KernelParameter, ...]
    attributes: Mapping[str, Attribute]
    body: list[Node]
    queries_ids: bool  # the source calls a work-item function, even if the call folds away
    global_structs: tuple[StructLayout, ...] = ()  # pointee structs of its pointer arguments
    queries_compute_id: bool = False
    float_regions: tuple[Pragma, ...] = ()  # of each `#pragma clang fp` in the program
    # The optimisation passes set the remaining fields.
    unroll_results: tuple[UnrollResult, ...] = ()
    promoted: tuple[Buffer, ...] = ()  # arrays promoted to SSA values
    delay_lines: tuple[Buffer, ...] = ()
    warnings: tuple[SourceWarning, ...] = ()

    @property
    def is_autorun(self) -> bool:
        return "autorun" in self.attributes

    @property
    def uses_global_offset(self) -> bool:
        attribute = self.attributes.get("uses_global_work_offset")
        return attribute is None or bool(attribute.arguments[0])

    def get_compute_unit_grid(self, compute_units: int) -> list[int]:
        """Return the `num_compute_units` dimensions if their product is `compute_units`.

        Otherwise return the one-dimensional grid `[compute_units]`.
        """
        attribute = self.attributes.get("num_compute_units")
        dimensions = [int(size) for size in attribute.arguments] if attribute else []
        return dimensions if dimensions and prod(dimensions) == compute_units else [compute_units]


class Hint(NamedTuple):
    """The text after `aoc-estimate:` in a comment, and the line of code that it applies to."""

    location: Location
    text: str
    subject_line: int


class Program(NamedTuple):
    kernels: tuple[Kernel, ...]
    channels: tuple[Channel, ...]
    sources: Mapping[str, str]  # the text of each file read, keyed by `Location.file`
    hints: tuple[Hint, ...]
    warnings: tuple[SourceWarning, ...]
    used_macros: frozenset[str] = frozenset()  # every name that was expanded or tested
    searched_header_paths: tuple[tuple[str, bool], ...] = ()  # (path, whether it exists)
    replaced_defines: tuple[tuple[str, Location], ...] = ()  # (-D macro, its #define or #undef)
    memory_declarations: tuple[MemoryDeclaration, ...] = ()
    extensions: tuple[str, ...] = ()  # enabled by a pragma
    # Each of these has the location of its first use.
    channel_suffixes: tuple[tuple[str, Location], ...] = ()  # "altera" or "intel"
    constructs: tuple[tuple[str, Location], ...] = ()  # attributes, pragmas and vendor built-ins
