"""The speed of the card's memory, and the way from there to the speed of its arithmetic."""

import numpy as np

from scops.bench.suite.builtin import Builtin, Group
from scops.bench.suite.card import chains
from scops.bench.suite.card.patterns import PRIME, Patterns, noise, source
from scops.bench.suite.card.sizes import Sizes, in_mib, power_of_two_below
from scops.compiler.source import Source
from scops.runtime.device import Device

_VECTOR = 16  # bytes
_FACTOR = 1.75
_EPSILON = float(np.finfo(np.float32).eps)


class _Streaming(Builtin):
    group: Group = "card"
    unit = "GB/s"
    revision = 2
    triad_vectors, read_vectors = 1, 32

    def source(self, group: int) -> Source:
        return source("memory.cl", GROUP=group, TRIAD_VECTORS=self.triad_vectors, READ_VECTORS=self.read_vectors)

    def _open(self, device: Device, kernel: str) -> Sizes:
        sizes = Sizes.of(device, self.quick)
        if sizes.limits.is_cpu:
            self.read_vectors //= 4  # its prefetcher follows only so many streams
        self._group, self._patterns = sizes.group, Patterns(device)
        self._kernel = device.build(self.source(sizes.group))[kernel]
        return sizes


class Triad(_Streaming):
    """The device's memory, read and written: a = b + s c on arrays that are larger than the cache."""

    name = "triad"

    def setup(self, device: Device) -> None:
        nbytes = self._open(device, "triad").array
        b, c = noise((2, PRIME * 4096), np.float32)
        self._expected = b + _FACTOR * c.astype(float)
        self._a = device.zeros(nbytes // b.itemsize, np.float32)
        self._b, self._c = self._patterns.repeat(b, nbytes), self._patterns.repeat(c, nbytes)
        self._items = nbytes // (_VECTOR * self.triad_vectors)
        self.flops, self.nbytes, self.work = 2 * self._a.size, 3 * nbytes, 3 * nbytes / 1e9
        self.arguments = f"3 arrays of {in_mib(nbytes)}"

    def step(self) -> None:
        self._kernel(self._a, self._b, self._c, _FACTOR, global_size=self._items, local_size=self._group)

    def check(self) -> bool:
        return self._patterns.repeats(self._a, self._expected, 4 * _EPSILON)


class Read(_Streaming):
    """The device's memory, only read: sums over an array that is larger than the cache."""

    name = "read"

    def setup(self, device: Device) -> None:
        nbytes = self._open(device, "add_up").array
        words = noise((PRIME, self.read_vectors, self._group, 4), np.uint32)
        self._expected = words.sum((1, 3), np.uint32)
        self._words = self._patterns.repeat(words, nbytes)
        self._sums = device.zeros(nbytes // (_VECTOR * self.read_vectors), np.uint32)
        self.nbytes, self.work, self.arguments = nbytes, nbytes / 1e9, in_mib(nbytes)

    def step(self) -> None:
        self._kernel(self._words, self._sums, global_size=self._sums.size, local_size=self._group)

    def check(self) -> bool:
        return self._patterns.repeats(self._sums, self._expected)


class _Roofline(_Streaming):
    group = "roofline"
    unit = "GFLOP/s"
    intensity: int  # flops for each byte that is read or written

    def setup(self, device: Device) -> None:
        sizes = self._open(device, "roofline")
        # Where the arrays shrink, arithmetic is the limit, so it no longer matters whether a cache holds them.
        nbytes = min(sizes.array, power_of_two_below(sizes.flops // self.intensity))
        points = noise((2, PRIME * 4, self._group, 4), np.float32)
        self._steps, self._items = 4 * self.intensity, nbytes // (2 * _VECTOR)
        self._expected = chains.rotated(points, self._steps).swapaxes(0, 1)
        self._in = self._patterns.repeat(points.swapaxes(0, 1), nbytes)
        self._out = device.zeros(self._in.shape, np.float32)
        self.nbytes, self.flops = 2 * nbytes, 2 * nbytes * self.intensity
        self.work, self.most_plausible = self.flops / 1e9, sizes.most_gflops
        self.arguments = f"2 arrays of {in_mib(nbytes)}"

    def step(self) -> None:
        self._kernel(self._in, self._out, chains.SHEAR, self._steps, global_size=self._items, local_size=self._group)

    def check(self) -> bool:
        return self._patterns.repeats(self._out, self._expected, chains.rotation_tolerance(self._steps, np.float32))


def _point(intensity: int) -> type[_Roofline]:
    line = f"A point of the roofline: FP32 multiply-adds on streaming data, at {intensity} FLOP a byte."
    members = {"name": f"roofline-{intensity}", "intensity": intensity, "__doc__": line, "__module__": __name__}
    return type(f"Roofline{intensity}", (_Roofline,), members)


ROOFLINE = tuple(map(_point, (1, 4, 16, 64, 256)))
