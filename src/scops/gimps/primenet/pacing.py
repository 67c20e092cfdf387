"""When each request may next be made. After a failure, both the duty and its server get a pause that doubles."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from scops.gimps.primenet.account import DAY_SECONDS

FIRST_PAUSE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 70 * 60.0  # as Prime95's
_FIRST_REST_SECONDS = 60.0  # when the server has no work
_LONGEST_HINDRANCE_SECONDS = 60.0  # when a file is in use
_MOST_TRIES = 5  # of what the server declines, before that counts as lasting


@dataclass(frozen=True)
class Duty:
    """Something that is to be done with a server, mostly in one request."""

    name: str  # the same for each try
    service: str
    doing: str  # it follows "cannot" in a message
    run: Callable[[], None]


@dataclass(frozen=True)
class Pause:
    until: float = 0.0
    count: int = 0  # of the failures in a row
    is_lasting: bool = False  # so that a run which waits for the rest to be done does not wait for this
    problem: str = ""


@dataclass
class Pacing:
    """The pauses, by the name of a duty or a service."""

    pauses: dict[str, Pause] = field(default_factory=dict)

    def of(self, name: str) -> Pause:
        return self.pauses.get(name, Pause())

    def due_at(self, duty: Duty) -> float:
        return max(self.of(duty.name).until, self.of(duty.service).until)

    def succeeded(self, duty: Duty) -> None:
        self.pauses.pop(duty.name, None)

    def got_no_reply(self, duty: Duty, now: float, problem: str, at_least: float) -> None:
        self._lengthen(duty.name, now, problem)
        pause = self._lengthen(duty.service, now, problem)
        self.pauses[duty.service] = replace(pause, until=max(pause.until, now + min(at_least, DAY_SECONDS)))

    def was_declined(self, duty: Duty, now: float, problem: str, is_lasting: bool) -> None:
        """What is declined for good is tried after 70 minutes, and then ever more rarely, down to once a day."""
        pause = self._lengthen(duty.name, now, problem)
        if is_lasting or pause.count >= _MOST_TRIES:
            count = max(pause.count, _MOST_TRIES)
            seconds = min(LONGEST_PAUSE_SECONDS * 2 ** min(count - _MOST_TRIES, 5), DAY_SECONDS)
            self.pauses[duty.name] = Pause(now + seconds, count, True, problem)

    def was_hindered(self, duty: Duty, now: float, problem: str) -> None:
        self._lengthen(duty.name, now, problem, _LONGEST_HINDRANCE_SECONDS)

    def found_no_work(self, duty: Duty, now: float) -> None:
        before = self.of(duty.name)
        count = before.count if before.is_lasting else 0
        seconds = min(_FIRST_REST_SECONDS * 4 ** min(count, 4), LONGEST_PAUSE_SECONDS)
        self.pauses[duty.name] = Pause(now + seconds, count + 1, True)

    def tidy(self, now: float) -> None:
        """Drops the pauses of duties that are long gone, and those from before the clock was set far back."""
        self.pauses = {name: pause for name, pause in self.pauses.items() if abs(pause.until - now) <= DAY_SECONDS}

    def _lengthen(self, name: str, now: float, problem: str, longest: float = LONGEST_PAUSE_SECONDS) -> Pause:
        count = self.of(name).count if self.of(name).problem else 0  # to have found no work is no failure
        seconds = min(FIRST_PAUSE_SECONDS * 2 ** min(count, 30), longest)
        self.pauses[name] = Pause(now + seconds, count + 1, False, problem)
        return self.pauses[name]
