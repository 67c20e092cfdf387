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
from scops.base.quantities import parse_dec, parse_frequency, parse_integer, parse_ra, parse_range, parse_real
from scops.base.stop import stop_on_signals
from scops.cli import options
from scops.cli.output import check_places, show, show_json, show_table, tell, try_to_save

if TYPE_CHECKING:
    from scops.science.cw.search import CwQuery, CwResult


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
    epoch: Annotated[
        str | None,
        typer.Option(metavar="GPS", help="The frequencies hold at this time. The default is the start of the data."),
    ] = None,
    segments: Annotated[str, typer.Option(metavar="N", help="Sum 2F over so many equal parts of the span.")] = "1",
    noise: Annotated[
        str | None,
        typer.Option(
            metavar="ASD",
            help="Assume this noise in strain per root Hz, such as 1e-23. The default is a running median.",
        ),
    ] = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use demodulation or resampling. The default is the faster.")
    ] = None,
    top: Annotated[str, typer.Option(metavar="N", help="List this many candidates.")] = "10",
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the result as .png, .svg or .pdf.")] = None,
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
    save_every: options.SaveEvery = None,
    device: options.Device = None,
    api: options.Api = None,
    json: options.Json = False,
) -> None:
    """Search SFT files for a continuous gravitational wave. Unlike Einstein@Home's app, it fetches no work."""
    from scops.cli.progress import reporter
    from scops.runtime.discovery import devices_of_card
    from scops.science import plots
    from scops.science.cw import search
    from scops.science.cw.injection import Injection
    from scops.science.cw.plot import draw

    ranges = parse_range(f0, "--f0", parse_frequency), parse_range(f1, "--f1", partial(parse_real, unit="Hz/s"))
    request = search.CwQuery(
        parse_ra(ra, "--ra"),
        parse_dec(dec, "--dec"),
        *ranges,
        epoch=None if epoch is None else parse_real(epoch, "--epoch", "s"),
        segments=parse_integer(segments, "--segments"),
        noise=None if noise is None else parse_real(noise, "--noise"),
        method=method and method.strip().lower(),
        top=parse_integer(top, "--top"),
    )
    injection = None if inject is None else Injection.parse(inject, *ranges, has_files=bool(files))
    if save_sfts and (files or not injection):
        raise InputError("--save-sfts is for made-up data: give --inject, and no SFT files")
    if plot:
        plots.require(plot)
    seconds = options.save_seconds(save_every)
    folder = _result_folder(folder)
    chosen = devices_of_card(device, api, tell)[0]
    with contextlib.ExitStack() as until_shown:
        with reporter() as shown:
            prepared = search.PreparedSearch(request, files or [], injection, save_sfts, folder, chosen, shown)
            stop = until_shown.enter_context(stop_on_signals())  # so that a late Ctrl-C cannot hide the result
            result = prepared.run(JobContext(shown, stop, seconds))
        try:
            kept_in: str | None = prepared.keep(result)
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
    rows = [[str(n), f"{c.f0:.9f}", f"{c.f1:.{digits}e}", f"{c.two_f:.2f}"] for n, c in enumerate(result.candidates, 1)]
    show_table([["rank", "f0 (Hz)", "f1 (Hz/s)", "2F"], *rows])
    used = setting.sfts_used()
    show(
        f"From {sum(used.values()):,} SFTs ({', '.join(f'{name}: {count:,}' for name, count in used.items())}), "
        f"for RA {request.ra:.10g} and Dec {request.dec:.10g} degrees. At GPS {setting.epoch:.15g}. "
        f"On noise, 2F is chi-squared with {4 * len(setting.segments)} degrees of freedom."
    )
