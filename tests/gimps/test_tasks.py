"""The lines of a work file, and the lines of results."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gimps_files import AID
from scops.base.errors import InputError
from scops.gimps import result_lines
from scops.gimps.tasks import Task, parse

LINES = {
    f"DoubleCheck={AID},70198703,75,1": Task("ll", 70198703, aid=AID),
    f"Test={AID},70198703,75": Task("ll", 70198703, aid=AID),
    "Test=70198703": Task("ll", 70198703),
    "Test=0,70198703,75,1": Task("ll", 70198703),
    f"Test={'0' * 32},70198703": Task("ll", 70198703),
    f"PRP={AID},1,2,124647911,-1,77,0": Task("prp", 124647911, aid=AID),
    f"PRPDC={AID},1,2,82997591,-1,76,0,3,1": Task("prp", 82997591, aid=AID),
    f"B1=1000000,B2=30000000;PRP={AID},FFT2=7M,1,2,124647911,-1,77,1.3": Task("prp", 124647911, aid=AID),
    'PRP=N/A,1,2,130439,-1,99,0,3,5,"260879"': Task("prp", 130439, (260879,)),
    'PRP=1,2,29,-1,"1103,233"': Task("prp", 29, (233, 1103)),
    'PRP=1,2,15,-1,"7,31"': Task("prp", 15, (7, 31)),
    "PRP=118063003 // mine": Task("prp", 118063003),
    f"Cert={AID},1,2,82997591,-1,162105": Task("cert", 82997591, squarings=162105, aid=AID),
}


@given(st.sampled_from(list(LINES)), st.sampled_from([str, str.lower, str.upper]), st.sampled_from(["", " ", "\t "]))
def test_every_form_of_line_is_read_whatever_its_case_and_spaces(line, case, space):
    assert parse(case(line).replace(",", f"{space},{space}").replace("=", f"{space}={space}")) == LINES[line]


@pytest.mark.parametrize("line", ["", "# PRP=127", "; note", "// note", "\\\\ note", "[Worker #1]"])
def test_a_comment_is_no_task(line):
    assert parse(line) is None


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("PRP=1,2,4294967311,-1", "4294967311 is too large"),  # 15 more than 2^32
        ("Test=4294967423", "4294967423 is too large"),  # 127 more
        ("Cert=1,2,4294967311,-1,100", "too large"),
        ("Cert=1,2,127,-1,4294967311", "1 to 1,160,000,000 squarings"),
        ("Cert=1,2,127,-1,0", "squarings, not 0"),
        ("Test=1001", "composite"),
        ("Test=-7", "not -7"),
        ("Test=2", "M2"),
        ("Test=127.5", "not a whole number"),
        ("PRP=3,2,127,-1", "not a Mersenne number"),
        ("PRP=1,2,127,1", r"1\*2\^127\+1 is not"),
        ("PRP=1,2,127,-1,70,0,5,1", "base 5"),
        ("PRP=1,2,127,-1,70,0,3,4", "residue type 4"),
        ('PRP=1,2,10007,-1,70,0,3,1,"240169"', "residue type 1"),
        ('PRP=1,2,10007,-1,"240169,240171"', "240171 is not a factor"),
        ('PRP=1,2,10007,-1,"240169,240169"', "repeated"),
        ('PRP=1,2,10007,-1,"1"', "1 is not a factor"),
        ('PRP=1,2,11,-1,"23,89"', "leave nothing"),
        ('PRP=1,2,10007,-1,"240169', "quotes"),
        ("PRP=1,2,10007,-1,240169", "fields are not"),
        ("PRP=1,2,10007,-1,99,0,240169", "fields are not"),
        (f"PRP={AID[:-1]},1,2,127,-1", "32 hex digits"),
        ("PRP=", "fields are not"),
        ("136279841", "Keyword=fields"),
        ("Factor=N/A,3321928097,80,81", "no trial factoring"),
        ("Pminus1=1,2,250013,-1,50000,1000000,60", "no P-1"),
        ("Advanced=1", "no kind of work"),
        (f"Test={'9' * 5000}", "longer than"),
    ],
    ids=lambda value: value[:40],
)
def test_a_line_that_cannot_run_is_refused_with_the_reason(line, reason):
    with pytest.raises(InputError, match=reason):
        parse(line)


@given(st.sampled_from(list(LINES)), st.integers(0, 60), st.integers(0, 3), st.text(',="0179.-+e; /٣²', max_size=4))
def test_no_typing_error_raises_anything_but_a_refusal(line, at, removed, added):
    try:
        task = parse(line[:at] + added + line[at + removed :])
    except InputError:
        return
    assert task is None or 2 < task.exponent <= 1_160_000_000


def test_the_error_code_holds_each_count_in_its_own_bits_and_saturates():
    assert result_lines.error_code({"jacobi": 2, "round_off": 3, "gerbicz": 1}) == "00100320"
    assert result_lines.error_code({"jacobi": 99, "round_off": 99, "gerbicz": 99}) == "00F03FF0"


@given(st.text() | st.sampled_from(["prpll", "gpuowl", "Prime95", 'a"mfaktc', "my CUDALucas v2"]))
def test_a_users_name_stays_text_and_never_makes_a_line_pass_for_another_programs(name):
    line = result_lines.encode({"user": name, "program": {"name": "scops"}})
    assert json.loads(line) == {"user": name, "program": {"name": "scops"}}
    assert line.isascii()
    assert len(line.splitlines()) == 1
    assert not any(mark in line for mark in ('"prpll"', '"gpuowl"', '"Prime95"', '"mfaktc"', "CUDALucas v"))
