"""A stencil that reads each neighbour from global memory again.

Each tap of the window needs an LSU, and each element is fetched once for every tap that covers
it. A single work-item can instead stream the input once through a shift register that holds the
last few rows: a line buffer. The taps are then constant indices, and the loop can be vectorised
until it saturates the memory. The row length must be a compile-time constant, or be tiled to one.
"""

from collections import defaultdict
from collections.abc import Iterator
from math import prod

from device_models.board import Resources
from estimator.formatting import format_count
from estimator.hardware.lsu_selection import get_lsu_component_name
from estimator.hardware.model import Lsu
from estimator.rules.impact import Impact
from estimator.rules.index import KernelIndex
from estimator.rules.rule import Rule, RuleExample, RuleViolation
from frontend.analysis.divergence import DATA, PER_THREAD
from frontend.analysis.polynomial import Polynomial, PolynomialAnalysis
from frontend.graph.nodes import Access, Buffer, Node

_MIN_TAP_COUNT = 3
_MAX_WINDOW_EXTENT = 17  # taps in one dimension
_POSITION_OPS = ("global_id", "local_id", "iteration")


class _UnclampedPolynomials(PolynomialAnalysis):
    """Gives an index its value in the interior of the grid, where no clamp applies."""

    def __init__(self, kernel: KernelIndex) -> None:
        super().__init__()
        self._divergence = kernel.hardware.divergence

    def _expand_node(self, node: Node, depth: int) -> Polynomial | None:
        if node.op in ("min", "max", "select") and not node.type.is_float:
            varying = [n for n in node.operands[-2:] if self._divergence.get(n, 0) & PER_THREAD]
            if varying:  # of `x > 0 ? x - 1 : x`, the later node has the offset
                return self.get_polynomial(max(varying, key=lambda n: n.number), depth)
        return super()._expand_node(node, depth)


def _check_kernel(kernel: KernelIndex) -> Iterator[RuleViolation]:
    groups: dict[tuple[Buffer, object], list[Lsu]] = defaultdict(list)
    written: set[Buffer] = set()
    for lsu in kernel.off_chip_lsus:
        access = lsu.first_access
        if access.op != "load":
            written.update(access.buffers)
        elif access.space == "global" and len(access.buffers) == 1:
            groups[access.buffers[0], access.scope].append(lsu)
    polynomials = _UnclampedPolynomials(kernel)
    for (buffer, scope), lsus in groups.items():
        if buffer in written or (len(lsus) == 1 and not scope):
            continue
        loads = [access for lsu in lsus for access in lsu.accesses]
        tap_count, rolled_count = _count_taps(kernel, polynomials, loads)
        is_staged = len(lsus) == 1 and rolled_count == 1
        if tap_count >= _MIN_TAP_COUNT and not is_staged and not _fills_local_memory(kernel, loads):
            yield _make_violation(kernel, buffer, lsus, tap_count, rolled_count)


def _count_taps(
    kernel: KernelIndex, polynomials: PolynomialAnalysis, loads: list[Access]
) -> tuple[int, int]:
    """Return how many reads `loads` make of each element, and the factor due to rolled loops."""
    offsets = [polynomials.get_byte_offset(load) for load in loads]
    centre, divergence = offsets[len(offsets) // 2], kernel.hardware.divergence
    variables = dict.fromkeys(centre.iter_variables())
    if any(divergence.get(variable, 0) & DATA for variable in variables):
        return 0, 1
    strides = {v: centre.compute_stride(v) for v in variables if v.op in _POSITION_OPS}
    extents = {
        variable: extent
        for variable in strides
        if variable.scope and (extent := kernel.get_trip_count(variable.scope) or 0)
        if extent <= _MAX_WINDOW_EXTENT
    }
    steps = [stride for variable, stride in strides.items() if variable not in extents]
    rolled_count = prod(n for v, n in extents.items() if _is_one_step(strides[v], steps))
    distances = [offset.add_scaled(centre, -1) for offset in offsets]
    taps = {repr(distance) for distance in distances if _is_neighbour(distance, steps)}
    if len(steps) == 1 and len(taps) > 1 and _is_element_step(steps[0], loads[0]):
        # In a flattened grid, the rows above and below are a row length away.
        taps = {repr(d) for d in distances if not _varies(kernel, d)}
    return len(taps) * rolled_count, rolled_count


def _is_neighbour(distance: Polynomial, steps: list[Polynomial]) -> bool:
    """Return whether `distance` is a sum of small multiples of `steps`."""
    for step in sorted(steps, key=lambda step: (-len(step.terms), -abs(step.constant))):
        monomial = next(iter(step.terms), None)
        size = step.terms[monomial] if monomial else step.constant
        count = round((distance.terms.get(monomial, 0) if monomial else distance.constant) / size)
        if abs(count) < _MAX_WINDOW_EXTENT:
            distance = distance.add_scaled(step, -count)
    return not distance.terms and not distance.constant


def _is_one_step(stride: Polynomial, steps: list[Polynomial]) -> bool:
    remainders = (stride.add_scaled(step, sign) for step in steps for sign in (1, -1))
    return any(not remainder.terms and not remainder.constant for remainder in remainders)


def _is_element_step(step: Polynomial, load: Access) -> bool:
    return not step.terms and abs(step.constant) == load.buffers[0].item_bytes


def _varies(kernel: KernelIndex, distance: Polynomial) -> bool:
    divergence = kernel.hardware.divergence
    return any(divergence.get(variable, 0) & PER_THREAD for variable in distance.iter_variables())


def _fills_local_memory(kernel: KernelIndex, loads: list[Access]) -> bool:
    """Return whether one of `loads` is copied to an on-chip array, as a tile or its halo is."""
    stores = (a for memory in kernel.hardware.memories for lsu in memory.lsus for a in lsu.accesses)
    values = [store.operands[2] for store in stores if store.op == "store"]
    return any(not _find_copied_values(value).isdisjoint(loads) for value in values)


def _find_copied_values(value: Node) -> set[Node]:
    """Return `value`, and the operands that it converts or selects between."""
    operands = {"convert": value.operands, "select": value.operands[1:]}.get(value.op, ())
    return {value, *operands, *(each.operands[0] for each in operands if each.op == "convert")}


def _make_violation(
    kernel: KernelIndex, buffer: Buffer, lsus: list[Lsu], tap_count: int, rolled_count: int
) -> RuleViolation:
    access, time = min((lsu.first_access for lsu in lsus), key=lambda a: a.location), kernel.time
    components: dict[str, float] = defaultdict(float)
    for lsu in lsus[1:]:
        components[get_lsu_component_name(lsu)] += lsu.copy_count
    time_fraction = time.weigh_traffic(lsus) * (1 - 1 / tap_count)
    if access.scope and rolled_count > 1:
        time_fraction += time.weigh_iterations(access.scope.source) * (1 - 1 / rolled_count)
    lsu_count = format_count(sum(lsu.copy_count for lsu in lsus), "LSU")
    return RuleViolation(
        "note",
        access.location,
        f"This stencil reads each element of `{buffer.name}` {tap_count} times.",
        f"It has {lsu_count}; a line buffer reads each element once, through one LSU.",
        f"Stream `{buffer.name}` once through a shift register that spans the window, in a "
        "single-work-item kernel, and read the taps from it.",
        # The line buffer needs RAM blocks too, so only the logic of the LSUs is saved.
        Impact(Resources(alms=kernel.compute_component_area(components).alms), time_fraction),
    )


RULE = Rule(
    "missing-line-buffer",
    __doc__,
    ("warning", "note"),
    bad=RuleExample("""
        __kernel void blur(__global const int *restrict in, __global int *restrict out)
        {
            int i = 1024 * get_global_id(1) + get_global_id(0);
            out[i] = in[i + 1] + in[i + 1024] + in[i + 1026] + in[i + 2049];
        }
    """),
    good=RuleExample("""
        __kernel void blur(__global const int *restrict in, __global int *restrict out, int n)
        {
            int rows[2050];
            for (int i = -2049; i < n; i++) {
                #pragma unroll
                for (int k = 0; k < 2049; k++)
                    rows[k] = rows[k + 1];
                rows[2049] = in[i + 2049];
                if (i >= 0)
                    out[i] = rows[1] + rows[1024] + rows[1026] + rows[2049];
            }
        }
    """),
    check_kernel=_check_kernel,
)
