import errno
import subprocess
import sys

import pytest

from scops.base.errors import InputError
from scops.base.locks import exclusive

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


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
def test_a_file_system_without_locks_does_not_stop_the_work(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", refuse)
    with exclusive(tmp_path / "lock", ""):
        assert (tmp_path / "lock").exists()
