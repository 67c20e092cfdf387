"""`scops cw`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scops.base.errors import InputError, StorageError
from scops.cli.common import ApiOption, DeviceOption, JsonOption, show, show_json, show_table, tell
from scops.cli.ranges import parse_range

if TYPE_CHECKING:
    from scops.science.cw.search import Result


def cw(
    ra: Annotated[float, typer.Option(metavar="DEG", help="Right ascension, J2000.")],
    dec: Annotated[float, typer.Option(metavar="DEG", help="Declination, J2000.")],
    f0: Annotated[str, typer.Option(metavar="LO:HI", help="The wave's frequencies in Hz, or just one.")],
    files: Annotated[list[Path] | None, typer.Argument(metavar="SFT...", help="Files, or folders of them.")] = None,
    f1: Annotated[str, typer.Option(metavar="LO:HI", help="Its spin-downs in Hz/s, or just one.")] = "0",
    epoch: Annotated[
        float | None, typer.Option(metavar="GPS", help="When those hold. By default the start of the data.")
    ] = None,
    segments: Annotated[int, typer.Option(metavar="N", help="Sum 2F over so many equal parts of the span.")] = 1,
    noise: Annotated[
        float | None,
        typer.Option(metavar="ASD", help="In strain per root Hz, such as 1e-23. By default a running median."),
    ] = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="demodulation or resampling. By default the faster.")
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", help="How many candidates to list.")] = 10,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the result: .png, .svg or .pdf.")] = None,
    inject: Annotated[
        str | None,
        typer.Option(metavar="KEY=VALUE,...", help="Add a wave, such as h0=1e-24. Without files, also make the noise."),
    ] = None,
    save_sfts: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the data of --inject as SFT files.")
    ] = None,
    device: DeviceOption = None,
    api: ApiOption = None,
    json: JsonOption = False,
) -> None:
    """Search SFT files for a continuous gravitational wave. A stand-in for Einstein@Home's app: it fetches no work."""
    from scops.cli.progress import reporter
    from scops.runtime.discovery import ways_in
    from scops.science import plots
    from scops.science.cw import search, sft
    from scops.science.cw.injection import Injection
    from scops.science.cw.plot import draw

    ranges = parse_range(f0, "--f0"), parse_range(f1, "--f1")
    request = search.Request(ra, dec, *ranges, epoch, segments, noise, method and method.strip().lower(), top)
    injection = None if inject is None else Injection.parse(inject, *ranges, has_files=bool(files))
    if save_sfts and (files or not injection):
        raise InputError("--save-sfts is for made-up data: give --inject, and no SFT files")
    if plot:
        plots.require(plot)
    chosen = ways_in(device, api, tell)[0]
    with reporter() as shown:
        setting, sfts = search.gather(request, files or [], injection, shown)
        if save_sfts:
            comment = f"Made up by scops cw --ra {ra} --dec {dec} --epoch {setting.epoch} --inject {injection}"
            shown.notice(f"Wrote {' and '.join(map(str, sft.write(sfts, save_sfts, comment)))}")
        result = search.search(request, setting, sfts, chosen, shown)
    _show(result, json)
    try:
        if plot:
            draw(result, plot)
    except StorageError as error:  # standard output has its one object already
        tell(f"scops: {error}")
        raise typer.Exit(1) from None


def _show(result: "Result", json: bool) -> None:
    if json:
        show_json(result.as_json())
        return
    rows = [[str(n), f"{c.f0:.9f}", f"{c.f1:.6e}", f"{c.two_f:.2f}"] for n, c in enumerate(result.candidates, 1)]
    show_table([["rank", "f0 (Hz)", "f1 (Hz/s)", "2F"], *rows])
    setting = result.setting
    show(
        f"At GPS {setting.epoch:.15g}. On noise, 2F is chi-squared with {4 * len(setting.segments)} degrees of freedom."
    )
