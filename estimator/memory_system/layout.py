"""Describes a design's LSUs and its board's DRAM to the memory system."""

from math import ceil

from estimator.hardware.global_memories import (
    get_accessed_memory_name,
    get_other_memory,
    list_other_memory_names,
)
from estimator.hardware.lsu_selection import compute_constant_cache_bytes
from estimator.hardware.model import Hardware, Lsu
from estimator.memory_system.records import DramLayout, LsuLayout


def describe_lsu(lsu: Lsu, hardware: Hardware) -> LsuLayout:
    """Return the layout of one copy of the global or constant `lsu`."""
    op = lsu.first_access.op
    if lsu.kind == "constant-cache":
        cache_bytes = compute_constant_cache_bytes(hardware.flags)
        return LsuLayout(lsu.used_bytes, cache_bytes=cache_bytes, shares_cache=True)
    cache_bytes = int(hardware.board.get_constant("load_cache_bytes")) if lsu.cached else 0
    if not lsu.aligned:  # a line holds both words of a request, so each word is stored twice
        cache_bytes //= 2
    layout = LsuLayout(
        lsu.used_bytes,
        op != "load",
        op == "atomic",
        lsu.requested_cache_bytes or cache_bytes,
        is_pipelined=lsu.kind == "pipelined",
    )
    name = get_accessed_memory_name(lsu.first_access, hardware.board)
    return _place_in_memory(layout, name, hardware) if name else layout


def _place_in_memory(layout: LsuLayout, name: str, hardware: Hardware) -> LsuLayout:
    board = hardware.board
    names, memory = list_other_memory_names(hardware.program, board), get_other_memory(name, board)
    earlier_banks = sum(get_other_memory(other, board).banks for other in names if other < name)
    default_bank_gb_s = board.memory.bandwidth_gb_s / board.memory.banks
    return layout._replace(
        first_bank=board.memory.banks + earlier_banks,
        bank_count=memory.banks,
        word_time_percent=ceil(100 * default_bank_gb_s * memory.banks / memory.bandwidth_gb_s),
    )


def describe_dram(hardware: Hardware) -> DramLayout:
    board, memory = hardware.board, hardware.board.memory
    return DramLayout(
        bank_count=memory.banks,
        word_bytes=memory.word_bytes,
        burst_words=memory.burst_words,
        interleave_bytes=memory.interleave_bytes if hardware.flags.interleaving else 0,
        row_bytes=max(memory.word_bytes, int(board.get_constant("dram_row_bytes"))),
        open_row_count=max(1, int(board.get_constant("memory_open_rows"))),
        lookahead_words=int(board.get_constant("memory_lookahead_words")),
    )
