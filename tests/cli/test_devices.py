"""`scops devices`, and what every command shares."""

import json
import os
import subprocess
import sys
from typing import get_args, get_type_hints

import pytest
import typer

from scops.base.errors import CompileError, InputError, OutOfMemory
from scops.base.stop import Stopped
from scops.base.version import VERSION
from scops.cli import main, options
from scops.cli.output import tell
from scops.runtime import discovery


def command(*arguments, **variables):
    return {"args": [sys.executable, "-m", "scops", *arguments], "env": os.environ | variables}


def test_devices_lists_the_cpu_last_and_once_as_text_and_as_json(capsys, cpu):
    assert main.run(["devices", "--json"]) == 0
    devices = json.loads(capsys.readouterr().out)["devices"]
    assert [device["kind"] for device in devices].index("cpu") == len(devices) - 1 == cpu.index
    assert (devices[-1]["id"], devices[-1]["name"]) == ("cpu", cpu.name)
    assert {"api": cpu.api, "usable": True, "reason": None} in devices[-1]["apis"]
    assert main.run(["devices"]) == 0
    assert f"{cpu.index}  {cpu.name}  [cpu]" in capsys.readouterr().out


def test_with_every_api_switched_off_nothing_is_usable_and_the_reason_is_shown():
    output = subprocess.check_output(**command("devices", SCOPS_DISABLE="cuda,opencl"), text=True)
    assert "  usable" not in output
    assert "remove 'opencl'" in output


def test_version_and_help_succeed(capsys):
    assert main.run(["--version"]) == 0
    assert capsys.readouterr().out == f"scops {VERSION}\n"
    assert main.run([]) == 0
    assert "devices" in capsys.readouterr().out


@pytest.mark.parametrize("arguments", [["devices", "--jsno"], ["device"], ["devices", "extra"]])
def test_a_usage_error_is_one_line_and_one_json_object(capsys, arguments):
    assert main.run([*arguments, "--json"]) == 2
    out, err = capsys.readouterr()
    assert err == f"scops: {json.loads(out)['error']}\n"
    assert err.count("\n") == 1
    assert "--help" in err


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (InputError("bad"), 2, "bad"),
        (OutOfMemory("full"), 2, "full"),
        (CompileError("first\n  second\n"), 1, "first second"),
        (KeyboardInterrupt(), 130, "interrupted"),
        (Stopped("saved", 143), 143, "saved"),
        (KeyError(5), 1, "unexpected KeyError: 5 (SCOPS_TRACEBACK=1 shows where)"),
    ],
)
def test_each_kind_of_failure_has_its_status_and_no_traceback(capsys, monkeypatch, error, status, message):
    def fail():
        raise error

    monkeypatch.delenv("SCOPS_TRACEBACK", raising=False)
    monkeypatch.setattr(discovery, "report", fail)
    assert main.run(["devices"]) == status
    assert capsys.readouterr() == ("", f"scops: {message}\n")
    assert main.run(["devices", "--json"]) == status
    assert json.loads(capsys.readouterr().out) == {"error": message}


def test_a_negative_number_reaches_the_command(monkeypatch):
    received, app = [], typer.Typer()

    @app.command()
    def take(number: int, json: options.Json = False):
        received.append((number, json))

    monkeypatch.setattr(main, "app", app)
    assert main.run(["-7", "--json"]) == 0
    assert received == [(-7, True)]


def test_output_survives_a_narrow_code_page():
    script = "from scops.cli import main; main.VERSION = chr(0x9A71) + chr(0xE9); main.main()"
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert subprocess.check_output([sys.executable, "-c", script, "--version"], env=environment).split()[1] == b"?\xe9"


def test_no_command_leaves_a_number_to_the_parser_of_options():
    functions = [command.callback for command in main.app.registered_commands]
    kinds = {(each.__name__, name): kind for each in functions for name, kind in get_type_hints(each).items()}
    assert kinds["prp", "iters"] == str | None
    assert [option for option, kind in kinds.items() if {int, float} & {kind, *get_args(kind)}] == []


def test_a_message_cannot_steer_the_terminal(capsys):
    tell("Test=1279 # \x1b[2J")
    assert capsys.readouterr().err == "Test=1279 # \\x1b[2J\n"


def test_running_out_of_memory_is_said_in_plain_words(capsys, monkeypatch):
    monkeypatch.setattr(discovery, "report", lambda: bytearray(2**62))
    assert main.run(["devices"]) == 1
    assert capsys.readouterr().err.startswith("scops: the computer ran out of memory: close other programs")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
def test_with_standard_error_closed_neither_messages_nor_a_drivers_words_go_elsewhere(tmp_path):
    script = """if True:
        import os
        from scops.cli import main
        def run(_):
            with open("results.txt", "w"):
                os.write(2, b"a driver's warning")
            main.tell("a message")
            main.show("{}")
        main.run = run
        main.main()"""
    shown = subprocess.check_output(["sh", "-c", '"$0" -c "$1" 2>&-', sys.executable, script], cwd=tmp_path)
    assert (shown, (tmp_path / "results.txt").read_text()) == (b"{}\n", "")


@pytest.mark.parametrize("argument", ["devices", "--help"])
def test_a_closed_pipe_is_no_error(argument):
    reader, writer = os.pipe()
    os.close(reader)
    process = subprocess.run(**command(argument, SCOPS_DISABLE="cuda,opencl"), stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (process.returncode, process.stderr) == (0, b"")
