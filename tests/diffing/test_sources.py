"""Diffs of source files and saved results, in each format."""

import json
from pathlib import Path

import pytest

import estimator

OLD = """\
kernel void scale(global const float *restrict x, global float *restrict y, int n) {
    for (int i = 0; i < n; i++) {
        float a = x[i];
        float b = a * 3.0f;
        y[i] = b + a;
    }
}
"""
NEW = "// comment\n\n" + OLD.replace("        y[i]", "        b = b / a;\n        y[i]")
ACCUMULATING = OLD.replace("    for", "    float b = 0;\n    for").replace("float b = a", "b += a")
RELEASED = Path(__file__).parents[1] / "released/d0241ba"


@pytest.fixture
def diff_texts(write):
    def diff_texts(old, new, **settings):
        return estimator.diff_designs(write(old, "old/k.cl"), write(new, "new/k.cl"), **settings)

    return diff_texts


def list_lines(diff, kind):
    return [tuple(r and r.location.line for r in pair) for pair in diff.select_pairs(kind)]


def test_comments_and_blank_lines_change_nothing(diff_texts):
    assert diff_texts(OLD, "/* a\n b */\n" + OLD.replace(";\n", "; // c\n\n")).changes == ()


@pytest.mark.parametrize("is_saved", [False, True])
def test_inserted_line_is_added_and_the_others_are_matched(is_saved, write):
    old = write(OLD, "old.cl")
    if is_saved:
        old = write(json.dumps(estimator.to_json(estimator.estimate(old))), "old.json")
    diff = estimator.diff_designs(old, write(NEW, "new.cl"))
    assert {(3, 5), (4, 6), (None, 7), (5, 8)} <= set(list_lines(diff, "line"))
    assert list_lines(diff, "loop") == [(2, 4)]
    assert {pair.status for pair in diff.select_pairs("access")} == {"unchanged"}


@pytest.mark.parametrize("kinds", [("line", "shared"), ("kernel", "shared"), ("cause", "shared")])
def test_area_changes_sum_to_the_total(kinds, diff_texts, validator):
    result = estimator.to_json(diff_texts(OLD, NEW))
    validator("diff").validate(result)
    for name, total in result["after"]["area"].items():
        differences = (
            (change["after"] or {}).get(name, 0) - (change["before"] or {}).get(name, 0)
            for change in result["changes"]
            if change["kind"] in kinds
        )
        assert sum(differences) == total - result["before"]["area"][name]


def test_area_by_cause_sums_the_components_of_the_lines(estimate, write, cli):
    for name, amounts in (("old.json", (100, 0)), ("new.json", (60, 500))):
        result = estimator.to_json(estimate(OLD))
        components = [
            {"cause": cause, "variables": [cause[0]], "area": estimator.Area(alms)._asdict()}
            for cause, alms in zip(("arithmetic", "balancing"), amounts, strict=True)
        ]
        area = estimator.Area(sum(amounts))._asdict()
        result["kernels"][0]["lines"] = [
            {"file": "k.cl", "line": line, "area": area, "components": components}
            for line in (3, 4)
        ]
        write(json.dumps(result), name)
    rows = [line.split() for line in cli("diff", "old.json", "new.json").stdout.splitlines()]
    assert ["balancing", "+1,000", "0", "0", "0"] in rows
    assert ["arithmetic", "-80", "0", "0", "0"] in rows
    assert ["k.cl:3", "+460", "0", "0", "balancing", "(b)"] in rows


def test_recurrence_changes_the_ii_the_time_and_the_findings(diff_texts):
    diff = diff_texts(OLD, ACCUMULATING, args={"n": 1 << 20})
    (loop,), (workload,) = diff.select_pairs("loop"), diff.select_pairs("workload")
    assert loop.before.values["ii"] == 1 < loop.after.values["ii"]
    assert workload.after.values["time_ms"] > 2 * workload.before.values["time_ms"]
    added = [pair.after.name for pair in diff.select_pairs("finding") if pair.status == "added"]
    assert "loop-carried-dependency" in added


def test_removed_unroll_is_slower_without_a_launch(write, cli):
    write(OLD.replace("    for", "    #pragma unroll 8\n    for"), "old.cl")
    write(OLD, "new.cl")
    status, stdout, _ = cli("diff", "old.cl", "new.cl")
    assert status == 0
    for text in ("slower", "assumed values", "unrolled x8", "1 x 32 B", "1 x 4 B"):
        assert text in stdout


def test_memories_and_channels_are_compared_by_name(diff_texts):
    source = """
        channel int pipe0 __attribute__((depth(SIZE)));
        kernel void a(int n) { for (int i = 0; i < n; i++) write_channel_intel(pipe0, i); }
        kernel void b(global int *restrict y, int n) {
            int table[SIZE];
            for (int i = 0; i < n; i++) table[read_channel_intel(pipe0)] = i;
            *y = table[n];
        }
    """
    diff = diff_texts(source.replace("SIZE", "512"), source.replace("SIZE", "2048"))
    assert ("depth", 512, 2048) in diff.select_pairs("channel")[0].changes
    assert ("size_bytes", 2048, 8192) in diff.select_pairs("memory")[0].changes


def test_line_option_refers_to_the_new_version_and_follows_its_loop(diff_texts):
    diff = diff_texts(OLD, NEW, unroll={4: 8})
    assert [loop.values["unroll"] for loop in diff.select_pairs("loop")[0]] == [8, 8]


def test_option_applies_to_the_version_that_has_its_target(diff_texts):
    ndrange = "kernel void scale(global float *y) { y[get_global_id(0)] *= 2; }"
    diff = diff_texts(OLD, ndrange, args={"n": 4096}, global_size=4096)
    assert (diff.before.options, diff.after.options) == (("--arg n=4096",), ("--global-size 4096",))
    assert len(diff.warnings) == 2
    with pytest.raises(estimator.InputError, match="size"):
        diff_texts(OLD, ndrange, args={"size": 4096})


def test_side_options_override_shared_ones(write, cli):
    write(OLD.replace("    for", "    #pragma unroll U\n    for"), "k.cl")
    arguments = ("k.cl", "k.cl", "-DU=2", "--new-options=-DU=4 -board=a10gx", "--format", "json")
    result = json.loads(cli("diff", *arguments).stdout)
    sides = [result["before"], result["after"]]
    assert [side["kernels"][0]["loops"][0]["unroll"] for side in sides] == [2, 4]
    assert [side["board"] for side in sides] == ["de5net_a7", "a10gx"]


def test_estimate_equals_its_own_json_result(estimate):
    result = estimate(OLD, args={"n": 100})
    diff = estimator.diff_designs(estimator.to_json(result), result)
    assert diff.changes == estimator.diff_designs(diff.before.result, result).changes == ()
    assert estimator.to_json(diff)["after"].items() >= estimator.to_json(result).items()
    with pytest.raises(TypeError):
        diff.after.result["area"]["alms"] = 0
    with pytest.raises(estimator.InputError, match="neither side is one"):
        estimator.diff_designs(result, result, board="a10gx")


def test_result_of_the_first_release_is_compared_with_its_source(cli, validator):
    saved = json.loads((RELEASED / "result.json").read_text())
    source = RELEASED / Path(saved["kernels"][0]["file"]).name
    arguments = ("diff", RELEASED / "result.json", source)
    result = json.loads(cli(*arguments, "--format", "json").stdout)
    validator("diff").validate(result)
    assert result["before"].items() >= saved.items()
    assert not [change for change in result["changes"] if change["kind"] == "cause"]
    assert cli(*arguments, "--html", "page.html").status == 0


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[:-30], "invalid JSON"),
        (lambda text: text.replace('"schema": ', '"schema": 9'), "upgrade aoc-estimate"),
        (lambda text: text.replace('"ii": 1', '"ii": "one"'), "kernels[0].loops[0].ii"),
        (lambda _: '{"id": "k", "error": "no file"}', "failed estimate: no file"),
        (lambda _: '{"schema": 1, "findings": []}', "expected the output of"),
    ],
)
def test_invalid_saved_result_is_a_located_error(edit, message, write, cli):
    write(OLD, "k.cl")
    write(edit(cli("k.cl", "--format", "json").stdout), "saved.json")
    status, stdout, stderr = cli("diff", "saved.json", "k.cl")
    assert (status, stdout) == (2, "")
    assert stderr.startswith("saved.json:")
    assert message in stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "expected OLD and NEW"),
        ("k.cl", "expected two sides"),
        ("k.cl gone.cl", "gone.cl"),
        ("k.cl k.cl --new-options=--simd", "expected one argument"),
        ("k.cl k.cl --new-options='", "no closing quotation"),
        ("k.cl k.cl --html k.cl", "--force"),
    ],
)
def test_usage_error_has_status_2(arguments, message, write, cli):
    source = write(OLD, "k.cl")
    status, _, stderr = cli("diff", *arguments.split())
    assert (status, source.read_text()) == (2, OLD)
    assert message in stderr


def test_source_text_stays_text_and_external_files_are_omitted(write, cli, tmp_path, monkeypatch):
    write("float secret(float a) { return a / 7; }\n", "outside.h")
    write(OLD, "project/old.cl")
    markup = "b = secret(b) + a / b; /* <script>x</script> | `*a*` */"
    write('#include "../outside.h"\n' + NEW.replace("b = b / a;", markup), "project/new.cl")
    monkeypatch.chdir(tmp_path / "project")
    stdout = cli("diff", "old.cl", "new.cl", "--format", "markdown", "--html", "page.html").stdout
    page = Path("page.html").read_text()
    assert "`` b = secret(b) + a / b; /* <script>x</script> \\| `*a*` */ ``" in stdout
    assert "&lt;script&gt;x" in page
    assert "<script>x" not in page
    assert "a / 7" not in page + stdout


def test_assumed_launch_is_large_enough_to_show_a_change_in_throughput(diff_texts):
    diff = diff_texts(OLD.replace("    for", "    #pragma unroll 4\n    for"), OLD)
    before, after = (side.result["workloads"][0] for side in (diff.before, diff.after))
    assert after["time_ms"] / before["time_ms"] == pytest.approx(4, rel=0.2)
    assert "`n` of scale" in after["assumptions"][0]["message"]
    assert diff.warnings == ()


def test_assumed_launches_of_different_work_produce_a_warning(diff_texts):
    ndrange = "kernel void scale(global float *y) { y[get_global_id(0)] = 1; }"
    (warning,) = diff_texts(ndrange, OLD).warnings
    assert "different amounts of work" in warning
