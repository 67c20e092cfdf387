"""What the chains of peaks.cl come to, worked out with NumPy."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

# It turns by 1 / (5 + 1 / the golden ratio) of a circle, an angle whose multiples stay as far from whole turns as any.
SHEAR = float(np.float32(2 * math.sin(math.pi / (5 + 2 / (1 + math.sqrt(5))))))


def rotated(points: NDArray[Any], steps: int) -> NDArray[np.float64]:
    """The points after the rotations. Like the functions below, it takes x and y along the first axis."""
    step = np.array([[1, SHEAR], [-SHEAR, 1 - SHEAR**2]])
    return np.tensordot(np.linalg.matrix_power(step, steps), points, 1)


def rotation_tolerance(steps: int, dtype: type[Any]) -> float:
    """The tolerance of a sum of 16 coordinates. Rounding errors add like a random walk, but NumPy's power's add up."""
    return float(32 * math.sqrt(steps) * np.finfo(dtype).eps + 32 * steps * np.finfo(float).eps)


def squared(points: NDArray[np.uint32], steps: int) -> NDArray[np.uint32]:
    x, y = points.copy()
    for _ in range(steps):
        x += y * y
        y += x * x
    return np.stack([x, y])


def stirred(points: NDArray[np.uint32], steps: int) -> NDArray[np.uint32]:
    x, y = points.copy()
    for _ in range(steps):
        x += y
        y ^= x
    return np.stack([x, y])
