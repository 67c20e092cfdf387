"""`scops devices`"""

from typing import Any

from scops.cli import options
from scops.cli.output import show_result


def devices(json: options.Json = False) -> None:
    """List each card with its APIs, and why any cannot be used."""
    from scops.runtime.discovery import report

    found = report()
    lines = [line for device in found["devices"] for line in _describe(device)]
    show_result(json, found, *lines, *found["notes"])


def _describe(device: dict[str, Any]) -> list[str]:
    width = max(len(api["api"]) for api in device["apis"])
    lines = [f"{device['index']}  {device['name']}  [{device['id']}]"]
    for api in device["apis"]:
        lines.append(f"     {api['api']:{width}}  " + ("usable" if api["usable"] else f"not usable: {api['reason']}"))
    return lines
