"""Progress on standard error: a bar on a terminal, and elsewhere a line now and then."""

import time

from django.core.management.base import OutputWrapper
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

PROGRESS_LINE_SECONDS = 5.0


class Display:
    """Shows a job's progress. Run the job inside `with display.bars`."""

    def __init__(self, stderr: OutputWrapper, subject: str = "", *, has_bars: bool = True) -> None:
        self._stderr = stderr
        self._prefix = f"{subject}: " if subject else ""
        self.bars = Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=Console(stderr=True),
            transient=True,
            disable=not (has_bars and stderr.isatty()),
        )
        self._step = ""
        self._task = self.bars.add_task(subject, total=None)
        self._last_line_at = time.monotonic()

    def say(self, text: str) -> None:
        if self.bars.disable:
            self._stderr.write(text, str)
        else:
            self.bars.console.out(text, highlight=False)

    def progressed(self, step: str, done: int, total: int | None) -> None:
        if step != self._step:
            self.bars.remove_task(self._task)
            self._step, self._task = step, self.bars.add_task(self._prefix + step, total=None)
        self.bars.update(self._task, completed=done, total=total or None)
        if self.bars.disable and time.monotonic() - self._last_line_at >= PROGRESS_LINE_SECONDS:
            self._last_line_at = time.monotonic()
            count = f": {done:,} of {total:,}" if total else f": {done:,}" if done else ""
            self.say(f"{self._prefix}{step}{count}")
