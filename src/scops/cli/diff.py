"""`scops diff`"""

from dataclasses import asdict
from typing import Annotated

import typer

from scops.cli import options
from scops.cli.output import show, show_json, show_table

_FILE_HELP = (
    "Give a file of `scops bench` or `qualify`, a reference such as h100, or Phoronix's composite.xml[:SYSTEM]."
)


def diff(
    a: Annotated[str, typer.Argument(metavar="A", help=_FILE_HELP)],
    b: Annotated[
        str | None, typer.Argument(metavar="B", help="Give the second file, unless A has two systems.")
    ] = None,
    clock: Annotated[
        str | None, typer.Option(metavar="A,B", help="Give the core clocks in MHz. The default is what scops recorded.")
    ] = None,
    memory_clock: Annotated[
        str | None, typer.Option(metavar="A,B", help="Give the memory clocks in MHz, in the same form.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Compare two result files. It says whether the clock, the card or the host explains each difference."""
    from scops.bench.diff import text
    from scops.bench.diff.comparison import compare
    from scops.bench.diff.reading import read_sides

    comparison = compare(*read_sides(a, b, clock, memory_clock))
    if json:
        show_json(asdict(comparison))
        return
    show("\n".join([*text.sources(comparison), "", *text.findings(comparison), *text.advice(comparison)]))
    for table in text.tables(comparison):
        show("")
        show_table(table)
