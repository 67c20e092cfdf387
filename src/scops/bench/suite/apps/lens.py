"""Lens correction and sharpening of a photograph, through images as a photo editor does them."""

import itertools

import numpy as np
from numpy.typing import NDArray

from scops.bench.suite.apps import colours
from scops.bench.suite.apps.application import Application, Floats, Frame, bands, share_astray, source
from scops.bench.suite.apps.denoise import photograph
from scops.bench.suite.builtin import unavailable_if_refused
from scops.runtime.device import Device
from scops.runtime.limits import Limits
from scops.runtime.memory.array import Array

BARREL, AMOUNT = (0.118, 0.12, 0.123), 0.5
_GROUP = Frame(32, 4)
_PIXELS_FOR_A_UNIT = 262144
_SAMPLE, _TOLERANCE = 500, 0.003  # texture units round the weights of a linear filter to 8 bits


class Lens(Application[Frame]):
    """Images, read with and without filtering: lens correction and sharpening of a photograph."""

    name, unit = "lens", "Mpixels/s"
    sizes = Frame(168, 96), Frame(640, 360), Frame(2560, 1440)

    def prepare(self, device: Device) -> Array:
        frame = self.size
        self.work, self.flops, self.nbytes = frame.pixels / 1e6, 250 * frame.pixels, 48 * frame.pixels
        self.arguments = f"{frame}, 8 bits a channel, 5x5 blur"
        photo = np.pad(colours.to_bytes(photograph(frame)), [(0, 0), (0, 0), (0, 1)])
        with unavailable_if_refused():
            self._photo = device.image(photo, normalized=True)
            self._straight = device.image(np.zeros(photo.shape, np.float32))
        code = source("lens.cl", WIDTH=frame.width, HEIGHT=frame.height, BARREL=BARREL, AMOUNT=AMOUNT)
        self._program = device.build(code)
        self._sample = frame.sample(_SAMPLE)
        self._expected = corrected(photo, *self._sample)
        return device.empty((frame.height, frame.width, 3), np.float32)

    def launch(self, limits: Limits) -> None:
        across, down = (-(-side // group) for side, group in zip(self.size, _GROUP, strict=True))
        passes = {"undistort": (self._photo, self._straight), "sharpen": (self._straight, self.output)}
        for name, images in passes.items():
            for band in bands(down, limits, _PIXELS_FOR_A_UNIT / (across * _GROUP.pixels)):
                items = across * _GROUP.width, len(band) * _GROUP.height
                self._program[name](*images, band.start * _GROUP.height, global_size=items, local_size=_GROUP)

    def agrees(self, answer: Floats) -> bool:
        return not share_astray(answer[self._sample], self._expected, 0, _TOLERANCE)

    def draw(self, answer: Floats) -> NDArray[np.uint8]:
        return colours.to_bytes(answer)


def corrected(photo: NDArray[np.uint8], rows: Floats, columns: Floats) -> Floats:
    """The reference: those pixels in double precision."""
    (height, width, _), reach, binomial = photo.shape, np.arange(-2, 3), np.array([1, 4, 6, 4, 1]) / 16
    y = np.clip(rows[:, None] + reach, 0, height - 1)[:, :, None, None] - height / 2
    x = np.clip(columns[:, None] + reach, 0, width - 1)[:, None, :, None] - width / 2
    straight = np.zeros((len(rows), 5, 5, 3))
    for down, right in itertools.product((y + 0.25, y + 0.75), (x + 0.25, x + 0.75)):
        scale = 1 - np.array(BARREL) * 4 * (down**2 + right**2) / (height**2 + width**2)
        straight += _interpolated(photo, height / 2 + scale * down, width / 2 + scale * right) / 4
    own = straight[:, 2, 2]
    sharp: Floats = own + AMOUNT * (own - np.einsum("pyxc,y,x->pc", straight, binomial, binomial))
    return sharp


def _interpolated(photo: NDArray[np.uint8], y: Floats, x: Floats) -> Floats:
    """Each colour at its own place, which the last axis gives. A pixel's centre is at half a unit."""
    total = np.zeros(y.shape)
    for row, column in itertools.product(*((np.floor(at - 0.5), np.floor(at + 0.5)) for at in (y, x))):
        weight = (1 - abs(y - 0.5 - row)) * (1 - abs(x - 0.5 - column))
        inside = (np.clip(at, 0, side - 1).astype(int) for at, side in zip((row, column), photo.shape, strict=False))
        total += weight * photo[*inside, np.arange(3)] / 255
    return total
