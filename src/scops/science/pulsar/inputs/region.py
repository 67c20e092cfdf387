"""Where on the sky the photons lie: whether a position fits them, and which cone around it suits them."""

import contextlib
import re

import numpy as np

from scops.base.errors import InputError
from scops.science.pulsar.inputs.fits_tables import Table
from scops.science.pulsar.inputs.par import Position
from scops.science.pulsar.photons import Floats
from scops.science.sky import coordinates, unit_vector

# All angles are in degrees.
WIDEST_CONE = 3.0  # that is chosen unasked. A file within it has been cut to its source already.
_CONES, _USUAL_CONE = np.array([0.25, 0.35, 0.5, 0.7, 1.0, 1.4, 2.0, WIDEST_CONE]), 1.0
_BACKGROUND = 5.0  # the outer radius of the ring that tells its level
_CLEAR_EXCESS = 5.0  # standard deviations
_NEAR = 0.25  # more than the error of a catalogue's position
_CIRCLE = re.compile(r"CIRCLE\(([^,]+),([^,]+),")


def distances(directions: Floats, source: Floats) -> Floats:
    """The angles between unit vectors."""
    return np.asarray(np.degrees(np.arccos(np.clip(directions @ source, -1, 1))))


def require_near(position: Position, directions: Floats, weights: Floats | None, table: Table) -> None:
    """Raises InputError for a position outside the photons, or away from the source that their weights belong to."""
    shares = np.ones(len(directions)) if weights is None else weights**2
    if not np.linalg.norm(total := shares @ directions) > 0:
        return
    centre, source = total / np.linalg.norm(total), unit_vector(position.ra, position.dec)
    spread, distance = distances(directions, centre), float(distances(source, centre))
    if weights is None:
        radius = float(spread.max()) + _NEAR
    else:
        order = np.argsort(spread)
        half = np.searchsorted(np.cumsum(shares[order]), shares.sum() / 2)
        radius = max(float(spread[order][half]), _NEAR)
    # A slip of hours for degrees can land inside a wide region, so it is looked for wherever it lands.
    from_hours, middles = unit_vector(15 * position.ra, position.dec), [centre, *_middle_of_cut(table)]
    is_in_hours = position.ra <= 24 and any(
        distances(from_hours, middle) < _NEAR and distances(source, middle) > 2 * _NEAR for middle in middles
    )
    if is_in_hours or distance > radius:
        ra, dec = coordinates(centre)
        which = "photons" if weights is None else "weighted photons"
        advice = "check the position and the file"
        if is_in_hours or (position.ra <= 24 and distances(from_hours, centre) <= radius):
            advice = f"a plain RA is in degrees, and {position.ra:g} hours are {15 * position.ra:.8g} degrees"
        raise InputError(
            f"the position RA {position.ra:g}, Dec {position.dec:g} is {distance:.2f} degrees from the middle of the "
            f"{which} of {table.path}, at RA {ra:.2f}, Dec {dec:.2f}: {advice}"
        )


def _middle_of_cut(table: Table) -> list[Floats]:
    """Fermi's tools note the circle that they have cut out in the header."""
    for key in table.header:
        if key.startswith("DSVAL") and (match := _CIRCLE.match(table.word(key, ""))):
            with contextlib.suppress(ValueError):
                return [unit_vector(float(match[1]), float(match[2]))]
    return []


def best_cone(offsets: Floats) -> float | None:
    """The radius of the cone for unweighted photons at these distances from the source, or None to use them all.

    H grows as the square of the source's photons over all photons, so the cone is the one with the clearest excess.
    """
    if (farthest := float(offsets.max())) <= WIDEST_CONE:
        return None
    outer = min(farthest, _BACKGROUND)
    inner = outer * WIDEST_CONE / _BACKGROUND
    density = np.count_nonzero((inner < offsets) & (offsets <= outer)) / (outer**2 - inner**2)
    counts = np.searchsorted(np.sort(offsets), _CONES, "right")
    excesses = (counts - density * _CONES**2) / np.sqrt(np.maximum(counts, 1))
    return float(_CONES[excesses.argmax()]) if excesses.max() > _CLEAR_EXCESS else _USUAL_CONE
