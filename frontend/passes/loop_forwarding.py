"""Forwards stored values to the next iteration's loads, and sinks loop-invariant stores.

These are LLVM's partial redundancy elimination of loads, and its scalar promotion. They turn the
memory recurrences of `a[i] = a[i - 1] + x` and `a[k] += x` into loop-carried values.
"""

from frontend.analysis.kernel_info import SYNCHRONISING_OPS
from frontend.analysis.memory_state import AliasRegions, get_alias_regions
from frontend.graph.builder import Builder
from frontend.graph.folding.addresses import split_displacement
from frontend.graph.nodes import Access, Carried, Loop, Node
from frontend.graph.operators import OPERATORS
from frontend.graph.predicates import implies, simplify_under_condition
from frontend.graph.scalars import VOID
from frontend.graph.traversal import list_effects, list_live_nodes

_MAX_ADDRESS_DEPTH = 32  # operators between an address and the carried values that it depends on
_UNOBSERVABLE_OPS = frozenset(("load", "store", "loop", "shift", "fill"))


def forward_across_iterations(builder: Builder) -> bool:
    """Transform the loops of `builder.body` in place, and return whether any changed. The graph
    must then be copied again, which restores its numbering and folds the result."""
    replacements: dict[Node, Node] = {}
    changed = _transform_loops(builder, builder.body, replacements)
    for node in list_live_nodes(builder.body) if replacements else ():
        node.operands = tuple(replacements.get(operand, operand) for operand in node.operands)
        if isinstance(node, Carried):
            node.initial = replacements.get(node.initial, node.initial)
            node.next = replacements.get(node.next, node.next)
        elif isinstance(node, Loop):
            node.repeat = replacements.get(node.repeat, node.repeat)
    return changed


def _transform_loops(builder: Builder, body: list[Node], replacements: dict[Node, Node]) -> bool:
    changed, effects = False, []
    for effect in body:
        if not isinstance(effect, Loop):
            effects.append(effect)
            continue
        changed |= _transform_loops(builder, effect.body, replacements)
        transform = _LoopTransform(builder, effect, replacements)
        transform.transform_accesses()
        effects += *transform.preheader_loads, effect, *transform.exit_stores
        changed = changed or bool(transform.preheader_loads or transform.exit_stores)
    body[:] = effects
    return changed


def _is_indexed_window(accesses: list[Access]) -> bool:
    """Return whether `accesses` write a private array at constant indices, and read it at a
    variable one. The array stays live, so forwarding would only duplicate its elements."""
    variable_ops = {access.op for access in accesses if access.operands[1].op != "base"}
    return accesses[0].space == "private" and variable_ops == {"load"}


class _LoopTransform:
    def __init__(self, builder: Builder, loop: Loop, replacements: dict[Node, Node]) -> None:
        self._builder, self._loop, self._replacements = builder, loop, replacements
        self._removed: set[Node] = set()
        self.preheader_loads: list[Node] = []
        self.exit_stores: list[Node] = []

    def transform_accesses(self) -> None:
        loop, effects = self._loop, list_effects(self._loop.body)
        ops = {effect.op for effect in effects}
        if "store" not in ops or "library" in ops:
            return
        accesses_by_regions: dict[AliasRegions, list[Access]] = {}
        for access in effects:
            if isinstance(access, Access):
                regions = get_alias_regions(access.buffers)
                accesses_by_regions.setdefault(regions, []).append(access)
        ambiguous = {r for regions in accesses_by_regions if len(regions) > 1 for r in regions}
        ambiguous.update(e.detail.buffer for e in effects if e.op == "shift")
        ambiguous.update(e.detail for e in effects if e.op == "fill")
        for regions, accesses in accesses_by_regions.items():
            is_shared = accesses[0].space != "private" and not ops.isdisjoint(SYNCHRONISING_OPS)
            if is_shared or not ambiguous.isdisjoint(regions) or _is_indexed_window(accesses):
                continue
            if stores := self._index_stores(accesses):
                self._forward_loads(accesses, stores)
                if accesses[0].space == "private" or ops <= _UNOBSERVABLE_OPS:
                    self._sink_stores(accesses, stores)
        loop.body[:] = [effect for effect in loop.body if effect not in self._removed]

    def _index_stores(self, accesses: list[Access]) -> dict[int, list[Access]]:
        """Return the writes among `accesses` by displacement, if all are stores of one type in the
        loop's own body, to one address and to equal or disjoint elements; otherwise {}."""
        stores: dict[int, list[Access]] = {}
        writes = [access for access in accesses if access.op != "load"]
        for store in writes:
            first = writes[0]
            if (
                store.op != "store"
                or store.scope is not self._loop
                or store.operands[1] is not first.operands[1]
                or store.element is not first.element
                or (store.displacement - first.displacement) % first.element.size_bytes
                or any(buffer.volatile for buffer in store.buffers)
            ):
                return {}
            stores.setdefault(store.displacement, []).append(store)
        return stores

    def _forward_loads(self, accesses: list[Access], stores: dict[int, list[Access]]) -> None:
        builder, loop = self._builder, self._loop
        first_store = next(iter(stores.values()))[0]
        next_values: dict[Node, Node] = {
            carried: simplify_under_condition(loop.repeat, carried.next) for carried in loop.carried
        }
        initial_values: dict[Node, Node] = {carried: carried.initial for carried in loop.carried}
        written_displacements: set[int] = set()  # earlier in the iteration
        for load in accesses:
            predicate, address = load.operands[:2]
            if load.op == "store":
                written_displacements.add(load.displacement)
                continue
            is_clobbered = bool(written_displacements) and (
                address is not first_store.operands[1] or load.displacement in written_displacements
            )
            if load.scope is not loop or predicate is not builder.true or is_clobbered:
                continue
            next_address = self._translate_address(address, next_values)
            first_address = self._translate_address(address, initial_values)
            if (
                next_address is None
                or first_address is None
                or load.type is not first_store.element
            ):
                continue
            next_address, step_bytes = split_displacement(next_address)
            sources = stores.get(load.displacement + step_bytes)
            if next_address is first_store.operands[1] and sources:
                if address.scope is loop:
                    value = self._merge_stored_values(sources, None, loop.repeat)
                else:
                    value = self._merge_stored_values(sources, load, builder.true)
                if value:
                    self._replace_load(load, first_address, value)

    def _merge_stored_values(
        self, stores: list[Access], previous: Node | None, condition: Node
    ) -> Node | None:
        """Return the value that `stores` leave in an element which held `previous`, given that
        `condition` is true; None if it depends on an unknown `previous`."""
        for store in stores:
            predicate, _, value = store.operands
            self._builder.location = store.location
            if implies(condition, predicate):
                previous = value
            elif previous is not None:
                previous = self._builder.make_select(predicate, value, previous)
        return previous

    def _replace_load(self, load: Access, first_address: Node, next_value: Node) -> None:
        initial = self._copy_access(load, first_address)
        self.preheader_loads.append(initial)
        carried = self._builder.add_carried(self._loop, initial, load.buffers[0].name)
        carried.next = next_value
        self._replacements[load] = carried
        self._removed.add(load)

    def _sink_stores(self, accesses: list[Access], stores: dict[int, list[Access]]) -> None:
        """Move the stores to an invariant address after the loop, if no load in it remains."""
        builder, loop = self._builder, self._loop
        if any(access.op == "load" and access not in self._removed for access in accesses):
            return
        for element_stores in stores.values():
            store = element_stores[-1]
            if store.operands[1].scope is loop:
                return
            if value := self._merge_stored_values(element_stores, None, builder.true):
                carried = next((c for c in loop.carried if c.next is value), None)
                if carried is None:
                    unused_initial = builder.make_constant(value.type, 0)
                    carried = builder.add_carried(loop, unused_initial, store.buffers[0].name)
                    carried.next = value
                result = builder.make_loop_result(loop, carried)
                self.exit_stores.append(self._copy_access(store, store.operands[1], result))
                self._removed.update(element_stores)

    def _copy_access(self, access: Access, address: Node, *values: Node) -> Access:
        """Return a copy of `access` in the enclosing scope, executed if the loop is entered."""
        loop = self._loop
        address, offset_bytes = split_displacement(address)
        operands = (loop.operands[0], address, *values)
        type = VOID if values else access.type
        copy = Access(access.op, type, operands, None, loop.scope, access.location)
        copy.space, copy.buffers = access.space, access.buffers
        copy.displacement = access.displacement + offset_bytes
        return copy

    def _translate_address(
        self, node: Node, values: dict[Node, Node], depth: int = _MAX_ADDRESS_DEPTH
    ) -> Node | None:
        """Return `node` with each carried value replaced as in `values`, or None if it depends on
        an effect in the loop. Translated nodes are added to `values`."""
        if node.scope is not self._loop:
            return node
        if node in values or not depth or not node.operands or OPERATORS[node.op].effect:
            return values.get(node)
        operands = []
        for operand in node.operands:
            if not (translated := self._translate_address(operand, values, depth - 1)):
                return None
            operands.append(translated)
        self._builder.location = node.location
        values[node] = self._builder.make_pure(node.op, node.type, tuple(operands), node.detail)
        return values[node]
