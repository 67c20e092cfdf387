"""`scops pulsar`"""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scops.base.errors import InputError, StorageError
from scops.base.stop import SAVE_SECONDS, stop_on_signals
from scops.base.store import remove
from scops.cli.common import ApiOption, DeviceOption, JsonOption, SaveOption, show, show_json, show_table, tell
from scops.cli.ranges import parse_range

if TYPE_CHECKING:
    from scops.science.pulsar.grid import Ranges
    from scops.science.pulsar.par import Position
    from scops.science.pulsar.search import Result


def pulsar(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Photons of the Fermi LAT: an FT1 file, maybe gzipped.")],
    ra: Annotated[float | None, typer.Option(metavar="DEG", help="Right ascension, J2000.")] = None,
    dec: Annotated[float | None, typer.Option(metavar="DEG", help="Declination, J2000.")] = None,
    f0: Annotated[str | None, typer.Option(metavar="LO:HI", help="Spin frequencies in Hz, or just one.")] = None,
    f1: Annotated[
        str | None, typer.Option(metavar="LO:HI", help="Spin-downs in Hz/s, such as -1e-12:0. By default 0.")
    ] = None,
    par: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Test the known pulsar of this .par file, and do not search.")
    ] = None,
    spacecraft: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The FT2 file, for photons with spacecraft times.")
    ] = None,
    weights: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Each photon's chance of coming from the source.")
    ] = None,
    cone: Annotated[float | None, typer.Option(metavar="DEG", help="Use only photons this near the source.")] = None,
    window: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="The longest lag of a pair. By default 524288, six days.")
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", help="How many candidates to follow up.")] = 10,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the best one's pulse profile: .png, .svg or .pdf.")
    ] = None,
    folder: Annotated[Path, typer.Option("--dir", metavar="DIR", help="Where checkpoints live.")] = Path(),
    save_every: SaveOption = None,
    device: DeviceOption = None,
    api: ApiOption = None,
    json: JsonOption = False,
) -> None:
    """Search Fermi LAT photons for a gamma-ray pulsar. A stand-in for Einstein@Home's app: it fetches no work."""
    from scops.cli.progress import reporter
    from scops.gimps.settings import convert
    from scops.runtime import discovery
    from scops.science import plots
    from scops.science.pulsar import profile, search
    from scops.science.pulsar.events import Selection, read_photons
    from scops.science.pulsar.par import read_par

    search.require_top(top)
    seconds = SAVE_SECONDS if save_every is None else convert("save_every", save_every, "--save-every")
    selection, name = Selection(file, spacecraft, weights, cone), ""
    if par and (ra, dec, f0, f1, window) != (None,) * 5:
        raise InputError(
            "--par gives the position and the spin, so it goes without --ra, --dec, --f0, --f1 and --window"
        )
    if plot:
        plots.require(plot)
    with stop_on_signals() as stop:  # also while printing, so that a late Ctrl-C cannot hide the result
        with reporter() as shown:
            if par:
                known, chosen = read_par(par, shown), discovery.ways_in(device, api, tell)[0]
                photons, name = read_photons(selection, known.position, known.epoch_mjd, shown, stop), known.name
                result = search.fold_known(photons, known, chosen)
            else:
                (position, ranges), devices = _sought(ra, dec, f0, f1, window), discovery.ways_in(device, api, tell)
                photons = read_photons(selection, position, None, shown, stop)
                around = search.Surroundings(folder, shown, stop, seconds)
                result = search.search(photons, position, ranges, top, devices, around)
        if plot and result.candidates:
            try:
                profile.draw(plot, result.photons, result.candidates[0].fold, name)
            except StorageError as error:
                if not json:
                    _show(result)
                raise StorageError(f"{error}. The checkpoint is kept" if result.checkpoint else str(error)) from None
        if json:
            show_json(result.as_json())
        else:
            _show(result)
        if result.checkpoint:
            remove(result.checkpoint)


def _sought(
    ra: float | None, dec: float | None, f0: str | None, f1: str | None, window: float | None
) -> tuple["Position", "Ranges"]:
    from scops.science.pulsar.grid import WINDOW, Ranges
    from scops.science.pulsar.par import Position

    if ra is None or dec is None or f0 is None:
        raise InputError("a search needs --ra, --dec and --f0. To test a known pulsar, give --par")
    if not (0 <= ra <= 360 and -90 <= dec <= 90):
        raise InputError(f"--ra must be 0 to 360 degrees and --dec -90 to 90, not {ra:g} and {dec:g}")
    spins = parse_range(f0, "--f0"), parse_range("0" if f1 is None else f1, "--f1")
    return Position(ra, dec), Ranges(*spins, WINDOW if window is None else window)


def _show(result: "Result") -> None:
    if not result.candidates:
        show("No frequency in this range has a positive S.")
        return
    rows = [["rank", "f0 (Hz)", "f1 (Hz/s)", "H", "harmonics", "S"]]
    for rank, one in enumerate(result.candidates, 1):
        spin, s = one.fold.spin, "" if one.s is None else f"{one.s:.2f}"
        rows.append([str(rank), f"{spin.f0:.11f}", f"{spin.f1:.8e}", f"{one.fold.h:.1f}", str(one.fold.harmonics), s])
    show_table([row if result.checkpoint else row[1:-1] for row in rows])
    best = result.candidates[0]
    show(f"At MJD {result.photons.epoch_mjd:.15g} (TDB), from {result.photons.times.size:,} photons.")
    if result.checkpoint and (at := best.position).epoch_mjd:
        show(
            f"The first is at its fitted position: RA {at.ra:.7f}, Dec {at.dec:.7f}, "
            f"moving by {at.ra_motion:.1f} and {at.dec_motion:.1f} mas a year."
        )
    if result.checkpoint and best.fold.spin.f2:
        show(f"The first has a fitted second derivative: f2 = {best.fold.spin.f2:.6e} Hz/s^2.")
    many = ", but a search tries many" * bool(result.checkpoint)
    show(f"On noise, one spin in 10^{0.4 * best.fold.h / math.log(10):.1f} reaches H = {best.fold.h:.1f}{many}.")
