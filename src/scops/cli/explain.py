"""`scops explain`"""

from dataclasses import asdict
from typing import Annotated

import typer

from scops.cli import options
from scops.cli.output import show_result, tell


def explain(
    what: Annotated[
        str,
        typer.Argument(metavar="NAME|FILE.py", help="Name a workload of `scops bench --list`, or a file of your own."),
    ],
    workload: Annotated[
        str | None, typer.Option(metavar="NAME", help="Choose this workload in a file that has several.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Use the workload's small size, as suits a CPU.")] = False,
    device: options.Device = None,
    api: options.Api = None,
    json: options.Json = False,
) -> None:
    """Find by experiment what limits a workload. It may be memory, arithmetic, transfers, launches or the host."""
    from scops.bench.explain import explanation
    from scops.runtime.discovery import devices_of_card

    handle = explanation.choose_one(what, workload)
    found = explanation.explain(handle, devices_of_card(device, api, tell)[0], quick)
    heading = f"{found.workload} on {found.device} ({found.api}). Limit: {found.limit}"
    show_result(json, asdict(found), heading, *(f"  {line}" for line in found.evidence))
