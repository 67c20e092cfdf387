"""A path tracer over triangles in a bounding volume hierarchy."""

import time

import numpy as np
from numpy.typing import NDArray

from scops.bench.suite.apps import colours, path_reference, scene
from scops.bench.suite.apps.application import Application, Floats, Frame, bands, constants_of, share_astray, source
from scops.runtime.device import Device
from scops.runtime.limits import Limits
from scops.runtime.memory.array import Array

_TILE = 8  # as in path_tracer.cl
_PIXELS_FOR_A_UNIT = 16384
_SAMPLE = 600  # pixels
_TOLERANCE, _MOST_ASTRAY = (0.003, 0.0002), 0.03  # curved mirrors magnify rounding, until a path takes another way
_MOST_PASSES, _PICTURE_SECONDS = 256, 0.25


class PathTracer(Application[Frame]):
    """Scattered reads from the caches, and divergent branches: path tracing through a hierarchy of triangles."""

    name, unit = "path-tracer", "Msamples/s"
    sizes = Frame(192, 108), Frame(512, 288), Frame(1920, 1080)

    def prepare(self, device: Device) -> Array:
        frame, triangles, self._device = self.size, scene.triangles(), device
        order, boxes = scene.hierarchy(triangles.corners)
        self.work = frame.pixels / 1e6
        self.arguments = f"{frame}, {len(order):,} triangles, up to {scene.BOUNCES} bounces"
        constants = constants_of(scene) | scene.CAMERA.constants(frame)
        code = source("path_tracer.cl", WIDTH=frame.width, HEIGHT=frame.height, LEAVES=len(boxes), **constants)
        self._kernel = device.build(code)["path_tracer"]
        shapes, normals = np.zeros((2, len(order), 3, 4), np.float32)
        shapes[..., :3], normals[..., :3] = triangles.corners[order], triangles.normals[order]
        shapes[:, 1:] -= shapes[:, :1]
        normals[:, 0, 3] = triangles.materials[order]
        self._scene = [device.array(each) for each in (boxes, shapes, normals, scene.MATERIALS)]
        self._sample = frame.sample(_SAMPLE)
        self._expected = path_reference.pixels(triangles, frame, *self._sample)
        return device.empty((frame.height, frame.width, 3), np.float32)

    def launch(self, limits: Limits, number: int = 0) -> None:
        """Queues the pass with that number."""
        across, down = (-(-side // _TILE) for side in self.size)
        for band in bands(down, limits, _PIXELS_FOR_A_UNIT / (across * _TILE**2)):
            items = across * _TILE, len(band) * _TILE
            self._kernel(*self._scene, self.output, band.start * _TILE, number, global_size=items)

    def agrees(self, answer: Floats) -> bool:
        return share_astray(answer[self._sample], self._expected, *_TOLERANCE) <= _MOST_ASTRAY

    def draw(self, answer: Floats) -> NDArray[np.uint8]:
        """One path for a pixel is grainy, so the picture gets as many more as a moment allows."""
        limits, deadline = self._device.limits, time.monotonic() + _PICTURE_SECONDS
        self.output.set(answer)
        for number in range(1, _MOST_PASSES):
            self.launch(limits, number)
            self._device.wait()
            if time.monotonic() > deadline:
                break
        return colours.develop(self.take_output())
