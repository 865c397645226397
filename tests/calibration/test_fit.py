"""A fit recovers modified parameters, leaves the others unchanged, and reports correct errors."""

import json
import tomllib
from statistics import fmean

import pytest
from pytest import approx

import estimator
from device_models.loader import load_board
from estimator.area.intervals import compute_fixed_amount

BUILTIN_BOARD = load_board("de5net_a7")


def format_scaled_component(name, factor):
    return f"[parts.{name}]\nalms = {BUILTIN_BOARD.parts[name].price.alms * factor}\n"


def format_scaled_constant(name, factor):
    return f"[constants.{name}]\nvalue = {BUILTIN_BOARD.get_constant(name) * factor}\n"


def compute_mean_score(table, metric):
    return fmean(scores[metric] for scores in table.values())


@pytest.mark.parametrize(
    ("overrides", "metric", "min_gain"),
    [
        # Without `columns`, the builds cannot separate the cost of a load from that of its cache.
        (format_scaled_component("burst_coalesced_load", 3), "alms", 1.5),
        ("[overhead]\nram_blocks = 450", "ram_blocks", 2),
        ("[overhead]\nregisters = 90000", "registers", 2),
        (format_scaled_constant("clock_logic_ns", 1.4), "fmax_mhz", 2),
    ],
)
def test_fit_recovers_modified_board_for_unseen_design(
    overrides, metric, min_gain, make_build_lines, write_builds, sources, tmp_path
):
    output_path = tmp_path / "fitted.toml"
    calibration = estimator.calibrate(
        write_builds(make_build_lines(overrides)), out=output_path, jobs=1
    )
    assert calibration.held_out_by == "family"
    assert (
        compute_mean_score(calibration.held_out, metric)
        < compute_mean_score(calibration.before, metric) / min_gain
    )

    def estimate_unseen_design(board):
        result = estimator.estimate(sources["columns"], board=board, defines={"N": 8})
        return {**result.area._asdict(), "fmax_mhz": result.fmax_mhz}[metric]

    expected = estimate_unseen_design(tmp_path / "truth.toml")
    assert (
        abs(estimate_unseen_design(output_path) - expected)
        < abs(estimate_unseen_design("de5net_a7") - expected) / 4
    )


def test_five_builds_of_one_kernel_recover_board_overhead(make_build_lines, write_builds, tmp_path):
    lines = make_build_lines("[overhead]\nalms = 50000", ["columns"], sizes=(1, 2, 4, 7, 12))
    calibration = estimator.calibrate(write_builds(lines), out=tmp_path / "mine.toml", jobs=1)
    board = load_board(tmp_path / "mine.toml")
    assert board.overhead == calibration.board.overhead
    assert board.overhead.alms == approx(50000, rel=0.04)
    assert board.builds == BUILTIN_BOARD.builds + 5
    assert calibration.held_out_by == "build"
    assert board.get_constant("spread_alms") >= BUILTIN_BOARD.get_constant("spread_alms")


def test_exact_builds_leave_parameters_at_priors(make_build_lines, write_builds):
    calibration = estimator.calibrate(write_builds(make_build_lines(timed=True)), jobs=1)
    for metric in ("alms", "ram_blocks", "fmax_mhz", "time_ms"):
        assert compute_mean_score(calibration.held_out, metric) < 0.3
        assert compute_mean_score(calibration.coverage, metric) == 100
    assert all(change.value == approx(change.prior, rel=0.02) for change in calibration.changes)


def test_run_time_with_assumed_trip_count_is_not_fitted(write, write_builds):
    write("kernel void k(global int *x) { while (x[0]) x[0] = x[x[0]]; }")
    workload = {"launches": [{"kernel": "k"}], "measured_ms": 5000}
    line = {"id": "a", "sources": ["design.cl"], "measured": {"fmax_mhz": 250}}
    calibration = estimator.calibrate(write_builds([line | {"workloads": [workload]}]))
    assert all(change.name.startswith("clock_") for change in calibration.changes)
    assert "assumed value" in calibration.warnings[0]


def test_run_time_without_measured_fmax_warns(make_build_lines, write_builds):
    (line,) = make_build_lines(benchmarks=["gather"], sizes=[1], timed=True)
    del line["measured"]["fmax_mhz"]
    (warning,) = estimator.calibrate(write_builds([line])).warnings
    assert "measured.fmax_mhz is missing" in warning
    assert "gather-1" in warning


def test_held_out_prediction_is_independent_of_own_benchmark(make_build_lines, write_builds):
    lines = make_build_lines()
    original = estimator.calibrate(write_builds(lines), jobs=1).predictions
    for line in lines[:4]:
        line["measured"]["alms"] *= 2
    perturbed = estimator.calibrate(write_builds(lines), jobs=1).predictions
    assert perturbed[:4] == original[:4]
    assert perturbed[4:] != original[4:]


def test_interval_covers_80_percent_of_held_out_errors(make_build_lines, write_builds):
    """Every benchmark has the same builds and the same noise, which no cost can fit."""
    (exact,) = make_build_lines(benchmarks=["columns"], sizes=[2])
    noise = [1.01, 1.02, 1.03, 1.03, 1.3]
    fixed = compute_fixed_amount("alms", BUILTIN_BOARD)
    lines = [
        exact | {"id": f"{family}{n}", "family": family, "measured": {"alms": alms + n / 100}}
        for family in "abcd"
        for n, factor in enumerate([*noise, *(1 / factor for factor in noise), 1])
        for alms in [fixed + (exact["measured"]["alms"] - fixed) * factor]
    ]
    calibration = estimator.calibrate(write_builds(lines), jobs=1)
    assert calibration.board.get_constant("spread_alms") == approx(0.03, abs=0.003)


def test_duplicate_bitstream_counts_once(make_build_lines, write_builds):
    (line,) = make_build_lines(benchmarks=["gather"], sizes=[2])
    calibration = estimator.calibrate(write_builds([line, line | {"id": "again"}]))
    assert calibration.builds == {"gather": 1}
    assert calibration.held_out_by is None


def test_error_tables_match_predictions(make_build_lines, write_builds, cli, tmp_path):
    lines = make_build_lines("[overhead]\nalms = 45000")
    for line in lines:
        percent = 110 * line["measured"]["alms"] / BUILTIN_BOARD.chip.capacity.alms
        line["vendor_estimate"] = {"logic_pct": percent}
    options = ("--out", "b.toml", "--predictions", "p.jsonl", "--format", "json", "-j", 1)
    status, stdout, stderr = cli("calibrate", write_builds(lines), *options)
    assert status == 0
    assert "Fitting: 4 of 4" in stderr
    errors = json.loads(stdout)["errors"]
    predicted = [json.loads(text) for text in (tmp_path / "p.jsonl").read_text().splitlines()]
    assert [prediction["id"] for prediction in predicted] == [line["id"] for line in lines]
    ratios = [
        prediction["area"]["alms"] / line["measured"]["alms"]
        for prediction, line in zip(predicted, lines, strict=True)
    ]
    expected = fmean(100 * abs(ratio - 1) for ratio in ratios)
    assert errors["held_out"]["mean"]["alms"] == approx(expected, rel=1e-4)
    assert errors["vendor"]["mean"] == {"alms": approx(10)}


@pytest.mark.parametrize(("format", "name"), [("text", "[b]a|b"), ("markdown", r"a\|b")])
def test_tables_escape_markup_in_benchmark_names(format, name, make_build_lines, write_builds, cli):
    lines = make_build_lines(benchmarks=["gather"], sizes=[1, 2])
    lines[0]["family"] = "[b]a|b"
    _, stdout, _ = cli("calibrate", write_builds(lines), "--out", "b.toml", "--format", format)
    assert all(text in stdout for text in (name, "gather", "Before", "After", "Held out"))


def test_vendor_comparison_uses_only_vendor_estimated_builds(make_build_lines, write_builds, cli):
    lines = make_build_lines(benchmarks=["gather", "columns"], sizes=[1, 2])
    percent = 100 * lines[0]["measured"]["alms"] / BUILTIN_BOARD.chip.capacity.alms
    lines[0]["vendor_estimate"] = {"logic_pct": percent}
    lines[1]["measured"]["alms"] *= 2
    calibration = estimator.calibrate(write_builds(lines), jobs=1)
    assert list(calibration.beside_vendor) == ["gather"]
    assert calibration.beside_vendor["gather"]["alms"] == approx(0, abs=0.3)
    assert calibration.held_out["gather"]["alms"] == approx(25, abs=0.3)
    assert (
        "have the vendor's estimate"
        in cli("calibrate", write_builds(lines), "--out", "b.toml").stdout
    )


def test_fit_from_priors_writes_only_costs_and_constants(make_build_lines, write_builds, tmp_path):
    output_path = tmp_path / "fitted.toml"
    builds = write_builds(make_build_lines(format_scaled_component("burst_coalesced_load", 2)))
    calibration = estimator.calibrate(builds, out=output_path, from_priors=True, jobs=1)
    table = tomllib.loads(output_path.read_text())
    assert set(table) == {"parts", "constants"}
    priors = load_board("de5net_a7", fitted=False)
    (load,) = [c for c in calibration.changes if c[:2] == ("burst_coalesced_load", "alms")]
    assert load.prior == priors.parts["burst_coalesced_load"].price.alms
    assert table["parts"]["burst_coalesced_load"]["alms"] == approx(load.value, rel=1e-4)
    assert calibration.board.overhead == BUILTIN_BOARD.overhead
