"""`scops bench`"""

import shutil
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scops.base.errors import InputError
from scops.base.quantities import parse_duration
from scops.base.stop import stop_on_signals
from scops.cli import options
from scops.cli.output import check_places, show, show_json, show_table, tell, try_to_save

if TYPE_CHECKING:
    from scops.bench.loading import Handle
    from scops.bench.results.model import Run

_WIDEST = 120


def bench(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME... or FILE.py]", help="Run these workloads, groups or files. The default is the suite."
        ),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Use smaller sizes and fewer rounds.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the results, for diff and report.")] = None,
    label: Annotated[str, typer.Option(metavar="TEXT", help="Name this run. The default is the device's name.")] = "",
    pictures: Annotated[Path | None, typer.Option(metavar="DIR", help="Save what the workloads draw.")] = None,
    timeout: Annotated[
        str | None, typer.Option(metavar="SECONDS", help="Count a step as hung after this long. The default is 20.")
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="Show the workloads, and run none.")] = False,
    markdown: options.Markdown = False,
    device: options.Device = None,
    api: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use only cuda, hip, opencl, or one driver such as opencl:pocl.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Compare the APIs of a device. It says which runs each workload faster, at what power, and why."""
    from scops.bench.harness.pace import STEP_SECONDS
    from scops.bench.harness.run import BenchOptions, BenchSession
    from scops.bench.loading import choose
    from scops.bench.results import file as result_files
    from scops.bench.results.markdown import as_markdown
    from scops.runtime.discovery import devices_of_card

    if markdown and (json or listing):
        raise InputError(f"give only one of --markdown and {'--json' if json else '--list'}")
    seconds = STEP_SECONDS if timeout is None else parse_duration(timeout, "--timeout")
    chosen = BenchOptions(quick, label, seconds, pictures)
    handles = choose(names or (), everything=listing)
    if listing:
        _list(handles, json)
        return
    devices = devices_of_card(device, api, tell)
    check_places(out, pictures)
    with stop_on_signals() as stop:
        tell(f"Measuring {devices[0].name} through {', '.join(each.api for each in devices)}")
        found = BenchSession(handles, devices, chosen, stop, lambda line: tell(_plain(line))).run()
        is_saved = True
        if out and (found.results or not stop.status):
            is_saved = try_to_save(lambda: result_files.save(found, out))
        if json:
            show_json(result_files.as_json(found))
        elif markdown:
            show(as_markdown(found))
        else:
            _show(found)
    if stop.status or not is_saved or not all(result.valid for result in found.results):
        raise typer.Exit(stop.status or 1)


def _list(handles: "list[Handle]", json: bool) -> None:
    keys = ("name", "group", "unit", "tests")
    rows = [[getattr(handle, key) for key in keys] for handle in handles]
    if json:
        show_json({"workloads": [dict(zip(keys, row, strict=True)) for row in rows]})
    else:
        show_table([keys, *([_plain(cell) for cell in row] for row in rows)])


def _show(found: "Run") -> None:
    from scops.bench.results import text as summary

    width = max(40, min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST))
    show(textwrap.fill(_plain(summary.headline(found)), width) + "\n")
    if found.verdicts:
        show_table([[_plain(cell) for cell in row] for row in summary.table(found)])
        show("")
    for line in summary.reasons(found):
        show(textwrap.fill(_plain(line), width, subsequent_indent="    ", break_on_hyphens=False))


def _plain(text: str) -> str:
    """The text with spaces for control characters: a name or a message must not steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
