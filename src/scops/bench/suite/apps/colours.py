"""From floats to the bytes of a picture."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from scops.bench.suite.apps.application import Floats


def to_bytes(rgb: Floats) -> NDArray[np.uint8]:
    """Turns values from 0 to 1 into bytes. NaN becomes black."""
    scaled: Floats = np.fmin(np.fmax(rgb, 0), 1) * 255 + 0.5
    return scaled.astype(np.uint8)


def develop(light: Floats) -> NDArray[np.uint8]:
    """Linear light as a photograph shows it: highlights roll off, and the gamma is 2."""
    return to_bytes(np.sqrt(np.tanh(np.fmax(light, 0))))


def ramp(values: Floats, stops: Sequence[str]) -> Floats:
    """The colours for values from 0 to 1, along evenly spaced stops such as "ff8000"."""
    colours = np.array([list(bytes.fromhex(stop)) for stop in stops]) / 255
    places = np.linspace(0, 1, len(stops))
    return np.stack([np.interp(values, places, channel) for channel in colours.T], axis=-1)
