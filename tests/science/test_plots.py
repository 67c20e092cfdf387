import sys

import pytest

from scops.base.errors import InputError
from scops.science import plots


def test_a_plot_is_written_with_its_title_as_plain_text(tmp_path):
    with plots.figure(tmp_path / "a.PNG") as figure:
        figure.suptitle(r"$\nonsense{$")
    assert [path.read_bytes()[:4] for path in tmp_path.iterdir()] == [b"\x89PNG"]


def test_a_plot_that_cannot_be_made_is_refused_beforehand(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"must end in \.png"):
        plots.require(tmp_path / "a.txt")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(InputError, match=r"pip install .*\[science\]"):
        plots.require(tmp_path / "a.png")
