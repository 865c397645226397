"""Scores the shipped model, fits its 80% ranges, and rewrites the tables of docs/accuracy.md.

    python benchmarks/accuracy/regenerate.py --root KERNELS --validation FILE... --training FILE...

Each file is one row of a table. Nothing but the width of the ranges is fitted to the validation
builds, and no error of a single design is printed.
"""

from collections.abc import Sequence
from pathlib import Path

from data_sets import create_parser, predict_data_sets
from fitted_files import BASE_BOARD, BASE_FAMILY, write_fitted_values
from tables import build_coverage_table, build_error_table, replace_tables

from device_models.loader import load_board
from estimator.calibration.intervals import compute_coverage, fit_interval_widths
from estimator.calibration.results import ScoreTable
from estimator.calibration.scores import Prediction

PAGE_PATH = Path(__file__).parents[2] / "docs" / "accuracy.md"


def fit_ranges(predictions: Sequence[Prediction]) -> ScoreTable:
    """Write the width of each range, and return its coverage of data sets left out of that fit."""
    boards = {name: load_board(name) for name in {p.sample.build.design.board for p in predictions}}
    priors = load_board(BASE_BOARD, fitted=False)
    write_fitted_values(BASE_FAMILY, fit_interval_widths(predictions, priors, boards), ("spread_",))
    return compute_coverage(predictions, priors, boards)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument(
        "--validation", nargs="+", type=Path, help="builds that no cost is fitted to"
    )
    parser.add_argument("--training", nargs="+", type=Path, help="builds that `refit.py` read")
    options = parser.parse_args()
    if not options.validation and not options.training:
        parser.error("expected --validation, --training or both")
    tables = {}
    if options.validation:
        predictions = predict_data_sets(options.validation, options.root, options.jobs)
        tables["validation"] = build_error_table(predictions)
        tables["coverage"] = build_coverage_table(fit_ranges(predictions))
    if options.training:
        predictions = predict_data_sets(options.training, options.root, options.jobs)
        tables["training"] = build_error_table(predictions)
    page = PAGE_PATH.read_text(encoding="utf-8")
    PAGE_PATH.write_text(replace_tables(page, tables), encoding="utf-8")


if __name__ == "__main__":
    main()
