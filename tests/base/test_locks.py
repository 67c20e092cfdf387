import errno
import subprocess
import sys

import pytest

from scops.base.errors import InputError
from scops.base.locks import exclusive, remove_abandoned

HOLDER = """
import pathlib, sys
from scops.base.locks import exclusive
with exclusive(pathlib.Path(sys.argv[1]), ""):
    print("held", flush=True)
    sys.stdin.read()
"""


def assert_taken(path):
    with pytest.raises(InputError, match=r"^taken$"), exclusive(path, "taken"):
        pass


def test_a_lock_has_one_holder_at_a_time_and_leaves_no_file(tmp_path):
    path = tmp_path / "new" / "lock"
    for _ in range(2):
        with exclusive(path, ""):
            assert_taken(path)
            assert_taken(path)  # the refused one did not remove it
        assert not path.exists()


def test_a_killed_process_leaves_its_lock_free(tmp_path):
    path = tmp_path / "lock"
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout.readline().strip() == b"held"
        assert_taken(path)
        holder.kill()
    with exclusive(path, ""):
        assert_taken(path)


WITHOUT_LOCKS = """
import errno, filelock
def refuse(*arguments, **keywords):
    raise OSError(errno.ENOLCK, "No locks available")
filelock.lock_descriptor = refuse
"""


@pytest.mark.parametrize("has_locks_here", [False, True])
def test_a_file_system_without_locks_still_has_one_holder_and_survives_a_kill(tmp_path, monkeypatch, has_locks_here):
    def refuse(*arguments, **keywords):
        raise OSError(errno.ENOLCK, "No locks available")

    if not has_locks_here:
        monkeypatch.setattr("filelock.lock_descriptor", refuse)
    monkeypatch.setattr("scops.base.locks._MARKER_SECONDS", 0)
    path, command = tmp_path / "lock", [sys.executable, "-c", WITHOUT_LOCKS + HOLDER]
    with subprocess.Popen([*command, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline().strip() == b"held"
        with pytest.raises(InputError, match=r"^taken\. This disk has no locks"), exclusive(path, "taken"):
            pass
        holder.kill()
    with exclusive(path, "", patience=30):
        assert path.exists()
    assert not list(tmp_path.iterdir())


def test_only_the_lock_files_that_nobody_holds_are_cleared(tmp_path):
    for name in ("M7-tf.lock", "uv.lock"):
        (tmp_path / name).touch()
    with exclusive(tmp_path / "M11-tf.lock", ""):
        remove_abandoned(tmp_path, "M")
        assert sorted(path.name for path in tmp_path.iterdir()) == ["M11-tf.lock", "uv.lock"]
