"""Short Fourier transforms of a detector's strain, and their files: versions 2 and 3 of LIGO's format."""

import contextlib
import glob
import itertools
import math
import struct
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from scops.base.errors import InputError
from scops.base.progress import Progress, Reporter
from scops.base.store import write_atomically
from scops.science.barycentre import Floats
from scops.science.cw.crc import crc64
from scops.science.cw.geometry import SITES

_HEADER, _HEADER_BYTES, _CRC = "diidiiQ2sHi", 48, slice(32, 40)
_RECTANGULAR, _HANN = 1, 2
_LONGEST_SECONDS = 86400


@dataclass(frozen=True)
class Times:
    """When and where some SFTs were taken, in the order of their starts."""

    detectors: NDArray[np.str_]
    starts: Floats  # GPS seconds
    duration: float  # of each. Bin k lies at k / duration Hz.

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def middles(self) -> Floats:
        return self.starts + self.duration / 2

    def overlap(self) -> bool:
        steps = (np.diff(self.starts[self.detectors == name]) for name in np.unique(self.detectors))
        return any((each < 0.999 * self.duration).any() for each in steps)


@dataclass(frozen=True)
class Sfts:
    times: Times
    first_bin: int
    values: NDArray[np.complex64]  # [SFT][bin]. Near 1e-22, so that their squares need FP64.


@dataclass(frozen=True)
class _Block:
    """One SFT in a file."""

    path: Path
    number: int
    extent: range  # of its bytes
    byte_order: str
    detector: str
    start: float
    duration: float
    bins: range
    crc: int
    window: int

    def __str__(self) -> str:
        return f"SFT {self.number} of {self.path}"


class Files:
    """Reads the headers at once, and the bins when it is known which are needed. Raises InputError."""

    def __init__(self, names: Sequence[Path]) -> None:
        paths = {path.resolve(): path for name in names for path in _meant_by(name)}
        found = (block for path in paths.values() for block in _blocks_in(path))
        self._blocks = blocks = sorted(found, key=lambda block: (block.start, block.detector))
        for a, b in itertools.pairwise(blocks):
            if a.duration != b.duration:
                raise InputError(f"{a} lasts {a.duration:g} s, but {b} lasts {b.duration:g} s")
            if (a.start, a.detector) == (b.start, b.detector):
                raise InputError(f"{a} and {b} are both {a.detector}'s from GPS {a.start:.0f}: leave one out")
        detectors, starts = np.array([b.detector for b in blocks]), np.array([b.start for b in blocks])
        self.times = Times(detectors, starts, blocks[0].duration)
        self.bins = range(max(b.bins.start for b in blocks), min(b.bins.stop for b in blocks))  # that all of them have
        self.has_hann_windows = any(block.window == _HANN for block in blocks)

    def read(self, bins: range, reporter: Reporter) -> Sfts:
        """Each SFT is checked whole."""
        values, began = np.empty((len(self._blocks), len(bins)), np.complex64), time.perf_counter()
        for done, block in enumerate(self._blocks):
            if done:
                each = (time.perf_counter() - began) / done
                reporter.progress(Progress(done, len(values), each, 0, "reading", unit="SFTs"))
            values[done] = _values_of(block)[bins.start - block.bins.start : bins.stop - block.bins.start]
        return Sfts(self.times, bins.start, values)


def write(sfts: Sfts, folder: Path, comment: str) -> list[Path]:
    """One file of version 3 for each detector, named by LIGO's convention."""
    times, paths = sfts.times, []
    text = comment.encode() + bytes(8 - len(comment.encode()) % 8)

    def block(index: int) -> bytes:
        seconds, microseconds = divmod(round(times.starts[index] * 1e6), 10**6)
        head = 3.0, seconds, 1000 * microseconds, times.duration, sfts.first_bin, sfts.values.shape[1]
        tail = times.detectors[index].encode(), _RECTANGULAR, len(text)
        body: bytes = text + sfts.values[index].astype("<c8").tobytes()
        crc = crc64(struct.pack(f"<{_HEADER}", *head, 0, *tail) + body)
        return struct.pack(f"<{_HEADER}", *head, crc, *tail) + body

    for detector in np.unique(times.detectors):
        own = np.flatnonzero(times.detectors == detector)
        start, end = math.floor(times.starts[own[0]]), math.ceil(times.starts[own[-1]] + times.duration)
        name = f"{detector[0]}-{len(own)}_{detector}_{times.duration:.0f}SFT_scops-{start}-{end - start}.sft"
        write_atomically(folder / name, map(block, own.tolist()))
        paths.append(folder / name)
    return paths


def _meant_by(name: Path) -> list[Path]:
    """Windows' shells leave patterns to the program."""
    if name.is_dir():
        found = [path for path in name.iterdir() if path.suffix.lower() == ".sft" and not path.name.startswith(".")]
    else:
        found = [name] if name.exists() else list(map(Path, glob.glob(str(name))))  # noqa: PTH207
    if not found:
        raise InputError(f"there is no .sft file in {name}" if name.is_dir() else f"there is no file {name}")
    return sorted(found)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _blocks_in(path: Path) -> list[_Block]:
    blocks: list[_Block] = []
    with _opened(path) as file:
        size, offset = file.seek(0, 2), 0
        while offset < size or not blocks:
            file.seek(offset)
            block = _parse(file.read(_HEADER_BYTES), path, len(blocks) + 1, offset)
            if (offset := block.extent.stop) > size:
                raise InputError(f"{block} is cut off: it lacks {offset - size:,} bytes")
            if blocks:
                _check_sequel(blocks[-1], block)
            blocks.append(block)
    return blocks


def _parse(header: bytes, path: Path, number: int, offset: int) -> _Block:
    where = f"SFT {number} of {path}"
    order = next((o for o in "<>" if header[:8] in (struct.pack(f"{o}d", 2), struct.pack(f"{o}d", 3))), None)
    if not order and number == 1:
        raise InputError(f"{path} is not an SFT file of version 2 or 3")
    if len(header) < _HEADER_BYTES:
        raise InputError(f"{where} is cut off in its header")
    version, seconds, nanoseconds, duration, first, count, crc, name, window, comment = struct.unpack(
        f"{order or '<'}{_HEADER}", header
    )
    is_timed = seconds >= 0 and 0 <= nanoseconds < 10**9 and 1e-3 <= duration <= _LONGEST_SECONDS
    if not (order and is_timed and first >= 0 and count > 0 and comment >= 0 and comment % 8 == 0):
        raise InputError(f"{where} has a damaged header")
    if (detector := name.decode("latin-1")) not in SITES:
        raise InputError(f"{where} is from the detector {detector!a}, and scops knows {', '.join(SITES)}")
    extent, bins = range(offset, offset + _HEADER_BYTES + comment + 8 * count), range(first, first + count)
    start = seconds + nanoseconds / 1e9
    return _Block(path, number, extent, order, detector, start, duration, bins, crc, window if version == 3 else 0)


def _check_sequel(before: _Block, block: _Block) -> None:
    changes = [key for key in ("detector", "duration", "bins") if getattr(before, key) != getattr(block, key)]
    if changes or block.start <= before.start:
        _values_of(before), _values_of(block)  # a bad CRC would be the cause
        fault = f"differs in its {changes[0]} from" if changes else "does not start after"
        raise InputError(f"{block} {fault} the one before it")


def _values_of(block: _Block) -> NDArray[np.complex64]:
    with _opened(block.path) as file:
        file.seek(block.extent.start)
        content = file.read(len(block.extent))
    if crc64(content[: _CRC.start] + bytes(8) + content[_CRC.stop :]) != block.crc:
        raise InputError(f"{block} has a bad CRC: the file is damaged")
    values = np.frombuffer(content, f"{block.byte_order}c8", offset=len(content) - 8 * len(block.bins))
    if not np.isfinite(values).all():
        raise InputError(f"{block} holds values that are not finite")
    return values
