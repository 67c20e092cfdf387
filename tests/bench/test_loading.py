import pickle
import subprocess
import sys

import pytest

from scops.base.errors import InputError
from scops.bench import loading
from scops.bench.loading import choose
from scops.bench.suite import catalogue
from scops.bench.suite.builtin import Builtin, Unavailable, require
from scops.bench.suite.catalogue import SUITE

GOOD = '''
import scops

class Base(scops.Workload):
    group = 256
    def setup(self, device): pass
    def step(self): pass

class First(Base):
    """Größe.

    More."""
    name = "one"
    def check(self): return True

class Second(First):
    pass
'''


@pytest.fixture
def write(tmp_path, monkeypatch):
    """The file is read in this process. tests/cli/test_bench.py has one read in another."""
    monkeypatch.setattr(loading, "_handles_of_file", loading._handles_in)
    monkeypatch.setattr(loading.sys, "path", loading.sys.path[:])

    def file(content, name="mine.py"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(tmp_path / name)

    return file


def test_no_name_means_the_suite_and_a_group_its_members_each_once():
    assert [handle.name for handle in choose()] == list(SUITE)
    members = [name for name, kind in SUITE.items() if kind.group == "applications"]
    assert [handle.name for handle in choose([" Applications", members[-1].upper()])] == members


def test_science_runs_only_when_named(monkeypatch):
    monkeypatch.setattr(catalogue, "ON_REQUEST", {"stars": type("Stars", (Builtin,), {"group": "science"})})
    assert [handle.name for handle in choose()] == list(SUITE)
    assert choose(["science"]) == choose(["stars"]) == choose(everything=True)[len(SUITE) :]


def test_the_catalogue_imports_no_extra():
    script = "import sys, scops.bench.suite.catalogue; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"astropy", "erfa", "matplotlib", "openmm"} & set(modules)


def test_a_missing_extra_skips_a_workload_with_the_command_that_installs_it():
    require("science", "numpy")
    with pytest.raises(Unavailable, match=r'pip install ".\[science\]"'):
        require("science", "numpy", "no_such_module")


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(InputError, match="did you mean applications"):
        choose(["aplications"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_gives_each_complete_workload_under_its_own_name_however_it_was_saved(write, encoding):
    first, second = choose([write(GOOD.replace("\n", "\r\n").encode(encoding))])
    assert (first.name, first.group, first.tests, second.name) == ("one", "user", "Größe.", "Second")
    assert pickle.loads(pickle.dumps(second)).make(quick=True).quick is True


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("x = 1", "no subclass of scops.Workload"),
        ("\n\n1 / 0", r"ZeroDivisionError.*mine.py, line 3"),
        ("def (", "SyntaxError.*line 1"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        (GOOD.replace("def check", "def chekc"), "Second must define check"),
        (GOOD + "    name = 'one'", "two of its workloads are called 'one'"),
    ],
)
def test_a_file_that_gives_no_workload_is_told_why(write, content, words):
    with pytest.raises(InputError, match=words):
        choose([write(content)])


def test_two_files_may_not_share_a_name(write):
    with pytest.raises(InputError, match="both have a workload called 'one'"):
        choose([write(GOOD), write(GOOD, "other.py")])
