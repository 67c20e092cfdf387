"""Takes a search from its newest checkpoint through both stages, and recovers from faults on the way."""

import contextlib

from scops.base.job import JobContext
from scops.base.stop import Stopped
from scops.mersenne.engine.monitor import ROUND_OFF, ArithmeticFault
from scops.mersenne.engine.recovery import EngineSupply, give_up_if_hopeless
from scops.mersenne.pm1 import stage1, stage2
from scops.mersenne.pm1.choice import FactoringChooser
from scops.mersenne.pm1.files import Pm1Checkpoints
from scops.mersenne.pm1.pilot import Pilot
from scops.mersenne.pm1.state import Pm1State, Pm1Task
from scops.runtime.discovery import DeviceRequest


class Stages:
    """One run of one search. After `run`, `pilot.base` is complete and the device is free."""

    def __init__(
        self,
        task: Pm1Task,
        files: Pm1Checkpoints | None,
        device_request: DeviceRequest,
        context: JobContext,
        memory: int | None,
    ) -> None:
        saved: Pm1State | None = files.load() if files else None
        if files and saved:
            context.reporter.notice(f"resuming {saved.place(task)}, from the checkpoint in {files.folder}")
        self.is_resumed = saved is not None
        self.pilot = pilot = Pilot(task, saved or stage1.start(task), files, context)
        slots = stage2.FIRST_BABY + 1 if pilot.base.stage_2_from(task) < task.b2 else 2
        self._chooser = FactoringChooser(task.exponent, pilot.base.bits_left, device_request, context, memory, slots)
        self._supply = EngineSupply(self._chooser, "P-1", pilot.use, pilot.notice, pilot.stop_if_asked)

    def run(self, preface: str = "") -> None:
        pilot = self.pilot
        if pilot.base.is_complete(pilot.task):
            return
        try:
            self._supply.choose()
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

    def _attempt(self) -> ArithmeticFault | None:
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
        except ArithmeticFault as fault:
            return fault.with_traceback(None)  # the frames would keep an engine's memory allocated
        return None

    def _recover(self, fault: ArithmeticFault) -> None:
        pilot = self.pilot
        round_off_repeats = fault.check == ROUND_OFF and pilot.faults_in_a_row > 0
        pilot.roll_back(fault)
        pilot.stop_if_asked()
        back, in_a_row = f"Going back to the last check, {pilot.base.place(pilot.task)}", pilot.faults_in_a_row
        give_up_if_hopeless(str(fault), in_a_row, pilot.engine.device_name)
        if self._supply.should_lengthen(round_off_repeats, in_a_row):
            pilot.notice(f"{fault}. {back}, with a longer transform")
            pilot.save_if_possible()
            del pilot.engine
            self._supply.lengthen()
        else:
            pilot.notice(f"{fault}. {back}")
