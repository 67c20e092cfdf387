"""mfaktc's checkpoints, its folder, and its -tf."""

import re
import zlib
from pathlib import Path

import pytest

import gimps_files as files
from gimps_files import AID, lines, put, results, small_factors, snapshot
from scops.gimps.compat import mfaktc
from scops.mersenne.tf.audit import Unreliable
from volunteer import interrupt

P = 60012163
FIRST, SECOND, THIRD = small_factors(P, 1, 42)  # of 35, 39 and 39 bits, in the classes 188, 2588 and 2772
NAME = f"M{P}_38-39_4620.ckp"


def found(volunteer, bits="38:39"):
    shown = volunteer.run("tf", P, "--bits", bits, "--json")
    return [int(factor) for factor in shown.json["factors"]], shown.err


def test_the_published_example_is_read(tmp_path):
    example = b"M50804297 67 68 4620 0.24: 1200 0 0 5400 894BD529"
    assert files.mfaktc(50804297, 67, 68, 1200) == example
    assert mfaktc.read(put(tmp_path, "a.ckp", example), 50804297) == mfaktc.MfaktcCheckpoint(
        67, 68, 4620, 1200, frozenset()
    )


def test_a_file_that_mfaktc_wrote_is_read(tmp_path):
    path = put(tmp_path, "a.ckp", b"M57099697 69 70 4620 0.24: 323 0 0 1308 D2FA8389")
    assert mfaktc.read(path, 57099697) == mfaktc.MfaktcCheckpoint(69, 70, 4620, 323, frozenset())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (NAME, files.mfaktc(P, 38, 39, 2588, [SECOND])),
        (NAME, files.mfaktc(P, 38, 39, 2588, [SECOND]) + b"\r\n"),
        (f"M{P}_30-45_4620.ckp", files.mfaktc(P, 30, 45, 2588, [FIRST, SECOND])),
        (f"M{P}.ckp", files.mfaktc(P, 38, 39, 2588, [SECOND], version="0.23.5")),
        (f"M{P}.ckp", files.mfaktc(P, 38, 39, 2588, [SECOND], version="0.23.0", milliseconds="")),
    ],
    ids=["0.24", "line end", "several levels", "0.23", "early 0.23"],
)
def test_a_checkpoint_is_resumed_at_the_next_class_and_left_as_it_is(name, content, volunteer):
    path, asked = put(volunteer.folder, name, content), volunteer.watch_classes()
    assert found(volunteer)[0] == [SECOND, THIRD]
    assert (39, 2588) < min(asked) < (39, 2620)
    assert path.read_bytes() == content


def test_a_checkpoint_of_420_classes_stands_for_those_classes_only(volunteer):
    asked = volunteer.watch_classes()
    found(volunteer)
    expected = [(bits, number) for bits, number in asked if number % 420 > 100]
    asked.clear()
    put(volunteer.folder, f"M{P}_38-39_420.ckp", files.mfaktc(P, 38, 39, 100, [SECOND], classes=420))
    assert (found(volunteer)[0], asked) == ([SECOND, THIRD], expected)


def test_a_composite_factor_in_a_checkpoint_is_split(volunteer):
    put(volunteer.folder, "M29.ckp", files.mfaktc(29, 17, 18, 4619, [233 * 1103]))
    assert volunteer.run("tf", 29, "--bits", "17:18", "--json").json["factors"] == ["233", "1103"]


def with_crc(body):
    return body + b" %08X" % zlib.crc32(body)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (files.mfaktc(P, 38, 39, 4000).replace(b"4000", b"4400"), "checksum does not match"),
        (files.mfaktc(P, 38, 39, 4000)[:-9], "is no checkpoint"),
        (bytes(50), "is no checkpoint"),
        (files.mfaktc(P + 4, 38, 39, 4000), f"is for M{P + 4}"),
        (files.mfaktc(P, 38, 39, 4000, [SECOND + 2 * P]), "which is no factor"),
        (files.mfaktc(P, 38, 39, 4000, classes=420), "cannot be"),
        (files.mfaktc(P, 38, 39, 400, classes=960), "cannot be"),
        (with_crc(b"M%d 38 39 4620 0.21: 4000 1" % P), "counts factors that it does not list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_checkpoint_that_is_wrong_is_named_and_not_believed(content, reason, volunteer):
    put(volunteer.folder, NAME, content)
    factors, err = found(volunteer)
    assert factors == [SECOND, THIRD]
    assert reason in err


def test_in_its_folder_the_progress_is_where_autoprimenet_looks_and_the_original_is_kept(volunteer):
    put(volunteer.folder, "mfaktc.ini", ["V5UserID=me", "ComputerID=attic"])
    put(volunteer.folder, "worktodo.txt", [f"Factor={AID},{P},38,39"])
    copy = put(volunteer.folder, NAME, original := files.mfaktc(P, 38, 39, 2400))
    volunteer.after_class(2588, interrupt)
    volunteer.work(status=130)
    milliseconds = copy.read_text().split()[-2]
    assert copy.read_bytes() == files.mfaktc(P, 38, 39, 2588, [SECOND], milliseconds=f" {int(milliseconds)}")
    assert "importing" not in volunteer.work().err
    (result,) = results(volunteer.folder, "results.json.txt")
    assert (result["factors"], result["user"], result["computer"]) == ([str(SECOND), str(THIRD)], "me", "attic")
    assert "mfaktc" not in Path("results.json.txt").read_text()
    assert {path.name: path.read_bytes() for path in volunteer.folder.glob("M[0-9]*")} == {f"{NAME}.orig": original}


def test_the_progress_of_a_wider_line_claims_only_the_level_in_hand(volunteer):
    put(volunteer.folder, "mfaktc.ini", [])
    put(volunteer.folder, "worktodo.txt", [f"Factor={P},36,41"])
    volunteer.after_class(2588, interrupt)
    volunteer.work(status=130)
    assert Path(f"M{P}_36-41_4620.ckp").read_text().startswith(f"M{P} 38 39 4620 0.24: 2588 1 {SECOND} ")


def test_a_factor_that_mfaktc_found_in_a_higher_level_is_reported_before_the_line_ends(volunteer):
    put(volunteer.folder, "worktodo.txt", [f"Factor={P},34,41"])
    put(volunteer.folder, f"M{P}_34-41_4620.ckp", files.mfaktc(P, 34, 41, 2600, [FIRST, SECOND]))
    volunteer.work()
    factors = [(result["bithi"], result.get("factors", [])) for result in results(volunteer.folder)]
    assert factors == [(35, [str(FIRST)]), (36, []), (37, []), (38, []), (39, [str(SECOND), str(THIRD)])]


def test_classes_that_are_in_doubt_do_not_come_back_through_the_copy(volunteer):
    def fail(runner):
        runner.save_if_possible()
        asked.clear()
        raise Unreliable("too few near misses")

    put(volunteer.folder, "mfaktc.ini", [])
    put(volunteer.folder, "worktodo.txt", [f"Factor={P},38,39"])
    asked = volunteer.watch_classes()
    volunteer.after_class(4000, fail)
    assert "too few near misses" in volunteer.work(status=1).err
    next(volunteer.folder.glob("tf-ban-*")).unlink()
    volunteer.work()
    assert (39, 2588) in asked


def test_results_shows_and_marks_the_lines_of_results_json_txt(volunteer):
    put(volunteer.folder, "results.json.txt", ['{"exponent":127,"program":{"name":"mfaktc"}}'])
    put(volunteer.folder, "worktodo.txt", [f"Factor={P},37,39", "Factor=3321932423,41,42", "Test=127"])
    ours = volunteer.work().out.splitlines()
    assert lines(Path("results.json.txt"))[1:] + lines(Path("results.txt")) == ours
    shown = volunteer.run("results")
    assert sorted(shown.out.splitlines()) == sorted(ours)
    assert "above 1,000,000,000 at https://www.mersenne.ca" in shown.err
    volunteer.run("results", "--mark-sent")
    assert sorted(lines(Path("results_sent.txt"))) == sorted(ours)


def test_its_flag_for_one_range_reports_each_level_and_shortens_a_line_that_is_queued(volunteer):
    queue = put(volunteer.folder, "worktodo.txt", [f"Factor={AID},{P},35,41"])
    assert volunteer.run("-tf", P, 35, 37, "-d", "cpu").out.startswith(f"M{P} has no factor in 2^35 to 2^37")
    volunteer.run("-tf", P, 33, 35)
    reported = [(result["bithi"], result.get("aid")) for result in results(volunteer.folder)]
    assert (reported, lines(queue)) == ([(36, AID), (37, AID), (34, None), (35, None)], [f"Factor={AID},{P},37,41"])
    assert set(snapshot(volunteer.folder)) == {"worktodo.txt", "results.txt"}


def test_a_file_that_mfakto_wrote_is_read(tmp_path):
    path = put(tmp_path, "a.ckp", b"60012163 38 39 4620 mfakto 0.16.0-beta.5: 2588 1 310622955689 5400 43B60D4A\n")
    assert mfaktc.read(path, P) == mfaktc.MfaktcCheckpoint(38, 39, 4620, 2588, frozenset([SECOND]))


def mfakto(low, high, last, factors=(), version="mfakto 0.16.0-beta.5-Win"):
    listed = ",".join(map(str, factors)) or "0"
    return with_crc(f"{P} {low} {high} 4620 {version}: {last} {len(factors)} {listed} 5400".encode()) + b"\r\n"


def test_mfaktos_folder_gives_its_settings_its_checkpoint_and_its_results_file(volunteer):
    folder, asked = volunteer.folder, volunteer.watch_classes()
    put(folder, "mfakto.ini", ["V5UserID=amd", "ProgressFormat=%d %T | %C %p%%", "VectorSize=2", "Stages=0"])
    put(folder, "worktodo.txt", [f"Factor={AID},{P},38,39"])
    put(folder, f"M{P}.ckp", original := mfakto(38, 39, 2588, [SECOND]))
    volunteer.after_class(3000, interrupt)
    assert "these tune mfakto" in volunteer.work("--save-every", 0, status=130).err
    body, checksum = (folder / f"M{P}.ckp").read_bytes().rsplit(b" ", 1)
    assert re.fullmatch(rf"{P} 38 39 4620 mfakto \S+: [34]\d+ 2 {SECOND},{THIRD} \d+", body.decode())
    assert int(checksum, 16) == zlib.crc32(body)
    volunteer.work()
    (result,) = results(folder, "results.json.txt")
    assert (result["user"], result["factors"], min(asked) > (39, 2588)) == ("amd", [str(SECOND), str(THIRD)], True)
    assert {path.name: path.read_bytes() for path in folder.glob("M[0-9]*")} == {f"M{P}.ckp.orig": original}


def test_mfaktos_checkpoint_of_other_levels_is_not_lost_to_the_copy(volunteer):
    put(volunteer.folder, "mfakto.ini", b"")
    put(volunteer.folder, "worktodo.txt", [f"Factor={P},38,39"])
    put(volunteer.folder, f"M{P}.ckp", original := mfakto(70, 71, 2588))
    volunteer.work("--save-every", 0)
    assert [path.read_bytes() for path in volunteer.folder.glob("M[0-9]*")] == [original]
