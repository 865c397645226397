"""Edits that make the `double` literals of a statement `float`."""

import re

from estimator.editing.editor import SourceEditor
from estimator.editing.edits import Edit
from frontend.diagnostics import Location

_DOUBLE_LITERAL = r"(?<![\w.])(?:(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)(?![\w.])"
_MATH_CONSTANT = r"\bM_(?:E|LOG2E|LOG10E|LN2|LN10|PI|PI_[24]|[12]_PI|2_SQRTPI|SQRT2|SQRT1_2)\b"
_OPERAND = re.compile(rf"({_DOUBLE_LITERAL})|({_MATH_CONSTANT})|\b([A-Za-z_]\w*)\b(?!\s*\()")
_DOUBLE_MACRO_BODY = re.compile(rf"-?{_DOUBLE_LITERAL}|\([^()]*{_DOUBLE_LITERAL}[^()]*\)")
_MAX_NAME_LENGTH = 64
_MIN_NORMAL_FLOAT, _MAX_FLOAT = 2.0**-126, 2.0**128


def build_float_literal_edits(editor: SourceEditor, location: Location) -> list[Edit]:
    """Return edits for the statement at `location`, or none if a literal exceeds `float`'s range.

    A macro that expands to a `double` constant is cast, because its other uses may need `double`.
    """
    source, edits = editor.get_text(location.file), []
    for match in _OPERAND.finditer(source.code, *source.find_statement(source.to_offset(location))):
        literal, constant, name = match.groups()
        start, end = match.span()
        if source.is_in_directive(start) or source.code.endswith("(float)", 0, start):
            continue
        if literal and _is_pasted(editor, source.code[max(0, start - _MAX_NAME_LENGTH) : start]):
            continue
        if literal and float(literal) and not _MIN_NORMAL_FLOAT <= float(literal) < _MAX_FLOAT:
            return []
        if literal or constant:
            edits.append(source.make_edit(end, end, "f" if literal else "_F"))
        elif _is_double_macro(editor, name):
            edits.append(source.make_edit(start, start, "(float)"))
    return edits


def _is_pasted(editor: SourceEditor, preceding_code: str) -> bool:
    """Return whether `preceding_code` opens a call of a macro that appends its own suffix."""
    call = re.search(r"\b(\w+)\s*\(\s*-?$", preceding_code)
    definitions = editor.find_macro_definitions(call[1], has_parameters=True) if call else []
    return any("##" in match["body"] for _, match in definitions)


def _is_double_macro(editor: SourceEditor, name: str) -> bool:
    bodies = [match["body"].strip() for _, match in editor.find_macro_definitions(name)]
    return bool(bodies) and all(map(_DOUBLE_MACRO_BODY.fullmatch, bodies))
