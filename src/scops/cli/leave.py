"""`scops leave`"""

from pathlib import Path

from scops.cli import options
from scops.cli.output import show_result


def leave(folder: options.WorkFolder = Path(), json: options.Json = False) -> None:
    """Send PrimeNet what is finished, and give back the other assignments."""
    from scops.cli.progress import reporter
    from scops.gimps import membership

    with reporter() as shown:
        returned = membership.leave(folder, shown)
    count = "1 assignment" if len(returned) == 1 else f"{len(returned):,} assignments"
    show_result(json, {"returned": returned}, f"The folder has left PrimeNet, and has given back {count}.")
