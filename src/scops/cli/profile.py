"""`scops profile`"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scops.base.errors import InputError
from scops.base.quantities import parse_size
from scops.cli import options
from scops.cli.output import check_places, show, show_json, show_result, table_text, tell, try_to_save

if TYPE_CHECKING:
    from scops.bench.profile.result import Profile


def apart(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """scops's own words, and those of the program to profile, which must reach it exactly as they were typed."""
    end = words.index("--") if words and words[0] == "profile" and "--" in words else len(words)
    return list(words[:end]), list(words[end + 1 :])


def profile(
    context: typer.Context,
    stray: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- PROGRAM ARGS", help="Run this program, with these arguments.", show_default=False),
    ] = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="Also run the heaviest kernels through every API, and compare them.")
    ] = False,
    capture_limit: Annotated[
        str, typer.Option(metavar="SIZE", help="Let --replay use this much temporary disk space.")
    ] = "8GB",
    sleep_wait: Annotated[
        bool, typer.Option("--sleep-wait", help="Make the program sleep while it waits for the card.")
    ] = False,
    trace: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a timeline for Perfetto.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the profile for `scops report`.")] = None,
    boinc: Annotated[
        bool, typer.Option("--boinc", help="Only print the lines that do this for BOINC's applications.")
    ] = False,
    read: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Profile what those lines have recorded in this folder.")
    ] = None,
    device: Annotated[
        str | None,
        typer.Option(metavar="INDEX|ID|cpu", help="Examine kernels on this device. The default is the program's."),
    ] = None,
    api: Annotated[
        str | None, typer.Option(metavar="NAME", help="Compare the program's own API with only this one.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Say where an OpenCL program's time goes. The program needs no change, and keeps its output and exit status."""
    from scops.bench.profile import analysis, library
    from scops.bench.profile.boinc import instructions
    from scops.bench.results import file as result_files
    from scops.runtime.discovery import DeviceRequest

    command: list[str] = context.obj or []
    if stray:
        raise InputError(f"put two hyphens before the program, as in: scops profile -- {stray[0].strip()}")
    if bool(command) + boinc + (read is not None) > 1:
        raise InputError("give only one of a program, --boinc and --read")
    if not (capture_bytes := parse_size(capture_limit, "--capture-limit")):
        raise InputError("--capture-limit must be above 0")
    capture_bytes *= replay
    if boinc:
        if (sleep_wait and replay) or trace or out:
            raise InputError("--boinc takes either --replay or --sleep-wait. Give --trace and --out later, with --read")
        lines = instructions(library.built(tell), sleep_wait, capture_bytes)
        show_result(json, {"lines": lines}, *lines)
        return
    _check_files(out, trace, command)
    asked = analysis.ProfileRequest(capture_bytes, sleep_wait, trace, DeviceRequest(device, api), json)
    found = analysis.profile_folder(read, asked, tell) if read else analysis.profile_program(command, asked, tell)
    is_saved = not out or try_to_save(lambda: result_files.write(found.as_json(), out))
    if json:
        show_json(found.as_json())
    else:
        (show if read else tell)(_text(found))
    raise typer.Exit(found.status or int(not is_saved))


def _check_files(out: Path | None, trace: Path | None, command: Sequence[str]) -> None:
    check_places(out)
    if trace and (trace.is_dir() or trace.suffix.lower() == ".py"):
        raise InputError(f"--trace needs a file for the timeline, such as trace.json, not {trace}")
    check_places(trace)
    files = [path.resolve() for path in (out, trace) if path]
    if len(set(files)) < len(files):
        raise InputError("--out and --trace name the same file")
    if taken := next((word for word in command if word and Path(word).absolute() in files), None):
        raise InputError(f"{taken} is one of the program's own files: give --out or --trace another name")


def _text(found: "Profile") -> str:
    from scops.bench.profile import text

    if not found.device:
        return f"{found.program}: {' '.join(found.notes)}"
    return "\n".join([text.headline(found), table_text(text.table(found)), *text.remarks(found)])
