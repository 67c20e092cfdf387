"""SFT files, against a packer written from the format's description and a block that LAL wrote."""

import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scops.base.errors import InputError
from scops.base.progress import Reporter
from scops.science.cw import sft
from scops.science.cw.crc import crc64
from scops.science.cw.search import Request, gather

START = 1238166018
# What lalsuite 8.0.2 makes of two bins at 100 Hz, with a Tukey window.
BY_LAL = bytes.fromhex(
    "000000000000084002eacc490065cd1d0000000000209c4020bf020002000000336c94c0a2df57a84c318e1308000000"
    "4c310a780000000001c9f11a01c9711bc056b59b01c9f11b"
)


def crc_by_bits(data):
    crc = 2**64 - 1
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0xD800000000000000 if crc & 1 else 0)
    return crc


def block(start=START, values=(1, 2j, 3), version=3, order="<", name=b"H1", first=10, seconds=1800, window=1, text=b""):
    def pack(crc):
        head = struct.pack(f"{order}diidiiQ", version, start, 0, seconds, first, len(values), crc)
        return (
            head
            + struct.pack(f"{order}2sHi", name, window, len(text))
            + text
            + np.array(values, f"{order}c8").tobytes()
        )

    return pack(crc_by_bits(pack(0)))


@pytest.fixture
def read(tmp_path):
    def from_files(*contents):
        for number, content in enumerate(contents):
            (tmp_path / f"{number}.sft").write_bytes(content)
        files = sft.Files([tmp_path])
        return files.read(files.bins, Reporter())

    return from_files


@given(st.binary(max_size=700))
def test_the_crc_is_that_of_the_bit_by_bit_definition(data):
    assert crc_by_bits(b"123456789") == 0x46F6A9388A5BEFFE
    assert crc64(data) == crc_by_bits(data)


def test_a_block_by_lal_is_read(read):
    found = read(BY_LAL)
    times = found.times
    assert (*times.detectors, *times.starts, times.duration, found.first_bin) == ("L1", START + 0.5, 1800, 180000)
    assert (found.values == np.complex64([[1e-22 + 2e-22j, -3e-22 + 4e-22j]])).all()


@pytest.mark.parametrize(("version", "order"), [(2, "<"), (3, "<"), (2, ">"), (3, ">")])
def test_gaps_comments_and_unlike_bands_give_the_shared_bins_in_the_order_of_time(read, version, order):
    kind = {"version": version, "order": order}
    first = block(**kind) + block(START + 9001, (4, 5, 6), text=b"a comment\0\0\0\0\0\0\0", **kind)
    found = read(first, block(START + 77, (7, 8j, 9), name=b"V1", first=11, **kind))
    assert (found.times.starts - START).tolist() == [0, 77, 9001]
    assert (found.times.detectors.tolist(), found.first_bin) == (["H1", "V1", "H1"], 11)
    assert found.values.tolist() == [[2j, 3], [7, 8j], [5, 6]]


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        ([block()[:-1] + b"\1"], "SFT 1 of .*0.sft has a bad CRC"),
        ([block() + block(START + 1800)[:-3]], "SFT 2 of .* is cut off: it lacks 3 bytes"),
        ([block() + block()[:20]], "SFT 2 of .* is cut off in its header"),
        ([block() + bytes(60)], "SFT 2 of .* has a damaged header"),
        ([block(seconds=float("nan"))], "damaged header"),
        ([b""], "not an SFT file"),
        ([block(version=1)], "not an SFT file of version 2 or 3"),
        ([block(values=(1, float("inf")))], "not finite"),
        ([block(name=b"\x1b1")], r"detector '\\x1b1', and scops knows H1, L1, V1"),
        ([block() + block(START - 1800)], "SFT 2 .* does not start after"),
        ([block() + block(START + 1800, first=11)], "differs in its bins"),
        ([block() + block(START + 1800, name=b"L1")], "differs in its detector"),
        ([block() + block(START + 1800).replace(b"H1", b"L1")], "SFT 2 .* bad CRC"),
        ([block(), block(START + 1800, seconds=900)], "lasts 1800 s, but .* 900 s"),
        ([block(), block()], "both H1's from GPS 1238166018"),
        ([], "no .sft file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_cause(read, contents, words):
    with pytest.raises(InputError, match=words):
        read(*contents)


def test_a_pattern_is_expanded_and_a_file_that_is_named_twice_counts_once(tmp_path):
    (tmp_path / "a.SFT").write_bytes(block())
    assert len(sft.Files([tmp_path / "*.SFT", tmp_path / "a.SFT", tmp_path]).times) == 1
    with pytest.raises(InputError, match=r"there is no file .*b\.sft"):
        sft.Files([tmp_path / "b.sft"])


def test_what_is_written_is_version_3_under_the_conventional_name(read, tmp_path):
    blocks = [block(START + gap, text=b"made\0\0\0\0") for gap in (0, 5000)]
    (path,) = sft.write(read(b"".join(blocks)), tmp_path / "new", "made")
    assert (path.name, path.read_bytes()) == ("H-2_H1_1800SFT_scops-1238166018-6800.sft", b"".join(blocks))


@pytest.mark.parametrize(
    ("change", "step", "words"),
    [({"window": 2}, 1800, "Hann"), ({}, 900, "overlap"), ({"version": 2, "window": 2}, 1800, "")],
)
def test_sfts_that_bend_the_statistic_get_a_warning(tmp_path, change, step, words):
    (tmp_path / "a.sft").write_bytes(b"".join(block(START + n * step, [1] * 30, first=1785, **change) for n in (0, 1)))
    reporter, notices = Reporter(), []
    reporter.notice = notices.append
    gather(Request(10, 10, (1, 1)), [tmp_path], None, reporter)
    assert [words in notice for notice in notices] == [True] * bool(words)
