"""Parses user input and validates it against a msgspec type, with errors that name the location.

Board files, the configuration, design lines and Python keywords share this code, and thus one
message format: `FILE:LINE:COLUMN: error: KEY.PATH: expected ..., got ...`. Importing msgspec takes
10 ms, so it is imported on first use.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from io import BytesIO, TextIOWrapper
from pathlib import Path
from types import UnionType
from typing import (
    Annotated,
    Any,
    Generic,
    Literal,
    NamedTuple,
    Self,
    TypeVar,
    Union,
    get_args,
    get_origin,
)

MAX_INTEGER = 2**63 - 1
_MAX_LISTED_NAMES = 24
_TYPE_NOUNS = {"BoolType": "true or false", "StrType": "a string", "ListType": "a list"}

ErrorType = TypeVar("ErrorType", bound=Exception)
KeyPath = tuple[str | int, ...]
Position = tuple[str, int, int]  # file, line, column


class Document(NamedTuple):
    """The text from which fields were parsed: a whole file, or one line of it."""

    file: str
    text: str
    first_line: int = 1

    def get_position(self, offset: int) -> Position:
        before = self.text[:offset]
        return self.file, self.first_line + before.count("\n"), offset - before.rfind("\n")

    def name_character(self, position: Position) -> str:
        """Return a note that names the character at `position`, or "" if it is ASCII. A no-break
        space or a typographic quote looks like valid syntax."""
        from unicodedata import name

        line = "".join(self.text.split("\n")[position[1] - self.first_line :][:1])
        character = line[position[2] - 1 : position[2]]
        if character.isascii():
            return ""
        return f" (U+{ord(character):04X} {name(character, 'character').lower()})"

    def locate_keys(self, keys: KeyPath) -> Position:
        """Return the position of the key path `keys`, or else of its longest prefix.

        The parsers record no positions, so each key is searched for after the previous one.
        """
        import json

        offset = 0
        for key in keys:
            if isinstance(key, str):
                pattern = re.compile(rf"(?<![\w-]){re.escape(key)}[\"']?\s*[:=.\]]")
                match = pattern.search(self.text, offset)
                offset = match.start() if match else offset
                continue
            with suppress(ValueError, RecursionError):  # a TOML array need not be valid JSON
                end = self.text.index("[", offset)
                for _ in range(key + 1):
                    match = re.compile(r"\s*[\[,]\s*").match(self.text, end)
                    offset = match.end() if match else offset
                    end = json.JSONDecoder().raw_decode(self.text, offset)[1]
        return self.get_position(offset)


class Field(Generic[ErrorType]):
    """Unvalidated data with its key path. A subclass selects the exception type."""

    def __init__(self, data: Any, keys: KeyPath = (), document: Document | None = None) -> None:
        self.data = data
        self.keys = keys
        self.document = document

    @staticmethod
    def create_error(message: str, position: Position | None = None) -> ErrorType:
        raise NotImplementedError

    @classmethod
    def decode_document(cls, file: str, content: bytes, first_line: int = 1) -> Document:
        """Decode `content` as strict UTF-8 with an optional byte-order mark and any line ending."""
        try:
            return Document(file, TextIOWrapper(BytesIO(content), "utf-8-sig").read(), first_line)
        except UnicodeDecodeError as error:
            prefix = Document(file, error.object[: error.start].decode(), first_line)
            message = (
                f"invalid UTF-8 byte 0x{error.object[error.start]:02x}; save the file as UTF-8"
            )
            raise cls.create_error(message, prefix.get_position(len(prefix.text))) from None

    @classmethod
    def read_document(cls, path: Path) -> Document:
        try:
            return cls.decode_document(str(path), path.read_bytes())
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise cls.create_error(f"cannot read {path}: {cause}") from None

    @classmethod
    def parse_toml(cls, document: Document) -> Self:
        import tomli  # the compiled form of tomllib; it loads a board in a third of the time

        try:
            return cls(tomli.loads(document.text), (), document)
        except (ValueError, RecursionError) as error:
            cause, _, suffix = str(error).partition(" (at ")
            line, column = re.findall(r"\d+", suffix) or (document.text.rstrip().count("\n") + 1, 1)
            position = document.file, int(line), int(column)
            message = f"invalid TOML: {cause[:1].lower()}{cause[1:]}"
            raise cls.create_error(message + document.name_character(position), position) from None

    def __getitem__(self, key: str | int) -> Self:
        return type(self)(self.data[key], (*self.keys, key), self.document)

    def make_error(self, message: str) -> ErrorType:
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.keys)
        return self.create_error(
            f"{path.removeprefix('.')}: {message}" if path else message,
            self.document.locate_keys(self.keys) if self.document else None,
        )

    def make_expected_error(self, expectation: str) -> ErrorType:
        actual = repr(self.data)
        is_quoted_number = isinstance(self.data, str) and re.fullmatch(r"-?[\d.]+", self.data)
        if is_quoted_number and self.document:
            actual = f"the string {actual}"
        return self.make_error(
            f"expected {expectation}, got {actual if len(actual) < 60 else actual[:56] + '...'}"
        )

    def replace_data(self, data: object) -> Self:
        """Return a field with `data`, and the key path and document of this field."""
        return type(self)(data, self.keys, self.document)

    def as_mapping(self) -> dict[str, Self]:
        """Return the fields of a table with arbitrary keys."""
        if not isinstance(self.data, Mapping):
            raise self.make_expected_error("a table")
        return {
            str(key): type(self)(data, (*self.keys, str(key)), self.document)
            for key, data in self.data.items()
        }

    def as_table(
        self, known_keys: Collection[str] | None = None, required_keys: Iterable[str] = ()
    ) -> dict[str, Self]:
        """Return the non-null fields of a table, checking `known_keys` and `required_keys`."""
        fields = self.as_mapping()
        for key, field in fields.items():
            if known_keys is not None and key not in known_keys:
                raise field.make_error(format_unknown_name("key", key, known_keys))
        for key in required_keys:
            if self.data.get(key) is None:
                raise self.make_error(f"required key '{key}' is missing")
        return {key: field for key, field in fields.items() if field.data is not None}

    def as_list(self) -> list[Self]:
        """Return the elements of a list. Any other value is treated as a one-element list."""
        if not isinstance(self.data, list | tuple):
            return [self]
        return [self[index] for index in range(len(self.data))]

    def as_choice(self, choices: Collection[str], kind: str = "value") -> str:
        if not isinstance(self.data, str) or self.data not in choices:
            raise self.make_error(format_unknown_name(kind, str(self.data), choices))
        return self.data

    def check_version(self, key: str, version: int) -> Self:
        """Return this table after checking that its `key`, if present, is from 1 to `version`.

        Call this before other checks, which would report a newer format's keys as typos.
        """
        field = self.as_table().get(key)
        if field and field.data not in range(1, version + 1):
            expected = "1, the only supported version" if version == 1 else f"1 to {version}"
            raise field.make_expected_error(f"version {expected}")
        return self

    def convert(self, schema: Any) -> Any:
        """Return the data as an instance of the msgspec type `schema`.

        msgspec's errors omit the rejected value and the keys of a dict. So if it rejects the data,
        the children are converted one by one, and the innermost invalid field raises the error.
        """
        import msgspec

        with suppress(msgspec.ValidationError, UnicodeError):
            return msgspec.convert(self.data, schema)
        with suppress(msgspec.ValidationError, UnicodeError):
            return msgspec.convert(self._convert_children(schema), schema)
        raise self.make_expected_error(self._describe_type(msgspec.inspect.type_info(schema)))

    def coerce_scalar(self) -> object:
        """Return the value to try in place of a scalar that the schema rejected."""
        return self.data

    def _convert_children(self, schema: Any) -> object:
        from msgspec import Struct, structs

        for member in _iterate_union_members(schema):
            origin, arguments = get_origin(member), get_args(member)
            if origin is list and isinstance(self.data, list | tuple):
                return [item.convert(*arguments) for item in self.as_list()]
            if origin is dict:
                return {
                    field.replace_data(key).convert(arguments[0]): field.convert(arguments[1])
                    for key, field in self.as_mapping().items()
                }
            if origin is Literal and len(arguments) > 1:
                return self.as_choice(arguments)
            if isinstance(member, type) and issubclass(member, Struct):
                specs = {spec.encode_name: spec for spec in structs.fields(member)}
                table = self.as_table(
                    specs if member.__struct_config__.forbid_unknown_fields else None,
                    (key for key, spec in specs.items() if spec.required),
                )
                return {key: table[key].convert(specs[key].type) for key in table if key in specs}
        scalar = self.coerce_scalar()
        is_coerced = type(scalar) is not type(self.data)
        return self.replace_data(scalar).convert(schema) if is_coerced else scalar

    def _describe_type(self, info: Any) -> str:
        """Return a noun phrase for the msgspec type `info`. A type's title takes precedence."""
        match type(info).__name__:
            case "Metadata":
                return str(info.extra_json_schema.get("title") or self._describe_type(info.type))
            case "UnionType":
                members = (member for member in info.types if type(member).__name__ != "NoneType")
                return " or ".join(map(self._describe_type, members))
            case "LiteralType":
                return " or ".join(map(repr, info.values))
            case "IntType" | "FloatType" as name:
                noun = "an integer" if name == "IntType" else "a finite number"
                if info.le < 1e15 or (isinstance(self.data, int | float) and self.data > info.le):
                    return f"{noun} from {info.ge:.19g} to {info.le:.19g}"
                return f"{noun} of at least {info.ge:g}"
            case name:
                return _TYPE_NOUNS[name]


def _iterate_union_members(schema: Any) -> Iterator[Any]:
    origin, arguments = get_origin(schema), get_args(schema)
    if origin in (Annotated, Union, UnionType):
        for member in arguments[:1] if origin is Annotated else arguments:
            yield from _iterate_union_members(member)
    else:
        yield schema


def format_unknown_name(kind: str, name: str, known_names: Collection[str]) -> str:
    """Return an error message with the closest match to `name` in `known_names`, or all of them."""
    from difflib import get_close_matches

    if matches := get_close_matches(name[:100], list(known_names), n=1):
        return f"unknown {kind} '{name}'; did you mean '{matches[0]}'?"
    return f"unknown {kind} '{name}'; expected one of: {format_name_list(known_names)}"


def format_name_list(names: Iterable[object]) -> str:
    strings = [str(name) for name in names]
    omitted_count = len(strings) - _MAX_LISTED_NAMES
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(strings[:_MAX_LISTED_NAMES]) + suffix or "none"
