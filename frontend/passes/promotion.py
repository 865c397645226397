"""Promotes arrays and address-taken variables to SSA values, if every index is a constant.

That is known only after unrolling, so every candidate is promoted speculatively. A buffer with a
non-constant index is demoted, and the rewrite is repeated if it was already accessed as promoted.
"""

from math import gcd

from frontend.graph.builder import Builder
from frontend.graph.nodes import Buffer, Carried, Loop, Node
from frontend.graph.predicates import simplify_under_condition
from frontend.graph.program import Kernel
from frontend.graph.scalars import BOOL, Scalar, get_integer_type


def is_promotion_candidate(buffer: Buffer, kernel: Kernel) -> bool:
    """Return whether `buffer` is eligible for promotion. Local memory counts as private if `kernel`
    has only one work-item."""
    is_private = buffer.space == "private" or (buffer.space == "local" and not kernel.queries_ids)
    requires_memory = not buffer.attributes.keys() <= {"register", "aligned", "packed", "unused"}
    is_variable = is_private and buffer.contents is None
    return is_variable and not (buffer.is_argument or buffer.volatile or requires_memory)


class _PromotionScope:
    """The values of promoted buffers within one open loop, by byte offset."""

    def __init__(self, loop: Loop | None, written: set[Buffer]) -> None:
        self.loop = loop
        self.written = written
        self.values: dict[Buffer, dict[int, Node]] = {}
        self.carried: dict[tuple[Buffer, int], Carried] = {}
        self.declared: set[Buffer] = set()  # in the loop's body, so never loop-carried


class RegisterPromoter:
    def __init__(self, builder: Builder, slice_bytes: dict[Buffer, int]) -> None:
        """`slice_bytes` has the size of each SSA value, for buffers with mixed access sizes."""
        self._builder = builder
        self._slice_bytes = slice_bytes
        self._scopes = [_PromotionScope(None, set())]
        self.extents: dict[Buffer, set[tuple[int, int]]] = {}  # (offset, size) of each access

    def read_value(self, predicate: Node, buffer: Buffer, offset: int, type: Scalar) -> Node:
        builder = self._builder
        self.extents.setdefault(buffer, set()).add((offset, type.size_bytes))
        slice_bytes = self._slice_bytes.get(buffer, type.size_bytes)
        if slice_bytes >= type.size_bytes:
            value = self._lookup_value(len(self._scopes) - 1, buffer, offset, type)
            if value is None:
                return builder.make_constant(type, 0)
            return self._cast_value(type, simplify_under_condition(predicate, value))
        wide_type = get_integer_type(8 * type.size_bytes, False)
        value = builder.make_constant(wide_type, 0)
        for start in range(0, type.size_bytes, slice_bytes):
            slice_value = self.read_value(
                predicate, buffer, offset + start, get_integer_type(8 * slice_bytes, False)
            )
            shift_bits = builder.make_constant(wide_type, 8 * start)
            slice_value = builder.make_binary(
                "shl", builder.make_convert(slice_value, wide_type), shift_bits
            )
            value = builder.make_binary("or", value, slice_value)
        return self._cast_value(type, value)

    def write_value(self, predicate: Node, buffer: Buffer, offset: int, value: Node) -> None:
        builder, type = self._builder, value.type
        self.extents.setdefault(buffer, set()).add((offset, type.size_bytes))
        slice_bytes = self._slice_bytes.get(buffer, type.size_bytes)
        if slice_bytes < type.size_bytes:
            value = self._cast_value(get_integer_type(8 * type.size_bytes, False), value)
            for start in range(0, type.size_bytes, slice_bytes):
                slice_value = builder.make_binary(
                    "shr", value, builder.make_constant(value.type, 8 * start)
                )
                slice_value = builder.make_convert(
                    slice_value, get_integer_type(8 * slice_bytes, False)
                )
                self.write_value(predicate, buffer, offset + start, slice_value)
            return
        if predicate is not builder.true:
            previous = self._lookup_value(len(self._scopes) - 1, buffer, offset, type)
            if previous is not None:
                value = builder.make_select(predicate, value, self._cast_value(type, previous))
        if not value.name and value.op != "constant":
            value.name = buffer.name
        self._scopes[-1].values.setdefault(buffer, {})[offset] = value

    def declare_buffer(self, buffer: Buffer) -> None:
        """Start a new lifetime of `buffer`, with undefined contents."""
        scope = self._scopes[-1]
        scope.values[buffer] = {}
        scope.declared.add(buffer)

    def enter_loop(self, loop: Loop, written: set[Buffer]) -> None:
        self._scopes.append(_PromotionScope(loop, written))

    def exit_loop(self, loop: Loop) -> None:
        scope = self._scopes.pop()
        for buffer, values in scope.values.items():
            if buffer in scope.declared:
                continue
            for offset, value in values.items():
                carried = self._get_or_create_carried(
                    scope, len(self._scopes) - 1, buffer, offset, value.type
                )
                carried.next = self._cast_value(carried.type, value)
                if carried.next is not carried:
                    result = self._builder.make_pure("result", carried.type, (loop,), carried)
                    self._scopes[-1].values.setdefault(buffer, {})[offset] = result

    def find_partial_overlaps(self) -> dict[Buffer, int]:
        """Return each buffer that has partially overlapping accesses, mapped to a slice size in
        bytes that divides all their offsets and sizes."""
        slice_bytes = {}
        for buffer, extents in self.extents.items():
            ordered = sorted(extents)
            ends = [offset + size_bytes for offset, size_bytes in ordered]
            overlaps = any(
                end > next_extent[0] for end, next_extent in zip(ends, ordered[1:], strict=False)
            )
            if overlaps and buffer not in self._slice_bytes:
                slice_bytes[buffer] = gcd(*[number for extent in ordered for number in extent])
        return slice_bytes

    def _lookup_value(self, level: int, buffer: Buffer, offset: int, type: Scalar) -> Node | None:
        """Return the value at `offset` of `buffer` in scope `level`, or None if undefined."""
        scope = self._scopes[level]
        values = scope.values.get(buffer)
        if values is not None and offset in values:
            return values[offset]
        if level == 0 or buffer in scope.declared:
            return None
        if buffer not in scope.written:
            return self._lookup_value(level - 1, buffer, offset, type)
        carried = self._get_or_create_carried(scope, level - 1, buffer, offset, type)
        scope.values.setdefault(buffer, {})[offset] = carried
        return carried

    def _get_or_create_carried(
        self, scope: _PromotionScope, outer_level: int, buffer: Buffer, offset: int, type: Scalar
    ) -> Carried:
        carried = scope.carried.get((buffer, offset))
        if carried is None:
            assert scope.loop is not None
            initial = self._lookup_value(outer_level, buffer, offset, type)
            initial = (
                self._cast_value(type, initial) if initial else self._builder.make_constant(type, 0)
            )
            carried = self._builder.add_carried(scope.loop, initial, buffer.name)
            scope.carried[buffer, offset] = carried
        return carried

    def _cast_value(self, type: Scalar, value: Node) -> Node:
        if value.type is type:
            return value
        same_bits = value.type.bits == type.bits and type is not BOOL
        return self._builder.make_pure("bitcast" if same_bits else "convert", type, (value,))
