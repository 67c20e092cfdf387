"""Takes a search from its newest checkpoint through both stages."""

import contextlib

from scops.base.job import JobContext
from scops.mersenne.engine.recovery import run_with_recovery
from scops.mersenne.pm1 import stage1, stage2
from scops.mersenne.pm1.checkpoints import Pm1Checkpoints
from scops.mersenne.pm1.choice import FactoringChooser
from scops.mersenne.pm1.monitor import Pm1Monitor
from scops.mersenne.pm1.state import Pm1State, Pm1Task
from scops.runtime.discovery import DeviceRequest


class Stages:
    """One run of one search. After `run`, `monitor.base` is complete and the device is free."""

    def __init__(
        self,
        task: Pm1Task,
        checkpoints: Pm1Checkpoints | None,
        device_request: DeviceRequest,
        context: JobContext,
        memory: int | None,
    ) -> None:
        saved: Pm1State | None = checkpoints.load() if checkpoints else None
        if checkpoints and saved:
            context.reporter.notice(f"resuming {saved.place(task)}, from the checkpoint in {checkpoints.folder}")
        self.is_resumed = saved is not None
        self.monitor = monitor = Pm1Monitor(task, saved or stage1.start(task), checkpoints, context)
        slots = stage2.FIRST_BABY + 1 if monitor.base.stage_2_from(task) < task.b2 else 2
        self._chooser = FactoringChooser(task.exponent, monitor.base.bits_left, device_request, context, memory, slots)

    def run(self, preface: str = "") -> None:
        if not self.monitor.base.is_complete(self.monitor.task):
            with contextlib.closing(self.monitor):
                run_with_recovery(self._attempt, self.monitor, self._chooser, "P-1", preface)

    def _attempt(self) -> None:
        monitor = self.monitor
        if monitor.base.bits_left:
            stage1.run(monitor)
            monitor.notice("stage 1 is complete")
        if not monitor.base.is_complete(monitor.task):
            monitor.start_gcd()
            if not monitor.is_cut_short():
                monitor.save_if_possible()
                stage2.run(monitor, self._chooser.most_slots)
