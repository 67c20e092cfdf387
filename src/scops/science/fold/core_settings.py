"""What a Folding@home project tells the core in core.xml, as far as that decides whether a run is right."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from scops.base.errors import InputError
from scops.base.quantities import parse_integer, parse_real
from scops.science.fold.checks import Tolerances
from scops.science.fold.targets import PRECISIONS
from scops.science.fold.unit_files import UnitFile

_MOST_BYTES = 1 << 20
_SWITCHES = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)


@dataclass(frozen=True)
class CoreSettings:
    minimize: bool = False  # the energy, before the first step
    precision: str | None = None
    tolerances: Tolerances = Tolerances()  # noqa: RUF009
    steps: int | None = None  # of the whole unit

    def __str__(self) -> str:
        parts = ["the energy is minimised first"] if self.minimize else []
        if self.steps:
            parts.append(f"the unit starts over after {self.steps:,} steps")
        force, energy = self.tolerances.force, self.tolerances.energy
        return "; ".join([*parts, f"the tolerances are {force:g} kJ/mol/nm and {energy:g} kJ/mol"])


def read(file: UnitFile) -> CoreSettings:
    """Other options are about the core's output and checkpoints. Raises InputError."""
    if "<!DOCTYPE" in (text := file.text(_MOST_BYTES)):
        raise InputError(f"{file} has a DOCTYPE, which no core's settings have")
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise InputError(f"{file} is damaged, or is not XML: {error}") from None
    given = {each.tag.lower(): each.get("v", each.get("value", each.text or "")).strip() for each in root.iter()}

    def option(key: str, parse: Callable[[str, str], Any], wanted: str, default: Any = None) -> Any:
        """`parse` gives None for a value that is not `wanted`."""
        if (word := given.get(key.lower())) is None:
            return default
        if (value := parse(word.lower(), f"{key} in {file}")) is None:
            raise InputError(f"{key} in {file} must be {wanted}, not {word[:80]!r}")
        return value

    usual = Tolerances()
    return CoreSettings(
        option("minimize", lambda word, _: _SWITCHES.get(word), "0 or 1", False),
        option("precision", lambda word, _: word if word in PRECISIONS else None, " or ".join(PRECISIONS)),
        Tolerances(
            option("forceTolerance", _positive(parse_real), "above 0", usual.force),
            option("energyTolerance", _positive(parse_real), "above 0", usual.energy),
        ),
        option("numSteps", _positive(parse_integer), "above 0"),
    )


def _positive(parse: Callable[[str, str], float]) -> Callable[[str, str], float | None]:
    return lambda word, name: value if (value := parse(word, name)) > 0 else None
