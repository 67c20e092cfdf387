"""Takes a search from its newest checkpoint through both stages, and recovers from faults on the way."""

import contextlib

from scops.base.errors import CheckFailed, InputError
from scops.base.stop import Stopped
from scops.mersenne.choice import Wishes
from scops.mersenne.pm1 import stage1, stage2
from scops.mersenne.pm1.choice import FactoringChooser
from scops.mersenne.pm1.files import Files
from scops.mersenne.pm1.pilot import Pilot
from scops.mersenne.pm1.state import State, Task
from scops.mersenne.supervisor import ROUND_OFF, Fault, Surroundings

_FAULTS_BEFORE_LONGER = 4  # in a row; then the plan is more likely to blame than chance
_MOST_FAULTS = 6  # in a row


class Stages:
    """One run of one search. After `run`, `pilot.base` is complete and the device is free."""

    def __init__(
        self, task: Task, files: Files | None, wishes: Wishes, surroundings: Surroundings, memory: int | None
    ) -> None:
        saved: State | None = files.load() if files else None
        if files and saved:
            surroundings.reporter.notice(f"resuming {saved.place(task)}, from the checkpoint in {files.folder}")
        self.is_resumed = saved is not None
        self.pilot = pilot = Pilot(task, saved or stage1.start(task), files, surroundings)
        slots = stage2.FIRST_BABY + 1 if pilot.base.stage_2_from(task) < task.b2 else 2
        self._chooser = FactoringChooser(task.exponent, pilot.base.bits_left, wishes, surroundings, memory, slots)
        self._words = 0  # in the transform

    def run(self, preface: str = "") -> None:
        pilot = self.pilot
        if pilot.base.is_complete(pilot.task):
            return
        try:
            self._choose_engine()
            if preface:
                pilot.notice(preface)
            while fault := self._attempt():
                self._recover(fault)
        except Stopped:
            raise
        except BaseException:  # such as a lost device, or Ctrl-C in a library call
            pilot.save_if_possible()
            raise
        finally:
            pilot.close()
            with contextlib.suppress(AttributeError):
                del pilot.engine

    def _attempt(self) -> Fault | None:
        pilot = self.pilot
        try:
            if pilot.base.bits_left:
                stage1.run(pilot)
                pilot.notice("stage 1 is complete")
            if not pilot.base.is_complete(pilot.task):
                pilot.start_gcd()
                if not pilot.is_cut_short():
                    pilot.save_if_possible()
                    stage2.run(pilot, self._chooser.most_slots)
        except Fault as fault:
            return fault.with_traceback(None)  # the frames would keep an engine's memory allocated
        return None

    def _choose_engine(self) -> None:
        try:
            chosen = self._chooser.choose(longer_than=self._words)
        finally:
            self.pilot.stop_if_asked()  # Ctrl-C also ends a driver's helper processes, which looks like a failure
        self._words, engine = chosen.words, chosen.engine
        where = f"on {engine.device_name} ({engine.api})," if chosen.words else "by"
        self.pilot.notice(f"M{engine.exponent}: P-1 {where} {engine.plan}")
        self.pilot.use(chosen)

    def _recover(self, fault: Fault) -> None:
        pilot = self.pilot
        round_off_repeats = fault.check == ROUND_OFF and pilot.faults_in_a_row > 0
        pilot.roll_back(fault)
        pilot.stop_if_asked()
        back, in_a_row = f"Going back to the last check, {pilot.base.place(pilot.task)}", pilot.faults_in_a_row
        if in_a_row >= _MOST_FAULTS:
            raise CheckFailed(
                f"{fault}, the last of {in_a_row} errors in a row on {pilot.engine.device_name}. Check its cooling "
                "and overclock, or try another --api"
            )
        if (round_off_repeats or in_a_row >= _FAULTS_BEFORE_LONGER) and self._chooser.has_longer(self._words):
            pilot.notice(f"{fault}. {back}, with a longer transform")
            pilot.save_if_possible()
            del pilot.engine  # frees its memory first
            self._lengthen()
        else:
            pilot.notice(f"{fault}. {back}")

    def _lengthen(self) -> None:
        try:
            self._choose_engine()
        except (InputError, CheckFailed) as error:  # such as too little free memory
            self.pilot.notice(f"no longer transform can be used: {error}")
            self._words -= 1
            self._choose_engine()
