"""Shows a long computation's progress on standard error: one live line on a terminal, and log lines elsewhere."""

import contextlib
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.live import Live
from rich.text import Text

from scops.base.progress import Progress, Reporter, duration
from scops.base.text import printable
from scops.bench.wording import counted
from scops.cli.output import tell

_REDRAW_SECONDS = 0.5
_FIRST_LOG_SECONDS, _LONGEST_LOG_SECONDS = 2.0, 60.0


@contextlib.contextmanager
def reporter() -> Iterator[Reporter]:
    console = Console(stderr=True)
    # rich takes a log for a terminal under FORCE_COLOR.
    if not console.file.isatty() or not console.is_terminal or console.is_dumb_terminal:
        yield LogLines(tell, lambda line: tell(timestamped(line)))
        return
    # The cursor stays visible, so that a kill cannot leave it hidden.
    live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False)
    live.start()
    console.show_cursor()
    try:
        yield _LiveLine(live)
    finally:
        with contextlib.suppress(OSError):
            live.stop()


def timestamped(line: str) -> str:
    return f"{time.strftime('%Y-%m-%d %H:%M:%S')} {line}"


def describe(progress: Progress) -> str:
    percent = 10000 * (progress.done + progress.share_of_next) // progress.total / 100
    count, left = f"{percent:6.2f}%  {progress.done:,}/{progress.total:,}", f"{duration(progress.seconds_left)} left"
    errors = counted(progress.errors, "error")
    if progress.unit:
        line = f"{count} {progress.unit}  {left}"
    elif progress.ghz_days_per_day is None:
        line = f"{count}  {1e6 * progress.seconds_each:,.1f} µs/iteration  {left}  {errors}"
    else:
        line = f"{count} classes  {progress.ghz_days_per_day:,.1f} GHz-days a day  {left}  {errors}"
    if progress.res64:
        line += f"  res64 {progress.res64} at {progress.res64_iteration:,}"
    return f"{progress.stage} {line}" if progress.stage else line


class LogLines(Reporter):
    """The pause doubles from line to line, so a short run shows its speed and a long one does not flood its log."""

    def __init__(self, write_notice: Callable[[str], None], write_progress: Callable[[str], None]) -> None:
        self._write_notice, self._write_progress = write_notice, write_progress
        self._pause = _FIRST_LOG_SECONDS
        self._due: float | None = None
        self._logged: object = None

    def notice(self, line: str) -> None:
        self._write_notice(line)

    def progress(self, progress: Progress) -> None:
        now = time.monotonic()
        self._due = self._due or now + self._pause
        place = progress.stage, progress.done, progress.share_of_next
        if place != self._logged and (now >= self._due or progress.done == progress.total):
            self._write_progress(describe(progress))
            self._pause = min(2 * self._pause, _LONGEST_LOG_SECONDS)
            self._due, self._logged = now + self._pause, place


class _LiveLine(Reporter):
    """Errors are suppressed because a terminal that was closed must not keep the work from being saved."""

    def __init__(self, live: Live) -> None:
        self._live = live
        self._due = 0.0

    def notice(self, line: str) -> None:
        with contextlib.suppress(OSError):
            self._live.console.print(Text(printable(line)), soft_wrap=True)

    def progress(self, progress: Progress) -> None:
        if (now := time.monotonic()) >= self._due:
            self._due = now + _REDRAW_SECONDS
            with contextlib.suppress(OSError):
                self._live.update(Text(describe(progress), no_wrap=True), refresh=True)
