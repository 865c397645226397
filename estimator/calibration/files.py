"""Writes a calibration as a board file, or as the `fitted.toml` of a chip family."""

import json
import zlib
from collections.abc import Iterable
from io import BytesIO, TextIOWrapper
from pathlib import Path

import tomli

from device_models.chip import list_cost_files
from device_models.files import CALIBRATION_SIGNATURE
from device_models.loader import get_fitted_path, list_board_files, load_board
from device_models.writer import build_cost_tables, format_board_file, format_toml
from estimator.calibration.results import Calibration
from estimator.inputs.errors import InputError
from estimator.inputs.files import OutputFile, check_output, is_same_file, read_text

_CHECKSUM_LABEL = "Checksum, to detect edits:"
_PREDICTION_KEYS = {"schema", "id", "board", "area", "fmax_mhz", "kernels", "workloads"}
_GENERATED_KEYS = {"format", "extends", "aoc_version", "builds", "overhead", "parts", "constants"}


def check_board_output(
    path: Path, force: bool, base: str, other_boards: Iterable[str], from_priors: bool
) -> OutputFile:
    """Return the output file for `path`, unless writing it would lose settings.

    A file that the fit reads is never replaced, because the output extends it.
    """
    if any(
        is_same_file(path, file) for file in list_protected_files(base, other_boards, from_priors)
    ):
        raise InputError(f"cannot write {path}: it is an input of the calibration")
    is_update = is_same_file(path, list_board_files(base)[-1])  # an update keeps the file's entries
    is_replaceable = _has_signature if is_update else _is_unedited_output
    output = OutputFile("--out", path, force, is_replaceable)
    content = read_text(path).encode() if path.is_file() else b""
    if not (force or from_priors or is_replaceable(content)) and _parse_toml(content).get("format"):
        options = (
            "--force"
            if is_update
            else f"--board {path}" + " --force" * (not _has_signature(content))
        )
        advice = f"add {options} to update it and keep them"
        raise InputError(
            f"--out '{path}': this board file has settings that `calibrate` did not write; "
            + (advice if is_update else f"{advice}, or only --force to replace it")
        )
    output.check_replaceable()
    return output


def check_predictions_output(path: Path, force: bool, inputs: Iterable[Path]) -> OutputFile:
    return check_output(
        "--predictions",
        path,
        force=force,
        suffixes=[".jsonl"],
        inputs=inputs,
        is_own_output=_has_only_predictions,
    )


def _has_only_predictions(content: bytes) -> bool:
    try:
        return all(json.loads(line).keys() == _PREDICTION_KEYS for line in content.splitlines())
    except (ValueError, AttributeError, RecursionError):
        return False


def _has_signature(content: bytes) -> bool:
    return _decode_text(content).startswith(f"# {CALIBRATION_SIGNATURE}")


def _is_unedited_output(content: bytes) -> bool:
    """Return whether `calibrate` wrote all of `content`, so that replacing it loses nothing.

    A `fitted.toml` and a file of release 0.1.0 have no checksum, so only their keys are checked.
    """
    _, checksum_line, body = (*_decode_text(content).split("\n", 2), "", "")[:3]
    if checksum_line.startswith(f"# {_CHECKSUM_LABEL}"):
        return _has_signature(content) and checksum_line == f"# {_format_checksum(body)}"
    keys = _parse_toml(content).keys()
    return _has_signature(content) and bool(keys) and keys <= _GENERATED_KEYS


def _format_checksum(body: str) -> str:
    return f"{_CHECKSUM_LABEL} {zlib.crc32(body.strip().encode()):08x}"


def _decode_text(content: bytes) -> str:
    return TextIOWrapper(BytesIO(content), "utf-8-sig", errors="replace").read()


def _parse_toml(content: bytes) -> dict[str, object]:
    try:
        return tomli.loads(_decode_text(content))
    except (ValueError, RecursionError):
        return {}


def list_protected_files(base: str, other_boards: Iterable[str], from_priors: bool) -> list[Path]:
    """Return the board and cost files that the output must not overwrite.

    The file being updated is excluded: the family's `fitted.toml` if `from_priors`, else the board
    file of `base`.
    """
    family = load_board(base).chip.family
    updated_path = get_fitted_path(family) if from_priors else list_board_files(base)[-1]
    files = [
        get_fitted_path(family),
        *list_cost_files(family),
        *(path for name in (base, *other_boards) for path in list_board_files(name)),
    ]
    return [path for path in files if path.resolve() != updated_path.resolve()]


def write_calibration(output: OutputFile, calibration: Calibration) -> None:
    component_costs: dict[str, dict[str, float]] = {}
    constants = {}
    for name, resource, _, value in sorted(calibration.changes):
        if resource:
            component_costs.setdefault(name, {})[resource] = value
        else:
            constants[name] = value
    table, board = build_cost_tables(component_costs, constants), calibration.board
    build_count = sum(calibration.builds.values())
    comment = f"{CALIBRATION_SIGNATURE} Real builds in the fit: {build_count:,}."
    if calibration.from_priors:
        text = format_toml(
            table, f"{comment}\nUnits, sources and priors are in the files beside it."
        )
    else:
        overhead = {name: round(amount) for name, amount in board.overhead._asdict().items()}
        changes = {"aoc_version": board.aoc_version, "builds": board.builds, "overhead": overhead}
        body = format_board_file(output.path, calibration.base, changes | table)
        is_update = is_same_file(output.path, list_board_files(calibration.base)[-1])
        if is_update and not _is_unedited_output(read_text(output.path).encode()):
            checksum = f"{_CHECKSUM_LABEL} none, because the file has other settings too"
        else:
            checksum = _format_checksum(body)
        text = f"# {comment}\n# {checksum}\n{body}"
    output.write(text)
