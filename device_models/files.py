"""Locates and reads board and device files.

The built-in files are validated by the tests, and only users' files at run time.
"""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from device_models.validation import Field, Position, format_unknown_name

FORMAT_VERSIONS = {"board": 2, "device": 1}
CALIBRATION_SIGNATURE = "Written by `aoc-estimate calibrate`."
DATA_DIRECTORY = Path(__file__).parent

ModelKind = Literal["board", "device"]
TomlTable = dict[str, Any]


class BoardError(Exception):
    """An invalid or unreadable board or device file. The message names the location and cause."""

    def __init__(self, message: str, location: Position | None = None) -> None:
        super().__init__(message, location)
        self.message = message
        self.location = location

    def __str__(self) -> str:
        prefix = "{}:{}:{}: error: ".format(*self.location) if self.location else ""
        return prefix + self.message


class ImportResult(NamedTuple):
    """The TOML table that an importer generated, with notes on its sources and assumptions."""

    table: TomlTable
    notes: tuple[str, ...]


class ModelField(Field[BoardError]):
    """A value in a board or device file."""

    @staticmethod
    def create_error(message: str, position: Position | None = None) -> BoardError:
        return BoardError(message, position)

    def validate_file(self, kind: ModelKind) -> Self:
        """Return this top-level table after validating it, unless it is from a built-in file."""
        if not self.document or Path(self.document.file).parent != DATA_DIRECTORY / f"{kind}s":
            from device_models.schema import BoardFile, DeviceFile

            self.check_version("format", FORMAT_VERSIONS[kind])
            self.convert(BoardFile if kind == "board" else DeviceFile)
        return self

    def get_required_values(self, keys: Collection[str]) -> TomlTable:
        self.as_table(required_keys=keys)
        return {key: self.data[key] for key in keys}


def list_builtin_names(subdirectory: str) -> list[str]:
    return sorted(
        path.stem for path in (DATA_DIRECTORY / subdirectory).iterdir() if path.name[0] != "."
    )


def resolve_model_path(kind: ModelKind, name_or_path: str, directory: Path = Path()) -> Path:
    """Return the path of a built-in board or device, or `name_or_path` relative to `directory`."""
    if name_or_path.endswith(".toml") or Path(name_or_path).parent != Path():
        return directory / name_or_path
    names = list_builtin_names(f"{kind}s")
    if name_or_path not in names:
        hint = " ('aoc-estimate boards import' adds a board from its board_spec.xml)"
        raise BoardError(format_unknown_name(kind, name_or_path, names) + hint * (kind == "board"))
    return DATA_DIRECTORY / f"{kind}s" / f"{name_or_path}.toml"


def read_toml(path: Path) -> ModelField:
    return ModelField.parse_toml(ModelField.read_document(path))


def check_generated_table(kind: ModelKind, table: TomlTable, path: Path) -> None:
    """Validate `table`, which was generated from or for the file `path`."""
    try:
        ModelField(table).validate_file(kind)
    except BoardError as error:
        raise BoardError(f"{path}: {error}") from None


def read_tool_output(path: Path) -> str:
    """Return the text of a vendor's file or a log, in which only the ASCII characters matter."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise BoardError(f"cannot read {path}: {error.strerror}") from None


def merge_tables(tables: Iterable[TomlTable]) -> TomlTable:
    """Merge `tables` recursively; a later value overrides an earlier one."""
    merged: TomlTable = {}
    for table in tables:
        for key, value in table.items():
            is_nested = isinstance(value, dict) and key in merged
            merged[key] = merge_tables((merged[key], value)) if is_nested else value
    return merged
