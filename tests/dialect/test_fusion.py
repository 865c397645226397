"""Loop fusion follows the criteria of the vendor's Best Practices Guide."""

import pytest

FUSE = '_Pragma("loop_fuse %s") { %s }'
FIRST = "FOR(i, n) b[i] = a[i];"
SECOND = "FOR(j, n) y[j] = x[j];"


@pytest.fixture
def count_loops(snippet):
    def count_built_loops(body, aoc_version=22.4, **settings):
        result = snippet(body, board="a10gx", aoc_version=aoc_version, **settings)
        return len(result.hardware.kernels[0].loops)

    return count_built_loops


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (FIRST + SECOND, 1),
        (FIRST + SECOND + "FOR(k, n) b[k] += 2;", 1),
        ("FOR(i, 300) b[i] = 1; for (int j = 600; j > 0; j -= 2) y[j] = 1;", 1),
        (FIRST + "FOR(j, n) y[j] = b[j];", 1),
        (FIRST + "FOR(j, n) y[j] = b[j - 1];", 1),
        (FIRST + "FOR(j, n) y[j] = x[j] * a[n];", 1),
        (f"FOR(r, 9) {{ {FIRST} }} FOR(r, 9) {{ {SECOND} }}", 2),
        ("FOR(i, n) FOR(j, 8) b[8 * i + j] = j; FOR(i, n) y[i] = b[8 * i + 7];", 2),
        ("FOR(i, n) FOR(j, 8) b[8 * i + j] = j; FOR(i, n) y[i] = b[8 * i + 8];", 3),
        (FIRST + "FOR(j, n) y[j] = b[j + 1];", 2),
        (FIRST + "FOR(j, n) y[j] = b[a[j]];", 2),
        (FIRST + "FOR(j, n + 1) y[j] = 1;", 2),
        (FIRST + "y[n] = 0;" + SECOND, 2),
        (FIRST + "if (n & 1)" + SECOND, 2),
        (FIRST + "FOR(j, n) { if (x[j] < 0) break; y[j] = 1; }", 2),
        (FIRST + '_Pragma("nofusion")' + SECOND, 2),
        (FIRST + '_Pragma("ivdep")' + SECOND, 2),
        (f'_Pragma("ivdep") {FIRST} _Pragma("ivdep") {SECOND}', 1),
        ("int s = 0; FOR(i, n) s += a[i]; FOR(j, n) b[j] = s;", 2),
    ],
)
def test_recent_version_fuses_legal_loops_of_equal_trip_counts(count_loops, body, expected):
    assert count_loops(body) == expected


def test_loops_around_a_private_array_are_fused_in_an_ndrange_kernel(count_loops):
    """An aoc 21.1 report has one fused loop for a pair like this."""
    body = "float t[250], s = 0; FOR(i, n) t[i] = x[i * n + ID]; FOR(i, n) s += t[i] * a[i];"
    assert count_loops(body + "y[ID] = s;", aoc_version=21.1) == 1


def test_earlier_version_fuses_only_on_request(count_loops):
    assert count_loops(FIRST + SECOND, aoc_version=19.4) == 2
    assert count_loops(FUSE % ("", FIRST + SECOND), aoc_version=19.4) == 1


@pytest.mark.parametrize(("clause", "expected"), [("", 3), ("depth(1)", 3), ("depth(2)", 2)])
def test_depth_clause_limits_the_nesting_level(count_loops, clause, expected):
    nests = "FOR(r, 9) FOR(i, n) b[r] += a[i]; FOR(r, 9) FOR(j, 99) y[r] += x[j];"
    assert count_loops(FUSE % (clause, nests.replace("+=", "*= 2 +")), aoc_version=19.4) == expected


def test_refused_pragma_warns_and_independent_overrides_it(snippet):
    loops = FIRST + "\nFOR(j, n) y[j] = b[a[j]];"
    (warning,) = snippet(FUSE % ("", loops)).warnings
    assert warning.location.line == 10
    assert "not fused with the loop on line 9" in warning.message
    assert "through 'b'" in warning.message
    assert len(snippet(FUSE % ("independent", loops)).hardware.kernels[0].loops) == 1


@pytest.mark.parametrize("second_bound", ["n", "n / 2", "300000"])
def test_fused_loops_take_the_time_of_the_longer_one(snippet, second_bound):
    loops = f"{FIRST}\nFOR(j, {second_bound}) y[j] = j;"
    result = snippet(FUSE % ("", loops), args={"n": 10**6})
    cycles = result.workloads[0].time_ms * result.fmax_mhz * 1000
    assert cycles == pytest.approx(10**6, rel=0.1)
    assert result.kernels[0].loops[1].cause == "Fused with the loop on line 9."


def test_fused_loop_drops_an_ivdep_that_only_one_loop_has(snippet):
    loops = f'_Pragma("ivdep") {FIRST} FOR(j, n) y[a[j]] += 1;'
    assert all(loop.ii > 100 for loop in snippet(FUSE % ("", loops)).kernels[0].loops)


def test_trip_count_formula_of_fused_loops_is_their_maximum(snippet):
    result = snippet(FUSE % ("", f"{FIRST} for (int j = 3; j < 2 * n; j++) y[j] = j;"))
    assert result.kernels[0].loops[0].trips == "max(n, 2 x n - 3)"
