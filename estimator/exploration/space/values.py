"""The work-group sizes and unroll factors that are worth searching."""

from collections.abc import Sequence
from math import gcd, prod
from typing import Any

from estimator.hardware.attributes import SIMD_WIDTHS
from estimator.inputs.design import Size
from frontend.graph.nodes import Access, Loop
from frontend.graph.traversal import list_effects

_WORK_GROUP_WIDTHS = (16, 64, 256)
_MAX_TILE_HEIGHT = 16
_UNROLL_FACTORS = (1, 2, 4, 8, 16, 32, 64)


def find_dividing_sizes(global_size: Size | None, is_two_dimensional: bool) -> list[Size]:
    """Return a few one-dimensional work-group sizes and one tile that divide `global_size`.

    Extents that more SIMD widths divide are preferred.
    """
    width, height = (*global_size, 1)[:2] if global_size else (0, 0 if is_two_dimensional else 1)

    def choose_divisor(extent: int, max_length: int) -> int:
        divisors = [n for n in range(1, max_length + 1) if extent % n == 0]
        return max(divisors, key=lambda n: (gcd(n, SIMD_WIDTHS[-1]), n))

    rows = [(choose_divisor(width, max_width), 1, 1) for max_width in _WORK_GROUP_WIDTHS]
    tile = (rows[0][0], choose_divisor(height, _MAX_TILE_HEIGHT), 1)
    return [size for size in dict.fromkeys([*rows, tile]) if prod(size) > 1]


def is_within_bound(size: Size, bound: Sequence[Any]) -> bool:
    if len(bound) == 1:
        return bool(prod(size) <= bound[0])
    return all(extent <= maximum for extent, maximum in zip(size, bound, strict=True))


def list_unroll_factors(trip_count: int | None, max_factor: int) -> set[int]:
    """Return the powers of two up to `max_factor` and below `trip_count`.

    Each is replaced by the largest divisor of a known `trip_count` above half of it, if any.
    """
    factors = {
        factor
        for factor in _UNROLL_FACTORS
        if factor <= max_factor and factor < (trip_count or max_factor + 1)
    }
    if not trip_count:
        return factors
    return {next((n for n in range(f, f // 2, -1) if trip_count % n == 0), f) for f in factors}


def is_data_movement_only(loop: Loop) -> bool:
    """Return whether `loop` only fills, copies or shifts private arrays.

    Fully unrolled, such a loop synthesizes to wires.
    """
    body_effects = list_effects(loop.body)
    stored = [effect.operands[2] for effect in body_effects if effect.op == "store"]
    return (
        bool(stored)
        and all(isinstance(effect, Access) and effect.space == "private" for effect in body_effects)
        and all(value.op in ("constant", "load") for value in stored)
    )
