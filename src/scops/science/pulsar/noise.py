"""How high noise alone can reach in a search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scops.science.pulsar.grid import FOLLOW_UP_REACH, Ranges
from scops.science.pulsar.programs import HARMONICS

H_TAIL = 0.4  # on noise, one spin exceeds H with a chance of exp(-0.4 H)
_FALSE_ALARMS = 0.01
_LEAST_H = 52.0  # the follow-up of even a single frequency tries many spins
_REFINEMENT = HARMONICS**2  # the highest harmonic tells so many more spins apart than the first


@dataclass(frozen=True)
class NoiseLevels:
    """Noise passes each in fewer than one search in a hundred."""

    h: float
    s: float

    @classmethod
    def of(cls, boxes: Sequence[Ranges], span: float) -> "NoiseLevels":
        """It counts every spin in the boxes as if it had been folded, which errs on the high side."""
        spins, windows = 0.0, span / min(boxes[0].window, span)
        for box in boxes:
            frequencies, spin_downs = (box.f0[1] - box.f0[0]) * span, (box.f1[1] - box.f1[0]) * span**2
            spins += (frequencies + 2 * windows + 1) * (spin_downs + FOLLOW_UP_REACH * windows + 1)
        # S is a scaled sum of one power for each window, so it has the tail of a gamma distribution.
        rarity = math.log(4 * spins / windows**2 / _FALSE_ALARMS)
        s = math.sqrt(2 * rarity) + rarity / math.sqrt(windows)
        return cls(max(_LEAST_H, math.log(_REFINEMENT * spins / _FALSE_ALARMS) / H_TAIL), s)
