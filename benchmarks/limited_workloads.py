"""Twelve workloads that are built to have known limits. known_limits.py runs them, and so can `scops explain`."""

import time
from pathlib import Path

import numpy as np

import scops

STARTS = np.arange(1024)


def spin(seconds):
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        pass


class Limited(scops.Workload):
    limit = ""

    def setup(self, device):
        self.device, self.is_small = device, self.quick or device.kind == "cpu"
        self.kernels = device.compile(Path(__file__).with_name("known_limits.cl"))
        self.prepare()

    def size(self, small, large):
        return small if self.is_small else large


class Triad(Limited):
    limit = "memory"

    def prepare(self):
        self.length = self.size(1 << 23, 1 << 26)
        self.a, self.b, self.c = (self.device.zeros(self.length, np.float32) for _ in range(3))
        self.b.set(np.tile(STARTS.astype(np.float32), self.length // 1024))
        self.c.fill(3)

    def step(self):
        self.kernels["triad"](self.a, self.b, self.c, global_size=self.length)

    def check(self):
        return (self.a.get().reshape(-1, 1024) == (STARTS + 1.5).astype(np.float32)).all()


class StrideSum(Limited):
    limit = "memory"

    def prepare(self):
        self.length = self.size(1 << 22, 1 << 26)
        self.data = self.device.empty((self.length, 4), np.uint32)
        self.data.fill(3)
        self.sums = self.device.empty(self.size(1 << 20, 2048 * self.device.limits.compute_units), np.uint32)

    def step(self):
        self.kernels["stride_sum"](self.data, self.sums, self.length, global_size=self.sums.size)

    def check(self):
        return self.sums.get().sum(dtype=np.uint64) == 12 * self.length


class Chains(Limited):
    """A work-item takes eight steps a turn. `expected` gives the results of the first 1,024."""

    turns = 128

    def prepare(self):
        self.out = self.device.empty(self.size(1 << 13, 1 << 22), self.dtype)

    def step(self):
        self.kernels[self.kernel](self.out, self.turns, global_size=self.out.size)

    def check(self):
        out, expected = self.out.get().reshape(-1, 1024), self.expected()
        return (out == expected).all() if out.dtype.kind == "u" else np.allclose(out, expected, rtol=0, atol=2e-4)

    def expected(self):
        x = np.array([[0.0], [0.1], [0.2], [0.3]])
        for _ in range(8 * self.turns):
            x = x * x + (0.25 - STARTS * 2.0**-24)
        return x.sum(axis=0)


class SquareFloats(Chains):
    limit, kernel, dtype = "fp32", "square_floats", np.float32


class SquareDoubles(Chains):
    limit, kernel, dtype, turns = "fp64", "square_doubles", np.float64, 64


class ShiftBits(Chains):
    limit, kernel, dtype, turns = "integer", "shift_bits", np.uint32, 64

    def expected(self):
        bits = (STARTS + 1).astype(np.uint32)
        for _ in range(8 * self.turns):
            bits ^= bits << 13
            bits ^= bits >> 17
            bits ^= bits << 5
        return bits


class SquareIntegers(Chains):
    limit, kernel, dtype, turns = "integer", "square_integers", np.uint64, 64

    def expected(self):
        number = STARTS.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for _ in range(8 * self.turns):
            number = number * number + np.uint64(12345)
            number = number << np.uint64(32) | number >> np.uint64(32)
        return number


class PullTogether(Limited):
    limit = "fp32"

    def prepare(self):
        self.places = np.random.default_rng(1).random(self.size(256, 1024), np.float32) / 2
        self.on_device = self.device.array(self.places)
        self.pulls = self.device.empty(self.size(1 << 13, 1024 * self.device.limits.compute_units), np.float32)

    def step(self):
        launch = self.kernels["pull_together"]
        launch(self.on_device, self.pulls, self.places.size, global_size=self.pulls.size, local_size=128)

    def check(self):
        apart, series = np.subtract.outer(self.places, self.places, dtype=np.float64), 1.0
        for _ in range(8):
            series = (series * apart + 0.25) * apart + 1
        return np.allclose(self.pulls.get().reshape(-1, self.places.size), series.sum(axis=0), rtol=1e-4)


class Counting(Limited):
    """Adds one to every count, `launches` times in a step."""

    length, launches, steps = 256, 1, 0

    def prepare(self):
        self.counts, self.count_up = self.device.zeros(self.length, np.uint32), self.kernels["count_up"]

    def step(self):
        self.steps += 1
        count_up, counts, length = self.count_up, self.counts, self.length
        for _ in range(self.launches):
            count_up(counts, global_size=length)

    def check(self):
        return (self.counts.get() == self.steps * self.launches).all()


class RoundTrip(Counting):
    limit, length = "transfers", 1 << 23

    def prepare(self):
        super().prepare()
        self.host = np.zeros(self.length, np.uint32)

    def step(self):
        for _ in range(self.size(4, 1)):  # on a CPU a copy costs no more than the kernel does
            self.counts.set(self.host)
        super().step()
        self.counts.get(self.host)


class TinyLaunches(Counting):
    limit, launches = "launches", 200


class SlowHost(Counting):
    limit, length = "host", 1 << 16

    def step(self):
        spin(2e-3)
        super().step()


class Starving(Triad):
    """For `scops watch`: the card works for a sixth of the time, which a load sensor can show."""

    limit = "host"

    def prepare(self):
        super().prepare()
        timing = self.kernels["triad"].time(self.a, self.b, self.c, global_size=self.length, seconds=0.05)
        self.pause = 6 * timing.device

    def step(self):
        spin(self.pause)
        super().step()


class HalfAndHalf(Limited):
    """A triad, and FP32 chains that take as long."""

    limit = "mixed"

    def prepare(self):
        self.parts = triad, chains = Triad(), SquareFloats()
        for part in self.parts:
            part.quick = self.quick
            part.setup(self.device)
        for _ in range(2):
            timings = (
                triad.kernels["triad"].time(triad.a, triad.b, triad.c, global_size=triad.length, seconds=0.05),
                chains.kernels[chains.kernel].time(chains.out, chains.turns, global_size=chains.out.size, seconds=0.05),
            )
            chains.turns = min(max(1, round(chains.turns * timings[0].device / timings[1].device)), 2048)

    def step(self):
        for part in self.parts:
            part.step()

    def check(self):
        return all(part.check() for part in self.parts)


class FollowLinks(Limited):
    """On a card, latency, which is none of the named limits. A CPU's core waits for memory."""

    limit, links = "mixed", 2000

    def prepare(self):
        self.next = np.random.default_rng(2).permutation(1 << 22).astype(np.uint32)
        self.on_device, self.ends = self.device.array(self.next), self.device.empty(64, np.uint32)
        self.limit = "memory" if self.device.kind == "cpu" else "mixed"

    def step(self):
        self.kernels["follow_links"](self.on_device, self.ends, self.links, global_size=64, local_size=64)

    def check(self):
        at = np.arange(64)
        for _ in range(self.links):
            at = self.next[at]
        return (self.ends.get() == at).all()


KNOWN = (
    *(Triad, StrideSum, SquareFloats, PullTogether, SquareDoubles, ShiftBits, SquareIntegers),
    *(RoundTrip, TinyLaunches, SlowHost, HalfAndHalf, FollowLinks),
)
