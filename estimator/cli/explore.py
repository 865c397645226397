"""Search the design space for the best designs. Without --param, the parameters
are detected automatically: SIMD width, compute units, work-group size and
unroll factors. Launch and what-if values may be expressions of the parameters.

  aoc-estimate explore gemv.cl --global-size 4096 --arg columns=4096
  aoc-estimate explore gemv.cl --global-size 4096 --emit best.cl --plot a.svg
  aoc-estimate explore axpy.cl --param WPT=1..8*2 --param VW=1,2,4 \\
      --where 'WPT*VW <= 16' --arg n=1048576 --global-size 'n/(WPT*VW)'
"""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from estimator.cli.main import INTERRUPTED_STATUS
from estimator.cli.parser import CommandParser, check_html_output
from estimator.cli.progress import open_progress_bar
from estimator.estimation.cache import CompilationCache
from estimator.exploration.estimates import map_estimates
from estimator.exploration.explorer import (
    EditScope,
    ExplorationPlan,
    plan_exploration,
    run_exploration,
)
from estimator.exploration.expressions.formulas import read_setting
from estimator.exploration.request import DEFAULT_EVALUATIONS, DEFAULT_KEEP, read_request
from estimator.exploration.results import Exploration
from estimator.exploration.rewriting.emission import (
    check_emitted_file,
    diff,
    emit,
    is_directory_target,
)
from estimator.exploration.search.strategies import ProgressCallback
from estimator.inputs.errors import InputError
from estimator.inputs.files import OutputFile, check_output, match_signature
from estimator.inputs.values import InputField, parse_number_or_string
from estimator.reports.diagnostics import format_warnings
from estimator.reports.document import Verbatim
from estimator.reports.exploration.tables import build_emission_report, build_exploration_report
from estimator.reports.json_result import format_json
from estimator.reports.rendering import render_document

_PLOT_SUFFIXES = (".svg", ".png")
_PLOT_SIGNATURES = ("<dc:title>aoc-estimate</dc:title>", "Software\0aoc-estimate")

# By option group: (option, configuration key, metavar or "" for a boolean flag, help text).
_OPTIONS = {
    "space": (
        ("--param", "params", "NAME=VALUES", "a macro's values: 1,2,4 or 1..8 or 16..256*2"),
        ("--where", "where", "CONDITION", "keep only the points that satisfy CONDITION"),
        (
            "--vary",
            "vary",
            "PARAMETER,...",
            "simd, compute-units, work-group-size, unroll, all; banks",
        ),
        ("--vary-rounding", "vary_rounding", "", "also search --fpc and --fp-relaxed"),
    ),
    "goal": (
        ("--objective", "objective", "METRIC", "time (the default), area or latency"),
        ("--limit", "limit", "PERCENT", "maximum chip utilization (default: 90)"),
        ("--max-time", "max_time_ms", "MS", "maximum run time of the launch"),
        ("--min-rate", "min_rate", "N", "minimum work-items per second"),
    ),
    "search": (
        ("--budget", "budget", "N", f"points to evaluate (default: {DEFAULT_EVALUATIONS})"),
        ("--seconds", "seconds", "S", "search time limit"),
        ("--exhaustive", "exhaustive", "", "evaluate every point of the design space"),
        ("--seed", "seed", "N", "random seed of a guided search (default: 0)"),
        ("--keep", "keep", "N", f"designs in JSON, CSV and plots (default: {DEFAULT_KEEP})"),
    ),
}
_REPEATABLE_KEYS = ("params", "where", "vary")


def add_options(parser: CommandParser) -> None:
    parser.usage = "aoc-estimate explore FILE... [options]"
    parser.add_argument("files", nargs="*", type=Path, help=argparse.SUPPRESS)
    for title, entries in _OPTIONS.items():
        group = parser.add_argument_group(title)
        for option, key, metavar, help in entries:
            if metavar:
                action = "append" if key in _REPEATABLE_KEYS else "store"
                group.add_argument(option, dest=key, action=action, metavar=metavar, help=help)
            else:
                group.add_argument(option, dest=key, action="store_const", const=True, help=help)
    parser.add_format_option("csv")
    parser.add_html_option()
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="plot the Pareto front, as .svg or .png"
    )
    parser.add_argument(
        "--emit", metavar="FILE", help="write the best design to FILE, or to DIRECTORY/"
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="allow --emit to overwrite a source file"
    )
    parser.add_force_option()
    parser.add_argument("--diff", action="store_true", help="print the best design as a patch")
    parser.add_jobs_option()
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on the Dask scheduler at ADDRESS"
    )
    parser.add_design_options(read_setting)


def create_plan(options: argparse.Namespace) -> ExplorationPlan:
    """Return the exploration plan for `options`, after every check that needs no search."""
    request = read_request(options.files, options.settings, _collect_option_fields(options))
    plan = plan_exploration(request, _get_edit_scope(options))
    _check_outputs(options, plan)
    return plan


def run_command(options: argparse.Namespace) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # extra threads busy-wait on small matrices
    plan = create_plan(options)
    with _show_progress_bar() as progress:
        exploration = run_exploration(plan, options.jobs, options.scheduler, progress)
    try:
        exploration = _print_report(exploration, options, plan.cache)
    except BrokenPipeError:  # as with `| head`; the output files must still be written
        _write_files(exploration, options)
        raise
    _write_files(exploration, options)
    return INTERRUPTED_STATUS if exploration.effort.ended == "interrupted" else 0


def _print_report(
    exploration: Exploration, options: argparse.Namespace, cache: CompilationCache
) -> Exploration:
    if exploration.best:
        sys.stderr.write(format_warnings(exploration.best.estimate))
    if options.format == "json":
        exploration = _print_json(exploration, options, cache)
    else:
        _print_text(exploration, options)
    if options.format in ("json", "csv") and len(exploration.designs) < _count_valid_designs(
        exploration
    ):
        counts = f"{len(exploration.designs):,} of {_count_valid_designs(exploration):,}"
        print(f"aoc-estimate: listed {counts} designs; --keep N lists more", file=sys.stderr)
    sys.stdout.flush()
    return exploration


def _write_files(exploration: Exploration, options: argparse.Namespace) -> None:
    is_partial = exploration.effort.ended == "interrupted"
    if html_file := check_html_output(options):
        from estimator.exploration.previews import build_previews
        from estimator.reports.html.exploration import render_exploration_page

        previews = build_previews(exploration, CompilationCache(), options.jobs)
        if not html_file.write(render_exploration_page(exploration, previews), is_partial):
            _report_kept_file(options.html)
    if plot_file := _check_plot_output(options):
        from estimator.reports.exploration.plot import render_pareto_plot

        image = render_pareto_plot(exploration, options.plot.suffix[1:].lower())
        if not plot_file.write(image, is_partial):
            _report_kept_file(options.plot)
    if options.emit and is_partial and Path(options.emit).exists():
        _report_kept_file(options.emit)
    elif options.emit:
        emission = emit(exploration, options.emit, overwrite=options.overwrite or options.force)
        sys.stderr.write(render_document(build_emission_report(emission)))


def _report_kept_file(path: Path | str) -> None:
    print(f"aoc-estimate: interrupted, so {path} was not replaced", file=sys.stderr)


def _collect_option_fields(options: argparse.Namespace) -> dict[str, InputField]:
    """Return the exploration options that were set, by configuration key."""
    fields = {}
    for option, key, *_ in (entry for entries in _OPTIONS.values() for entry in entries):
        data = getattr(options, key)
        if key == "params" and data:
            data = _parse_parameters(data)
        elif isinstance(data, str):
            data = parse_number_or_string(data.removesuffix("%") if key == "limit" else data)
        if data is not None:
            fields[key] = InputField(
                data[0] if key in ("where", "vary") and len(data) == 1 else data, (option,)
            )
    return fields


def _parse_parameters(arguments: list[str]) -> dict[str, str]:
    parameters: dict[str, str] = {}
    for argument in arguments:
        name, equals, values = argument.partition("=")
        if not equals or name in parameters:
            message = f"duplicate parameter '{name}'" if equals else "expected NAME=VALUES"
            raise InputError(f"--param {argument}: {message}")
        parameters[name] = values
    return parameters


def _get_edit_scope(options: argparse.Namespace) -> EditScope:
    if options.emit and not is_directory_target(options.emit):
        return "file"
    return "folder" if options.emit or options.diff else None


def _check_outputs(options: argparse.Namespace, plan: ExplorationPlan) -> None:
    """Validate the output options before the search, so that an error wastes no search time."""
    sources = list(map(Path, plan.sample_estimate.hardware.program.sources))
    if options.overwrite and not options.emit:
        raise InputError("--overwrite requires --emit")
    if options.emit:
        target = Path(options.emit)
        for path in [target / source.name for source in sources] if target.is_dir() else [target]:
            check_emitted_file(path, sources, options.overwrite or options.force)
    check_html_output(options)
    _check_plot_output(options)
    if options.diff and options.format == "csv":
        raise InputError("--diff cannot be combined with --format csv")


def _check_plot_output(options: argparse.Namespace) -> OutputFile | None:
    if not options.plot:
        return None
    return check_output(
        "--plot",
        options.plot,
        force=options.force,
        suffixes=_PLOT_SUFFIXES,
        is_own_output=match_signature(*_PLOT_SIGNATURES),
    )


def _count_valid_designs(exploration: Exploration) -> int:
    return exploration.effort.evaluated - sum(
        rejection.points for rejection in exploration.rejections
    )


def _print_json(
    exploration: Exploration, options: argparse.Namespace, cache: CompilationCache
) -> Exploration:
    """Print `exploration` as JSON, and return it, marked as interrupted after a Ctrl-C.

    Computing the full results takes about as long as the search, so it can be interrupted too.
    """
    from estimator.reports.exploration.records import (
        serialize_design_estimate,
        serialize_exploration,
    )

    try:
        results = map_estimates(serialize_design_estimate, exploration, cache, options.jobs)
        record = serialize_exploration(exploration, results)
    except KeyboardInterrupt:
        if exploration.effort.ended == "interrupted":
            raise
        statistics = exploration.effort._replace(ended="interrupted")
        return _print_json(exploration._replace(effort=statistics), options, cache)
    if options.diff:
        record["diff"] = diff(exploration).decode(errors="replace") if exploration.best else None
    sys.stdout.write(format_json(record))
    return exploration


def _print_text(exploration: Exploration, options: argparse.Namespace) -> None:
    if options.format == "csv":
        from estimator.reports.exploration.records import format_exploration_csv

        sys.stdout.write(format_exploration_csv(exploration))
    elif not options.diff:
        sys.stdout.write(render_document(build_exploration_report(exploration), options.format))
    elif options.format == "markdown" or sys.stdout.isatty():
        sys.stdout.write(render_document(build_exploration_report(exploration), options.format))
        if patch := diff(exploration).decode(errors="replace").replace("\r\n", "\n"):
            sys.stdout.write("\n" + render_document([Verbatim(patch.rstrip("\n"))], options.format))
    else:  # stdout gets only the patch, byte for byte, so that it can be applied
        sys.stderr.write(render_document(build_exploration_report(exploration)))
        sys.stdout.buffer.write(diff(exploration))


@contextmanager
def _show_progress_bar() -> Iterator[ProgressCallback | None]:
    with open_progress_bar() as update:
        yield update and (lambda count, fraction: update(f"{count:,} designs", fraction))
