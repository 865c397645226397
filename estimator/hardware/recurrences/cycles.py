"""Finds the cycle of a graph with the maximum ratio of latency to dependence distance.

Uses Howard's policy iteration. The policy selects one incoming edge per vertex, which leads back to
some cycle. Each vertex then switches to any edge with a higher cycle ratio, or with an equal ratio
and a higher potential, until none can. A few linear passes suffice for any number of cycles.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from frontend.graph.nodes import Node

_MAX_PASSES = 100
_EPSILON = 1e-6


class DependenceEdge(NamedTuple):
    """The target starts `latency_cycles` after the `source` of `distance` iterations earlier."""

    source: Node
    latency_cycles: float
    distance: int = 0
    logic_cycles: float = 0  # the part of `latency_cycles` that is combinational logic


DependenceGraph = Mapping[Node, Sequence[DependenceEdge]]  # the edges into each vertex
_Score = tuple[float, float]  # (ratio of the vertex's policy cycle, potential)


def find_max_ratio_cycle(graph: DependenceGraph) -> list[DependenceEdge]:
    """Return the edges of the maximum-ratio cycle in dataflow order, or [] if `graph` is acyclic.
    Every cycle must have a positive total distance."""
    graph = _prune_acyclic_sources(graph)
    policy = {vertex: edges[0] for vertex, edges in graph.items()}
    scores: dict[Node, _Score] = {}
    cycles: list[list[DependenceEdge]] = []
    for _ in range(_MAX_PASSES):
        cycles, scores = _evaluate_policy(policy, scores)
        if not _improve_policy(graph, policy, scores):
            break
    return max(cycles, key=compute_cycle_ratio, default=[])


def compute_cycle_ratio(cycle: Sequence[DependenceEdge]) -> float:
    return sum(edge.latency_cycles for edge in cycle) / sum(edge.distance for edge in cycle)


def _prune_acyclic_sources(graph: DependenceGraph) -> DependenceGraph:
    """Return `graph` without the vertices that are unreachable from any cycle, so that each
    remaining vertex has an incoming edge."""
    successors: dict[Node, list[Node]] = {vertex: [] for vertex in graph}
    in_degrees = dict.fromkeys(graph, 0)
    for vertex, edges in graph.items():
        for edge in edges:
            if edge.source in successors:
                successors[edge.source].append(vertex)
                in_degrees[vertex] += 1
    source_vertices = [vertex for vertex, count in in_degrees.items() if not count]
    while source_vertices:
        for target in successors[source_vertices.pop()]:
            in_degrees[target] -= 1
            if not in_degrees[target]:
                source_vertices.append(target)
    return {
        vertex: [edge for edge in edges if in_degrees.get(edge.source)]
        for vertex, edges in graph.items()
        if in_degrees[vertex]
    }


def _evaluate_policy(
    policy: dict[Node, DependenceEdge], previous: dict[Node, _Score]
) -> tuple[list[list[DependenceEdge]], dict[Node, _Score]]:
    cycles: list[list[DependenceEdge]] = []
    scores: dict[Node, _Score] = {}
    for vertex in policy:
        path: dict[Node, int] = {}
        while vertex not in scores and vertex not in path:
            path[vertex] = len(path)
            vertex = policy[vertex].source
        if vertex in path:
            cycles.append([policy[member] for member in list(path)[path[vertex] :]][::-1])
            scores[vertex] = compute_cycle_ratio(cycles[-1]), previous.get(vertex, (0, 0))[1]
        for member in reversed(path):
            if member not in scores:
                scores[member] = _score_edge(policy[member], scores)
    return cycles, scores


def _improve_policy(
    graph: DependenceGraph, policy: dict[Node, DependenceEdge], scores: dict[Node, _Score]
) -> bool:
    improved = False
    for vertex, edges in graph.items():
        old_ratio, old_potential = scores[vertex]
        for edge in edges:
            ratio, potential = _score_edge(edge, scores)
            is_ratio_at_least_equal = ratio > old_ratio - _EPSILON
            if ratio > old_ratio + _EPSILON or (
                is_ratio_at_least_equal and potential > old_potential + _EPSILON
            ):
                policy[vertex], scores[vertex], improved = edge, (ratio, potential), True
                old_ratio, old_potential = ratio, potential
    return improved


def _score_edge(edge: DependenceEdge, scores: dict[Node, _Score]) -> _Score:
    ratio, potential = scores[edge.source]
    return ratio, potential + edge.latency_cycles - ratio * edge.distance
