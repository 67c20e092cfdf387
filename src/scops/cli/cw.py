"""`scops cw`"""

import contextlib
import math
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import platformdirs
import typer

from scops.base.errors import InputError, StorageError
from scops.base.job import JobContext
from scops.base.quantities import (
    parse_angle,
    parse_dec,
    parse_frequency,
    parse_integer,
    parse_ra,
    parse_range,
    parse_real,
)
from scops.base.stop import stop_on_signals
from scops.cli import options
from scops.cli.output import check_places, show, show_json, show_table, tell, try_to_save

if TYPE_CHECKING:
    from scops.science.cw.search import CwResult
    from scops.science.cw.setting import CwQuery


def cw(
    ra: Annotated[str, typer.Option(metavar="DEG|H:M:S", help="Search at this J2000 right ascension.")],
    dec: Annotated[str, typer.Option(metavar="DEG|D:M:S", help="Search at this J2000 declination.")],
    f0: Annotated[
        str, typer.Option(metavar="LO:HI", help="Search this range of the wave's frequencies in Hz, or just one.")
    ],
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="SFT...", help="Read these SFT files, or folders of them.")
    ] = None,
    f1: Annotated[
        str, typer.Option(metavar="LO:HI", help="Search this range of spin-downs in Hz/s, or just one.")
    ] = "0",
    f2: Annotated[
        str, typer.Option(metavar="LO:HI", help="Search this range of second spin-downs in Hz/s^2, or just one.")
    ] = "0",
    radius: Annotated[
        str, typer.Option(metavar="DEG", help="Search the sky this far around the position. 180 is all of it.")
    ] = "0",
    mismatch: options.Mismatch = "0.3",
    epoch: Annotated[
        str | None,
        typer.Option(metavar="GPS", help="The frequencies hold at this time. The default is the start of the data."),
    ] = None,
    segments: Annotated[str, typer.Option(metavar="N", help="Sum 2F over so many equal parts of the span.")] = "1",
    segment_list: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Sum 2F over the segments whose GPS starts and ends this lists.")
    ] = None,
    gps: Annotated[str | None, typer.Option(metavar="LO:HI", help="Use only the SFTs within these GPS times.")] = None,
    noise: Annotated[
        str | None,
        typer.Option(
            metavar="ASD",
            help="Assume this noise per root Hz, as 1e-23 or H1=1e-23,L1=2e-23. The default is a running median.",
        ),
    ] = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use demodulation or resampling. The default is the faster.")
    ] = None,
    top: Annotated[str, typer.Option(metavar="N", help="List this many candidates.")] = "10",
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the result as .png, .svg or .pdf.")] = None,
    out: options.TableOut = None,
    inject: Annotated[
        str | None,
        typer.Option(metavar="KEY=VALUE,...", help="Add a wave, such as h0=1e-24. Without files, also make the noise."),
    ] = None,
    save_sfts: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the data of --inject as SFT files.")
    ] = None,
    folder: Annotated[
        Path | None, typer.Option("--dir", metavar="DIR", help="Keep the checkpoint and the result in this folder.")
    ] = None,
    save_every: options.SavePieces = None,
    device: options.Devices = None,
    api: options.Api = None,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    """Search SFT files for a continuous gravitational wave. Unlike Einstein@Home's app, it fetches no work."""
    from scops.cli.progress import reporter
    from scops.science import plots, tables
    from scops.science.cw import search
    from scops.science.cw.injection import Injection
    from scops.science.cw.plot import draw
    from scops.science.cw.segments import read_segment_list
    from scops.science.cw.setting import CwQuery
    from scops.science.workers import SearchWorkers, local_cards

    ranges = parse_range(f0, "--f0", parse_frequency), parse_range(f1, "--f1", partial(parse_real, unit="Hz/s"))
    request = CwQuery(
        parse_ra(ra, "--ra"),
        parse_dec(dec, "--dec"),
        *ranges,
        epoch=None if epoch is None else parse_real(epoch, "--epoch", "s"),
        segments=parse_integer(segments, "--segments"),
        noise=None if noise is None else _noise(noise),
        method=method and method.strip().lower(),
        top=parse_integer(top, "--top"),
        f2=parse_range(f2, "--f2"),
        radius=parse_angle(radius, "--radius"),
        mismatch=parse_real(mismatch, "--mismatch"),
        gps=None if gps is None else parse_range(gps, "--gps", partial(parse_real, unit="s")),
        segment_list=read_segment_list(segment_list) if segment_list else None,
    )
    injection = None if inject is None else Injection.parse(inject, *ranges, bool(files), request.f2)
    if save_sfts and (files or not injection):
        raise InputError("--save-sfts is for made-up data: give --inject, and no SFT files")
    if plot:
        plots.require(plot)
    if out:
        tables.require(out)
        check_places(out)
    seconds = options.save_seconds(save_every, default=0)
    folder = _result_folder(folder)
    workers = SearchWorkers(local_cards(device, api, tell), scheduler)
    with contextlib.ExitStack() as until_shown:
        with reporter() as shown:
            prepared = search.PreparedSearch(request, files or [], injection, save_sfts, folder, workers, shown)
            stop = until_shown.enter_context(stop_on_signals())  # so that a late Ctrl-C cannot hide the result
            result = prepared.run(JobContext(shown, stop, seconds))
        try:
            kept_in: str | None = prepared.keep(result, out)
            tell(f"The result is kept in {kept_in}")
        except StorageError as error:  # which must not keep the result from being shown
            kept_in = None
            tell(f"scops: {error}")
        if json:
            show_json(result.as_json() | {"result_file": kept_in})
        else:
            _show(request, result)
    is_drawn = not plot or try_to_save(lambda: draw(result, plot))  # standard output has its one object already
    if not (kept_in and is_drawn):
        raise typer.Exit(1)


def _noise(text: str) -> float | dict[str, float]:
    if "=" not in text:
        return parse_real(text, "--noise")
    parts = [part.partition("=") for part in text.replace(";", ",").split(",") if part.strip()]
    levels = {name.strip().upper(): parse_real(value, f"--noise of {name.strip()[:20]}") for name, _, value in parts}
    if len(levels) < len(parts):
        raise InputError(f"--noise names a detector twice in {text[:80]!r}")
    return dict(sorted(levels.items()))


def _result_folder(given: Path | None) -> Path:
    """The given or current folder. If the latter is read-only, as shared data often are, it is the user's own."""
    try:
        check_places(None, given or Path())
    except InputError:
        if given:
            raise
        given = platformdirs.user_data_path("scops", appauthor=False)
        check_places(None, given)
    return given or Path()


def _show(request: "CwQuery", result: "CwResult") -> None:
    setting, grid = result.setting, result.setting.grid
    # Far from the epoch, a rounded spin-down would put the wave at another frequency in the data.
    steps = max(map(abs, request.f1)) * abs(grid.lead) / grid.f0.step
    digits = min(15, max(6, 2 + math.ceil(math.log10(1 + steps))))
    used, rows = setting.sfts_used(), []
    for rank, one in enumerate(result.candidates, 1):
        row = {"rank": str(rank), "f0 (Hz)": f"{one.f0:.9f}", "f1 (Hz/s)": f"{one.f1:.{digits}e}"}
        row |= {"f2 (Hz/s^2)": f"{one.f2:.{digits}e}"} if any(request.f2) else {}
        row |= {"RA": f"{one.ra:.7f}", "Dec": f"{one.dec:.7f}"} if request.radius else {}
        row |= {"2F": f"{one.two_f:.2f}"}
        row |= {name: "left out" if each is None else f"{each:.2f}" for name, each in one.two_f_by_detector.items()}
        rows.append(row | {"false alarm": "a line" if one.is_line else f"{one.false_alarm:.2g}"})
    show_table([list(rows[0]), *(list(row.values()) for row in rows)])
    around = f"within {request.radius:g} degrees of" if request.radius else "for"
    show(
        f"From {sum(used.values()):,} SFTs ({', '.join(f'{name}: {count:,}' for name, count in used.items())}), "
        f"{around} RA {request.ra:.10g} and Dec {request.dec:.10g} degrees. At GPS {setting.epoch:.15g}. "
        f"On noise, 2F is chi-squared with {4 * len(setting.segments)} degrees of freedom."
    )
