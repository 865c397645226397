"""The nodes of a loop body, and the analysis of which ones vary across iterations."""

from collections.abc import Iterable, Iterator

from estimator.hardware.aliasing import DependenceAnalysis, may_alias, varies_in_loop
from estimator.hardware.blocks import iter_blocks, iter_loop_pipelines
from estimator.hardware.model import KernelHardware, LoopPipeline
from frontend.graph.nodes import Access, Carried, Loop, Node
from frontend.graph.operators import OPERATORS


class LoopBody:
    """One loop, including its inner loops."""

    def __init__(
        self, pipeline: LoopPipeline, kernel: KernelHardware, dependences: DependenceAnalysis
    ) -> None:
        blocks = list(iter_blocks(pipeline.stages))
        self.kernel = kernel
        self.dependences = dependences
        self.pipeline = pipeline
        self.loop = pipeline.loop
        self.inner_loops = [inner.loop for inner in iter_loop_pipelines(pipeline.stages)]
        self.nodes = [node for block in blocks for node in block.nodes]
        self.lsus = [lsu for block in blocks for lsu in block.lsus]
        self.latency = {node: cycles for block in blocks for node, cycles in block.latency.items()}
        self.trip_count = get_constant_trip_count(self.loop, kernel)
        writes = [lsu.first_access for lsu in self.lsus if lsu.first_access.op != "load"]
        self._written_buffers = {buffer for write in writes for buffer in write.buffers}
        self._written_buffers.update(kernel.kernel.delay_lines)

    def _is_read_only_load(self, node: Node) -> bool:
        """Return whether `node` loads from memory that the loop never writes, so that its value
        varies only with its address."""
        return (
            isinstance(node, Access)
            and node.op == "load"
            and not any(buffer.volatile for buffer in node.buffers)
            and not any(may_alias(a, b) for a in node.buffers for b in self._written_buffers)
        )

    def iter_dependencies(
        self, roots: Iterable[Node], through_loop: Loop | None = None
    ) -> Iterator[Node]:
        """Yield the nodes of the body that `roots` transitively depend on.

        The traversal follows the carried values of `through_loop`, and stops at all others.
        """
        pending = list(roots)
        seen: set[Node] = set()
        while pending:
            node = pending.pop()
            if node in seen or not varies_in_loop(node, self.loop):
                continue
            seen.add(node)
            yield node
            if isinstance(node, Carried) and node.scope is through_loop:
                pending += node.initial, node.next
            elif not isinstance(node, Loop):
                pending += node.operands[1:] if node.op == "load" else node.operands

    def varies_across_iterations(
        self, roots: Iterable[Node], ignored_loop: Loop | None = None
    ) -> bool:
        """Return whether `roots` vary across iterations, ignoring the carried values and the
        iteration number of `ignored_loop`."""
        return any(
            self._is_variation_source(node, ignored_loop)
            for node in self.iter_dependencies(roots, ignored_loop)
        )

    def _is_variation_source(self, node: Node, ignored_loop: Loop | None) -> bool:
        if node.op in ("carried", "iteration"):
            return node.scope is not ignored_loop
        return OPERATORS[node.op].effect and not self._is_read_only_load(node)


def get_constant_trip_count(loop: Loop, kernel: KernelHardware) -> int | None:
    trip_counts = [
        record.trip_count for record in kernel.kernel.unroll_results if record.source == loop.source
    ]
    return (
        -(-trip_counts[0] // loop.unroll) if len(set(trip_counts)) == 1 and trip_counts[0] else None
    )
