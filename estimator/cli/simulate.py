"""Execute the kernels on your data, time them on the hardware that aoc would
build, and report stalls, channel depths, deadlocks and out-of-bounds accesses.

  aoc-estimate simulate pipeline.cl --arg '*:n=1048576' --html run.html
  aoc-estimate simulate gather.cl --global-size 4096 --buffer x=x.npy \\
      --buffer index=random:4096 --output y=y.npy
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np

import estimator
from estimator.cli.buffers import (
    add_buffer_option,
    add_design_line_option,
    append_design_line,
    check_design_line_output,
)
from estimator.cli.main import INTERRUPTED_STATUS
from estimator.cli.parser import CommandParser, check_html_output
from estimator.cli.progress import open_progress_bar
from estimator.estimation.cache import CompilationCache
from estimator.estimation.designs import build_design_with_launch
from estimator.inputs.errors import InputError
from estimator.inputs.files import OutputFile, check_output, is_same_file
from estimator.inputs.values import InputField, parse_number_or_string
from estimator.reports.diagnostics import format_warnings
from estimator.reports.json_result import format_json
from estimator.reports.rendering import render_document
from estimator.reports.simulation import build_simulation_report
from estimator.reports.simulation_json import serialize_simulation
from estimator.simulation.results import Simulation
from estimator.simulation.runner import Phase, ProgressCallback
from estimator.simulation.simulator import (
    SimulationOptions,
    Simulator,
    read_fmax_mhz,
    read_max_cycles,
)

_PHASE_TITLES = {
    "run": "Simulating",
    "replay": "Replaying",
    "depths": "Trying channel depths",
    "counts": "Counting branches",
}


def add_options(parser: CommandParser) -> None:
    parser.usage = "aoc-estimate simulate FILE... [--buffer NAME=DATA]... [options]"
    parser.add_argument("files", nargs="*", type=Path, help=argparse.SUPPRESS)
    add_buffer_option(parser)
    parser.add_argument(
        "--output",
        dest="outputs",
        action="append",
        default=[],
        type=_parse_output_option,
        metavar="NAME=FILE.npy",
        help="write the final contents of a buffer",
    )
    parser.add_argument(
        "--max-cycles",
        type=lambda text: read_max_cycles(_to_field(text, "--max-cycles")),
        metavar="N",
        help="stop after N cycles, and report the counters so far",
    )
    parser.add_argument(
        "--assume-fmax",
        type=lambda text: read_fmax_mhz(_to_field(text, "--assume-fmax")),
        metavar="MHZ",
        help="run at this fmax instead of the estimated one",
    )
    parser.add_argument(
        "--no-depth-search", action="store_true", help="do not recommend channel depths"
    )
    add_design_line_option(parser)
    parser.add_format_option()
    parser.add_html_option()
    parser.add_force_option()
    parser.add_design_options()


def run_command(options: argparse.Namespace) -> int:
    check_design_line_output(options)
    html_file, outputs = check_html_output(options), _check_outputs(options)
    cache = CompilationCache()
    design = build_design_with_launch(options.files, options.settings, cache)
    simulator = Simulator(
        design,
        cache,
        dict(options.buffers),
        SimulationOptions(
            options.max_cycles,
            options.assume_fmax,
            searches_depths=not options.no_depth_search,
            output_names=[name for name, _ in outputs],
        ),
    )
    outputs = [(simulator.resolve_output_name(name), file) for name, file in outputs]
    sys.stderr.write(format_warnings(simulator.estimate))
    with _show_progress_bar(simulator.expected_cycles) as report_progress:
        simulation = simulator.simulate_workload(report_progress)
    if html_file:  # files come first, because stdout may be a closed pipe
        html_file.write(estimator.to_html(simulation), simulation.status == "interrupted")
    _write_results(simulation, outputs, options.out)
    if options.format == "json":
        sys.stdout.write(format_json(serialize_simulation(simulation)))
    else:
        sys.stdout.write(render_document(build_simulation_report(simulation), options.format))
    if simulation.was_interrupted:
        return INTERRUPTED_STATUS
    return int(simulation.status != "finished")


def _to_field(text: str, option: str) -> InputField:
    return InputField(parse_number_or_string(text), (option,))


def _parse_output_option(argument: str) -> tuple[str, Path]:
    name, _, path = argument.partition("=")
    if not (name and path):
        raise InputError(f"--output {argument}: expected NAME=FILE.npy")
    return name, Path(path)


def _check_outputs(options: argparse.Namespace) -> list[tuple[str, OutputFile]]:
    inputs = [Path(data) for _, data in options.buffers if isinstance(data, str)]
    outputs: dict[Path, tuple[str, OutputFile]] = {}
    for name, path in options.outputs:
        if any(is_same_file(path, input_path) for input_path in inputs):
            raise InputError(f"--output '{path}': the file is an input, and inputs are only read")
        if path.resolve() in outputs:
            raise InputError(f"--output '{path}': the file is given for two buffers")
        file = check_output("--output", path, force=options.force, suffixes=(".npy",))
        outputs[path.resolve()] = name, file
    return list(outputs.values())


def _write_results(
    simulation: Simulation, outputs: list[tuple[str, OutputFile]], design_line_path: Path | None
) -> None:
    if simulation.status != "finished":
        if outputs or design_line_path:
            print(
                "aoc-estimate: the run did not finish, so no results were written", file=sys.stderr
            )
        return
    for name, file in outputs:
        content = BytesIO()
        np.save(content, simulation.buffers[name], allow_pickle=False)
        file.write(content.getvalue())
    if design_line_path and not simulation.was_interrupted:
        append_design_line(design_line_path, simulation.design)


@contextmanager
def _show_progress_bar(expected_cycles: float) -> Iterator[ProgressCallback | None]:
    with open_progress_bar() as update:

        def report_progress(phase: Phase, cycle: float) -> None:
            assert update
            fraction = cycle / max(expected_cycles, 1.05 * cycle, 1)  # the estimate may be too low
            update(f"{_PHASE_TITLES[phase]}: cycle {cycle:,.0f}", fraction)

        yield report_progress if update else None
