"""`scops verify`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from scops.base.stop import stop_on_signals
from scops.cli.common import ApiOption, DeviceOption, JsonOption, show, show_json


def verify(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Check this .proof file, which any GIMPS program may have made.")
    ],
    device: DeviceOption = None,
    api: ApiOption = None,
    json: JsonOption = False,
) -> None:
    """Check the proof of a PRP test."""
    from scops.base.job import JobContext
    from scops.cli.progress import reporter
    from scops.mersenne.primality.verify import verify as run
    from scops.runtime.discovery import DeviceRequest

    with stop_on_signals() as stop, reporter() as shown:
        verdict = run(file, DeviceRequest(device, api), JobContext(shown, stop))
    number = "/".join([f"M{verdict.exponent}", *verdict.known_factors])
    if json:
        show_json(asdict(verdict))
    elif verdict.valid:
        nature = "a probable prime" if verdict.is_prime else "composite"
        show(f"The proof is valid. {number} is {nature}: res64 {verdict.res64}")
    else:
        show(f"The proof for {number} is NOT valid.")
    if not verdict.valid:
        raise typer.Exit(1)
