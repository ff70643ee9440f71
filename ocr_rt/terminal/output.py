"""Messages and progress bars. They go to standard error, so that standard output holds results alone."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    SpinnerColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

T = TypeVar("T")

# No markup: names and paths that users chose stay text.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
_SECONDS_BETWEEN_LOG_LINES = 20


def say(message: str) -> None:
    console.print(message)


@contextmanager
def working(message: str) -> Iterator[None]:
    """For a long step with nothing to count. A terminal shows a spinner and the time so far."""
    say(message)
    columns = SpinnerColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as spinner:
        spinner.add_task(message, total=None)
        yield


def progress(items: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Yields `items` under a bar. A log file cannot redraw one, so it gets a line now and then."""
    columns = TextColumn(label, markup=False), BarColumn(), MofNCompleteColumn()
    with Progress(*columns, TimeRemainingColumn(elapsed_when_finished=True), console=console) as bar:
        task, logged = bar.add_task(label, total=total), time.monotonic()
        for item in items:
            yield item
            bar.advance(task)
            if not console.is_terminal and time.monotonic() - logged > _SECONDS_BETWEEN_LOG_LINES:
                console.print(bar.get_renderable())
                logged = time.monotonic()
