"""Builds the tables of docs/accuracy.md.

On the page, each table is delimited by `<!-- table: NAME -->` and `<!-- end -->`.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from estimator.calibration.results import Scores, ScoreTable, compute_mean_scores
from estimator.calibration.samples import deduplicate_samples
from estimator.calibration.scores import Prediction, score_predictions, score_vendor_estimates

TITLES = {
    "alms": "ALMs %",
    "registers": "Registers %",
    "ram_blocks": "RAM %",
    "dsps": "DSPs",
    "fmax_mhz": "fmax %",
    "time_ms": "Time %",
}
VENDOR_METRICS = ("alms", "ram_blocks", "dsps")
INTERVAL_METRICS = ("alms", "registers", "ram_blocks", "fmax_mhz", "time_ms")


class ScoreColumn(NamedTuple):
    title: str
    metric: str
    table: ScoreTable
    digits: int = 1
    has_mean: bool = True

    def format_cell(self, scores: Scores) -> str:
        return f"{scores[self.metric]:.{self.digits}f}" if self.metric in scores else ""

    def format_mean(self) -> str:
        cell = self.format_cell(compute_mean_scores(self.table)) if self.has_mean else ""
        return cell and f"**{cell}**"


def format_markdown_table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [titles, ["---", *["--:"] * (len(titles) - 1)], *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def format_score_table(columns: Sequence[ScoreColumn]) -> str:
    rows = [
        [name, *(column.format_cell(column.table.get(name, {})) for column in columns)]
        for name in sorted(columns[0].table)
    ]
    mean = ["**Mean**", *(column.format_mean() for column in columns)]
    return format_markdown_table(["Data set", *(c.title for c in columns)], [*rows, mean])


def build_error_table(predictions: Sequence[Prediction]) -> str:
    """Return the errors of each data set. The vendor's cover few sets, so they have no mean."""
    samples = deduplicate_samples(prediction.sample for prediction in predictions)
    counts = Counter(prediction.sample.build.benchmark for prediction in predictions)
    errors, vendor_errors = score_predictions(predictions), score_vendor_estimates(samples)
    sizes = {name: {"designs": float(count)} for name, count in counts.items()}
    columns = [ScoreColumn("Designs", "designs", sizes, digits=0, has_mean=False)]
    for metric, title in TITLES.items():
        columns.append(ScoreColumn(title, metric, errors))
        if metric in VENDOR_METRICS:
            columns.append(ScoreColumn("aoc", metric, vendor_errors, has_mean=False))
    return format_score_table([*columns, ScoreColumn("Rank", "rank", errors, digits=2)])


def build_coverage_table(coverage: ScoreTable) -> str:
    return format_score_table(
        [ScoreColumn(TITLES[metric], metric, coverage, digits=0) for metric in INTERVAL_METRICS]
    )


def replace_tables(page: str, tables: Mapping[str, str]) -> str:
    """Return `page` with `tables` replaced. A table that has no markers is appended."""
    for name, table in tables.items():
        start, end = f"<!-- table: {name} -->", "<!-- end -->"
        region = f"{start}\n\n{table}\n{end}"
        match = re.search(f"{re.escape(start)}.*?{end}", page, re.DOTALL)
        page = page.replace(match[0], region) if match else f"{page}\n{region}\n"
    return page
