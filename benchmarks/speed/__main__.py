"""Measures CPU time and memory beside other tools, and prints the tables of the manual."""

import argparse
import gc
import sys
from importlib import import_module
from pathlib import Path
from subprocess import CalledProcessError
from tempfile import TemporaryDirectory

from harness import Options
from processes import set_bytecode_directory

# Each is a module with `run_benchmark(options)`. The last three import the estimator into this
# process, whose memory then counts towards the peak of its children.
_DEFAULT_NAMES = ("designs", "startup", "growth", "lint", "commands", "line_buffer")
_NAMES = (*_DEFAULT_NAMES, "simulation", "sweeps", "search", "clblast")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python benchmarks/speed", description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=_NAMES, default=_DEFAULT_NAMES, help="default: the first six"
    )
    parser.add_argument(
        "--designs", nargs="+", type=Path, default=[], help=".jsonl files for `designs` to time"
    )
    parser.add_argument(
        "--checkouts", type=Path, help="directory of public repositories; the root of --designs"
    )
    arguments = parser.parse_args()
    if "clblast" in arguments.only and not arguments.checkouts:
        parser.error("--only clblast requires --checkouts")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    gc.set_threshold(100_000)  # as the command line does
    with TemporaryDirectory() as directory:
        set_bytecode_directory(Path(directory, "bytecode"))
        options = Options(Path(directory), arguments.checkouts, arguments.designs)
        try:
            for name in sorted(arguments.only, key=_NAMES.index):
                import_module(name).run_benchmark(options)
        except CalledProcessError as error:
            sys.exit(f"{error}\n{error.stderr}")
        except FileNotFoundError as error:  # such as a baseline tool that is not installed
            sys.exit(str(error))


if __name__ == "__main__":
    main()
