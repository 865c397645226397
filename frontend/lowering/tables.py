"""Turns an initialised private array that is never written into a constant table, as LLVM does."""

from collections.abc import Sequence

from frontend.analysis.points_to import find_buffers, get_root_address
from frontend.graph.nodes import Access, Buffer
from frontend.graph.program import Kernel
from frontend.graph.traversal import list_effects
from frontend.lowering.context import ConstantInitialiser
from frontend.lowering.storage import set_constant_contents


def convert_read_only_arrays(kernel: Kernel, initialisers: Sequence[ConstantInitialiser]) -> None:
    """Replace each of `initialisers` by constant contents, unless `kernel` modifies its array."""
    effects = list_effects(kernel.body)
    initialising = {e for initialiser in initialisers for e in list_effects(initialiser.effects)}
    accesses = [effect for effect in effects if isinstance(effect, Access)]
    modified: set[Buffer] = {
        buffer
        for access, buffers in find_buffers(kernel, accesses).items()
        if access.op != "load" and access not in initialising
        for buffer in buffers
    }
    for effect in effects:
        if effect.op == "library":
            roots = map(get_root_address, effect.operands)
            modified.update(root.detail for root in roots if root.op == "base")
    for buffer, entries, body, own_effects in initialisers:
        if buffer not in modified:
            set_constant_contents(buffer, entries)
            removed = set(own_effects)
            body[:] = [effect for effect in body if effect not in removed]
