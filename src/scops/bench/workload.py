"""What `scops bench` and `scops explain` run."""

from abc import ABC, abstractmethod
from typing import Any

from numpy.typing import NDArray

from scops.runtime.device import Device


class Workload(ABC):
    """One job, on one device through one API. The first line of a subclass's docstring says what it tests.

    `setup` is called once, then `step` many times, and `check` after the first steps and after the last.
    """

    name = ""  # by default that of the class
    unit = "steps/s"
    work = 1.0  # that one step does: the result is `work` over the seconds of a step, in `unit`
    flops: float | None = None  # FP32 operations in a step, and
    nbytes: float | None = None  # the bytes that it must move in the device's memory: both place it on the roofline
    quick = False  # set before `setup`, which should then choose a size that is ready in a second

    @abstractmethod
    def setup(self, device: Device) -> None:
        """Compiles and allocates. It may set `work`, `flops` and `nbytes`."""

    @abstractmethod
    def step(self) -> object:
        """Queues the work once. It need not wait for it."""

    @abstractmethod
    def check(self) -> bool:
        """Whether the device's answer, after all steps so far, agrees with one that was reached another way."""

    def picture(self) -> NDArray[Any] | None:
        """The answer as bytes of red, green and blue, in the shape (height, width, 3)."""
        return None
