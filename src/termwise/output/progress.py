"""Progress bars. They appear on standard error, and only once the work has taken a while."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from termwise.core.search.pose import Posed

DELAY = 1.0
INTERVAL = 0.1


class Bar:
    """With `wanted=None` it shows only on a terminal or in a notebook."""

    def __init__(self, wanted: bool | None) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self.wanted = watched if wanted is None else wanted
        self._next = time.monotonic() + DELAY
        self._shown: Any = None

    @property
    def due(self) -> bool:
        return self.wanted and time.monotonic() >= self._next

    def show(self, text: str, done: float | None) -> None:
        if not self.due:
            return
        if self._shown is None:
            from rich import console, progress, table

            screen = console.Console(stderr=True)
            screen.width -= 3  # or the ^C that a terminal echoes would wrap, and leave a copy
            line = table.Column(no_wrap=True, ratio=1)
            self._shown = progress.Progress(
                progress.BarColumn(20),
                progress.TimeElapsedColumn(),
                progress.TextColumn("{task.description}", markup=False, table_column=line),
                console=screen,
                auto_refresh=False,
                expand=True,
            )
            self._shown.add_task(text, total=None)
            self._shown.start()
        total = None if done is None else 1.0
        self._shown.update(0, description=text, total=total, completed=done, refresh=True)
        self._next = time.monotonic() + INTERVAL

    def __enter__(self) -> "Bar":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._shown is not None:
            self._shown.stop()


@contextmanager
def search_progress(wanted: bool | None, posed: Posed) -> Iterator[None]:
    """Show the best model and the gap while a search runs."""

    def update(done: float | None) -> None:
        if bar.due:
            best, gap = posed.ranking.best, posed.ranking.gap()
            terms = " + ".join(posed.design.terms[t].name for t in best.subset) or "no terms"
            bound = "" if gap is None else f", gap {gap:.3g}"
            bar.show(f"best {best.score:.6g}{bound}: {terms}", done)

    with Bar(wanted) as bar:
        posed.clock.on_tick = update
        try:
            yield
        finally:
            posed.clock.on_tick = None  # a cycle would keep the problem's arrays in memory
