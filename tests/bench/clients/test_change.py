import numpy as np
import pytest

import client_logs
from client_logs import START
from scops.bench.clients import boinc, change
from scops.bench.clients.analysis import TasksRequest, analyse
from scops.bench.clients.history import Period


def verdicts(path, seed, factor):
    text, moment = client_logs.mixed_log(seed, factor)
    path.write_text(text)
    histories = boinc.read(path, None, Period(), print)
    return {each.name.split()[-1]: change.compare(*change.sides(each, moment), len(histories)) for each in histories}


def test_of_1000_logs_few_show_a_change_that_is_not_there_and_nearly_all_show_one_of_3_percent(tmp_path):
    """In each, one application is changed and two are not."""
    found = [verdicts(tmp_path / "job_log_x.txt", seed, (1.03, 1 / 1.03)[seed % 2]) for seed in range(1000)]
    shown = [each["LATeah*"].verdict == ("slower", "faster")[seed % 2] for seed, each in enumerate(found)]
    false = [any(each[name].verdict in ("slower", "faster") for name in ("h1*", "p*")) for each in found]
    assert np.mean(shown) >= 0.95
    assert np.mean(false) <= 0.05


def compared(tmp_path, before, after):
    (tmp_path / client_logs.EINSTEIN).write_text(before + after)
    return analyse(TasksRequest(tmp_path, changed_at=START)).as_json()["applications"]


def test_larger_tasks_after_the_change_are_not_taken_for_a_slower_card(tmp_path):
    sizes = np.random.default_rng(0).uniform(1, 2, 40) * np.repeat([1, 1.5], 20)
    lines = [client_logs.job(START + 4000 * (n - 19.5), 500 * size, size=size * 1e12) for n, size in enumerate(sizes)]
    (found,) = compared(tmp_path, "".join(lines), "")
    assert (found["change"], found["ratio"]) == ("same", pytest.approx(1))


def test_a_task_that_ran_across_the_change_and_tasks_of_long_ago_are_left_out(tmp_path):
    before = client_logs.jobs(START - 400 * 86400, [2000] * 200)[0] + client_logs.jobs(START - 60_500, [1000] * 61)[0]
    (found,) = compared(tmp_path, before, client_logs.jobs(START + 500, [900] * 10)[0])
    assert (found["before"]["count"], found["after"]["count"], found["ratio"]) == (60, 10, pytest.approx(0.9))


def test_times_that_wander_with_their_data_seldom_look_like_a_change():
    random, claims = np.random.default_rng(0), 0
    for _ in range(200):
        tasks = np.zeros(400, boinc.TASK)
        tasks["seconds"] = 600 * np.exp(np.repeat(random.normal(0, 0.04, 40), 10) + random.normal(0, 0.01, 400))
        claims += change.time_ratio(tasks[:200], tasks[200:]).verdict in ("slower", "faster")
    assert claims <= 16  # of independent tasks' intervals, half would miss
