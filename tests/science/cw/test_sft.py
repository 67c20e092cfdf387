"""SFT files, against a packer written from the format's description and a block that LAL wrote."""

import struct
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scops.base.errors import InputError
from scops.base.progress import Reporter
from scops.science.cw import sft
from scops.science.cw.geometry import longest_sft
from scops.science.cw.search import gather
from scops.science.cw.setting import CwQuery
from scops.science.cw.sft import crc64
from scops.science.cw.sft_files import SftFiles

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
        files = SftFiles([tmp_path])
        return files.read(files.bands[0], Reporter())

    return from_files


@given(st.binary(max_size=700))
def test_the_crc_is_that_of_the_bit_by_bit_definition(data):
    assert crc_by_bits(b"123456789") == 0x46F6A9388A5BEFFE
    assert crc64(data) == crc64(data[123:], crc64(data[:123])) == crc_by_bits(data)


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
        ([block(), block(values=(1, 2j, 4))], "both H1's from GPS 1238166018, with different data"),
        ([block(), block(values=(4, 5), first=12)], "0.sft and .*1.sft are both H1's"),
        ([], "no .sft file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_cause(read, contents, words):
    with pytest.raises(InputError, match=words):
        read(*contents)


def test_a_pattern_is_expanded_and_a_file_that_is_named_twice_counts_once(tmp_path):
    (tmp_path / "a.SFT").write_bytes(block())
    assert len(SftFiles([tmp_path / "*.SFT", tmp_path / "a.SFT", tmp_path]).times) == 1
    with pytest.raises(InputError, match=r"there is no file .*b\.sft"):
        SftFiles([tmp_path / "b.sft"])


def test_what_is_written_is_version_3_under_the_conventional_name(read, tmp_path):
    blocks = [block(START + gap, text=b"made\0\0\0\0") for gap in (0, 5000)]
    (path,) = sft.write(read(b"".join(blocks)), tmp_path / "new", "made")
    assert (path.name, path.read_bytes()) == ("H-2_H1_1800SFT_scops-1238166018-6800.sft", b"".join(blocks))


@pytest.mark.parametrize("cuts", [[(0, 4), (4, 9)], [(5, 9), (0, 6)], [(0, 9), (2, 3), (0, 9)]], ids=str)
def test_bands_that_touch_overlap_or_repeat_are_joined(read, monkeypatch, cuts):
    monkeypatch.setattr(sft, "_BINS_AT_ONCE", 2)
    whole = np.arange(18).reshape(2, 9) * (1 + 2j)
    files = [
        b"".join(block(START + 1800 * n, whole[n, low:high], first=10 + low, text=bytes(24)) for n in (0, 1))
        for low, high in cuts
    ]
    found = read(*files)
    assert (found.first_bin, found.values.tolist()) == (10, whole.tolist())


def test_a_file_that_was_appended_to_itself_counts_once(read):
    assert len(read(2 * (block() + block(START + 1800))).times) == 2


def notices_and_sfts(folder, f0=1, f1=0, noise=None):
    reporter, notices = Reporter(), []
    reporter.notice = notices.append
    return notices, gather(CwQuery(10, 10, (f0, f0), (f1, f1), noise=noise), [folder], None, reporter)[1]


def test_the_band_of_the_search_is_found_among_others_and_a_gap_is_never_bridged(tmp_path):
    for first in (1785, 1816, 3585):
        blocks = [block(START + n * 1800, [first] * 30, first=first) for n in (0, 1)]
        (tmp_path / f"{first}.sft").write_bytes(b"".join(blocks))
    assert [set(notices_and_sfts(tmp_path, f0)[1].values.flat) for f0 in (1, 2)] == [{1785}, {3585}]
    with pytest.raises(InputError, match=r"outside the data.* do not join"):
        notices_and_sfts(tmp_path, 1815 / 1800)


def test_subfolders_are_searched_and_a_compressed_file_there_is_not_passed_over(tmp_path):
    for place, name in ("a.sft", b"H1"), ("L1/2019/b.sft", b"L1"), (".trash/c.sft", b"V1"):
        (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / place).write_bytes(block(name=name))
    if sys.platform != "win32":
        (tmp_path / "L1" / "loop").symlink_to(tmp_path)
    for name in tmp_path, tmp_path / "*":
        assert SftFiles([name]).times.detectors.tolist() == ["H1", "L1"]
    (tmp_path / "L1" / "d.sft.gz").touch()
    with pytest.raises(InputError, match=r"d\.sft\.gz is compressed"):
        SftFiles([tmp_path])


def test_no_stretch_of_one_detectors_data_counts_twice(tmp_path):
    for name in (b"H1", b"L1"):
        blocks = [block(START + 900 * n, [1] * 30, first=1785, name=name) for n in range(5)]
        (tmp_path / f"{name.decode()}.sft").write_bytes(b"".join(blocks))
    (notice,), sfts = notices_and_sfts(tmp_path)
    assert (sfts.times.starts - START).tolist() == [0, 0, 1800, 1800, 3600, 3600]
    assert notice.startswith("Leaving out 4 SFTs that overlap")


@pytest.mark.parametrize(("version", "notices"), [(3, 1), (2, 0)])
def test_the_cost_of_hann_windows_is_told(tmp_path, version, notices):
    blocks = [block(START + n * 1800, [1] * 30, version, first=1785, window=2) for n in (0, 1)]
    (tmp_path / "a.sft").write_bytes(b"".join(blocks))
    assert ["Hann" in notice for notice in notices_and_sfts(tmp_path)[0]] == [True] * notices


@pytest.mark.parametrize(("stated", "told"), [(1e-23, []), (1e-22, []), (1e-24, [pytest.approx(100, rel=0.15)])])
def test_a_stated_noise_below_that_of_the_data_is_told(tmp_path, stated, told):
    values = np.random.default_rng(0).normal(0, 1e-23 * (1800 / 4) ** 0.5, (4, 400)).view(complex)
    (tmp_path / "a.sft").write_bytes(b"".join(block(START + n * 1800, values[n], first=1700) for n in range(4)))
    notices, _ = notices_and_sfts(tmp_path, noise=stated)
    assert [float(notice.partition("2F is ")[2].split()[0]) for notice in notices] == told


@pytest.mark.parametrize(("f0", "lals"), [(50, 12993.03), (500, 4108.76), (1500, 2372.19)])
def test_the_longest_sft_is_lals(f0, lals):
    """From XLALFstatMaximumSFTLength, for its default mismatch."""
    assert longest_sft(f0, 0) == pytest.approx(lals, rel=1e-4)


@pytest.mark.parametrize(("f0", "f1", "most"), [(1500, 0, "2,372"), (10, -1e-7, "3,07")])
def test_sfts_in_which_the_wave_would_drift_are_refused(tmp_path, f0, f1, most):
    blocks = [block(START + n * 7200, [1] * 3000, first=f0 * 7200 - 1500, seconds=7200) for n in (0, 1)]
    (tmp_path / "a.sft").write_bytes(b"".join(blocks))
    with pytest.raises(InputError, match=f"SFTs of 7200 s are too long.* at most {most}"):
        notices_and_sfts(tmp_path, f0, f1)


@pytest.mark.parametrize(("bins", "comment"), [(70 << 20, 0), (1, 600 << 20)])
def test_a_huge_block_is_refused_from_its_header(tmp_path, bins, comment):
    with (tmp_path / "a.sft").open("wb") as file:
        file.write(struct.pack("<diidiiQ2sHi", 3, START, 0, 1800, 0, bins, 0, b"H1", 1, comment))
        file.truncate(48 + 8 * bins + comment)
    with pytest.raises(InputError, match="the limit is 512 MiB"):
        SftFiles([tmp_path])
    (tmp_path / "a.sft").unlink()


def test_a_wide_block_is_checked_without_being_held(tmp_path):
    values = np.arange(1 << 21, dtype="c8")[None]
    sft.write(sft.Sfts(sft.Times(np.array(["H1"]), np.array([START], float), 1800.0), 0, values), tmp_path, "")
    tracemalloc.start()
    found = SftFiles([tmp_path]).read(range(131_000, 131_200), Reporter())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found.values[0].tolist() == list(range(131_000, 131_200))
    assert peak < values.nbytes
