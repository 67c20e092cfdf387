"""Copies to the device, back from it, and within it."""

import numpy as np

from scops.bench.suite.builtin import Builtin
from scops.bench.suite.card.patterns import PRIME, Patterns, is_close, noise
from scops.bench.suite.card.sizes import Sizes, in_mib
from scops.runtime.device import Device

_PERIOD = PRIME * 4096


class _Transfer(Builtin):
    group, unit, is_host_bound = "transfers", "GB/s", True
    is_pinned = False

    def setup(self, device: Device) -> None:
        sizes = Sizes.of(device, self.quick)
        if sizes.limits.shares_memory:
            self.tests = "A copy within the host's memory, which this device shares. It is not the speed of a bus."
        self._pattern, self._patterns = noise(_PERIOD, np.uint32), Patterns(device)
        count = sizes.transfer // self._pattern.itemsize
        self._host = device.pinned(count, np.uint32) if self.is_pinned else np.empty(count, np.uint32)
        self._periods = np.split(self._host, range(_PERIOD, count, _PERIOD))
        self.work, self.arguments = sizes.transfer / 1e9, in_mib(sizes.transfer)


class Upload(_Transfer):
    """From ordinary, pageable memory to the device: the driver's staging copy on the host, and the bus."""

    name = "upload"

    def setup(self, device: Device) -> None:
        super().setup(device)
        for period in self._periods:
            period[:] = self._pattern[: period.size]
        self._array = device.zeros(self._host.shape, np.uint32)

    def step(self) -> None:
        self._array.set(self._host)

    def check(self) -> bool:
        return self._patterns.repeats(self._array, self._pattern)


class PinnedUpload(Upload):
    """The speed of the bus from page-locked memory to the device."""

    name, is_pinned = "upload-pinned", True


class Download(_Transfer):
    """From the device to ordinary, pageable memory: the bus, and the driver's staging copy on the host."""

    name = "download"

    def setup(self, device: Device) -> None:
        super().setup(device)
        self._host.fill(0)
        self._array = self._patterns.repeat(self._pattern, self._host.nbytes)

    def step(self) -> None:
        self._array.get(out=self._host)

    def check(self) -> bool:
        return all(is_close(period, self._pattern[: period.size]) for period in self._periods)


class PinnedDownload(Download):
    """The speed of the bus from the device to page-locked memory."""

    name, is_pinned = "download-pinned", True


class Copy(Builtin):
    """The driver's copy within the device's memory. Each byte counts twice, as read and as written."""

    name, group, unit = "copy", "transfers", "GB/s"

    def setup(self, device: Device) -> None:
        nbytes = Sizes.of(device, self.quick).array
        self._pattern, self._patterns = noise(_PERIOD, np.uint32), Patterns(device)
        self._source = self._patterns.repeat(self._pattern, nbytes)
        self._array = device.zeros(self._source.shape, np.uint32)
        self.nbytes, self.work, self.arguments = 2 * nbytes, 2 * nbytes / 1e9, in_mib(nbytes)

    def step(self) -> None:
        self._array.copy_from(self._source)

    def check(self) -> bool:
        return self._patterns.repeats(self._array, self._pattern)
