"""Devices for tests to run on, and settings that make every run alike."""

import contextlib
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import settings

import scops
from scops.runtime.backends.opencl.drivers import platforms
from scops.runtime.cards import inventory
from scops.runtime.device import Device
from volunteer import Volunteer

settings.register_profile("scops", derandomize=True, deadline=None, database=None)
settings.load_profile("scops")

GPU_APIS = [pytest.param(api, marks=pytest.mark.gpu) for api in ("cuda", "opencl")]


def pytest_configure(config):
    """A given SCOPS_CACHE_DIR lends its compiled programs, but never its stored choices."""
    os.environ["SCOPS_LOOPBACK_ONLY"] = "1"  # so that no test, nor any process of one, can reach a real server
    if hasattr(config, "workerinput"):  # workers and subprocesses inherit the folder
        return
    folder = Path(tempfile.mkdtemp(prefix="scops-tests-"))
    config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
    if given := os.environ.get("SCOPS_CACHE_DIR"):
        with contextlib.suppress(OSError):  # Windows may allow no link
            (programs := Path(given, "programs").absolute()).mkdir(parents=True, exist_ok=True)
            (folder / "programs").symlink_to(programs, target_is_directory=True)
    os.environ["SCOPS_CACHE_DIR"] = str(folder)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Some modules import OpenMM, whose loader may cut OCL_ICD_FILENAMES short, which subprocesses would inherit."""
    platforms()
    collected = yield
    platforms()  # which restores it
    return collected


def pytest_itemcollected(item):
    if {"cpu", "device"} & {*item.fixturenames}:  # they compile kernels
        item.add_marker("slow_in_wine")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not usable_cards():
        pytest.skip("needs a graphics card")
    if item.get_closest_marker("gpu") and item.get_closest_marker("alone") and hasattr(item.config, "workerinput"):
        pytest.skip("needs the card to itself: run  pytest -m 'gpu and alone'  without -n")


def usable_cards():
    return [card for card in inventory().cards if card.kind == "gpu" and any(not r.obstacle() for r in card.routes)]


def best_card(api):
    card = max(usable_cards(), key=lambda card: card.speed)
    route = next((route for route in card.routes if route.api == api), None)
    if route is None or route.obstacle():
        pytest.skip(f"{card.name} cannot use {api}: {route.obstacle() if route else 'it is for other cards'}")
    return scops.device(card.index, api)


@pytest.fixture(scope="session")
def cpu():
    return scops.device("cpu")


@pytest.fixture(autouse=True)
def no_wait_for_the_disk(monkeypatch):
    """Many tests make the disk fail for good. Those of a passing failure set their own times."""
    for name in ("OUTAGE_SECONDS", "_REFUSAL_SECONDS", "_STOP_SECONDS"):
        monkeypatch.setattr(f"scops.base.job.{name}", 0)
    monkeypatch.setattr("scops.base.job._RETRY_SECONDS", 0.01)


@pytest.fixture
def volunteer(tmp_path, monkeypatch, capsys):
    return Volunteer(tmp_path, monkeypatch, capsys)


@pytest.fixture
def set_limits(monkeypatch):
    """Changes what planners are told of every device."""
    real = Device.limits.fget
    return lambda **changes: monkeypatch.setattr(Device, "limits", property(lambda d: replace(real(d), **changes)))


@pytest.fixture(params=[32, 48], ids="{}KB".format)
def gpu_like_cpu(request, cpu, set_limits):
    """The CPU under a small card's limits, because its own allow plans that no card could run."""
    set_limits(group_size=256, local_memory=request.param << 10, memory=3 << 30, is_cpu=False)
    return cpu


@pytest.fixture(scope="session", params=GPU_APIS)
def gpu(request):
    return best_card(request.param)


@pytest.fixture(scope="session", params=["cpu", *GPU_APIS])
def device(request):
    return scops.device("cpu") if request.param == "cpu" else best_card(request.param)
