"""Time for a device that has no clock of its own."""

import time
from dataclasses import dataclass, field
from typing import Self


@dataclass(frozen=True)
class HostEvent:
    """An event on the host's clock. Create it once all earlier work has ended."""

    time: float = field(default_factory=time.perf_counter)

    def done(self) -> bool:
        return True

    def seconds_since(self, earlier: Self) -> float:
        return self.time - earlier.time
