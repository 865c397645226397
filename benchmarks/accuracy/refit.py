"""Refits the shipped resource costs and delays of all chip families to the training builds.

    python benchmarks/accuracy/refit.py TRAINING.jsonl... --root KERNELS

It rewrites `fitted.toml` of each family and `applications.toml`. Run `regenerate.py` afterwards.
"""

from collections.abc import Sequence
from pathlib import Path

from data_sets import create_parser, read_data_set, sample_groups
from fitted_files import BASE_FAMILY, write_fitted_values

from device_models.chip import get_fitted_path, list_cost_files
from device_models.costs import load_costs
from device_models.files import list_builtin_names
from device_models.writer import format_toml
from estimator.calibration.area import FITTER_PREFIXES, FMAX_PREFIXES
from estimator.calibration.dataset import MeasuredBuild
from estimator.calibration.joint_fit import fit_chip_families, get_series_key
from estimator.calibration.samples import create_samples

MAX_SERIES_BUILDS = 150


def sample_builds(builds: Sequence[MeasuredBuild]) -> list[MeasuredBuild]:
    """Return a random subset of the distinct bitstreams of each series, without workloads."""
    distinct = {build.bitstream_key: build for build in builds if build.measured}
    return [
        build._replace(design=build.design._replace(workloads=()), measured_ms=())
        for build in sample_groups(distinct.values(), get_series_key, MAX_SERIES_BUILDS)
    ]


def write_application_counts(counts: dict[str, int]) -> None:
    components, _ = load_costs(list_cost_files(BASE_FAMILY), [])
    table = {name: {"applications": count} for name, count in counts.items() if name in components}
    comment = "The number of training applications with at least 1% of a resource in a component."
    path = get_fitted_path(BASE_FAMILY).with_name("applications.toml")
    path.write_text(format_toml({"parts": table}, comment), encoding="utf-8")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("training", nargs="+", type=Path, help="design lines with measurements")
    options = parser.parse_args()
    builds = sample_builds(
        [build for path in options.training for build in read_data_set(path, options.root)]
    )
    fit = fit_chip_families(list(create_samples(builds, options.jobs)))
    for family in list_builtin_names("families"):
        values = {key: value for (owner, key), value in fit.values.items() if owner == family}
        write_fitted_values(family, values, FITTER_PREFIXES + FMAX_PREFIXES, replace_costs=True)
    write_application_counts(fit.application_counts)
    print(f"Fitted {len(fit.values)} values to {len(builds):,} builds.")


if __name__ == "__main__":
    main()
