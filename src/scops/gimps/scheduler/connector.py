"""The scheduler's side of the PrimeNet connector, which runs in its own process so that no card waits for the network.

The process is called for one step at a time. It keeps nothing between steps, so it can be ended at any moment.
"""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from scops.base.errors import DeviceError, Error, InputError, StorageError
from scops.base.locks import Taken
from scops.base.stop import Stop
from scops.base.worker import Deadline, Worker
from scops.gimps.files import result_index, submission
from scops.gimps.primenet import account, autoprimenet, exchange, folder_view
from scops.gimps.primenet.account import Account, CardProfile
from scops.gimps.primenet.client import Recollection, Situation
from scops.gimps.primenet.exchange import StepReport
from scops.gimps.primenet.pacing import Pacing
from scops.gimps.scheduler.chosen_devices import ChosenDevice
from scops.gimps.settings import Settings

_BUSY_GAP_SECONDS, _LONGEST_GAP_SECONDS = 5.0, 20.0  # between steps while the cards have work, and at any time
_LOCK_SECONDS = 1.0
_RESTART_SECONDS, _MOST_CRASHES = 5.0, 5
_HUNG_SECONDS = 3 * 3600.0  # a step is a few requests, each with its own limit
_LAST_SECONDS, _POLL_SECONDS = 30.0, 0.02  # for sending what is finished when the run's time is up


def account_of(folder: Path, notice: Callable[[str], None]) -> Account | None:
    """The account, if `scops work` is to use it. Raises StorageError."""
    if (joined := account.read(folder)) and autoprimenet.serves(folder):
        notice(f"warning: {autoprimenet.conflict(folder)}")
        return None
    return joined


def with_defaults(settings: Settings, joined: Account, waits: bool) -> Settings:
    """The settings, with what `join` was told in place of those that are open."""
    user, computer = settings.user or joined.user, settings.computer or joined.computer
    device, api = settings.device or tuple(joined.devices), settings.api or joined.api
    return replace(settings, user=user, computer=computer, device=device, api=api, wait=waits)


def with_kinds(devices: Sequence[ChosenDevice], joined: Account) -> list[ChosenDevice]:
    return [replace(device, kind=device.kind or joined.kind_of(device.id)) for device in devices]


def left_unsent(folder: Path) -> str | None:
    """A sentence on what has not reached the server, if there is any. Raises StorageError."""
    proofs = submission.proofs_in(folder / submission.RELEASED_PROOFS)
    counts = {"result": result_index.current(folder).unsent_count, "proof": len(proofs)}
    parts = [f"{count:,} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count]
    return f"{' and '.join(parts)} could not be sent" if parts else None


class Connector:
    """Call `collect` often, and `advance` after each look at the folder. Close it."""

    def __init__(
        self, folder: Path, devices: Sequence[ChosenDevice], ends_at: float, notice: Callable[[str], None]
    ) -> None:
        self._folder, self._notice = folder, notice
        self._situation = Situation(
            [CardProfile(each.id, each.name, each.kind or "") for each in devices], True, ends_at
        )
        self._worker = Worker(notice)
        self._deadline: Deadline | None = None  # of the step under way
        self._report = StepReport(Recollection(), is_settled=False, due_at=0)
        self._news: object = None  # what was known of the folder when the last step began
        self._ended_at, self._crashes = 0.0, 0

    @property
    def halt(self) -> str:
        """Why no more requests are made, if that is so."""
        return self._report.halt

    @contextlib.contextmanager
    def kept_out(self) -> Iterator[bool]:
        """Keeps the connector from the work files. Yields False if they cannot be had now."""
        with contextlib.ExitStack() as held:
            try:
                held.enter_context(folder_view.queue_lock(self._folder, _LOCK_SECONDS))
            except (InputError, StorageError) as error:
                yield not isinstance(error, Taken)  # where the lock cannot be made, the connector cannot make it either
            else:
                yield True

    def collect(self) -> bool:
        """Returns whether a step has just ended."""
        if not (self._deadline and self._worker.done(self._deadline)):
            return False
        self._deadline, self._ended_at = None, time.monotonic()
        try:
            self._report, self._crashes = self._worker.result(), 0
        except Error as error:
            self._crashes += 1
            self._notice(f"warning: the connection to PrimeNet starts again, after this failure: {error}")
            pause = min(_RESTART_SECONDS * 4 ** min(self._crashes - 1, 5), 3600)
            self._report = replace(self._report, is_settled=self._crashes >= _MOST_CRASHES, due_at=time.time() + pause)
            if isinstance(error, DeviceError):  # its process has gone
                self._worker.close()
                self._worker = Worker(self._notice)
        if self.halt:
            self._notice(f"warning: {self.halt}. scops makes no more requests, and works on from its stock")
        return True

    def advance(self, results: int, is_idle: bool, takes_work: bool, failed_lines: Callable[[], Iterable[str]]) -> bool:
        """Begins a step if one is due. `results` counts the run's. Returns whether all is done that can be."""
        news, waited = (results, is_idle, takes_work), time.monotonic() - self._ended_at
        if self._deadline or self.halt:
            return bool(self.halt)
        is_due = time.time() >= self._report.due_at
        if self._news == news and self._report.is_settled and waited < _LONGEST_GAP_SECONDS and not is_due:
            return True
        is_prompted = (
            news != self._news and (is_idle or waited >= _BUSY_GAP_SECONDS)
        ) or waited >= _LONGEST_GAP_SECONDS
        if is_due or (is_prompted and not self._crashes):
            is_ending, memory = is_idle and not takes_work, self._report.memory
            if is_ending and not self._situation.is_impatient:
                memory.pacing = Pacing()  # a last few tries, however long the pauses have become
            failed = frozenset(failed_lines())
            self._situation = replace(
                self._situation, takes_work=takes_work, is_impatient=is_ending, failed_lines=failed
            )
            self._worker.submit(partial(exchange.step_in_worker, self._folder, self._situation, memory))
            self._news, self._deadline = news, Deadline(_HUNG_SECONDS)
        return False

    def conclude(self, is_time_up: bool, stop: Stop) -> str | None:
        """Call it after `close`. Returns a sentence on what is unsent, unless the run's time was too short for that."""
        if is_time_up and not self.halt and left_unsent(self._folder):
            self._worker, self._deadline, self._news = Worker(self._notice), None, None
            with contextlib.closing(self):
                deadline = Deadline(_LAST_SECONDS)
                while stop.status is None and not deadline.has_passed() and not self.advance(0, True, False, list):
                    time.sleep(_POLL_SECONDS)
                    self.collect()
        left = (left := left_unsent(self._folder)) and f"{left}: the next `scops work` tries again"
        if left and is_time_up:
            self._notice(f"warning: {left}")
        if self._situation.is_impatient or is_time_up:
            with contextlib.suppress(StorageError):
                if account.read_ledger(self._folder).held:
                    self._notice("assignments stay reserved: if this folder will not work again, run `scops leave`")
        return None if is_time_up else left

    def close(self) -> None:
        self._worker.close()
