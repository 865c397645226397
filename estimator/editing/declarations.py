"""Edits of the declaration of an argument, array or channel.

Each function returns no edit if the declaration comes from a macro expansion.
"""

import re
from collections.abc import Collection

from estimator.editing.edits import Edit
from estimator.editing.source_text import SourceText
from frontend.diagnostics import Location

_ATTRIBUTE_LIST = re.compile(r"\s*__attribute__\s*\(\s*\(")
_ATTRIBUTE = re.compile(r"_*([A-Za-z]\w*?)_*\b\s*(?:\((?:[^()]|\([^()]*\))*\))?")


def build_restrict_edits(source: SourceText, name: str, location: Location) -> list[Edit]:
    declarator = source.match_at(
        rf"[\w\s*]*?\b({re.escape(name)})\b(?!\s*\[)", source.to_offset(location)
    )
    return (
        [source.make_edit(declarator.start(1), declarator.start(1), "restrict ")]
        if declarator
        else []
    )


def build_local_edits(source: SourceText, name: str, location: Location) -> list[Edit]:
    """Return the edit that moves the variable `name`, if declared alone, to local memory."""
    offset = source.to_offset(location)
    start, end = source.find_statement(offset)
    prefix = re.compile(r"(?:\s|#.*)*(?P<qualifier>(?:_*private\b\s*)?)").match(source.code, start)
    is_alone = not _has_top_level_comma(source, start, end)
    if not (prefix and is_alone and source.match_at(rf"{re.escape(name)}\b", offset)):
        return []
    return [source.make_edit(*prefix.span("qualifier"), "__local ")]


def build_variable_attribute_edits(
    source: SourceText, name: str, location: Location, added: str, removed: Collection[str] = ()
) -> list[Edit]:
    """Return edits that give the variable `name` the attributes `added`, in place of `removed`.

    A declaration of several variables is edited only if no attribute has to be removed.
    """
    offset = source.to_offset(location)
    declarator = source.match_at(rf"{re.escape(name)}\b", offset)
    if not declarator:
        return []
    end = declarator.end()
    while source.match_at(r"\s*\[", end):
        end = source.find_bracket_end(end)
    start, statement_end = source.find_statement(offset)
    edits = []
    for attribute_list in _ATTRIBUTE_LIST.finditer(source.code, start, statement_end):
        if removal := _build_removal(source, attribute_list, removed, added):
            edits.append(removal)
            added = ""
    if edits and _has_top_level_comma(source, start, statement_end):
        return []
    return edits + [source.make_edit(end, end, f" __attribute__(({added}))")] * bool(added)


def _build_removal(
    source: SourceText, opening: re.Match[str], removed: Collection[str], added: str
) -> Edit | None:
    """Return an edit that rewrites the attribute list at `opening`, if it has one of `removed`."""
    if source.is_in_directive(opening.end()):
        return None
    start, end = opening.end(), source.find_bracket_end(opening.end() - 1) - 1
    attributes = list(_ATTRIBUTE.finditer(source.code, start, end))
    kept = [source.text[a.start() : a.end()].strip() for a in attributes if a[1] not in removed]
    if len(kept) == len(attributes):
        return None
    if text := ", ".join(filter(None, (*kept, added))):
        return source.make_edit(start, end, text)
    keyword = source.code.index("__attribute__", opening.start())
    list_end = source.find_bracket_end(keyword)
    if source.text[keyword - 1] == " " and source.text[keyword - 2].strip():
        keyword -= 1
    return source.make_edit(keyword, list_end, "")


def _has_top_level_comma(source: SourceText, start: int, end: int) -> bool:
    depth = 0
    for symbol in re.finditer(r"(?m)^\s*#.*|[(),]", source.code[start:end]):
        depth += {"(": 1, ")": -1}.get(symbol[0], 0)
        if symbol[0] == "," and not depth:
            return True
    return False
