"""Spellings that LLVM canonicalises to one form build the same hardware."""

import pytest

SIMD_8 = {"simd": 8, "work_group_size": 64}
SHIFT = "UNROLLED(k, 511) {0}[k] = {0}[k + 1]; {0}[511] = a[i]; b[i] = {0}[0] + {0}[256];"


def describe_hardware(result):
    (kernel,) = result.kernels
    return (
        sorted((a.direction, a.unit, a.units, a.width_bytes, a.aligned) for a in kernel.accesses),
        [(memory.kind, memory.ram_blocks) for memory in kernel.memories],
        [loop.ii for loop in kernel.loops if loop.pipelined],
    )


@pytest.mark.parametrize(
    ("first", "second", "settings"),
    [
        (
            "b[ID] = a[2 * ID] + a[2 * ID + 1];",
            "b[ID] = a[ID << 1] + a[ID << 1 | 1];",
            SIMD_8,
        ),
        (
            "int row = get_global_id(1); b[row * 64 + LID] = a[row * 64 + LID];",
            "int row = get_global_id(1); b[row << 6 | LID] = a[row << 6 | LID];",
            SIMD_8,
        ),
        (
            "int i = a[ID] >> 4 << 4; UNROLLED(k, 16) y[ID * 16 + k] = x[i + k];",
            "int i = a[ID] & ~15; UNROLLED(k, 16) y[ID * 16 + k] = x[i + k];",
            {},
        ),
        (
            "int taps[512]; FOR(i, n) {" + SHIFT.format("taps") + "}",
            "struct { int taps[512]; } s; FOR(i, n) {" + SHIFT.format("s.taps") + "}",
            {},
        ),
        (
            "FOR(i, n) { UNROLLED(k, 16) b[16 * i + k] = a[16 * i + k]; }",
            "FOR(i, n) { UNROLLED(k, 16) *b++ = *a++; }",
            {},
        ),
        (
            "const int table[128] = {3, 1, 4, 1, 5}; b[ID] = table[a[ID]];",
            "int table[128] = {3, 1, 4, 1, 5}; b[ID] = table[a[ID]];",
            {},
        ),
    ],
)
def test_equivalent_spellings_build_the_same_hardware(snippet, first, second, settings):
    expected, actual = snippet(first, **settings), snippet(second, **settings)
    assert describe_hardware(actual) == describe_hardware(expected)
    assert actual.area == pytest.approx(expected.area, rel=0.01)


@pytest.mark.parametrize("qualifier", ["", "const"])
def test_unrolled_loop_reads_the_values_of_an_initialised_array(snippet, qualifier):
    result = snippet(
        f"{qualifier} float weights[3] = {{1.5f, 2.5f, 3.5f}}; float sum = 0;"
        "UNROLLED(i, 3) sum += weights[i] * x[3 * ID + i]; y[ID] = sum;"
    )
    assert result.area.dsps == 3  # one for each float multiply on Stratix V


def test_initialised_array_that_is_written_is_no_rom(snippet):
    (kernel,) = snippet(
        "int table[128] = {3, 1, 4}; table[n] = a[ID]; b[ID] = table[a[ID + 1]];"
    ).kernels
    assert [memory.kind for memory in kernel.memories] == ["registers"]
