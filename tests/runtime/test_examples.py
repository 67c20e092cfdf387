import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "sum_of_squares.py"


def test_the_example_prints_the_right_sum(capsys):
    runpy.run_path(str(EXAMPLE))
    assert capsys.readouterr().out.startswith("1024.0 on ")


def test_the_docs_show_the_example_as_it_is():
    assert EXAMPLE.read_text("utf-8") in (ROOT / "docs" / "runtime.md").read_text("utf-8")
