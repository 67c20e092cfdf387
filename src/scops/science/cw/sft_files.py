"""The SFTs of many files as one set: found in folders, joined across frequency, and with no stretch of data twice."""

import functools
import glob
import itertools
import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from scops.base.errors import InputError
from scops.base.progress import Progress, Reporter
from scops.science.cw.sft import HANN, Block, Sfts, Times, blocks_in, values_of

_MOST_BLOCKS = 1 << 20
_LEAST_STEP = 0.999  # of an SFT's duration, from its start to that of the next
_PACKED = (".sft.gz", ".sft.bz2", ".sft.xz", ".sft.zst", ".sft.zip")

Pieces = list[Block]  # of one SFT, in the order of their first bins


class SftFiles:
    """Reads the headers at once, and the bins when it is known which are needed. Raises InputError."""

    def __init__(self, names: Sequence[Path], chosen: Callable[[Times], NDArray[np.bool_]] | None = None) -> None:
        """`chosen` tells which SFTs to use."""
        paths = {os.path.realpath(path): path for name in names for path in _meant_by(name)}
        found = (block for path in paths.values() for block in blocks_in(path))
        if len(blocks := list(itertools.islice(found, _MOST_BLOCKS + 1))) > _MOST_BLOCKS:
            raise InputError(f"the files hold over {_MOST_BLOCKS:,} SFTs: name only those of the band that you search")
        blocks.sort(key=lambda block: (block.start, block.detector, block.bins.start))
        for a, b in itertools.pairwise(blocks):
            if a.duration != b.duration:
                raise InputError(f"{a} lasts {a.duration:g} s, but {b} lasts {b.duration:g} s")
        every = [list(pieces) for _, pieces in itertools.groupby(blocks, lambda block: (block.start, block.detector))]
        if chosen:
            every = list(itertools.compress(every, chosen(_times_of(every))))
        self._sfts = list(_without_overlap(every))
        self.overlapping = len(every) - len(self._sfts)  # how many are left out for that
        self.repeats = sum(len(pieces) - len({piece.bins for piece in pieces}) for pieces in every)
        self.times = _times_of(self._sfts)
        self.bands = functools.reduce(_shared, map(_bands, self._sfts))  # the runs of bins that all of them have
        self.has_hann_windows = any(pieces[0].window == HANN for pieces in self._sfts)

    def read(self, bins: range, reporter: Reporter) -> Sfts:
        """`bins` lie in one of `bands`. Each block that has any of them is checked whole."""
        values, began = np.empty((len(self._sfts), len(bins)), np.complex64), time.perf_counter()
        for done, pieces in enumerate(self._sfts):
            if done:
                each = (time.perf_counter() - began) / done
                reporter.progress(Progress(done, len(values), each, 0, "reading", unit="SFTs"))
            _join(pieces, bins, values[done])
        return Sfts(self.times, bins.start, values)


def _times_of(sfts: list[Pieces]) -> Times:
    firsts = [pieces[0] for pieces in sfts]
    return Times(np.array([b.detector for b in firsts]), np.array([b.start for b in firsts]), firsts[0].duration)


def _meant_by(name: Path) -> list[Path]:
    """Windows' shells leave patterns to the program."""
    places = [name] if name.exists() else sorted(map(Path, glob.glob(str(name), recursive=True)))  # noqa: PTH207
    found = [path for place in places for path in (_files_under(place) if place.is_dir() else [place])]
    if not found:
        raise InputError(f"there is no .sft file in {name}" if places else f"there is no file {name}")
    return found


def _files_under(folder: Path) -> Iterator[Path]:
    """A subfolder that cannot be read is an error, since it may hold a whole detector."""

    def refuse(error: OSError) -> NoReturn:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from error

    seen = set()
    for place, inner, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(place)) in seen:  # links may form a loop
            inner.clear()
            continue
        seen.add(real)
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        for path in sorted(Path(place, name) for name in names if not name.startswith(".")):
            if path.suffix.lower() == ".sft":
                yield path
            elif path.name.lower().endswith(_PACKED) and not path.with_suffix("").exists():
                raise InputError(f"{path} is compressed: unpack it, or move it out of {folder}")


def _without_overlap(sfts: list[Pieces]) -> Iterator[Pieces]:
    """Noise that is counted twice would raise 2F."""
    free_from: dict[str, float] = {}
    for pieces in sfts:
        first = pieces[0]
        if first.start >= free_from.get(first.detector, 0):
            free_from[first.detector] = first.start + _LEAST_STEP * first.duration
            yield pieces


def _bands(pieces: Pieces) -> list[range]:
    bands = [pieces[0].bins]
    for piece in pieces[1:]:
        if piece.bins.start <= bands[-1].stop:
            bands[-1] = range(bands[-1].start, max(bands[-1].stop, piece.bins.stop))
        else:
            bands.append(piece.bins)
    return bands


def _shared(first: list[range], second: list[range]) -> list[range]:
    return first if first == second else [both for a in first for b in second if (both := _common(a, b))]


def _common(a: range, b: range) -> range:
    return range(max(a.start, b.start), min(a.stop, b.stop))


def _join(pieces: Pieces, bins: range, row: NDArray[np.complex64]) -> None:
    """Fills `row`. Pieces that have the same bins must agree on them."""
    filled, furthest = 0, pieces[0]
    for piece in pieces:
        if not (own := _common(piece.bins, bins)):
            continue
        values, start, stop = values_of(piece, own), own.start - bins.start, own.stop - bins.start
        known = row[start : min(filled, stop)]
        if not np.array_equal(known, values[: len(known)]):
            raise InputError(
                f"{furthest} and {piece} are both {piece.detector}'s from GPS {piece.start:.0f}, "
                "with different data: leave one out"
            )
        row[start:stop] = values
        if stop > filled:
            filled, furthest = stop, piece
