import erfa
import pytest

from scops.base.errors import InputError
from scops.base.progress import Reporter
from scops.science.pulsar.par import read_par

PLAIN = "PSRJ J1\nRAJ 06:30:36.0\nDECJ -00:30:36\nF0 200.5 1 1e-9\nF1 -4.2e-16\nPEPOCH 55000\n"


class Notices(Reporter, list):
    notice = list.append


@pytest.fixture
def read(tmp_path):
    def read(text, reporter=None):
        (tmp_path / "a.par").write_bytes(text.encode())
        return read_par(tmp_path / "a.par", Reporter() if reporter is None else reporter)

    return read


def test_the_sign_of_a_declination_covers_all_its_fields(read):
    position = read(PLAIN).position
    assert (position.ra, position.dec, position.epoch_mjd) == pytest.approx((97.65, -0.51, 55000))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PLAIN.replace("\n", "  \r\n\r\n"),
        PLAIN.replace("e-16", "D-16").replace(" ", "\t"),
        PLAIN.lower().replace("j1", "J1").replace("e-16", "d-16"),
        f"# F0 3\nC F0 4\nC BINARY BT\n{PLAIN}DM 4.3\nJUMP -fe L 0.1\nJUMP -fe S 0.2\nEPHVER 5\nUNITS TDB",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, text):
    assert read(text) == read(PLAIN)


@pytest.mark.parametrize("line", ["UNITS TCB", "EPHVER 5"])
def test_a_spin_in_tcb_turns_as_often_between_the_same_two_instants(read, line):
    def tdb(mjd):
        whole, rest = erfa.tcbtdb(2400000.5 + mjd, 0.0)
        return whole - 2400000.5 + rest

    pulsar, seconds = read(PLAIN + line), 3000 * 86400
    assert pulsar.epoch_mjd == pulsar.position.epoch_mjd == pytest.approx(tdb(55000), abs=1e-9)
    t = (tdb(58000) - tdb(55000)) * 86400
    turns = pulsar.spin.f0 * t + pulsar.spin.f1 * t * t / 2
    assert turns == pytest.approx(200.5 * seconds - 4.2e-16 * seconds**2 / 2, abs=1e-3)


def test_terms_that_are_not_modelled_are_named(read):
    read(PLAIN + "GLEP_1 55100\nWAVE1 1 2\nF3 1e-40", notices := Notices())
    assert "GLEP_1, WAVE1, F3" in notices[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAIN + "BINARY ELL1", "binary pulsar"),
        (PLAIN + "PB 1.5\nA1 1.9", "binary pulsar"),
        (PLAIN.replace("F0", "#"), "no F0 line"),
        (PLAIN.replace("200.5", "200,5"), "'200,5', which is not a number"),
        (PLAIN.replace("200.5", "nan"), "not a number"),
        (PLAIN.replace("06:30:36.0", "97.65"), "RAJ '97.65'"),
        (PLAIN.replace("-00:", "-91:"), "DECJ"),
        (PLAIN.replace("RAJ", "ELONG"), "ecliptic"),
        (PLAIN + "F0 100", "F0 twice"),
        (PLAIN + "UNITS UTC", "UNITS UTC"),
        ("\0\1", "not a .par file"),
    ],
)
def test_a_file_that_cannot_be_followed_is_refused_with_the_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
