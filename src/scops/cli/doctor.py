"""`scops doctor`"""

from collections.abc import Iterator
from itertools import groupby
from typing import Annotated, Any

import typer

from scops.base.progress import duration
from scops.base.quantities import parse_real
from scops.base.stop import stop_on_signals
from scops.cli import options
from scops.cli.output import show_result


def doctor(
    watts: Annotated[
        str | None, typer.Option(metavar="N", help="Take the power under load from a wall meter that shows this.")
    ] = None,
    device: options.Device = None,
    api: options.Api = None,
    json: options.Json = False,
) -> None:
    """Check and time a device, for a bug report. The report holds nothing personal."""
    from scops.bench.doctor import examine
    from scops.cli.progress import reporter

    wall_watts = None if watts is None else parse_real(watts, "--watts", unit="W")
    with stop_on_signals() as stop, reporter() as shown:
        found = examine(device, api, wall_watts, shown, stop)
    show_result(json, found, *_lines(found))
    if stop.status or found["failures"]:
        raise typer.Exit(stop.status or 1)


def _lines(found: dict[str, Any]) -> Iterator[str]:
    yield from (found["software"], found["host"])
    for device in found["devices"]:
        yield f"\n{device['index']}  {device['name']}"
        for api in device["apis"]:
            yield f"     {api['api']}: " + (api["software"] if api["usable"] else f"not usable: {api['reason']}")
    if found["device"]:
        yield "\nTested: " + found["device"] + (f" ({found['chip']})" if found["chip"] else "")
    for api, limits in found["limits"].items():
        yield f"  {api}: {_limits(limits)}"
    if found["checks"]:
        yield f"  The self-test ran {found['checks']} checks."
    for (job, unit), timings in groupby(found["timings"], lambda timing: (timing["job"], timing["unit"])):
        yield f"  {job}, in {unit}:"
        yield from (f"  {timing['speed']:12,.1f}  {timing['plan']} through {timing['api']}" for timing in timings)
    if load := found["load"]:
        yield f"  At full load, with {load['spilled_bytes']} bytes spilled:"
        yield from (f"    {line}" for line in load["readings"])
        yield f"    A whole test takes {duration(load['test_seconds'])}{_energy(load)}."
    yield "\nFAILED:" if found["failures"] else "\nEvery check passed."
    yield from (f"  {line}" for line in found["failures"])
    if found["remedies"]:
        yield "Advice:"
    yield from (f"  {line}" for line in found["remedies"])


def _limits(limits: dict[str, Any]) -> str:
    fp64 = f"FP64 at 1/{1 / limits['fp64_rate']:.0f}" if limits["fp64_rate"] else "no FP64"
    return (
        f"{limits['compute_units']} compute units, {limits['memory'] >> 20:,} MB, cache {limits['cache'] >> 10:,} KB, "
        f"{fp64}, groups of {max(limits['group_size'], limits['declared_group_size'])} "
        f"with {limits['local_memory'] >> 10} KB"
    )


def _energy(load: dict[str, Any]) -> str:
    source = "by the wall meter" if load["is_wall_meter"] else "by the card's sensor"
    return f", and {load['test_kwh']:.3g} kWh at {load['watts']:.0f} W {source}" if load["watts"] else ""
