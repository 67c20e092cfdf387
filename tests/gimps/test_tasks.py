"""The lines of a work file, and the lines of results."""

import json

import gmpy2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gimps_files import AID, tf_checksum
from scops.base.errors import InputError
from scops.gimps.files import result_lines
from scops.gimps.files.tasks import Pm1, Task, parse, with_low, with_pm1_done

LINES = {
    f"DoubleCheck={AID},70198703,75,1": Task("ll", 70198703, aid=AID, is_double_check=True),
    f"Test={AID},70198703,75": Task("ll", 70198703, aid=AID),
    "Test=70198703": Task("ll", 70198703),
    "Test=0,70198703,75,1": Task("ll", 70198703),
    f"Test={'0' * 32},70198703": Task("ll", 70198703),
    f"PRP={AID},1,2,124647911,-1,77,0": Task("prp", 124647911, aid=AID),
    f"PRPDC={AID},1,2,82997591,-1,76,0,3,1": Task("prp", 82997591, aid=AID, is_double_check=True),
    f"B1=1000000,B2=30000000;PRP={AID},FFT2=7M,1,2,124647911,-1,77,1.3": Task(
        "prp", 124647911, aid=AID, pm1=Pm1(1000000, 30000000, 77, 1.3)
    ),
    "Test=70198703,75,0": Task("ll", 70198703, pm1=Pm1(bits=75, saved=2)),
    "B2=900000;DoubleCheck=70198703,75,0": Task("ll", 70198703, pm1=Pm1(b2=900000, bits=75), is_double_check=True),
    f"Factor={AID},50804297,67,68": Task("tf", 50804297, aid=AID, low=67, high=68),
    "Factor=N/A,M3321928097,80,81 \\\\ mine": Task("tf", 3321928097, low=80, high=81),
    f"Pfactor={AID},1,2,124647911,-1,77,1.3": Task("pm1", 124647911, aid=AID, pm1=Pm1(bits=77, saved=1.3)),
    'B1=5000;Pfactor=1,2,10007,-1,60,2,"240169"': Task("pm1", 10007, (240169,), pm1=Pm1(5000, None, 60, 2)),
    "Pfactor=70198703,75,1": Task("pm1", 70198703, pm1=Pm1(bits=75)),
    "Pminus1=1,2,250013,-1,50000,1000000,60": Task("pm1", 250013, pm1=Pm1(50000, 1000000, 60)),
    'PMinus1=N/A,1,2,10007,-1,500,0,60,700,"240169"': Task(
        "pm1", 10007, (240169,), pm1=Pm1(500, None, 60, b2_start=700)
    ),
    'PRP=N/A,1,2,130439,-1,99,0,3,5,"260879"': Task("prp", 130439, (260879,)),
    'PRP=1,2,29,-1,"1103,233"': Task("prp", 29, (233, 1103)),
    'PRP=1,2,15,-1,"7,31"': Task("prp", 15, (7, 31)),
    "PRP=M9941": Task("prp", 9941),
    "Test=2^9941\u22121": Task("ll", 9941),
    "PRP=1,2,M(10007),\u22121,“240169”": Task("prp", 10007, (240169,)),
    "Factor=bla,10007,2^17,2^18": Task("tf", 10007, low=17, high=18),
    "Pminus1=1,2,250013,-1,5e4,1M": Task("pm1", 250013, pm1=Pm1(50000, 1000000)),
    "B1=2000;PRP=1,2,4447,-1": Task("prp", 4447, pm1=Pm1(2000)),
    "B1=2k;B2=1M;Test=4447,40": Task("ll", 4447, pm1=Pm1(2000, 1000000, 40, 2)),
    "B1=2000;PRP=1,2,4447,-1,40,0": Task("prp", 4447),
    "PRP=118063003 // mine": Task("prp", 118063003),
    f"Cert={AID},1,2,82997591,-1,162105": Task("cert", 82997591, squarings=162105, aid=AID),
}


@given(st.sampled_from(list(LINES)), st.sampled_from([str, str.lower, str.upper]), st.sampled_from(["", " ", "\t "]))
def test_every_form_of_line_is_read_whatever_its_case_and_spaces(line, case, space):
    assert parse(case(line).replace(",", f"{space},{space}").replace("=", f"{space}={space}")) == LINES[line]


@pytest.mark.parametrize(
    "line", ["", "# PRP=127", "; note", "// note", "\\\\ note", "[Worker #1]", ";PRP=127", "> # Test=7", "---"]
)
def test_a_comment_is_no_task(line):
    assert parse(line) is None


@pytest.mark.parametrize("form", ["> {}", "- {}", "• {}", "`{}`", "“{}”", '"{}"', "**{}**", "[code]{}[/code]"])
def test_a_line_that_came_with_marks_around_it_is_named_and_not_taken_for_a_comment(form):
    with pytest.raises(InputError, match="remove any quotes or marks"):
        parse(form.format("PRP=1,2,9941,-1"))


@given(
    st.integers(1000, 10**9).map(gmpy2.next_prime),
    st.sampled_from(["Test={}", "Test={},70", "DoubleCheck=0,{},70,1", "PRP={}", "PRP=1,2,{},-1", "Pfactor={},70"])
    | st.sampled_from(["Factor={},70", "Factor={},70,71", "Factor=bla,{},70,71", "Pminus1=1,2,{},-1,5000,90000"]),
)
def test_an_exponent_with_commas_never_runs_as_another_number(exponent, form):
    with pytest.raises(InputError, match="ambiguous"):
        parse(form.format(f"{int(exponent):,}"))


def test_bounds_that_asked_for_pm1_go_once_it_is_done():
    line = "B1=2,000, B2=1,000,000; PRP=1,2,4447,-1 # mine"
    assert parse(line).pm1_first.pm1 == Pm1(2000, 1000000)
    assert with_pm1_done(line) == "PRP=1,2,4447,-1 # mine"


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
        ("Test=127.5", "takes a whole number"),
        ("PRP=3,2,127,-1", "not a Mersenne number"),
        ("PRP=1,2,127,1", r"1\*2\^127\+1 is not"),
        ("PRP=1,2,127,-1,70,0,5,1", "base 5"),
        ("PRP=1,2,127,-1,70,0,3,6", "residue type 6"),
        ("Pminus1=1,2,250013,-1,5000,90000,60,90000", "not above its B2_start"),
        ("Pminus1=1,2,250013,-1,5000,0,60,1e15", "B2 must lie between"),
        ('PRP=1,2,10007,-1,"240169,240171"', "240171 is not a factor"),
        ('PRP=1,2,10007,-1,"240169,240169"', "repeated"),
        ('PRP=1,2,10007,-1,"1"', "1 is not a factor"),
        ('PRP=1,2,11,-1,"23,89"', "leave nothing"),
        ('PRP=1,2,10007,-1,"240169', "quotes"),
        ("PRP=1,2,10007,-1,240169", "fields are not"),
        ("PRP=1,2,10007,-1,99,0,240169", "fields are not"),
        ("PRP=1,2,10007,-1,240169,60282169", "in one pair of quotes"),
        ("Factor=ABCDEF0123456789O123456789ABCDEF,1279,10,20", "32 hex digits"),
        ("Factor=ABCDEF0123456789 0123456789ABCDEF,1279,10,20", "32 hex digits"),
        (f"PRP={AID[:-1]},1,2,127,-1", "32 hex digits"),
        ("PRP=", "fields are not"),
        ("136279841", "Keyword=fields"),
        ("Factor=50804297,68,67", "68:67 is reversed"),
        ("Factor=50804297,68,68", "68:68 is empty"),
        ("Factor=50804297,94,96", r"up to 2\^95"),
        ("Factor=4294967311,70,71", "too large"),
        ("Factor=50804299,70,71", "composite"),
        ("Factor=50804297,68", "fields are not"),
        ('Factor=11,1,5,"23"', "fields are not"),
        ("Pminus1=1,2,250013,-1,50000,1000", "B2 = 1,000 is below B1 = 50,000"),
        ("B1=50000,B2=1000;PRP=1,2,250013,-1,60,1", "is below B1"),
        ("B1=many;Pfactor=1,2,250013,-1,60,1", "B1 takes a whole number"),
        ("B1=100.000;PRP=250013", "may mean 100000 or 100"),
        ("B1=500,B1=600;PRP=250013", "B1 twice"),
        ("B1=500;Factor=10007,17,18", "only in front of a test"),
        ("DoubleCheck=13,466,917", "13,466,917 is ambiguous.* write 13466917"),
        ("Test=3,021,377,60,1", "write 3021377"),
        ("Test=136279,841", "ambiguous: nobody has factored to 841 bits"),
        ("PRP=1,2,13,466,917,-1", "write 13466917"),
        ("Pminus1=1,2,136279841,-1,500,000", "write 500000"),
        ("Pminus1=1,2,136279841,-1,250,500,0", "write 250500"),
        ("Factor=10,007,17,18", "write 10007"),
        ("Factor=p=11,211,70,71", "write 11211"),
        ("Factor=M11,211,70,71", "fields are not"),
        ("Factor=10007,17,18,19", "fields are not"),
        (f"Factor={AID[1:]},10007,17,18", "32 hex digits"),
        ("Test=2^127", "write 2\\^p-1 in full"),
        ("Pminus1=1,2,250013,-1,0,0", "B1 must lie between"),
        ("Pfactor=1,2,250013,-1,60,0", "saves no test"),
        ('Pminus1=1,2,250013,-1,500,1000,"7"', "7 is not a factor"),
        ("Pplus1=1,2,250013,-1,50000,1000000,1", r"no P\+1"),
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
    assert task is None or 2 <= task.exponent <= (2**32 if task.test == "tf" else 1_160_000_000)


@given(
    st.sampled_from(["", "N/A,", f"{AID},", "0, FFT2=1M,"]), st.sampled_from(["", " "]), st.sampled_from(["", " # 67"])
)
def test_only_the_one_number_changes_when_a_line_is_shortened(aid, space, comment):
    def line(form, value):
        return form.format(aid, value).replace(",", f"{space},{space}") + comment

    assert with_low(line("factor={}M67,{},69", 9), 67) == line("factor={}M67,{},69", 67)
    prp, ll = 'B1=50,B2=500;PRPDC={}1,2,11,-1,1,{},3,5,"23"', "Test={}127,0,{}"
    assert with_pm1_done(line(prp, 1.3)) == line(prp, 0)
    assert with_pm1_done(line(ll, 0)) == line(ll, 1)


def test_the_checksum_of_trial_factoring_is_that_of_the_published_example():
    result = {
        "exponent": 50804297,
        "bitlo": 67,
        "bithi": 68,
        "rangecomplete": True,
        "factors": ["180620316395899877719"],
    }
    result |= {"program": {"name": "scops", "version": "0.1.0", "kernel": "tf96", "details": "CUDA"}}
    result |= {"timestamp": "2026-01-02 03:04:05", "os": {"os": "Linux", "architecture": "x86_64"}}
    assert result_lines.checksum(result) == tf_checksum(result) == "6BD4867D"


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
