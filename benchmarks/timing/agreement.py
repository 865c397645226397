"""Compares the estimate with the simulator on generated kernels, and lists the outliers.

python -m benchmarks.timing.agreement FIRST_SEED COUNT
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.equivalence.agreement import compare_with_simulation
from tests.equivalence.generator import generate_kernel

MIN_CLOSE_FRACTION = 0.95


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("first_seed", type=int)
    parser.add_argument("count", type=int, help="the number of kernels")
    options = parser.parse_args()
    results = []
    with TemporaryDirectory() as directory:
        for seed in range(options.first_seed, options.first_seed + options.count):
            kernel = generate_kernel(seed)
            results.append(result := compare_with_simulation(kernel, Path(directory)))
            if not (result.has_close_counts and result.has_close_cycles):
                ratios = "counts {:.2f}, footprint {:.2f}, cycles {:.2f}".format(*result[:3])
                print(f"{seed} ({kernel.shape}): {ratios}", flush=True)
    count_fraction = sum(result.has_close_counts for result in results) / len(results)
    cycle_fraction = sum(result.has_close_cycles for result in results) / len(results)
    wrong_count = sum(result.is_silently_wrong for result in results)
    print(f"Counts and footprints within 5%: {count_fraction:.1%}")
    print(f"Cycles within 15%: {cycle_fraction:.1%}")
    print(f"Off by a factor of two without an assumption: {wrong_count}")
    return int(wrong_count or min(count_fraction, cycle_fraction) < MIN_CLOSE_FRACTION)


if __name__ == "__main__":
    sys.exit(main())
