"""A progress bar on standard error, for a long run on a terminal."""

import sys
import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import rich.progress

# A run that ends sooner never pays for importing rich.
_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1


class Progress:
    """Use it with `with`. It draws only when told of progress, so it needs no thread."""

    def __init__(self) -> None:
        is_watched = sys.stderr is not None and sys.stderr.isatty()
        self._due = time.monotonic() + _QUIET_SECONDS if is_watched else float("inf")
        self._bar: rich.progress.Progress | None = None
        self.begin("")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def begin(self, stage: str, total: int | None = None) -> None:
        self._stage, self._total, self._done = stage, total, 0

    def advance(self) -> None:
        self._done += 1
        if time.monotonic() >= self._due:
            self._draw()
            self._due = time.monotonic() + _REDRAW_SECONDS

    def _draw(self) -> None:
        if self._bar is None:
            from rich import console, progress

            self._bar = progress.Progress(
                progress.TextColumn("{task.description}"),
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                console=console.Console(stderr=True, force_terminal=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
            )
            self._bar.start()
        for task in self._bar.task_ids:
            self._bar.remove_task(task)
        self._bar.add_task(self._stage, total=self._total, completed=self._done)
