"""Both searches as Python functions. Their keywords are the commands' options, and they return what --out writes."""

import contextlib
import operator
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from scops.base.errors import InputError
from scops.base.job import JobContext
from scops.runtime.device import Device
from scops.runtime.discovery import Which
from scops.science import sky, tables
from scops.science.cw.injection import Injection
from scops.science.cw.search import PreparedSearch
from scops.science.cw.segments import read_segment_list
from scops.science.cw.setting import CwQuery
from scops.science.pulsar.inputs.events import Selection
from scops.science.pulsar.inputs.par import Position
from scops.science.pulsar.result import PulsarOutputs
from scops.science.pulsar.search import PulsarQuery, search
from scops.science.workers import SearchWorkers, local_cards

if TYPE_CHECKING:
    from astropy.table import Table

PathLike = str | os.PathLike[str]
Files = PathLike | Sequence[PathLike]
Ends = float | Sequence[float]  # one value, or both ends of a range

_ASD = "Hz(-1/2)"


def pulsar_search(
    files: Files,
    *,
    ra: float,
    dec: float,
    f0: Ends,
    f1: Ends | None = None,
    radius: float = 0,
    mismatch: float = sky.MISMATCH,
    weights: str | None = None,
    cone: float | None = None,
    energy: Ends | None = None,
    mjd: Ends | None = None,
    spacecraft: Files = (),
    window: float | None = None,
    top: int = 10,
    device: Device | Which = None,
    api: str | None = None,
    scheduler: str | None = None,
    dir: PathLike | None = None,
) -> "Table":
    """Searches FT1 files for a gamma-ray pulsar, within `radius` arcseconds of a position in degrees.

    `dir` keeps the checkpoints and the result. Without it, nothing is kept.
    """
    tables.require()
    position = Position(_number(ra, "ra", "deg"), _number(dec, "dec", "deg"))
    if not (0 <= position.ra <= 360 and -90 <= position.dec <= 90):
        raise InputError(f"ra must be 0 to 360 degrees and dec -90 to 90, not {ra} and {dec}")
    selection = Selection(
        _paths(files),
        _paths(spacecraft),
        weights,
        None if cone is None else _number(cone, "cone", "deg"),
        None if energy is None else _ends(energy, "energy", "MeV"),
        None if mjd is None else _ends(mjd, "mjd", "d"),
    )
    query = PulsarQuery(
        position,
        _ends(f0, "f0", "Hz"),
        None if f1 is None else _ends(f1, "f1", "Hz / s"),
        None if window is None else _number(window, "window", "s"),
        operator.index(top),
        _number(radius, "radius", "arcsec"),
        _number(mismatch, "mismatch", ""),
    )
    with _folder(dir) as folder:
        result = search(selection, query, _workers(device, api, scheduler), folder, JobContext(save_seconds=0))
        result.keep(PulsarOutputs())
    return result.as_table()


def cw_search(
    files: Files = (),
    *,
    ra: float,
    dec: float,
    f0: Ends,
    f1: Ends = 0,
    f2: Ends = 0,
    radius: float = 0,
    mismatch: float = sky.MISMATCH,
    epoch: float | None = None,
    gps: Ends | None = None,
    segments: int = 1,
    segment_list: PathLike | None = None,
    noise: float | Mapping[str, float] | None = None,
    method: str | None = None,
    inject: str | None = None,
    top: int = 10,
    device: Device | Which = None,
    api: str | None = None,
    scheduler: str | None = None,
    dir: PathLike | None = None,
) -> "Table":
    """Searches SFT files for a continuous gravitational wave, within `radius` degrees of a position in degrees.

    `dir` keeps the checkpoint and the result. Without it, nothing is kept.
    """
    tables.require()
    if isinstance(noise, Mapping):
        noise = dict(sorted((name.upper(), _number(value, "noise", _ASD)) for name, value in noise.items()))
    elif noise is not None:
        noise = _number(noise, "noise", _ASD)
    if not isinstance(inject, str | None):
        raise InputError(f"inject takes a text such as 'h0=1e-24, cosi=0', not {inject!r}")
    if not isinstance(segment_list, str | os.PathLike | None):
        raise InputError("segment_list takes the name of a file, with a line of START END for each segment")
    request = CwQuery(
        _number(ra, "ra", "deg"),
        _number(dec, "dec", "deg"),
        _ends(f0, "f0", "Hz"),
        _ends(f1, "f1", "Hz / s"),
        None if epoch is None else _number(epoch, "epoch", "s"),
        operator.index(segments),
        noise,
        method,
        operator.index(top),
        _ends(f2, "f2", "Hz / s2"),
        _number(radius, "radius", "deg"),
        _number(mismatch, "mismatch", ""),
        None if gps is None else _ends(gps, "gps", "s"),
        None if segment_list is None else read_segment_list(Path(segment_list)),
    )
    paths, context = _paths(files), JobContext(save_seconds=0)
    injection = None if inject is None else Injection.parse(inject, request.f0, request.f1, bool(paths), request.f2)
    with _folder(dir) as folder:
        prepared = PreparedSearch(
            request, paths, injection, None, folder, _workers(device, api, scheduler), context.reporter
        )
        prepared.keep(result := prepared.run(context))
    return result.as_table()


def _values(given: object, name: str, unit: str) -> list[float]:
    """Plain numbers are in `unit`, and astropy's quantities are converted to it. So are its times, for a date."""
    from astropy.time import Time
    from astropy.units import Quantity

    if isinstance(given, tuple | list) and any(isinstance(each, Time) for each in given):
        return [value for each in given for value in _values(each, name, unit)]
    if isinstance(given, Time) and name in ("mjd", "epoch", "gps"):
        given = given.tt.mjd if name == "mjd" else given.gps
    try:
        return list(np.ravel(Quantity(given, unit, float).value).tolist())
    except (TypeError, ValueError):
        raise InputError(f"{name} takes numbers{f' in {unit}' if unit else ''}, not {given!r}") from None


def _number(given: object, name: str, unit: str) -> float:
    if len(values := _values(given, name, unit)) != 1:
        raise InputError(f"{name} takes one number, not {given!r}")
    return values[0]


def _ends(given: object, name: str, unit: str) -> tuple[float, float]:
    if len(values := _values(given, name, unit)) not in (1, 2) or not np.isfinite(values).all():
        raise InputError(f"{name} takes a number or the two ends of a range, not {given!r}")
    return min(values), max(values)


def _paths(files: Files) -> list[Path]:
    return [Path(files)] if isinstance(files, str | os.PathLike) else list(map(Path, files))


def _workers(device: Device | Which, api: str | None, scheduler: str | None) -> SearchWorkers:
    return SearchWorkers(local_cards(device, api, lambda line: None), scheduler)


@contextlib.contextmanager
def _folder(given: PathLike | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() if given is None else contextlib.nullcontext(given) as folder:
        yield Path(folder)
