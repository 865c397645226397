"""Selects the kind of each off-chip LSU, and whether it has a cache."""

from collections.abc import Mapping, Sequence

from device_models.board import Board
from estimator.hardware import compiler_versions
from estimator.hardware.aliasing import (
    DependenceAnalysis,
    may_alias,
    may_overlap,
    may_share_memory,
)
from estimator.hardware.coalescing import is_on_chip, round_up_to_power_of_two
from estimator.hardware.latencies import get_memory_latency_cycles
from estimator.hardware.model import KernelHardware, Lsu, LsuKind
from estimator.hardware.requested_lsus import apply_lsu_request, get_lsu_request
from estimator.inputs.design import Flags
from frontend.analysis.divergence import DATA, GROUP, ITEM, ITERATION, PER_THREAD
from frontend.graph.nodes import Node
from frontend.graph.traversal import list_enclosing_loops

_DEPENDENCE_WINDOW = 32  # LSUs on each side of a store that are checked for a dependence
_MAX_SIMPLE_LSU_BYTES = 64


def configure_global_lsus(
    hardware: KernelHardware, board: Board, flags: Flags, aoc_version: float
) -> None:
    lsus = [lsu for lsu in hardware.lsus if not is_on_chip(lsu.first_access)]
    if not lsus:
        return
    written = {
        buffer
        for lsu in lsus
        if lsu.first_access.op != "load"
        for buffer in lsu.first_access.buffers
    }
    may_cache = (
        flags.caching
        and "load_cache" not in board.chip.lacks
        and (hardware.kind != "task" or aoc_version < compiler_versions.OMITS_TASK_CACHES)
        and not any(_is_uniform_constant_load(lsu, hardware) for lsu in lsus)
    )
    stores = [(index, lsu) for index, lsu in enumerate(lsus) if lsu.first_access.op != "load"]
    for index, lsu in enumerate(lsus):
        buffers = lsu.first_access.buffers
        is_independent = not any(buffer.volatile for buffer in buffers)
        if lsu.first_access.op == "store":
            preceding = lsus[max(0, index - _DEPENDENCE_WINDOW) : index]
            following = lsus[index + 1 : index + 1 + _DEPENDENCE_WINDOW]
            lsu.needs_write_ack = _has_dependent_access(lsu, preceding, following)
            is_independent = is_independent and not lsu.needs_write_ack
        else:
            is_independent = is_independent and not any(
                may_alias(a, b) for a in buffers for b in written
            )
        lsu.kind = _select_lsu_kind(lsu, hardware, is_independent)
        if aoc_version >= compiler_versions.HAS_TYPE_BASED_ALIAS_ANALYSIS and _can_hoist_load(
            lsu, stores, hardware
        ):
            lsu.kind = "simple"
        if not _is_kind_supported(lsu, board, aoc_version):
            lsu.kind = "burst-coalesced"
        if lsu.kind == "burst-coalesced" and lsu.first_access.op == "load" and may_cache:
            lsu.cached = is_independent and _may_reuse_addresses(lsu, hardware)
            if aoc_version >= compiler_versions.HAS_REVISED_LSU_SELECTION and not lsu.cached:
                lsu.cached = _is_cached_by_revised_rules(lsu, index, stores, hardware)
        if request := get_lsu_request(lsu):
            apply_lsu_request(lsu, request, is_independent, board)
        latency_component = (
            "write_acknowledge" if lsu.needs_write_ack else get_lsu_component_name(lsu)
        )
        if lsu.kind == "pipelined":  # it has the same round trip to DRAM
            latency_component = latency_component.replace("pipelined", "burst_coalesced")
        lsu.latency_cycles = get_memory_latency_cycles(latency_component, board, aoc_version)


def get_lsu_component_name(lsu: Lsu) -> str:
    """Return the device model's component name for `lsu`, such as "burst_coalesced_load"."""
    kind = lsu.kind.replace("-", "_")
    return "atomic_unit" if lsu.kind == "atomic" else f"{kind}_{lsu.first_access.op}"


def count_global_lsus(kernels: Sequence[KernelHardware]) -> int:
    return sum(
        lsu.copy_count * kernel.compute_units
        for kernel in kernels
        for lsu in kernel.lsus
        if lsu.kind != "on-chip"
    )


def compute_constant_cache_bytes(flags: Flags) -> int:
    """Return the cache size that aoc builds: a power of two, and at least the default."""
    return round_up_to_power_of_two(max(flags.const_cache_bytes, Flags().const_cache_bytes))


def _is_uniform_constant_load(lsu: Lsu, hardware: KernelHardware) -> bool:
    """Return whether `lsu` reads one `__constant` address per launch. Builds of kernels with such a
    load have no private caches."""
    access = lsu.first_access
    return access.space == "constant" and not hardware.divergence[access.operands[1]] & PER_THREAD


def _select_lsu_kind(lsu: Lsu, hardware: KernelHardware, is_independent: bool) -> LsuKind:
    """Return the kind of `lsu`. `is_independent` means that it has no dependence to or from another
    access of the kernel."""
    access, is_task = lsu.first_access, hardware.kind == "task"
    if access.op == "atomic":
        return "atomic"
    if access.op == "load":
        uniform = not hardware.divergence[access.operands[1]] & PER_THREAD
        if (uniform and is_independent) or ((uniform or is_task) and access.scope is None):
            return "simple"
        if uniform and not any(buffer.volatile for buffer in access.buffers):
            return "prefetching"
    if access.space == "constant":
        return "constant-cache"
    if is_independent and lsu.aligned and _is_sequential(lsu, hardware):
        if not is_task and access.operands[0].op == "constant":
            return "streaming"
        if is_task and access.op == "load" and len(lsu.accesses) == 1:
            return "prefetching"
    return "burst-coalesced"


def _can_hoist_load(load: Lsu, stores: list[tuple[int, Lsu]], hardware: KernelHardware) -> bool:
    """Return whether `load` has a uniform address and executes only once. Under C's strict aliasing
    rule, floating-point `stores` cannot modify an integer, and vice versa."""
    if (
        load.kind != "prefetching"
        or hardware.divergence[load.first_access.operands[1]] & PER_THREAD
    ):
        return False
    accesses = [(a, b) for _, store in stores for a in load.accesses for b in store.accesses]
    return all(
        a.element.is_float != b.element.is_float and min(a.element.bits, b.element.bits) > 8
        for a, b in accesses
    )


def _is_kind_supported(lsu: Lsu, board: Board, aoc_version: float) -> bool:
    """Return whether `aoc_version` supports the kind of `lsu` on the chip of `board`."""
    if get_lsu_component_name(lsu) in board.chip.lacks:
        return False
    if lsu.kind == "streaming":
        return aoc_version < compiler_versions.HAS_REVISED_LSU_SELECTION
    if aoc_version < compiler_versions.HAS_PREFETCHING_LSU:
        return lsu.kind != "prefetching"
    return lsu.kind != "simple" or lsu.width_bytes <= _MAX_SIMPLE_LSU_BYTES


def _is_cached_by_revised_rules(
    load: Lsu,
    index: int,
    stores: list[tuple[int, Lsu]],
    hardware: KernelHardware,
) -> bool:
    """Return whether later aoc versions cache `load`. They also cache a load with a data-dependent
    predicate, and ignore aliasing `stores` that can only execute after it."""
    if any(buffer.volatile for buffer in load.first_access.buffers):
        return False
    loops = {*list_enclosing_loops(load.first_access)}
    for store_index, store in stores:
        may_precede = store_index < index or not loops.isdisjoint(
            list_enclosing_loops(store.first_access)
        )
        if may_precede and may_share_memory(store, load):
            return False
    return bool(hardware.divergence[load.first_access.operands[0]] & DATA) or _may_reuse_addresses(
        load, hardware
    )


def _is_sequential(lsu: Lsu, hardware: KernelHardware) -> bool:
    """Return whether each request of `lsu` starts at the end address of the previous one."""
    varying = [
        (monomial, coefficient)
        for monomial, coefficient in lsu.offset.terms.items()
        if any(hardware.divergence[variable] & PER_THREAD for variable in monomial)
    ]
    if len(varying) != 1 or len(varying[0][0]) != 1:
        return False
    (variable,), stride = varying[0]
    loop = lsu.first_access.scope
    if hardware.kind == "task":
        return loop is not None and variable is loop.iteration and stride == lsu.used_bytes
    in_order = loop is None and not hardware.loops and variable.op == "global_id"
    return in_order and variable.detail == 0 and stride * hardware.simd == lsu.used_bytes


def _may_reuse_addresses(lsu: Lsu, hardware: KernelHardware) -> bool:
    """Return whether a cache can benefit `lsu`: its addresses are data-dependent, or shared among
    work-items or iterations."""
    variables = set(lsu.offset.iter_variables())
    divergence = hardware.divergence
    if any(
        variable.op != "iteration" and divergence[variable] & (DATA | ITERATION)
        for variable in variables
    ):
        return True
    if any(loop.iteration not in variables for loop in list_enclosing_loops(lsu.first_access)):
        return True
    if hardware.kind == "task":
        return len(list_enclosing_loops(lsu.first_access)) > 1
    dimensions = _find_varying_dimensions(variables, divergence)
    if 0 not in dimensions and 1 < hardware.simd == (hardware.work_group_size or (0,))[0]:
        return False  # its lanes span the work-group, so the address is uniform in dimension 0
    return not dimensions >= hardware.dimensions


def _find_varying_dimensions(variables: set[Node], divergence: Mapping[Node, int]) -> set[int]:
    """Return the NDRange dimensions in which `variables` differ between work-groups."""
    dimensions: set[int] = set()
    pending, seen = list(variables), set(variables)
    while pending:
        node = pending.pop()
        if node.op in ("global_id", "group_id"):
            dimensions.add(node.detail)
        unvisited = {o for o in node.operands if divergence[o] & (ITEM | GROUP)} - seen
        seen |= unvisited
        pending += unvisited
    return dimensions


def _has_dependent_access(store: Lsu, preceding: Sequence[Lsu], following: Sequence[Lsu]) -> bool:
    if any(may_overlap(store, other) for other in following):
        return True
    loops = list_enclosing_loops(store.first_access)
    dependences = DependenceAnalysis()
    return any(
        dependences.compute_distance(store, other, loop)
        for other in (*preceding, *following)
        if may_share_memory(store, other)
        for loop in list_enclosing_loops(other.first_access)
        if loop in loops
    )
