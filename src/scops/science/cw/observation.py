"""The data as both methods take them, ready for one point of the sky."""

from dataclasses import dataclass

import numpy as np

from scops.science.barycentre import Floats
from scops.science.cw.geometry import Geometry
from scops.science.cw.whitening import Whitened

_LEAST_RESPONSE = 1e-9  # to a segment's weaker polarisation


@dataclass(frozen=True)
class CwObservation:
    duration: float  # of an SFT
    segments: list[range]
    geometry: Geometry
    data: Whitened

    def responses(self) -> Floats:
        """[SFT][2]: the weighted antenna patterns, mixed in each segment so that they are orthogonal, of norm root 2.

        With these for a and b, 2F is just |Fa|^2 + |Fb|^2. SFTs in no segment get zeros.
        """
        weighted = self.geometry.patterns * np.sqrt(self.data.weights / self.data.weights.mean())[:, None]
        responses: Floats = np.zeros_like(weighted)
        for segment in self.segments:
            responses[segment] = np.sqrt(2) * np.linalg.qr(weighted[segment]).Q
        return responses


def sees_both_polarisations(geometry: Geometry, segment: range) -> bool:
    """A lone SFT does not, and then there is no F-statistic."""
    return bool(np.linalg.matrix_rank(geometry.patterns[segment], _LEAST_RESPONSE) == 2)
