import base64
import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from made_up_results import PICTURE, full_run, invalid, row, run_of
from scops.bench.report.page import render
from scops.bench.results import text as summary
from scops.bench.results.model import ApiVerdict, PowerSample
from scops.bench.results.verdicts import judge
from scops.runtime.tracing.trace import Split

PNG = base64.b64decode(PICTURE)
POSITIVE = st.sampled_from([1e-30, 0.3, 1.0, 1e30])
NUMBER = POSITIVE | st.just(0.0)


class Page(HTMLParser):
    def __init__(self, *runs):
        super().__init__()
        self.elements, self.words = [], []
        self.source = render([(run.label, run) for run in runs])
        self.feed(re.sub("(?s)<style>.*?</style>", "", self.source, count=1))
        self.text = " ".join(" ".join(self.words).split())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.words.append(data)

    def styles(self, kind):
        return [given["style"] for _, given in self.elements if kind in given.get("class", "").split()]


def test_the_verdict_comes_first_with_its_cost_in_time_power_and_energy():
    verdict = Page(full_run()).text.partition("Each bar is a median")[0]
    assert "CUDA is faster in 1 of 1 application." in verdict
    assert "OpenCL takes 25% more time than CUDA. It draws 10% less power, and so uses 12% more energy." in verdict
    assert "1 result is invalid: fp32 through OpenCL" in verdict


@pytest.mark.parametrize(
    ("rows", "outcome", "headline"),
    [
        ([], None, "No test gave a valid result."),
        ([invalid("t", "cuda")], None, "No test gave a valid result."),
        ([row("t", "hip")], "only_api", "Only HIP ran on this device, so no API wins."),
        ([row("t"), invalid("t", "opencl")], "only_api", "Only CUDA gave valid results."),
        ([row("t"), row("t", "opencl", 150)], "undecided", "No API is measurably faster in 1 test."),
    ],
)
def test_the_page_names_no_winner_that_the_run_did_not(rows, outcome, headline):
    assert headline in Page(run_of(*rows, verdicts=[ApiVerdict("t", outcome, None, "")] if outcome else [])).text


def test_a_test_with_no_valid_result_is_no_contest_and_an_applications_gap_is_not_called_the_widest_of_all():
    groups = {"heat": "applications", "fp32": "card"}
    rows = [row(name, api, group=group) for name, group in groups.items() for api in ("cuda", "opencl")]
    won = [ApiVerdict(name, "winner", "cuda", "", time_ratio=ratio) for name, ratio in (("heat", 1.5), ("fp32", 5))]
    failed = ApiVerdict("t", "undecided", None, "")
    text = Page(run_of(*rows, *(invalid("t", api) for api in ("cuda", "opencl")), verdicts=[*won, failed])).text
    assert "CUDA is faster in 1 of 1 application." in text
    assert "The widest gap in an application is that of heat" in text


def test_the_headline_counts_each_application_once_and_no_overhead():
    groups = {**dict.fromkeys(["julia", "julia-readback", "heat"], "applications"), "allocate": "overheads"}
    rows = [row(name, api, group=group) for name, group in groups.items() for api in ("cuda", "opencl")]
    won = [ApiVerdict(name, "winner", "opencl" if name == "heat" else "cuda", "", time_ratio=2) for name in groups]
    run = run_of(*rows, verdicts=won)
    assert "CUDA is faster in 1 of 2 applications, OpenCL in 1." in Page(run).text
    assert "Of 2 applications, cuda wins 1, opencl wins 1." in summary.headline(run)


def test_a_shorter_time_gets_a_longer_bar():
    rows = [row("t", api, time, ci95=(time, 2 * time), higher_is_better=False) for api, time in (("a", 2), ("b", 8))]
    page = Page(run_of(*rows))
    assert page.styles("fill") == ["width:100.00%", "width:25.00%"]
    assert page.styles("interval") == ["left:50.00%;width:50.00%", "left:12.50%;width:12.50%"]


def test_the_text_says_that_a_cpus_transfers_cross_no_bus():
    run = run_of(row("upload", group="transfers"))
    assert "bus" not in " ".join(summary.reasons(run))
    assert "not the speed of a bus" in " ".join(summary.reasons(replace(run, device=replace(run.device, kind="cpu"))))


def test_a_card_with_one_api_gets_the_reason_its_idle_gaps_and_its_watts():
    run = run_of(row("julia", "opencl", group="applications", watts=150, split=Split(3, 1, 0)))
    page = Page(replace(run, device=replace(run.device, unusable={"hip": "ROCm is missing"})))
    verdict = page.text.partition("Each bar is a median")[0]
    assert "HIP cannot be used: ROCm is missing" in verdict
    assert "waits for the host up to 25% of the time (julia)" in verdict
    assert "Highest power 150 W" in verdict


@pytest.mark.parametrize("group", ["applications", "card"])
def test_the_reason_for_an_unusable_api_is_not_repeated_for_each_workload(group):
    unusable, rows = {"hip": "ROCm is missing"}, [row(name, "opencl", group=group) for name in "abcdefghi"]
    run = run_of(*rows, verdicts=[judge([each], {}, unusable) for each in rows])
    run = replace(run, device=replace(run.device, unusable=unusable))
    assert " ".join(summary.reasons(run)).count("ROCm is missing") == 1
    assert Page(run).text.count("ROCm is missing") == 2  # in the verdict, and among the device's facts


def test_bars_start_at_zero_and_carry_their_intervals_and_an_invalid_row_has_none():
    page = Page(run_of(row("t", "cuda", 80, ci95=(70, 100)), row("t", "hip", 40, ci95=None), invalid("t", "opencl")))
    assert page.styles("fill") == ["width:80.00%", "width:40.00%"]
    assert page.styles("interval") == ["left:70.00%;width:30.00%"]
    assert "OpenCL Invalid : its answer is wrong" in page.text


@pytest.mark.parametrize(("fields", "first"), [({}, 50), ({"arguments": "larger"}, 100), ({"revision": 2}, 100)])
def test_several_runs_share_a_scale_only_for_the_same_revision_and_arguments(fields, first):
    page = Page(run_of(row("t", value=50, ci95=None)), run_of(row("t", value=100, ci95=None, **fields)))
    assert page.styles("fill") == [f"width:{first}.00%", "width:100.00%"]
    assert ("Not comparable" in page.text, "t (2.00x)" in page.text) == (bool(fields), not fields)


def test_the_roofline_sets_each_workload_against_the_measured_limits():
    text = Page(full_run()).text
    assert "Limits: 1,000 GB/s and 20,000 GFLOP/s" in text
    assert "1 triad 0.200 200 100% 2 julia 40.0 5,000 25%" in text


def test_a_missing_sensor_is_not_available_and_never_zero():
    text = Page(run_of(row("t"))).text
    assert "Power and clocks not available" in text
    assert "no readings from a power sensor" in text
    assert not re.search(r"\d [WJ]\b", text)


def test_a_long_power_trace_is_thinned_and_keeps_its_spike():
    samples = [PowerSample(tick / 10, 500.0 if tick == 7777 else 100.0, None, None) for tick in range(20_000)]
    page = Page(run_of(row("t"), power=samples))
    (trace,) = (given["points"].split() for _, given in page.elements if "trace" in given.get("class", ""))
    assert len(trace) < 1300
    assert len({point.split(",")[1] for point in trace}) == 2


def test_text_from_a_file_adds_no_element_and_no_attribute():
    def shape(page):
        return [(tag, list(given)) for tag, given in page.elements]

    hostile = "\"'></title></style></text><img src=x onerror=a()>&amp;<!--"
    page = Page(full_run(hostile), full_run(hostile))
    assert shape(page) == shape(Page(full_run("x"), full_run("x")))
    assert f"Example 100{hostile}" in page.text


@pytest.mark.parametrize(
    "picture",
    [
        "",
        "é",
        'x" onerror="a()',
        "//localhost/a.png",
        *(
            base64.b64encode(content).decode()
            for content in (b"<svg/>", PNG[:-12], PNG[:-3], PNG[:45] + b"x" + PNG[46:])
        ),
    ],
    ids=range(8),
)
def test_a_picture_that_is_not_a_whole_png_is_left_out(picture):
    page = Page(run_of(pictures={"bad": picture, "good": PICTURE}))
    assert [given["src"] for tag, given in page.elements if tag == "img"] == [f"data:image/png;base64,{PICTURE}"]
    assert "not a PNG picture. bad" in page.text


@settings(max_examples=40)
@given(st.randoms(use_true_random=True), st.lists(POSITIVE, min_size=1), st.lists(NUMBER, min_size=1))
def test_no_figure_that_a_file_may_hold_gives_inf_or_nan(random, positive, numbers):
    def some(*names):
        return {name: random.choice([*numbers, *positive, None]) for name in names}

    def several(count):
        return tuple(sorted(random.choices(numbers, k=count)))

    run, figures = full_run(), ("seconds", "joules", "watts", "core_mhz", "host_cores", "flops", "nbytes")
    rows = [
        replace(each, value=random.choice(positive), ci95=several(2), split=Split(*several(3)), **some(*figures))
        for each in run.results
        if each.valid
    ]
    verdicts = [replace(each, ci95=several(2), **some("time_ratio", "power_ratio")) for each in run.verdicts]
    power = [PowerSample(*random.choices(numbers, k=2), "julia", "cuda") for _ in range(4)]
    device = replace(run.device, **some("limit_watts", "idle_watts"))
    page = Page(run, replace(run, results=rows, verdicts=verdicts, power=power, device=device))
    assert not re.search(r"(?i)(?<![a-z])(inf|nan)(?![a-z])", page.source)
