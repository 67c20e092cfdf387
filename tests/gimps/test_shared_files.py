"""Work files and drop boxes that other programs change while scops runs."""

import errno
import os
import random
import shutil
import signal
import sys
import threading
from pathlib import Path

import pytest

from gimps_files import AID, lines, patiently, put, results, snapshot
from known_answers import VECTORS
from scops.base import store
from scops.base.errors import StorageError
from scops.gimps import lck, text_files
from scops.gimps.files import in_place, result_lines, submission, tasks, worktodo
from scops.gimps.files.in_place import BeingWritten
from scops.gimps.scheduler.queue import WorkQueue
from volunteer import Killed

tells_of_writers = pytest.mark.skipif(sys.platform not in ("linux", "win32"), reason="the system names no writers")
LONG = [f"Factor={p},60,61" for p in (10007, 10009, 10037, 10039)] * 10


def exponents(folder):
    return [result["exponent"] for result in results(folder)]


def loaded(folder):
    (file := worktodo.WorkFile(folder, "")).load(pytest.fail)
    return file


def looked(queue):
    errors = []
    queue.refresh(errors.append)
    return [queued.line for queued in queue.runnable], [type(error) for error in errors]


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("seed", range(3))
def test_random_edits_and_appends_leave_what_a_list_of_lines_would(encoding, seed, volunteer, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(worktodo, "_SHORT_BYTES", 1 if seed else 10**6)  # fillers stay, or go at once
    chance, fresh = random.Random(seed), (f"Factor=10007,{low},95" for low in range(20, 90))
    model = ["# mine  ", " \t", *(next(fresh) for _ in range(20)), "", "ECM2=1,2,1277,-1,50000"]
    path = put(volunteer.folder, "worktodo.txt", "".join(f"{line}\r\n" for line in model).encode(encoding))
    unmarked = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}.get(encoding, encoding)
    file = loaded(volunteer.folder)
    for step in range(40):
        line, action = chance.choice(file.lines), chance.choice(["remove", "change", "add", "append", "compact"])
        if action == "remove":
            model.remove(line.text)
            file.edit({line: None})
        elif action == "change":
            model[model.index(line.text)] = changed = f"Factor=10009,{chance.choice([5, 15])},{step + 30}"
            file.edit({line: changed})
        elif action != "compact":
            model.append(new := next(fresh))
            if action == "add":
                file.add([new])
            else:
                with path.open("ab") as other:
                    other.write(f"{new}\r\n".encode(unmarked))
        file.load(pytest.fail)
        file.compact(at_once=action == "compact")
        assert [line.text for line in file.lines] == [line for line in model if line.startswith("Factor")]
    file.compact(at_once=True)
    assert path.read_bytes() == "".join(f"{line}\r\n" for line in model).encode(encoding)


def test_a_line_that_a_shell_appends_to_a_file_in_utf_16_is_run(volunteer):
    path = put(volunteer.folder, "worktodo.txt", "Test=61\r\n".encode("utf-16") + b"Test=127\r\nTest=89\n")
    volunteer.work()
    assert (exponents(volunteer.folder), path.read_bytes()) == ([61, 127, 89], b"")


@pytest.mark.parametrize("step", ["overwrite", "truncate"])
def test_a_line_appended_just_before_any_step_of_a_rewrite_is_run_once(step, volunteer, monkeypatch):
    path, real, added = put(volunteer.folder, "worktodo.txt", ["Test=31", "Test=61"]), getattr(in_place, step), []

    def racing(*arguments):
        if len(added) < 4:
            added.append([89, 107, 127, 521][len(added)])
            with path.open("a") as file:
                file.write(f"Test={added[-1]}\n")
        return real(*arguments)

    monkeypatch.setattr(in_place, step, racing)
    volunteer.work()
    assert (exponents(volunteer.folder), path.read_bytes()) == ([31, 61, 89, 107, 127, 521], b"")


@pytest.mark.skipif(sys.platform != "linux", reason="needs leases")
def test_a_program_that_opens_the_file_as_it_is_being_cut_waits_and_loses_nothing(volunteer, monkeypatch):
    path, real, writers = put(volunteer.folder, "worktodo.txt", ["Test=31"]), in_place.read_at, []
    (file := loaded(volunteer.folder)).edit({file.lines[0]: None})

    def checked(*arguments):
        found = real(*arguments)
        writers.append(threading.Thread(target=text_files.append, args=(path, "Test=61")))
        writers[0].start()
        writers[0].join(0.2)
        return found

    monkeypatch.setattr(in_place, "read_at", checked)
    file.compact()
    writers[0].join()
    assert lines(path) == ["Test=61"]


@pytest.mark.skipif(sys.platform != "win32", reason="needs share modes")
def test_a_program_that_opens_the_file_as_it_is_being_cut_is_refused_and_not_deceived(tmp_path, monkeypatch):
    (folder := tmp_path / "Müller's 数").mkdir()
    path, real = put(folder, "worktodo.txt", ["Test=31"]), in_place.read_at
    (file := loaded(folder)).edit({file.lines[0]: None})

    def checked(*arguments):
        found = real(*arguments)
        with pytest.raises(PermissionError), path.open("a") as other:
            other.write("Test=61\n")
        return found

    monkeypatch.setattr(in_place, "read_at", checked)
    file.compact()
    assert path.read_bytes() == b""


@tells_of_writers
@pytest.mark.parametrize("mode", ["ab", "wb"])
def test_a_writer_that_keeps_the_work_file_open_loses_nothing_and_no_part_of_a_line_runs(mode, volunteer):
    with (path := volunteer.folder / "worktodo.txt").open(mode, buffering=0) as writer:
        writer.write(b"Test=61\nTest=89\nTest=127")
        volunteer.work()
        assert exponents(volunteer.folder) == [61, 89]
        writer.write(b"9\nTest=107\n")
    volunteer.work()
    assert (exponents(volunteer.folder), path.read_bytes()) == ([61, 89, 1279, 107], b"")


@tells_of_writers
@pytest.mark.parametrize("first", [b"", b"Test=127", b"Test=1279\n"])
def test_a_drop_box_is_left_alone_while_it_is_open(first, volunteer):
    with (box := volunteer.folder / "worktodo.add").open("wb", buffering=0) as writer:
        writer.write(first)
        assert "finish writing worktodo.add" in volunteer.work().err
        assert (box.read_bytes(), results(volunteer.folder)) == (first, [])
        writer.write(b"Test=1279\nTest=61\n"[len(first) :])
    volunteer.work()
    assert (exponents(volunteer.folder), box.exists()) == ([1279, 61], False)


@pytest.mark.parametrize("name", ["worktodo.txt", "worktodo.add"])
@pytest.mark.parametrize("is_open", [False, None], ids=["closed between blocks", "the system does not tell"])
def test_a_line_without_its_end_waits_until_the_file_has_rested(name, is_open, volunteer, monkeypatch):
    monkeypatch.setattr(in_place, "has_writer", lambda path: is_open)
    monkeypatch.setattr(in_place, "_LINE_SECONDS" if is_open is False else "_PATIENCE_SECONDS", 1000)
    put(volunteer.folder, name, b"Test=127")
    assert looked(queue := WorkQueue(volunteer.folder, pytest.fail)) == ([], [BeingWritten])
    put(volunteer.folder, name, b"Test=1279")
    monkeypatch.setattr(in_place, "_LINE_SECONDS" if is_open is False else "_PATIENCE_SECONDS", 0)
    assert looked(queue) == (["Test=1279"], [])


@tells_of_writers
def test_a_result_waits_for_an_editor_that_is_saving_its_line(volunteer, monkeypatch):
    path, editors = put(volunteer.folder, "worktodo.txt", ["Test=1277"]), []
    monkeypatch.setattr(in_place, "_LINE_SECONDS", 1000)
    volunteer.at(1000, lambda _: editors.append(patiently(lambda: path.open("w"))))
    real = worktodo.WorkFile.alike

    def alike(file, task):
        """The save ends only after scops has looked for the line in vain."""
        if not (found := real(file, task)) and editors and not editors[0].closed and list(Path().glob("*.finishing")):
            editors[0].write("Test=61\nTest=1277\n")
            editors[0].close()
        return found

    monkeypatch.setattr(worktodo.WorkFile, "alike", alike)
    volunteer.work()
    assert (sorted(exponents(volunteer.folder)), lines(path)) == ([61, 1277], [])


def test_an_edit_is_refused_once_the_line_has_got_longer(volunteer):
    put(volunteer.folder, "worktodo.txt", ["Test=127"])
    file, path = loaded(volunteer.folder), put(volunteer.folder, "worktodo.txt", ["Test=1279"])
    with pytest.raises(BeingWritten):
        file.edit({file.lines[0]: None})
    assert lines(path) == ["Test=1279"]


def test_a_work_file_stays_the_same_file_with_its_mode_and_other_names(volunteer):
    """Which is all that a bind mount and an owner need."""
    path = put(volunteer.folder, "worktodo.txt", ["Test=127", "# keep"])
    path.chmod(0o660)
    os.link(path, other := volunteer.folder / "other name")
    put(volunteer.folder, "worktodo.add", ["Test=61"])
    before = path.stat()
    volunteer.work()
    assert (path.stat().st_ino, path.stat().st_mode, lines(other)) == (before.st_ino, before.st_mode, ["# keep"])


@pytest.mark.skipif(sys.platform == "win32", reason="a file that cannot be written cannot be replaced there")
def test_a_work_file_that_only_another_user_may_write_is_replaced(volunteer, monkeypatch):
    def opened(file, mode="r", *rest, **keywords):
        if "+" in mode and file.name == path.name and path.stat().st_ino == theirs:
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(file, mode, *rest, **keywords)

    path = put(volunteer.folder, "worktodo.txt", ["Test=127", "# keep", "Test=61"])
    real, theirs = Path.open, path.stat().st_ino
    monkeypatch.setattr(Path, "open", opened)
    volunteer.work()
    assert (exponents(volunteer.folder), lines(path)) == ([127, 61], ["# keep"])


def tear_a_rewrite(folder, monkeypatch, length):
    def torn(file, data):
        file.write(data[:length])
        raise Killed

    put(folder, "worktodo.txt", LONG)
    (file := loaded(folder)).edit({file.lines[0]: None})
    with monkeypatch.context() as patch:
        patch.setattr(in_place, "write_all", torn)
        with pytest.raises(Killed):
            file.compact()


@pytest.mark.parametrize("length", [0, 7, 512, 10**6])
def test_a_rewrite_that_a_crash_tore_is_completed_and_keeps_what_was_appended_since(length, volunteer, monkeypatch):
    tear_a_rewrite(volunteer.folder, monkeypatch, length)
    text_files.append(volunteer.folder / "worktodo.txt", "Test=61")
    loaded(volunteer.folder).compact()
    assert snapshot(volunteer.folder) == {"worktodo.txt": "".join(f"{x}\n" for x in [*LONG[1:], "Test=61"]).encode()}


def test_a_torn_file_that_was_edited_since_is_left_as_it_is_and_its_lines_are_kept(volunteer, monkeypatch):
    tear_a_rewrite(volunteer.folder, monkeypatch, 7)
    put(volunteer.folder, "worktodo.txt", ["Test=61"])
    assert "has been edited since" in volunteer.work().err
    assert exponents(volunteer.folder) == [61]
    assert "\n".join(LONG[1:]).encode() in Path(".worktodo.txt.edit.bad").read_bytes()


def test_the_stored_sample_of_a_torn_rewrite_is_completed(volunteer):
    shutil.copytree(VECTORS / "torn-folder", volunteer.folder, dirs_exist_ok=True)
    assert [line.text for line in loaded(volunteer.folder).lines] == LONG[1:]
    assert len(volunteer.run("results", "--mark-sent", "--json").json["marked"]) == 0
    assert len(submission.Listings(volunteer.folder).lines) == 1


def test_a_result_is_not_repeated_while_its_line_cannot_be_removed(volunteer, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = put(volunteer.folder, "worktodo.txt", ["Test=127"])
    with monkeypatch.context() as patch:
        patch.setattr(in_place, "write_all", refuse)
        assert "No space left on device" in volunteer.work(status=1).err.splitlines()[-1]
    assert (lines(path), exponents(volunteer.folder)) == (["Test=127"], [127])
    Path("results.txt").unlink()  # as after submitting it
    assert "starting" not in volunteer.work().err
    assert (lines(path), results(volunteer.folder)) == ([], [])


def test_a_drop_box_that_cannot_be_deleted_for_a_while_runs_once(volunteer, monkeypatch):
    real, refusals = Path.unlink, [OSError(errno.EIO, "Input/output error")] * 30

    def unlink(path, **keywords):
        if path.suffix == ".taken" and refusals:
            raise refusals.pop()
        real(path, **keywords)

    monkeypatch.setattr(store, "_RETRY_SECONDS", ())
    monkeypatch.setattr(Path, "unlink", unlink)
    put(volunteer.folder, "worktodo.add", ["Test=61", "Test=127"])
    volunteer.work()
    assert (exponents(volunteer.folder), refusals) == ([61, 127], [])


@pytest.mark.parametrize("failures", [1, 2, 3, 99])
def test_an_append_whose_flush_fails_is_there_once_or_not_at_all(failures, tmp_path, monkeypatch):
    errors = [OSError(errno.EIO, "Input/output error")] * failures

    def sync(descriptor):
        if errors:
            raise errors.pop()

    monkeypatch.setattr(store, "_RETRY_SECONDS", (0, 0, 0))
    monkeypatch.setattr(os, "fsync", sync)
    path = put(tmp_path, "results.txt", ["a", "b"])
    if failures == 99:
        with pytest.raises(StorageError, match="Input/output error"):
            text_files.append(path, "b", "c")
    else:
        text_files.append(path, "b", "c")
    assert lines(path) == (["a", "b"] if failures == 99 else ["a", "b", "b", "c"])


@pytest.mark.parametrize("name", ["worktodo.txt", "worktodo.add"])
def test_a_huge_work_file_is_refused_unread(name, volunteer):
    os.truncate(path := put(volunteer.folder, name, ["Test=127"]), size := text_files.LARGEST_BYTES + 1)
    assert f"{name} has 33,554,433 bytes, and scops reads up to" in volunteer.work(status=1).err
    assert (path.stat().st_size, results(volunteer.folder)) == (size, [])


def test_a_kill_while_a_lock_is_made_without_links_stalls_nothing_and_spares_a_later_lock(tmp_path, monkeypatch):
    def no_link(*arguments):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    def killed(path, mode="r", *rest, **keywords):
        file = real(path, mode, *rest, **keywords)
        if mode == "xb":
            file.close()
            raise Killed
        return file

    monkeypatch.setattr(os, "link", no_link)
    real, lock = Path.open, tmp_path / "worktodo.txt.lck"
    for is_theirs in (False, True):
        with monkeypatch.context() as patch:
            patch.setattr(Path, "open", killed)
            with pytest.raises(Killed):
                lck.held(tmp_path / "worktodo.txt").__enter__()
        if is_theirs:
            os.utime(lock, (later := lock.stat().st_mtime + 60, later))
        lck.clear_ours(tmp_path)
        assert lock.exists() is is_theirs


def test_a_task_parses_and_reads_no_more_beside_a_long_queue_and_many_results(volunteer, monkeypatch):
    monkeypatch.setattr(worktodo, "_COMPARE_SECONDS", 1e9)
    monkeypatch.setattr(worktodo, "_SHORT_BYTES", 10)
    path = put(volunteer.folder, "worktodo.txt", queue := [f"Test={n + 1:032X},127" for n in range(3000)])
    past = [f'{{"exponent":{n},"aid":"{AID}","program":{{"name":"scops"}}}}' for n in range(3000)]
    put(volunteer.folder, "results.txt", past)
    put(volunteer.folder, "results_sent.txt", past[:2000])
    calls, counts = [], []
    for module, name in ((tasks, "parse"), (result_lines, "decode"), (text_files, "cleaned"), (text_files, "read")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda argument, real=real: calls.append(1) or real(argument))
    volunteer.when_told("1,002 results await", lambda: counts.append(len(calls)))
    volunteer.when_told("1,012 results await", lambda: (counts.append(len(calls)), signal.raise_signal(signal.SIGINT)))
    volunteer.work(status=130)
    assert counts[1] - counts[0] < 1000  # for ten tasks, far less than one pass over either file
    assert lines(path) == queue[len(results(volunteer.folder)) - 3000 :]


def test_a_second_line_of_one_assignment_is_removed_and_not_run(volunteer):
    path = put(volunteer.folder, "worktodo.txt", [f"Test={AID},127", f"DoubleCheck={AID},127,70,1"])
    assert volunteer.work().err.count("starting ") == 1
    assert (lines(path), exponents(volunteer.folder)) == ([], [127])


def test_withdrawn_results_go_and_no_longer_count(volunteer):
    put(volunteer.folder, "worktodo.txt", ["Test=61", f"Test={AID},127", "Test=89"])
    first, second, third = volunteer.work().out.splitlines()
    submission.withdraw(volunteer.folder, "", [second])
    assert lines(Path("results.txt")) == [first, third]
    worktodo.add(volunteer.folder, "", [f"Test={AID},127"], pytest.fail)
    volunteer.work()
    assert exponents(volunteer.folder) == [61, 89, 127]


@tells_of_writers
@pytest.mark.parametrize("changed", [None, "Test=61"])
def test_no_line_moves_while_another_program_reads_the_work_file(changed, volunteer):
    queue = [f"Test={exponent}" for exponent in (521, 607, 1279, 2203, 2281)]
    path, file = put(volunteer.folder, "worktodo.txt", queue), worktodo.WorkFile(volunteer.folder, "")
    file.load(pytest.fail)
    with path.open("rb", buffering=0) as reader:
        read = reader.readline() + reader.readline()
        file.edit({file.lines[0]: changed})
        file.compact()
        assert (read + reader.read()).decode().splitlines() == queue
    file.compact()
    assert [line.strip() for line in lines(path)] == [*filter(None, [changed]), *queue[1:]]
