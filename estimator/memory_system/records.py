"""The records of the memory system. They are plain data, so any stage can hold them."""

from typing import Generic, NamedTuple, TypeVar

_Count = TypeVar("_Count")

# An address holds, from its low bits up: a byte offset, a buffer index and a memory bank.
BUFFER_SHIFT = 40
BANK_SHIFT = 56


class LsuLayout(NamedTuple):
    """One physical LSU. Each SIMD copy and each compute unit has its own."""

    request_bytes: int
    is_write: bool = False
    is_atomic: bool = False
    cache_bytes: int = 0
    shares_cache: bool = False  # it reads through the constant cache
    is_pipelined: bool = False  # it sends each request separately, and makes no bursts
    # Its memory, if that is not the default one. Banks are numbered through all memories.
    first_bank: int = 0
    bank_count: int = 0
    word_time_percent: int = 100  # of the time that a bank of the default memory takes


class DramLayout(NamedTuple):
    """The board's global memory. A bank is a DIMM with its controller, as in the vendor's terms."""

    bank_count: int
    word_bytes: int
    burst_words: int
    interleave_bytes: int  # 0 if each buffer is in one bank
    row_bytes: int
    open_row_count: int  # per bank: one for each internal bank of its DRAM chips
    lookahead_words: int  # that can be queued for one bank while another is served


class TrafficCounts(NamedTuple, Generic[_Count]):
    """Totals of one LSU, or arrays of them by LSU index. They may be added and scaled."""

    requests: _Count
    spanned_words: _Count  # covered by requests; the LSU handles one per cycle
    words: _Count  # transferred to or from DRAM
    bursts: _Count
    row_misses: _Count  # bursts that must open their row
    row_conflicts: _Count  # misses that must wait to close a row, weighted by how recent it is
    serial_words: _Count  # `words`, less those that overlap another bank's transfers


def compute_buffer_address(buffer_index: int, bank: int = 0) -> int:
    """Return the address of the first byte of a buffer. `bank` applies without interleaving."""
    return bank << BANK_SHIFT | (buffer_index + 1) << BUFFER_SHIFT
