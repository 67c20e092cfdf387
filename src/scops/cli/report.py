"""`scops report`"""

from pathlib import Path
from typing import Annotated

import typer

from scops.cli.common import JsonOption, show, show_json


def report(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE", help="Give files of `scops bench` or `qualify`, or references such as h100."),
    ],
    out: Annotated[Path, typer.Option(metavar="PAGE.html", help="Write the page to this file.")],
    json: JsonOption = False,
) -> None:
    """Draw result files side by side, as one self-contained HTML page."""
    from scops.bench.report.page import write_page

    write_page(files, out)
    if json:
        show_json({"page": str(out)})
    else:
        show(f"Wrote {out}")
