"""Coalesces accesses to adjacent addresses into LSUs.

First the accesses of one work-item are coalesced within each block, across predicates. Then SIMD
lanes with consecutive addresses are coalesced. On-chip accesses coalesce only into whole, aligned
words.
"""

from collections.abc import Iterator, Mapping
from math import gcd

from estimator.hardware.aliasing import get_alias_class
from estimator.hardware.alignment import compute_alignment
from estimator.hardware.model import Block, Lsu
from frontend.analysis.divergence import LANE, is_per_item
from frontend.analysis.polynomial import Monomial, Polynomial, PolynomialAnalysis
from frontend.graph.nodes import Access, Node
from frontend.graph.operators import is_lane_id
from frontend.graph.predicates import are_mutually_exclusive

AccessGroup = list[Access]

_MAX_LSU_WIDTH_BYTES = 256
_MIN_VECTOR_BYTES = 16
_MAX_SPARSE_STRUCT_BYTES = 64  # largest struct whose non-adjacent fields are coalesced


def round_up_to_power_of_two(number: int) -> int:
    return 1 << max(0, number - 1).bit_length()


def is_on_chip(access: Access) -> bool:
    """Return whether `access` addresses on-chip memory. Initialised constant tables are ROMs."""
    if access.space == "constant":
        return bool(access.buffers) and not any(buffer.is_argument for buffer in access.buffers)
    return access.space != "global"


def find_access_groups(block: Block, polynomials: PolynomialAnalysis) -> list[AccessGroup]:
    """Return the accesses of `block`, grouped by contiguous addresses."""
    groups: list[AccessGroup] = []
    open_groups: dict[tuple[object, bool], dict[tuple[object, ...], AccessGroup]] = {}
    terms_by_address: dict[Node, frozenset[object]] = {}
    for node in block.nodes:
        if not isinstance(node, Access):
            if node.op == "fence":
                open_groups.clear()
            elif node.op == "shift":  # it moves only the elements of a delay line
                for groups_by_key in open_groups.values():
                    for key in [k for k, group in groups_by_key.items() if is_on_chip(group[0])]:
                        del groups_by_key[key]
            continue
        address, region = node.operands[1], get_alias_class(node)
        if address not in terms_by_address:
            terms_by_address[address] = frozenset(polynomials.get_polynomial(address).terms.items())
        key, is_load = (node.buffers, terms_by_address[address], node.detail), node.op == "load"
        # Do not reorder loads and stores whose addresses are not comparable.
        if opposite_groups := open_groups.get((region, not is_load)):
            open_groups[region, not is_load] = (
                {key: opposite_groups[key]} if key in opposite_groups else {}
            )
        groups_by_key = open_groups.setdefault((region, is_load), {})
        if node.op == "atomic":
            groups_by_key.clear()
            groups.append([node])
        elif key in groups_by_key:
            groups_by_key[key].append(node)
        else:
            groups.append(groups_by_key.setdefault(key, [node]))
    return [
        subgroup
        for group in groups
        for independent_group in _split_conflicting_stores(group, polynomials)
        for subgroup in _split_into_contiguous_groups(independent_group, polynomials)
    ]


def _split_conflicting_stores(
    group: AccessGroup, polynomials: PolynomialAnalysis
) -> list[AccessGroup]:
    """Return `group`, split by predicate if it writes an address twice.

    The arms of one branch still share an LSU if they write exactly the same addresses.
    """
    if len(group) == 1 or group[0].op != "store":
        return [group]
    offsets = {access: _get_start_offset(access, polynomials) for access in group}
    if len({*offsets.values()}) == len(group):
        return [group]
    branches: dict[Node, AccessGroup] = {}
    for access in group:
        branches.setdefault(access.operands[0], []).append(access)
    groups: list[AccessGroup] = []
    last_groups: dict[frozenset[int], AccessGroup] = {}
    for predicate, branch in branches.items():
        addresses = frozenset(offsets[access] for access in branch)
        other = last_groups.get(addresses)
        if other and are_mutually_exclusive(predicate, other[-1].operands[0]):
            other += branch
        else:
            groups.append(branch)
            last_groups[addresses] = branch
    return groups


def split_unaligned_group(group: AccessGroup, polynomials: PolynomialAnalysis) -> list[AccessGroup]:
    """Return `group`, split if it is unaligned and its accesses are separate sequential streams or
    have different predicates, as in later aoc versions."""
    first, offset = group[0], polynomials.get_byte_offset(group[0])
    width_bytes = round_up_to_power_of_two(
        _get_end_offset(group[-1], polynomials) - _get_start_offset(first, polynomials)
    )
    unrolled = all(access.location == first.location for access in group)
    if (
        unrolled
        or is_on_chip(first)
        or not compute_alignment(offset, first, polynomials) % width_bytes
    ):
        return [group]
    steps = [(monomial[0].op, stride) for monomial, stride in offset.terms.items()]
    if steps == [("global_id", first.element.size_bytes)]:
        return [[access] for access in group]
    branches: dict[Node, AccessGroup] = {}
    for access in group:
        branches.setdefault(access.operands[0], []).append(access)
    return [
        subgroup
        for branch in branches.values()
        for subgroup in _split_into_contiguous_groups(branch, polynomials)
    ]


def build_lsus(
    group: AccessGroup, polynomials: PolynomialAnalysis, divergence: Mapping[Node, int], simd: int
) -> list[Lsu]:
    """Return the LSUs for `group`, normally one. With `simd` > 1, an unaligned group whose lanes
    are contiguous is split into one LSU per access, each serving all lanes."""
    lsu = _build_lsu(group, polynomials, divergence, simd)
    if simd == 1 or len(group) == 1 or lsu.copy_count > 1 or is_on_chip(group[0]):
        return [lsu]
    scalar_lsu = _build_lsu(group, polynomials, divergence, 1)
    if (
        scalar_lsu.aligned
        or _compute_lane_stride(scalar_lsu.offset, divergence) != scalar_lsu.used_bytes
    ):
        return [lsu]
    widths = [access.element.size_bytes * simd for access in group]
    return [
        Lsu(
            [access], polynomials.get_byte_offset(access), width, width, copy_count=1, aligned=False
        )
        for access, width in zip(group, widths, strict=True)
    ]


def _build_lsu(
    group: AccessGroup, polynomials: PolynomialAnalysis, divergence: Mapping[Node, int], simd: int
) -> Lsu:
    first = group[0]
    offset = polynomials.get_byte_offset(first)
    used_bytes = _get_end_offset(group[-1], polynomials) - offset.constant
    alignment = compute_alignment(offset, first, polynomials)
    varies_by_lane = divergence[first.operands[1]] & LANE or first.op == "atomic"
    copy_count = simd if varies_by_lane or is_per_item(first) else 1
    if copy_count > 1 and first.op != "atomic" and not is_per_item(first):
        stride = _compute_lane_stride(offset, divergence) or 0
        merged_bytes = used_bytes + stride * (simd - 1)
        merged_alignment = compute_alignment(offset, first, polynomials, simd)
        is_aligned_word = stride == used_bytes and not merged_alignment % merged_bytes
        if is_on_chip(first) and merged_bytes > _MAX_LSU_WIDTH_BYTES:
            is_aligned_word = False
        # For example, a float3 is padded to 16 bytes.
        is_padded = stride == _get_item_bytes(first) == round_up_to_power_of_two(used_bytes)
        if is_aligned_word or ((is_padded or 0 < stride <= used_bytes) and not is_on_chip(first)):
            used_bytes, alignment, copy_count = merged_bytes, merged_alignment, 1
        elif all(
            _is_single_lane_predicate(access.operands[0], polynomials, divergence)
            for access in group
        ):
            copy_count = 1
    width_bytes = round_up_to_power_of_two(used_bytes)
    return Lsu(group, offset, used_bytes, width_bytes, copy_count, not alignment % width_bytes)


def _get_end_offset(access: Access, polynomials: PolynomialAnalysis) -> int:
    return _get_start_offset(access, polynomials) + access.element.size_bytes


def _get_start_offset(access: Access, polynomials: PolynomialAnalysis) -> int:
    return polynomials.get_polynomial(access.operands[1]).constant + access.displacement


def _split_into_contiguous_groups(
    accesses: AccessGroup, polynomials: PolynomialAnalysis
) -> Iterator[AccessGroup]:
    if len(accesses) == 1:
        yield accesses
        return
    accesses.sort(key=lambda access: _get_start_offset(access, polynomials))
    needs_alignment = is_on_chip(accesses[0]) or _prefers_aligned_words(accesses, polynomials)
    split = _split_into_aligned_words if needs_alignment else _split_at_max_width
    group = [accesses[0]]
    for access in accesses[1:]:
        if not _is_contiguous(group[-1], access, polynomials):
            yield from split(group, polynomials)
            group = []
        group.append(access)
    yield from split(group, polynomials)


def _prefers_aligned_words(accesses: AccessGroup, polynomials: PolynomialAnalysis) -> bool:
    """Return whether `accesses` have different predicates and form aligned vectors. aoc keeps these
    vectors separate instead of merging them into a non-aligned LSU."""
    first = accesses[0]
    if all(access.operands[0] is first.operands[0] for access in accesses):
        return False
    return (
        compute_alignment(polynomials.get_byte_offset(first), first, polynomials)
        >= _MIN_VECTOR_BYTES
    )


def _is_contiguous(previous: Access, access: Access, polynomials: PolynomialAnalysis) -> bool:
    """Return whether `access` can be coalesced after `previous`. Within one global struct or
    vector, a load may span unread fields, and a store may span padding."""
    start, end = _get_start_offset(access, polynomials), _get_end_offset(previous, polynomials)
    if start <= end or is_on_chip(access):
        return start <= end
    item_bytes = _get_item_bytes(access)
    if item_bytes > _MAX_SPARSE_STRUCT_BYTES or (end - 1) // item_bytes != start // item_bytes:
        return False
    return access.op == "load" or start - end < access.element.size_bytes


def _get_item_bytes(access: Access) -> int:
    return access.buffers[0].item_bytes if access.buffers else access.element.size_bytes


def _split_at_max_width(
    group: AccessGroup, polynomials: PolynomialAnalysis
) -> Iterator[AccessGroup]:
    while group:
        access_count = _count_accesses_within(group, polynomials, _MAX_LSU_WIDTH_BYTES)
        yield group[:access_count]
        group = group[access_count:]


def _split_into_aligned_words(
    group: AccessGroup, polynomials: PolynomialAnalysis
) -> Iterator[AccessGroup]:
    index = 0
    while index < len(group):
        alignment = compute_alignment(
            polynomials.get_byte_offset(group[index]), group[index], polynomials
        )
        window = group[index : index + _MAX_LSU_WIDTH_BYTES]
        access_count = _count_accesses_within(
            window, polynomials, gcd(alignment, _MAX_LSU_WIDTH_BYTES)
        )
        yield window[:access_count]
        index += access_count


def _count_accesses_within(
    group: AccessGroup, polynomials: PolynomialAnalysis, size_bytes: int
) -> int:
    limit = _get_start_offset(group[0], polynomials) + size_bytes
    return next(
        (n for n, access in enumerate(group) if n and _get_end_offset(access, polynomials) > limit),
        len(group),
    )


def is_lane_term(monomial: Monomial) -> bool:
    return len(monomial) == 1 and is_lane_id(monomial[0])


def _compute_lane_stride(offset: Polynomial, divergence: Mapping[Node, int]) -> int | None:
    stride = 0
    for monomial, coefficient in offset.terms.items():
        if is_lane_term(monomial):
            stride += coefficient
        elif any(divergence[variable] & LANE for variable in monomial):
            return None
    return stride


def _is_single_lane_predicate(
    predicate: Node, polynomials: PolynomialAnalysis, divergence: Mapping[Node, int]
) -> bool:
    """Return whether `predicate` is true in at most one SIMD lane, like `get_local_id(0) == 0`."""
    pending = [predicate]
    while pending:
        condition = pending.pop()
        if condition.op in ("and", "branch"):
            pending += condition.operands
        elif condition.op == "eq":
            value, other = condition.operands
            if other.op == "constant" and _compute_lane_stride(
                polynomials.get_polynomial(value), divergence
            ):
                return True
    return False
