"""The transfers and overheads measure what they say."""

import gc
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

import scops
from scops.bench.suite.builtin import Unavailable
from scops.bench.suite.card import compiling
from scops.compiler import cache
from scops.runtime.sensors import Sensors


@pytest.mark.parametrize("name", ["upload", "upload-pinned", "download", "download-pinned"])
def test_a_transfer_within_one_memory_is_not_called_the_speed_of_a_bus(ready, cpu, set_limits, name):
    assert "not the speed of a bus" in ready(name, cpu).tests
    set_limits(memory=64 << 20, is_cpu=False)
    assert "not the speed of a bus" in ready(name, cpu).tests
    set_limits(memory=64 << 20, is_cpu=False, shares_memory=False)
    assert not ready(name, cpu).tests


@pytest.mark.parametrize(("name", "calls"), [("allocate", 3), ("release", 3), ("allocate-pooled", 0)])
def test_only_the_pooled_allocation_is_served_by_the_pool(ready, cpu, monkeypatch, name, calls):
    monkeypatch.setattr("scops.runtime.memory.allocator.IDLE_SECONDS", 1000)
    workload, backend, sizes = ready(name, cpu), cpu._open().backend, []
    workload.step()
    allocate = backend.allocate
    monkeypatch.setattr(backend, "allocate", lambda nbytes: sizes.append(nbytes) or allocate(nbytes))
    assert all(workload.step() > 0 for _ in range(3))
    assert sizes == [16 << 20] * calls


def test_a_release_has_reached_the_driver_when_its_step_ends(ready, cpu):
    workload, memory = ready("release", cpu), cpu._open().memory
    gc.collect()
    cpu.trim()
    before = memory._held
    workload.step()
    assert memory._held == before


def test_a_cold_compile_leaves_nothing_behind(ready, monkeypatch, tmp_path):
    cpu = scops.device("cpu")
    device = scops.device("cpu", cpu.apis[-1])  # PoCL, where it is installed, since it has a cache of its own
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cache, "folder", lambda: tmp_path)
    workload = ready("compile", device)
    assert not workload.check()
    assert workload.step() > 0
    assert workload.check()
    compiling.compile_and_try(cpu)
    folder = Path(workload._folder)
    del workload
    assert not folder.exists()
    assert {path.name for path in tmp_path.iterdir()} <= {"pytools"}  # which any use of PyOpenCL makes


def test_a_card_that_allows_one_process_says_why_it_has_no_cold_compile(ready, cpu, monkeypatch):
    monkeypatch.setattr(Sensors, "of", lambda device: SimpleNamespace(is_exclusive=lambda: True))
    with pytest.raises(Unavailable, match="second process"):
        ready("compile", cpu)


def test_no_two_cold_compiles_have_the_same_source():
    assert len({compiling.unique_source()[0].flattened() for _ in range(100)}) == 100


@pytest.mark.parametrize("scale", ["(SCALE * 1.001f)", "0", "NAN"])
def test_a_cold_compile_that_gives_a_wrong_kernel_fails(device, monkeypatch, scale):
    code, *numbers = compiling.unique_source()
    wrong = replace(code, text=code.text.replace("* SCALE", f"* {scale}"))
    monkeypatch.setattr(compiling, "unique_source", lambda: (wrong, *numbers))
    assert not compiling.compile_and_try(device)[1]
