"""Text renderer for stdout: coloured on a terminal; plain and 80 columns wide in a pipe.

Importing rich's console and laying out its tables would take longer than a small estimate.
"""

import os
import shutil
import sys
from collections.abc import Sequence
from textwrap import wrap

from estimator.formatting import replace_unprintable
from estimator.reports.document import (
    Column,
    FieldList,
    Heading,
    Paragraph,
    ReportElement,
    Table,
    TextStyle,
    Verbatim,
)

_COLUMN_RANGE = range(40, 121)
_MAX_LABEL_WIDTH = 24
_MIN_TEXT_WIDTH = 10
_COLUMN_SEPARATOR = "  "
# The parameters of the ANSI "select graphic rendition" sequence, by style.
_MONOCHROME_CODES = {"bad": "1", "strong": "1", "faint": "2"}
_COLOUR_CODES = _MONOCHROME_CODES | {"good": "32", "caution": "33", "bad": "1;31"}


class Terminal:
    """The width, encoding and colour support of stdout."""

    def __init__(self) -> None:
        columns = shutil.get_terminal_size().columns
        self.columns = min(max(columns, _COLUMN_RANGE[0]), _COLUMN_RANGE[-1])
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        self.rule_character = "─" if encoding.lower().startswith("utf") else "-"
        is_terminal = sys.stdout.isatty() or os.environ.get("FORCE_COLOR")
        codes = _MONOCHROME_CODES if os.environ.get("NO_COLOR") else _COLOUR_CODES
        self._codes = codes if is_terminal and os.environ.get("TERM") != "dumb" else {}

    def apply_style(self, text: str, style: TextStyle) -> str:
        code = self._codes.get(style)
        return f"\x1b[{code}m{text}\x1b[0m" if code and text else text


def render_terminal(elements: Sequence[ReportElement]) -> str:
    terminal = Terminal()
    return "\n\n".join("\n".join(_render_element(element, terminal)) for element in elements) + "\n"


def _render_element(element: ReportElement, terminal: Terminal) -> list[str]:
    match element:
        case Heading(text):
            lines = _wrap_text(text, terminal.columns)
            underline = "=" * max(map(len, lines))
            return [
                *(terminal.apply_style(line, "strong") for line in lines),
                terminal.apply_style(underline, "faint"),
            ]
        case Paragraph(text, style):
            return [
                terminal.apply_style(line, style) for line in _wrap_text(text, terminal.columns)
            ]
        case Verbatim(text):
            return [replace_unprintable(line) for line in text.split("\n")]
        case FieldList():
            return _render_fields(element, terminal)
        case Table():
            return _render_table(element, terminal)


def _wrap_text(text: str, columns: int) -> list[str]:
    text = replace_unprintable(text)
    return [text] if len(text) <= columns else wrap(text, columns, break_on_hyphens=False) or [""]


def _render_fields(element: FieldList, terminal: Terminal) -> list[str]:
    max_label_width = min(_MAX_LABEL_WIDTH, terminal.columns // 3)
    indent = max(
        (len(field.label) for field in element.fields if len(field.label) <= max_label_width),
        default=0,
    )
    lines = []
    for field in element.fields:
        label = replace_unprintable(field.label)
        if len(label) > indent:
            lines += [
                terminal.apply_style(line, "strong") for line in _wrap_text(label, terminal.columns)
            ]
            label = ""
        for text in _wrap_text(field.text, terminal.columns - indent - len(_COLUMN_SEPARATOR)):
            margin = terminal.apply_style(label, "strong") + " " * (indent - len(label))
            lines.append(
                (margin + _COLUMN_SEPARATOR + terminal.apply_style(text, field.style)).rstrip()
            )
            label = ""
    return lines


def _render_table(element: Table, terminal: Terminal) -> list[str]:
    titles = [replace_unprintable(column.title) for column in element.columns]
    rows = [[replace_unprintable(cell) for cell in row] for row in (*element.rows, *element.totals)]
    _truncate_code_cells(element.columns, [titles, *rows], terminal.columns)
    widths = _fit_columns(element.columns, [titles, *rows], terminal.columns)
    rule = terminal.apply_style(terminal.rule_character * _sum_widths(widths), "faint")
    lines = _render_element(Paragraph(element.title, "strong"), terminal) if element.title else []
    header = _render_row(element.columns, widths, titles, is_header=True)
    lines += (*(terminal.apply_style(line, "strong") for line in header), rule)
    for index, row in enumerate(rows):
        if index and index == len(element.rows):
            lines.append(rule)
        lines += _render_row(element.columns, widths, row, is_header=False)
    return lines


def _render_row(
    columns: Sequence[Column], widths: list[int], cells: list[str], is_header: bool
) -> list[str]:
    """Return the lines of one row. A header's cells are aligned at the bottom."""
    wrapped_cells = list(map(_wrap_cell, cells, widths))
    height = max(map(len, wrapped_cells))
    padded_cells = []
    for column, width, lines in zip(columns, widths, wrapped_cells, strict=True):
        blank_lines = [""] * (height - len(lines))
        justify = str.rjust if column.kind == "number" else str.ljust
        padded_cells.append(
            [
                justify(line, width + len(line) - _measure_width(line))
                for line in (blank_lines + lines if is_header else lines + blank_lines)
            ]
        )
    return [_COLUMN_SEPARATOR.join(parts).rstrip() for parts in zip(*padded_cells, strict=True)]


def _wrap_cell(text: str, width: int) -> list[str]:
    if _measure_width(text) <= width:
        return [text]
    lines = wrap(text, width, break_long_words=False, break_on_hyphens=False) or [""]
    if max(map(_measure_width, lines)) <= width:
        return lines
    from rich.cells import chop_cells

    return [part for line in lines for part in chop_cells(line, width)]


def _measure_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _measure_columns(rows: list[list[str]]) -> list[int]:
    return [max(map(_measure_width, cells)) for cells in zip(*rows, strict=True)]


def _sum_widths(widths: list[int]) -> int:
    return sum(widths) + len(_COLUMN_SEPARATOR) * (len(widths) - 1)


def _truncate_code_cells(columns: Sequence[Column], rows: list[list[str]], max_width: int) -> None:
    """Shorten the code cells of `rows`, in place, to the width that the other columns leave."""
    for index in (index for index, column in enumerate(columns) if column.kind == "code"):
        widths = _measure_columns(rows)
        width = max(_MIN_TEXT_WIDTH, max_width - _sum_widths(widths) + widths[index])
        for row in rows:
            if len(row[index]) > width:
                row[index] = f"{row[index][: width - 3]}..."


def _fit_columns(columns: Sequence[Column], rows: list[list[str]], max_width: int) -> list[int]:
    """Return the width of each column, after narrowing the widest text columns to `max_width`.

    The table can remain wider than that, because numbers never wrap.
    """
    widths = _measure_columns(rows)
    text_indices = [index for index, column in enumerate(columns) if column.kind != "number"]
    while text_indices and _sum_widths(widths) > max_width:
        widest = max(text_indices, key=widths.__getitem__)
        if widths[widest] <= _MIN_TEXT_WIDTH:
            break
        widths[widest] -= 1
    return widths
