"""Heat diffusion in a chip, by a five-point stencil."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from scops.bench.suite.apps import colours
from scops.bench.suite.apps.application import Application, Floats, Frame, source
from scops.runtime.device import Device
from scops.runtime.limits import Limits
from scops.runtime.memory.array import Array

RATE, COOLING, SWEEPS = 0.2, 0.001, 8
_ROWS, _GROUP = 4, (32, 4)
_PLAN = Frame(768, 432)  # the floor plan's own grid, which divides every size
_SPREAD = 9.0  # of the heat at the start, in cells of that grid
_PATCHES, _PATCH_SIDE = 200, 24
_TOLERANCE = 2e-5  # each sweep rounds seven times
_STOPS = "05031a", "2c0f63", "7b1c78", "c93b58", "f47b25", "fbc93d", "fffbd9"


class Heat(Application[Frame]):
    """The bandwidth of the device's memory: heat diffusion by a five-point stencil."""

    name, unit = "heat", "Gcells/s"
    revision = 2
    sizes = Frame(1536, 864), Frame(3072, 1728), Frame(6144, 3456)

    def prepare(self, device: Device) -> Array:
        grid = self.size
        updates = SWEEPS * grid.pixels
        self.work, self.flops, self.nbytes = updates / 1e9, 7 * updates, 12 * updates
        self.arguments = f"{grid}, {SWEEPS} sweeps"
        if 12 * grid.pixels < 2 * device.limits.cache:
            self.tests = (
                "The caches, which hold much of the grid on this device: heat diffusion by a five-point stencil."
            )
        code = source("heat.cl", WIDTH=grid.width, HEIGHT=grid.height, ROWS=_ROWS, RATE=RATE, COOLING=COOLING)
        self._kernel = device.build(code)["heat"]
        start, power = _chip(grid)
        self._patches = [_patch(grid, y, x) for y, x in zip(*grid.sample(_PATCHES), strict=True)]
        self._expected = [diffuse(start[outer], power[outer])[inner] for outer, inner in self._patches]
        self._start, self._power = device.array(start), device.array(power)
        self._spare = device.empty(start.shape, np.float32)
        return device.empty(start.shape, np.float32)

    def launch(self, limits: Limits) -> None:
        """A sweep takes 20 ms at 13 GB/s, so it needs no cutting."""
        items = self.size.width // 4, self.size.height // _ROWS
        whole_groups = tuple(-(-count // group) * group for count, group in zip(items, _GROUP, strict=True))
        latest = self._start
        for target in [self._spare, self.output] * (SWEEPS // 2):
            self._kernel(latest, self._power, target, global_size=whole_groups, local_size=_GROUP)
            latest = target

    def agrees(self, answer: Floats) -> bool:
        found = (answer[outer][inner] for outer, inner in self._patches)
        return all(np.allclose(*pair, _TOLERANCE, 0) for pair in zip(found, self._expected, strict=True))

    def draw(self, answer: Floats) -> NDArray[np.uint8]:
        stride = self.size.width // _PLAN.width
        temperature = answer[stride // 2 :: stride, stride // 2 :: stride]
        return colours.to_bytes(colours.ramp((temperature - 20) / 80, _STOPS))


def diffuse(temperature: Floats, power: Floats) -> Floats:
    """The reference: all sweeps of a step, in double precision."""
    t = temperature.astype(np.float64)
    for _ in range(SWEEPS):
        inflow = np.zeros_like(t)
        for field, total in ((t, inflow), (t.T, inflow.T)):
            flux = field[1:] - field[:-1]
            total[:-1] += flux
            total[1:] -= flux
        t = t + power + RATE * inflow - COOLING * t
    return t


def _patch(grid: Frame, row: int, column: int) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """The cells that can reach a square of the grid within a step, and the square's place among them."""
    firsts = min(row, grid.height - _PATCH_SIDE), min(column, grid.width - _PATCH_SIDE)
    outer = tuple(slice(max(first - SWEEPS, 0), first + _PATCH_SIDE + SWEEPS) for first in firsts)
    return outer, tuple(slice(min(first, SWEEPS), min(first, SWEEPS) + _PATCH_SIDE) for first in firsts)


def _chip(grid: Frame) -> tuple[Floats, Floats]:
    """The temperature at the start, and the power. Both have a grain, so that no two cells or sweeps are alike."""
    rng, plan = np.random.default_rng(0), np.zeros(_PLAN[::-1])
    _lay_out(plan[16:-16, 16:-16], rng, 1.0)
    waves = np.add.outer(np.fft.fftfreq(_PLAN.height) ** 2, np.fft.rfftfreq(_PLAN.width) ** 2)
    glow = np.fft.irfft2(np.fft.rfft2(plan) / (1 + (2 * np.pi * _SPREAD) ** 2 * waves))
    scale = grid.width // _PLAN.width
    grain = rng.random((scale, grid.width + _PLAN.height), np.float32)

    def enlarged(coarse: Floats, roughness: float) -> Floats:
        sheared = sliding_window_view(np.float32(roughness) * grain, grid.width, axis=1)[:, :-1].swapaxes(0, 1)
        fine: Floats = coarse.astype(np.float32).repeat(scale, axis=1)[:, None] + sheared
        return fine.reshape(grid.height, grid.width)

    return enlarged(20 + 62 * (glow / glow.max()) ** 0.8, 1.0), enlarged(2 * plan, 0.1)


def _lay_out(region: Floats, rng: np.random.Generator, activity: float) -> None:
    """Cuts a region of the floor plan into blocks, with lanes between them."""
    tall = region if region.shape[0] > region.shape[1] else region.T
    if len(tall) < rng.uniform(20, 75):
        region[2:-2, 2:-2] = min(activity, 2.2) / 1.6
        return
    cut = int(len(tall) * rng.uniform(0.35, 0.65))
    for part in (tall[:cut], tall[cut:]):
        _lay_out(part, rng, activity * rng.uniform(0.62, 1.36))
