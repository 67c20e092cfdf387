"""The systemd unit that the manual gives."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"
pytestmark = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")


def complaints(unit, folder):
    """systemd only warns of a key or value that it ignores. The program must exist, so Python takes its place."""
    (path := folder / "scops.service").write_text(re.sub(r"(?m)^ExecStart=\S+", f"ExecStart={sys.executable}", unit))
    done = subprocess.run(["systemd-analyze", "verify", "--man=no", path], capture_output=True, text=True)
    return done.returncode, [line for line in done.stderr.splitlines() if path.name in line]


def test_systemd_accepts_every_line_of_the_unit(tmp_path):
    blocks = [block for page in DOCS.rglob("*.md") for block in page.read_text("utf-8").split("```")[1::2]]
    (unit,) = [block.removeprefix("ini") for block in blocks if "[Service]" in block]
    assert complaints(unit, tmp_path) == (0, [])
    assert complaints(unit.replace("Restart=", "Restarts="), tmp_path)[1]
