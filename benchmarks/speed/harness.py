"""What every benchmark receives, and how it prints its table."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple


class Options(NamedTuple):
    work_directory: Path
    checkouts: Path | None  # of public repositories; the root of `design_paths`
    design_paths: Sequence[Path]


def print_table(header: str, rows: Iterable[Iterable[object]]) -> None:
    """Print a Markdown table as `rows` arrive. A title that ends in ":" is right-aligned."""
    titles = header.split(" | ")
    print(f"| {' | '.join(title.removesuffix(':') for title in titles)} |")
    print(f"|{'|'.join('--:' if title.endswith(':') else '---' for title in titles)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()


def format_ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{1 if seconds < 0.01 else 0}f} ms"


def format_ratio(ratio: float, max_ratio: float) -> str:
    """Return `ratio`, in bold if it exceeds the target `max_ratio`."""
    text = f"{ratio:.{2 if ratio < 5 else 1}f}"
    return text if ratio <= max_ratio else f"**{text}**"
