"""The `simulate` command: its formats, files, exit statuses and signals."""

import json
import os
import signal
import subprocess
import sys
from time import monotonic, sleep

import numpy as np
import pytest

import estimator

SCALE = """
    kernel void scale(global const float *restrict x, global float *restrict y, float factor) {
        int i = get_global_id(0);
        if (x[i] > 2) y[i] = x[i] * factor;
    }"""
LAUNCH = ("--global-size", 4, "--arg", "factor=10", "--buffer", "x=x.npy")
DEADLOCK = """
    #pragma OPENCL EXTENSION cl_altera_channels : enable
    channel int a, b;
    kernel void p() { write_channel_altera(a, read_channel_altera(b)); }
    kernel void q() { printf("</pre><b>[red]\\033");
        write_channel_altera(b, read_channel_altera(a)); }"""


@pytest.fixture
def scale(cli, write, tmp_path):
    np.save(tmp_path / "x.npy", np.float32([1, 2, 3, 4]))
    write(SCALE)
    return lambda *options: cli("simulate", "design.cl", *LAUNCH, *options)


def test_json_matches_its_schema_and_the_python_function(scale, validator):
    result = scale("--format", "json")
    record = json.loads(result.stdout)
    validator("simulation").validate(record)
    validator("design").validate(record["design"])
    assert (result.status, record["status"], record["errors"]) == (0, "finished", [])
    store = next(access for access in record["accesses"] if access["buffer"] == "y")
    assert (store["line"], store["direction"], store["request_count"]) == (3, "store", 2)
    settings = {"buffers": {"x": "x.npy"}, "global_size": 4, "args": {"factor": 10}}
    assert estimator.to_json(estimator.simulate("design.cl", **settings)) == record


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_report_has_the_profiler_terms_and_a_design_line(scale, format):
    output = scale("--format", format).stdout
    for text in (
        "Finished",
        "Stall",
        "Occupancy",
        "GB/s",
        "Efficiency",
        '"branch_rates": {"3": 0.5}',
    ):
        assert text in output


def test_design_line_is_appended_and_estimated_without_assumptions(scale, cli):
    scale("--out", "lines.jsonl")
    scale("--out", "lines.jsonl")
    results = cli("batch", "lines.jsonl", "--jobs", 1).stdout.splitlines()
    assert [json.loads(line)["assumptions"] for line in results] == [[], []]


def test_output_replaces_only_an_earlier_output_unless_forced(scale, tmp_path):
    np.save(tmp_path / "y.npy", np.zeros(1))
    assert "--force" in scale("--output", "y=y.npy").stderr
    assert np.load(tmp_path / "y.npy").tolist() == [0]
    assert scale("--output", "scale:y=y.npy", "--force").status == 0
    assert np.load(tmp_path / "y.npy").tolist() == [0, 0, 30, 40]


def test_unfinished_run_writes_no_buffer(scale, tmp_path):
    result = scale("--buffer", "y=3", "--output", "y=y.npy", "--out", "lines.jsonl")
    assert result.status == 1
    assert "index 3 of 'y'" in result.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["design.cl", "x.npy"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--output", "y=x.npy", "--force"], "inputs are only read"),
        (["--output", "y=a.npy", "--output", "x=a.npy"], "given for two buffers"),
        (["--output", "z=z.npy"], "unknown output buffer 'z'"),
        (["--output", "y=y.txt"], "expected the extension .npy"),
        (["--buffer", "z=4"], "unknown buffer 'z'"),
        (["--buffer", "y=y"], "alias of itself"),
        (["--buffer", "y=random:4:1:1"], "LOW below HIGH"),
        (["--buffer", "y=random:many"], "expected random:COUNT"),
        (["--buffer", "y=missing.npy"], "cannot read missing.npy"),
        (["--max-cycles", "0"], "--max-cycles"),
        (["--assume-fmax", "nan"], "--assume-fmax"),
    ],
)
def test_bad_input_is_an_error(scale, options, message):
    result = scale(*options)
    assert (result.status, result.stdout) == (2, "")
    assert message in result.stderr


def test_deadlock_has_status_one_and_escaped_output(cli, write, validator, tmp_path):
    write(DEADLOCK)
    result = cli("simulate", "design.cl", "--format", "json", "--html", "run.html")
    record = json.loads(result.stdout)
    validator("simulation").validate(record)
    assert (result.status, record["status"]) == (1, "deadlock")
    assert [(error["file"], error["line"]) for error in record["errors"]] == [
        ("design.cl", 3),
        ("design.cl", 5),
    ]
    page, text = (tmp_path / "run.html").read_text("utf-8"), cli("simulate", "design.cl").stdout
    assert "&lt;/pre&gt;&lt;b&gt;[red]" in page
    assert "</pre><b>[red]" in text
    assert "\033" not in page + text


@pytest.mark.skipif(not sys.platform.startswith("linux"), reason="reads /proc")
def test_interrupt_reports_the_counters_so_far(write, tmp_path):
    write("kernel void k(global long *y, long n) { for (long i = 0; i < n; i++) y[i & 7] = i; }")
    options = ["--arg", f"n={1 << 50}", "--format", "json", "--output", "y=y.npy"]
    command = [sys.executable, "-m", "estimator", "simulate", "design.cl", *options]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        env=environment,
        stdout=subprocess.PIPE,
        # A shell's background job ignores SIGINT, and its children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_for_cpu_seconds(process.pid, 6)
            process.send_signal(signal.SIGINT)
            record = json.loads(process.communicate(timeout=60)[0])
        finally:
            process.kill()
    assert (process.returncode, record["status"]) == (130, "interrupted")
    assert record["loops"][0]["iteration_count"] > 0
    assert not (tmp_path / "y.npy").exists()


def wait_for_cpu_seconds(pid, seconds):
    deadline = monotonic() + 120
    while monotonic() < deadline:
        with open(f"/proc/{pid}/stat") as file:  # noqa: PTH123
            if int(file.read().rpartition(")")[2].split()[11]) > seconds * os.sysconf("SC_CLK_TCK"):
                return
        sleep(0.1)
