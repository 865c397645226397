"""Divergence analysis: computes what each value depends on, as a bit mask of the flags below.

SIMD replicates only values that have the LANE flag. A value that is uniform over the launch has no
cost.
"""

from collections.abc import Sequence

from frontend.graph.nodes import Access, Carried, Loop, Node

LANE = 1  # the work-item id in dimension 0, the vectorised dimension
ITEM = 2  # any id within the work-group
GROUP = 4
ITERATION = 8
DATA = 16  # a value read from memory or a channel
ARGUMENT = 32

PER_THREAD = LANE | ITEM | GROUP | ITERATION | DATA  # without these, a value is computed once

_FLAGS_BY_OP = {
    "argument": ARGUMENT,
    "global_size": ARGUMENT,
    "local_size": ARGUMENT,
    "num_groups": ARGUMENT,
    "global_offset": ARGUMENT,
    "work_dim": ARGUMENT,
    "group_id": GROUP,
    "local_id": ITEM,
    "global_id": ITEM | GROUP,
    "iteration": ITERATION,
    "carried": ITERATION,
    "load": DATA,
    "atomic": DATA | ITEM | LANE,
    "channel_read": DATA | ITEM,
    "channel_write": DATA | ITEM,
    "library": DATA,
}


def is_per_item(access: Access) -> bool:
    """Return whether `access` addresses a per-work-item private array. A `const` table is shared by
    all work-items."""
    return access.space == "private" and any(buffer.contents is None for buffer in access.buffers)


def compute_divergence(nodes: Sequence[Node]) -> dict[Node, int]:
    """Return the divergence flags of each of `nodes`, which must be in topological order.

    Iterates to a fixed point, because loop-carried values form cycles.
    """
    carried = [node for node in nodes if isinstance(node, Carried)]
    flags: dict[Node, int] = dict.fromkeys(carried, ITERATION)
    carried_by_next_value: dict[Node, list[Carried]] = {}
    for value in carried:
        carried_by_next_value.setdefault(value.next, []).append(value)
    _propagate_flags(nodes, flags)
    # Only these depend on a carried value, so only their flags can change.
    varying_nodes = [node for node in nodes if flags[node] & ITERATION]
    while _propagate_back_edges(carried, carried_by_next_value, flags):
        _propagate_flags(varying_nodes, flags)
    return flags


def _propagate_flags(nodes: Sequence[Node], flags: dict[Node, int]) -> None:
    for node in nodes:
        op = node.op
        node_flags = _FLAGS_BY_OP.get(op, 0)
        for operand in node.operands:
            node_flags |= flags[operand]
        if op == "load":
            # The predicate controls whether a load executes, not the loaded value.
            node_flags = DATA | flags[node.operands[1]]
            if isinstance(node, Access) and is_per_item(node):
                node_flags |= ITEM | LANE
        elif isinstance(node, Carried):
            node_flags = flags[node] | flags[node.initial]
        elif isinstance(node, Loop):
            node_flags |= flags[node.repeat]
            flags[node.iteration] = ITERATION
        elif op == "result":
            node_flags |= flags[node.detail]
        elif node_flags & ITEM and not node.operands and node.detail == 0:
            node_flags |= LANE
        flags[node] = node_flags


def _propagate_back_edges(
    carried: list[Carried], carried_by_next_value: dict[Node, list[Carried]], flags: dict[Node, int]
) -> bool:
    """Merge the flags of each `next` value into its carried value; return whether `flags` changed.
    A worklist covers a whole shift-register chain in one call."""
    changed = False
    worklist = carried.copy()
    while worklist:
        value = worklist.pop()
        if flags[value.next] & ~flags[value]:
            flags[value] |= flags[value.next]
            worklist += carried_by_next_value.get(value, ())
            changed = True
    return changed
