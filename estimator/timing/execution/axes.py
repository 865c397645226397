"""Plans, independently of the launch, how each axis of a kernel is sampled.

An axis is a work-item id or a loop's iteration. The conditions that vary along it are traced, so
that a rare one is counted exactly. An axis that changes the work inside it needs many points, and
one that changes nothing needs one.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from estimator.hardware.model import Block, KernelHardware, LoopPipeline, Lsu
from estimator.memory_system.pipeline import compute_arbiter_cycles, count_group_slots
from estimator.timing.execution.closed_forms import (
    ALL_IDS,
    GROUP_ID,
    LOADED,
    LOCAL_ID,
    LOCAL_IDS,
    RECEIVED,
    ClosedForms,
    get_inner_loop_bits,
    get_loop_bit,
)
from estimator.timing.execution.cuts import (
    AXIS_OPS,
    LinearConditions,
    LinearForm,
    has_narrow_counter,
)
from estimator.timing.execution.expressions import make_constant, make_node
from estimator.timing.execution.slices import Slice
from frontend.analysis.divergence import DATA, ITEM
from frontend.graph.nodes import Loop, Node
from frontend.graph.operators import CHANNEL_CALLS
from frontend.graph.scalars import BOOL
from frontend.graph.traversal import list_enclosing_loops

Stages = Sequence[Block | LoopPipeline]

_PREDICATE_OPS = ("and", "or", "not", "branch")
_PERIODIC_OPS = ("rem", "and", "or", "xor", "carried", "result", "load", "call")


class Role(Enum):
    CONTROL = auto()  # a condition of a loop's entry or of a channel call
    GUARD = auto()  # a condition of a memory access
    AMOUNT = auto()  # a trip count, or a value that is sent to a channel
    INDEX = auto()  # a nonlinear part of an address
    ADDRESS = auto()


Roots = dict[tuple[Node, Role], None]

_CONDITIONS = (Role.CONTROL, Role.GUARD)


class Axis(NamedTuple):
    variable: Node  # an id or an iteration
    bits: int
    linear_forms: Sequence[LinearForm]  # of its conditions, if they are all linear
    traced: Sequence[tuple[Node, Role]]
    is_varying: bool  # the work inside it differs between indices that take the same path
    is_irregular: bool  # a condition that depends on no inner axis cannot be traced
    has_nonlinear_inner_condition: bool
    has_extremes: bool  # an address or its guard depends on it
    has_irregular_index: bool

    @property
    def has_traced_conditions(self) -> bool:
        return any(role is not Role.INDEX for _, role in self.traced)

    @property
    def needs_strata(self) -> bool:
        return self.is_varying or any(form.low is not form.high for form in self.linear_forms)


class SamplingPlan:
    def __init__(self, kernel: KernelHardware) -> None:
        self.kernel = kernel
        self.forms = ClosedForms(kernel)
        self.lsus: dict[Block, list[Lsu]] = {}  # those that can stall
        self.guards: dict[Lsu, tuple[Node, ...]] = {}
        self.leaders: dict[Lsu, Lsu] = {}  # the first global LSU that differs only by an offset
        self.channel_calls: dict[Block, list[Node]] = {}
        self.barrier_loops: set[Loop] = set()
        for block in kernel.blocks:
            self._add_block(block)
        # If work-groups queue for a resource, each is sampled whole: its local ids are the
        # innermost axes of every loop that has a barrier.
        self.group_slots = count_group_slots(kernel)
        self.is_grouped = kernel.kind == "ndrange" and self.group_slots is not None
        self._slices: dict[tuple[Node, ...], Slice] = {}
        # The loop before an LSU in its scope, which work-items leave out of order.
        self.reordering_loops: dict[Lsu, Loop] = {}
        self.loop_axes: dict[Loop, Axis] = {}
        self.item_axes: dict[Loop | None, list[Axis]] = {}
        self.varying_depths: dict[Loop | None, int] = {}  # varying axes inside, on any one path
        item_roots, roots = self._plan_stages(kernel.stages, None)
        self.has_received_control = any(
            self.forms.get_mask(node) & RECEIVED for node, role in roots if role is not Role.ADDRESS
        )
        self.outer_axes: list[Axis] = []
        if self.is_grouped:
            self.item_axes[None] = self._plan_id_axes("local_id", item_roots, None, 0)
            self.outer_axes = self._plan_id_axes("group_id", roots, None, LOCAL_IDS)
        elif kernel.kind == "ndrange":
            self.outer_axes = self._plan_id_axes("global_id", roots, None, 0)

    def _add_block(self, block: Block) -> None:
        self.lsus[block] = [
            lsu
            for lsu in block.lsus
            if lsu.kind != "on-chip" or compute_arbiter_cycles(lsu, self.kernel)
        ]
        leaders: dict[object, Lsu] = {}
        for lsu in self.lsus[block]:
            self.guards[lsu] = tuple(dict.fromkeys(access.operands[0] for access in lsu.accesses))
            if lsu.kind != "on-chip":
                access, terms = lsu.first_access, frozenset(lsu.offset.terms.items())
                key = access.op, access.buffers, terms, lsu.used_bytes, lsu.kind, lsu.cached
                self.leaders[lsu] = leaders.setdefault(key, lsu)
        self.channel_calls[block] = [node for node in block.nodes if node.op in CHANNEL_CALLS]
        if block.barrier:
            self.barrier_loops.update(list_enclosing_loops(block.barrier))

    def _plan_stages(self, stages: Stages, scope: Loop | None) -> tuple[Roots, Roots]:
        """Plan the loops in `stages`. Return the roots outside barrier loops, and all roots."""
        item_roots: Roots = {}
        barrier_roots: Roots = {}
        self.varying_depths[scope] = 0
        reordering_loop = None
        for stage in stages:
            if isinstance(stage, Block):
                item_roots.update(dict.fromkeys(self._iter_block_roots(stage)))
                if reordering_loop:
                    self.reordering_loops.update(dict.fromkeys(self.lsus[stage], reordering_loop))
                reordering_loop = None if stage.barrier else reordering_loop
                continue
            loop = stage.loop
            if self.kernel.kind == "ndrange" and self.kernel.divergence[loop.repeat] & ITEM:
                reordering_loop = None if loop in self.barrier_loops else reordering_loop or loop
            inner_item_roots, inner_roots = self._plan_stages(stage.stages, loop)
            is_outside_items = self.is_grouped and loop in self.barrier_loops
            later_bits = get_inner_loop_bits(loop) | LOCAL_IDS * is_outside_items
            axis = self._plan_axis(
                loop.iteration, get_loop_bit(loop), later_bits, inner_roots, loop
            )
            self.loop_axes[loop] = axis
            if is_outside_items:
                self.item_axes[loop] = self._plan_id_axes("local_id", inner_item_roots, loop, 0)
            depth = self.varying_depths[loop] + axis.needs_strata
            self.varying_depths[scope] = max(self.varying_depths[scope], depth)
            outer_bits = ALL_IDS | get_loop_bit(loop) - 1 & ~LOADED
            entries = (*inner_roots, *self._iter_loop_roots(loop))
            (barrier_roots if is_outside_items else item_roots).update(
                {entry: None for entry in entries if self.forms.get_mask(entry[0]) & outer_bits}
            )
        return item_roots, item_roots | barrier_roots

    def _iter_block_roots(self, block: Block) -> Iterator[tuple[Node, Role]]:
        guards = [guard for lsu in self.lsus[block] for guard in self.guards[lsu]]
        yield from ((node, Role.GUARD) for node in self._list_conditions(guards))
        for lsu in self.lsus[block]:
            if self.leaders.get(lsu) is lsu:
                yield from self._iter_address_roots(lsu)
        for call in self.channel_calls[block]:
            yield from ((node, Role.CONTROL) for node in self._list_conditions(call.operands[:1]))
            for value in call.operands[1:]:
                if not value.type.is_float and not self.forms.get_mask(value) & (LOADED | RECEIVED):
                    yield value, Role.AMOUNT

    def _iter_address_roots(self, lsu: Lsu) -> Iterator[tuple[Node, Role]]:
        address = lsu.first_access.operands[1]
        yield address, Role.ADDRESS
        for variable in lsu.offset.iter_variables():
            if variable.op not in AXIS_OPS:
                yield variable, Role.INDEX
            elif has_narrow_counter(variable.scope):
                yield address, Role.INDEX

    def _iter_loop_roots(self, loop: Loop) -> Iterator[tuple[Node, Role]]:
        yield from ((node, Role.CONTROL) for node in self._list_conditions(loop.operands))
        for solved in self.forms.get_solved_exits(loop):
            yield solved.trip_count, Role.AMOUNT
        for conjunct in self.forms.list_unsolved_exits(loop):
            yield conjunct.node, Role.AMOUNT

    def _list_conditions(self, predicates: Sequence[Node]) -> list[Node]:
        """Return the operands of the logic in `predicates` that no loaded value decides."""
        conditions, stack = [], list(dict.fromkeys(predicates))
        visited = set(stack)
        while stack:
            node = stack.pop()
            if node.op in _PREDICATE_OPS and node.type is BOOL:
                stack += [operand for operand in node.operands if operand not in visited]
                visited.update(node.operands)
            elif node.op != "constant" and not self._is_loaded(node):
                conditions.append(node)
        return conditions

    def _is_loaded(self, condition: Node) -> bool:
        is_float = bool(condition.operands) and condition.operands[0].type.is_float
        if is_float and self.kernel.divergence[condition] & DATA:
            return True  # spares a walk over the datapath
        return bool(self.forms.get_mask(condition) & LOADED)

    def _plan_id_axes(
        self, op: str, roots: Roots, scope: Loop | None, inner_bits: int
    ) -> list[Axis]:
        """Return an axis for each dimension, outermost first."""
        axes: list[Axis] = []
        inner_bits |= get_inner_loop_bits(scope)
        for dimension in range(3):
            variable = make_node(op, detail=dimension)
            bits = self.forms.get_mask(variable)
            axes.append(self._plan_axis(variable, bits, inner_bits, roots, scope))
            inner_bits |= bits
        return axes[::-1]

    def _plan_axis(
        self, variable: Node, bits: int, inner_bits: int, roots: Roots, scope: Loop | None
    ) -> Axis:
        forms = self.forms
        relevant = [(node, role) for node, role in roots if forms.get_mask(node) & bits]
        is_varying = any(role is Role.AMOUNT for _, role in relevant)
        linear = LinearConditions(forms, variable, inner_bits)
        solved: list[tuple[Node, Role]] = []
        candidates: list[tuple[Node, Role]] = []
        for node, role in relevant:
            if role in _CONDITIONS and linear.add_condition(node):
                solved.append((node, role))
            elif role is Role.ADDRESS or forms.get_mask(node) & LOADED:
                continue
            elif role in _CONDITIONS or self._is_piecewise(node, role, bits):
                candidates.append((node, role))
        traced, untraced = self._select_traceable(candidates, variable, bits, inner_bits, scope)
        linear_forms = linear.list_forms()
        if any(role is not Role.INDEX for _, role in traced):
            traced |= self._select_traceable(solved, variable, bits, inner_bits, scope)[0]
            candidates, linear_forms = candidates + solved, []
        is_irregular = any(
            role is not Role.INDEX and not forms.get_mask(node) & (RECEIVED | inner_bits)
            for node, role in untraced
        )
        has_irregular_index = any(role is Role.INDEX for _, role in untraced)
        has_inner_condition = any(
            role is not Role.INDEX and forms.get_mask(node) & inner_bits
            for node, role in candidates
        )
        return Axis(
            variable,
            bits,
            linear_forms,
            list(traced),
            is_varying or has_inner_condition or bool(untraced),
            is_irregular,
            has_inner_condition,
            bool(relevant),
            has_irregular_index,
        )

    def _is_piecewise(self, root: Node, role: Role, bits: int) -> bool:
        """Return whether `root` may have features that neither strata nor corners would find.

        The ends of an axis find the extremes of a monotonic index, such as a clamp.
        """
        stack, visited = [root], set()
        while stack:
            node = self.forms.resolve_node(stack.pop())
            if node not in visited and self.forms.get_mask(node) & bits:
                visited.add(node)
                if node in self.kernel.divergence and (  # closed forms are not in the graph
                    node.op in _PERIODIC_OPS
                    or (node.op == "select" and role is Role.AMOUNT)
                    or (node.op == "convert" and node.type.bits <= 16)
                    or (node.op == "shl" and self.forms.get_mask(node.operands[1]) & bits)
                ):
                    return True
                stack += node.operands[node.op == "select" :]
        return role is Role.INDEX and has_narrow_counter(root.scope)

    def _select_traceable(
        self,
        roots: Sequence[tuple[Node, Role]],
        variable: Node,
        bits: int,
        inner_bits: int,
        scope: Loop | None,
    ) -> tuple[Roots, list[tuple[Node, Role]]]:
        """Return the projections of those `roots` that can be traced, and the other roots."""
        projections = {
            root: self._project_root(*root, variable, bits, inner_bits, scope) for root in roots
        }
        copies = [copy for one in projections.values() for copy in one]
        if copies and not self._is_traceable(variable, bits, list(dict.fromkeys(copies))):
            for root, one in projections.items():
                if one and not self._is_traceable(variable, bits, one):
                    projections[root] = []
        traced = {(copy, role): None for (_, role), one in projections.items() for copy in one}
        return traced, [root for root, one in projections.items() if not one]

    def get_slice(self, axis: Axis, roots: Sequence[Node]) -> Slice:
        return self._get_slice(axis.variable, axis.bits, roots)

    def _get_slice(self, variable: Node, bits: int, roots: Sequence[Node]) -> Slice:
        key = variable, *roots
        if key not in self._slices:
            self._slices[key] = Slice(self.forms, variable, bits, roots)
        return self._slices[key]

    def _is_traceable(self, variable: Node, bits: int, roots: list[Node]) -> bool:
        slice = self._get_slice(variable, bits, roots)
        return slice.is_complete and not slice.is_nonlinear

    def _project_root(
        self, root: Node, role: Role, variable: Node, bits: int, inner_bits: int, scope: Loop | None
    ) -> list[Node]:
        """Return `root` as a function of `variable`, at the first and at the last index of the
        inner axes. Return no copy if that is impossible, or not worth its cost."""
        mask = self.forms.get_mask(root)
        loop_bits = get_inner_loop_bits(scope)
        if mask & (loop_bits << 1 if role is Role.CONTROL else loop_bits):
            return []
        id_bits = 0 if variable.scope else bits
        if not mask & (inner_bits | id_bits):
            return [root]

        def replace_leaf(leaf: Node, is_last: bool) -> Node | None:
            if leaf.scope:
                count = self.forms.build_trip_count(leaf.scope) if is_last else None
                last = count and make_node("sub", count, make_constant(1))
                return project_node(last, is_last) if last else make_constant(0)
            return _express_id(leaf, variable, inner_bits, is_last)

        def project_node(node: Node, is_last: bool) -> Node | None:
            return self.forms.substitute_leaves(
                node, inner_bits | id_bits, lambda leaf: replace_leaf(leaf, is_last)
            )

        corners = (False, True) if mask & inner_bits else (False,)
        return [copy for is_last in corners if (copy := project_node(root, is_last))]


def _express_id(leaf: Node, variable: Node, inner_bits: int, is_last: bool) -> Node:
    """Return the id `leaf` in terms of `variable`, with ids on inner axes at one of their ends."""
    dimension = leaf.detail
    local_size = make_node("local_size", detail=dimension)
    if variable.op == "global_id" and variable.detail == dimension:
        ops = {"local_id": "rem", "group_id": "div"}
        return make_node(ops[leaf.op], variable, local_size) if leaf.op in ops else variable

    def get_id(op: str, bit: int, size: Node) -> Node:
        if not inner_bits & bit << dimension:
            return make_node(op, detail=dimension)
        return make_node("sub", size, make_constant(1)) if is_last else make_constant(0)

    local_id = get_id("local_id", LOCAL_ID, local_size)
    group_id = get_id("group_id", GROUP_ID, make_node("num_groups", detail=dimension))
    if leaf.op == "global_id":
        return make_node("add", make_node("mul", group_id, local_size), local_id)
    return local_id if leaf.op == "local_id" else group_id
