"""Directions on the sky, and the grid that covers a patch of it for a stated mismatch.

A signal's phase is linear in the three components of its direction n. So a template at n + d loses the share
d G d of the statistic, with one matrix G for the whole sky (the supersky metric of Wette and Prix 2013). In coordinates
where G is the identity, a patch is nearly flat. The grid is made of rows in that plane, lifted back onto the sphere.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scops.base.errors import InputError
from scops.science.barycentre import Floats, direction

MISMATCH, _LARGEST_MISMATCH = 0.3, 0.6  # the mean share of the statistic that the grids of sky and spin lose together
MOST_POINTS = 1 << 20
_LEAST_MISMATCH = 0.01  # that is left for the sky
_LEAST_EIGENVALUE = 1e-10  # as a share of the largest
_SAMPLES, _SAMPLES_A_CELL = 1024, 8  # within the patch, and along its outline
_DISTANCES_AT_ONCE = 1 << 21
_TIGHTENING = 0.9
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


def unit_vector(ra: ArrayLike, dec: ArrayLike) -> Floats:
    """The direction of a point, or of many, which are given in degrees."""
    return direction(np.radians(ra), np.radians(dec))


def east_and_north(longitude: float, latitude: float) -> Floats:
    """The two unit vectors along the sky at a point, which is given in degrees."""
    longitude, latitude = math.radians(longitude), math.radians(latitude)
    return direction([longitude + np.pi / 2, longitude], [0, latitude + np.pi / 2])


def coordinates(vector: Floats) -> tuple[float, float]:
    """The right ascension and the declination that it points to, in degrees."""
    x, y, z = vector.tolist()
    return math.degrees(math.atan2(y, x)) % 360, math.degrees(math.atan2(z, math.hypot(x, y)))


def check_mismatch(mismatch: float) -> None:
    if not 0 < mismatch <= _LARGEST_MISMATCH:
        raise InputError(f"--mismatch must be above 0 and up to {_LARGEST_MISMATCH}, not {mismatch:g}")


@dataclass(frozen=True)
class SkyGrid:
    directions: Floats  # [point][3]
    misses: Floats  # [sample][3]: from the nearest point to each of some directions all over the patch
    spacing: float = 0.0  # the mismatch between neighbours

    def __len__(self) -> int:
        return len(self.directions)

    @classmethod
    def point(cls, centre: Floats) -> "SkyGrid":
        return cls(centre[None], np.zeros((1, 3)))

    @classmethod
    def covering(cls, centre: Floats, radius: float, metric: Floats, mismatch: float, spin_loss: float) -> "SkyGrid":
        """`radius` is in radians. The grid of spins loses `spin_loss`, and the sky may lose the rest of `mismatch`."""
        if (allowed := mismatch - spin_loss) < _LEAST_MISMATCH:
            least = math.ceil(100 * (spin_loss + _LEAST_MISMATCH)) / 100
            raise InputError(f"the grid of spins alone loses {spin_loss:.2f}, so --mismatch must be {least:g} or more")
        values, vectors = np.linalg.eigh(metric)
        whitening = (vectors * np.sqrt(np.maximum(values, _LEAST_EIGENVALUE * values.max()))).T
        numbers = np.arange(_SAMPLES, dtype=np.float64)  # of a spiral, whose points have equal areas
        angles = 2 * np.arcsin(math.sin(radius / 2) * np.sqrt((numbers + 0.5) / _SAMPLES))
        samples = around(centre, angles, _GOLDEN_ANGLE * numbers)
        whitened = (samples - samples.mean(axis=0)) @ whitening.T
        axes = np.linalg.svd(whitened, full_matrices=False).Vh @ whitening  # the patch's longest first
        length, breadth, _ = np.ptp((samples - centre) @ axes.T, axis=0).tolist()
        directions, side, spacing = centre[None], math.sqrt(6 * allowed), 0.0  # a square cell loses side^2 / 6
        while True:  # a patch that is far from flat needs closer rows
            misses = samples - directions[_nearest((samples - centre) @ axes.T, (directions - centre) @ axes.T)]
            if np.square(misses @ axes.T).sum(axis=1).mean() <= allowed:
                return cls(directions, misses, spacing)
            _require_few(length / side * max(breadth / side, 1) / 2)  # before anything of that size is made
            directions, spacing, side = _rows(centre, radius, axes, length, side), side**2, _TIGHTENING * side


def around(centre: Floats, angles: Floats | float, bearings: Floats) -> Floats:
    """The directions at these angles from the centre, and these bearings from north, in radians."""
    along = np.stack([np.sin(bearings), np.cos(bearings)], axis=1) @ east_and_north(*coordinates(centre))
    return np.asarray(np.reshape(np.cos(angles), (-1, 1)) * centre + np.reshape(np.sin(angles), (-1, 1)) * along)


def _nearest(samples: Floats, points: Floats) -> NDArray[np.intp]:
    halves, columns = np.square(points).sum(axis=1) / 2, np.ascontiguousarray(points.T)
    parts = np.array_split(samples, 1 + len(samples) * len(points) // _DISTANCES_AT_ONCE)
    return np.concatenate([(halves - np.einsum("ki,ij->kj", part, columns)).argmin(axis=1) for part in parts])


def _rows(centre: Floats, radius: float, axes: Floats, length: float, side: float) -> Floats:
    """The grid of a patch of this length. `axes` gives a direction's x, y and z, and the view is along z."""
    *in_plane, view = np.linalg.inv(axes).T
    view = view / np.linalg.norm(view)
    along_x, along_y = (axis - (axis @ view) * view for axis in in_plane)
    turns = np.linspace(-1, 1, _SAMPLES + int(_SAMPLES_A_CELL * np.pi * length / side))
    rim, horizon = around(centre, radius, np.pi * turns), np.empty((0, 3))
    # The sphere has a near and a far half, which meet at the horizon. A patch that reaches it is covered in each.
    nearest = centre - (centre @ view) * view
    if (height := float(np.linalg.norm(nearest))) > math.cos(radius):
        first = nearest / height if height > 1e-9 else along_x / np.linalg.norm(along_x)
        arc = turns * (math.acos(math.cos(radius) / height) if math.cos(radius) > -height else np.pi)
        horizon = np.outer(np.cos(arc), first) + np.outer(np.sin(arc), np.cross(view, first))
    halves = []
    for sign in (1, -1):
        if (outline := np.vstack([rim[sign * (rim @ view) > 0], horizon])).size:
            x, y = _filled(outline @ axes[:2].T, side)
            middle = -x * (along_x @ along_y) / (along_y @ along_y)  # of the sphere's chord at each x
            room = 1 - np.square(np.outer(x, along_x) + np.outer(middle, along_y)).sum(axis=1)
            reach = np.sqrt(np.maximum(room, 0) / (along_y @ along_y))
            flat = np.outer(x, along_x) + np.outer(np.clip(y, middle - reach, middle + reach), along_y)
            halves.append(flat + np.outer(sign * np.sqrt(np.maximum(1 - np.square(flat).sum(axis=1), 0)), view))
    _require_few(sum(map(len, halves)))
    return np.vstack(halves)


def _filled(outline: Floats, side: float) -> tuple[Floats, Floats]:
    """The middles of the cells that fill an outline in the plane, row by row."""
    x, y = outline.T
    count = max(1, math.ceil(np.ptp(y) / side))
    height = max(float(np.ptp(y)) / count, 1e-9 * side)
    rows, lefts, rights = np.minimum((y - y.min()) // height, count - 1).astype(int), *np.full((2, count), np.nan)
    np.fmin.at(lefts, rows, x)
    np.fmax.at(rights, rows, x)
    width = math.sqrt(2 * side**2 - height**2)  # a low row may have wider cells
    cells = np.nan_to_num(np.maximum(np.ceil((rights - lefts) / width), 1)).astype(int)
    _require_few(cells.sum())
    row = np.repeat(np.arange(count), cells)
    share = (np.arange(row.size) - (np.cumsum(cells) - cells)[row] + 0.5) / cells[row]
    return lefts[row] + share * (rights - lefts)[row], y.min() + (row + 0.5) * height


def _require_few(points: float) -> None:
    if points > MOST_POINTS:
        raise InputError(
            f"this patch takes over {MOST_POINTS:,} points of the sky, which is the most for one search: "
            "give a smaller --radius or a larger --mismatch"
        )
