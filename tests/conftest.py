"""Shared fixtures that write a source file, estimate it, and run the CLI on it."""

import json
from functools import cache
from importlib.resources import files
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

import pytest

import estimator

SNIPPET = """\
#define ID ((int)get_global_id(0))
#define LID ((int)get_local_id(0))
#define SYNC barrier(CLK_LOCAL_MEM_FENCE);
#define FOR(i, trips) _Pragma("unroll 1") for (int i = 0; i < (trips); i++)
#define UNROLLED(i, trips) _Pragma("unroll") for (int i = 0; i < (trips); i++)
{before}
kernel void k(global const int *restrict a, global int *restrict b, global const float *restrict x,
              global float *restrict y, constant int *c, int n{arguments}) {{
{body}
}}"""


class CliResult(NamedTuple):
    status: int
    stdout: str
    stderr: str


@pytest.fixture(autouse=True)
def unset_forced_colour(monkeypatch):
    """Remove the variables with which a CI service forces colour in a pipe."""
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def samples():
    """Return the directory of sample kernels."""
    return Path(__file__).parent.parent / "samples"


@pytest.fixture
def write(tmp_path):
    """Return `write(text, name)`, which writes dedented `text` to a file in `tmp_path`.

    A leading newline is removed.
    """

    def write_file(text, name="design.cl"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).removeprefix("\n"), encoding="utf-8")
        return path

    return write_file


@pytest.fixture
def estimate(write):
    """Return `estimate(source, **settings)`, which calls `estimator.estimate` on source text."""
    return lambda source, **settings: estimator.estimate(write(source), **settings)


@pytest.fixture
def snippet(estimate):
    """Return `snippet(body, **settings)`, which estimates SNIPPET with `body` from line 9."""

    def estimate_snippet(body, before="", arguments="", **settings):
        arguments = arguments and f", {arguments}"
        return estimate(SNIPPET.format(body=body, before=before, arguments=arguments), **settings)

    return estimate_snippet


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Return `cli(*arguments)`, which runs the CLI in `tmp_path` with an 80-column terminal."""
    from estimator.cli.main import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def run_cli(*arguments):
        status = main([str(argument) for argument in arguments])
        return CliResult(status, *capsys.readouterr())

    return run_cli


@pytest.fixture(scope="session")
def validator():
    """Return `validator(name)`, which loads a JSON Schema from `estimator/schemas`."""
    from jsonschema import Draft202012Validator
    from referencing import Registry

    paths = (files("estimator") / "schemas").iterdir()
    schemas = {path.name: json.loads(path.read_text()) for path in paths}
    registry = Registry().with_contents(schemas.items())  # they reference each other by file name

    def load_validator(name):
        schema = schemas[f"{name}.json"]
        Draft202012Validator.check_schema(schema)
        return Draft202012Validator(schema, registry=registry)

    return cache(load_validator)
