"""The entry point: the list of commands, and the one place where an error becomes a line and an exit status."""

import contextlib
import io
import itertools
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from scops.base.errors import Error, InputError, OutOfMemory, StorageError, describe_foreign
from scops.base.stop import Stopped
from scops.base.version import VERSION
from scops.cli import (
    bench,
    check,
    compat,
    cw,
    devices,
    diff,
    doctor,
    explain,
    fold,
    join,
    leave,
    pm1,
    primality,
    profile,
    pulsar,
    report,
    results,
    selftest,
    status,
    tasks,
    tf,
    tune,
    watch,
    work,
)
from scops.cli.output import fill_closed_streams, flush_messages, is_closed_pipe, show, show_json, tell
from scops.gimps.compat import flags

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

# typer does not export this class, and takes it from click or from its own copy of click according to its version.
_UsageError: Any = typer.BadParameter.__base__

_COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Devices and kernels": [devices.devices, doctor.doctor, check.check],
    "Mersenne numbers": [primality.prp, primality.ll, tf.tf, pm1.pm1, primality.verify, tune.tune, selftest.selftest],
    "Work for GIMPS": [join.join, work.work, status.status, results.results, leave.leave],
    "Benchmarks": [bench.bench, explain.explain, diff.diff, report.report, fold.fold, fold.qualify],
    "Your own work": [profile.profile, tasks.tasks, watch.watch],
    "Astronomy": [pulsar.pulsar, cw.cw],
}


class _GroupedHelp(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Lists each command's first sentence under its heading. A long one is wrapped, where click would cut it."""
        width = max(len(name) for name, command in self.commands.items() if not command.hidden)
        for heading, functions in _COMMANDS.items():
            names = [function.__name__ for function in functions]
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(999)) for name in names])


app = typer.Typer(
    cls=_GroupedHelp,
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _function in itertools.chain(*_COMMANDS.values()):
    app.command()(_function)
app.command(compat.ONE_TEST, hidden=True)(compat.one_test)


def _show_version(wanted: bool) -> None:
    if wanted:
        show(f"scops {VERSION}")
        raise typer.Exit


@app.callback()
def _scops(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Run one OpenCL C source on CUDA, HIP, OpenCL or a CPU."""


def main() -> NoReturn:
    fill_closed_streams()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a name or a path may not fit the console's code page
    status = run(sys.argv[1:])
    flush_messages()
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Runs one command line, and returns its exit status."""
    command = typer.main.get_command(app)
    arguments, program = profile.apart(arguments)
    arguments = [_with_plain_dashes(word) for word in arguments]
    try:
        # The parser takes -7 for an option. After a space it is an argument, and still reads as the same number.
        words = [f" {word}" if re.match(r"-\.?\d", word) else word for word in compat.in_own_words(arguments)]
        with command.make_context("scops", words or ["--help"], obj=program) as context:
            command.invoke(context)
    except typer.Exit as done:
        return done.exit_code
    except (Exception, KeyboardInterrupt) as error:
        if is_closed_pipe(error) and {"-h", "--help"}.intersection(arguments or ["-h"]):  # the parser prints the help
            show("")
            return 0
        if os.environ.get("SCOPS_TRACEBACK"):
            raise
        message, status = _explain(error, arguments)
        message = re.sub(r"\s*\n\s*", " ", message.strip())
        tell(f"scops: {message}")
        if "--json" in arguments:
            with contextlib.suppress(StorageError):
                show_json({"error": message})
        return status
    return 0


def _with_plain_dashes(word: str) -> str:
    """Web pages and word processors turn the hyphens before an option into a dash."""
    if not (match := re.fullmatch("[\u2013\u2014\u2212]-?([a-zA-Z][a-zA-Z0-9-]*(?:=.*)?)", word)):
        return word
    return f"-{match[1]}" if flags.is_flag(f"-{match[1]}") and word[0] != "\u2014" else f"--{match[1]}"


def _explain(error: Any, arguments: Sequence[str]) -> tuple[str, int]:
    if isinstance(error, Stopped):
        return str(error), error.status
    if isinstance(error, KeyboardInterrupt | typer.Abort):
        return "interrupted", INTERRUPTED
    if isinstance(error, InputError | OutOfMemory):
        return str(error), BAD_INPUT
    if isinstance(error, Error | OSError):
        return str(error), FAILED
    if isinstance(error, _UsageError):
        command = error.ctx.command_path if error.ctx else "scops"
        message = error.format_message().rstrip(".")
        # The parser reads -name as the short options -n, -a and so on, and names only the first that it lacks.
        if re.fullmatch("-[^-]", letter := getattr(error, "option_name", "")) and letter not in arguments:
            typed = (word for word in arguments if re.match(f"-h*{re.escape(letter[1])}", word))
            message = message.replace(letter, next(typed, letter), 1)
        return f"{message} (see '{command} --help')", BAD_INPUT
    return f"{describe_foreign(error)} (SCOPS_TRACEBACK=1 shows where)", FAILED
