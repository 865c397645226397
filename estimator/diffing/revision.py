"""Extracts a program at a git revision: its sources, its includes and its configuration.

Each file is copied to a temporary directory, under its absolute path, so relative paths keep their
meaning. Only the files that the program may read are copied.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import tomli

from estimator.builds.extraction import ExtractedSources
from estimator.diffing.git import GitCommit, read_disk_file
from estimator.estimation.cache import CompilationCache
from estimator.inputs.aoc_flags import read_flags
from estimator.inputs.configuration import FILE_NAME, ConfiguredProgram, configure_program
from estimator.inputs.errors import InputError
from estimator.inputs.files import normalize_path, to_relative_path
from estimator.inputs.settings import Settings
from estimator.inputs.values import InputField
from frontend.diagnostics import MissingHeaderError
from frontend.limits import SOURCE_CHARACTERS

_MAX_SOURCE_BYTES = 4 * SOURCE_CHARACTERS  # UTF-8 has up to four bytes for a character
_HEADER_NAME = re.compile(rb'(?:#[ \t]*include|__has_include[ \t]*\()[ \t]*["<]([^">\r\n]+)[">]')


class Revision:
    def __init__(
        self, revision: str, path: str, extracted: ExtractedSources, cleanup: ExitStack
    ) -> None:
        """As in git, `path` starts at the repository's root, unless it starts with `.` or `..`."""
        self._revision = revision
        absolute = _resolve_directory(Path(path))
        start = next(filter(Path.is_dir, absolute.parents)) if Path(path).is_absolute() else Path()
        self._commit = GitCommit.open_revision(start, revision, cleanup)
        is_explicitly_relative = re.match(r"\.\.?[/\\]", path)
        self._candidates = (
            [absolute]
            if is_explicitly_relative
            else [normalize_path(self._commit.root / path), absolute]
        )
        self._directory = extracted.create_directory()
        extracted.set_label(self._to_copy(self._commit.root), f"{revision}:")
        extracted.set_label(self._directory, self._commit.root.anchor, is_project=False)
        self._contents: dict[Path, bytes | None] = {}
        self._scanned: set[Path] = set()
        self.warnings: list[str] = []

    def extract_main_file(self, max_bytes: int = _MAX_SOURCE_BYTES) -> Path:
        """Return the copy of the named file, from the root or else the working directory."""
        for path in self._candidates:
            if path.is_relative_to(self._commit.root) and self._extract(path, max_bytes):
                return self._to_copy(path)
        name = to_relative_path(self._candidates[0], self._commit.root).as_posix()
        raise InputError(f"'{name}' is not a file at revision '{self._revision}'")

    def extract_program(
        self, settings: Settings, defaults: Settings, cache: CompilationCache
    ) -> ConfiguredProgram:
        """Return the program, with `settings` over its configuration over `defaults`.

        The configuration is the revision's or, if it has none, the work tree's.
        """
        source = self._to_original(self.extract_main_file())
        configurations = (directory / FILE_NAME for directory in source.parents)
        in_repository = (path for path in configurations if path.is_relative_to(self._commit.root))
        if settings.config is True and (path := next(filter(self._extract, in_repository), None)):
            self._extract_referenced_files(path)
            source, settings = self._to_copy(source), settings._replace(config=self._to_copy(path))
        program = configure_program([source], settings)
        merged = program.settings.merge_over(defaults)
        sources = [*map(self._to_original, program.sources)]
        include_dirs = [*map(self._to_original, merged.include_dirs)]
        for path in sources:
            self._extract_header(path.name, [path.parent], include_dirs)
        kernel_settings = tuple(
            setting._replace(
                excluded_files=tuple(
                    str(self._to_copy(self._to_original(Path(file))))
                    for file in setting.excluded_files
                )
            )
            for setting in merged.kernel_settings
        )
        program = program._replace(
            sources=tuple(map(self._to_copy, sources)),
            settings=merged._replace(
                include_dirs=tuple(map(self._to_copy, include_dirs)),
                kernel_settings=kernel_settings,
            ),
        )
        self._extract_computed_includes(program, include_dirs, cache)
        return program

    def _extract_computed_includes(
        self, program: ConfiguredProgram, include_dirs: Sequence[Path], cache: CompilationCache
    ) -> None:
        """Extract the headers whose names come from macros, which only the preprocessor knows."""
        while True:
            try:
                cache.compile_design(program.settings.to_design(program.sources))
                return
            except MissingHeaderError as error:
                directory = self._to_original(Path(error.location.file)).parent
                known_count = len(self._scanned)
                self._extract_header(error.header, [directory, *include_dirs], include_dirs, True)
                if len(self._scanned) == known_count:
                    raise

    def _extract_header(
        self,
        name: str,
        directories: Sequence[Path],
        include_dirs: Sequence[Path],
        is_required: bool = False,
    ) -> None:
        """Extract `name` from each of `directories` that has it, and then what those include.

        If it `is_required` and is not at the revision, a file that git ignores is used: such a file
        is generated, so no revision has it.
        """
        pending = [(name, directories)]
        while pending:
            name, directories = pending.pop()
            paths = [
                normalize_path(directory / name.replace("\\", "/")) for directory in directories
            ]
            found = [*filter(self._extract, paths)]
            if is_required and not found:
                found = [*filter(self._extract_ignored_file, paths)]
            for path in set(found) - self._scanned:
                self._scanned.add(path)
                names = _HEADER_NAME.findall(self._contents[path] or b"")
                pending += ((os.fsdecode(name), [path.parent, *include_dirs]) for name in names)
            is_required = False
        for directory in include_dirs:  # a path such as `directory/../a.h` needs `directory`
            with suppress(OSError, ValueError):
                self._to_copy(directory).mkdir(parents=True, exist_ok=True)

    def _extract_referenced_files(self, path: Path) -> None:
        """Extract the board and library files that the TOML file `path` names."""
        self._scanned.add(path)
        try:
            table = tomli.loads((self._contents[path] or b"").decode("utf-8-sig"))
            names = list(_list_referenced_names(table))
        except (ValueError, RecursionError, InputError):
            return  # reading the file reports the error, with its location
        for file in (normalize_path(path.parent / name) for name in names):
            exists = self._extract(file) or self._extract_ignored_file(file)
            if exists and file.suffix == ".toml" and file not in self._scanned:
                self._extract_referenced_files(file)

    def _extract(self, path: Path, max_bytes: int = _MAX_SOURCE_BYTES) -> bool:
        """Copy `path` at the revision, or from disk if it is outside the repository."""
        if path not in self._contents:
            is_inside = path.is_relative_to(self._commit.root)
            read = self._commit.read_file if is_inside else read_disk_file
            self._store(path, read(path, max_bytes))
        return self._contents[path] is not None

    def _extract_ignored_file(self, path: Path) -> bool:
        content = read_disk_file(path, _MAX_SOURCE_BYTES)
        if content is None or not self._commit.is_ignored(path):
            return False
        self._store(path, content)
        self.warnings.append(
            f"git ignores {to_relative_path(path)}, so '{self._revision}' uses today's file"
        )
        return True

    def _store(self, path: Path, content: bytes | None) -> None:
        self._contents[path] = content
        if content is not None:
            self._to_copy(path).parent.mkdir(parents=True, exist_ok=True)
            self._to_copy(path).write_bytes(content)

    def _to_copy(self, path: Path) -> Path:
        return self._directory.joinpath(*path.parts[1:])

    def _to_original(self, path: Path) -> Path:
        if path.is_relative_to(self._directory):
            return normalize_path(self._commit.root.anchor / path.relative_to(self._directory))
        return _resolve_directory(path)


def _resolve_directory(path: Path) -> Path:
    """Return `path` made absolute, with symbolic links to directories resolved, as git does."""
    return Path(os.path.realpath(normalize_path(path).parent)) / normalize_path(path).name


def _list_referenced_names(value: object, key: str = "") -> Iterator[str]:
    if key == "flags" and isinstance(value, str | list):
        value = flags = read_flags(InputField(value)).settings
        for directory in (*flags.get("library_dirs", ()), "."):
            stems = (Path(name).stem for name in flags.get("library_names", ()))
            yield from (f"{directory}/{stem}.xml" for stem in stems)
    if isinstance(value, dict):
        for child_key, child in value.items():
            yield from _list_referenced_names(child, child_key)
    elif isinstance(value, list):
        for child in value:
            yield from _list_referenced_names(child)
    elif isinstance(value, str) and value.endswith((".toml", ".xml")):
        yield value
