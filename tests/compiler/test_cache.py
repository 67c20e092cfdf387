"""The cache saves builds, and nothing that happens to it is an error."""

import os
import subprocess
import sys

import pytest

from scops.base.store import Record
from scops.compiler import cache


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SCOPS_CACHE_DIR", str(tmp_path))


def fetch(key, content):
    return cache.cached(key, lambda: Record({}, {"image": content})).blobs["image"]


def test_an_entry_is_built_once_for_each_key_and_version(monkeypatch):
    assert fetch(["a", "b"], b"first") == b"first"
    assert fetch(["a", "b"], b"second") == b"first"
    assert fetch(["ab"], b"third") == b"third"
    monkeypatch.setattr(cache, "VERSION", "another")
    assert fetch(["a", "b"], b"fourth") == b"fourth"


def test_a_bypassed_cache_is_neither_read_nor_written():
    fetch(["a"], b"first")
    with cache.bypassed():
        assert fetch(["a"], b"second") == b"second"
    assert fetch(["a"], b"third") == b"first"


@pytest.mark.parametrize("damage", [lambda data: data[:-40], lambda data: b"", lambda data: data.replace(b"ol", b"lo")])
def test_a_damaged_entry_is_rebuilt(damage):
    fetch(["key"], b"old")
    [path] = cache.folder().iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert fetch(["key"], b"new") == b"new"
    assert fetch(["key"], b"newer") == b"new"


def test_a_forgotten_entry_is_rebuilt():
    cache.forget(["key"])
    fetch(["key"], b"old")
    cache.forget(["key"])
    assert fetch(["key"], b"new") == b"new"


def test_a_folder_that_cannot_be_written_is_not_an_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SCOPS_CACHE_DIR", str(tmp_path / "file"))
    assert fetch(["key"], b"first") == b"first"
    assert fetch(["key"], b"second") == b"second"
    cache.forget(["key"])


def test_a_full_cache_drops_what_was_used_least_recently(monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 2500)
    fetch(["used"], b"1" * 1000), fetch(["idle"], b"1" * 1000)
    for path in cache.folder().iterdir():
        os.utime(path, (1e9, 1e9))
    fetch(["used"], b""), fetch(["new"], b"1" * 1000)
    assert [len(fetch([key], b"")) for key in ("used", "new", "idle")] == [1000, 1000, 0]


def test_processes_that_share_a_cache_only_ever_see_whole_entries():
    script = """if True:
        from scops.base.store import Record
        from scops.compiler import cache
        cache.MAX_BYTES = 300_000  # so that they also trim each other's entries
        for i in range(60):
            content = bytes([i % 5]) * 100_000
            assert cache.cached([str(i % 5)], lambda: Record({}, {"image": content})).blobs["image"] == content
    """
    processes = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    assert {path.suffix for path in cache.folder().iterdir()} == {".program"}
