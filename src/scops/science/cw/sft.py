"""Short Fourier transforms of a detector's strain, and their files: versions 2 and 3 of LIGO's format."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scops.base.errors import InputError
from scops.base.store import write_atomically
from scops.base.text import reading
from scops.science.barycentre import Floats
from scops.science.cw.geometry import SITES

_HEADER, _HEADER_BYTES, _CRC = "diidiiQ2sHi", 48, slice(32, 40)
_RECTANGULAR, HANN = 1, 2
_LONGEST_SECONDS = 86400
_MOST_BLOCK_BYTES = 512 << 20  # which hold 8 kHz of an SFT of two hours
_BINS_AT_ONCE = 1 << 17
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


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

    def among(self, kept: NDArray[np.bool_]) -> "Times":
        return Times(self.detectors[kept], self.starts[kept], self.duration)


@dataclass(frozen=True)
class Sfts:
    times: Times
    first_bin: int
    values: NDArray[np.complex64]  # [SFT][bin]. Near 1e-22, so that their squares need FP64.


@dataclass(frozen=True, slots=True)
class Block:
    """One SFT in a file, or one band of it."""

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


def crc64(data: bytes, so_far: int = (1 << 64) - 1) -> int:
    """The CRC-64 of SFT files: reflected, starting from all ones, with no final inversion.

    It is the remainder of one long polynomial by P = x^64 + x^4 + x^3 + x + 1, which is far faster than a byte a turn.
    For a power of two s, P^s = P(x^s), so x^(64 s) may be replaced by x^(4 s) + x^(3 s) + x^s + 1.
    `so_far` is the CRC of the bytes before `data`.
    """
    start = int.from_bytes(so_far.to_bytes(8, "little").translate(_MIRRORED))
    rest = int.from_bytes(data.translate(_MIRRORED)) << 64 ^ start << 8 * len(data)
    while words := max(rest.bit_length() - 1, 0) // 64:
        s = 1 << words.bit_length() - 1
        high = rest >> 64 * s
        rest = rest & (1 << 64 * s) - 1 ^ high ^ high << s ^ high << 3 * s ^ high << 4 * s
    return int.from_bytes(rest.to_bytes(8).translate(_MIRRORED), "little")


def write(sfts: Sfts, folder: Path, comment: str) -> list[Path]:
    """Writes one file of version 3 for each detector, named by LIGO's convention."""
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


def blocks_in(path: Path) -> Iterator[Block]:
    """A file's blocks, read from their headers alone. Raises InputError."""
    latest: Block | None = None
    seen: set[tuple[float, int]] = set()
    with reading(path), path.open("rb") as file:
        size, offset, number = file.seek(0, 2), 0, 0
        while offset < size or not number:
            file.seek(offset)
            block = _parse(file.read(_HEADER_BYTES), path, number := number + 1, offset)
            if (offset := block.extent.stop) > size:
                raise InputError(f"{block} is cut off: it lacks {offset - size:,} bytes")
            if len(block.extent) > _MOST_BLOCK_BYTES:
                raise InputError(
                    f"{block} has {len(block.extent) >> 20:,} MiB, and the limit is {_MOST_BLOCK_BYTES >> 20} MiB: "
                    "cut it into bands, as lalpulsar_splitSFTs does"
                )
            if (block.start, block.crc) not in seen:  # files that were merged may repeat a block
                if latest:
                    _check_successor(latest, block)
                seen.add((block.start, block.crc))
                latest = block
            yield block


def _parse(header: bytes, path: Path, number: int, offset: int) -> Block:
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
    return Block(path, number, extent, order, detector, start, duration, bins, crc, window if version == 3 else 0)


def _check_successor(before: Block, block: Block) -> None:
    changes = [key for key in ("detector", "duration", "bins") if getattr(before, key) != getattr(block, key)]
    if changes or block.start <= before.start:
        for each in before, block:  # a bad CRC would be the cause
            values_of(each, each.bins[:0])
        fault = f"differs in its {changes[0]} from" if changes else "does not start after"
        raise InputError(f"{block} {fault} the one before it")


def values_of(block: Block, bins: range) -> NDArray[np.complex64]:
    """Some of its bins. The whole block is checked, a part at a time. Raises InputError."""
    values, is_finite = np.empty(len(bins), np.complex64), True
    with reading(block.path), block.path.open("rb") as file:

        def take(count: int) -> bytes:
            if len(content := file.read(count)) < count:
                raise InputError(f"{block} was cut off while it was being read")
            return content

        file.seek(block.extent.start)
        header, comment = take(_HEADER_BYTES), len(block.extent) - _HEADER_BYTES - 8 * len(block.bins)
        crc = crc64(header[: _CRC.start] + bytes(8) + header[_CRC.stop :])
        for done in range(0, comment, 8 * _BINS_AT_ONCE):
            crc = crc64(take(min(8 * _BINS_AT_ONCE, comment - done)), crc)
        for first in block.bins[::_BINS_AT_ONCE]:
            content = take(8 * min(_BINS_AT_ONCE, block.bins.stop - first))
            crc, part = crc64(content, crc), np.frombuffer(content, f"{block.byte_order}c8")
            is_finite = is_finite and bool(np.isfinite(part).all())
            if (low := max(first, bins.start)) < (high := min(first + len(part), bins.stop)):
                values[low - bins.start : high - bins.start] = part[low - first : high - first]
    if crc != block.crc:
        raise InputError(f"{block} has a bad CRC: the file is damaged")
    if not is_finite:
        raise InputError(f"{block} holds values that are not finite")
    return values
