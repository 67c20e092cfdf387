"""The path tracer's scene, a golden knot among balls and rings, and its bounding volume hierarchy."""

from typing import NamedTuple

import numpy as np

from scops.bench.suite.apps.application import Floats
from scops.bench.suite.apps.camera import Camera, unit

CAMERA = Camera(eye=(1.2, 3.5, 8.6), target=(0.0, 0.95, 0.0), view=0.5)
BOUNCES, CLEARANCE, REFRACTION, ROUGHNESS = 6, 0.002, 1.5, 0.03
SUN, SUN_RADIUS, SUNLIGHT, GLOW = (-0.8, 0.6, 0.0), 0.07, (2.1, 1.7, 1.2), 1.2
HORIZON, ZENITH = (0.5, 0.52, 0.6), (0.07, 0.15, 0.4)
LACQUER, METAL, GLASS = range(3)
MATERIALS = np.array(
    [
        *[(0.42, 0.42, 0.42, LACQUER), (0.2, 0.21, 0.24, LACQUER), (0.98, 0.62, 0.18, METAL)],  # the floor, the knot
        *[(0.97, 0.99, 0.98, GLASS), (0.03, 0.42, 0.45, LACQUER), (0.9, 0.9, 0.92, METAL), (0.85, 0.3, 0.02, LACQUER)],
        *[(0.05, 0.14, 0.7, LACQUER), (0.95, 0.5, 0.38, METAL), (0.75, 0.03, 0.04, LACQUER), (0.7, 0.95, 0.8, GLASS)],
    ],
    np.float32,
)
_KNOT = 2
_BOX_MARGIN = 1e-5  # so that rounding loses no triangle


class Triangles(NamedTuple):
    corners: Floats  # (count, 3, 3)
    normals: Floats  # at those
    materials: Floats


def triangles() -> Triangles:
    """The 32,768 triangles, in single precision: the hierarchy needs a power of two."""
    turn = np.linspace(0, 2 * np.pi, 513)[:, None]
    reach = 1.0 + 0.42 * np.cos(5 * turn)
    parts = [_tube(np.c_[reach * np.sin(2 * turn), 1.58 - reach * np.cos(2 * turn), 0.5 * np.sin(5 * turn)], 0.2, 16)]
    for number in range(8):
        angle, turn = 2 * np.pi * (number + 0.62) / 8, np.linspace(0, 2 * np.pi, 65)[:, None]
        centre = np.array([3.0 * np.sin(angle), 0.55, 2.3 * np.cos(angle)])
        ring = np.c_[np.cos(turn) * np.cos(angle), np.sin(turn), np.cos(turn) * np.sin(angle)]
        parts.append(_tube(centre + 0.39 * ring, 0.16, 16) if number in (1, 3, 5) else _ball(centre, 0.55))
    corners, normals = (np.concatenate([_split(part[n]) for part in parts]).astype(np.float32) for n in range(2))
    counts = [2 * (len(points) - 1) * (points.shape[1] - 1) for points, _ in parts]
    return Triangles(corners, normals, np.repeat(_KNOT + np.arange(len(parts)), counts))


def hierarchy(corners: Floats) -> tuple[Floats, Floats]:
    """The order of the triangles, and the boxes as path_tracer.cl reads them. Each node is halved along its length."""
    centres, order = np.ascontiguousarray(corners.mean(axis=1).T), np.arange(len(corners))[None]
    while order.shape[1] > 2:
        places = centres.take(order, axis=1)
        along = places[np.ptp(places, axis=2).argmax(axis=0), np.arange(len(order))]
        order = np.take_along_axis(order, along.argsort(axis=1, kind="stable"), axis=1).reshape(2 * len(order), -1)
    leaves = corners[order].reshape(len(order), -1, 3)
    low, high = leaves.min(axis=1) - _BOX_MARGIN, leaves.max(axis=1) + _BOX_MARGIN
    boxes = np.zeros((len(order), 3, 4), np.float32)
    while (parents := len(low) // 2) > 0:
        boxes[parents : 2 * parents] = np.stack([low[::2], high[::2], low[1::2], high[1::2]], axis=-1)
        low, high = np.minimum(low[::2], low[1::2]), np.maximum(high[::2], high[1::2])
    return order.ravel(), boxes


def _tube(curve: Floats, radius: float, sides: int) -> tuple[Floats, Floats]:
    """A grid of points and of normals around a closed curve, whose last point repeats its first."""
    loop = curve[:-1]
    ahead, behind = np.roll(loop, -1, axis=0), np.roll(loop, 1, axis=0)
    across = unit(np.cross(ahead - behind, loop - loop.mean(axis=0)))
    outward = unit(np.cross(across, ahead - behind))
    turn = np.linspace(0, 2 * np.pi, sides + 1)[:, None]
    normals = across[:, None] * np.cos(turn) + outward[:, None] * np.sin(turn)
    normals = np.concatenate([normals, normals[:1]])
    return curve[:, None] + radius * normals, normals


def _ball(centre: Floats, radius: float) -> tuple[Floats, Floats]:
    """A sphere's grid. It stops just short of its poles, where triangles would have no area."""
    down, around = np.meshgrid(np.linspace(1e-3, np.pi - 1e-3, 33), np.linspace(0, 2 * np.pi, 33))
    normals = np.stack([np.sin(down) * np.cos(around), np.cos(down), np.sin(down) * np.sin(around)], axis=-1)
    return centre + radius * normals, normals


def _split(grid: Floats) -> Floats:
    """Two triangles for each square."""
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    return np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, 3)
