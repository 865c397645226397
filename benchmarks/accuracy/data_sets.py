"""Reads and samples files of measured builds, and predicts them with the shipped model."""

import argparse
import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path

from device_models.loader import load_board
from estimator.calibration.dataset import MeasuredBuild, read_builds
from estimator.calibration.samples import create_samples
from estimator.calibration.scores import Prediction, predict_samples
from estimator.inputs.settings import Settings


def create_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the options of every script that reads measured builds."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--root", type=Path, help="base directory of the paths in the lines")
    parser.add_argument("--jobs", type=int, help="cores to use")
    return parser


def sample_groups(
    builds: Iterable[MeasuredBuild], get_key: Callable[[MeasuredBuild], Hashable], max_count: int
) -> list[MeasuredBuild]:
    """Return a reproducible random sample of up to `max_count` of the `builds` with each key."""
    groups = defaultdict(list)
    for build in builds:
        groups[get_key(build)].append(build)
    return [
        build
        for members in groups.values()
        for build in random.Random(0).sample(members, min(len(members), max_count))
    ]


def read_data_set(path: Path, root: Path | None) -> list[MeasuredBuild]:
    """Return the builds in `path`, without any fmax that `--fmax` forced."""
    return [
        build._replace(measured={k: v for k, v in build.measured.items() if k != "fmax_mhz"})
        if build.design.flags.fmax_mhz
        else build
        for build in read_builds([path], root, Settings())
    ]


def predict_data_sets(
    paths: Sequence[Path], root: Path | None, jobs: int | None
) -> list[Prediction]:
    """Return the predictions for `paths`. Each file is one benchmark, named after its stem."""
    builds = [
        build._replace(benchmark=path.stem) for path in paths for build in read_data_set(path, root)
    ]
    samples_by_board = defaultdict(list)
    for sample in create_samples(builds, jobs):
        samples_by_board[sample.build.design.board].append(sample)
    return [
        prediction
        for board_name, samples in samples_by_board.items()
        for prediction in predict_samples(samples, load_board(board_name))
    ]
