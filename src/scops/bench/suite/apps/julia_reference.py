"""The Julia scene, and its pixels in double precision: with whole quaternions, and normals by central differences."""

import numpy as np

from scops.bench.suite.apps.application import Floats, Frame
from scops.bench.suite.apps.camera import Camera, dot, mix, unit

CAMERA = Camera(eye=(1.0, 2.0, 5.0), target=(0.0, -0.12, 0.0), view=0.5)
MU, ITERATIONS, ESCAPE, EPSILON, BOUND = (-0.2, 0.4, -0.4, -0.4), 9, 10.0, 0.00225, 2.0
LAMP, FLOOR, AMBIENT, GLEAM, FOG = (7.0, 11.0, 9.0), -1.25, 0.09, 0.65, 0.035
CORE, RIM = (0.75, 0.04, 0.02), (1.3, 0.95, 0.25)
DARK_TILE, PALE_TILE, HAZE = (0.05, 0.13, 0.2), (0.16, 0.3, 0.38), (0.004, 0.012, 0.03)
_FAR, _NUDGE = 1e9, 1e-7

Quaternions = tuple[Floats, Floats]  # a + b j, for complex a and b


def pixels(frame: Frame, rows: Floats, columns: Floats) -> Floats:
    x, y = np.add.outer(columns, [0.25, 0.75, 0.25, 0.75]), np.add.outer(rows, [0.25, 0.25, 0.75, 0.75])
    means: Floats = _light(*CAMERA.rays(frame, x.ravel(), y.ravel())).reshape(-1, 4, 3).mean(axis=1)
    return means


def _light(eye: Floats, direction: Floats) -> Floats:
    to_set = _march(eye, direction)
    to_floor = (FLOOR - eye[:, 1]) / np.minimum(direction[:, 1], -1 / _FAR)
    point, on_set = eye + np.minimum(to_set, to_floor)[:, None] * direction, to_set < np.minimum(to_floor, _FAR)
    normal = np.tile([0.0, 1.0, 0.0], (len(eye), 1))
    colour = np.where(np.floor(point[:, ::2]).sum(axis=1, keepdims=True) % 2, DARK_TILE, PALE_TILE)
    normal[on_set], colour[on_set] = _surface(point[on_set])

    to_lamp = unit(np.subtract(LAMP, point))
    is_lit = _march(point + 4 * EPSILON * normal, to_lamp)[:, None] == _FAR
    gleam = GLEAM * np.maximum(dot(normal, unit(to_lamp - direction)), 0) ** 32
    light = colour * AMBIENT * (1.5 + normal[:, 1:2]) + is_lit * np.maximum(dot(normal, to_lamp), 0) * (colour + gleam)
    return mix(HAZE, light, np.exp2(-FOG * dot(point, point)))


def _march(origin: Floats, direction: Floats) -> Floats:
    middle = -dot(origin, direction)[:, 0]
    half_chord = np.sqrt(np.maximum(BOUND**2 - dot(origin, origin)[:, 0] + middle**2, 0))
    t, leave, found = np.maximum(middle - half_chord, 0), middle + half_chord, np.full(len(origin), _FAR)
    live = np.flatnonzero(t < leave)
    while live.size:
        sizes, slopes, last = _orbits(origin[live] + t[live, None] * direction[live])
        size, slope = (np.sqrt(np.choose(last, each)) for each in (sizes, slopes))
        gap = 0.5 * size * np.log(size) / slope
        hit = live[gap <= EPSILON]
        found[hit] = t[hit]
        t[live] += gap
        live = live[(gap > EPSILON) & (t[live] < leave[live])]
    return found


def _surface(point: Floats) -> tuple[Floats, Floats]:
    """The normals and colours at those points."""
    sizes, _, last = _orbits(point)
    ahead, behind = ([np.choose(last, _orbits(point + d)[0]) for d in n * np.eye(3)] for n in (_NUDGE, -_NUDGE))
    return unit(np.subtract(ahead, behind).T), mix(CORE, RIM, np.minimum(sizes.min(axis=0), 1)[:, None])


def _orbits(point: Floats) -> tuple[Floats, Floats, Floats]:
    """|q|^2 and |q'|^2 after each iteration, and the iteration that counts. An orbit goes on after it has escaped."""
    q, slope = (point[:, 0] + 1j * point[:, 1], point[:, 2] + 0j), (np.ones(1), np.zeros(1))
    sizes, slopes = np.empty((2, ITERATIONS, len(point)))
    with np.errstate(over="ignore", invalid="ignore"):
        for i in range(ITERATIONS):
            slope, square = _product((2 * q[0], 2 * q[1]), slope), _product(q, q)
            q = square[0] + complex(*MU[:2]), square[1] + complex(*MU[2:])
            sizes[i], slopes[i] = (abs(a) ** 2 + abs(b) ** 2 for a, b in (q, slope))
    sizes[np.isnan(sizes)] = np.inf
    return sizes, slopes, np.minimum((sizes <= ESCAPE).sum(axis=0), ITERATIONS - 1)


def _product(p: Quaternions, q: Quaternions) -> Quaternions:
    return p[0] * q[0] - p[1] * q[1].conj(), p[0] * q[1] + p[1] * q[0].conj()
