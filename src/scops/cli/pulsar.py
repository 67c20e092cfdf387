"""`scops pulsar`"""

import contextlib
import functools
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scops.base import quantities
from scops.base.errors import InputError, StorageError
from scops.base.job import JobContext
from scops.base.stop import stop_on_signals
from scops.cli import options
from scops.cli.output import check_places, show, show_json, show_table, tell

if TYPE_CHECKING:
    from scops.science.pulsar.candidates import PulsarCandidate
    from scops.science.pulsar.result import PulsarResult, Searched
    from scops.science.pulsar.search import PulsarQuery


def pulsar(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...", help="The Fermi LAT's photons are read from these FT1 files, which may be gzipped."
        ),
    ],
    ra: Annotated[
        str | None,
        typer.Option(metavar="DEG", help="Give the J2000 right ascension in degrees, or in hours as 05:34:31.97."),
    ] = None,
    dec: Annotated[
        str | None, typer.Option(metavar="DEG", help="Give the J2000 declination in degrees, or as +22:00:52.1.")
    ] = None,
    f0: Annotated[
        str | None, typer.Option(metavar="LO:HI", help="Search this range of spin frequencies in Hz, or just one.")
    ] = None,
    f1: Annotated[
        str | None,
        typer.Option(
            metavar="LO:HI", help="Search these spin-downs in Hz/s, such as -1e-12:0. The default is ever wider ranges."
        ),
    ] = None,
    radius: Annotated[
        str | None, typer.Option(metavar="ARCSEC", help="Search the sky this far around the position.")
    ] = None,
    mismatch: options.Mismatch = "0.3",
    par: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Test the known pulsar of this .par file, and do not search.")
    ] = None,
    spacecraft: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Read the spacecraft's positions from this FT2 file. It may be repeated."),
    ] = None,
    weights: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="This column holds each photon's chance of coming from the source."),
    ] = None,
    cone: Annotated[
        str | None, typer.Option(metavar="DEG", help="Use only photons this near. Without it, scops weighs them.")
    ] = None,
    energy: Annotated[
        str | None, typer.Option(metavar="LO:HI", help="Use only photons of these energies in MeV.")
    ] = None,
    mjd: Annotated[str | None, typer.Option(metavar="LO:HI", help="Use only photons between these dates.")] = None,
    window: Annotated[
        str | None,
        typer.Option(metavar="SECONDS", help="Pair photons up to this far apart. The default is up to six days."),
    ] = None,
    top: Annotated[str, typer.Option(metavar="N", help="List this many candidates.")] = "10",
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the best candidate's pulse profile as .png, .svg or .pdf.")
    ] = None,
    out: options.TableOut = None,
    save_par: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the best candidate as a .par file.")
    ] = None,
    save_phases: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the photons with the best candidate's phases as .fits.")
    ] = None,
    folder: Annotated[
        Path, typer.Option("--dir", metavar="DIR", help="Keep checkpoints and results in this folder.")
    ] = Path(),
    save_every: options.SavePieces = None,
    device: options.Devices = None,
    api: options.Api = None,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    """Search Fermi LAT photons for a gamma-ray pulsar. Unlike Einstein@Home's app, it fetches no work."""
    from scops.cli.progress import reporter
    from scops.science import plots, tables
    from scops.science.pulsar import search
    from scops.science.pulsar.inputs.events import Selection
    from scops.science.pulsar.result import PulsarOutputs
    from scops.science.workers import SearchWorkers, local_cards

    seconds = options.save_seconds(save_every, default=0)
    selection = Selection(
        files,
        spacecraft or (),
        weights,
        None if cone is None else quantities.parse_angle(cone, "--cone"),
        None if energy is None else quantities.parse_range(energy, "--energy", quantities.parse_energy),
        None if mjd is None else quantities.parse_range(mjd, "--mjd"),
    )
    if par and (ra, dec, f0, f1, window, radius, save_par, scheduler) != (None,) * 8:
        raise InputError(
            "--par gives the position and the spin, so it goes without --ra, --dec, --radius, --f0, --f1, --window, "
            "--save-par and --scheduler"
        )
    if plot:
        plots.require(plot)
    if out:
        tables.require(out)
    if save_phases:
        tables.require(save_phases, "--save-phases", [".fits"])
    _check_outputs([*files, *selection.spacecraft], out, save_par, save_phases)
    with stop_on_signals() as stop:  # also while printing, so that a late Ctrl-C cannot hide the result
        with reporter() as shown:
            context = JobContext(shown, stop, seconds)
            if par:
                result = search.fold_known(selection, par, local_cards(device, api, tell)[0][0], context)
            else:
                query = _query(ra, dec, f0, f1, window, top, radius, mismatch)
                workers = SearchWorkers(local_cards(device, api, tell), scheduler)
                result = search.search(selection, query, workers, folder, context)
        try:
            result.keep(PulsarOutputs(plot, out, save_par, save_phases))
        except StorageError:
            with contextlib.redirect_stdout(sys.stderr if json else sys.stdout):  # the JSON object is the error
                _show(result)
            raise
        if json:
            show_json(result.as_json())
        else:
            _show(result)


def _check_outputs(inputs: list[Path], *outputs: Path | None) -> None:
    taken = {path.resolve() for path in inputs}
    for path in filter(None, outputs):
        if path.resolve() in taken or path.is_dir():
            raise InputError(f"{path} is a folder, an input or another output: give the output a name of its own")
        taken.add(path.resolve())
        check_places(None, path.parent)


def _query(
    ra: str | None,
    dec: str | None,
    f0: str | None,
    f1: str | None,
    window: str | None,
    top: str,
    radius: str | None,
    mismatch: str,
) -> "PulsarQuery":
    from scops.science.pulsar.inputs.par import Position
    from scops.science.pulsar.search import PulsarQuery

    if ra is None or dec is None or f0 is None:
        raise InputError("a search needs --ra, --dec and --f0. To test a known pulsar, give --par")
    parse_spin_down = functools.partial(quantities.parse_real, unit="Hz/s")
    return PulsarQuery(
        Position(quantities.parse_ra(ra, "--ra"), quantities.parse_dec(dec, "--dec")),
        quantities.parse_range(f0, "--f0", quantities.parse_frequency),
        None if f1 is None else quantities.parse_range(f1, "--f1", parse_spin_down),
        None if window is None else quantities.parse_duration(window, "--window"),
        quantities.parse_integer(top, "--top"),
        quantities.parse_arcseconds(radius or "0", "--radius"),
        quantities.parse_real(mismatch, "--mismatch"),
    )


def _show(result: "PulsarResult") -> None:
    from scops.science.pulsar.candidates import H_TAIL

    if not result.candidates:
        show("No frequency in this range has a positive S.")
        return
    rows = []
    for rank, one in enumerate(result.candidates, 1):
        row = {"f0 (Hz)": f"{one.fold.spin.f0:.11f}", "f1 (Hz/s)": f"{one.fold.spin.f1:.8e}"}
        row |= {"H": f"{one.fold.h:.1f}", "harmonics": str(one.fold.harmonics)}
        if result.searched:
            row = {"rank": str(rank)} | row | {"S": f"{one.s:.2f}", "false alarm": f"{one.false_alarm:.2g}"}
            if result.searched.grid["radius"]:
                row |= {"RA": f"{one.position.ra:.6f}", "Dec": f"{one.position.dec:.6f}"}
        rows.append(row)
    show_table([list(rows[0]), *(list(row.values()) for row in rows)])
    best = result.candidates[0]
    show(f"At MJD {result.photons.epoch_mjd:.15g} (TDB), from {result.photons.times.size:,} photons.")
    if result.searched:
        show("\n".join(_verdict(result.candidates, result.searched)))
        show(f"This result is kept in {result.searched.result_file}.")
    else:
        show(f"On noise, one spin in 10^{H_TAIL * best.fold.h / math.log(10):.1f} reaches H = {best.fold.h:.1f}.")


def _verdict(candidates: list["PulsarCandidate"], searched: "Searched") -> list[str]:
    """What may be said of the first candidate."""
    from scops.science.significance import DETECTION

    best, needed = candidates[0], f"H > {searched.noise.h:.0f} in a search of this size"
    if best.is_coherent is None:
        lowest, highest = min(box.f1[0] for box in searched.ranges), max(box.f1[1] for box in searched.ranges)
        lines = [f"No pulsar is detected at spin-downs from {lowest:.3g} to {highest:.3g} Hz/s: that takes {needed}."]
        if (peak := max(candidates, key=lambda one: one.s or 0)).s and (peak.false_alarm or 0) < DETECTION:
            lines.append(
                f"But S = {peak.s:.1f} near {peak.fold.spin.f0:.5f} Hz is high: a pulsar gives that without a high H "
                "if the position is arcseconds off or more, or if its frequency lies outside --f0."
            )
        return lines
    lines = [f"The first is a detection, which takes {needed}."]
    if best.found_at != 1:
        lines.append(f"The first stage saw it at {best.found_at} times its frequency.")
    if not (errors := best.uncertainties):
        return [
            *lines,
            "Its pulse does not keep phase through the data, so its spin and its position are only rough.",
            "The position may be arcseconds off or more, the spin may lie outside the ranges, or it may have glitched.",
        ]
    spin, at = best.fold.spin, best.position
    parts = [f"f0 = {_measured(spin.f0, errors.f0)} Hz", f"f1 = {_measured(spin.f1, errors.f1, 'e')} Hz/s"]
    if errors.f2:
        parts.append(f"f2 = {_measured(spin.f2, errors.f2, 'e')} Hz/s^2")
    if not (errors.ra and errors.dec):
        held = "the position is exact" if errors.f2 else "the position is exact and f2 is 0"
        return [*lines, f"If {held}, {', '.join(parts)}."]
    place = f"Its fitted position is RA {_measured(at.ra, errors.ra)}, Dec {_measured(at.dec, errors.dec)} degrees,"
    motion = "if it does not move."
    if errors.pmra and errors.pmdec:
        motion = (
            f"moving by {_measured(at.ra_motion, errors.pmra)} and {_measured(at.dec_motion, errors.pmdec)} mas a year."
        )
    return [*lines, f"It has {', '.join(parts)}.", place, motion]


def _measured(value: float, error: float, notation: str = "f") -> str:
    """A value and its error, rounded to the error's second digit."""
    last = math.floor(math.log10(error)) - 1
    if notation == "f":
        return f"{value:.{max(0, -last)}f} +/- {error:.{max(0, -last)}f}"
    return f"{value:.{math.floor(math.log10(max(abs(value), error))) - last}e} +/- {error:.1e}"
