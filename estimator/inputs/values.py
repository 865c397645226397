"""`InputField`: a value from JSON, TOML, Python or the command line, which raises `InputError`."""

import os
from pathlib import Path
from typing import Annotated, Self

from device_models.validation import (
    MAX_INTEGER,
    Document,
    Field,
    Position,
    format_name_list,
    format_unknown_name,
)
from estimator.inputs.errors import InputError
from frontend.diagnostics import Location

__all__ = ["InputField", "format_name_list", "format_unknown_name", "parse_number_or_string"]


class InputField(Field[InputError]):
    @staticmethod
    def create_error(message: str, position: Position | None = None) -> InputError:
        return InputError(message, Location(*position) if position else None)

    @classmethod
    def parse_json(cls, document: Document) -> Self:
        import json

        try:
            return cls(json.loads(document.text), (), document)
        except json.JSONDecodeError as error:
            cause, offset = error.msg.removesuffix(" at").lower(), error.pos
        except (ValueError, RecursionError):
            cause, offset = "a number has too many digits, or the nesting is too deep", 0
        position = document.get_position(offset)
        message = f"invalid JSON: {cause}{document.name_character(position)}"
        raise cls.create_error(message, position)

    def coerce_scalar(self) -> object:
        """Return a path as a string, a NumPy scalar as a built-in one, and 1e6 as an integer."""
        data = self.data
        if type(data) is float:
            return int(data) if data.is_integer() else data
        if isinstance(data, os.PathLike):
            return os.fspath(data)
        return data.item() if getattr(data, "ndim", None) == 0 else data

    def as_string(self) -> str:
        if not isinstance(self.data, str) or not self.data or "\0" in self.data:
            raise self.make_expected_error("a non-empty string")
        return self.data

    def as_path(self, directory: Path) -> Path:
        return directory / (self.data if isinstance(self.data, os.PathLike) else self.as_string())

    def is_toml_path(self) -> bool:
        """Return whether the data is the path of a board or device file rather than a name."""
        return isinstance(self.data, os.PathLike) or self.as_string().endswith(".toml")

    def as_float(self, minimum: float = 0, maximum: float = MAX_INTEGER) -> float:
        from msgspec import Meta

        return float(self.convert(Annotated[float, Meta(ge=minimum, le=maximum)]))

    def as_integer(self, minimum: int = 1, maximum: int = MAX_INTEGER) -> int:
        from msgspec import Meta

        return int(self.convert(Annotated[int, Meta(ge=minimum, le=maximum)]))


def parse_number_or_string(text: str) -> int | float | str:
    """Return the command-line argument `text` as an int or a float if possible, else as is."""
    try:
        return int(text, 16 if text.lower().startswith(("0x", "-0x")) else 10)
    except ValueError:
        try:
            return float(text)
        except ValueError:
            return text
