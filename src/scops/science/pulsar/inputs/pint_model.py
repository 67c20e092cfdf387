"""Has PINT fold a pulsar whose timing model has more than a position and a spin, such as an orbit or a glitch."""

import io
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from scops.base.errors import InputError, missing_extra
from scops.base.job import JobContext
from scops.science.barycentre import DAY
from scops.science.pulsar.inputs.events import Selection, read_photons
from scops.science.pulsar.inputs.par import Position, TimingModel, UnmodelledTerms, par_text
from scops.science.pulsar.photons import Floats, Photons, Spin

_AT_ONCE = 5000  # photons, between looks at a request to stop


def read_with_pint(
    path: Path, refusal: UnmodelledTerms, selection: Selection, context: JobContext
) -> tuple[TimingModel, Photons]:
    """The pulsar's plain spin, and photons whose times give PINT's phases at that spin. Raises InputError."""
    try:
        from loguru import logger

        logger.disable("pint")
        import pint.models
    except ImportError:
        raise InputError(f"{refusal}. {missing_extra('pint', 'Folding it')}") from None
    from astropy.utils import iers

    context.reporter.notice(f"{refusal}, so PINT computes the phases")
    with iers.conf.set_temp("auto_download", False), warnings.catch_warnings(record=True, action="always") as heard:
        try:
            model = pint.models.get_model(io.StringIO(par_text(path)), allow_tcb=True, allow_T2=True)
            pulsar = _plain(model, path)
        except Exception as error:  # PINT raises many kinds
            raise InputError(f"{refusal}, and PINT cannot read it: {error}") from None
        if unread := [str(each.message) for each in heard if "Unrecognized parfile line" in str(each.message)]:
            raise InputError(f"{refusal}, and nor does PINT ({unread[0][:120]}): correct or remove that line")
        photons = read_photons(selection, pulsar.position, pulsar.epoch_mjd, context.reporter, context.stop)
        try:
            phases = _phases(model, photons, context)
        except (ValueError, AttributeError, ArithmeticError) as error:
            raise InputError(f"PINT cannot fold the pulsar of {path}: {error}") from None
    early = (phases - photons.phases(pulsar.spin) + 0.5) % 1 - 0.5
    spin, times = pulsar.spin, photons.times
    return pulsar, replace(photons, times=times + early / (spin.f0 + spin.f1 * times))


def _plain(model: Any, path: Path) -> TimingModel:
    epoch = float(model.PEPOCH.value)
    place = model.coords_as_ICRS(epoch=epoch)
    motion = [float(each.to_value("mas/yr")) for each in (place.pm_ra_cosdec, place.pm_dec) if place.data.differentials]
    east, north = motion or [0.0, 0.0]
    position = Position(float(place.ra.deg), float(place.dec.deg), east, north, epoch)
    spin = Spin(float(model.F0.value), float(model.F1.value or 0) if "F1" in model.params else 0.0)
    return TimingModel(model.PSR.value or path.stem, position, spin, epoch)


def _phases(model: Any, photons: Photons, context: JobContext) -> Floats:
    """PINT gets the arrivals at the Earth's centre, and the same ephemeris as scops, which needs no download."""
    import pint.toa
    from astropy.time import Time

    assert photons.events is not None
    events, phases = photons.events, []
    is_barycentred, planets = (
        events.frame == "SOLARSYSTEM",
        "PLANET_SHAPIRO" in model.params and model.PLANET_SHAPIRO.value,
    )
    for start in range(0, photons.times.size, _AT_ONCE):
        context.stop.check()
        days, seconds = np.divmod(events.geocentric[start : start + _AT_ONCE], DAY)
        whole, part = events.zero
        times = Time(whole + days, part + seconds / DAY, format="mjd", scale="tdb" if is_barycentred else "tt")
        site = "barycenter" if is_barycentred else "geocenter"
        toas = pint.toa.get_TOAs_array(times, site, ephem="builtin", planets=bool(planets), include_bipm=False)
        phases.append(np.asarray(model.phase(toas, abs_phase=False).frac, float))
    return np.concatenate(phases)
