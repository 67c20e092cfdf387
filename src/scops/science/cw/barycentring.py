"""The tables from which the device barycentres the SFTs for each view, so that the host only names the view."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scops.runtime.device import Device
from scops.runtime.program import Kernel
from scops.science.barycentre import AU, Floats, direction
from scops.science.cw.geometry import DetectorMotion
from scops.science.cw.grid import GridAxis
from scops.science.cw.observation import CwObservation
from scops.science.cw.programs import FRACTION_BITS, GROUP, fixed_phase

# The structures of barycentre.cl.
_DETECTOR = np.dtype(
    [("time", "u8"), ("position", "u8", 3), ("velocity", "u8", 3), ("sun", "f4", 4), ("response", "f4", 6)]
)
_POINT = np.dtype([("towards", "u8", 3), ("west", "f4", 3), ("north", "f4", 3)])


class Barycentring:
    """A view is one of the `f2` at one of the `directions`. The `observation` is that of any view."""

    def __init__(
        self, device: Device, observation: CwObservation, motion: DetectorMotion, directions: Floats, f2: GridAxis
    ) -> None:
        self._duration, self._segments = observation.duration, len(observation.segments)
        farthest = float(np.abs(motion.since_epoch).max()) + observation.duration + 2 * AU
        self.unit = 2.0 ** math.ceil(math.log2(8 * farthest))  # of time, in seconds
        self.f2 = f2.first + f2.step * np.arange(f2.count)
        self.spread = min(2.0, float(np.linalg.norm(np.ptp(directions, axis=0))))  # at most, between two directions
        self._tables = (
            device.array(_detectors(observation, motion, self.unit)),
            device.array(np.array([(each.start, each.stop) for each in observation.segments], np.uint32)),
            2.0**64 / self.unit,
            device.array(_points(directions)),
        )

    def spins(self, f0: float, f1: float = 0, f2: ArrayLike = 0, first_bin: float = 0) -> NDArray[np.uint64]:
        """The words of a Spin, in a row for each f2 of the search. Its places count from `first_bin`."""
        values = np.column_stack(np.broadcast_arrays(f0, f1, f2, self.f2)[:3]) * self.unit ** np.arange(3)
        phases = values * self.unit / [1, 2, 6]
        places = np.ldexp(4 * values * self._duration / [1, 1, 2], FRACTION_BITS - 64)
        offsets = np.full(len(values), fixed_phase(math.ldexp(-first_bin, FRACTION_BITS - 64)))
        return np.column_stack([factor(np.hstack([phases, places])).reshape(len(values), -1), offsets])

    def aim(self, kernel: Kernel, view: int, *arguments: Any) -> None:
        """Queues a kernel whose parameters begin with VIEW_PARAMETERS."""
        kernel(
            *self._tables, *divmod(view, self.f2.size), *arguments, global_size=GROUP * self._segments, local_size=GROUP
        )


def factor(values: ArrayLike) -> NDArray[np.uint64]:
    """Factors along a last axis of two: the whole part mod 2^64, and the signed fraction."""
    fractions = fixed_phase(values)
    wholes = np.rint(np.asarray(values) - np.ldexp(fractions.view(np.int64), -64))
    magnitudes = np.fmod(np.abs(wholes), 2.0**64).astype(np.uint64)
    return np.stack([np.where(wholes < 0, -magnitudes, magnitudes), fractions], axis=-1)


def _detectors(observation: CwObservation, motion: DetectorMotion, unit: float) -> NDArray[Any]:
    detectors, weights = np.empty(len(motion.since_epoch), _DETECTOR), observation.data.weights.copy()
    detectors["time"] = fixed_phase(motion.since_epoch / unit) + fixed_phase(motion.earth.clock / unit)
    detectors["position"] = fixed_phase(4 * motion.positions / unit)
    detectors["velocity"] = fixed_phase(4 * motion.velocities)
    distances = np.linalg.norm(motion.earth.from_sun, axis=1, keepdims=True)
    detectors["sun"] = np.hstack([motion.earth.from_sun / distances, distances])
    for segment in observation.segments:  # so that floats hold them
        weights[segment] /= weights[segment].max() or 1
    turns = direction(motion.sidereal_times[:, None] + [0, np.pi / 2, 0], [0, 0, np.pi / 2])  # the Earth's axes
    responses = turns.transpose(0, 2, 1) @ motion.responses @ turns
    detectors["response"] = responses[:, *np.triu_indices(3)] * np.sqrt(np.minimum(weights, 1))[:, None]
    return detectors


def _points(directions: Floats) -> NDArray[Any]:
    points, west = np.empty(len(directions), _POINT), direction(np.arctan2(*directions.T[1::-1]) - np.pi / 2, 0)
    points["towards"], points["west"], points["north"] = fixed_phase(directions / 4), west, np.cross(west, directions)
    return points
