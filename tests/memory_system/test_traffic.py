"""Traffic counts of small traces, derived from the layout of the memory."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimator.memory_system.records import DramLayout, LsuLayout, compute_buffer_address
from estimator.memory_system.traffic import MemorySystem, add_counts, split_counts

DRAM = DramLayout(
    bank_count=2,
    word_bytes=64,
    burst_words=16,
    interleave_bytes=1024,
    row_bytes=8192,
    open_row_count=8,
    lookahead_words=12,
)
BASE = compute_buffer_address(0)


def count_stream(offsets, lsu, dram=DRAM):
    offsets = np.array(offsets)
    counts = MemorySystem(dram, [lsu]).count_traffic(np.zeros_like(offsets), BASE + offsets)
    return split_counts(counts)[0]


def test_sequential_requests_merge_into_full_bursts():
    counts = count_stream(range(0, 1 << 16, 4), LsuLayout(4))
    assert counts[:4] == (16384, 16384, 1024, 64)
    assert counts.row_misses == (1 << 16) / DRAM.row_bytes
    assert counts.serial_words == 512


def test_strided_requests_fetch_one_word_each():
    counts = count_stream(range(0, 128 * 100, 128), LsuLayout(4))
    assert (counts.words, counts.bursts) == (100, 100)


def test_misaligned_requests_span_two_words_but_fetch_each_once():
    counts = count_stream(range(4, 6404, 64), LsuLayout(64))
    assert (counts.spanned_words, counts.words) == (200, 101)


def test_stride_of_one_interleaving_period_uses_one_bank():
    counts = count_stream(range(0, 2048 * 100, 2048), LsuLayout(4))
    assert counts.serial_words == counts.words == 100


@pytest.mark.parametrize(("span_bytes", "expected_words"), [(4096, 64), (8192, 3 * 128)])
def test_cache_serves_rereads_that_fit(span_bytes, expected_words):
    counts = count_stream([*range(0, span_bytes, 4)] * 3, LsuLayout(4, cache_bytes=4096))
    assert counts.words == expected_words


def test_constant_cache_is_shared_between_lsus():
    system = MemorySystem(DRAM, [LsuLayout(4, cache_bytes=4096, shares_cache=True)] * 2)
    counts = system.count_traffic(np.array([1, 0, 0, 1]), BASE + np.array([0, 0, 64, 64]))
    assert counts.words.tolist() == [1, 1]


@pytest.mark.parametrize(("row_distance", "expected"), [(1, (2, 0)), (8, (10, 9))])
def test_alternating_rows_conflict_only_in_one_internal_bank(row_distance, expected):
    offsets = np.arange(10) % 2 * row_distance * DRAM.row_bytes
    counts = count_stream(offsets, LsuLayout(4), DRAM._replace(bank_count=1))
    assert (counts.row_misses, counts.row_conflicts) == expected


@pytest.mark.parametrize(("second_bank", "expected_words"), [(0, 2048), (1, 1024)])
def test_buffers_in_different_banks_transfer_concurrently(second_bank, expected_words):
    system = MemorySystem(DRAM._replace(interleave_bytes=0), [LsuLayout(64)] * 2)
    bases = np.array([BASE, compute_buffer_address(1, second_bank)])
    index = np.arange(2048)
    counts = system.count_traffic(index % 2, bases[index % 2] + index // 2 * 64)
    assert counts.serial_words.sum() == expected_words


@given(
    st.lists(st.tuples(st.integers(0, 1), st.integers(0, 1000)), max_size=80), st.integers(0, 80)
)
def test_word_counts_match_a_sequential_cache_model(requests, split_index):
    lsus = [LsuLayout(12, cache_bytes=256), LsuLayout(40, cache_bytes=512)]
    expected, tags = [0, 0], {}
    for lsu, offset in requests:
        for word in range(offset // 64, (offset + lsus[lsu].request_bytes - 1) // 64 + 1):
            line = lsu, word % (lsus[lsu].cache_bytes // 64)
            expected[lsu] += tags.get(line) != word
            tags[line] = word
    system, trace = MemorySystem(DRAM, lsus), np.array(requests, np.int64).reshape(-1, 2)
    first, second = (
        system.count_traffic(part[:, 0], BASE + part[:, 1])
        for part in (trace[:split_index], trace[split_index:])
    )
    assert add_counts(first, second).words.tolist() == expected
