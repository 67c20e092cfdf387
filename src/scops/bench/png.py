"""A workload's picture as a PNG file, with no imaging library."""

import struct
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scops.base.errors import InputError

SIGNATURE = b"\x89PNG\r\n\x1a\n"
THUMBNAIL_SIDE = 384  # pixels
_TRUE_COLOUR, _AVERAGE_FILTER = 2, 3


def encode(rgb: NDArray[Any]) -> bytes:
    """The file for bytes of red, green and blue in the shape (height, width, 3)."""
    height, width, _ = _checked(rgb).shape
    rimmed = np.pad(rgb, ((1, 0), (1, 0), (0, 0))).astype(np.uint16)
    predicted = ((rimmed[1:, :-1] + rimmed[:-1, 1:]) // 2).astype(np.uint8)  # the mean of left and above
    rows = np.insert((rgb - predicted).reshape(height, -1), 0, _AVERAGE_FILTER, axis=1)
    header = struct.pack(">IIBBBBB", width, height, 8, _TRUE_COLOUR, 0, 0, 0)
    return SIGNATURE + _chunk(b"IHDR", header) + _chunk(b"IDAT", zlib.compress(rows.tobytes())) + _chunk(b"IEND", b"")


def thumbnail(rgb: NDArray[Any], side: int = THUMBNAIL_SIDE) -> NDArray[np.uint8]:
    """The picture with square blocks averaged, so that neither edge is longer than `side`."""
    shrink = -(-max(_checked(rgb).shape[:2]) // side)
    small = rgb
    for axis in (0, 1):
        starts = np.arange(0, rgb.shape[axis], shrink)
        lengths = np.diff(starts, append=rgb.shape[axis])
        small = np.add.reduceat(small, starts, axis, np.float32) / np.expand_dims(lengths, (1 - axis, 2))
    return np.asarray(np.rint(small), np.uint8)


def _checked(rgb: object) -> NDArray[np.uint8]:
    if isinstance(rgb, np.ndarray) and rgb.dtype == np.uint8 and rgb.ndim == 3 and rgb.shape[2] == 3 and rgb.size:
        return rgb
    found = f"{rgb.dtype} in the shape {rgb.shape}" if isinstance(rgb, np.ndarray) else f"a {type(rgb).__name__}"
    raise InputError(f"A picture is a NumPy array of uint8 in the shape (height, width, 3), and this is {found}.")


def _chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
