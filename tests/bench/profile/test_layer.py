"""`scops profile` on real programs, through the CPU's driver."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pyopencl
import pytest

import opencl_program
from scops.bench.clients import folders
from scops.bench.profile import library
from scops.bench.profile.captures import read_capture
from scops.bench.profile.kernels import KernelExaminer
from scops.bench.profile.records import CaptureState, read_records
from scops.cli.main import run
from scops.runtime.backends.opencl.drivers import _intel_library

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not library.compilers() or not _intel_library(),
    reason="needs Linux, a C compiler and the 'cpu' extra",
)
PROGRAM = [sys.executable, opencl_program.__file__]
NO_LAYERS = ["env", "-u", "OPENCL_LAYERS"]  # then any loader is one that knows none
BYTES = 4 * opencl_program.ITEMS


@pytest.fixture(autouse=True)
def place(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OCL_ICD_FILENAMES", str(_intel_library()))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "pyopencl"))
    monkeypatch.delenv("PYOPENCL_NO_CACHE", raising=False)


def profile(*words):
    status = run(["profile", "--out", "profile.json", *map(str, words)])
    return status, json.loads(Path("profile.json").read_text())


def calls_of(found):
    return {kernel["name"]: kernel["calls"] for kernel in found["kernels"]}


@pytest.mark.parametrize("loader", [[], NO_LAYERS], ids=["layers", "no layers"])
def test_every_command_is_counted_and_the_program_notices_nothing(loader, capfd):
    arguments = ["-5", "--json", "\u2013x", "--", "-h", "a b", ""]
    status, found = profile("--trace", "trace.json", "--", *loader, *PROGRAM, "everything", *arguments)
    printed = capfd.readouterr()
    own = json.loads(printed.out)
    spin = own.pop("spin") * 1e-9
    assert (status, own) == (7, {"answer": [301], "properties": 0, "refusal": -54, "arguments": arguments})
    assert calls_of(found) == {"count": 300, "spin": 3}
    assert [k["seconds"] for k in found["kernels"] if k["name"] == "spin"] == [pytest.approx(spin)]
    assert (found["transfers"]["calls"], found["transfers"]["bytes"]) == (6, 4 * BYTES + 2 * 40)
    assert (found["moves"]["calls"], found["moves"]["bytes"], found["builds"]["calls"]) == (2, 480, 1)
    assert found["idle_seconds"] >= 0.29
    assert found["notes"] == []
    assert f"Limit: {found['limit']}" in printed.err

    slices = [event for event in json.loads(Path("trace.json").read_text())["traceEvents"] if event["ph"] == "X"]
    assert len(slices) == 303 + 6 + 2 + 1
    assert sum(event["dur"] for event in slices if event["name"] == "spin") == pytest.approx(spin * 1e6)
    starts = {event["name"]: event["ts"] for event in slices}
    assert starts["clBuildProgram"] < starts["spin"] < starts["count"] < starts["clEnqueueFillBuffer"] - 0.29e6


def test_a_program_that_opens_a_loader_without_layers_is_seen(monkeypatch):
    (loader,) = Path(pyopencl.__file__).with_name(".libs").glob("libOpenCL*")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(_intel_library()))
    monkeypatch.delenv("OCL_ICD_FILENAMES")
    status, found = profile("--", *NO_LAYERS, *PROGRAM, "opens_the_loader", loader)
    assert (status, found["transfers"]["bytes"]) == (0, 999)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs the system's compiler")
def test_another_preloaded_library_still_finds_the_function_after_its_own():
    Path("other.c").write_text(
        "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <unistd.h>\npid_t getsid(pid_t p) { return 0; }\n"
        '__attribute__((constructor)) static void check(void) { _exit(dlsym(RTLD_NEXT, "getsid") == getsid ? 1 : 5); }'
    )
    subprocess.run(["cc", "-shared", "-fPIC", "other.c", "-o", "other.so", "-ldl"], check=True)
    environment = {**os.environ, "LD_PRELOAD": f"{library.built()}:./other.so"}
    assert subprocess.run(["true"], env=environment).returncode == 5


def test_a_killed_program_leaves_a_profile():
    status, found = profile("--", *PROGRAM, "ends_badly", "killed")
    assert (status, calls_of(found)) == (128 + signal.SIGKILL, {"count": 5})
    assert found["kernels"][0]["seconds"] > 0
    assert found["notes"] == ["The program was ended by a signal: Killed."]


def test_a_program_that_waits_often_loses_at_most_its_last_time(capfd):
    _, found = profile("--", *PROGRAM, "waits_often")
    own, (kernel,) = json.loads(capfd.readouterr().out), found["kernels"]
    lacks_one = any("lack 1 of the launches" in note for note in found["notes"])
    assert (kernel["calls"], kernel["seconds"]) == (500, pytest.approx(sum(own[: 500 - lacks_one]) * 1e-9))


def test_ctrl_c_reaches_the_program_and_leaves_a_profile():
    command = [sys.executable, "-m", "scops", "profile", "--json", "--", *PROGRAM, "ends_badly", "waiting"]
    library.built()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, start_new_session=True) as process:
        assert process.stderr.readline() == b"ready\n"
        process.send_signal(signal.SIGINT)
        found = json.loads(process.stdout.read())
    assert (process.returncode, found["status"], calls_of(found)) == (42, 42, {"count": 5})


def test_the_sleeping_wait_comes_before_each_of_the_drivers_own(capfd, monkeypatch):
    """The CPU's driver blocks once, where this wait sleeps many times. A capture must not wait for the user events."""
    monkeypatch.setattr(KernelExaminer, "time_reading", lambda *_: None)
    status, found = profile("--sleep-wait", "--replay", "--", *PROGRAM, "waits")
    own = json.loads(capfd.readouterr().out)
    assert (status, own["answer"], calls_of(found)) == (0, [3], {"count": 3})
    assert min(own["sleeps"]) >= 5
    assert "user event" in found["kernels"][0]["verdict"]


def test_kernels_are_replayed_on_a_first_run_and_on_a_second_from_cached_binaries(monkeypatch):
    Path("weight.h").write_text("#define WEIGHT 0.5f\n")
    monkeypatch.setattr(KernelExaminer, "time_reading", lambda *_: None)
    for _ in ("from the source", "from PyOpenCL's cache"):
        status, found = profile(
            "--replay", "--api", "opencl", "--capture-limit", "1MB", "--", *PROGRAM, "every_argument"
        )
        kernels = {kernel["name"]: kernel for kernel in found["kernels"]}
        (blend,), (place,) = kernels["blend"]["apis"], kernels["place"]["apis"]
        assert (status, blend["agrees"]) == (0, True)
        assert blend["seconds"] or "lost in that of launching" in blend["problem"]  # as on a busy computer
        assert (place["agrees"], place["seconds"]) == (False, None)
        assert "4,096 of the 4,096 numbers in 'x' differ" in kernels["place"]["verdict"]
        assert (kernels["spin"]["apis"], "exceeds --capture-limit" in kernels["spin"]["verdict"]) == ([], True)
        monkeypatch.setattr("scops.bench.profile.sources._flattened", None)  # so no source may be seen again


def test_boincs_lines_record_a_task_within_their_limits(tmp_path, monkeypatch, capsys):
    """The unit that the lines write is applied by hand."""
    data = tmp_path / "it's 100% BOINC"
    (records := data / "scops-profile").mkdir(parents=True)
    monkeypatch.setattr(folders, "boinc", lambda: [data])
    assert run(["profile", "--boinc", "--replay", "--capture-limit", "600kB"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert subprocess.run(["sh", "-n"], input="\n".join(lines), text=True).returncode == 0
    *_, built, installed = shlex.split(next(line for line in lines if line.endswith(".so")))
    (printing,) = [line.partition(" | ")[0] for line in lines if line.startswith("printf")]
    _, *unit = subprocess.check_output(printing, shell=True, text=True).replace(installed, built).splitlines()
    settings = dict(line.removeprefix("Environment=")[1:-1].replace("%%", "%").split("=") for line in unit)
    subprocess.run([*PROGRAM, "too_many"], env=os.environ | settings, check=True)

    (record,) = read_records(records)
    states = {each.name: each.capture for each in record.series if each.device}
    assert states == {"count": CaptureState.NO_ROOM, "spin": CaptureState.CAPTURED}
    (capture,) = record.folder.glob("capture-*")
    assert read_capture(capture).before[1].view("<i4") == 20_000
    status, found = profile("--read", records)
    assert (status, calls_of(found), found["kernels"][0]["limit"]) == (0, {"spin": 10, "count": 1}, "fp32")


def test_processes_share_the_room_for_captures_and_long_names_stay_apart(tmp_path):
    settings = library.variables(library.built(), tmp_path, False, 7 * BYTES)  # for three captures
    for _ in range(2):
        subprocess.run([*PROGRAM, "long_names"], env=os.environ | settings, check=True)
    for record in (records := read_records(tmp_path)):
        states = {each.name: each.capture for each in record.series if each.device}
        assert (len(states), states["count"]) == (3, CaptureState.MIGHT_BLOCK)
    assert [len(list(record.folder.glob("capture-*"))) for record in records] == [2, 1]


def test_a_limit_on_files_leaves_the_program_alive_and_unrecorded():
    status, found = profile("--", "sh", "-c", 'ulimit -f 800; exec "$@"', "sh", *PROGRAM, "long_names")
    (note,) = found["notes"]
    assert (status, note.startswith("The records of 1 of its processes could not be written")) == (0, True)


def test_the_program_keeps_its_locale_and_has_the_quit_signal_to_itself():
    library.built()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("LC_", "LANG"))}
    command = [sys.executable, "-m", "scops", "profile", "--", "sh", "-c", 'kill -QUIT $PPID; echo "[$LC_CTYPE]"']
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "[]\n")


def test_a_program_without_opencl_gets_one_line_and_keeps_its_status(capfd):
    library.built()
    status, found = profile("--", "sh", "-c", "echo mine; exit 3")
    printed = capfd.readouterr()
    assert (status, printed.out, found["kernels"], found["limit"]) == (3, "mine\n", [], None)
    assert printed.err.count("\n") == 1
    assert "no OpenCL" in printed.err


def test_a_file_that_is_no_program_cannot_start(capfd):
    Path("junk").write_bytes(b"\0junk")
    Path("junk").chmod(0o755)
    assert run(["profile", "--", "./junk"]) == 2
    assert "scops: cannot start ./junk: Exec format error" in capfd.readouterr().err


def test_a_compiler_that_fails_gives_way_to_the_next(tmp_path, monkeypatch):
    monkeypatch.setenv("SCOPS_CACHE_DIR", str(tmp_path))
    writing = ["sh", "-c", 'while [ "$1" != -o ]; do shift; done; echo made > "$2"', "sh"]
    monkeypatch.setattr(library, "compilers", lambda: [["false"], writing])
    assert library.built().read_text() == "made\n"
