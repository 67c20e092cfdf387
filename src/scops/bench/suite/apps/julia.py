"""A ray-marcher for a quaternion Julia set, with and without the frame's way back to the host."""

import numpy as np
from numpy.typing import NDArray

from scops.bench.suite.apps import colours, julia_reference
from scops.bench.suite.apps.application import Application, Floats, Frame, bands, constants_of, share_astray, source
from scops.runtime.device import Device
from scops.runtime.limits import Limits
from scops.runtime.memory.array import Array

_TILE, _RAYS = 8, 4  # as in julia.cl
_PIXELS_FOR_A_UNIT = 16384
_SAMPLE = 1000  # pixels
_TOLERANCE, _MOST_ASTRAY = (0.003, 0.0002), 0.03  # rounding sends a ray to the other side of a ridge now and then


class Julia(Application[Frame]):
    """FP32 arithmetic in loops whose length differs from ray to ray: ray-marching a quaternion Julia set."""

    name, unit = "julia", "Msamples/s"
    sizes = Frame(160, 90), Frame(480, 270), Frame(1920, 1080)

    def prepare(self, device: Device) -> Array:
        frame = self.size
        self.work = _RAYS * frame.pixels / 1e6
        self.arguments = f"{frame}, {_RAYS} samples a pixel, {julia_reference.ITERATIONS} iterations"
        constants = constants_of(julia_reference) | julia_reference.CAMERA.constants(frame)
        self._kernel = device.build(source("julia.cl", WIDTH=frame.width, HEIGHT=frame.height, **constants))["julia"]
        self._sample = frame.sample(_SAMPLE)
        self._expected = julia_reference.pixels(frame, *self._sample)
        return device.empty((frame.height, frame.width, 3), np.float32)

    def launch(self, limits: Limits) -> None:
        across, down = (-(-side // _TILE) for side in self.size)
        for band in bands(down, limits, _PIXELS_FOR_A_UNIT / (across * _TILE**2)):
            self._kernel(self.output, band.start * _TILE, global_size=(across * _TILE, len(band) * _TILE))

    def agrees(self, answer: Floats) -> bool:
        return share_astray(answer[self._sample], self._expected, *_TOLERANCE) <= _MOST_ASTRAY

    def draw(self, answer: Floats) -> NDArray[np.uint8]:
        return colours.develop(answer)


class JuliaReadback(Julia):
    """The bus and the host, on a fast card: julia with a blocking copy of each frame to pageable memory."""

    name = "julia-readback"

    def prepare(self, device: Device) -> Array:
        output = super().prepare(device)
        self._frame = np.full(output.shape, np.nan, np.float32)
        self.is_host_bound = not (device.limits.is_cpu or device.limits.shares_memory)
        if not self.is_host_bound:
            self.tests = "FP32 arithmetic: julia with a blocking copy of each frame, which here crosses no bus."
        return output

    def step(self) -> None:
        super().step()
        self.output.get(out=self._frame)

    def take_output(self) -> Floats:
        taken = self._frame.copy()
        self._frame.fill(np.nan)
        self.output.fill(np.nan)
        return taken
