import json
import os
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from made_up_results import FFT, composite, full_run, row, run_of
from scops.bench import loading, references
from scops.bench.results import file as result_files
from scops.cli.main import run

SHIPPED = references.FOLDER


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(references, "FOLDER", tmp_path / "shipped")
    result_files.save(full_run(" ü"), Path("mine"))
    result_files.save(run_of(row("triad"), card="Shipped card"), Path("shipped/h100.json"))


def test_a_file_and_a_reference_go_side_by_side_on_one_page(capsys):
    assert run(["report", "mine", "h100", "--out", "new/page.html", "--json"]) == 0
    page = Path(json.loads(capsys.readouterr().out)["page"]).read_text(encoding="utf-8")
    assert 0 < page.index("Example 100 ü") < page.index("Shipped card · h100")


def test_the_shipped_h100_has_the_whole_suite_through_both_apis_and_can_be_drawn(monkeypatch):
    monkeypatch.setattr(references, "FOLDER", SHIPPED)
    valid = {(each.workload, each.api) for each in result_files.load(references.locate("h100")).results if each.valid}
    suite = {(handle.name, api) for handle in loading.choose() for api in ("cuda", "opencl")}
    assert valid <= suite
    assert {name for name, _ in suite - valid} <= {"lens"}  # which is newer than the reference
    assert run(["report", "h100", "--out", "page.html"]) == 0
    assert "NVIDIA H100" in Path("page.html").read_text(encoding="utf-8")


def test_markdown_has_the_table_and_no_name_becomes_markup(capsys):
    def shape(text):
        result_files.save(full_run(text), Path("mine"))
        assert run(["report", "mine", "--markdown"]) == 0
        tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(capsys.readouterr().out)
        inline = [child for token in tokens for child in token.children or ()]
        return [token.type for token in (*tokens, *inline)], "".join(child.content for child in inline)

    odd = " | *a* _b_ `c` [d](e) <i> ~~f~~ &amp; \\\n# g"
    (plain, words), (marked, odd_words) = shape("x"), shape(odd)
    assert (plain.count("tr_open"), marked) == (4, plain)
    assert "cuda 1.25x" in words
    assert f"Example 100{odd}".replace("\n", " ") in odd_words
    assert run(["report", "mine"]) == run(["report", "mine", "--markdown", "--json"]) == 2


@pytest.mark.parametrize("out", ["mine", "shipped/../mine", "link.html", "shipped/h100.json", "composite.xml"])
def test_the_page_never_replaces_a_result_file(out, capsys):
    os.link("mine", "link.html")
    Path("composite.xml").write_text(composite("A", (FFT, 1)))
    before = Path(out).read_bytes()
    assert run(["report", "mine", "--out", out]) == 2
    assert ("would overwrite" in capsys.readouterr().err, Path(out).read_bytes()) == (True, before)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["mine", "cut"], "cut is damaged"),
        (["composite.xml"], "not a scops result file"),
        (["absent"], "there is no file absent"),
        (["mine"] * 9, "room for 8"),
        (["crowded"], "room for 32 APIs"),
    ],
)
def test_bad_input_gets_a_message_and_leaves_no_page(words, message, capsys):
    result_files.save(run_of(*(row("triad", f"api{n}") for n in range(33))), Path("crowded"))
    Path("cut").write_bytes(Path("mine").read_bytes()[:500])
    Path("composite.xml").write_text(composite("A", (FFT, 1)))
    assert run(["report", *words, "--out", "page.html"]) == 2
    assert (message in capsys.readouterr().err, Path("page.html").exists()) == (True, False)
