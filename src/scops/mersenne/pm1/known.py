"""Known factors through a device's own kernels, for `scops selftest`."""

from scops.base.errors import CheckFailed, InputError
from scops.base.job import JobContext
from scops.mersenne.engine import catalogue
from scops.mersenne.pm1.search import search
from scops.mersenne.pm1.state import Pm1Task
from scops.runtime.device import Device
from scops.runtime.discovery import DeviceRequest

# One exponent, so that each engine compiles once. The factor is 2 k p + 1 with k = 23 * 709.
_EXPONENT, _FACTOR = 6373, 207849023
_SEARCHES = {"1": (1000, 1000), "2": (100, 1000)}


def check(device: Device) -> None:
    """Finds a factor in each stage, with each engine that the device can run. Raises CheckFailed on a miss."""
    for engine in catalogue.ARITHMETICS:
        try:
            plan = str(catalogue.starting_with(engine, _EXPONENT, device.limits))
        except InputError:
            continue
        for stage, (b1, b2) in _SEARCHES.items():
            result = search(
                Pm1Task(_EXPONENT, b1, b2, ends_at_factor=False), None, DeviceRequest(device, plan=plan), JobContext()
            )
            if _FACTOR not in result.factors:
                raise CheckFailed(f"stage {stage} of P-1 with {plan} missed the factor {_FACTOR} of M{_EXPONENT}")
            if result.errors:
                raise CheckFailed(f"P-1 with {plan} made errors: {', '.join(result.errors)}")
