"""A system ready to run, and what OpenMM's FP64 reference platform makes of it."""

import copy
import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import openmm
from openmm import unit

from scops.base.errors import InputError
from scops.science.fold.checks import Floats, Snapshot
from scops.science.fold.core_settings import CoreSettings

EVERYTHING = {"positions": True, "velocities": True, "forces": True, "energy": True}


@dataclass
class FoldJob:
    name: str
    description: str
    system: Any
    integrator: Any  # never bound: a context gets a copy
    state: Any
    core: CoreSettings = field(default_factory=CoreSettings)

    @property
    def atoms(self) -> int:
        return int(self.system.getNumParticles())

    @functools.cached_property
    def masses(self) -> Floats:
        return np.array([self.system.getParticleMass(atom).value_in_unit(unit.dalton) for atom in range(self.atoms)])

    @functools.cached_property
    def reference(self) -> Snapshot:
        """The first state on the reference platform. Energies stored with a state may be stale, and are not used."""
        try:
            return self.reference_at(self.state)
        except openmm.OpenMMException as error:
            raise InputError(f"OpenMM cannot run {self.name}: {error}") from None

    @functools.cached_property
    def reference_context(self) -> Any:
        """Kept, since coupled constraints can make a context take minutes."""
        return self.context("Reference", {})

    def reference_at(self, state: Any) -> Snapshot:
        self.reference_context.setState(state)
        return snapshot(self.reference_context.getState(**EVERYTHING))

    def context(self, platform: str, properties: dict[str, str]) -> Any:
        """The platform is always named, so that nothing falls back to another."""
        found = openmm.Platform.getPlatformByName(platform)
        return openmm.Context(self.system, copy.deepcopy(self.integrator), found, properties)


def plain(quantity: Any) -> Any:
    """The quantity as plain numbers in nm, ps and kJ/mol."""
    return quantity.value_in_unit_system(unit.md_unit_system)


def snapshot(state: Any) -> Snapshot:
    vectors = (plain(get(asNumpy=True)) for get in (state.getPositions, state.getVelocities, state.getForces))
    positions, velocities, forces = vectors
    return Snapshot(positions, velocities, forces, plain(state.getPotentialEnergy()), plain(state.getKineticEnergy()))
