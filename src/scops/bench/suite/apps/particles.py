"""Short-range forces between particles that are sorted into cells."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scops.bench.suite.apps import colours
from scops.bench.suite.apps.application import Application, Floats, Frame, bands, share_astray, source
from scops.runtime.device import Device
from scops.runtime.limits import Limits
from scops.runtime.memory.array import Array

SIDE = 2.5  # of a cell: a particle that far away counts 1.3% of one that is near
_DEEP, _OWN, _NEIGHBOURS = 3, 2, 27
_PAIRS_FOR_A_UNIT = 25e6
_SAMPLE = 300  # particles
_TOLERANCE = 3e-4  # of the largest potential; thousands of terms, and an exp2 that may be off by 100 units at its tail
_STOPS = "d8fbff", "2aa5e8", "123a80", "0a0a1c", "83202e", "f2772b", "fff0b8"


class Box(NamedTuple):
    across: int  # cells
    down: int
    crowd: int  # particles in a cell


class Particles(Application[Box]):
    """FP32 arithmetic and exp2, fed from local memory: forces between particles in neighbouring cells."""

    name, unit = "particles", "Gpairs/s"
    sizes = Box(12, 7, 32), Box(32, 18, 32), Box(64, 36, 128)

    def prepare(self, device: Device) -> Array:
        across, down, crowd = self.size
        count = across * down * _DEEP * crowd
        pairs = count * _NEIGHBOURS * crowd
        self.work, self.flops, self.nbytes = pairs / 1e9, 16 * pairs, 32 * count
        self.arguments = f"{across}x{down}x{_DEEP} cells of {crowd} particles"
        code = source("particles.cl", ACROSS=across, DOWN=down, DEEP=_DEEP, CROWD=crowd, OWN=_OWN, SIDE=SIDE)
        self._kernel = device.build(code)["particles"]
        self._particles = _spiral(self.size)
        cells, members = Frame(crowd, count // crowd).sample(_SAMPLE)
        self._sample = cells * crowd + members
        self._expected = fields_at(self._particles, self._sample)
        self._on_device = device.array(self._particles)
        return device.empty(self._particles.shape, np.float32)

    def launch(self, limits: Limits) -> None:
        across, down, crowd = self.size
        for band in bands(across * down * _DEEP, limits, _PAIRS_FOR_A_UNIT / (_NEIGHBOURS * crowd**2)):
            self._kernel(self._on_device, self.output, band.start, global_size=len(band) * crowd // _OWN)

    def agrees(self, answer: Floats) -> bool:
        found = answer.reshape(-1, 4)[self._sample]
        return not share_astray(found, self._expected, 0, _TOLERANCE * np.abs(self._expected).max())

    def draw(self, answer: Floats) -> NDArray[np.uint8]:
        """The particles from above, coloured by their potential, and lit as if the force were a slope."""
        across, down, crowd = self.size
        fields = np.nan_to_num(answer).reshape(-1, 4) / np.abs(self._expected).max()
        light = colours.ramp(0.5 + 0.55 * fields[:, 3], _STOPS) * (1 - 0.9 * (fields[:, :1] + fields[:, 1:2]))
        scale = math.isqrt(_DEEP * crowd * 3 // 8)  # so that a pixel has two or three particles
        x, y = (np.clip(scale * each, 0, scale * n - 1).astype(int) for each, n in _places(self._particles))
        pixel, shape = (y * scale * across + x).ravel(), (scale * down, scale * across)
        sums = [np.bincount(pixel, each, math.prod(shape)) for each in (*light.T, np.ones(len(light)))]
        return colours.to_bytes((np.stack(sums[:3], axis=-1) / (0.8 * sums[3][:, None] + 0.6)).reshape(*shape, 3))


def fields_at(particles: Floats, indices: Floats) -> Floats:
    """The reference: the force and the potential at the particles with those flat indices, in double precision."""
    *cell, _ = where = np.unravel_index(indices, particles.shape[:-1])
    own, fields = particles[where].astype(np.float64), np.zeros((len(indices), 4))
    for steps in itertools.product((-1, 0, 1), repeat=3):
        others = particles[tuple((at + step) % n for at, step, n in zip(cell, steps, particles.shape, strict=False))]
        apart = own[:, None, :3] - others[..., :3] - SIDE * np.array(steps[::-1])
        terms = others[..., 3] * np.exp(-math.log(2) * np.einsum("ijk,ijk->ij", apart, apart))
        fields += np.c_[2 * math.log(2) * np.einsum("ij,ijk->ik", terms, apart), terms.sum(axis=1)]
    return fields


def _spiral(box: Box) -> Floats:
    """Particles at random, whose charges form spiral arms of either sign."""
    particles = np.random.default_rng(0).random((_DEEP, box.down, box.across, box.crowd, 4), np.float32)
    particles *= np.float32(SIDE)
    x, y = ((each - n / 2) / box.down for each, n in _places(particles))
    radius = np.hypot(x, y)
    arms = np.cos(3 * np.arctan2(y, x) - 8 * np.log(radius + 0.1)) / (1 + 2 * radius**2)
    particles[..., 3] = arms + 0.3 * (particles[..., 3] - SIDE / 2)
    return particles


def _places(particles: Floats) -> list[tuple[Floats, int]]:
    """Each particle's x and y in the whole box, and the box's lengths. Both count cells."""
    _, down, across, _, _ = particles.shape
    x, y = np.arange(across, dtype=np.float32)[:, None], np.arange(down, dtype=np.float32)[:, None, None]
    return [(x + particles[..., 0] / SIDE, across), (y + particles[..., 1] / SIDE, down)]
