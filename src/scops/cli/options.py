"""The options that commands share."""

from pathlib import Path
from typing import Annotated

import typer

from scops.base.stop import SAVE_SECONDS

Device = Annotated[
    str | None,
    typer.Option(
        "--device",
        metavar="INDEX|ID|cpu",
        help="Use this device, as `scops devices` lists it. The default is the best one.",
    ),
]
Devices = Annotated[
    str | None,
    typer.Option(metavar="0,2", help="Use these devices, as `scops devices` lists them. The default is every card."),
]
Api = Annotated[
    str | None,
    typer.Option(
        "--api",
        metavar="NAME",
        help="Use cuda, hip, opencl, or a driver such as opencl:pocl. The default is the best one.",
    ),
]
Plan = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Use the plan that `scops tune` lists with this name or prefix. The default is the fastest.",
    ),
]
Markdown = Annotated[bool, typer.Option("--markdown", help="Print Markdown, for a forum post.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object; messages go to standard error.")]
WorkFolder = Annotated[
    Path, typer.Argument(metavar="DIR", help="Work in this folder. The default is the current one.", show_default=False)
]
JobFolder = Annotated[
    Path, typer.Option("--dir", metavar="DIR", help="Keep the checkpoints and result lines in this folder.")
]
SaveEvery = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help=f"Save a checkpoint this often, in seconds or as in 30m. The default is {SAVE_SECONDS:g}."
    ),
]
Proof = Annotated[
    str | None,
    typer.Option(
        metavar="POWER", help="Make PRP proofs of this power: 1 to 13, auto for the usual one, or 0 for none."
    ),
]
StopAfterFactor = Annotated[
    str | None,
    typer.Option(
        metavar="never|level|class", help="End trial factoring with the bit level or class that has a factor."
    ),
]
User = Annotated[str | None, typer.Option(metavar="NAME", help="Put this GIMPS user name in results.")]
Polite = Annotated[
    bool | None, typer.Option(help="Pause many times a second, to keep a desktop usable.", show_default=False)
]
CoreClock = Annotated[
    str | None, typer.Option(metavar="BEFORE,AFTER", help="Give the core clock in MHz before and after you changed it.")
]
MemoryClock = Annotated[
    str | None,
    typer.Option(metavar="BEFORE,AFTER", help="Give the memory clock in MHz before and after you changed it."),
]
Mismatch = Annotated[
    str, typer.Option(metavar="SHARE", help="Space the grid of --radius so that a signal loses this share on average.")
]
TableOut = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the candidates and the settings as .ecsv or .fits.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run the trials on the workers of this Dask scheduler.")
]
SavePieces = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Save a checkpoint only this often, as in 30m. The default is after each piece."),
]


def save_seconds(save_every: str | None, default: float = SAVE_SECONDS) -> float:
    """The value of --save-every."""
    from scops.gimps.settings import convert

    return default if save_every is None else float(convert("save_every", save_every, "--save-every"))
