"""How a long computation tells its caller where it stands."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    seconds_each: float
    errors: int
    stage: str = ""  # of work that has several, each with its own count
    # Trial factoring counts classes, one of which can take minutes.
    share_of_next: float = 0.0
    ghz_days_per_day: float | None = None
    unit: str = ""  # what is counted, by work that has neither iterations nor errors to recover from
    res64: str = ""  # of a test, at the latest iteration that the host has seen
    res64_iteration: int = 0
    words: int = 0  # in the transform
    watts: float | None = None

    @property
    def seconds_left(self) -> float:
        return (self.total - self.done - self.share_of_next) * self.seconds_each


class Reporter:
    """Takes a job's notices and progress. This base class ignores them, and the command line overrides it."""

    def notice(self, line: str) -> None:
        """Takes a line that the user should read."""

    def progress(self, progress: Progress) -> None:
        """Takes the latest progress. It may be called hundreds of times a second."""


def amount(nbytes: int) -> str:
    unit, scale = next((unit for unit in (("GB", 1e9), ("MB", 1e6)) if nbytes >= unit[1]), ("kB", 1e3))
    return f"{nbytes / scale:,.1f} {unit}"


def duration(seconds: float) -> str:
    """A time in the two largest units that apply."""
    minutes, whole_seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days} d {hours} h"
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {whole_seconds} s" if minutes else f"{whole_seconds} s"
