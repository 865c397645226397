"""Component counts, and the components that implement a delay."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from math import ceil

from device_models.board import Board

ComponentCounts = dict[str, float]  # by component name

LUT_MEMORY_WORDS = 32  # a deeper FIFO needs a RAM block
MAX_REGISTER_DELAY_CYCLES = 3  # a longer delay uses a FIFO


def sum_component_counts(
    addends: Iterable[Mapping[str, float]], multiplier: float = 1
) -> ComponentCounts:
    totals: ComponentCounts = defaultdict(float)
    for counts in addends:
        for component, count in counts.items():
            totals[component] += count * multiplier
    return dict(totals)


def add_delay_components(
    counts: ComponentCounts, bits: int, value_count: int, cycles: int, board: Board
) -> None:
    """Add to `counts` the delay of `value_count` values, `bits` in all, by `cycles`."""
    if cycles <= MAX_REGISTER_DELAY_CYCLES:
        counts["delay_register"] += bits * cycles
    elif cycles <= LUT_MEMORY_WORDS or bits <= value_count:
        counts["short_fifo_bit"] += bits
        counts["short_fifo"] += value_count if bits > value_count else 0
    else:
        counts["long_fifo_bit"] += bits
        counts["long_fifo"] += value_count
        counts["fifo_ram_block"] += count_fifo_ram_blocks(bits, cycles, board)


def count_fifo_ram_blocks(bits: int, words: int, board: Board) -> float:
    chip = board.chip
    return bits / chip.ram_block_width_bits * ceil(words / chip.ram_block_depth)
