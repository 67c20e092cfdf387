"""The checkpoints of mfaktc and mfakto, a line of text each, and the copy of scops's own that AutoPrimeNet reads."""

import fnmatch
import re
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

from scops.base.errors import DamagedFile, StorageError
from scops.base.progress import Reporter
from scops.base.store import names, read_bytes, remove, remove_partial_files, status, unused_name, write_atomically
from scops.gimps import text_files
from scops.gimps.compat import cudalucas
from scops.mersenne.numbers import factors
from scops.mersenne.tf.checkpoints import LevelState, LevelStates
from scops.mersenne.tf.classes import CLASSES, LARGEST_BITS, Level

SETTINGS, MFAKTO_SETTINGS, RESULTS = "mfaktc.ini", "mfakto.ini", "results.json.txt"
_FORMAT, _MFAKTO_FORMAT = "0.24", "mfakto 0.16-scops"  # AutoPrimeNet knows the second by its first word
_FEWER_CLASSES = 420  # of its builds for low levels
_LINE = re.compile(
    r"(?P<body>M?(?P<p>\d{1,10}) (?P<low>\d{1,3}) (?P<high>\d{1,3}) (?P<classes>\d{1,5}) "
    r"(?:mfakto )?[^\s:]+: (?P<last>\d{1,5}) "
    r'(?P<count>\d{1,3})(?: (?P<factors>"?\d{1,40}"?(?:,"?\d{1,40}"?)*)(?: \d+)?)?) (?P<crc>[0-9A-F]{8})',
    re.ASCII,
)


def is_its_folder(folder: Path) -> bool:
    return any(status(folder / name) for name in (SETTINGS, MFAKTO_SETTINGS, RESULTS))


def checkpoints_among(found: list[str], exponent: int) -> list[str]:
    patterns = f"M{exponent}_*.ckp", f"M{exponent}.ckp"
    return [name for pattern in patterns for name in sorted(fnmatch.filter(found, pattern))]


@dataclass(frozen=True)
class MfaktcCheckpoint:
    """Every level from 2^low to 2^high has been searched where k mod `classes` is at most `last`."""

    low: int
    high: int
    classes: int
    last: int
    primes: frozenset[int]

    def add_to(self, states: LevelStates, level: Level) -> bool:
        """Adds its finished classes and its factors to the level's state. Returns whether any were new."""
        state = states.get(level.bits) or LevelState(set(level.classes))
        done = {number for number in state.left if number % self.classes <= self.last}
        own = {prime for prime in self.primes if min(max(prime.bit_length(), self.low + 1), self.high) == level.bits}
        if not (done or own - state.factors):
            return False
        states[level.bits] = replace(state, left=state.left - done, factors=state.factors | own)
        return True


def read(path: Path, exponent: int) -> MfaktcCheckpoint:
    """Raises StorageError, or DamagedFile with a message that goes on from the file's name."""
    if not (match := _LINE.fullmatch("".join(text_files.read_lines(path)))):
        raise DamagedFile("is no checkpoint of mfaktc 0.23 or 0.24, or of mfakto")
    if int(match["crc"], 16) not in (zlib.crc32(body := match["body"].encode()), cudalucas.crc(body)):
        raise DamagedFile("is damaged: its checksum does not match")
    low, high, classes, last = (int(match[name]) for name in ("low", "high", "classes", "last"))
    if int(match["p"]) != exponent:
        raise DamagedFile(f"is for M{match['p']}")
    if classes not in (CLASSES, _FEWER_CLASSES) or last >= classes or not low < high <= LARGEST_BITS:
        raise DamagedFile("has a class or a bit range that cannot be")
    hits = [hit for word in re.findall(r"\d+", match["factors"] or "") if (hit := int(word))]
    if len(hits) != int(match["count"]):
        raise DamagedFile("counts factors that it does not list")
    if wrong := [hit for hit in hits if not factors.divides(exponent, hit)]:
        raise DamagedFile(f"holds {wrong[0]}, which is no factor of M{exponent}")
    return MfaktcCheckpoint(
        low, high, classes, last, frozenset(prime for hit in hits for prime in factors.split(exponent, hit))
    )


def encode(level: Level, last: int, found: list[int], milliseconds: int, for_mfakto: bool = False) -> bytes:
    letter, version = ("", _MFAKTO_FORMAT) if for_mfakto else ("M", _FORMAT)
    body = f"{letter}{level.exponent} {level.bits - 1} {level.bits} {CLASSES} {version}: {last} {len(found)} "
    body += f"{','.join(map(str, found)) or 0} {milliseconds}"
    return f"{body} {zlib.crc32(body.encode()):08X}".encode()


class MfaktcFiles:
    """mfaktc's checkpoints for one bit range. Only if `mirrored` is any file written or removed."""

    def __init__(self, folder: Path, exponent: int, low: int, high: int, reporter: Reporter, mirrored: bool) -> None:
        self._folder, self._exponent, self._low, self._high = folder, exponent, low, high
        self._reporter, self._mirrored = reporter, mirrored
        self._for_mfakto = mirrored and bool(status(folder / MFAKTO_SETTINGS)) and not status(folder / SETTINGS)
        # In mfaktc's folder, AutoPrimeNet looks for the line's range.
        self._copy = folder / (f"M{exponent}.ckp" if self._for_mfakto else f"M{exponent}_{low}-{high}_{CLASSES}.ckp")

    def join(self, states: LevelStates) -> bool:
        """Imports them, and returns whether that gained anything. scops's copy does only if its original is lost."""
        paths = [self._folder / name for name in checkpoints_among(names(self._folder), self._exponent)]
        gained = [path for path in paths if self._import(path, states)]
        for path in gained:
            self._reporter.notice(f"importing the finished classes from {path}")
        return bool(gained)

    def follow(self, level: Level, state: LevelState, seconds_each: float) -> None:
        first_left = min(state.left, default=0)
        if self._mirrored and (done := [number for number in level.classes if number < first_left]):
            found = sorted(state.factors)
            try:  # AutoPrimeNet divides the time by the classes, so the present speed stands for all of them
                milliseconds = round(1000 * len(done) * seconds_each)
                write_atomically(self._copy, [encode(level, done[-1], found, milliseconds, self._for_mfakto)])
            except StorageError as error:
                self._reporter.notice(f"warning: the copy for mfaktc and AutoPrimeNet is not up to date: {error}")

    def leave(self) -> None:
        if self._mirrored:
            remove(self._copy)
            remove_partial_files(self._folder, f"{self._copy.name}.*")

    def _import(self, path: Path, states: LevelStates) -> bool:
        try:
            theirs = read(path, self._exponent)
        except DamagedFile as error:
            self._reporter.notice(f"warning: {path} {error}. It is not imported")
            self._keep(path)
            return False
        levels = range(max(self._low, theirs.low) + 1, min(self._high, theirs.high) + 1)
        gains = [theirs.add_to(states, Level(self._exponent, bits)) for bits in levels]
        # mfakto's name has no range, so the copy may replace a file of other levels.
        if any(gains) or (self._for_mfakto and _MFAKTO_FORMAT.encode() not in (read_bytes(path) or b"")):
            self._keep(path)
        return any(gains)

    def _keep(self, path: Path) -> None:
        """An original that is in the copy's place gets another name before it can be overwritten."""
        if self._mirrored and path == self._copy:
            content, copies = read_bytes(path), fnmatch.filter(names(self._folder), f"{path.name}.orig*")
            if content is None or any(read_bytes(self._folder / name) == content for name in copies):
                return
            write_atomically(kept := unused_name(path, ".orig"), [content])
            self._reporter.notice(f"{path.name} is kept as {kept.name}, as scops writes its own progress there")
