"""What scops hands to PINT, and the pulsars that it has PINT fold."""

import sys

import numpy as np
import pytest

from fermi_files import WEIGHTS, real_columns, real_files, write_table
from scops.base.errors import InputError
from scops.base.job import JobContext
from scops.science.pulsar import pint_files
from scops.science.pulsar.inputs.events import Selection
from scops.science.pulsar.inputs.par import read_par
from scops.science.pulsar.search import fold_known

ORBIT = "BINARY ELL1\nPB 0.4\nA1 0.3\nTASC 55000\nEPS1 0\nEPS2 0\n"


@pytest.fixture
def some(tmp_path):
    columns = {name: values[::30] for name, values in real_columns().items()}
    return Selection([write_table(tmp_path / "a.fits", columns | {"ENERGY": 0 * columns["RA"] + 500})], weights=WEIGHTS)


def test_pint_reads_the_par_file_and_the_photons_and_finds_the_same_phases(cpu, some, tmp_path):
    known = fold_known(some, _without_motion(tmp_path), cpu, JobContext())
    pint_files.write_par(tmp_path / "b.par", known.candidates[0], known.photons.epoch_mjd)
    pint_files.write_phases(tmp_path / "b.fits", known.photons, known.candidates[0].fold.spin)
    from astropy.io import fits
    from astropy.utils import iers
    from pint import fermi_toas, models

    with iers.conf.set_temp("auto_download", False):
        model = models.get_model(tmp_path / "b.par", EPHEM="builtin")
        toas = fermi_toas.get_Fermi_TOAs(str(tmp_path / "b.fits"), weightcolumn="WEIGHT", ephem="builtin")
        turns = model.phase(toas, abs_phase=True).frac.value - fits.getdata(tmp_path / "b.fits")["PULSE_PHASE"]
    assert np.abs((turns + 0.5) % 1 - 0.5).max() < 1e-3
    assert (model.PSR.value, read_par(tmp_path / "b.par").spin) == ("J0030+0451", known.candidates[0].fold.spin)


def _without_motion(folder):
    lines = real_files()[1].read_text().splitlines()
    (folder / "still.par").write_text("\n".join(line for line in lines if not line.startswith("PM")))
    return folder / "still.par"


def test_real_photons_that_are_put_into_an_orbit_have_their_h_again_with_pint(cpu, some, tmp_path):
    par = real_files()[1]
    plain = fold_known(some, par, cpu, JobContext())
    photons = plain.photons
    angles = 2 * np.pi * (photons.epoch_mjd - 55000 + photons.times / 86400) / 0.4
    columns = {"TIME": photons.events.times + 0.3 * np.sin(angles), WEIGHTS: photons.weights}
    orbiting = Selection([write_table(tmp_path / "c.fits", columns)], weights=WEIGHTS)
    (tmp_path / "binary.par").write_text(f"{par.read_text()}\n{ORBIT}")
    without, with_pint = (fold_known(orbiting, each, cpu, JobContext()) for each in (par, tmp_path / "binary.par"))
    assert with_pint.candidates[0].fold.h == pytest.approx(plain.candidates[0].fold.h, rel=0.05)
    assert plain.candidates[0].fold.h > 60 > 20 > without.candidates[0].fold.h


def test_a_key_that_pint_does_not_know_is_refused_and_so_is_an_orbit_without_pint(cpu, some, tmp_path, monkeypatch):
    (par := tmp_path / "a.par").write_text(f"{real_files()[1].read_text()}\nFO 2\n")
    with pytest.raises(InputError, match=r"has FO, .* nor does PINT"):
        fold_known(some, par, cpu, JobContext())
    par.write_text(f"{real_files()[1].read_text()}\n{ORBIT}")
    monkeypatch.setitem(sys.modules, "pint.models", None)
    with pytest.raises(InputError, match=r"binary pulsar.* the 'pint' extra"):
        fold_known(some, par, cpu, JobContext())
