"""Times every command on a small and a large kernel: as a process, and as a call from Python."""

import json
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from harness import Options, format_ms, print_table
from kernels import SAMPLES, generate_long_kernel
from processes import ESTIMATE, call_in_subprocess, get_process_usage, measure_commands

_ROUNDS = 3
_BUILD_COUNT = 8


class Input(NamedTuple):
    source: str
    kernel: str
    global_size: list[int]
    n: int
    buffers: dict[str, int]  # element counts


_INPUTS = (
    Input(
        (SAMPLES / "matrix_multiply.cl").read_text(encoding="utf-8"),
        "matrix_multiply",
        [256, 256],
        256,
        dict.fromkeys("abc", 1 << 16),
    ),
    Input(generate_long_kernel(1000), "steps", [1024], 1024, dict.fromkeys("xy", 1 << 18)),
)
# By title, the arguments of each command and the equivalent call.
_COMMANDS = {
    "An estimate": ("k.cl {launch}", "estimate('k.cl', **launch)"),
    "`--report`": ("k.cl {launch} --report", ""),
    "`--format json`": ("k.cl {launch} --format json", "to_json(estimate('k.cl', **launch))"),
    "`--html`": ("k.cl {launch} --html k.html", "to_html(estimate('k.cl', **launch))"),
    "`--graph`": ("k.cl {launch} --graph k.dot", "to_dot(estimate('k.cl', **launch))"),
    "`lint`": ("lint k.cl --jobs 1 --fail-on never", "lint('k.cl', jobs=1)"),
    "`diff`": ("diff k.cl new.cl {launch}", "diff_designs('k.cl', 'new.cl', **launch)"),
    "`compare`": ("compare k.cl {launch}", "compare('k.cl', **launch)"),
    "`explore --budget 40`": (
        "explore k.cl {launch} --jobs 1 --budget 40",
        "explore('k.cl', jobs=1, budget=40, **launch)",
    ),
    "`simulate`": (
        "simulate k.cl {launch} {buffers}",
        "simulate('k.cl', buffers=buffers, **launch)",
    ),
    "`profile`": (
        "profile k.cl {launch} {buffers} --timeout 600",
        "profile('k.cl', buffers=buffers, timeout_seconds=600, **launch)",
    ),
    f"`batch`, {_BUILD_COUNT} designs": (
        "batch builds.jsonl --jobs 1",
        "list(batch('builds.jsonl', jobs=1))",
    ),
    f"`calibrate`, {_BUILD_COUNT} builds": (
        "calibrate builds.jsonl --jobs 1 --out board.toml --force",
        "calibrate('builds.jsonl', jobs=1)",
    ),
    "`boards`": ("boards", "boards()"),
    "`explain`": ("explain", "explain()"),
}


def run_benchmark(options: Options) -> None:
    directories = [options.work_directory / one.kernel for one in _INPUTS]
    for one, directory in zip(_INPUTS, directories, strict=True):
        _write_input(one, directory)
    columns = [
        list(_measure_input(one, directory))
        for one, directory in zip(_INPUTS, directories, strict=True)
    ]
    print_table(
        "Command | Small: | Memory: | In Python: | Large: | Memory: | In Python:",
        ((title, *small, *large) for title, small, large in zip(_COMMANDS, *columns, strict=True)),
    )


def _write_input(one: Input, directory: Path) -> None:
    directory.mkdir()
    (directory / "k.cl").write_text(one.source, encoding="utf-8")
    (directory / "new.cl").write_text(one.source.replace("float", "double"), encoding="utf-8")
    launch = {"kernel": one.kernel, "global_size": one.global_size, "args": {"n": one.n}}
    lines = [
        {
            "id": f"build{index}",
            "family": f"family{index % 4}",
            "sources": ["k.cl"],
            "defines": {"BUILD": index},
            "workloads": [{"launches": [launch]}],
            "measured": {"alms": 60_000 + 1000 * index, "fmax_mhz": 240 + index},
        }
        for index in range(_BUILD_COUNT)
    ]
    text = "".join(f"{json.dumps(line)}\n" for line in lines)
    (directory / "builds.jsonl").write_text(text, encoding="utf-8")


def _measure_input(one: Input, directory: Path) -> Iterator[tuple[str, str, str]]:
    launch = f"--global-size {','.join(map(str, one.global_size))} --arg n={one.n}"
    buffers = " ".join(f"--buffer {name}={count}" for name, count in one.buffers.items())
    variables = {
        "launch": {"global_size": one.global_size, "args": {"n": one.n}},
        "buffers": one.buffers,
    }
    for line, call in _COMMANDS.values():
        command = [*ESTIMATE, *line.format(launch=launch, buffers=buffers).split()]
        (usage,) = measure_commands([command], _ROUNDS, directory)
        seconds = call and call_in_subprocess(_measure_call_seconds, call, variables, directory)
        yield format_ms(usage.seconds), f"{usage.peak_mib:.0f} MiB", seconds and format_ms(seconds)


def _measure_call_seconds(call: str, variables: dict[str, Any], directory: Path) -> float:
    """Return the CPU time of the expression `call`, after a first call has made its imports."""
    import estimator

    namespace = {name: getattr(estimator, name) for name in estimator.__all__ if f"{name}(" in call}
    durations = []
    with chdir(directory):
        for _ in range(1 + _ROUNDS):
            start = get_process_usage()
            eval(call, namespace | variables)
            durations.append(get_process_usage().seconds - start.seconds)
    return median(durations[1:])
