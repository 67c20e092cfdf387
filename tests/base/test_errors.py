import sys

import pytest

from scops.base.errors import missing_extra


@pytest.mark.parametrize("mark", ["pyvenv.cfg", "uv-receipt.toml", "pipx_metadata.json", "python._pth"])
def test_pip_is_advised_only_where_it_would_reach_this_installation(mark, tmp_path, monkeypatch):
    (tmp_path / mark).touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert ('pip install ".[cpu]"' in missing_extra("cpu", "it")) == (mark == "pyvenv.cfg")
