"""The dataflow graph: typed SSA with predicates for branches and nested regions for loops.

A body lists only effects, in program order. Pure nodes are unscheduled: each is unique, belongs to
the innermost loop that it depends on, and is live only while an effect uses it. This makes common
subexpression elimination, loop-invariant code motion and dead code elimination implicit.
"""

from __future__ import annotations

from itertools import count
from math import prod
from typing import Any, Literal, NamedTuple

from frontend.diagnostics import Location, Span
from frontend.graph.scalars import ULONG, VOID, Scalar

AddressSpace = Literal["global", "constant", "local", "private"]

HOST_PORT = "host"  # the `io` of a pipe that the host reads or writes

_node_numbers = count()


class Node:
    """One operator. `operators.py` defines `operands` and `detail` for each `op`."""

    __slots__ = ("detail", "location", "name", "number", "op", "operands", "scope", "type")

    def __init__(
        self,
        op: str,
        type: Scalar,
        operands: tuple[Node, ...],
        detail: Any,
        scope: Loop | None,
        location: Location,
    ) -> None:
        self.op = op
        self.type = type
        self.operands = operands
        self.detail = detail
        self.scope = scope
        self.location = location
        self.name = ""  # the variable that it was first assigned to
        self.number = next(_node_numbers)  # greater than that of every operand

    def __repr__(self) -> str:
        return f"%{self.number}:{self.op}"


class Buffer:
    """A memory object: a pointer argument's target, an array, or an address-taken variable."""

    def __init__(
        self,
        name: str,
        space: AddressSpace,
        size_bytes: int | None,
        element: Scalar,
        location: Location,
    ) -> None:
        self.name = name
        self.space = space
        self.size_bytes = size_bytes  # None for a pointer argument
        self.element = element  # the type of its first scalar
        self.location = location
        self.item_bytes = element.size_bytes  # one array element: a scalar, vector or struct
        self.member_bytes: int | None = None  # size of the largest struct member; bounds any index
        self.dimensions: tuple[int, ...] = ()
        self.is_argument = False
        self.is_image = False
        self.restrict = False
        self.volatile = False
        self.attributes: dict[str, tuple[int | str, ...]] = {}
        self.contents: bytes | None = None  # of an initialised constant table
        self.declared_in: LoopSource | None = None  # its value does not outlive an iteration

    def compute_row_strides_bytes(self) -> list[int]:
        """Return the stride in bytes of each dimension except the last, outermost first."""
        levels = range(1, len(self.dimensions))
        return [prod(self.dimensions[level:]) * self.item_bytes for level in levels]

    def __repr__(self) -> str:
        return f"{self.space} {self.name}"


class LsuRequest(NamedTuple):
    """The LSU that a built-in such as `__pipelined_load` selects for a load or store."""

    kind: Literal["pipelined", "prefetching", "burst-coalesced"]
    cache_bytes: int = 0


class Access(Node):
    """A load, store or atomic of one scalar, at its address operand plus `displacement` bytes."""

    __slots__ = ("buffers", "displacement", "space")

    space: AddressSpace
    displacement: int
    buffers: tuple[Buffer, ...]  # the points-to set; complete once the kernel is optimised

    @property
    def element(self) -> Scalar:
        return self.operands[2].type if self.op == "store" else self.type


class Shift(NamedTuple):
    """A parallel move of `size_bytes` within `buffer`, from offset `source` to `target`."""

    buffer: Buffer
    target: int
    source: int
    size_bytes: int
    bytes_per_stride: int | None = None  # if set, bytes moved per `source`-to-`target` stride


class Channel(NamedTuple):
    """A channel, a channel array (flattened in row-major order), or a pipe."""

    name: str
    width_bits: int
    dimensions: tuple[int, ...]
    depth: int
    io: str | None
    location: Location
    scalars: tuple[Scalar, ...]  # of one element
    is_pipe: bool = False


class ChannelCall(NamedTuple):
    channel: Channel
    blocking: bool


class Pragma(NamedTuple):
    """A loop pragma. `#pragma ivdep safelen(4) array(a)` has value 4 and array "a"."""

    name: str
    value: int | None
    span: Span
    array: str | None = None


class LoopSource(NamedTuple):
    """A source-level loop, shared by all of its inlined and unrolled copies."""

    location: Location
    span: Span
    pragmas: tuple[Pragma, ...] = ()
    origin: Literal["for", "while", "do", "goto", "async_copy", "initialiser"] = "for"
    fusion_pragmas: tuple[Pragma, ...] = ()  # each `loop_fuse` that covers it; 1 if `independent`

    @property
    def is_statement(self) -> bool:
        """Whether this is a `for`, `while` or `do` statement, and so accepts a pragma."""
        return self.origin in ("for", "while", "do")

    def find_pragma(self, name: str) -> Pragma | None:
        return next((pragma for pragma in self.pragmas if pragma.name == name), None)


class Carried(Node):
    """A loop-carried value (phi node): `initial`, then the previous iteration's `next`.

    After the loop its "result" node is the last `next`, or `initial` if the loop was not entered.
    """

    __slots__ = ("initial", "next")

    initial: Node
    next: Node


class Loop(Node):
    """A predicated do-while loop: executes `body` once, then again while `repeat` is true."""

    __slots__ = (
        "body",
        "carried",
        "depth",
        "fused_sources",
        "iteration",
        "repeat",
        "source",
        "unroll",
    )

    repeat: Node

    def __init__(self, predicate: Node, source: LoopSource, scope: Loop | None) -> None:
        super().__init__("loop", VOID, (predicate,), None, scope, source.location)
        self.source = source
        self.fused_sources: tuple[LoopSource, ...] = ()  # of all the loops that it replaces
        self.depth: int = scope.depth + 1 if scope else 1
        self.body: list[Node] = []
        self.carried: list[Carried] = []
        self.unroll = 1  # source iterations per iteration of this loop
        self.iteration = Node("iteration", ULONG, (), None, self, source.location)

    @property
    def sources(self) -> tuple[LoopSource, ...]:
        return self.fused_sources or (self.source,)
