import errno
import hashlib
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scops.base import store
from scops.base.errors import DamagedFile, StorageError
from scops.base.store import Format, Record

NOTE = Format("note", 2)
RECORD = Record({"title": "two\nlines"}, {"a": b"\n\x00", "b": b"xyz"})
texts = st.text('a "\\\n\r\0µ')


@pytest.fixture
def path(tmp_path):
    NOTE.write(tmp_path / "file", RECORD)
    return tmp_path / "file"


@settings(max_examples=30)
@given(st.dictionaries(texts, st.integers() | texts | st.none()), st.dictionaries(texts, st.binary()))
def test_what_is_written_is_read_back(fields, blobs):
    with tempfile.TemporaryDirectory() as folder:
        NOTE.write(path := Path(folder, "new", "file"), Record(fields, blobs))
        assert NOTE.read(path) == Record(fields, blobs)


def test_any_changed_byte_and_any_truncation_is_noticed(path):
    content = path.read_bytes()
    for at in range(len(content)):
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(DamagedFile, match="checksum"):
                NOTE.read(path)


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b'scops other 1\n{"fields": {}, "sizes": {}}\n',
        b"scops note 1\n[]\n",
        b'scops note 1\n{"fields": {}, "sizes": []}\n',
        b'scops note 1\n{"fields": {}, "sizes": {"a": 4}}\nabc',
    ],
)
def test_a_good_checksum_does_not_excuse_a_wrong_layout(path, body):
    path.write_bytes(body + hashlib.sha256(body).digest())
    with pytest.raises(DamagedFile, match="not a scops note file"):
        NOTE.read(path)


def test_an_older_version_is_read_and_a_newer_one_is_refused_without_being_called_damaged(path):
    assert Format("note", 3).read(path) == RECORD
    with pytest.raises(StorageError, match="upgrade scops") as caught:
        Format("note", 1).read(path)
    assert not isinstance(caught.value, DamagedFile)


def test_a_missing_file_is_a_storage_error(tmp_path):
    with pytest.raises(StorageError, match=r"cannot read .*absent"):
        NOTE.read(tmp_path / "absent")


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def refuse(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", refuse)
    with pytest.raises(store.DiskFull, match="No space left"):
        NOTE.write(path, Record({}))
    assert NOTE.read(path) == RECORD
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", ["open", "replace", "read_bytes"])
def test_a_passing_error_is_retried_and_a_lasting_one_is_not_damage(path, monkeypatch, name):
    real, left = getattr(Path, name), [3]

    def failing(*arguments, **keywords):
        if left[0]:
            left[0] -= 1
            raise OSError(errno.EIO, "Input/output error")
        return real(*arguments, **keywords)

    def write_and_read():
        NOTE.write(path, RECORD)
        return NOTE.read(path)

    monkeypatch.setattr(Path, name, failing)
    monkeypatch.setattr(store, "_RETRY_SECONDS", (0,) * 6)
    assert write_and_read() == RECORD
    left[0] = 100
    with pytest.raises(StorageError, match="Input/output") as caught:
        write_and_read()
    assert type(caught.value) is store.PassingError


def test_the_old_content_stays_until_the_new_is_whole(path):
    def parts():
        yield bytes(1 << 20)
        assert NOTE.read(path) == RECORD
        yield b"end"

    store.write_atomically(path, parts())
    assert path.read_bytes() == bytes(1 << 20) + b"end"


@pytest.mark.parametrize(("refusals", "succeeds"), [(3, True), (1000, False)])
def test_a_sharing_violation_is_retried_but_not_for_ever(path, monkeypatch, refusals, succeeds):
    real, pauses = Path.replace, []

    def replace(source, target):
        if len(pauses) < refusals:
            raise PermissionError(errno.EACCES, "in use")
        return real(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr(store, "time", type("Clock", (), {"sleep": pauses.append}))
    if succeeds:
        NOTE.write(path, Record({}))
    else:
        with pytest.raises(StorageError, match="in use"):
            NOTE.write(path, Record({}))
    assert NOTE.read(path) == (Record({}) if succeeds else RECORD)
