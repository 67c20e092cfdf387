"""`scops cw`"""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import platformdirs
import typer

from scops.base.errors import InputError, StorageError
from scops.base.job import CheckpointDir, JobContext
from scops.base.quantities import parse_dec, parse_frequency, parse_integer, parse_ra, parse_range, parse_real
from scops.base.stop import SAVE_SECONDS, stop_on_signals
from scops.base.store import remove
from scops.cli.common import (
    ApiOption,
    DeviceOption,
    JsonOption,
    SaveOption,
    check_places,
    show,
    show_json,
    show_table,
    tell,
)

if TYPE_CHECKING:
    from scops.science.cw.search import Request, Result


def cw(
    ra: Annotated[str, typer.Option(metavar="DEG|H:M:S", help="Right ascension, J2000.")],
    dec: Annotated[str, typer.Option(metavar="DEG|D:M:S", help="Declination, J2000.")],
    f0: Annotated[str, typer.Option(metavar="LO:HI", help="The wave's frequencies in Hz, or just one.")],
    files: Annotated[list[Path] | None, typer.Argument(metavar="SFT...", help="Files, or folders of them.")] = None,
    f1: Annotated[str, typer.Option(metavar="LO:HI", help="Its spin-downs in Hz/s, or just one.")] = "0",
    epoch: Annotated[
        str | None, typer.Option(metavar="GPS", help="When those hold. By default the start of the data.")
    ] = None,
    segments: Annotated[str, typer.Option(metavar="N", help="Sum 2F over so many equal parts of the span.")] = "1",
    noise: Annotated[
        str | None,
        typer.Option(metavar="ASD", help="In strain per root Hz, such as 1e-23. By default a running median."),
    ] = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="demodulation or resampling. By default the faster.")
    ] = None,
    top: Annotated[str, typer.Option(metavar="N", help="How many candidates to list.")] = "10",
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the result: .png, .svg or .pdf.")] = None,
    inject: Annotated[
        str | None,
        typer.Option(metavar="KEY=VALUE,...", help="Add a wave, such as h0=1e-24. Without files, also make the noise."),
    ] = None,
    save_sfts: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the data of --inject as SFT files.")
    ] = None,
    folder: Annotated[
        Path | None, typer.Option("--dir", metavar="DIR", help="For the checkpoint and the result. By default here.")
    ] = None,
    save_every: SaveOption = None,
    device: DeviceOption = None,
    api: ApiOption = None,
    json: JsonOption = False,
) -> None:
    """Search SFT files for a continuous gravitational wave. A stand-in for Einstein@Home's app: it fetches no work."""
    from scops.cli.progress import reporter
    from scops.gimps.settings import convert
    from scops.runtime.discovery import devices_of_card
    from scops.science import plots
    from scops.science.cw import search, sft
    from scops.science.cw.injection import Injection
    from scops.science.cw.plot import draw

    ranges = parse_range(f0, "--f0", parse_frequency), parse_range(f1, "--f1", partial(parse_real, unit="Hz/s"))
    request = search.Request(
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
    seconds = SAVE_SECONDS if save_every is None else convert("save_every", save_every, "--save-every")
    folder = _result_folder(folder)
    chosen = devices_of_card(device, api, tell)[0]
    inputs = asdict(request) | {"files": list(map(str, files or ())), "inject": injection and str(injection)}
    with contextlib.ExitStack() as until_kept:
        with reporter() as shown:
            setting, sfts = search.gather(request, files or [], injection, shown)
            if save_sfts:
                place = f"--ra {request.ra} --dec {request.dec}"
                comment = f"Made up by scops cw {place} --epoch {setting.epoch} --inject {injection}"
                shown.notice(f"Wrote {' and '.join(map(str, sft.write(sfts, save_sfts, comment)))}")
            own_files, scan = search.files_of(request, sfts, folder, shown), setting.scan(sfts, request, chosen)
            stop = until_kept.enter_context(stop_on_signals())  # so that a late Ctrl-C cannot hide the result
            result = search.search(request, setting, scan, own_files, JobContext(shown, stop, seconds))
        content = _keep(result, inputs, own_files)
        if json:
            show_json(content)
        else:
            _show(request, result)
    try:
        if plot:
            draw(result, plot)
    except StorageError as error:  # standard output has its one object already
        tell(f"scops: {error}")
        raise typer.Exit(1) from None
    if not content["result_file"]:
        raise typer.Exit(1)


def _keep(result: "Result", inputs: Mapping[str, object], files: CheckpointDir) -> dict[str, object]:
    """Gives the result's JSON. A failure to write must not keep that from being shown."""
    from scops.science import result_file
    from scops.science.cw import checkpoint

    path = files.path(".json")
    content = result.as_json() | {"result_file": str(path)}
    try:
        result_file.write(path, content, inputs)
    except StorageError as error:
        tell(f"scops: {error}")
        return content | {"result_file": None}
    tell(f"The result is kept in {path}")
    with contextlib.suppress(StorageError):
        remove(files.path(checkpoint.SUFFIX))
    return content


def _result_folder(given: Path | None) -> Path:
    """Shared data often lie in a folder that cannot be written to."""
    try:
        check_places(None, given or Path())
    except InputError:
        if given:
            raise
        given = platformdirs.user_data_path("scops", appauthor=False)
        check_places(None, given)
    return given or Path()


def _show(request: "Request", result: "Result") -> None:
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
