"""Measures how much calibrating on five builds of a new benchmark reduces the error on the rest.

    python benchmarks/accuracy/five_builds.py BUILDS.jsonl... --root KERNELS

For each benchmark with at least ten builds, the resource costs are first fitted only to the other
benchmarks of its chip family. They are then calibrated on five randomly sampled builds, as a user
would do. Both fits are scored on the remaining builds.
"""

import random
from collections.abc import Sequence
from pathlib import Path
from statistics import mode

from data_sets import create_parser
from tables import TITLES, format_markdown_table

from device_models.board import Board
from device_models.loader import load_board
from estimator.calibration.dataset import read_builds
from estimator.calibration.fit import replace_parameters
from estimator.calibration.model import fit_model
from estimator.calibration.results import Scores, compute_mean_scores
from estimator.calibration.samples import BuildSample, create_samples, deduplicate_samples
from estimator.calibration.scores import predict_samples, score_predictions
from estimator.calibration.unknowns import add_free_parameters, add_overhead_counts
from estimator.inputs.settings import Settings

CALIBRATION_BUILD_COUNT = 5
METRICS = ("alms", "ram_blocks", "fmax_mhz", "time_ms")


def fit_board(samples: Sequence[BuildSample], board: Board) -> Board:
    return replace_parameters(board, fit_model(samples, board))


def score_calibration(
    benchmark_samples: list[BuildSample], other_samples: list[BuildSample], draw_count: int
) -> list[Scores]:
    """Return the scores before and after calibration, each averaged over `draw_count` draws."""
    board_name = mode(sample.build.design.board for sample in benchmark_samples)
    priors = add_free_parameters(load_board(board_name, fitted=False))
    initial_board = fit_board(
        [sample for sample in other_samples if get_chip_family(sample) == priors.chip.family],
        priors,
    )
    with_overhead = add_overhead_counts(benchmark_samples, board_name)
    before, after = {}, {}
    for seed in range(draw_count):
        shuffled = random.Random(seed).sample(with_overhead, len(with_overhead))
        training, held_out = shuffled[:CALIBRATION_BUILD_COUNT], shuffled[CALIBRATION_BUILD_COUNT:]
        before[str(seed)] = compute_mean_scores(
            score_predictions(predict_samples(held_out, initial_board))
        )
        after[str(seed)] = compute_mean_scores(
            score_predictions(predict_samples(held_out, fit_board(training, initial_board)))
        )
    return [compute_mean_scores(before), compute_mean_scores(after)]


def get_chip_family(sample: BuildSample) -> str:
    return load_board(sample.build.design.board).chip.family


def format_results(results: dict[str, list[Scores]]) -> str:
    means = [
        compute_mean_scores({name: pair[i] for name, pair in results.items()}) for i in range(2)
    ]
    metrics = [metric for metric in METRICS if metric in means[0]]
    rows = [
        [name, *(f"{before[metric]:.1f} to {after[metric]:.1f}" for metric in metrics)]
        for name, (before, after) in {**results, "Mean": means}.items()
    ]
    return format_markdown_table(["Benchmark", *(TITLES[metric] for metric in metrics)], rows)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("builds", nargs="+", type=Path, help="files of design lines")
    parser.add_argument("--sample", type=int, default=120, help="designs to sample from each file")
    parser.add_argument("--draws", type=int, default=10, help="sets of five builds per benchmark")
    options = parser.parse_args()
    builds = []
    for path in options.builds:
        file_builds = read_builds([path], options.root, Settings())
        builds += random.Random(0).sample(file_builds, min(options.sample, len(file_builds)))
    samples = deduplicate_samples(create_samples(builds, options.jobs))
    results = {}
    for benchmark in sorted({build.benchmark for build in builds}):
        benchmark_samples = [sample for sample in samples if sample.build.benchmark == benchmark]
        other_samples = [sample for sample in samples if sample.build.benchmark != benchmark]
        if len(benchmark_samples) >= 2 * CALIBRATION_BUILD_COUNT and get_chip_family(
            benchmark_samples[0]
        ) in map(get_chip_family, other_samples):
            results[benchmark] = score_calibration(benchmark_samples, other_samples, options.draws)
    print(format_results(results), end="")


if __name__ == "__main__":
    main()
