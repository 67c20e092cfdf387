"""What the suite's own workloads say of themselves, beyond what a user's must."""

import contextlib
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Literal

from scops.base.errors import Error, InputError, missing_extra
from scops.bench.explain.findings import Explanation
from scops.bench.workload import Workload
from scops.runtime.device import Device

Group = Literal["transfers", "overheads", "card", "roofline", "applications", "science"]
WHOLE_JOBS = ("applications", "science")  # the groups that verdicts speak of as applications


class Unavailable(Error):
    """`setup` raises this where the device cannot have the figure at all. It is no failure."""


@contextlib.contextmanager
def unavailable_if_refused() -> Iterator[None]:
    """A workload's request is valid, so an InputError means that the device lacks what it needs."""
    try:
        yield
    except InputError as error:
        raise Unavailable(str(error)) from None


def require(extra: str, *modules: str) -> None:
    """Raises Unavailable, with the command that installs the extra, unless its modules are there."""
    if not all(map(find_spec, modules)):
        raise Unavailable(missing_extra(extra, "it"))


class Builtin(Workload):
    """A workload of the suite. Where `is_time`, its result is a step's seconds over `work`, and lower is better."""

    group: Group
    revision = 1  # grows when a change makes older figures incomparable
    arguments = ""  # the sizes that `setup` chose, in words. Figures are compared only where these agree.
    is_host_bound = False  # the host, its bus and the driver decide the figure, not the card's clocks
    is_time = False
    times_itself = False  # `step` returns the seconds, on the host's clock, of the part of it that counts
    tests = ""  # replaces the docstring's line, where `setup` finds that it does not hold on this device
    most_plausible: float | None = None  # a result beyond this shows that a compiler has removed the work

    def explain(self, device: Device) -> Explanation | None:
        """The workload's own answer to `scops explain`, where scops cannot trace its kernels; otherwise None.

        It is called in the place of `setup`, with a device that is not open.
        """
        return None
