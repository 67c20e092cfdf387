"""`scops report`"""

from pathlib import Path
from typing import Annotated

import typer

from scops.base.errors import InputError
from scops.cli import options
from scops.cli.output import show, show_result


def report(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE", help="Give files of bench, qualify or profile, or references such as h100."),
    ],
    out: Annotated[Path | None, typer.Option(metavar="PAGE.html", help="Write the page to this file.")] = None,
    markdown: options.Markdown = False,
    json: options.Json = False,
) -> None:
    """Draw result files side by side, as one self-contained HTML page."""
    from scops.bench.references import locate
    from scops.bench.report.page import write_page
    from scops.bench.results.file import load
    from scops.bench.results.markdown import as_markdown

    if markdown and json:
        raise InputError("give only one of --markdown and --json")
    if not (out or markdown):
        raise InputError("give --out PAGE.html for a page, or --markdown for text")
    if out:
        write_page(files, out)
    if markdown:
        show("\n\n".join(as_markdown(load(locate(name))) for name in files))
    else:
        show_result(json, {"page": str(out)}, f"Wrote {out}")
