"""Molecular dynamics on OpenMM, as a stand-in for Folding@home's core.

`job`, `platforms`, `simulation`, `systems` and `work_units` need OpenMM: import them only after `require_openmm`.
"""

from importlib.util import find_spec

from scops.base.errors import InputError, missing_extra


def require_openmm() -> None:
    if find_spec("openmm") is None:
        raise InputError(missing_extra("fold", "Molecular dynamics"))
