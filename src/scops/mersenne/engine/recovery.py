"""What repeated faults lead to, in a test and in P-1 alike: a longer transform, and in the end a refusal."""

from collections.abc import Callable
from typing import Protocol

from scops.base.errors import CheckFailed, InputError
from scops.mersenne.engine.validate import Chosen

_FAULTS_BEFORE_LONGER = 4  # in a row; then the plan is more likely to blame than chance
_MOST_FAULTS = 6  # in a row


class Engines(Protocol):
    """Where a run gets its engine, and one with a longer transform."""

    def choose(self, longer_than: int = 0) -> Chosen: ...

    def has_longer(self, words: int) -> bool: ...


class EngineSupply:
    """Announces each engine of one run, and hands it to `use`."""

    def __init__(
        self,
        chooser: Engines,
        title: str,
        use: Callable[[Chosen], None],
        notice: Callable[[str], None],
        stop_if_asked: Callable[[], None],
    ) -> None:
        self._chooser, self._title, self._use = chooser, title, use
        self._notice, self._stop_if_asked = notice, stop_if_asked
        self.words = 0  # in the transform; 0 while there is none

    def choose(self) -> None:
        try:
            chosen = self._chooser.choose(longer_than=self.words)
        finally:
            self._stop_if_asked()  # Ctrl-C also ends a driver's helper processes, which looks like a failure
        self.words, engine = chosen.words, chosen.engine
        where = f"on {engine.device_name} ({engine.api})," if chosen.words else "by"
        self._notice(f"M{engine.exponent}: {self._title} {where} {engine.plan}")
        self._use(chosen)

    def should_lengthen(self, round_off_repeats: bool, in_a_row: int) -> bool:
        return (round_off_repeats or in_a_row >= _FAULTS_BEFORE_LONGER) and self._chooser.has_longer(self.words)

    def lengthen(self) -> None:
        """Drop the old engine first, to free its memory."""
        try:
            self.choose()
        except (InputError, CheckFailed) as error:  # such as too little free memory
            self._notice(f"no longer transform can be used: {error}")
            self.words -= 1
            self.choose()


def give_up_if_hopeless(what: str, in_a_row: int, device_name: str, comfort: str = "") -> None:
    if in_a_row >= _MOST_FAULTS:
        raise CheckFailed(
            f"{what}, the last of {in_a_row} errors in a row on {device_name}. Check its cooling and overclock, or try "
            f"another --api{comfort}"
        )
