"""A wide global access that may straddle two DRAM words.

When SIMD or unrolling coalesces accesses, the compiler must prove that the address is a multiple of
the coalesced width. Otherwise it builds a non-aligned LSU, and each request that straddles two
words takes a second cycle. Its cost in time counts only if the address is provably misaligned.
"""

from collections.abc import Iterator
from math import gcd

from estimator.formatting import format_buffer_names, format_count, format_list, format_resources
from estimator.hardware.model import Lsu
from estimator.rules.impact import Impact
from estimator.rules.index import KernelIndex, group_by_line
from estimator.rules.rule import Rule, RuleExample, RuleViolation
from frontend.analysis.divergence import PER_THREAD
from frontend.analysis.polynomial import Monomial
from frontend.graph.operators import is_lane_id

_MIN_WIDTH_BYTES = 16


def _check_kernel(kernel: KernelIndex) -> Iterator[RuleViolation]:
    simd = kernel.hardware.simd
    for lsus in group_by_line(
        lsu for lsu in kernel.off_chip_lsus if _could_be_aligned(kernel, lsu)
    ):
        lsu = max(
            lsus, key=lambda lsu: (_compute_misalignment_bytes(lsu, simd) > 0, lsu.width_bytes)
        )
        width, misalignment = lsu.width_bytes, _compute_misalignment_bytes(lsu, simd)
        word_bytes = kernel.board.memory.word_bytes
        throughput_fraction = 1 / (1 + min(width, word_bytes) / word_bytes)
        buffers = format_buffer_names(lsu.first_access.buffers)
        subject = f"The {lsu.used_bytes}-byte {lsu.first_access.op} of {buffers}"
        aligner_area = kernel.compute_component_area(_count_aligner_components(lsus))
        area = format_resources(aligner_area)
        if misalignment:
            offset = format_count(misalignment, "byte")
            message = f"{subject} is offset {offset} from a {width}-byte boundary."
            cost = f"{area} for alignment logic; throughput drops to {throughput_fraction:.0%}."
            fix = "Pad the buffer to align it, or read aligned blocks and shift them on chip."
        else:
            message = f"{subject} is not provably {width}-byte aligned."
            cost = f"{area} for alignment logic; throughput may drop to {throughput_fraction:.0%}."
            fix = _suggest_alignment(lsu, simd)
        stall_fraction = kernel.time.weigh_requests(lsus, "global-memory") if misalignment else 0
        impact = Impact(aligner_area, min(stall_fraction, 1 - throughput_fraction))
        yield RuleViolation("note", lsu.first_access.location, message, cost, fix, impact)


def _suggest_alignment(lsu: Lsu, simd: int) -> str:
    width = lsu.width_bytes
    if lsu.used_bytes < width:
        return (
            f"Unroll or pad so that a request is a power of two wide, not {lsu.used_bytes} bytes."
        )
    factors = {
        node.detail: width // gcd(width, stride)
        for product, stride in _iterate_strides(lsu, simd)
        for node in product
        if stride % width and node.op == "argument"
    }
    if not factors:
        return f"Make each term of the offset a multiple of {width} bytes."
    names, factor = format_list(f"`{name}`" for name in factors), max(factors.values())
    return f"Pass {names} in units of {factor}, and multiply by {factor} in the kernel."


def _could_be_aligned(kernel: KernelIndex, lsu: Lsu) -> bool:
    """Return whether `lsu` is a non-aligned burst-coalesced LSU that is worth aligning.

    A sliding window whose stride is less than its width cannot be aligned, and a request with a
    constant address has negligible cost.
    """
    if lsu.aligned or lsu.kind != "burst-coalesced":
        return False
    divergence, simd = kernel.hardware.divergence, kernel.hardware.simd
    varying = [
        (p, stride)
        for p, stride in _iterate_strides(lsu, simd)
        if any(divergence[a] & PER_THREAD for a in p)
    ]
    is_sliding_window = any(
        stride < lsu.used_bytes and not product[0].operands
        for product, stride in varying
        if len(product) == 1
    )
    is_significant = (
        lsu.width_bytes >= _MIN_WIDTH_BYTES or _compute_misalignment_bytes(lsu, simd) > 0
    )
    return is_significant and bool(varying) and not is_sliding_window


def _compute_misalignment_bytes(lsu: Lsu, simd: int) -> int:
    """Return the misalignment common to all requests of `lsu`; 0 if it varies or is unknown."""
    if any(stride % lsu.width_bytes for _, stride in _iterate_strides(lsu, simd)):
        return 0
    return lsu.offset.constant % lsu.width_bytes


def _iterate_strides(lsu: Lsu, simd: int) -> Iterator[tuple[Monomial, int]]:
    """Yield each term of the offset of `lsu` with its stride in bytes.

    If the lanes are coalesced, the work-item ID advances by `simd` per request.
    """
    for product, coefficient in lsu.offset.terms.items():
        is_lane = any(map(is_lane_id, product))
        yield product, abs(coefficient) * (simd if is_lane and lsu.copy_count == 1 else 1)


def _count_aligner_components(lsus: list[Lsu]) -> dict[str, float]:
    return {
        "load_aligner": sum(lsu.copy_count for lsu in lsus if lsu.first_access.op == "load"),
        "store_aligner": sum(lsu.copy_count for lsu in lsus if lsu.first_access.op != "load"),
        "aligner_byte": sum(lsu.copy_count * lsu.width_bytes for lsu in lsus),
    }


RULE = Rule(
    "misaligned-access",
    __doc__,
    ("warning", "note"),
    bad=RuleExample("""
        __attribute__((reqd_work_group_size(64, 1, 1), num_simd_work_items(8)))
        __kernel void unpack(__global const int *restrict packet, __global int *restrict out)
        {
            int i = get_global_id(0);
            out[i] = packet[i + 1];  // after a header of one word
        }
    """),
    good=RuleExample("""
        __attribute__((reqd_work_group_size(64, 1, 1), num_simd_work_items(8)))
        __kernel void unpack(__global const int *restrict packet, __global int *restrict out)
        {
            int i = get_global_id(0);
            out[i] = packet[i + 8];  // after a header padded to eight
        }
    """),
    check_kernel=_check_kernel,
)
