"""Builds the edits that write kernel attributes, loop pragmas and macro values into a program."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePath

from estimator.editing.edits import Edit, make_insertion
from estimator.editing.source_text import SourceText
from frontend.diagnostics import Location, Span
from frontend.graph.nodes import LoopSource
from frontend.graph.program import Attribute, Kernel, Program

ATTRIBUTE_NAMES = {
    "work_group_size": "reqd_work_group_size",
    "simd": "num_simd_work_items",
    "compute_units": "num_compute_units",
}

_DEFINITION = re.compile(
    r"(?m)^[ \t]*#[ \t]*define[ \t]+(?P<name>\w+)(?P<parameters>\([^)]*\))?(?P<body>(?:\\\n|.)*)"
)
_LEGACY_SIMD_ATTRIBUTE = "num_vector_lanes"
_MACRO_EXPANSION_REASON = "it comes from a macro expansion, which cannot be edited"
_UNROLL_SYNTAXES = (  # (prefix pattern, pragma template, factor template)
    (r"#", "#pragma unroll{}", " {}"),
    (r"_Pragma\b", '_Pragma("unroll{}")', " {}"),
    (r"__attribute__\s*\(\(\s*\w+[^,]*$", "__attribute__((opencl_unroll_hint{}))", "({})"),
)


class SourceEditor:
    """Builds the edits for `program`. If `target_file` is set, only that file is editable."""

    def __init__(self, program: Program, target_file: str | None = None) -> None:
        self._sources = program.sources
        self._target_file = target_file
        self._texts: dict[str, SourceText] = {}

    def get_text(self, file: str) -> SourceText:
        if file not in self._texts:
            self._texts[file] = SourceText(file, self._sources[file])
        return self._texts[file]

    def find_attribute_blocker(self, kernel: Kernel, kind: str) -> str:
        if existing := find_attribute(kernel, kind):
            pattern = rf"_*({ATTRIBUTE_NAMES[kind]}|{_LEGACY_SIMD_ATTRIBUTE})_*\s*\("
            return self._find_edit_blocker(
                existing.span.start, re.match(pattern, self._get_span_text(existing.span))
            )
        is_name_literal = self._get_line_suffix(kernel.location).startswith(kernel.name)
        return self._find_edit_blocker(
            kernel.span.start, is_name_literal or kernel.location != kernel.span.start
        )

    def build_attribute_edits(
        self, kernel: Kernel, kind: str, arguments: Sequence[int]
    ) -> list[Edit]:
        text = f"{ATTRIBUTE_NAMES[kind]}({', '.join(map(str, arguments))})"
        if existing := find_attribute(kernel, kind):
            return [Edit(existing.span, text)]
        start = kernel.span.start
        indent = self.get_text(start.file).get_line_prefix(start)
        separator = " " if indent.strip() else f"\n{indent}"
        return [make_insertion(start, f"__attribute__(({text})){separator}")]

    def find_pragma_blocker(self, loop: LoopSource) -> str:
        if existing := loop.find_pragma("unroll"):
            return self._find_edit_blocker(
                existing.span.start, self._find_unroll_syntax(existing.span)
            )
        return self._find_edit_blocker(loop.location, self.is_literal_loop(loop))

    def is_literal_loop(self, loop: LoopSource) -> bool:
        return bool(re.match(r"(for|while|do)\b", self._get_line_suffix(loop.span.start)))

    def build_pragma_edits(self, loop: LoopSource, factor: int | str) -> list[Edit]:
        edits = []
        for existing in loop.pragmas:
            if existing.name == "unroll" and (syntax := self._find_unroll_syntax(existing.span)):
                argument = "" if factor == "full" else syntax[1].format(factor)
                edits.append(Edit(existing.span, syntax[0].format(argument)))
        pragma = "unroll" if factor == "full" else f"unroll {factor}"
        return edits or [self.build_pragma_insertion(loop, pragma)]

    def build_pragma_insertion(self, loop: LoopSource, pragma: str) -> Edit:
        start = loop.span.start
        source = self.get_text(start.file)
        indent = source.get_indent(start)
        line_break = f"\n{indent}" if source.get_line_prefix(start).strip() else ""
        return make_insertion(start, f"{line_break}#pragma {pragma}\n{indent}")

    def build_macro_edits(self, name: str, value: str) -> list[Edit]:
        """Return edits that set every `#define` of `name`, active or not, to `value`."""
        edits = []
        for source, match in self.find_macro_definitions(name):
            if self._target_file in (None, source.file):
                body = match["body"].strip()
                start = match.start("body") + (match["body"].index(body) if body else 0)
                edits.append(
                    source.make_edit(start, start + len(body), value if body else f" {value}")
                )
        return edits

    def find_macro_definitions(
        self, name: str, has_parameters: bool = False
    ) -> list[tuple[SourceText, re.Match[str]]]:
        """Return each `#define` of the macro `name`. Its group `body` is the replacement."""
        return self._macro_definitions.get((name, has_parameters), [])

    @cached_property
    def _macro_definitions(self) -> dict[tuple[str, bool], list[tuple[SourceText, re.Match[str]]]]:
        definitions = defaultdict(list)
        for source in map(self.get_text, self._sources):
            for match in _DEFINITION.finditer(source.code):
                definitions[match["name"], bool(match["parameters"])].append((source, match))
        return definitions

    def replaces_macro(self, edit: Edit, keyword: str) -> bool:
        """Return whether `edit` replaces an argument of `keyword` that contains an identifier.

        The user then controls the value through a macro, which a literal would disconnect.
        """
        replaced = re.sub(r"/[/*].*", "", self._get_span_text(edit.span))
        arguments = re.search(rf"\b{keyword}\b(\s*\([^()]*\(?[^()]*|[^\"]*)", replaced)
        return bool(arguments and re.search(r"\b[A-Za-z_]", arguments[1]))

    def _find_edit_blocker(self, location: Location, is_literal: object) -> str:
        if not is_literal:
            return _MACRO_EXPANSION_REASON
        if self._target_file not in (None, location.file):
            return f"it is in {PurePath(location.file).name}; to search it, --emit to a directory"
        return ""

    def _find_unroll_syntax(self, span: Span) -> tuple[str, str] | None:
        text = self._get_span_text(span)
        return next(
            (
                (template, factor_template)
                for pattern, template, factor_template in _UNROLL_SYNTAXES
                if re.match(pattern, text)
            ),
            None,
        )

    def _get_span_text(self, span: Span) -> str:
        """Return the text of `span`, up to the end of its first line."""
        start, end = span
        return self._get_line_suffix(start)[
            : end.column - start.column if end.line == start.line else None
        ]

    def _get_line_suffix(self, location: Location) -> str:
        return self.get_text(location.file).get_line_suffix(location)


def build_define_edit(file: str, name: str, value: str) -> Edit:
    return make_insertion(Location(file, 1, 1), f"#define {name} {value}\n")


def find_attribute(kernel: Kernel, kind: str) -> Attribute | None:
    legacy_attribute = kernel.attributes.get(_LEGACY_SIMD_ATTRIBUTE) if kind == "simd" else None
    return legacy_attribute or kernel.attributes.get(ATTRIBUTE_NAMES[kind])
