import struct
import zlib

import numpy as np
import pytest

from scops.base.errors import InputError
from scops.bench import png


def decode(data):
    """From the PNG specification, for the one filter in use."""
    assert data[:8] == b"\x89PNG\r\n\x1a\n"
    chunks, place = {}, 8
    while place < len(data):
        end = place + 8 + int.from_bytes(data[place : place + 4])
        assert zlib.crc32(data[place + 4 : end]) == int.from_bytes(data[end : end + 4])
        chunks[data[place + 4 : place + 8]], place = data[place + 8 : end], end + 4
    assert list(chunks) == [b"IHDR", b"IDAT", b"IEND"]
    width, height, *kind = struct.unpack(">IIBBBBB", chunks[b"IHDR"])
    assert kind == [8, 2, 0, 0, 0]
    rows = np.frombuffer(zlib.decompress(chunks[b"IDAT"]), np.uint8).reshape(height, 1 + 3 * width)
    assert (rows[:, 0] == 3).all()
    image = np.zeros((height + 1, width + 1, 3), int)
    for y, x in np.ndindex(height, width):
        image[y + 1, x + 1] = (rows[y, 1 + 3 * x : 4 + 3 * x] + (image[y + 1, x] + image[y, x + 1]) // 2) % 256
    return image[1:, 1:]


@pytest.mark.parametrize("shape", [(1, 1, 3), (7, 13, 3)])
def test_a_picture_comes_back_from_its_file_unchanged(shape):
    rgb = np.random.default_rng(0).integers(0, 256, shape, np.uint8)[::-1]
    assert np.array_equal(decode(png.encode(rgb)), rgb)


def test_a_thumbnail_averages_blocks_and_keeps_a_ragged_edge():
    rgb = np.repeat(np.uint8([[0, 10, 20, 30, 255], [20, 30, 40, 50, 253]])[..., None], 3, axis=2)
    assert png.thumbnail(rgb, 3)[..., 1].tolist() == [[15, 35, 254]]
    assert np.array_equal(png.thumbnail(rgb), rgb)


@pytest.mark.parametrize("wrong", [np.zeros((2, 2, 3)), np.zeros((2, 2), np.uint8), np.zeros((0, 2, 3), np.uint8), []])
@pytest.mark.parametrize("function", [png.encode, png.thumbnail])
def test_what_is_no_picture_is_refused(function, wrong):
    with pytest.raises(InputError, match=r"uint8 in the shape \(height, width, 3\), and this is"):
        function(wrong)
