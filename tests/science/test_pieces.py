"""Pieces on several cards and on a Dask cluster, and their checkpoints."""

import shutil
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import scops
from fermi_files import write_two_peaks
from scops.base.errors import DeviceError, InputError
from scops.base.job import JobContext
from scops.base.progress import Reporter
from scops.base.store import Format
from scops.runtime.tuning.autotune import WrongAnswer
from scops.science import pieces, workers
from scops.science.cw import search as cw_search
from scops.science.pieces import PieceCheckpoint, PieceRun
from scops.science.pulsar import first_stage
from scops.science.search_files import SearchFiles
from scops.science.workers import SearchWorkers

VECTORS = Path(__file__).parents[1] / "vectors"
NUMBER = np.dtype([("number", "<u4")])


class Counting:
    """A search whose top list is every trial that has run, as often as it has."""

    size, unit, grain = 300, "trials", 7

    def __init__(self, before=lambda card, piece: None, refusal=None):
        self.before, self.refusal = before, refusal

    def open(self, devices, reporter, stop):
        (card,) = devices
        if card.name == "broken":
            raise self.refusal

        def run(piece, floors, stop):
            self.before(card.name, piece)
            return np.array(piece, "<u4").view(NUMBER)

        return type("Runner", (), {"device": card, "run": staticmethod(run)})

    def empty(self):
        return np.empty(0, NUMBER)

    def merged(self, first, second):
        return np.sort(np.concatenate([first, second]))

    def floors(self, top):
        return ()


@pytest.fixture
def count(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "_TIMED_SECONDS", 0)
    monkeypatch.setattr(workers, "_LARGEST_PIECE", 7)

    def run(search, *names):
        checkpoint = PieceCheckpoint(SearchFiles(tmp_path, "count", Reporter()), Format("count", 1), "count", {})
        cards = SearchWorkers([[SimpleNamespace(name=name)] for name in names])
        with PieceRun(search, checkpoint, JobContext(save_seconds=0)).finished(cards) as top:
            return top["number"].tolist()

    return run


def test_cards_work_side_by_side_and_a_gap_that_a_failure_leaves_is_all_that_runs_again(count, tmp_path):
    passed, again = threading.Event(), []

    def fail_once_the_other_card_is_ahead(card, piece):
        if piece.start == 70:
            passed.set()
        if piece.start == 14:
            assert passed.wait(60)
            raise DeviceError("the card fell off the bus")

    with pytest.raises(DeviceError):
        count(Counting(fail_once_the_other_card_is_ahead), "a", "b")
    first, second = Format("count", 1).read(tmp_path / "count.ckpt").fields["done"]
    assert (first, second[0]) == ([0, 14], 21)
    assert count(Counting(lambda card, piece: again.extend(piece)), "a") == list(range(300))
    assert again == [*range(14, 21), *range(second[1], 300)]


def test_a_slow_card_gets_small_pieces_beside_a_fast_ones_large_ones(count, monkeypatch):
    clock, sizes, both = threading.local(), {"fast": [], "slow": []}, threading.Barrier(2, timeout=60)

    def take_time(card, piece):
        clock.now = getattr(clock, "now", 0) + len(piece) * (1 if card == "slow" else 1e-3)
        sizes[card].append(len(piece))
        if (card, len(sizes[card])) in (("fast", 2), ("slow", 1)):
            both.wait()

    monkeypatch.setattr(workers, "_LARGEST_PIECE", 1000)
    monkeypatch.setattr(workers, "time", SimpleNamespace(perf_counter=lambda: getattr(clock, "now", 0)))
    assert count(Counting(take_time), "fast", "slow") == list(range(300))
    assert max(sizes["slow"]) == 7 < 28 <= max(sizes["fast"])


def test_a_card_that_cannot_be_prepared_is_left_out_unless_it_is_the_last_or_gave_a_wrong_answer(count):
    for refusal, names in ((InputError("no room"), ["broken"] * 2), (WrongAnswer("wrong"), ["broken", "b"])):
        with pytest.raises(type(refusal)):
            count(Counting(refusal=refusal), *names)
    assert count(Counting(refusal=InputError("no room")), "broken", "b") == list(range(300))


def test_the_default_is_every_gpu_and_the_cpu_only_without_one(monkeypatch):
    gpu, other, cpu = ([SimpleNamespace(kind=kind, id=name)] for name, kind in enumerate(["gpu", "gpu", "cpu"]))
    for found, taken in (([gpu, other, cpu], [gpu, other]), ([cpu], [cpu])):
        monkeypatch.setattr(workers.discovery, "cards", lambda *_, found=found: iter(found))
        assert workers.local_cards(None, None, print) == taken


@pytest.fixture(scope="module")
def searches(tmp_path_factory):
    events = write_two_peaks(tmp_path_factory.mktemp("photons") / "a.fits", 29.9461, -1e-12, 0.3, 800, (90, 53.4), 1500)
    spins = {"f0": (29.94, 29.95), "f1": (-2e-12, 0), "window": 1e5, "top": 2}
    waves = {"f0": (100, 100.01), "f1": (-4e-9, 0), "inject": "hours=12,h0=4e-24,ra=75", "top": 2}
    return {
        "pulsar": lambda **more: scops.pulsar_search(events, ra=90.05, dec=53.4, radius=300, **spins, **more),
        "cw": lambda **more: scops.cw_search(ra=68.75, dec=-22.92, radius=25, **waves, **more),
    }


@pytest.mark.parametrize(("name", "kind"), [("pulsar", first_stage.FORMAT), ("cw", cw_search.CHECKPOINT)])
def test_the_sample_checkpoint_is_resumed(cpu, searches, name, kind, monkeypatch):
    """It has a gap, and has passed the signal. The digest in its name depends on the libraries' last digits."""
    sample, resumed, run = kind.read(VECTORS / f"{name}-pieces.ckpt"), [], workers.CardPool.run

    def load_the_sample(checkpoint, search, load=PieceCheckpoint.load):
        shutil.copy(VECTORS / f"{name}-pieces.ckpt", checkpoint.files.checkpoint)
        return load(PieceCheckpoint(checkpoint.files, kind, sample.fields["search"], checkpoint.grid), search)

    monkeypatch.setattr(PieceCheckpoint, "load", load_the_sample)
    monkeypatch.setattr(
        workers.CardPool, "run", lambda pool, piece, *rest: resumed.extend(piece) or run(pool, piece, *rest)
    )
    assert searches[name](device=cpu)["false_alarm"][0] < 1e-10
    assert resumed == [1, 2]


def test_a_cluster_that_loses_one_of_two_workers_gives_the_candidates_of_one_process(cpu, searches, monkeypatch):
    distributed = pytest.importorskip("distributed")
    psutil = pytest.importorskip("psutil")
    alone = {name: search() for name, search in searches.items()}
    monkeypatch.setattr(pieces, "_TIMED_SECONDS", 0)
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **options) as cluster:
        processes, note_time = [], PieceRun._note_time

        def kill_the_worker_of_the_third_piece(run, finished, slots):
            processes.append(int(finished.card.split()[-2]))
            if len(processes) == 3:
                (nanny,) = (each for each in cluster.workers.values() if each.pid == processes[-1])
                nanny.close_gracefully(reason="test")  # so that it starts no other
                psutil.Process(nanny.pid).kill()
            return min(4, note_time(run, finished, slots))

        with monkeypatch.context() as patch:
            patch.setattr(PieceRun, "_note_time", kill_the_worker_of_the_third_piece)
            shared = {"pulsar": searches["pulsar"](scheduler=cluster.scheduler_address)}
        assert (len(set(processes)), psutil.pid_exists(processes[2])) == (2, False)
        shared["cw"] = searches["cw"](scheduler=cluster.scheduler_address)
    for name, statistic in (("pulsar", "h"), ("cw", "two_f")):
        assert alone[name]["false_alarm"][0] < 1e-10
        for column in ("f0", "f1", "ra", "dec", statistic):
            assert list(shared[name][column]) == pytest.approx(list(alone[name][column]), rel=1e-9, abs=0)


def test_a_scheduler_needs_the_extra_and_an_address(cpu, searches, monkeypatch):
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="cannot reach a Dask scheduler at 'slurm"):
        searches["cw"](scheduler="slurm://127.0.0.1:1")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match="the 'dask' extra"):
        searches["cw"](scheduler="127.0.0.1:1")
