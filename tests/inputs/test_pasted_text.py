"""Text that was pasted or exported is read as the clean text is, or its error names the cause."""

import pytest

import estimator

KERNEL = "kernel void k(global int *b) { *b = 1; }"


def test_no_break_space_separates_flags(write):
    design = estimator.estimate(write(KERNEL), flags="-fpc\xa0-fp-relaxed").design
    assert (design.flags.fpc, design.flags.fp_relaxed) == (True, True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("fmax =\xa0200", "1:7: error: invalid TOML: invalid value (U+00A0 no-break space)"),
        ("\nboard = \u201ca10gx\u201d", "(U+201C left double quotation mark)"),
        ('version = "1"', "got the string '1'"),
    ],
)
def test_configuration_error_names_the_cause(cli, write, text, expected):
    write(text, "aoc-estimate.toml")
    assert expected in cli(write(KERNEL)).stderr


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('[\n{"id": "a"}\n]', "expected one JSON object on each line"),
        ('{\n"id": "a"\n}', "expected one JSON object on each line"),
        ('\n\n{"id":\xa0"a"}', "U+00A0 no-break space"),
        ("", "has no design line"),
    ],
)
def test_batch_names_the_cause(cli, write, text, expected):
    _, stdout, stderr = cli("batch", write(text, "designs.jsonl"), "--jobs", 1)
    assert expected in stdout + stderr
