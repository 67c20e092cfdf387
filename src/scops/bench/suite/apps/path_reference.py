"""Follows the path tracer's first pass in double precision, with its random numbers and without its hierarchy."""

import numpy as np

from scops.bench.suite.apps import scene
from scops.bench.suite.apps.application import Floats, Frame
from scops.bench.suite.apps.camera import dot, mix, unit

_RAYS, _TRIANGLES = 16, 1024  # in one matrix product. For more, BLAS starts threads, which crawl on a busy machine.


class Everything:
    """Meets a ray with every triangle."""

    def __init__(self, corners: Floats) -> None:
        self._corners = corners.astype(np.float64)
        centres = self._corners.mean(axis=1)
        spokes = self._corners - centres[:, None]
        spheres = np.c_[_terms(centres), dot(centres, centres) - 1.01 * dot(spokes, spokes).max(axis=1)]
        self._spheres = spheres.reshape(-1, _TRIANGLES, spheres.shape[1]).swapaxes(1, 2).copy()

    def nearest(self, origin: Floats, direction: Floats) -> tuple[Floats, Floats]:
        """For each ray the triangle or -1, and (t, u, v), where t is infinite for a miss."""
        rays, triangles = self._near_pairs(origin, direction)
        a, b, c = self._corners[triangles].swapaxes(0, 1)
        equations = np.stack([-direction[rays], b - a, c - a], axis=-1)
        t, u, v = np.linalg.solve(equations, (origin[rays] - a)[..., None])[..., 0].T
        hits = np.flatnonzero((t > 0) & (u >= 0) & (v >= 0) & (u + v <= 1))
        hits = hits[t[hits].argsort()]
        hits = hits[np.unique(rays[hits], return_index=True)[1]]
        found, where = np.full(len(origin), -1), np.tile([np.inf, 0, 0], (len(origin), 1))
        found[rays[hits]], where[rays[hits]] = triangles[hits], np.c_[t, u, v][hits]
        return found, where

    def _near_pairs(self, origin: Floats, direction: Floats) -> tuple[Floats, Floats]:
        """The lines that pierce a triangle's sphere. The test is a quadratic in its centre, so one matrix product."""
        foot = origin - dot(origin, direction) * direction
        lines = np.c_[-_terms(direction)[:, :9], -2 * foot, np.ones(len(foot))]
        pairs = [np.zeros(0, np.int64)]
        for first in range(0, len(lines), _RAYS):
            some = slice(first, first + _RAYS)
            is_near = lines[some] @ self._spheres < -dot(foot[some], foot[some])
            pairs.append(np.flatnonzero(is_near.swapaxes(0, 1)) + first * len(self._corners))
        return np.divmod(np.concatenate(pairs), len(self._corners))


def pixels(triangles: scene.Triangles, frame: Frame, rows: Floats, columns: Floats) -> Floats:
    everything, path = Everything(triangles.corners), _scramble(_scramble(rows * frame.width + columns))
    origin, direction = scene.CAMERA.rays(frame, columns + _uniform(path, 0)[:, 0], rows + _uniform(path, 1)[:, 0])
    light = np.zeros((len(rows), 3))
    live: Floats = np.arange(len(rows))
    passed: Floats = np.ones_like(light)  # the share of light from the ray's end that reaches the camera
    for bounce in range(scene.BOUNCES):
        t, normal, material = _surfaces(everything, triangles, origin, direction)
        escapes = np.isinf(t[:, 0])
        light[live[escapes]] += (passed * _sky(direction))[escapes]
        state = live, passed, origin, direction, t, normal, material
        live, passed, origin, direction, t, normal, material = (each[~escapes] for each in state)

        chance, height, turn = (_uniform(path[live], 2 + 3 * bounce + n) for n in range(3))
        polar, around = np.arccos(1 - 2 * height), 2 * np.pi * turn
        scatter = np.c_[np.sin(polar) * np.cos(around), np.cos(polar), np.sin(polar) * np.sin(around)]
        enters = dot(direction, normal) < 0
        normal = np.where(enters, normal, -normal)
        sideways = direction - dot(direction, normal) * normal
        bent = sideways * np.where(enters, 1 / scene.REFRACTION, scene.REFRACTION)  # Snell's law
        depth = np.sqrt(np.maximum(1 - dot(bent, bent), 0))
        is_mirrored = chance < 0.04 + 0.96 * (1 - np.where(enters, -dot(direction, normal), depth)) ** 5
        kind = np.where(is_mirrored, scene.METAL, material[:, 3:])
        passed = np.where(is_mirrored, passed, passed * material[:, :3])
        origin = origin + t * direction + np.where(kind == scene.GLASS, -1, 1) * scene.CLEARANCE * normal
        mirrored = 2 * sideways - direction + scene.ROUGHNESS * scatter
        choices = [kind == scene.METAL, kind == scene.GLASS]
        direction = unit(np.select(choices, [mirrored, bent - depth * normal], normal + scatter))

        to_sun = unit(scene.SUN + scene.SUN_RADIUS * scatter)
        lit = np.flatnonzero((kind == scene.LACQUER) & (dot(normal, to_sun) > 0))
        lit = lit[everything.nearest(origin[lit], to_sun[lit])[0] < 0]
        light[live[lit]] += (passed * dot(normal, to_sun) * scene.SUNLIGHT)[lit]
    return light


def _surfaces(
    everything: Everything, triangles: scene.Triangles, origin: Floats, direction: Floats
) -> tuple[Floats, Floats, Floats]:
    """For each ray the distance, the normal and the material of what it meets, the floor included."""
    found, where = everything.nearest(origin, direction)
    t, u, v = where.T[..., None]
    to_floor = -origin[:, 1:2] / np.minimum(direction[:, 1:2], -1e-3)
    on_floor = (direction[:, 1:2] < -1e-3) & (to_floor < t)
    tile = np.floor((origin + to_floor * direction)[:, ::2]).sum(axis=1).astype(int) % 2
    a, b, c = triangles.normals[found].swapaxes(0, 1)
    normal = np.where(on_floor, (0, 1, 0), unit(a + u * (b - a) + v * (c - a)))
    material = scene.MATERIALS[np.where(on_floor[:, 0], tile, triangles.materials[found])]
    return np.where(on_floor, to_floor, t), normal, material


def _sky(direction: Floats) -> Floats:
    glow = scene.GLOW * np.maximum(dot(direction, np.array(scene.SUN)), 0) ** 32
    light: Floats = mix(scene.HORIZON, scene.ZENITH, abs(direction[:, 1:2])) + glow * scene.SUNLIGHT
    return light


def _terms(points: Floats) -> Floats:
    """The nine products of two coordinates, then the coordinates."""
    terms: Floats = np.c_[(points[:, :, None] * points[:, None]).reshape(-1, 9), points]
    return terms


def _scramble(numbers: Floats) -> Floats:
    x: Floats = numbers.astype(np.uint32)
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        x = (x ^ (x >> np.uint32(shift))) * np.uint32(factor)
    return x


def _uniform(path: Floats, purpose: int) -> Floats:
    numbers: Floats = (_scramble(path + np.uint32(purpose * 0x9E3779B9 % 2**32)) >> np.uint32(8)) / 2.0**24
    return numbers[:, None]
