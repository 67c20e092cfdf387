"""The checks of a run. Each raises CheckFailed, which names it. Units are nm, ps and kJ/mol; atoms count from 0.

The limits are FAHBench's. Unlike its checks, these see a force's direction and infinities, and no NaN passes one.
"""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from scops.base.errors import CheckFailed

Floats = NDArray[np.float64]

# Beyond this the energy's limit grows with the system, as does the effect of a platform's own choice of PME grid.
_ENERGY_ATOMS = 200_000
_FASTEST, _STRONGEST = 17.47, 50_000.0
_LIGHTEST_ATOM = 0.9  # daltons. Virtual sites and Drude particles may sit on an atom.


@dataclass(frozen=True)
class Snapshot:
    positions: Floats
    velocities: Floats
    forces: Floats
    potential: float
    kinetic: float


@dataclass(frozen=True)
class Tolerances:
    """The tolerances of the accuracy check."""

    force: float = 5.0
    energy: float = 10.0


@dataclass(frozen=True)
class Accuracy:
    """What the accuracy check found. These fields are keys of the JSON."""

    potential_energy: float
    reference_energy: float
    kinetic_error: float
    force_error: float  # the root of the mean square of the vectors' difference


def overlap(positions: Floats, masses: Floats) -> None:
    atoms = np.flatnonzero(masses >= _LIGHTEST_ATOM)
    atoms = atoms[np.lexsort(positions[atoms].T)]
    if (same := np.flatnonzero((positions[atoms[1:]] == positions[atoms[:-1]]).all(axis=1))).size:
        pair = f"atoms {atoms[same[0]]} and {atoms[same[0] + 1]}"
        _fail("overlap", "before the first step", f"{pair} are on one spot, where a force is NaN or infinite")


def finite_vectors(vectors: Floats, name: str, when: str) -> None:
    if not (is_finite := np.isfinite(vectors)).all():
        atoms = np.flatnonzero(~is_finite.all(axis=1))
        others = f", like that of {atoms.size - 1:,} more" if atoms.size > 1 else ""
        _fail("NaN", when, f"the {name} of atom {atoms[0]} is not finite{others}")


def finite(seen: Snapshot, when: str) -> None:
    for name, vectors in ("position", seen.positions), ("velocity", seen.velocities), ("force", seen.forces):
        finite_vectors(vectors, name, when)
    for name, energy in ("potential", seen.potential), ("kinetic", seen.kinetic):
        if not np.isfinite(energy):
            _fail("NaN", when, f"the {name} energy is {energy}")


def sanity(seen: Snapshot, when: str) -> None:
    limits = ("velocity", seen.velocities, _FASTEST, "nm/ps"), ("force", seen.forces, _STRONGEST, "kJ/mol/nm")
    for name, vectors, limit, unit in limits:
        sizes = np.abs(vectors).ravel()
        if (size := sizes[place := int(sizes.argmax())]) > limit:
            _fail("sanity", when, f"atom {place // 3} has a {name} of {size:.4g} {unit}, and the limit is {limit:g}")
    if 2 * np.count_nonzero(seen.velocities) < seen.velocities.size:
        _fail("sanity", when, "more than half of all velocity components are exactly zero")


def accuracy(seen: Snapshot, reference: Snapshot, when: str, tolerances: Tolerances = Tolerances()) -> Accuracy:
    finite(seen, when)
    force = float(np.sqrt(np.square(seen.forces - reference.forces).sum(axis=1).mean()))
    potential, kinetic = abs(seen.potential - reference.potential), abs(seen.kinetic - reference.kinetic)
    energy_limit = tolerances.energy * max(1.0, len(seen.forces) / _ENERGY_ATOMS)
    for name, error, limit, unit in (
        ("rms force", force, tolerances.force, "kJ/mol/nm"),
        ("potential energy", potential, energy_limit, "kJ/mol"),
        ("kinetic energy", kinetic, energy_limit, "kJ/mol"),
    ):
        if not error <= limit:
            _fail(
                "accuracy", when, f"the {name} is {error:.4g} {unit} off the reference's, and the limit is {limit:.3g}"
            )
    return Accuracy(seen.potential, reference.potential, kinetic, force)


def _fail(check: str, when: str, finding: str) -> NoReturn:
    raise CheckFailed(f"the {check} check failed {when}: {finding}")
