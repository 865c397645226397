"""The table, JSON, CSV and plots."""

import csv
import json
from io import StringIO
from pathlib import Path
from xml.etree import ElementTree

import pytest

import estimator

WIDTHS = ("--param", "WIDTH=1..8*2")


@pytest.fixture(scope="module")
def exploration_validator(validator):
    return validator("exploration")


def test_table_shows_best_design_speedup_and_bottleneck(run_explore_command):
    status, stdout, stderr = run_explore_command(*WIDTHS)
    rows = [line.split() for line in stdout.splitlines()]
    assert (status, stderr) == (0, "")
    assert ["Best", "WIDTH=8"] in rows
    assert [
        "#",
        "Settings",
        "Time",
        "Speedup",
        "Util.",
        "fmax",
        "GOP/s",
        "GB/s",
        "Bottleneck",
    ] in rows
    assert "All 4 points" in stdout
    assert max(map(len, stdout.splitlines())) <= 80


def test_table_shows_rounding_flag_gains(cli, write):
    def explore_expression(value):
        source = f"kernel void k(global float *y) {{ y[1] = {value}; }}"
        return cli("explore", write(source), "--objective", "latency").stdout

    assert "--fp-relaxed: a latency of" in explore_expression(
        " + ".join(f"y[{n}]" for n in range(2, 10))
    )
    assert "--fpc and --fp-relaxed gave no improvement." in explore_expression("y[0] * y[2]")


def test_nearest_design_is_shown_if_none_qualifies(run_explore_command):
    stdout = run_explore_command(*WIDTHS, "--max-time", "0.001").stdout
    assert "No design meets the goal." in stdout
    assert "Nearest  WIDTH=8" in stdout


@pytest.mark.parametrize(
    "arguments",
    [
        ("--param", "WIDTH=-1,1,8", "--diff"),
        (*WIDTHS, "--max-time", "0.001", "--diff"),
        ("--budget", 3, "--vary-rounding"),
    ],
)
def test_json_conforms_to_schema(run_explore_command, exploration_validator, arguments):
    exploration_validator.validate(
        json.loads(run_explore_command(*arguments, "--format", "json").stdout)
    )


def test_json_design_lines_reproduce_their_results(cli, write, samples, exploration_validator):
    write((samples / "vector_add.cl").read_text())
    launch = ("--global-size", 4096, "--arg", "n=4096", "--budget", 8, "--jobs", 1)
    record = json.loads(cli("explore", "design.cl", *launch, "--format=json").stdout)
    exploration_validator.validate(record)
    assert record["best"] == record["designs"][record["shortlist"][0]]
    results = estimator.batch([design["design"] for design in record["designs"]], jobs=1)
    for design, result in zip(record["designs"], results, strict=True):
        assert {key: design[key] for key in result} == result


def test_csv_has_a_row_for_each_design_and_agrees_with_json(run_explore_command):
    rows = list(csv.DictReader(StringIO(run_explore_command(*WIDTHS, "--format", "csv").stdout)))
    designs = json.loads(run_explore_command(*WIDTHS, "--format", "json").stdout)["designs"]
    assert [row["WIDTH"] for row in rows] == ["8", "4", "2", "1"]
    for row, design in zip(rows, designs, strict=True):
        assert int(row["alms"]) == design["area"]["alms"]
        assert float(row["time_ms"]) == design["workloads"][0]["time_ms"]
        assert int(row["pareto"]) == design["pareto"]


def test_csv_escapes_spreadsheet_formulas(run_explore_command, write, unrolled_source):
    write(f"{unrolled_source}#ifdef TAG\n#endif\n")
    write("""explore.params.TAG = ["=1+1", "@SUM(A1)", "-x", 'a,"b"', -2]""", "aoc-estimate.toml")
    rows = csv.DictReader(StringIO(run_explore_command("--format", "csv").stdout))
    assert {row["TAG"] for row in rows} == {"'=1+1", "'@SUM(A1)", "'-x", 'a,"b"', "-2"}


def test_truncated_design_list_is_reported(run_explore_command):
    _, stdout, stderr = run_explore_command(
        *WIDTHS, "--param=N=1..9", "--arg=n=N*999", "--keep=1", "--format=csv"
    )
    assert f"listed {len(stdout.splitlines()) - 1} of 36 designs" in stderr


def test_plot_is_written_as_svg_and_png(cli, write, unrolled_source):
    source = write(unrolled_source, "a<b>&$x_$.cl")
    for name in ("front.svg", "front.PNG"):
        assert cli("explore", source, *WIDTHS, "--jobs", 1, "--plot", name).status == 0
    assert ElementTree.parse("front.svg").getroot().tag.endswith("svg")
    assert "Pareto front" in Path("front.svg").read_text()
    assert Path("front.PNG").read_bytes().startswith(b"\x89PNG")


def test_pareto_table_lists_a_smaller_and_slower_design(cli, write):
    source = "kernel void k(global double *y) { y += get_global_id(0); *y = tan(exp(*y)); }"
    stdout = cli("explore", write(source), "--global-size", 2**20, "--jobs", 1).stdout
    assert "Pareto front" in stdout


def test_throughput_excludes_cache_hits(cli, write):
    source = """kernel void k(constant float *restrict table, global float *restrict out) {
        int i = get_global_id(0);
        out[i] = table[i & 255] * FACTOR;
    }"""
    options = ("--param", "FACTOR=3,5", "--global-size", str(1 << 24), "--budget", "4")
    stdout = cli("explore", write(source), *options).stdout
    _, gflop_s, _, gb_s, *_ = next(
        line.split() for line in stdout.splitlines() if line.startswith("Throughput")
    )
    assert float(gb_s) == pytest.approx(4 * float(gflop_s), rel=0.02)  # one store per multiply
