import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scops.base.errors import InputError
from scops.bench.results import file as result_files
from scops.bench.results import text as summary
from scops.bench.results.file import as_json, load, save

SAMPLE = Path(__file__).parents[2] / "vectors" / "bench-1.json"
TEXT = SAMPLE.read_text("utf-8")


def places(value, path=()):
    yield path
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from places(item, (*path, key))


def edited(path, value):
    content = inner = json.loads(TEXT)
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value
    return json.dumps(content)


def with_later_keys():
    content = json.loads(TEXT)
    for result in content["results"]:
        result["processes"] = 1
        for kernel in result["kernels"]:
            kernel |= {"local_limit": None, "instructions": None}
    return content


def test_the_sample_of_version_1_keeps_every_value_through_loading_and_saving(tmp_path):
    save(load(SAMPLE), tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == with_later_keys()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_edited_by_hand_loads_however_it_was_saved(tmp_path, encoding):
    text = json.dumps(json.loads(TEXT) | {"label": "Büro <b>", "remark": 1}, indent=2, ensure_ascii=False)
    (tmp_path / "a.json").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert as_json(load(tmp_path / "a.json")) == with_later_keys() | {"label": "Büro <b>"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ("<xml/>", "not a scops result file"),
        ('{"results": []}', "not a scops result file"),
        pytest.param("[" * 100_000, "not a scops result file", id="deep"),
        pytest.param(TEXT[:500], "is damaged: its JSON breaks off", id="cut"),
        ('{"format": "scops bench", "version": 2}', "upgrade scops"),
        ('{"format": "scops bench", "version": 1}', "it has no scops"),
        pytest.param(edited(("results", 0), {}), r"it has no results\[0\].workload", id="key"),
        pytest.param(edited(("label",), 1), "label must be `str`, not `int`", id="type"),
        pytest.param(edited(("verdicts", 0, "outcome"), "won"), r"verdicts\[0\].outcome must be .*'won'", id="word"),
        pytest.param(edited(("seconds",), 1e-40), "seconds must be 0, or a number from", id="tiny"),
    ],
)
def test_a_foreign_damaged_or_newer_file_is_called_that(tmp_path, text, words):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=words):
        load(tmp_path / "a.json")


@pytest.mark.parametrize(
    "value", [float("nan"), float("inf"), -1, 0, 1e300, 10**400, "3", True, None], ids=lambda v: str(v)[:8]
)
def test_a_value_that_is_no_plain_positive_number_is_refused_by_its_place(tmp_path, value):
    (tmp_path / "a.json").write_text(edited(("results", 0, "value"), value))
    with pytest.raises(InputError, match=r"results\[0\].value must be"):
        load(tmp_path / "a.json")


def test_a_file_past_the_limit_or_a_folder_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(result_files, "MOST_BYTES", 1000)
    with pytest.raises(InputError, match="is too large"):
        load(SAMPLE)
    with pytest.raises(InputError, match="cannot read"):
        load(tmp_path)


@given(
    st.sampled_from(list(places(json.loads(TEXT)))[1:]),
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["", "tie", [], {}, [[]], "\ud800"]),
)
def test_any_one_change_gives_a_clear_refusal_or_a_run_that_can_be_written(tmp_path_factory, path, value):
    (file := tmp_path_factory.getbasetemp() / "changed.json").write_text(edited(path, value))
    try:
        said = json.dumps(as_json(run := load(file)), ensure_ascii=False) + summary.headline(run)
    except InputError as error:
        said = str(error)
    assert str(file).encode() in said.encode() or said.startswith('{"format": "scops bench"')
