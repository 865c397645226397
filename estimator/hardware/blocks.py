"""Partitions a kernel into blocks at its loops and barriers, and assigns each live node to one.

A pure node is assigned to the first block that uses it; for a loop invariant, that is the block
before the loop. An operation on loaded data is assigned to the earliest block in which its operands
are available, as in the source.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from estimator.hardware.model import Block, LoopPipeline
from frontend.analysis.divergence import DATA, compute_divergence
from frontend.graph.nodes import Loop, Node
from frontend.graph.operators import OPERATORS
from frontend.graph.program import Kernel

Stages = Sequence[Block | LoopPipeline]

_PINNED_OPS = {op for op, traits in OPERATORS.items() if traits.effect} | {"carried", "result"}


class BlockPartition(NamedTuple):
    stages: Stages
    nodes: list[Node]  # in topological order, with each loop after its body
    divergence: dict[Node, int]


def partition_into_blocks(kernel: Kernel) -> BlockPartition:
    partitioner = _BlockPartitioner(kernel)
    stages = partitioner.build_stages(kernel.body, None, partitioner.entry)
    divergence = compute_divergence(partitioner.nodes)
    partitioner.fill_blocks(divergence)
    return BlockPartition(stages, partitioner.nodes, divergence)


def iter_blocks(stages: Stages) -> Iterator[Block]:
    for stage in stages:
        if isinstance(stage, Block):
            yield stage
        else:
            yield from iter_blocks(stage.stages)


def iter_loop_pipelines(stages: Stages) -> Iterator[LoopPipeline]:
    for stage in stages:
        if isinstance(stage, LoopPipeline):
            yield stage
            yield from iter_loop_pipelines(stage.stages)


def find_coalescing_root(loop: Loop) -> Loop:
    """Return the outermost loop whose `#pragma loop_coalesce` covers `loop`, or else `loop`. The
    coalesced nest is built as one loop."""
    root, outer = loop, loop.scope
    while outer:
        pragma = outer.source.pragmas and outer.source.find_pragma("loop_coalesce")
        if pragma and (pragma.value is None or loop.depth - outer.depth < pragma.value):
            root = outer
        outer = outer.scope
    return root


def iter_coalesced_boundaries(stages: Stages) -> Iterator[Block]:
    """Yield the blocks that end at the entry or exit of a coalesced loop, and are therefore merged
    with the next block."""
    for previous, stage in pairwise(stages):
        if isinstance(stage, LoopPipeline):
            if find_coalescing_root(stage.loop) is not stage.loop:
                yield from iter_blocks([previous, stage.stages[-1]])
            yield from iter_coalesced_boundaries(stage.stages)


def copy_without_schedule(stages: Stages) -> Stages:
    return [
        Block(stage.nodes, stage.location, stage.barrier)
        if isinstance(stage, Block)
        else LoopPipeline(stage.loop, copy_without_schedule(stage.stages))
        for stage in stages
    ]


class _BlockPartitioner:
    def __init__(self, kernel: Kernel) -> None:
        self.entry = Block([], kernel.location)
        self.blocks: list[Block] = []
        self.nodes: list[Node] = []
        self.block_index: dict[Node, int] = {}  # an index into `blocks`
        self.current_block_index: dict[Loop | None, int] = {}

    def build_stages(self, body: list[Node], scope: Loop | None, first_block: Block) -> Stages:
        stages: list[Block | LoopPipeline] = [self._begin_block(first_block, scope)]
        for carried in scope.carried if scope else ():
            self._add_node(carried)
        for effect in body:
            if isinstance(effect, Loop):
                stages.append(self._build_loop_pipeline(effect))
                stages.append(self._begin_block(Block([], effect.location), scope))
                self.block_index[effect] = self.current_block_index[scope]
                self.nodes.append(effect)
                continue
            self._add_node(effect)
            if effect.op == "barrier":
                self.blocks[-1].barrier = effect
                stages.append(self._begin_block(Block([], effect.location), scope))
        return stages

    def fill_blocks(self, divergence: dict[Node, int]) -> None:
        block_index = self.block_index
        has_multiple_blocks = len(self.blocks) > 1
        nodes_by_block: list[list[Node]] = [[] for _ in self.blocks]
        for node in self.nodes:
            if node.op == "result":
                block_index[node] = block_index[node.operands[0]]
            elif node.op == "loop":
                continue
            elif has_multiple_blocks and node.op not in _PINNED_OPS:
                if not node.operands:
                    block_index[node] = 0
                elif divergence[node] & DATA:
                    block_index[node] = max([block_index[operand] for operand in node.operands])
            nodes_by_block[block_index[node]].append(node)
        for block, nodes in zip(self.blocks, nodes_by_block, strict=True):
            block.nodes = nodes

    def _begin_block(self, block: Block, scope: Loop | None) -> Block:
        self.current_block_index[scope] = len(self.blocks)
        self.blocks.append(block)
        return block

    def _build_loop_pipeline(self, loop: Loop) -> LoopPipeline:
        self._add_node(loop.operands[0])
        for carried in loop.carried:
            self._add_node(carried.initial)
        stages = self.build_stages(loop.body, loop, Block([], loop.location))
        self._add_node(loop.repeat)
        for carried in loop.carried:
            self._add_node(carried.next)
        return LoopPipeline(loop, stages)

    def _add_node(self, root: Node) -> None:
        """Assign `root` and its transitive operands to the current blocks of their scopes."""
        block_index = self.block_index
        pending = [root]
        while pending:
            node = pending[-1]
            ready = True
            for operand in node.operands:
                if operand not in block_index:
                    pending.append(operand)
                    ready = False
            if ready and pending.pop() not in block_index:
                block_index[node] = self.current_block_index[node.scope]
                self.nodes.append(node)
