"""Classifies the addresses of one LSU, and estimates its traffic as if it had DRAM to itself."""

from collections import Counter
from collections.abc import Sequence
from operator import ne, sub
from typing import NamedTuple

from estimator.hardware.model import KernelHardware, Lsu
from estimator.memory_system.records import DramLayout, LsuLayout, TrafficCounts
from estimator.results import AccessPattern
from frontend.analysis.polynomial import ZERO, Polynomial
from frontend.graph.operators import is_lane_id

_MIN_STRIDE_FRACTION = 0.6  # of the steps; with fewer equal ones there is no single stride
_MAX_JUMP_FRACTION = 0.25


class AddressPattern(NamedTuple):
    kind: AccessPattern
    stride_bytes: float | None  # None if scattered


def compute_request_stride(lsu: Lsu, kernel: KernelHardware) -> Polynomial:
    """Return the bytes between successive requests that the linear part of an address gives."""
    loop, offset = lsu.first_access.scope, lsu.offset
    if kernel.kind == "task":
        return offset.compute_stride(loop.iteration) if loop else ZERO
    stride = ZERO
    for lane_id in set(filter(is_lane_id, offset.iter_variables())):
        stride = stride.add_scaled(offset.compute_stride(lane_id), kernel.simd)
    return stride


def classify_addresses(
    addresses: Sequence[int], used_bytes: int, dram: DramLayout
) -> AddressPattern:
    """Return the pattern of the consecutive requests at `addresses`."""
    steps = Counter(map(sub, addresses[1:], addresses))
    step_count = len(addresses) - 1
    stride: float
    stride, stride_count = max(steps.items(), key=lambda entry: entry[1], default=(0, 0))
    short_steps = {step: count for step, count in steps.items() if abs(step) < dram.word_bytes}
    jump_count = step_count - sum(short_steps.values())
    if stride_count >= _MIN_STRIDE_FRACTION * step_count:
        jump_count = step_count - stride_count if abs(stride) >= dram.word_bytes else jump_count
    elif jump_count <= _MAX_JUMP_FRACTION * step_count:
        distance = sum(step * count for step, count in short_steps.items())
        stride = round(distance / (step_count - jump_count), 1)
    elif len(steps) > 4:
        return AddressPattern("scattered", None)
    else:  # a few strides alternate, as in a work-group that is two work-items wide
        stride = min(steps, key=abs)
    if stride == 0:
        return AddressPattern("repeated", 0)
    if abs(stride) > used_bytes:
        return AddressPattern("strided", stride)
    run_bytes = len(addresses) * abs(stride) / (jump_count + 1)
    is_tiled = jump_count > 1 and run_bytes < dram.word_bytes * dram.burst_words
    return AddressPattern("tiled" if is_tiled else "unit-stride", stride)


def estimate_isolated_traffic(
    addresses: Sequence[int], lsu: LsuLayout, dram: DramLayout, iteration_bytes: int | None
) -> TrafficCounts[float]:
    """Return the traffic of a few requests, without the memory system and without NumPy.

    If they come from different threads in a loop, `iteration_bytes` is how far each thread's
    address moves in its next iteration, which a cache may then serve.
    """
    word_bytes, last_byte = dram.word_bytes, lsu.request_bytes - 1
    dram = dram._replace(bank_count=lsu.bank_count) if lsu.bank_count else dram
    merges_words = not (lsu.is_atomic or lsu.is_pipelined)
    words = [address // word_bytes for address in addresses]
    if max([address % word_bytes for address in addresses]) + last_byte >= word_bytes:
        spans = (range(a // word_bytes, (a + last_byte) // word_bytes + 1) for a in addresses)
        words = [word for span in spans for word in span]
    spanned_count, fetched_fraction = len(words), 1.0
    if merges_words:
        words = words[:1] + [
            word for word, last in zip(words[1:], words, strict=False) if word != last
        ]
    if line_count := lsu.cache_bytes // word_bytes:
        words = list(dict.fromkeys(words))
        if iteration_bytes is not None:
            lines = Counter([word % line_count for word in words])
            retained_fraction = list(lines.values()).count(1) / len(words)
            fetched_fraction -= retained_fraction * max(0, 1 - abs(iteration_bytes) / word_bytes)
    jump_count = sum(map(ne, words[1:], [word + 1 for word in words]))
    stripe_bytes = dram.row_bytes * dram.bank_count
    rows = [word * word_bytes // stripe_bytes for word in words]
    banks = (word * word_bytes // dram.interleave_bytes % dram.bank_count for word in words)
    is_spread = dram.interleave_bytes > 0 and (not jump_count or len(set(banks)) > 1)
    word_count = len(words) * fetched_fraction
    if not jump_count and len(addresses) > 2 and merges_words and iteration_bytes is None:
        # One run: its length is more precise than the few words that it touches.
        word_count = (max(addresses) - min(addresses)) / word_bytes / (
            1 - 1 / len(addresses)
        ) or word_count
    return TrafficCounts(
        requests=len(addresses),
        spanned_words=spanned_count,
        words=word_count,
        bursts=max(
            jump_count * fetched_fraction,
            word_count / (1 if lsu.is_pipelined else dram.burst_words),
        ),
        row_misses=(len(set(rows)) - 1) * fetched_fraction,
        row_conflicts=0,
        serial_words=word_count / (dram.bank_count if is_spread else 1),
    )
