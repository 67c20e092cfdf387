"""Non-local-means denoising of a photograph that is made up here."""

import itertools

import numpy as np
from numpy.typing import NDArray

from scops.bench.suite.apps import colours
from scops.bench.suite.apps.application import Application, Floats, Frame, bands, share_astray, source
from scops.bench.suite.builtin import Unavailable
from scops.runtime.device import Device
from scops.runtime.limits import Limits
from scops.runtime.memory.array import Array

SEARCH, RIM, NOISE = 5, 2, 0.09
FORGIVEN = 6.0  # for the difference that noise alone makes between two patches
SHARPNESS = FORGIVEN / (2 * NOISE**2 * 3 * (2 * RIM + 1) ** 2)
_GROUP, _TILE, _LOCAL_BYTES = (32, 4), Frame(28, 32), 31376  # as in denoise.cl
_PIXELS_FOR_A_UNIT = 65536
_SAMPLE, _TOLERANCE = 500, 1e-4
_LARGEST_PICTURE = Frame(768, 432)
_SKY = "1b2a5c", "6a4585", "e06c6c", "ffb866", "ffe2a0"
_RIDGES = "b8667a", "804a73", "4d3763", "29254a", "10132b"


class Denoise(Application[Frame]):
    """FP32 arithmetic, local memory and barriers together: non-local-means denoising of a photograph."""

    name, unit = "denoise", "Mpixels/s"
    sizes = Frame(168, 96), Frame(640, 360), Frame(2560, 1440)

    def prepare(self, device: Device) -> Array:
        frame, limits, side = self.size, device.limits, 2 * SEARCH + 1
        if limits.local_memory < _LOCAL_BYTES:
            raise Unavailable(f"it needs {_LOCAL_BYTES:,} bytes of local memory, and there are {limits.local_memory:,}")
        self.work, self.flops, self.nbytes = frame.pixels / 1e6, 25 * side**2 * frame.pixels, 24 * frame.pixels
        self.arguments = f"{frame}, {side}x{side} offsets, {2 * RIM + 1}x{2 * RIM + 1} patches"
        constants = {"SEARCH": SEARCH, "SHARPNESS": SHARPNESS, "FORGIVEN": FORGIVEN, "IS_CPU": int(limits.is_cpu)}
        self._kernel = device.build(source("denoise.cl", WIDTH=frame.width, HEIGHT=frame.height, **constants))[
            "denoise"
        ]
        self._noisy = photograph(frame)
        self._sample = frame.sample(_SAMPLE)
        self._expected = denoised(self._noisy, *self._sample)
        self._on_device = device.array(self._noisy)
        return device.empty(self._noisy.shape, np.float32)

    def launch(self, limits: Limits) -> None:
        across, down = (-(-side // tile) for side, tile in zip(self.size, _TILE, strict=True))
        for band in bands(down, limits, _PIXELS_FOR_A_UNIT / (across * _TILE.pixels)):
            items = across * _GROUP[0], len(band) * _GROUP[1]
            self._kernel(self._on_device, self.output, band.start * _TILE.height, global_size=items)

    def agrees(self, answer: Floats) -> bool:
        return not share_astray(answer[self._sample], self._expected, 0, _TOLERANCE)

    def draw(self, answer: Floats) -> NDArray[np.uint8]:
        """The noisy picture beside the denoised one. It picks pixels, as their means would hide the noise."""
        pairs = zip(self.size, _LARGEST_PICTURE, strict=True)
        x, y = (np.unique(np.arange(most) * side // most) for side, most in pairs)
        cut = len(x) * 2 // 5
        picture = colours.to_bytes(np.hstack([self._noisy[np.ix_(y, x[:cut])], answer[np.ix_(y, x[cut:])]]))
        picture[:, cut : cut + 2] = 255
        return picture


def denoised(image: Floats, rows: Floats, columns: Floats) -> Floats:
    """The reference: those pixels in double precision, with each pair of patches compared whole."""
    reach, side = np.arange(-SEARCH - RIM, SEARCH + RIM + 1), 2 * RIM + 1
    y, x = (np.clip(at[:, None] + reach, 0, n - 1) for at, n in zip((rows, columns), image.shape, strict=False))
    around = image[y[:, :, None], x[:, None, :]].astype(np.float64)
    own = around[:, SEARCH : SEARCH + side, SEARCH : SEARCH + side]
    sums, weights = np.zeros((len(rows), 3)), np.zeros((len(rows), 1))
    for top, left in itertools.product(range(2 * SEARCH + 1), repeat=2):
        patch = around[:, top : top + side, left : left + side]
        weight = np.exp2(np.minimum(FORGIVEN - SHARPNESS * ((patch - own) ** 2).sum(axis=(1, 2, 3)), 0))[:, None]
        sums += weight * patch[:, RIM, RIM]
        weights += weight
    return sums / weights


def photograph(frame: Frame) -> Floats:
    """Mountains at sunset, with noise."""
    rng = np.random.default_rng(0)
    x, y = np.arange(frame.width) / frame.height, np.arange(frame.height) / frame.height
    layer = (np.add.outer((y - 0.42) ** 2, (x - 1.15) ** 2) < 0.11**2).astype(np.uint8)
    palettes = [colours.ramp(y / 0.62, _SKY), colours.ramp((y - 0.3) / 0.25, ["fff8d8", "ffd98a"])]
    for number, shade in enumerate(_RIDGES):
        level = 0.52 + 0.095 * number
        knots = (np.arange(0, 4, 0.3 / 2**octave) for octave in range(7))
        crest = level + sum(np.interp(x, at, rng.uniform(-1, 1, len(at))) * at[1] ** 0.9 / 4.5 for at in knots)
        layer[y[:, None] > crest] = len(palettes)
        palettes.append(colours.ramp((y - level + 0.05) / 0.7, [shade, "f0a890"]))  # mist lies in the valleys
    table = np.stack(palettes, axis=1).astype(np.float32).reshape(-1, 3)
    image = rng.standard_normal((frame.height, frame.width, 3), np.float32)
    image *= np.float32(NOISE)
    image += table.take(layer + len(palettes) * np.arange(frame.height)[:, None], axis=0)
    return image
