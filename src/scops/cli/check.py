"""`scops check`"""

import re
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scops.cli import options
from scops.cli.output import show, show_json, show_table

if TYPE_CHECKING:
    from scops.runtime.check import CompileReport

_OUTCOMES = {True: "ok", False: "FAILED", None: "not checked"}
_COLUMNS = {"registers": "registers", "spilled_bytes": "spilled", "stack_bytes": "stack", "local_memory": "local"}
_DIAGNOSTIC = re.compile(r"\b(warning|note):")


def check(
    files: Annotated[list[Path], typer.Argument(metavar="FILE.cl...", help="Compile each of these OpenCL C sources.")],
    defines: Annotated[list[str] | None, typer.Option("-D", metavar="NAME=VALUE", help="Define a macro.")] = None,
    folders: Annotated[
        list[str] | None, typer.Option("-I", metavar="DIR", help="Search this folder for includes.")
    ] = None,
    others: Annotated[str, typer.Option("--options", metavar="TEXT", help="Pass these other build options.")] = "",
    chips: Annotated[
        list[str] | None,
        typer.Option(
            "--arch", metavar="CHIP", help="Compile for this chip instead of sm_90 or gfx90a. It may be repeated."
        ),
    ] = None,
    api: Annotated[
        str | None, typer.Option(metavar="NAME", help="Compile only for cuda, hip or opencl. The default is all three.")
    ] = None,
    emit: Annotated[
        str | None, typer.Option(metavar="KIND", help="Also print the translation as cuda, ptx or hip.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Compile a kernel for every API, with no GPU needed."""
    from scops.compiler.options import parse_options
    from scops.runtime.check import check as run
    from scops.runtime.sources import read_source

    named = parse_options([word for define in defines or () for word in ("-D", define)]).defines
    reports = []
    for source in [read_source(file, named, folders or (), others) for file in files]:
        for report in run(source, api, chips or (), emit):
            reports.append(report)
            if not json:
                _show(report, len(files) > 1)
    if json:
        show_json({"targets": [asdict(report) for report in reports]})
    if {report.ok for report in reports} - {None} != {True}:
        raise typer.Exit(1)


def _show(report: "CompileReport", names_file: bool) -> None:
    if report.code:
        show(report.code)
    heading = f"{report.file}: {report.api}" if names_file else report.api
    show(f"{heading}{f' ({report.target})' if report.target else ''}: {_OUTCOMES[report.ok]}")
    for line in report.log.splitlines():
        if not report.ok or _DIAGNOSTIC.search(line):
            show(f"  {line}")
    rows = [
        [f"  {kernel['name']}", *("-" if kernel[key] is None else str(kernel[key]) for key in _COLUMNS)]
        for kernel in report.kernels
    ]
    if rows:
        show_table([["  kernel", *_COLUMNS.values()], *rows])
