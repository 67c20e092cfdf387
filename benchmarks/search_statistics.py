"""Checks what both searches state: the mean mismatch, and the false-alarm chance. Exits with status 1 on a miss.

    python benchmarks/search_statistics.py [pulsar] [cw] [--injections 100] [--searches 1000] [--device N]

Each injection lies at a random point of the patch and of the ranges, with a random phase. Its loss is that of the
grid's best trial against the statistic at the signal itself, which NumPy sums with no grid, FFT or lever. Each search
of noise runs whole, with its follow-up, and counts as an alarm if a candidate has a false-alarm chance under 1%.
"""

import argparse
import math
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import scops
from scops.base.job import JobContext
from scops.base.progress import Reporter
from scops.base.stop import Stop
from scops.bench.suite.science.cw import reference
from scops.science.barycentre import DAY, Earth
from scops.science.cw.injection import Injection
from scops.science.cw.observation import whiten
from scops.science.cw.scan import CwStage, Scan
from scops.science.cw.search import PreparedSearch
from scops.science.cw.setting import CwQuery, Setting
from scops.science.pulsar.grid import Ranges
from scops.science.pulsar.inputs.events import Selection
from scops.science.pulsar.inputs.par import Position
from scops.science.pulsar.pairs import Pairs
from scops.science.pulsar.photons import Photons, Spin
from scops.science.pulsar.search import BoxSearch, PulsarQuery, search_photons
from scops.science.sky import coordinates, east_and_north, unit_vector
from scops.science.workers import SearchWorkers

PULSAR = PulsarQuery(Position(250.0, 15.0), (200.0, 200.01), (-3e-13, 0.0), 2.0**17, top=1, radius=50)
CW = CwQuery(68.75, -22.92, (100.0, 100.002), (-1e-10, 0.0), top=1, f2=(0, 2e-15), radius=20)
CW_NOISE = replace(CW, f0=(100.0, 100.03), f1=(-2e-9, 0.0), f2=(0, 0), segments=2, radius=30)  # in half a day
ALLOWED = (0.002, 0.03)


def somewhere(random, ra, dec, radius):
    """A direction within `radius` degrees, with the same chance for equal areas."""
    angle, bearing = math.acos(random.uniform(math.cos(math.radians(radius)), 1)), random.uniform(0, 2 * math.pi)
    along = np.array([math.sin(bearing), math.cos(bearing)]) @ east_and_north(ra, dec)
    return math.cos(angle) * unit_vector(ra, dec) + math.sin(angle) * along


class PhotonMaker:
    """Photons over three years at the Earth's centre. Each is moved a little at random, so the ephemeris serves all."""

    def __init__(self, position, count=2000):
        random = np.random.default_rng(0)
        self.times, self.weights = np.sort(random.uniform(-5e7, 5e7, count)), random.uniform(0.2, 1, count)
        self.earth, centre = Earth.at(2456000.5, self.times / DAY), unit_vector(position.ra, position.dec)
        self.delays, axes = self.earth.delay(centre), [*east_and_north(position.ra, position.dec), centre]
        self.levers = np.column_stack([(self.earth.delay(centre + 1e-6 * axis) - self.delays) / 1e-6 for axis in axes])

    def photons(self, shifts):
        times = self.times + self.delays + shifts
        order = np.argsort(times)
        return Photons(times[order], self.weights[order], 56000.0, str(shifts[0]), self.levers[order])

    def noise(self, random):
        return self.photons(random.uniform(0, 1, self.times.size))

    def pulsar(self, random, source, spin, pulsed=1.0):
        """The photons from the centre, and from the source."""
        arrivals = self.times + self.earth.delay(source)
        early = (
            random.random() + random.normal(0, 0.05, arrivals.size) - Photons(arrivals, self.weights, 0).phases(spin)
        )
        shifts = np.where(random.random(arrivals.size) < pulsed * self.weights, early / spin.f0, 0)
        return self.photons(shifts), self.photons(shifts + arrivals - self.times - self.delays)


def pulsar_losses(device, count, query=PULSAR):
    maker, random = PhotonMaker(query.position), np.random.default_rng(1)
    for _ in range(count):
        source = somewhere(random, query.position.ra, query.position.dec, query.radius / 3600)
        spin = Spin(random.uniform(*query.f0), random.uniform(*query.f1))
        photons, true = maker.pulsar(random, source, spin)
        pairs, exact = Pairs.of(photons, query.window, Reporter(), True), Pairs.of(true, query.window, Reporter())
        stage = BoxSearch.of(query, Ranges(query.f0, query.f1, query.window), pairs, photons.span).stage
        best = stage.open([device], Reporter(), Stop()).run(range(stage.size), (0, 0), Stop())["s"][0]
        yield 1 - best / (exact.weights @ np.cos(2 * np.pi * exact.lags * (spin.f0 + spin.f1 * exact.middles)))


def cw_losses(device, count, query=CW, hours=48):
    random, times = np.random.default_rng(1), Injection(0, 0, hours=hours).times()
    setting = Setting.of(query, times, Reporter())
    for _ in range(count):
        f0, f1, f2 = (random.uniform(*ends) for ends in (query.f0, query.f1, query.f2))
        wave = Injection(f0, f1, 1e-24, random.uniform(-1, 1), *random.uniform(0, 360, 2), noise=0, hours=hours, f2=f2)
        geometry = setting.motion.towards(*coordinates(somewhere(random, query.ra, query.dec, query.radius)))
        sfts = wave.added_to(wave.background(setting.bins_among(range(1 << 31))), geometry)
        best = (
            Scan(device, CwStage.of(setting, whiten(sfts, 1e-23, device), query.method, device)).leaders().two_f.max()
        )
        yield 1 - best / reference(replace(setting, geometry=geometry), sfts, 1e-23, f0, f1, f2=f2)


def pulsar_chances(device, count, folder, query=PULSAR):
    maker, random = PhotonMaker(query.position), np.random.default_rng(2)
    for _ in range(count):
        photons, workers = maker.noise(random), SearchWorkers([[device]])
        result = search_photons(Selection([folder]), photons, query, workers, folder, JobContext())
        yield min(each.false_alarm for each in result.candidates)


def cw_chances(device, count, folder, query=CW_NOISE, hours=12):
    for seed in range(count):
        noise, workers = Injection(0, 0, 0, hours=hours, seed=seed), SearchWorkers([[device]])
        result = PreparedSearch(query, [], noise, None, folder, workers, Reporter()).run(JobContext())
        yield min(each.false_alarm for each in result.candidates)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kinds", nargs="*", metavar="SEARCH", help="pulsar or cw; the default is both")
    parser.add_argument("--injections", type=int, default=100)
    parser.add_argument("--searches", type=int, default=1000)
    parser.add_argument("--device")
    options, is_missed = parser.parse_args(), False
    device = scops.device(options.device)
    checks = {"pulsar": (PULSAR, pulsar_losses, pulsar_chances), "cw": (CW, cw_losses, cw_chances)}
    for kind in options.kinds or checks:
        query, losses, chances = checks[kind]
        if lost := list(losses(device, options.injections)):
            mean, error = np.mean(lost), np.std(lost) / math.sqrt(len(lost))
            print(f"{kind}: {len(lost)} injections lose {mean:.3f} +/- {error:.3f} of {query.mismatch}")
            is_missed |= mean > query.mismatch
        with tempfile.TemporaryDirectory() as folder:
            found = np.array(list(chances(device, options.searches, Path(folder))))
        if found.size:
            shares = ", ".join(f"{np.mean(found < level):.1%} under {level:.0%}" for level in (0.01, 0.1, 0.5))
            print(f"{kind}: of {found.size:,} searches of noise, the stated chance is in {shares}", flush=True)
            is_missed |= not ALLOWED[0] <= np.mean(found < 0.01) <= ALLOWED[1]
    print("MISS" if is_missed else "No target was missed.")
    return bool(is_missed)


if __name__ == "__main__":
    sys.exit(main())
