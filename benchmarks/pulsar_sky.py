"""Times blind searches for PSR J0030+0451 that start 60 arcseconds off. Exits with status 1 on a miss.

    python benchmarks/pulsar_sky.py [FT1] [--directions 4] [--radius 90] [--f0 200:210] [--f1=LO:HI] [--window T]

The photons are by default those of the pint-pulsar package. Each search must find the published spin with H over 8,000,
and the published position within an arcsecond. It is timed on the host's clock, from reading the file to its result.
Its trials' time is their number times the device's own time for one, and on a card must be 70% of that. The first
search also loads libraries and may compile, so it is held to that only if it is the only one.
"""

import argparse
import math
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from scops.base.job import JobContext
from scops.base.progress import Reporter
from scops.base.quantities import parse_range
from scops.base.stop import Stop
from scops.science.pulsar import choice
from scops.science.pulsar.inputs.events import Selection, read_photons
from scops.science.pulsar.inputs.par import Position
from scops.science.pulsar.pairs import Pairs
from scops.science.pulsar.search import BoxSearch, PulsarQuery, search
from scops.science.sky import coordinates, east_and_north, unit_vector
from scops.science.workers import SearchWorkers, local_cards

FILE, WEIGHTS = "J0030+0451_P8_15.0deg_239557517_458611204_ft1weights_GEO_wt.gt.0.4.fits", "PSRJ0030+0451"
PUBLISHED, SPIN, LEAST_SHARE = (7.6142773, 4.861033), 205.5306991, 0.7


def device_seconds(selection, query, ranges, cards):
    """Of the first stage's FFTs, from a sample of them."""
    photons = read_photons(selection, query.position, None, Reporter(), Stop())
    pairs = Pairs.of(photons, ranges.window, Reporter(), True)
    stage = BoxSearch.of(query, ranges, pairs, photons.span).stage
    sweep = choice.ready(cards[0], pairs, stage.grid, ranges, stage.sky, Reporter(), Stop()).sweep
    count, times = min(sweep.capacity, 8 if sweep.device.kind == "cpu" else 1000), []
    for _ in range(3):
        began = sweep.device.mark()
        sweep.start(0, count)
        times.append(sweep.device.mark().seconds_since(began) / count)
    print(f"  {stage.size:,} FFTs at {stage.points} points of the sky, {1e6 * min(times):,.1f} us each")
    return stage.size * min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path, metavar="FT1")
    parser.add_argument("--directions", type=int, default=4)
    parser.add_argument("--radius", type=float, default=90)
    parser.add_argument("--f0", default="200:210")
    parser.add_argument("--f1", default="-2e-13:0", help="as in --f1=-1e-14:0; the default has any recycled pulsar's")
    parser.add_argument("--window", type=float, default=2.0**21)
    parser.add_argument("--device")
    options, is_missed, in_trials = parser.parse_args(), False, None
    sys.stdout.reconfigure(line_buffering=True)  # a run that is cut short keeps what it has measured
    file = options.file or Path(find_spec("pint").origin).parent / "data" / "examples" / FILE
    selection, cards = Selection([file], weights=WEIGHTS), local_cards(options.device, None, print)[:1]
    spins, source = (parse_range(options.f0, "--f0"), parse_range(options.f1, "--f1")), unit_vector(*PUBLISHED)
    print(
        f"{cards[0][0].name}: radius {options.radius:g}, f0 {options.f0}, f1 {options.f1}, window {options.window:.0f}"
    )
    for number, bearing in enumerate(np.linspace(0.5, 0.5 + 2 * np.pi, options.directions, endpoint=False)):
        offset = math.radians(1 / 60) * np.array([math.sin(bearing), math.cos(bearing)]) @ east_and_north(*PUBLISHED)
        query = PulsarQuery(Position(*coordinates(source + offset)), *spins, options.window, radius=options.radius)
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            result = search(selection, query, SearchWorkers(cards), Path(folder), JobContext(save_seconds=0))
            seconds = time.perf_counter() - began
        best = result.candidates[0]
        away = 3600 * math.degrees(np.linalg.norm(unit_vector(best.position.ra, best.position.dec) - source))
        found = f"from {math.degrees(bearing):3.0f} degrees: "
        found += f"{best.fold.spin.f0:.7f} Hz, H {best.fold.h:.0f}, {away:.2f} arcsec off"
        if not (abs(best.fold.spin.f0 - SPIN) < 5e-8 and best.fold.h > 8000 and away < 1):
            print(f"  {found}: WRONG")
            is_missed = True
            continue
        in_trials = in_trials or device_seconds(selection, query, result.searched.ranges[0], cards)
        shares = f"{result.searched.seconds / seconds:.0%} in pieces, {in_trials / seconds:.0%} in the trials' kernels"
        print(f"  {found}; {seconds:.2f} s through {result.device.api}, {shares}")
        is_held = result.device.kind != "cpu" and (number or options.directions == 1)
        is_missed |= bool(is_held and in_trials / seconds < LEAST_SHARE)
    print("MISS" if is_missed else "No target was missed.")
    return is_missed


if __name__ == "__main__":
    sys.exit(main())
