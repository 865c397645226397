"""Classifies the dependences that limit a loop, so that its advice is correct."""

from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

from estimator.hardware.aliasing import (
    DependenceAnalysis,
    is_aliasable_global,
    varies_in_loop,
)
from estimator.hardware.model import LoopPipeline, Lsu
from estimator.rules.index import KernelIndex, find_fanin_cone
from frontend.analysis.divergence import DATA, PER_THREAD
from frontend.analysis.polynomial import Polynomial, PolynomialAnalysis
from frontend.graph.nodes import Access, Buffer, Carried, Loop, Node
from frontend.graph.traversal import list_effects, list_loops

_MAX_COMPARED_PAIRS = 4096


class ShiftLoop(NamedTuple):
    """A rolled loop that moves each element of `buffer` by a constant distance."""

    loop: Loop
    buffer: Buffer
    indexing_loops: list[Loop]  # all whose counters index `buffer`; each has a constant trip count


def list_loop_lsus(kernel: KernelIndex, loop: Loop) -> list[Lsu]:
    return [lsu for lsu in kernel.hardware.lsus if varies_in_loop(lsu.first_access, loop)]


def list_aliasable_buffers(kernel: KernelIndex) -> list[Buffer]:
    """Return the global buffers without `restrict` that `kernel` accesses."""
    accessed = {buffer for lsu in kernel.off_chip_lsus for buffer in lsu.first_access.buffers}
    buffers = kernel.get_pointer_buffers("global")
    return [buffer for buffer in buffers if buffer in accessed and is_aliasable_global(buffer)]


def list_aliased_buffers(pipeline: LoopPipeline) -> list[Buffer]:
    """Return the global buffers on the critical cycle, if there are several without `restrict`."""
    nodes = [step.node for step in pipeline.initiation.cycle] if pipeline.initiation else []
    buffers = dict.fromkeys(b for node in nodes if isinstance(node, Access) for b in node.buffers)
    if pipeline.initiation and pipeline.initiation.serial and not buffers:  # it lists no cycle
        names = pipeline.initiation.variable.split(", ")
        accesses = (each for each in list_effects(pipeline.loop.body) if isinstance(each, Access))
        buffers = dict.fromkeys(b for access in accesses for b in access.buffers if b.name in names)
    aliased = list(filter(is_aliasable_global, buffers))
    return aliased if len(aliased) > 1 else []


def iterate_dependences(kernel: KernelIndex, loop: Loop) -> Iterator[tuple[Lsu, Lsu]]:
    """Yield each store and load of one buffer that may access one element in two iterations."""
    lsus = list_loop_lsus(kernel, loop)
    loads = [lsu for lsu in lsus if lsu.first_access.op != "store"]
    stores = [lsu for lsu in lsus if lsu.first_access.op != "load"]
    dependences = DependenceAnalysis()
    for store in stores[: max(1, _MAX_COMPARED_PAIRS // max(1, len(loads)))]:
        for load in loads:
            if store.first_access.buffers == load.first_access.buffers and (
                dependences.compute_distance(store, load, loop)
                or dependences.compute_distance(load, store, loop)
            ):
                yield store, load


def may_be_independent(kernel: KernelIndex, loop: Loop) -> bool:
    """Return whether some input avoids every memory dependence of `loop`, as `ivdep` asserts."""
    pairs = list(iterate_dependences(kernel, loop))
    is_possible = pairs and all(_depends_on_input(kernel, loop, *pair) for pair in pairs)
    return bool(is_possible) and not _has_constant_distance_in_source(kernel, loop)


def _has_constant_distance_in_source(kernel: KernelIndex, loop: Loop) -> bool:
    """Return whether `loop`, as written, loads what an earlier iteration stored.

    The optimised graph may not show this, because such a value is forwarded through a register.
    """
    polynomials = PolynomialAnalysis()
    for rolled in (each for each in list_loops(kernel.source.body) if each.source == loop.source):
        accesses = [effect for effect in list_effects(rolled.body) if isinstance(effect, Access)]
        stores = [access for access in accesses if access.op == "store"]
        loads = [access for access in accesses if access.op == "load"]
        for store, load in islice(product(stores, loads), _MAX_COMPARED_PAIRS):
            offset = polynomials.get_byte_offset(store)
            stride = offset.compute_stride(rolled.iteration)
            distance = offset.add_scaled(polynomials.get_byte_offset(load), -1)
            is_constant = stride.constant and not stride.terms and not distance.terms
            if store.buffers == load.buffers and is_constant:
                iteration_count, remainder = divmod(distance.constant, stride.constant)
                if iteration_count > 0 and not remainder:
                    return True
    return False


def _depends_on_input(kernel: KernelIndex, loop: Loop, store: Lsu, load: Lsu) -> bool:
    divergence = kernel.hardware.divergence
    if store.first_access.space == "global" and all(
        any(_is_loaded_index(variable, loop) for variable in lsu.offset.iter_variables())
        for lsu in (store, load)
    ):
        return True
    difference = load.offset.add_scaled(store.offset, -1)
    offset = Polynomial(
        {
            monomial: coefficient
            for monomial, coefficient in difference.terms.items()
            if not any(varies_in_loop(variable, loop) for variable in monomial)
        }
    )
    stride = store.offset.compute_stride(loop.iteration)
    is_row_offset = bool(offset.terms.keys() & stride.terms.keys())
    is_stationary = not stride.terms and not stride.constant and store.first_access.scope is loop
    has_input = any(
        not divergence[variable] & PER_THREAD or divergence[variable] & DATA
        for variable in offset.iter_variables()
    )
    return has_input and not is_row_offset and not is_stationary


def _is_loaded_index(variable: Node, loop: Loop) -> bool:
    """Return whether `variable` is loaded in `loop`, and is wide enough never to repeat."""
    return variable.op == "load" and variable.type.bits >= 32 and varies_in_loop(variable, loop)


def list_polled_accesses(loop: Loop) -> list[Access]:
    """Return the accesses through which `loop` waits for another work-item or kernel.

    Such a loop exits on what it reads at a fixed address, and does nothing else.
    """
    effects = list_effects(loop.body)
    cone = find_fanin_cone(loop.repeat)
    accesses = [
        effect
        for effect in effects
        if isinstance(effect, Access) and effect in cone and effect.operands[1].scope is not loop
    ]
    has_counter = any(node.op in ("iteration", "carried") and node.scope is loop for node in cone)
    is_idle = all(effect in accesses or effect.op == "fence" for effect in effects)
    return accesses if is_idle and not has_counter else []


def find_shift_loops(kernel: KernelIndex) -> list[ShiftLoop]:
    """Return the rolled loops that would make their array a shift register if unrolled."""
    shifts = []
    for memory in kernel.hardware.memories:
        buffer = memory.buffers[0]
        is_shared = buffer.space != "private" and kernel.hardware.kind == "ndrange"
        if is_shared or len(memory.buffers) > 1 or memory.kind not in ("ram", "registers"):
            continue
        loop = next(filter(None, (_find_shift_loop(kernel, lsu) for lsu in memory.lsus)), None)
        loops = loop and kernel.find_indexing_loops(memory)
        if loop and loops and not {*loops} >= {*_iterate_scopes(loop)}:
            shifts.append(ShiftLoop(loop, buffer, loops))
    return shifts


def _iterate_scopes(loop: Loop | None) -> Iterator[Loop]:
    while loop:
        yield loop
        loop = loop.scope


def _find_shift_loop(kernel: KernelIndex, lsu: Lsu) -> Loop | None:
    store, polynomials = lsu.first_access, kernel.hardware.polynomials
    loop = store.scope
    if store.op != "store" or not loop or (loop.iteration,) not in lsu.offset.terms:
        return None
    value = store.operands[2]
    for load in value.operands[1:] if value.op == "select" else (value,):
        if isinstance(load, Access) and load.buffers == store.buffers:
            distance = polynomials.get_byte_offset(load).add_scaled(lsu.offset, -1)
            if distance.constant and not distance.terms:
                return loop
    return None


def find_float_accumulators(kernel: KernelIndex, loop: Loop) -> list[str]:
    """Return the float variables that `loop` only adds to, and reads for nothing else."""
    users: dict[Node, list[Node]] = {}
    for node in kernel.hardware.divergence:
        sources = (node.initial, node.next) if isinstance(node, Carried) else node.operands
        for source in sources:
            users.setdefault(source, []).append(node)
    verdicts: dict[str, bool] = {}
    for carried in loop.carried:
        if carried.type.is_float and carried.name:
            verdicts[carried.name] = verdicts.get(carried.name, True) and _is_sum(carried, users)
    return [name for name, is_sum in verdicts.items() if is_sum]


def _is_sum(carried: Carried, users: dict[Node, list[Node]]) -> bool:
    chain: set[Node] = {carried}
    pending: list[Node] = [carried]
    while pending:
        for user in users.get(pending.pop(), ()):
            if user not in chain:
                chain.add(user)
                pending.append(user)
    # The operands that must be partial results of the sum, as alternatives for each operator.
    patterns = {"add": ((1, 0), (0, 1)), "sub": ((1, 0),), "select": ((0, 1, 1),)}
    return carried.next in chain - {carried} and all(
        tuple(operand in chain for operand in node.operands) in patterns.get(node.op, ())
        for node in chain - {carried}
    )
