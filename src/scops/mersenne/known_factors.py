"""Puts a device through trial factoring or P-1 of numbers whose factors are known."""

from dataclasses import dataclass

from scops.mersenne.pm1 import known as pm1
from scops.mersenne.tf import known as tf
from scops.runtime import discovery

METHODS = {"tf": tf.check, "pm1": pm1.check}


@dataclass(frozen=True)
class FactoringCheck:
    """The attributes are keys of the self-test's JSON."""

    method: str
    api: str
    error: str | None


@dataclass(frozen=True)
class FactoringEntry:
    """A method through one API, in a form that another process can take up."""

    method: str
    device_id: str
    api: str

    def verify(self) -> FactoringCheck:
        """Raises Error on a miss."""
        METHODS[self.method](discovery.exact_device(self.device_id, self.api))
        return FactoringCheck(self.method, self.api, None)
