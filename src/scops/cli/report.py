"""`scops report`"""

from pathlib import Path
from typing import Annotated

import typer

from scops.cli import options
from scops.cli.output import show_result


def report(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE", help="Give files of `scops bench` or `qualify`, or references such as h100."),
    ],
    out: Annotated[Path, typer.Option(metavar="PAGE.html", help="Write the page to this file.")],
    json: options.Json = False,
) -> None:
    """Draw result files side by side, as one self-contained HTML page."""
    from scops.bench.report.page import write_page

    write_page(files, out)
    show_result(json, {"page": str(out)}, f"Wrote {out}")
