"""Which results `scops results` has shown to whom, so that `--mark-sent` marks only what its own user has seen.

A monitor's listing must not count as a person's. So listings are kept apart by user and by kind: at a terminal, without
one, or as JSON. Within such an audience, each terminal or calling program has its own last listing.
"""

import contextlib
import getpass
import os
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from scops.base import store
from scops.base.errors import DamagedFile
from scops.base.store import Format, Record

SHOWN, NAME = Format("shown", 2), "scops.shown"
_MOST_LISTINGS = 8  # for one audience
_IN_DOUBT = "in doubt"  # the place of an empty listing, which says that a monitor may share the audience


@dataclass(frozen=True)
class Viewer:
    audience: str
    place: str  # the terminal, or else the calling process

    @staticmethod
    def current(of_json: bool = False) -> "Viewer":
        user = ""
        if sys.platform == "win32":
            with contextlib.suppress(OSError, ImportError):  # a service may have no user name
                user = getpass.getuser()
        else:
            user = str(os.getuid())
        is_terminal = any(stream and stream.isatty() for stream in (sys.stdout, sys.stderr))
        kind = "json" if of_json else "terminal" if is_terminal else "text"
        return Viewer(f"{user} {kind}", str(_terminal() if is_terminal else os.getppid()))


class Listings:
    """The content of `scops.shown`, oldest first. Hold the lock on marking. Raises StorageError."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / NAME
        self._lines: dict[Viewer, list[str]] = {}
        with contextlib.suppress(DamagedFile):
            if store.status(self._path):
                fields = SHOWN.read(self._path).fields
                lines = fields["lines"]
                # Version 1 did not tell to whom it had shown its lines.
                unknown = {"audience": Viewer.current().audience, "place": "", "lines": range(len(lines))}
                for each in fields.get("listings", [unknown]):
                    self._lines[Viewer(each["audience"], each["place"])] = [lines[index] for index in each["lines"]]

    @property
    def lines(self) -> list[str]:
        return list(dict.fromkeys(line for lines in self._lines.values() for line in lines))

    def add(self, viewer: Viewer, lines: Sequence[str]) -> None:
        self._lines.pop(viewer, None)
        self._lines[viewer] = list(lines)
        for other in self._of(viewer.audience)[1 : 1 - _MOST_LISTINGS]:  # the oldest stays, as it has the fewest
            del self._lines[other]

    def seen_by(self, viewer: Viewer, is_selected: bool) -> list[str]:
        """The viewer's last listing. For a new viewer, it is what was in every listing for that audience.

        In an audience that is in doubt, a new viewer has seen nothing, unless it has selected the results itself.
        """
        if viewer in self._lines:
            return self._lines[viewer]
        listings = self._listings(viewer.audience)
        if not listings or (self.is_in_doubt(viewer) and not is_selected):
            return []
        common = set.intersection(*map(set, listings))
        return [line for line in listings[0] if line in common]

    def is_in_doubt(self, viewer: Viewer) -> bool:
        return Viewer(viewer.audience, _IN_DOUBT) in self._lines

    def doubt_if_unequal(self, viewer: Viewer) -> bool:
        """Puts the audience in doubt if a new viewer may have made any of several listings. Returns whether it did."""
        if viewer in self._lines or len({*map(frozenset, self._listings(viewer.audience))}) <= 1:
            return False
        self._lines = {Viewer(viewer.audience, _IN_DOUBT): [], **self._lines}  # the oldest entry is never dropped
        return True

    def forget_lines(self, sent: Collection[str]) -> None:
        self._lines = {viewer: [line for line in lines if line not in sent] for viewer, lines in self._lines.items()}

    def forget_audiences(self, viewers: Iterable[Viewer]) -> None:
        """Empties the viewers' listings and drops the rest of their audiences', so that marking again marks nothing."""
        for viewer in viewers:
            for other in self._of(viewer.audience):
                del self._lines[other]
            self._lines[viewer] = []

    def save(self) -> None:
        indexes = {line: index for index, line in enumerate(self.lines)}
        listings = [
            {"audience": viewer.audience, "place": viewer.place, "lines": [indexes[line] for line in lines]}
            for viewer, lines in self._lines.items()
        ]
        if indexes or store.status(self._path):
            SHOWN.write(self._path, Record({"lines": [*indexes], "listings": listings}))

    def _listings(self, audience: str) -> list[list[str]]:
        return [lines for viewer in self._of(audience) if (lines := self._lines[viewer])]

    def _of(self, audience: str) -> list[Viewer]:
        return [viewer for viewer in self._lines if viewer.audience == audience]


def _terminal() -> int:
    if sys.platform == "win32":
        import ctypes

        return int(ctypes.windll.kernel32.GetConsoleWindow())
    return os.getsid(0)
