import re
import runpy
from importlib.util import find_spec
from pathlib import Path

import pytest

import scops

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "sum_of_squares.py"


def test_the_example_prints_the_right_sum(capsys):
    runpy.run_path(str(EXAMPLE))
    assert capsys.readouterr().out.startswith("1024.0 on ")


def test_the_docs_show_the_example_as_it_is():
    assert EXAMPLE.read_text("utf-8") in (ROOT / "docs/reference/runtime.md").read_text("utf-8")


def lacks(block, device):
    """Whether an example needs what this machine does not have."""
    if "import torch" in block:
        return device.api != "cuda" or not find_spec("torch")
    if '"debug"' in block:
        try:
            scops.device("debug")
        except scops.Error:
            return True
    return False


@pytest.mark.parametrize("page", ["guide/tutorial.md", "reference/runtime.md"])
def test_a_pages_examples_run_in_order_and_print_what_their_comments_say(device, page, monkeypatch, capsys):
    choose, names = scops.device, {}
    monkeypatch.setattr(scops, "device", lambda *which: choose(*which) if which else device, raising=False)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)
    assert len(blocks) > 4
    for block in blocks:
        if not lacks(block, device):
            exec(block, names)
            printed = capsys.readouterr().out.splitlines()
            assert [line for line in re.findall(r"print\(.*\)  # (.*)", block) if line not in printed] == []


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs/reference/runtime.md").read_text("utf-8")
    assert [name for name in scops.__all__ if f"scops.{name}" not in reference] == []
