import bz2
import gzip
import json
import shutil
import tarfile
import tracemalloc
import zipfile

import numpy as np
import pytest

import fold_units
from scops.base.errors import InputError
from scops.science.fold import names, work_units
from scops.science.fold.checks import Tolerances
from scops.science.fold.core_settings import CoreSettings


@pytest.fixture
def unit(tmp_path):
    return fold_units.write(tmp_path / "my unit")


def read(folder):
    return work_units.read(names.find(str(folder)))


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def assert_is_right(job):
    assert np.allclose(job.reference.positions, fold_units.positions())
    assert job.reference.potential == pytest.approx(fold_units.ENERGY)


def test_an_old_fahbench_unit_is_read_and_its_stale_energy_is_not(unit):
    edit(unit / "state.xml", "<State ", "<stateCheckpoint ")
    edit(unit / "state.xml", "</State>", '<Energies KineticEnergy="1" PotentialEnergy="2"/></stateCheckpoint>')
    facts = {"codename": "other", "protein": {"name": "Gas\x1b", "description": "of pairs"}, "step_chunk": 40}
    (unit / "wu.json").write_text(json.dumps(facts), "utf-8-sig")
    assert_is_right(job := read(unit))
    assert (job.name, job.description) == ("my unit", r"Gas\x1b: of pairs")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them_read_like_clean_ones(unit, encoding):
    for path in list(unit.iterdir()):
        text = path.read_text()
        path.unlink()
        path.with_name(path.name.upper()).write_text(f"\n {text}\n\n", encoding, newline="\r\n")
    assert_is_right(read(unit))


def test_a_cores_folder_is_read_from_its_packed_files_and_left_as_it_was(tmp_path):
    inner = fold_units.write(tmp_path / "work" / "01")
    (inner.parent / "wudata_01.dat").write_bytes(b"signed")
    for old, new, pack in ("system.xml", "system.xml.bz2", bz2), ("state.xml", "checkpointState.xml.gz", gzip):
        (inner / new).write_bytes(pack.compress((inner / old).read_bytes()))
        (inner / old).unlink()
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    assert_is_right(read(inner.parent))
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("system.xml", "</System>", "", "system.xml is damaged"),
        ("system.xml", 'type="System"', 'type="VerletIntegrator"', "holds no System"),
        ("system.xml", "HarmonicBondForce", "FutureForce", "cannot read .*FutureForce"),
        ("system.xml", "HarmonicBondForce", "PythonForce", "runs no code"),
        ("system.xml", "HarmonicBondForce", "&#x50;ythonForce", "runs no code"),
        ("system.xml", "</Particles>", '<Particle mass="1"/></Particles>', "has 55 atoms and .* has 54"),
        ("system.xml", 'p2="53"', 'p2="99"', "cannot run my unit"),
        ("state.xml", "<State ", "<!DOCTYPE State><State ", "DOCTYPE"),
        ("state.xml", "Positions>", "Places>", "no positions"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(unit, name, old, new, cause):
    edit(unit / name, old, new)
    with pytest.raises(InputError, match=cause):
        assert_is_right(read(unit))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("wu.json", b"{", "not JSON"), ("wu.json", b"[]", "object"), ("state.xml.bz2", b"BZh9", "cannot read")],
)
def test_other_damage_is_refused_with_the_file(unit, name, content, cause):
    (unit / name.removesuffix(".bz2")).unlink(missing_ok=True)
    (unit / name).write_bytes(content)
    with pytest.raises(InputError, match=cause) as refusal:
        read(unit)
    assert name in str(refusal.value)


def test_a_file_that_unpacks_beyond_the_limit_is_refused(unit):
    (unit / "wu.json.gz").write_bytes(gzip.compress(b" " * (2 << 20)))
    with pytest.raises(InputError, match="more than the 1 MiB"):
        read(unit)


@pytest.mark.parametrize("kind", ["tar", "gztar", "bztar", "xztar", "zip"])
def test_an_archive_reads_like_its_folder_and_a_cut_one_is_refused(unit, tmp_path, kind):
    (unit / "system.xml.gz").write_bytes(gzip.compress((unit / "system.xml").read_bytes()))
    (unit / "system.xml").unlink()
    archive = tmp_path / shutil.make_archive(tmp_path / "dhfr", kind, tmp_path, unit.name)
    assert_is_right(job := read(archive))
    assert job.name == "dhfr"
    archive.write_bytes(archive.read_bytes()[:1200])
    with pytest.raises(InputError, match="dhfr"):
        read(archive)


def test_an_archive_of_two_units_is_refused(tmp_path):
    for name in "ab":
        fold_units.write(tmp_path / "both" / name)
    with pytest.raises(InputError, match="several work units"):
        read(shutil.make_archive(tmp_path / "both", "zip", tmp_path / "both"))


@pytest.mark.parametrize("name", ["state.xml.gz", "state.xml.bz2", "a.tar.gz", "a.zip"])
def test_what_expands_without_limit_is_refused_early(unit, name):
    blank = b" " * (1 << 20)
    (unit / "state.xml").unlink()
    if name == "a.zip":
        with zipfile.ZipFile(unit / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("state.xml", blank * 70)
    else:
        member, pack = tarfile.TarInfo("state.xml"), bz2.compress if name.endswith("bz2") else gzip.compress
        member.size = 1000 << 20
        (unit / name).write_bytes(pack(member.tobuf()) + pack(blank) * 1000)
    tracemalloc.start()
    with pytest.raises(InputError, match="expands over 200 times"):
        read(unit / name if name.startswith("a.") else unit)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 200 << 20


def test_core_xml_is_read_in_either_style_and_its_other_options_are_passed_over(unit):
    (unit / "core.xml").write_text(
        """<?xml version="1.0" encoding="UTF-16"?><config><!-- <minimize v='0'/> --><minimize v="True"/>
        <numSteps> 250000 </numSteps><xtcFreq v='-5%'/><precision v='Single'/><energytolerance v='1e2'/></config>""",
        "utf-16",
    )
    assert names.find(str(unit)).core == CoreSettings(True, "single", Tolerances(5, 100), 250_000)


@pytest.mark.parametrize(
    "option", ["minimize v='2'", "precision v='half'", "forceTolerance v='nan'", "numSteps v='0'", "numSteps v='1.5'"]
)
def test_a_bad_value_in_core_xml_is_named(unit, option):
    (unit / "core.xml").write_text(f"<config><{option}/></config>")
    with pytest.raises(InputError, match=rf"{option.split()[0]} in .*core\.xml"):
        names.find(str(unit))


def test_what_is_no_work_unit_is_refused_with_what_it_lacks(unit, tmp_path):
    (unit / "integrator.xml").unlink()
    (tmp_path / "wudata_01.dat").touch()
    causes = {unit: "no integrator", tmp_path: "no core has unpacked", unit / "state.xml": "a file", "big": "large"}
    for place, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            names.find(str(place))
