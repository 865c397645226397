"""Estimate each design line of a .jsonl file, and print one JSON result per
line, in input order. An invalid line yields {"id": ..., "error": ...}, the
remaining lines are still processed, and the exit status is 1.
"""

import argparse
import json
import sys
from contextlib import closing

from estimator.api import batch
from estimator.cli.parser import CommandParser


def add_options(parser: CommandParser) -> None:
    parser.add_argument("designs", metavar="DESIGNS.jsonl", help="or - for standard input")
    parser.add_root_option()
    parser.add_jobs_option()


def run_command(options: argparse.Namespace) -> int:
    shows_progress = sys.stderr.isatty() and not sys.stdout.isatty()
    completed_count = failed_count = 0
    with closing(batch(options.designs, root=options.root, jobs=options.jobs)) as results:
        for result in results:
            print(json.dumps(result, separators=(",", ":")), flush=True)
            completed_count += 1
            failed_count += "error" in result
            if shows_progress:
                print(f"{completed_count:,} designs", end="\r", file=sys.stderr)
    if not completed_count:
        print(f"aoc-estimate: warning: '{options.designs}' has no design line", file=sys.stderr)
    if failed_count:
        print(
            f"aoc-estimate: {failed_count:,} of {completed_count:,} designs could not be read",
            file=sys.stderr,
        )
    return 1 if failed_count else 0
