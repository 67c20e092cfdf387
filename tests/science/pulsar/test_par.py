import erfa
import pytest

from scops.base.errors import InputError
from scops.science.pulsar.inputs.par import read_par

PLAIN = "PSRJ J1\nRAJ 06:30:36.0\nDECJ -00:30:36\nF0 200.5 1 1e-9\nF1 -4.2e-16\nPEPOCH 55000\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "a.par").write_bytes(text.encode(encoding))
        return read_par(tmp_path / "a.par")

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
        PLAIN + "GL 113.141\nGB -57.611\nDIST_DM 0.3\nS1400 0.6\nF3 0\nDMX_0001 1e-3\nTNRedAmp -14\n@--------",
        PLAIN.replace("RAJ", "RA").replace("DECJ", "DEC") + "P0 0.005\nP1 1e-20",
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


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(read, encoding):
    assert read(f"# by Ren\u00e9e\n{PLAIN}".replace("\n", "\r\n"), encoding) == read(PLAIN)


@pytest.mark.parametrize(
    "lines",
    [
        "P0 0.25\nP1 1e-13",
        "F0 4\nP1 1e-13",
        "P 0.25\nF1 -1.6e-12",
        "F 4\nPDOT 1D-13",
        "F0 4.001\nP0 0.25000000\nF1 -2e-12\nP1 1.000e-13",
    ],
)
def test_the_spin_may_be_given_by_the_period(read, lines):
    spin = read(f"RAJ 06:30:36\nDECJ 10:00:00\nPEPOCH 55000\n{lines}").spin
    assert (spin.f0, spin.f1, spin.f2) == pytest.approx((4, -1.6e-12, 0), rel=1e-14, abs=0)


@pytest.mark.parametrize(
    "lines",
    [
        "ELONG 286.8634893\nELAT 32.3214877\nPMELONG -3.27\nPMELAT -5.06",
        "LAMBDA 286.8634893\nBETA 32.3214877\nPMLAMBDA -3.27\nPMBETA -5.06",
        "RAJ 18:57:36.3906100\nDECJ 09:43:17.2074170\nPMELONG -3.27\nPMELAT -5.06\nELONG 286.86\nELAT 32.32",
    ],
)
def test_ecliptic_values_come_to_pints_equatorial_ones(read, lines):
    at = read(f"F0 200.5\nPEPOCH 55000\nECL IERS2003\n{lines}").position
    assert (at.ra, at.dec) == pytest.approx((284.4016275415, 9.7214465047), abs=1e-8)
    assert (at.ra_motion, at.dec_motion) == pytest.approx((-2.65512, -5.40803), abs=1e-3)


@pytest.mark.parametrize(
    "line",
    ["GLEP_1 55100", "WAVE1 0 2", "F3 1e-40", "PWF0_1 -1e-8", "WXSIN_0001 0.002", "IFUNC1 55000 1", "P2 1e-25", "FO 2"],
)
def test_a_term_that_is_not_modelled_is_refused_by_its_name(read, line):
    with pytest.raises(InputError, match=f"has {line.split()[0]}, which scops does not model"):
        read(PLAIN + line)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAIN + "BINARY ELL1", "binary pulsar"),
        (PLAIN + "PB 1.5\nA1 1.9", "binary pulsar"),
        (PLAIN.replace("F0", "#"), "no F0 line"),
        (PLAIN.replace("200.5", "200,500"), "F0 in .* is ambiguous"),
        (PLAIN.replace("200.5", "nan"), "takes a number"),
        (PLAIN + "P0 0.005088531", "both F0 and P0"),
        (PLAIN + "P1 2.1e-20", "both F1 and P1"),
        (PLAIN.replace("F1 -4.2e-16", "P1 420.9"), "tempo's unit"),
        (PLAIN + "ELONG 10\nELAT 10", "both RAJ, DECJ and ELONG, ELAT"),
        (PLAIN + "PMRA 1\nPMELONG 20", "both PMRA, PMDEC and PMELONG, PMELAT"),
        (PLAIN + "JUMP MJD 55000 56000 0.001", "JUMP MJD"),
        (PLAIN.replace("06:30:36.0", "97.65"), "RAJ '97.65'"),
        (PLAIN.replace("-00:", "-91:"), "DECJ"),
        (PLAIN.replace("RAJ 06:30:36.0", "ELONG 97.6"), "no ELAT line"),
        (PLAIN + "F0 100", "F0 twice"),
        (PLAIN + "PML 20\nPMB 30", "only as PML, PMB"),
        (PLAIN + "PMTOT 36", "only as PMTOT"),
        (PLAIN.replace("55000", "2450984.9"), "PEPOCH 2450984.9, which may be a year or a Julian date"),
        (PLAIN + "POSEPOCH 2000.0", "POSEPOCH 2000, which may be a year"),
        (PLAIN + "UNITS UTC", "UNITS UTC"),
        ("\0\1", "not a .par file"),
    ],
)
def test_a_file_that_cannot_be_followed_is_refused_with_the_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_galactic_proper_motion_is_harmless_beside_an_equatorial_one(read):
    assert read(PLAIN + "PMRA 3\nPMDEC 4\nPML 5\nPMTOT 5").position.dec_motion == 4
