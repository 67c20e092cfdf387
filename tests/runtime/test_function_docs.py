"""The examples in the pages on expressions and on debugging print what those pages say."""

import re
from pathlib import Path

import pytest

import scops

ROOT = Path(__file__).parents[2]


def run_examples(page):
    text = (ROOT / "docs" / page).read_text("utf-8")
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, {})
    return text


def test_expressions_and_tables(capsys):
    assert (ROOT / "examples" / "formula_as_data.py").read_text("utf-8") in run_examples("reference/expressions.md")
    assert capsys.readouterr().out == "[1. 3.]\n[ 4. 13.]\n[4. 5.]\n"


def test_debug_mode(capsys):
    try:
        scops.device("debug")
    except scops.Error as error:
        pytest.skip(str(error))
    text, printed = run_examples("guide/debugging.md"), capsys.readouterr().out
    assert printed.startswith("<source>:3: out of bounds")
    assert printed in text
