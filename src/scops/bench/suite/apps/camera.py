"""A pinhole camera, and the vector algebra of the references. Vectors lie along the last axis."""

from typing import NamedTuple

import numpy as np

from scops.bench.suite.apps.application import Constant, Floats, Frame

Point = tuple[float, float, float]


def dot(a: Floats, b: Floats) -> Floats:
    """The dot product. It keeps the last axis, so that the result can scale vectors."""
    product: Floats = (a * b).sum(axis=-1, keepdims=True)
    return product


def unit(a: Floats) -> Floats:
    scaled: Floats = a / np.sqrt(dot(a, a))
    return scaled


def mix(a: Floats | Point, b: Floats | Point, share: Floats) -> Floats:
    blend: Floats = np.multiply(a, 1 - share) + np.multiply(b, share)
    return blend


class Camera(NamedTuple):
    eye: Point
    target: Point
    view: float  # the height of the frame at a distance of 1

    def constants(self, frame: Frame) -> dict[str, Constant]:
        """The ray through (x, y), in pixels from the top left, runs from EYE along CORNER + x RIGHT + y DOWN."""
        corner, right, down = (tuple(each) for each in self._axes(frame))
        return {"EYE": self.eye, "CORNER": corner, "RIGHT": right, "DOWN": down}

    def rays(self, frame: Frame, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The origins and directions of the rays through those points."""
        corner, right, down = self._axes(frame)
        return np.tile(self.eye, (len(x), 1)), unit(corner + np.outer(x, right) + np.outer(y, down))

    def _axes(self, frame: Frame) -> tuple[Floats, Floats, Floats]:
        forward = unit(np.subtract(self.target, self.eye))
        right = unit(np.cross(forward, (0, 1, 0))) * self.view / frame.height
        down = np.cross(forward, right)
        return forward - (frame.width * right + frame.height * down) / 2, right, down
