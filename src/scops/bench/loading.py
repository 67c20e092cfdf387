"""Turns names and files into workloads."""

import difflib
import functools
import inspect
import sys
import traceback
import types
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scops.base.errors import Error, InputError
from scops.base.text import read_text
from scops.base.worker import Hung, call_isolated
from scops.bench.suite.builtin import Builtin
from scops.bench.workload import Workload

_MOST_BYTES = 1 << 20
_LOAD_SECONDS = 60


@dataclass(frozen=True)
class Handle:
    """Names a workload. It survives pickling, so that any process can make one."""

    name: str
    group: str
    unit: str
    tests: str  # what it really tests
    file: Path | None = None  # a user's, or None for the suite

    def make(self, quick: bool = False) -> Workload:
        """A new workload, not yet set up. A user's file is run in this process, once."""
        workload = (_defined_in(self.file) if self.file else _suite())[self.name]()
        workload.quick = quick
        return workload


def choose(names_or_files: Sequence[str] = (), everything: bool = False) -> list[Handle]:
    """The workloads that the words mean. Each is a workload's name, a group's, or a Python file. Raises InputError.

    No word means the whole suite, and with `everything` also the workloads that run only when named.
    """
    chosen: dict[str, Handle] = {}
    named = [handle for word in names_or_files for handle in _meant_by(word)]
    for handle in named or [handle for handle in _built_in() if everything or handle.group != "science"]:
        if (other := chosen.setdefault(handle.name, handle)) != handle:
            places = " and ".join(str(each.file or "the suite") for each in (other, handle))
            raise InputError(f"{places} both have a workload called {handle.name!r}: give one another `name`")
    return list(chosen.values())


def describe(error: BaseException, file: Path | None = None) -> str:
    """The error as one line, with the last place in a user's file that the error passed through."""
    message = " ".join(str(error).split())[:500]
    if not isinstance(error, Error):
        message = f"{type(error).__name__}: {message}".removesuffix(": ")
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
    return f"{message} ({file.name}, line {lines[-1]})" if file and lines else message


def _suite() -> dict[str, type[Workload]]:
    from scops.bench.suite.catalogue import ON_REQUEST, SUITE

    return {**SUITE, **ON_REQUEST}


def _built_in() -> list[Handle]:
    return [_handle(name, kind, None) for name, kind in _suite().items()]


def _handle(name: str, kind: type[Workload], file: Path | None) -> Handle:
    tests = inspect.cleandoc(kind.__doc__ or "").partition("\n")[0]
    return Handle(name, kind.group if issubclass(kind, Builtin) else "user", str(kind.unit), tests, file)


def _meant_by(word: str) -> list[Handle]:
    name = word.strip().lower().replace("_", "-")
    if name.endswith(".py"):
        return _handles_of_file(Path(word))
    suite = _built_in()
    if found := [h for h in suite if name in (h.name.lower().replace("_", "-"), h.group)]:
        return found
    close = difflib.get_close_matches(name[:80], {*(h.name for h in suite), *(h.group for h in suite)}, 1)
    hint = f"did you mean {close[0]}? " if close else ""
    raise InputError(f"there is no workload {word[:80]!r}: {hint}`scops bench --list` shows them, or give a .py file")


def _handles_of_file(file: Path) -> list[Handle]:
    """The workloads of a user's file. It is run in another process, since it may print, crash or never end."""
    if not file.is_file():
        raise InputError(f"there is no file {file}")
    if file.stat().st_size > _MOST_BYTES:
        raise InputError(f"{file} is larger than a workload's file may be, which is {_MOST_BYTES >> 20} MiB")
    try:
        return list(call_isolated(_handles_in, file.resolve(), seconds=_LOAD_SECONDS))
    except Hung:
        reason = f"it was still running after {_LOAD_SECONDS} s: do its work in `setup` and `step`"
        raise InputError(f"cannot load {file}: {reason}") from None
    except Error as error:
        raise InputError(f"cannot load {file}: {error}") from None


def _handles_in(file: Path) -> list[Handle]:
    return [_handle(name, kind, file) for name, kind in _defined_in(file).items()]


@functools.cache
def _defined_in(file: Path) -> dict[str, type[Workload]]:
    module = types.ModuleType(f"scops_workload_{len(sys.modules)}")
    module.__file__, sys.modules[module.__name__] = str(file), module
    sys.path.append(str(file.parent))  # last, so that a neighbour cannot stand in for a module that scops needs
    try:
        exec(compile(read_text(file, _MOST_BYTES), str(file), "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(describe(error, file)) from None
    classes = dict.fromkeys(each for each in vars(module).values() if isinstance(each, type))
    own = [kind for kind in classes if issubclass(kind, Workload) and kind.__module__ == module.__name__]
    found: dict[str, type[Workload]] = {}
    for kind in own:
        if inspect.isabstract(kind):
            if not kind.__subclasses__():
                raise InputError(f"{kind.__name__} must define {' and '.join(sorted(kind.__abstractmethods__))}")
        elif found.setdefault(name := str(vars(kind).get("name") or kind.__name__), kind) is not kind:
            raise InputError(f"two of its workloads are called {name!r}")
    if not found:
        raise InputError("it defines no subclass of scops.Workload")
    return found
