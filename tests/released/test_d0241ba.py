"""Every value in the files of release 0.1.0 has its effect.

The expected values are read from the files, so that the tests survive a refit of the model.
"""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

import estimator
from device_models.files import CALIBRATION_SIGNATURE, DATA_DIRECTORY
from device_models.loader import load_board
from device_models.writer import format_board_file
from estimator.calibration.dataset import read_builds
from estimator.inputs.settings import Settings

DIRECTORY = Path(__file__).parent / "d0241ba"
RELEASED_VALUES = DATA_DIRECTORY / "migrations" / "format_1_values.toml"
BUILDS = [json.loads(line) for line in (DIRECTORY / "builds.jsonl").read_text().splitlines()]


def read_file(name):
    parse = tomllib.loads if name.endswith(".toml") else json.loads
    return parse((DIRECTORY / name).read_text(encoding="utf-8"))


@pytest.fixture(autouse=True)
def copy_released_files(tmp_path, monkeypatch):
    shutil.copytree(DIRECTORY, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_handwritten_board_keeps_its_costs():
    assert load_board("handwritten.toml").parts["f32_div"].price.alms == 240


def test_calibrated_values_keep_their_ratio_to_the_base_board():
    table, board, base = (
        read_file("calibrated.toml"),
        load_board("calibrated.toml"),
        load_board("de5net_a7"),
    )
    released = tomllib.loads(RELEASED_VALUES.read_text())["stratix_v"]
    for name in table["parts"].keys() & base.parts.keys():
        for resource, cost in table["parts"][name].items():
            ratio = cost / released["parts"][name][resource]
            expected = ratio * getattr(base.parts[name].price, resource)
            assert getattr(board.parts[name].price, resource) == pytest.approx(expected)
    for name in table["constants"].keys() & base.constants.keys():
        ratio = table["constants"][name]["value"] / released["constants"][name]["value"]
        assert board.get_constant(name) == pytest.approx(ratio * base.get_constant(name))


def test_removed_entry_scales_its_successor(write):
    path = write(
        'format = 1\nextends = "de5net_a7"\n[parts.deep_fifo_bit]\nregisters = 3', "old.toml"
    )
    registers = [
        load_board(name).parts["long_fifo_bit"].price.registers for name in (path, "de5net_a7")
    ]
    assert registers[0] == pytest.approx(2 * registers[1])  # the released cost was 1.5


@pytest.mark.parametrize(
    ("name", "released_value", "successors"),
    [
        ("dram_latency_ns", 272.72, ["memory_dram_latency_ns"]),
        ("dram_queue_words", 16, ["memory_lookahead_words"]),
        ("dram_read_row_miss_ns", 5.3058, ["memory_row_conflict_ns"]),
        ("dram_read_run_ns", 3.9683, ["memory_read_burst_cycles"]),
        ("dram_write_row_miss_ns", 9.2873, ["memory_write_miss_ns"]),
        ("timing_arbiter_cycles", 5.3572, ["pipeline_bypass_cycles"]),
        ("timing_atomic_cycles", 4, ["memory_atomic_cycles"]),
        ("timing_interconnect_cycles", 1.2282, ["memory_ring_latency_cycles"]),
        ("timing_load_unit_cycles", 28.845, ["memory_lsu_latency_cycles"]),
        ("timing_uneven_overlap", 0.93562, ["timing_barrier_overlap", "timing_outer_overlap"]),
        ("dram_burst_switch_share", 0.15, []),
        ("dram_crowding_share", 0.09815, []),
        ("dram_open_rows", 21.074, []),
        ("dram_switch_ns", 1.5997, []),
        ("dram_write_run_ns", 4.0854, []),
        ("timing_arbitrated_banks", 2.3315, []),
        ("timing_even_overlap", 5, []),
        ("timing_logic_share", 0.76854, []),
        ("timing_multiplexer_cycles", 0.61701, []),
    ],
)
def test_removed_timing_constant_scales_only_its_successors(
    write, name, released_value, successors
):
    text = f'format = 1\nextends = "de5net_a7"\n[constants.{name}]\nvalue = {2 * released_value}'
    board, base = load_board(write(text, "old.toml")), load_board("de5net_a7")
    expected = {key: base.get_constant(key) * (1 + (key in successors)) for key in base.constants}
    assert {key: board.get_constant(key) for key in board.constants} == pytest.approx(expected)


def test_recalibration_rewrites_a_format_1_file_in_the_current_format():
    before = load_board("calibrated.toml")
    text = format_board_file(Path("calibrated.toml"), "calibrated.toml", {}, CALIBRATION_SIGNATURE)
    Path("calibrated.toml").write_text(text)
    assert tomllib.loads(text)["format"] == 2
    after = load_board("calibrated.toml")
    assert (dict(after.parts), after.constants) == (dict(before.parts), before.constants)


@pytest.mark.parametrize("name", ["calibrated.toml", "handwritten.toml"])
def test_board_has_every_setting_of_its_file(name):
    table, board = read_file(name), load_board(name)
    assert table.pop("format") == 1
    assert board.chip == load_board(table.pop("extends")).chip
    for section in ("parts", "constants"):
        table.pop(section, None)
    for key, expected in table.items():
        if isinstance(expected, dict):
            assert expected.items() <= getattr(board, key)._asdict().items()
        else:
            assert getattr(board, key) == expected


def test_calibrated_board_is_larger_and_slower_than_its_base():
    base = estimator.estimate("gemv.cl")
    calibrated = estimator.estimate("gemv.cl", board="calibrated.toml")
    # The builds had 1.3 times the ALMs and 0.8 times the fmax of the release's estimate.
    assert calibrated.area.alms / base.area.alms == pytest.approx(1.3, abs=0.07)
    assert calibrated.fmax_mhz / base.fmax_mhz == pytest.approx(0.8, abs=0.07)
    assert calibrated.workloads[0].time_ms > base.workloads[0].time_ms


def test_handwritten_board_defines_its_macro_and_divider_cost(write):
    source = write("""
        #ifdef AOCL_BOARD_my_card
        kernel void k(global float *a, float x, float y) { *a = x / y; }
        #endif""")
    costlier = write(
        (DIRECTORY / "handwritten.toml").read_text().replace("240", "10240"), "costlier.toml"
    )
    alms = [
        estimator.estimate(source, board=board).area.alms
        for board in ("handwritten.toml", costlier)
    ]
    assert alms[1] - alms[0] == pytest.approx(10_000, rel=0.25)


@pytest.mark.parametrize("source", ["gemv.cl", "fir.cl"])
def test_configuration_equals_its_values_as_keywords(source):
    configuration = read_file("aoc-estimate.toml")
    keywords = {"board": configuration["board"], **configuration["files"][source]}

    def estimate_json(**settings):
        return estimator.to_json(estimator.estimate(source, **settings))

    configured = estimate_json()
    assert configured == estimate_json(config=False, **keywords)
    for key in configuration["files"][source]:
        assert configured != estimate_json(config=False, **(keywords | {key: None}))


def test_configuration_ignores_its_lint_rule(write):
    path = write("kernel void k(global int *a) { barrier(0); a[get_local_id(0)] = 0; }")
    (rule,) = read_file("aoc-estimate.toml")["lint"]["ignore"]
    assert rule in {finding.rule for finding in estimator.lint(path, config=False).findings}
    assert rule not in {finding.rule for finding in estimator.lint(path).findings}


@pytest.mark.parametrize(
    ("settings", "expected"), [({"fmax": 149}, "150 MHz"), ({"compute_units": 64}, "80%")]
)
def test_configuration_enforces_its_budgets(settings, expected):
    findings = estimator.lint("gemv.cl", **settings).findings
    assert any(finding.rule == "budget" and expected in finding.message for finding in findings)


def test_design_lines_set_unroll_factors_and_launches(validator):
    for line, result in zip(BUILDS, estimator.batch("builds.jsonl", jobs=1), strict=True):
        validator("design").validate(line)
        (workload,) = line["workloads"]
        (launch,) = workload["launches"]
        expected = estimator.estimate(
            line["sources"],
            config=False,
            board=line["board"],
            **launch,
            **line["attributes"]["gemv"],
        )
        assert (result["id"], result["workloads"][0]["name"]) == (line["id"], workload["name"])
        assert result["area"] == expected.area._asdict()
        assert result["workloads"][0]["time_ms"] == pytest.approx(
            expected.workloads[0].time_ms, rel=1e-4
        )


def test_calibration_reads_every_measurement():
    builds = read_builds([Path("builds.jsonl")], None, Settings())
    for line, build in zip(BUILDS, builds, strict=True):
        assert (build.benchmark, build.measured) == (line["family"], line["measured"])
        assert build.measured_ms == (line["workloads"][0]["measured_ms"],)


def test_calibration_can_update_its_board_file():
    expected_build_count = read_file("calibrated.toml")["builds"] + len(BUILDS)
    lines = [json.dumps(line | {"board": "calibrated.toml"}) for line in BUILDS]
    Path("builds.jsonl").write_text("\n".join(lines))
    estimator.calibrate("builds.jsonl", out="calibrated.toml", jobs=1)
    assert load_board("calibrated.toml").builds == expected_build_count


def test_baseline_findings_are_known_or_fixed():
    saved = read_file("baseline.json")["findings"]
    report = estimator.lint(".", baseline="baseline.json", jobs=1)
    assert not report.errors
    assert sorted(entry.fingerprint for entry in (*report.known, *report.fixed)) == sorted(
        finding["fingerprint"] for finding in saved
    )
    new = {(finding.rule, *finding.location[:2]) for finding in report.findings}
    assert new.isdisjoint((finding["rule"], finding["file"], finding["line"]) for finding in saved)


def test_every_baseline_metric_is_compared():
    report = estimator.lint(".", baseline="baseline.json", jobs=1)
    compared = {
        (program.id, metric.name, metric.subject): metric.value
        for program in report.programs
        for metric in program.metrics
    } | {(change.program, *change.metric[:2]): change.before for change in report.changes}
    for program in read_file("baseline.json")["programs"]:
        for metric in program["figures"]:
            assert compared[program["id"], metric["name"], metric["subject"]] == metric["value"]


@pytest.mark.parametrize("name", ["result", "exploration"])
def test_saved_output_conforms_to_the_current_schema(validator, name):
    assert list(validator(name).iter_errors(read_file(f"{name}.json"))) == []


def test_designs_of_an_exploration_can_be_estimated_again(validator):
    lines = [result["design"] for result in read_file("exploration.json")["designs"]]
    for line, result in zip(lines, estimator.batch(lines, jobs=1), strict=True):
        validator("design").validate(line)
        attributes = line.get("attributes", {}).get("gemv", {})
        assert result["kernels"][0]["compute_units"] == attributes.get("num_compute_units", 1)
