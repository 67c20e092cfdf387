"""The suite's peaks beside clpeak's on the same card, and on an H100 beside that card's known limits.

    scops bench transfers card --out run.json
    python benchmarks/peaks.py run.json PATH/TO/clpeak [--seconds 20]

Each must reach 95% through every API. clpeak's figure is that of its best vector width. Of several cards with one name
it runs on the first, so hide the others. The exit status is 1 if a figure is absent or invalid, 2 for bad input, and
otherwise 3 if a target is missed.
"""

import argparse
import itertools
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import scops
from scops.bench.results.file import load

TARGET = 0.95
H100 = {"triad": 2980, "fp32": 64900, "fp64": 33400}
FLAGS = ["--global-bandwidth", "--compute-sp", "--compute-dp", "--compute-integer", "--transfer-bandwidth"]
SECTIONS = {"Global memory": "read", "Single-precision": "fp32", "Double-precision": "fp64", "Integer compute": "int32"}
TRANSFERS = {"enqueueWriteBuffer": "upload", "enqueueReadBuffer": "download"}
MOST_PLATFORMS = 8


def figures_in(lines):
    """By workload. It reads no further than the last that is needed, since the tests after that are slow."""
    figures, section = {}, None
    for line in lines:
        label, colon, value = (part.strip() for part in line.partition(":"))
        if not colon:
            section = next((name for start, name in SECTIONS.items() if label.startswith(start)), None)
        elif (name := section or TRANSFERS.get(label)) and re.fullmatch(r"\d+\.\d+", value):
            figures[name] = max(figures.get(name, 0), float(value))
            if name == "download":
                break
    return figures


def device_in(lines):
    """The name and the driver's version from the head of clpeak's output, or None if it has no such device."""
    name = None
    for line in lines:
        label, _, value = (part.strip() for part in line.partition(":"))
        name = value if label == "Device" else name
        if label == "Driver version":
            return name, value.rpartition(" (")[0]
    return None


def run_clpeak(program, card, seconds):
    """Its loader may list other drivers than ours, so each device is tried until its output names the card."""
    deadline = time.monotonic() + seconds
    for platform in range(MOST_PLATFORMS):
        for index in itertools.count():
            command = [program, "-p", str(platform), "-d", str(index), *FLAGS]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, errors="replace") as process:
                timer = threading.Timer(deadline - time.monotonic(), process.kill)
                timer.start()
                try:
                    if not (found := device_in(process.stdout)):
                        break
                    if found[0] == card.name and card.software.get("opencl", "").endswith(f"driver {found[1]}"):
                        return figures_in(process.stdout)
                finally:
                    timer.cancel()
                    process.kill()
    print(f"clpeak did not find {card.name} under the driver that scops used", file=sys.stderr)
    return {}


def compare(run, rival, figures):
    """Prints each row, and yields whether it is met, or None if that cannot be said."""
    for (name, theirs), api in itertools.product(figures.items(), run.device.software):
        ours = next((result for result in run.results if (result.workload, result.api) == (name, api)), None)
        if name in run.skipped:
            continue
        if not (ours and ours.valid and theirs):
            print(f"{name:10}{api:13}no figure from {rival if ours and ours.valid else 'scops'}")
            yield None
            continue
        ratio = ours.value / theirs
        verdict = "met" if ratio >= TARGET else "MISSED"
        print(
            f"{name:10}{api:13}{ours.value:10.1f} {ours.unit:9}{rival:7}{theirs:10.1f}   ratio {ratio:.3f}   {verdict}"
        )
        yield ratio >= TARGET


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("clpeak", type=Path)
    parser.add_argument("--seconds", type=float, default=20, help="after which clpeak is stopped")
    options = parser.parse_args()
    try:
        run = load(options.results)
        found = run_clpeak(options.clpeak.absolute(), run.device, options.seconds)
    except (scops.Error, OSError) as error:
        parser.error(str(error))
    met = list(compare(run, "clpeak", {name: found.get(name) for name in [*SECTIONS.values(), *TRANSFERS.values()]}))
    if "H100 80GB HBM3" in run.device.name:
        met += compare(run, "known", H100)
    return 1 if None in met else 0 if all(met) else 3


if __name__ == "__main__":
    sys.exit(main())
