"""Reads and writes design lines: one JSON object per design, one per line of a `.jsonl` file."""

import sys
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from estimator.inputs.design import (
    Design,
    Flags,
    Launch,
    LibraryFunction,
    WhatIf,
    Workload,
    make_launch,
    make_what_if,
)
from estimator.inputs.errors import InputError
from estimator.inputs.files import make_file_error, to_relative_path
from estimator.inputs.settings import BUILD_KEYS, Settings, build_settings
from estimator.inputs.values import InputField

SCHEMA_VERSION = 1


class DesignLine(NamedTuple):
    """An unparsed line, which is cheap to send to a worker process."""

    file: str
    line_number: int
    content: bytes
    root: Path

    def parse_json(self) -> InputField:
        """Return the parsed JSON, including metadata such as "measured" that `Design` omits."""
        document = InputField.decode_document(self.file, self.content, self.line_number)
        if document.text.strip() in ("[", "{"):
            message = "expected one JSON object on each line, got a value that spans several lines"
            raise InputField.create_error(message, document.get_position(0))
        return InputField.parse_json(document)

    def parse_design(self) -> Design:
        return read_design(self.parse_json(), self.root)

    def get_id(self) -> str:
        """Return the line's "id", even if other keys are invalid, or else "FILE:LINE"."""
        from estimator.inputs.schema import Name

        try:
            return str(self.parse_json().as_table()["id"].convert(Name))
        except (InputError, KeyError):
            return f"{self.file}:{self.line_number}"


def read_design_lines(path: Path, root: Path | None = None) -> Iterator[DesignLine]:
    """Yield the non-blank lines of `path` lazily. The path `-` is standard input."""
    is_stdin = str(path) == "-"
    try:
        with open(sys.stdin.fileno() if is_stdin else path, "rb", closefd=not is_stdin) as file:
            lines = (line for chunk in file for line in chunk.splitlines())  # also splits at CR
            for line_number, content in enumerate(lines, 1):
                if content.removeprefix(BOM_UTF8).strip():
                    yield DesignLine(str(path), line_number, content, root or path.parent)
    except OSError as error:
        raise make_file_error("read", path, error) from None


def read_design(field: InputField, root: Path, defaults: Settings | None = None) -> Design:
    from msgspec.structs import asdict

    from estimator.inputs import schema

    line: schema.DesignLine = field.check_version("schema", SCHEMA_VERSION).convert(
        schema.DesignLine
    )
    table = field.as_table()
    settings = build_settings(
        {key: table[key].replace_data(getattr(line, key)) for key in BUILD_KEYS if key in table},
        root,
    )
    design = (settings.merge_over(defaults) if defaults else settings).to_design(
        [source.as_path(root) for source in table["sources"].as_list()], str(line.id)
    )
    for index, workload in enumerate(line.workloads):
        if not any(launch.count for launch in workload.launches):
            raise (
                table["workloads"]
                .as_list()[index]
                .make_error("every launch has a count of 0; expected at least one that runs")
            )
    return design._replace(
        what_if={name: make_what_if(asdict(values)) for name, values in line.attributes.items()},
        workloads=tuple(
            Workload(
                str(position if workload.name is None else workload.name),
                tuple(
                    make_launch(one.kernel, asdict(one)) for one in workload.launches if one.count
                ),
                workload.timer,
            )
            for position, workload in enumerate(line.workloads, 1)
        ),
    )


def serialize_design(design: Design, root: Path) -> dict[str, Any]:
    """Return `design` as a design line: the inverse of `read_design` for the same `root`."""
    is_board_file = design.board.endswith(".toml")
    return _omit_empty_values(
        schema=SCHEMA_VERSION,
        id=design.id or design.sources[-1].stem,
        board=str(to_relative_path(design.board, root)) if is_board_file else design.board,
        aoc_version=design.aoc_version,
        sources=[str(to_relative_path(source, root)) for source in design.sources],
        include_dirs=[str(to_relative_path(directory, root)) for directory in design.include_dirs],
        defines=dict(design.defines),
        overrides=dict(design.overrides),
        flags=format_flag_arguments(design.flags),
        functions={
            name: _serialize_function(function) for name, function in design.libraries.items()
        },
        attributes={
            kernel: _serialize_attributes(what_if) for kernel, what_if in design.what_if.items()
        },
        workloads=list(map(_serialize_workload, design.workloads)),
    )


def format_flag_arguments(flags: Flags) -> list[str]:
    """Return `flags` as `aoc` command-line arguments."""
    default = Flags()
    candidates = (
        (flags.fmax_mhz, f"-fmax={flags.fmax_mhz or 0:g}"),
        (flags.clock_mhz, f"-clock={flags.clock_mhz or 0:.10g}MHz"),
        (flags.single_precision_constants, "-cl-single-precision-constant"),
        (not flags.automatic_fusion, "-disable-auto-loop-fusion"),
        (flags.unequal_trip_count_fusion, "-enable-unequal-tc-fusion"),
        (flags.fpc, "-fpc"),
        (flags.fp_relaxed, "-fp-relaxed"),
        (not flags.interleaving, "-no-interleaving=default"),
        (
            flags.const_cache_bytes != default.const_cache_bytes,
            f"-const-cache-bytes={flags.const_cache_bytes}",
        ),
        (flags.profile, f"-profile={flags.profiled_kernels}".removesuffix("=all")),
        (not flags.caching, "-opt-arg=-nocaching"),
    )
    unmodelled = [argument for flag in flags.unmodelled for argument in flag.split(" ", 1)]
    return [argument for is_set, argument in candidates if is_set] + unmodelled


def _serialize_function(function: LibraryFunction) -> dict[str, Any]:
    return {
        "latency_cycles": function.latency_cycles,
        **(function.area._asdict() if function.area else {}),
    }


def _serialize_attributes(what_if: WhatIf) -> dict[str, Any]:
    return _omit_empty_values(
        num_simd_work_items=what_if.simd,
        num_compute_units=what_if.compute_units,
        reqd_work_group_size=what_if.work_group_size,
        unroll=dict(what_if.unroll),
    )


def _serialize_workload(workload: Workload) -> dict[str, Any]:
    return _omit_empty_values(
        name=workload.name,
        timer=None if workload.timer == "event" else workload.timer,
        launches=list(map(_serialize_launch, workload.launches)),
    )


def _serialize_launch(launch: Launch) -> dict[str, Any]:
    values = launch._asdict()
    del values["repeats"]
    return _omit_empty_values(**values, count=launch.repeats if launch.repeats > 1 else None)


def _omit_empty_values(**values: Any) -> dict[str, Any]:
    return {key: list(v) if isinstance(v, tuple) else v for key, v in values.items() if v}
