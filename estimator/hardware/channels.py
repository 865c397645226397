"""Finds the writers and readers of each channel.

Each element of a channel array is a separate FIFO. The copies of a replicated kernel share one
graph, so each copy's `get_compute_id` is folded into the index and the predicate of every call.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from estimator.hardware.model import KernelHardware
from frontend.graph.builder import Builder
from frontend.graph.nodes import Channel, Node
from frontend.graph.operators import CHANNEL_CALLS, OPERATORS
from frontend.graph.traversal import list_enclosing_loops

_INPUT_PORT, _OUTPUT_PORT = "<input>", "<output>"  # graph nodes; no kernel has these names


class ChannelEndpoint(NamedTuple):
    """One call that reads or writes a FIFO, in one copy of a kernel."""

    kernel: str
    compute_id: tuple[int, ...]  # empty unless the kernel's copies differ
    node: Node

    @property
    def instance(self) -> str:
        return self.kernel + "".join(f"[{index}]" for index in self.compute_id)


class Fifo(NamedTuple):
    """A channel, or one element of an array of them."""

    channel: Channel
    element: int
    writes: list[ChannelEndpoint]
    reads: list[ChannelEndpoint]

    @property
    def name(self) -> str:
        subscripts, quotient = "", self.element
        for size in reversed(self.channel.dimensions):
            quotient, index = divmod(quotient, size)
            subscripts = f"[{index}]{subscripts}"
        return self.channel.name + subscripts

    @property
    def writers(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(endpoint.instance for endpoint in self.writes))

    @property
    def readers(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(endpoint.instance for endpoint in self.reads))


def find_fifos(kernels: Sequence[KernelHardware]) -> list[Fifo]:
    """Return the FIFOs that `kernels` use; unused ones are not built. Pipes match by name."""
    fifos: dict[tuple[str, int], Fifo] = {}
    for kernel in kernels:
        for endpoint, index in _iter_endpoints(kernel):
            channel: Channel = endpoint.node.detail.channel
            for element in _list_addressed_elements(channel, index):
                fifo = fifos.setdefault((channel.name, element), Fifo(channel, element, [], []))
                (fifo.reads if endpoint.node.op == "channel_read" else fifo.writes).append(endpoint)
    return sorted(fifos.values(), key=lambda fifo: (fifo.channel.location, fifo.element))


def find_connected_kernels(fifos: Sequence[Fifo]) -> list[set[str]]:
    """Return the sets of kernel names that `fifos` connect. Each set runs concurrently."""
    groups: dict[str, set[str]] = {}  # importing networkx would double an estimate's time
    for fifo in fifos:
        names = [endpoint.kernel for endpoint in (*fifo.writes, *fifo.reads)]
        group = set(names).union(*(groups.get(name, ()) for name in names))
        groups.update(dict.fromkeys(sorted(group), group))
    return [group for name, group in groups.items() if name == min(group)]


def compute_port_latency_cycles(
    fifos: Sequence[Fifo], depth_cycles: Mapping[str, int]
) -> int | None:
    """Return the latency of the shortest path from an input port to an output port, or None if
    there is none. `depth_cycles` has the pipeline depth of each kernel that may be on the path."""
    ports = [fifo for fifo in fifos if fifo.channel.io]
    edges = [(_INPUT_PORT, read.kernel) for fifo in ports for read in fifo.reads]
    if not edges:
        return None
    import networkx

    edges += [(write.kernel, _OUTPUT_PORT) for fifo in ports for write in fifo.writes]
    edges += [(w.kernel, r.kernel) for fifo in fifos for w in fifo.writes for r in fifo.reads]
    weights = {**depth_cycles, _OUTPUT_PORT: 0}
    graph: networkx.DiGraph[str] = networkx.DiGraph()
    graph.add_node(_INPUT_PORT)
    graph.add_weighted_edges_from(
        (source, target, weights[target]) for source, target in edges if target in weights
    )
    latency = networkx.single_source_dijkstra_path_length(graph, _INPUT_PORT).get(_OUTPUT_PORT)
    return None if latency is None else int(latency)


def _list_addressed_elements(channel: Channel, index: Node) -> Sequence[int]:
    """Return the elements of `channel` that `index` may select: all, unless it is constant."""
    elements = range(prod(channel.dimensions))
    if index.op != "constant":
        return elements
    return [index.detail] if index.detail in elements else []


def _iter_endpoints(kernel: KernelHardware) -> Iterator[tuple[ChannelEndpoint, Node]]:
    """Yield each reachable channel call in each copy of `kernel`, with its index in that copy."""
    nodes = [node for block in kernel.blocks for node in block.nodes]
    calls = [node for node in nodes if node.op in CHANNEL_CALLS]
    if not calls:
        return
    id_dependent = _find_id_dependent_nodes(calls)
    for compute_id in _list_compute_ids(kernel) if id_dependent else [()]:
        folded = _fold_compute_id(id_dependent, compute_id)
        for call in calls:
            if not any(_is_false(folded.get(guard, guard)) for guard in _list_guards(call)):
                index = folded.get(call.operands[1], call.operands[1])
                yield ChannelEndpoint(kernel.kernel.name, compute_id, call), index


def _list_compute_ids(kernel: KernelHardware) -> list[tuple[int, ...]]:
    grid_shape = kernel.kernel.get_compute_unit_grid(kernel.compute_units)
    return list(product(*map(range, grid_shape)))


def _list_guards(effect: Node) -> list[Node]:
    """Return the predicates of `effect` and of its enclosing loops."""
    return [node.operands[0] for node in (effect, *list_enclosing_loops(effect))]


def _is_false(predicate: Node) -> bool:
    while predicate.op == "branch":
        predicate = predicate.operands[0]
    return predicate.op == "constant" and not predicate.detail


def _find_id_dependent_nodes(calls: Sequence[Node]) -> list[Node]:
    """Return, in topological order, the pure nodes on paths from a `compute_id` to the guards and
    indices of `calls`."""
    pending = [root for call in calls for root in (call.operands[1], *_list_guards(call))]
    cone: set[Node] = set()
    while pending:
        node = pending.pop()
        if node not in cone and not OPERATORS[node.op].effect:
            cone.add(node)
            pending.extend(node.operands)
    id_dependent: dict[Node, None] = {}
    for node in sorted(cone, key=lambda node: node.number):
        if node.op == "compute_id" or any(operand in id_dependent for operand in node.operands):
            id_dependent[node] = None
    return list(id_dependent)


def _fold_compute_id(id_dependent: Sequence[Node], compute_id: tuple[int, ...]) -> dict[Node, Node]:
    if not id_dependent:
        return {}
    builder = Builder(id_dependent[0].location)
    folded: dict[Node, Node] = {}
    for node in id_dependent:
        if node.op == "compute_id":
            value = compute_id[node.detail] if node.detail < len(compute_id) else 0
            folded[node] = builder.make_constant(node.type, value)
        else:
            operands = tuple(folded.get(operand, operand) for operand in node.operands)
            folded[node] = builder.make_pure(node.op, node.type, operands, node.detail)
    return folded
