"""The progress bar of long commands."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

_FIRST_REFRESH_SECONDS, _REFRESH_SECONDS = 0.5, 0.1


@contextmanager
def open_progress_bar() -> Iterator[Callable[[str, float], None] | None]:
    """Yield `update_bar(description, fraction)`, or None if stderr is not a terminal.

    The bar has no refresh thread, because worker processes may be forked while it is displayed.
    """
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress as rich
    from rich.console import Console

    bar = rich.Progress(
        rich.BarColumn(),
        rich.TextColumn("{task.description}"),
        rich.TimeRemainingColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
    )
    task = bar.add_task("", total=1, visible=False)
    next_refresh_time = monotonic() + _FIRST_REFRESH_SECONDS

    def update_bar(description: str, fraction: float) -> None:
        nonlocal next_refresh_time
        if monotonic() > next_refresh_time:
            bar.update(
                task, completed=fraction, description=description, visible=True, refresh=True
            )
            next_refresh_time = monotonic() + _REFRESH_SECONDS

    with bar:
        yield update_bar
