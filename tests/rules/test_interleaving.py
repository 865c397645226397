"""The severity of a recurrence whose idle cycles other outer iterations can use."""

import pytest

ROW_SUMS = "FOR(i, n) { float s = 0; FOR(j, m) s += x[i * m + j]; y[i] = s; }"


@pytest.mark.parametrize(("row_count", "severity"), [(2, "warning"), (64, "note")])
def test_recurrence_warns_only_if_the_outer_loop_is_shorter_than_the_ii(
    snippet, row_count, severity
):
    result = snippet(ROW_SUMS, arguments="int m", args={"n": row_count, "m": 4096})
    (finding,) = (f for f in result.findings if f.rule == "loop-carried-dependency")
    assert finding.severity == severity
