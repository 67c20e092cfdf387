"""`scops.toml`, and the flags and `config.txt` of other programs."""

import errno
import json
import re
from pathlib import Path

import pytest

import gimps_files as files
from gimps_files import AID, lines, put, results
from known_answers import FINAL, res64
from scops.cli.compat import in_own_words
from scops.gimps import settings
from scops.gimps.compat import config


def load(folder, **given):
    notices = []
    return config.load_settings(folder, given, notices.append), notices


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_outrank_scops_toml_and_that_config_txt(encoding, tmp_path):
    config = "# tuned\r\n-user prpller -D 1\r\n\r\n  -use NO_ASM,PAD=256 -proof 9 -cache # fast\r\n-odd 3\r\n"
    put(tmp_path, "config.txt", config.encode(encoding))
    put(tmp_path, "scops.toml", 'User = "Zoë"\r\nsave-every = 60\r\npolite = true\r\nwait = true\r\n'.encode(encoding))
    found, notices = load(tmp_path, wait=False, user=None)
    assert found == settings.Settings(user="Zoë", device=("1",), proof=9, polite=True, save_every=60)
    ignored = [notice.split(": ")[1] for notice in notices]
    assert ignored == ["-use NO_ASM,PAD=256 is ignored", "-cache is ignored", "-odd 3 is ignored"]


MFAKTC_INI = """## User settings
#V5UserID=<PrimeNet ID>
V5UserID=Zoë
ComputerID=attic
GPUSieveSize=2047
CheckpointDelay=900
Stages=1
StopAfterFactor=2
ProgressFormat=%d %T | %C %p%% # %t
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("old", "new"), [("", ""), ("\n", "\r\n\r\n"), ("=", " = "), ("\n", " # mine\n\t"), ("Id", "ID")]
)
def test_mfaktc_ini_gives_the_same_settings_however_it_was_saved(old, new, encoding, tmp_path):
    put(tmp_path, "mfaktc.ini", MFAKTC_INI.replace("ID=", "Id=").replace(old, new).encode(encoding))
    found, (notice,) = load(tmp_path)
    assert found == settings.Settings(user="Zoë", computer="attic", save_every=900, stop_after_factor="class")
    assert notice.endswith("are ignored: GPUSieveSize, ProgressFormat")


@pytest.mark.parametrize(
    ("ini", "toml", "stop"),
    [
        ([], [], "level"),
        (["StopAfterFactor=0"], [], "never"),
        (["StopAfterFactor=0 // was 1", "Stages=1#yes", 'ComputerID=""'], [], "never"),
        (["StopAfterFactor=1", "Stages=0"], [], "never"),
        (["StopAfterFactor=1", "Stages=1"], [], "level"),
        (["StopAfterFactor=2", "Stages=0"], [], "class"),
        (["StopAfterFactor=2"], ["stop_after_factor = 1"], "level"),
    ],
)
def test_a_factor_stops_the_work_where_it_would_stop_mfaktc(ini, toml, stop, tmp_path):
    put(tmp_path, "mfaktc.ini", ini)
    put(tmp_path, "scops.toml", toml)
    assert load(tmp_path)[0].stop_after_factor == stop


@pytest.mark.parametrize("line", ["WorkFile=mine.txt", "Checkpoints=0", "LegacyResultsTxt=1"])
def test_a_wish_in_mfaktc_ini_that_scops_does_not_meet_is_named(line, tmp_path):
    put(tmp_path, "mfaktc.ini", [line, "JSONResultsFile=results.json.txt", "V5UserID="])
    (notice,) = load(tmp_path)[1]
    assert f"{line} is ignored" in notice


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-32"])
def test_settings_take_units_and_accented_names_as_windows_saves_them(encoding, tmp_path):
    toml = 'user = "Søren Müller"\r\nsave_every\u00a0= "30m"\r\npm1_memory = "7500 MB"\r\n'
    put(tmp_path, "scops.toml", toml.encode(encoding))
    assert load(tmp_path)[0] == settings.Settings(user="Søren Müller", save_every=1800, pm1_memory=7.5)


def test_a_passing_read_error_loses_no_setting(monkeypatch, tmp_path):
    put(tmp_path, "scops.toml", ['user = "me"'])
    errors, real = [OSError(errno.EIO, "Input/output error")], settings.read_text

    def read_text(*arguments):
        if errors:
            raise errors.pop()
        return real(*arguments)

    monkeypatch.setattr(settings, "read_text", read_text)
    assert (load(tmp_path)[0].user, errors) == ("me", [])


def test_flags_that_scops_cannot_honour_are_named_as_typed(capsys, tmp_path):
    in_own_words(["-prp", "521", "-B1", "1000", "-cleanup"])
    assert [line.split(" is ignored")[0] for line in capsys.readouterr().err.splitlines()] == ["-cleanup", "-B1 1000"]
    put(tmp_path, "config.txt", ["-B1 1000000"])
    assert load(tmp_path)[1][0].endswith(": -B1 is ignored")


@pytest.mark.parametrize("value", ["[0, 2]", '"0, 2"', '["0", "2"]'])
def test_devices_are_a_list_in_any_form(value, tmp_path):
    put(tmp_path, "scops.toml", [f"device = {value}"])
    assert load(tmp_path)[0].device == ("0", "2")


@pytest.mark.parametrize(
    ("name", "line", "reason"),
    [
        ("scops.toml", "user = me", 'line 1.*user = "name"'),
        ("scops.toml", "prof = 9", "no setting 'prof': there are user"),
        ("scops.toml", "proof = 14", "proof takes a power of 1 to 13"),
        ("scops.toml", "proof = true", "proof takes a power"),
        ("scops.toml", 'wait = "no"', "wait takes true or false"),
        ("scops.toml", 'user = "a\\nb"', "printable"),
        ("scops.toml", "save_every = nan", "save_every takes a time"),
        ("scops.toml", 'save_every = "2d"', "0 to 86400"),
        ("scops.toml", "pm1_memory = 8000", "ambiguous: a plain number is in GB"),
        ("scops.toml", "user = “me”", "line 1.*plain quotes"),
        pytest.param("scops.toml", "proof = " + "9" * 5000, "far too long", id="long number"),
        pytest.param("scops.toml", "device = " + "[" * 2000, "far too long", id="deep list"),
        pytest.param("config.txt", "#" * 2**20, "too large", id="large file"),
        ("scops.toml", 'device = "0,,1"', "device takes"),
        ("scops.toml", "device = 99", "there is no device '99'"),
        ("scops.toml", 'stop_after_factor = "yes"', "takes never, level or class"),
        ("scops.toml", "pm1_memory = 0", "pm1_memory takes a number of GB"),
        ("mfaktc.ini", "StopAfterFactor=3", "mfaktc.ini: StopAfterFactor takes 0 to 2, not '3'"),
        ("mfaktc.ini", "CheckpointDelay=soon", "CheckpointDelay takes a time"),
        ("config.txt", "-proof nine", "config.txt: proof takes"),
        ("config.txt", "-user", "config.txt: -user needs a value"),
    ],
)
def test_a_bad_setting_is_refused_in_one_line_before_any_work(name, line, reason, volunteer):
    put(volunteer.folder, name, [line])
    queue = put(volunteer.folder, "worktodo.txt", ["Test=127"])
    (message,) = volunteer.work(status=2).err.splitlines()
    assert re.search(reason, message)
    assert lines(queue) == ["Test=127"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("-dir gimps -d 1 -user me -proof 9", "work gimps --device=1 --user=me --proof=9"),
        ("work gimps -device 1 -fft 7M --wait", "work gimps --wait --device=1"),
        ("-pci 0c:00.0 -polite 50", "work --device=0000:0c:00.0 --polite"),
        ("-polite 0 -tune -noclean", "work"),
        ("-verify a.proof -d 0", "verify a.proof --device=0"),
        ("prp 127 -iters 10 -dir x", "prp 127 --iters=10 --dir=x"),
        ("--json -ll 127", "one-test --json --ll=127"),
        ("-tf 127 1 40 -d 0 -v 2", "one-test --tf=127 --bits=1:40 --device=0"),
        ("tf 127 --bits 1:40 -d 0", "tf 127 --bits 1:40 --device=0"),
        ("-st2 -d 1", "selftest --device=1"),
        ("-pm1 4447 -B1 1M -B2 30M -cleanup -proof 8", "pm1 4447 --b1=1M --b2=30M"),
        ("pm1 4447 -B1 1000 -user me", "pm1 4447 --b1=1000 --user=me"),
        ("-prp 521 -B1 1000 -rB2 30", "one-test --prp=521"),
        ("-v", "-v"),
        ("-version", "--version"),
        ("tune 127 -d 0", "tune 127 -d 0"),
        ("-h", "-h"),
    ],
)
def test_another_programs_flags_are_translated_as_whole_words(typed, meant):
    assert in_own_words(typed.split()) == meant.split()


def test_a_test_from_the_command_line_is_reported_like_any_other(volunteer):
    put(volunteer.folder, "gimps/config.txt", ["-user me"])
    queue = put(volunteer.folder, "gimps/worktodo-0.txt", ["Test=127"])
    shown = volunteer.run("-prp", 1277, "-dir", "gimps", "-d", "cpu", "-proof", 3, "-fft", "256K", "-carry", "long")
    assert shown.out.startswith(f"M1277 is composite: res64 {FINAL['prp', 1277]}")
    assert "-fft 256K is ignored" in shown.err
    (result,) = results(Path("gimps"), "results-0.txt")
    assert (result["user"], result["proof"]["power"], lines(queue)) == ("me", 3, ["Test=127"])
    assert Path("gimps/proof-held/1277-3.proof").read_bytes() == files.proof(1277, 3)
    assert "is valid" in volunteer.run("-verify", "proof-held/1277-3.proof", "-dir", "gimps").out


def test_a_test_from_the_command_line_that_is_also_queued_is_not_done_twice(volunteer):
    queue = put(volunteer.folder, "worktodo.txt", ["Test=61", f"Test={AID},127"])
    volunteer.run("-ll", 127)
    assert ([result["aid"] for result in results(volunteer.folder)], lines(queue)) == ([AID], ["Test=61"])


def test_options_that_a_web_page_gave_dashes_still_work(volunteer):
    shown = volunteer.run("\u2013prp", "2^4099\u22121", "\u2013iters", "1e3", "\u2014json")
    assert json.loads(shown.out)["res64"] == res64("prp", 4099, 1000)


def test_iters_runs_so_many_more_as_it_does_in_prpll(volunteer):
    put(volunteer.folder, "worktodo-0.txt", ["PRP=4099"])
    put(volunteer.folder, "4099/4099-000001000.prp", files.prpll_prp(4099, 1000))
    assert volunteer.run("-iters", 500, "--json").json["res64"] == res64("prp", 4099, 1500)
    assert volunteer.run("-prp", 4099, "-iters", 500, "--json").json["res64"] == res64("prp", 4099, 2000)
    assert not list(Path().glob("results*"))


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        ("-prp 4294967311", "too large"),
        ("-prp", "-prp needs a value"),
        ("-prp 127 -ll 127", "not both"),
        ("-prp 127 -iters -5", "1 or more"),
        ("-tf 127 40", "needs an exponent and two bit levels"),
        ("-tf 127 40 30", "is reversed"),
        ("-tf 127 1 20 -prp 127", "does not go with"),
        ("-iters 100", "needs -prp P"),
        ("-prp 127 -disk 5", "No such option: -disk"),
        ("-help", "No such option: -help"),
        ("-pm1 127 -prp 127", "does not go with"),
        ("-prp 127 -iters 100.000", "may mean 100000 or 100"),
    ],
)
def test_a_bad_command_line_in_another_programs_style_is_refused(typed, reason, volunteer):
    assert reason in volunteer.run(*typed.split(), status=2).err
