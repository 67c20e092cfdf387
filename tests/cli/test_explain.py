"""Each workload's limit outweighs all else many times over, so these hold on a loaded machine."""

import json
import runpy
from pathlib import Path

import pytest

from compilers import nvrtc_for
from scops.bench.explain import experiments, rules
from scops.cli.main import run
from scops.compiler.cuda import compile_for_cuda
from scops.compiler.source import Source
from scops.runtime.tracing import timer

KNOWN = Path(__file__).parents[2] / "benchmarks" / "limited_workloads.py"
FILE = """
import threading, time
import numpy as np
import scops

class Sleepy(scops.Workload):
    def setup(self, device):
        print("this must not spoil the JSON")
        self.x = device.zeros(4, np.int32)
        self.kernel = device.compile("kernel void k(global int *x) { x[get_global_id(0)] = 1; }")["k"]
    def step(self):
        time.sleep(0.03)
        self.x.fill(1)
    def check(self):
        return self.x.get().sum() == 4

class Wrong(Sleepy):
    def check(self):
        return False

class Threaded(Sleepy):
    def step(self):
        thread = threading.Thread(target=self.kernel, args=[self.x], kwargs={"global_size": 4})
        thread.start()
        thread.join()
"""


def explain(capsys, *arguments):
    status = run(["explain", *map(str, arguments), "--device", "cpu", "--json"])
    return status, json.loads(capsys.readouterr().out)


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "mine.py").write_text(FILE)
    return path


@pytest.mark.slow_in_wine
def test_a_users_workload_gets_a_limit_and_evidence(capsys, file):
    status, found = explain(capsys, file, "--workload", "sleepy")
    assert (status, found["limit"]) == (0, "host")
    assert "own code" in " ".join(found["evidence"])
    assert sum(found["split"].values()) == pytest.approx(found["seconds"])


@pytest.mark.slow_in_wine
def test_a_wrong_answer_gets_no_limit(capsys, file):
    status, found = explain(capsys, file, "--workload", "Wrong")
    assert (status, list(found), "is wrong" in found["error"]) == (1, ["error"], True)


@pytest.mark.slow_in_wine
def test_launches_from_another_thread_are_not_taken_for_the_hosts_own_work(capsys, file):
    status, found = explain(capsys, file, "--workload", "Threaded")
    assert (status, "another thread" in found["error"]) == (1, True)


@pytest.mark.parametrize(("name", "message"), [("applications", "--workload"), ("hat", "did you mean heat")])
def test_anything_but_one_workload_is_refused(capsys, name, message):
    status, found = explain(capsys, name)
    assert (status, message in found["error"]) == (2, True)


@pytest.mark.alone
@pytest.mark.parametrize("name", ["Triad", "SquareFloats", "SquareDoubles", "ShiftBits"])
def test_a_kernel_with_a_known_limit_is_found_to_have_it(device, name):
    workload = runpy.run_path(str(KNOWN))[name]()
    workload.setup(device)
    findings = experiments.measure(workload, device)
    assert [rules.judge_kernel(kernel, findings).limit for kernel in findings.kernels] == [workload.limit]


def test_the_experiments_own_kernels_compile_for_cuda():
    nvrtc = nvrtc_for(90)
    folder = Path(experiments.__file__).parent
    text = (folder / "read.cl").read_text() + timer.SOURCE.read_text()
    binary = compile_for_cuda(Source(text, defines={"WORDS": 8, "GROUP": 128, "IS_CPU": 0, "SCOPS_PTX": 90}), nvrtc, 90)
    assert set(binary.kernels) == {"read_once", "hold", "nothing"}
