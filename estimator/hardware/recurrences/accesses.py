"""Builds the memory dependence edges of a loop, each with a latency and a distance.

Comparing all pairs of LSUs takes quadratic time in an unrolled body. Above
`_MAX_LSUS_FOR_ALL_PAIRS`, each LSU is compared only with its neighbours in program order and in
address order. Ordering is transitive, so the critical cycles pass through those pairs.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from estimator.hardware.aliasing import is_aliasable_global, may_overlap
from estimator.hardware.coalescing import is_on_chip
from estimator.hardware.model import Lsu
from estimator.hardware.recurrences.body import LoopBody, get_constant_trip_count
from estimator.hardware.recurrences.cycles import DependenceEdge
from estimator.hardware.recurrences.delays import RecurrenceLatencies
from frontend.graph.nodes import Access, Buffer, Node, Shift

TargetedEdge = tuple[Node, DependenceEdge]  # (target, edge)
LsuPair = tuple[Lsu, Lsu]
AccessesByLsu = dict[Lsu, list[Access]]  # program order; edges enter the first, leave the last

_MAX_LSUS_FOR_ALL_PAIRS = 24
_NEIGHBOUR_COUNT = 4


def build_memory_edges(body: LoopBody, latencies: RecurrenceLatencies) -> list[TargetedEdge]:
    shifts = {n.detail.buffer: n for n in body.nodes if n.op == "shift" and n.scope is body.loop}
    index_by_node = {node: index for index, node in enumerate(body.nodes)}
    edges: list[TargetedEdge] = []
    for buffer, lsus in _group_by_alias_class(body.lsus).items():
        if all(lsu.first_access.op == "load" for lsu in lsus):
            continue
        if buffer in shifts:
            edges += _iter_delay_line_edges(body, lsus, shifts[buffer], index_by_node)
            continue
        accesses_by_lsu = {lsu: sorted(lsu.accesses, key=index_by_node.__getitem__) for lsu in lsus}
        lsus.sort(key=lambda lsu: index_by_node[accesses_by_lsu[lsu][0]])
        pairs = _list_candidate_pairs(lsus)
        edges += _iter_intra_iteration_edges(pairs, accesses_by_lsu, latencies, index_by_node)
        if not _is_privatisable(buffer, lsus[0], body):
            edges += _iter_loop_carried_edges(pairs, accesses_by_lsu, latencies, body)
    return edges


def _group_by_alias_class(lsus: Sequence[Lsu]) -> dict[Buffer | None, list[Lsu]]:
    """Group `lsus` by buffer. All global buffers without `restrict` share the key None."""
    lsus_by_class: dict[Buffer | None, list[Lsu]] = {}
    for lsu in lsus:
        buffers = lsu.first_access.buffers
        for key in dict.fromkeys(None if is_aliasable_global(b) else b for b in buffers):
            lsus_by_class.setdefault(key, []).append(lsu)
    return lsus_by_class


def _iter_intra_iteration_edges(
    pairs: list[LsuPair],
    accesses_by_lsu: AccessesByLsu,
    latencies: RecurrenceLatencies,
    index_by_node: dict[Node, int],
) -> Iterator[TargetedEdge]:
    for accesses in accesses_by_lsu.values():
        for previous, current in pairwise(accesses):
            yield current, DependenceEdge(previous, 0)
    for earlier, later in pairs:
        source, target = accesses_by_lsu[earlier][-1], accesses_by_lsu[later][0]
        if index_by_node[source] < index_by_node[target] and may_overlap(earlier, later):
            cycles = latencies.get_ordering_latency(earlier)
            # Written data is readable one cycle later.
            yield target, DependenceEdge(source, cycles + (source.op != "load" and cycles > 0))


def _iter_loop_carried_edges(
    pairs: list[LsuPair],
    accesses_by_lsu: AccessesByLsu,
    latencies: RecurrenceLatencies,
    body: LoopBody,
) -> Iterator[TargetedEdge]:
    for pair in pairs:
        for earlier, later in (pair, pair[::-1]):
            if distance := _compute_effective_distance(body, earlier, later):
                yield (
                    accesses_by_lsu[later][0],
                    DependenceEdge(
                        accesses_by_lsu[earlier][-1],
                        latencies.get_ordering_latency(earlier),
                        distance,
                    ),
                )


def _list_candidate_pairs(lsus: list[Lsu]) -> list[LsuPair]:
    """Return the pairs of `lsus` to test, in input order, omitting pairs of two loads."""
    count = len(lsus)
    if count <= _MAX_LSUS_FOR_ALL_PAIRS:
        index_pairs = set(combinations(range(count), 2))
    else:
        by_address = sorted(range(count), key=lambda index: lsus[index].offset.constant)
        index_pairs = {*_iter_neighbour_pairs(range(count)), *_iter_neighbour_pairs(by_address)}
    pairs = [(lsus[first], lsus[second]) for first, second in sorted(index_pairs)]
    return [(a, b) for a, b in pairs if a.first_access.op != "load" or b.first_access.op != "load"]


def _iter_neighbour_pairs(ring: Sequence[int]) -> Iterator[tuple[int, int]]:
    for position, index in enumerate(ring):
        for step in range(1, _NEIGHBOUR_COUNT + 1):
            other = ring[position - step]
            yield min(index, other), max(index, other)


def _is_privatisable(buffer: Buffer | None, first_lsu: Lsu, body: LoopBody) -> bool:
    """Return whether each iteration has a private copy of `buffer`, because `body` declares it or
    starts by overwriting all of it."""
    if buffer is None or buffer.size_bytes is None:
        return False
    if any(buffer.declared_in in loop.sources for loop in (body.loop, *body.inner_loops)):
        return True
    store, fill_loop = first_lsu.first_access, first_lsu.first_access.scope
    if store.op != "store" or fill_loop is None or fill_loop.scope is not body.loop:
        return False
    return (
        store.operands[0].op == fill_loop.operands[0].op == "constant"
        and first_lsu.offset.terms == {(fill_loop.iteration,): first_lsu.used_bytes}
        and (get_constant_trip_count(fill_loop, body.kernel) or 0) * first_lsu.used_bytes
        >= buffer.size_bytes
    )


def _compute_effective_distance(body: LoopBody, earlier: Lsu, later: Lsu) -> int | None:
    """Return the dependence distance from `earlier` to `later`, or None if there is none. Also
    return None if it is at least the trip count, or if the static schedule orders the store."""
    source, target = earlier.first_access, later.first_access
    if target.op == "store" and source.scope is target.scope and is_on_chip(target):
        memory = body.kernel.memory_by_buffer[target.buffers[0]]
        if not memory.arbitrated:
            return None
    distance = body.dependences.compute_distance(earlier, later, body.loop)
    return None if distance and body.trip_count and distance >= body.trip_count else distance


def _iter_delay_line_edges(
    body: LoopBody, lsus: list[Lsu], shift_node: Node, index_by_node: dict[Node, int]
) -> Iterator[TargetedEdge]:
    """Yield an edge to each tap from the nearest upstream store. Its distance is the number of
    shifts between them."""
    shift: Shift = shift_node.detail
    step = shift.target - shift.source
    accesses = [access for lsu in lsus for access in lsu.accesses]
    slots = {
        access: divmod(body.kernel.polynomials.get_byte_offset(access).constant, step)
        for access in accesses
    }

    def compute_age(access: Access) -> int:
        """Return the slot of `access`, minus 1 if it follows this iteration's shift."""
        return slots[access][0] - (index_by_node[access] > index_by_node[shift_node])

    stores: dict[int, list[tuple[int, int, Access]]] = {}
    for access in accesses:
        if access.op == "store":
            stores.setdefault(slots[access][1], []).append(
                (compute_age(access), -index_by_node[access], access)
            )
    for lane_stores in stores.values():
        lane_stores.sort()
    for load in accesses:
        if load.op == "load":
            lane_stores = stores.get(slots[load][1], [])
            yield from _iter_nearest_store_edges(
                lane_stores, load, compute_age(load), index_by_node[load]
            )


def _iter_nearest_store_edges(
    stores: list[tuple[int, int, Access]], load: Access, age: int, load_index: int
) -> Iterator[TargetedEdge]:
    match_index = bisect_left(stores, (age, -load_index))
    if match_index < len(stores) and stores[match_index][0] == age:
        yield load, DependenceEdge(stores[match_index][2], 0)
    elif upstream_count := bisect_left(stores, (age,)):
        store_age = stores[upstream_count - 1][0]
        yield load, DependenceEdge(stores[bisect_left(stores, (store_age,))][2], 0, age - store_age)
