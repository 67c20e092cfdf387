import json

import pytest

from scops.cli.main import run
from scops.compiler import hiprtc, nvrtc

GOOD = """#include "size.h"
kernel void reverse(global float *x) {
  local float tile[SIZE];
  tile[get_local_id(0)] = x[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  x[get_global_id(0)] = tile[SIZE - 1 - get_local_id(0)] * FACTOR;
}
"""


@pytest.fixture
def check(tmp_path, capsys):
    (tmp_path / "size.h").write_text("#define SIZE 256\n")
    (tmp_path / "reverse.cl").write_text(GOOD)

    def command(*words, file="reverse.cl"):
        status, out = run(["check", str(tmp_path / file), *words]), capsys.readouterr().out
        return status, json.loads(out) if "--json" in words else out

    return command


def without_hiprtc():
    raise nvrtc.NoCompiler("install ROCm")


def test_each_api_that_has_a_compiler_reports_what_the_kernel_takes(check):
    status, answer = check("-D", "FACTOR=2", "--json")
    cuda, hip, opencl = answer["targets"]
    assert (status, cuda["api"], hip["api"], opencl["api"]) == (0, "cuda", "hip", "opencl")
    assert (cuda["ok"], cuda["target"], opencl["ok"]) == (True, "sm_90", True)
    for target in filter(lambda target: target["ok"] is not None, answer["targets"]):
        (kernel,) = target["kernels"]
        assert (kernel["name"], kernel["local_memory"]) == ("reverse", 1024)
        assert target is opencl or (0 < kernel["registers"] < 32 and kernel["spilled_bytes"] == 0)


def test_several_files_are_each_checked_and_named(check, tmp_path):
    (tmp_path / "wrong.cl").write_text("kernel void k(void) { missing; }")
    status, out = check(str(tmp_path / "wrong.cl"), "-DFACTOR=2", "--api", "cuda")
    assert status == 1
    assert "reverse.cl: cuda (sm_90): ok" in out
    assert "wrong.cl: cuda (sm_90): FAILED" in out


@pytest.mark.parametrize(("kind", "line"), [("cuda", "__shared__"), ("ptx", ".entry reverse(")])
def test_emit_prints_the_translation(check, kind, line):
    assert line in check("-DFACTOR=2", "--emit", kind)[1]
    [target] = check("-DFACTOR=2", "--emit", kind, "--json")[1]["targets"]
    assert line in target["code"]


def test_an_error_is_shown_at_the_users_line_by_every_compiler(check):
    status, answer = check("--json")
    assert status == 1
    for target in filter(lambda target: target["ok"] is not None, answer["targets"]):
        assert target["ok"] is False
        assert "reverse.cl:6" in target["log"]
        assert "FACTOR" in target["log"]


def test_an_absent_compiler_is_no_failure_unless_it_is_the_only_one(check, monkeypatch):
    monkeypatch.setattr(hiprtc, "find", without_hiprtc)
    status, out = check("-DFACTOR=2", "--arch", "sm_90", "--arch", "gfx1100")
    assert status == 0
    assert "hip (gfx1100): not checked\n  install ROCm\n" in out
    assert out.splitlines()[2].split()[2:] == ["0", "0", "1024"]
    status, answer = check("--api", "hip", "--json")
    assert (status, [target["ok"] for target in answer["targets"]]) == (1, [None])


def test_a_chip_that_the_compiler_does_not_know_is_not_passed(check):
    status, out = check("-DFACTOR=2", "--api", "cuda", "--arch", "sm_999")
    assert (status, out.splitlines()[0]) == (1, "cuda (sm_999): not checked")


@pytest.mark.parametrize(
    ("words", "file", "message"),
    [
        ([], "absent.cl", "absent.cl"),
        ([], ".", "cannot read"),
        (["-D", "2X=1"], "reverse.cl", "cannot define"),
        (["--arch", "h100"], "reverse.cl", "no chip"),
        (["--api", "cuda", "--arch", "gfx1100"], "reverse.cl", "does not compile for gfx1100"),
        (["--api", "opencl:absent"], "reverse.cl", "no API"),
        (["--api", "metal"], "reverse.cl", "no API"),
        (["--options=O9"], "reverse.cl", "not a build option"),
    ],
)
def test_bad_input_is_refused_with_the_reason(check, words, file, message):
    status, answer = check(*words, "--json", file=file)
    assert status == 2
    assert message in answer["error"]
