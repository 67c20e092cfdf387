"""`scops devices`"""

from typing import Any

from scops.cli.common import JsonOption, show, show_json


def devices(json: JsonOption = False) -> None:
    """List each card with its APIs, and why any cannot be used."""
    from scops.runtime.discovery import report

    found = report()
    if json:
        show_json(found)
    else:
        show("\n".join([line for device in found["devices"] for line in _describe(device)] + found["notes"]))


def _describe(device: dict[str, Any]) -> list[str]:
    width = max(len(api["api"]) for api in device["apis"])
    lines = [f"{device['index']}  {device['name']}  [{device['id']}]"]
    for api in device["apis"]:
        lines.append(f"     {api['api']:{width}}  " + ("usable" if api["usable"] else f"not usable: {api['reason']}"))
    return lines
