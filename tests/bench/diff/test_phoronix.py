import pytest

from made_up_results import FFT, PEAK, composite
from scops.base.errors import InputError
from scops.bench.diff import phoronix
from scops.bench.diff.comparison import compare
from scops.bench.diff.phoronix import bound_of
from scops.bench.diff.reading import read_sides

LAUGHS = "".join(f'<!ENTITY e{level} "{f"&e{level - 1};" * 10}">' for level in range(1, 10))


@pytest.fixture
def read(tmp_path):
    def systems(content):
        path = tmp_path / "composite.xml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_sides(str(path), None, None, None)

    return systems


def test_where_lower_is_better_half_the_figure_is_twice_the_speed(read):
    rows = compare(*read(composite("AB", (FFT, 10, 5), (PEAK | {"Proportion": "LIB"}, 10, 5)))).compared
    assert [row.ratio for row in rows] == [0.5, 2]


@pytest.mark.parametrize(
    ("fields", "value", "reason"),
    [
        ({}, "", "B is empty: the test failed"),
        *(({}, value, f"B is '{value}', which is not a positive") for value in ("0", "-1", "nan", "1e999", "PASS")),
        ({"DisplayFormat": "LINE_GRAPH", "Identifier": ""}, "80,95,120", "a series"),
        ({"Proportion": "ABSTRACT"}, "5", "not marked as better"),
    ],
)
def test_what_is_not_one_figure_is_listed_with_the_reason_and_costs_no_other_test(read, fields, value, reason):
    comparison = compare(*read(composite("AB", (FFT | fields, 10, value), (PEAK, 10, 20))))
    assert [row.ratio for row in comparison.compared] == [2]
    assert [reason in row.reason for row in comparison.not_compared] == [True]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"Identifier": "pts/shoc-1.1.0"}, "the versions differ: 1.2.0 of 2020-04-17 against 1.1.0 of 2020-04-17"),
        ({"AppVersion": "2015-11-10"}, "the versions differ"),
        ({"Arguments": "-opencl -benchmark FFT -s 1"}, "the arguments differ"),
        ({"Scale": "TFLOPS"}, "the units differ"),
        ({"Proportion": "LIB"}, "higher is better in one"),
        ({"Description": "Target: CUDA - Benchmark: FFT SP"}, "only in A"),
    ],
)
def test_no_ratio_is_taken_between_different_versions_or_arguments(read, fields, reason):
    a, b = read(composite("AB", (FFT, 1, 1)))[0], read(composite("AB", (FFT | fields, 1, 1)))[1]
    comparison = compare(a, b)
    assert (comparison.compared, reason in comparison.not_compared[0].reason) == ([], True)


@pytest.mark.parametrize(
    "fields",
    [
        {"Identifier": "", "Scale": "GFLOPS Per Watt"},
        {"Scale": "GFLOPS Per Watt"},
        {"Identifier": "", "Scale": "GFLOPS Per Core"},
        {"Identifier": "", "Title": "Geometric Mean Of All Test Results", "Scale": "Geometric Mean"},
        {"Parent": "0a1b", "Scale": "Cache Misses", "Proportion": "LIB"},
        {"Description": "Test Install Time", "Scale": "Seconds", "Proportion": "LIB"},
        {"Scale": "Joules", "Proportion": "LIB"},
        {"Scale": "MB", "Proportion": "LIB"},
    ],
    ids=str,
)
def test_what_is_not_a_speed_is_never_told_as_one(read, fields):
    comparison = compare(*read(composite("AB", (FFT | fields, 3, 2.5), (FFT, 300, 330))))
    assert [row.ratio for row in comparison.compared] == [1.1]
    assert ["not a test's speed" in row.reason for row in comparison.not_compared] == [True]


@pytest.mark.parametrize("unit", ["MB/s", "Frames Per Second", "us", "Seconds", "H/s", "ns/day", "Score", "GBPS"])
def test_rates_and_times_are_speeds(read, unit):
    assert len(compare(*read(composite("AB", (FFT | {"Scale": unit}, 1, 2)))).compared) == 1


def test_a_difference_within_the_spread_of_the_runs_is_none(read):
    rows = compare(*read(composite("AB", (FFT, "90:110", 105), (PEAK, "99:101", 105)))).compared
    assert [row.cause for row in rows] == ["none", "card"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_alike_however_an_editor_saved_it(read, encoding):
    text = composite(["Zoë", "B"], (FFT, 10, 20))
    saved = f"\n\n{text}\n\n".replace("\n", "\r\n").replace("HIB", " hib ").encode(encoding)
    assert read(saved) == read(text)
    assert read(saved)[0].name == "Zoë"


@pytest.mark.parametrize("graphics", ["eVGA NVIDIA GeForce GTX 970 4GB (1163/3505MHz)", "NVIDIA GeForce GTX 970"])
def test_a_card_is_known_by_its_model_whoever_made_the_board(read, graphics):
    assert read(composite("AB", (FFT, 1, 1), graphics=graphics))[0].device == "NVIDIA GeForce GTX 970"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><PhoronixTestSuite>&e9;</PhoronixTestSuite>', "no XML entities"),
        (f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><a>&e9;</a>'.encode("utf-16"), "no XML entities"),
        ('<!DOCTYPE a [<!ENTITY e SYSTEM "composite.xml">]><a>&e;</a>', "no XML entities"),
        (composite("AB", (FFT, 1, 1))[:-30], "is damaged"),
        ("<svg><Result/></svg>", "not a composite.xml"),
        ("<PhoronixTestSuite><TestInformation/></PhoronixTestSuite>", "not a composite.xml"),
        ("<PhoronixTestSuite><Result/></PhoronixTestSuite>", "has 0 systems"),
    ],
    ids=range(7),
)
def test_entities_and_damaged_or_foreign_files_are_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_file_past_either_limit_is_refused(read):
    with pytest.raises(InputError, match="larger than 16 MiB"):
        read(b"<a>" + b" " * phoronix.MOST_BYTES)
    with pytest.raises(InputError, match="over 200,000 elements"):
        read("<a>" * 200_001)


@pytest.mark.parametrize(
    ("profile", "arguments", "description", "bound"),
    [
        ("shoc", "-opencl -benchmark Triad", "", "host"),
        ("shoc", "-opencl -benchmark DeviceMemory", "", "card"),
        ("clpeak", "--kernel-latency", "", "host"),
        ("clpeak", "--global-bandwidth", "", "card"),
        ("rodinia", "OCL_MYOCYTE", "", "host"),
        ("rodinia", "OCL_PARTICLEFILTER", "", "card"),
        ("rodinia", "OMP_CFD", "Test: OpenMP CFD Solver", "unknown"),
        ("luxmark", "--mode=BENCHMARK_OCL_CPU", "OpenCL Device: CPU - Scene: Hotel", "host"),
        ("scops", "triad --api=cuda", "", "card"),
        ("scops", "upload --api=cuda", "", "host"),
        ("compress-7zip", "", "", "unknown"),
    ],
)
def test_known_tests_are_sorted_by_what_really_decides_them(profile, arguments, description, bound):
    assert bound_of(profile, arguments, description) == bound
