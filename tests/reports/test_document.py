"""Escaping of user text in the renderers, and number formatting."""

import os
import sys

import pytest
from markdown_it import MarkdownIt

from estimator import formatting
from estimator.reports.document import (
    Column,
    FieldList,
    Heading,
    Paragraph,
    ReportField,
    Table,
)
from estimator.reports.rendering import render_document

MARKUP_SAMPLES = [
    "[bold]a[/b] :smile:",
    "<b>a</b> &amp;",
    "a | b || `c ``d`",
    "__x__ *y* [z](w) ~~s~~",
    "# a\\",
]


def build_elements(text):
    table = Table(text, [Column(text), Column("Source", "code")], [[text, text]])
    return [Heading(text), Paragraph(text), FieldList([ReportField(text, text)]), table]


@pytest.mark.parametrize("text", MARKUP_SAMPLES)
def test_terminal_does_not_interpret_markup(text, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert render_document(build_elements(text)).count(text) == 8


@pytest.mark.parametrize("text", MARKUP_SAMPLES)
def test_markdown_escaping_round_trips(text):
    tokens = (
        MarkdownIt()
        .enable(["table", "strikethrough"])
        .parse(render_document(build_elements(text), "markdown"))
    )
    parsed_text = "\n".join(child.content for token in tokens for child in token.children or ())
    assert parsed_text.count(text) == 8


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_control_characters_are_dropped(format):
    assert "\x1b" not in render_document(build_elements("a\x1b[2Jb"), format)


@pytest.mark.parametrize(
    ("is_terminal", "environment", "expected"),
    [
        (True, {}, "\x1b[32mfits\x1b[0m\n"),
        (True, {"NO_COLOR": "1"}, "fits\n"),
        (True, {"TERM": "dumb"}, "fits\n"),
        (False, {}, "fits\n"),
        (False, {"FORCE_COLOR": "1"}, "\x1b[32mfits\x1b[0m\n"),
    ],
)
def test_colour_follows_terminal_and_environment(
    monkeypatch, capsys, is_terminal, environment, expected
):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    for name, value in ({"TERM": "xterm", "NO_COLOR": ""} | environment).items():
        monkeypatch.setenv(name, value)
    assert render_document([Paragraph("fits", "good")]) == expected


def test_no_color_keeps_bold_text(monkeypatch):
    for name, value in {"TERM": "xterm", "FORCE_COLOR": "1", "NO_COLOR": "1"}.items():
        monkeypatch.setenv(name, value)
    assert render_document([Paragraph("too large", "bad")]) == "\x1b[1mtoo large\x1b[0m\n"


def test_table_wraps_its_text_and_aligns_wide_characters(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    columns = [Column("Name"), Column("Note"), Column("ALMs", "number")]
    rows = [["変数", "one two three four five six seven", "1,000"], ["x" * 20, "", "7"]]
    assert render_document([Table("", columns, rows, [["Total", "", "1,007"]])]).splitlines() == [
        "Name             Note               ALMs",
        "─" * 40,
        "変数             one two three     1,000",
        "                 four five six",
        "                 seven",
        "xxxxxxxxxxxxxxx                        7",
        "xxxxx",
        "─" * 40,
        "Total                              1,007",
    ]


def test_pipe_width_ignores_terminal_on_stdin(monkeypatch):
    def get_terminal_size(descriptor):
        if descriptor != 0:
            raise OSError("not a terminal")
        return os.terminal_size((200, 50))

    monkeypatch.delenv("COLUMNS", raising=False)
    monkeypatch.setattr(os, "get_terminal_size", get_terminal_size)
    lines = render_document(build_elements("word " * 60)).splitlines()
    assert max(map(len, lines)) in range(75, 81)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (formatting.format_duration(0.02341), "23.4 us"),
        (formatting.format_duration(2500), "2.5 s"),
        (formatting.format_duration(0), "0 ms"),
        (formatting.format_duration_range(0.8, 1.25), "0.8-1.25 ms"),
        (formatting.format_byte_size(3 * 2**20), "3 MiB"),
        (formatting.format_large_number(241.3e6), "241 million"),
        (formatting.format_large_number(12345), "12,300"),
        (formatting.format_number(0.000012), "0.000012"),
    ],
)
def test_number_formatting(text, expected):
    assert text == expected
