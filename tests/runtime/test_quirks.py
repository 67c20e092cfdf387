"""Real kernels on the CPU, under a shim that gives its driver the habits of Apple's, Intel's and Mesa's."""

import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import scops
from scops.mersenne.engine import catalogue
from scops.mersenne.engine.two_pass.engine import passes_of

CLOCKS = """
import time, scops
cpu = scops.device("cpu")
cpu.mark().wait()
before = time.perf_counter()
(start := cpu.mark()).wait()
time.sleep(0.2)
print(cpu.mark().seconds_since(start), time.perf_counter() - before)
"""
UNKNOWN_CARD = """
import scops
from scops.runtime.tracing.kernel_usage import spilled_bytes
card = scops.devices()[0]
print(card.kind, card.offer.limits().fp64_rate, card.limits.fp64_rate, card._queue, scops.compiler.cache.builds())
print(spilled_bytes(card.compile("kernel void one(global int *x) { *x = 1; }")["one"]))
"""
ELEVATED = """
import contextlib, scops
from scops.runtime.backends.opencl import drivers
drivers._intel_wheel_visible = contextlib.nullcontext  # as if the loader ignored OCL_ICD_FILENAMES
cpu = scops.device("cpu", "opencl:intel")
x = cpu.zeros(4, "int32")
cpu.compile("kernel void number(global int *x) { x[get_global_id(0)] = get_global_id(0); }")["number"](x, global_size=4)
print(*x.get())
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    if sys.platform != "linux" or not shutil.which("gcc"):
        pytest.skip("the shim needs Linux and gcc")
    shim = tmp_path_factory.mktemp("quirks") / "quirks.so"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", shim, Path(__file__).with_name("fakes") / "quirks.c"], check=True)

    def run(*arguments, **variables):
        variables = os.environ | {"LD_PRELOAD": str(shim), "SCOPS_DISABLE": "cuda,hip,opencl:pocl"} | variables
        done = subprocess.run([sys.executable, *arguments], env=variables, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.mark.parametrize("ticks", ["1", "2"], ids=["apple", "mesa"])
def test_times_are_in_seconds_though_the_devices_clock_counts_something_else(python, ticks):
    on_device, on_host = map(float, python("-c", CLOCKS, FAKE_TICKS=ticks).stdout.split())
    assert 0.2 / 2 < on_device < 2 * on_host


def test_a_kernel_that_allows_smaller_groups_than_any_listed_plan_has_gets_a_plan_for_those(python, cpu, tmp_path):
    listed = catalogue.shortlist(9941, cpu.limits, 3)
    most = min(passes_of(plan, 9941, cpu.limits)[1].team_size for plan in listed) // 2
    command = "-m", "scops", "prp", "9941", "--iters", "100", "--device", "cpu", "--dir", tmp_path, "--json"
    done = python(*command, FAKE_KERNEL_GROUP=str(most))
    assert json.loads(done.stdout)["res64"] == f"{pow(3, 2**100, 2**9941 - 1) % 2**64:016x}"
    assert done.stderr.count(f"this kernel allows {most}") == 1


def test_an_unknown_cards_fp64_rate_is_measured_once_without_a_context_and_its_spills_are_read(python, tmp_path, cpu):
    if cpu.offer.driver != "intel" or any(card.kind == "gpu" for card in scops.devices()):
        pytest.skip("needs Intel's driver for the CPU, and no card")
    variables = {"FAKE_UNKNOWN_GPU": "1", "FAKE_PRIVATE": "800", "SCOPS_CACHE_DIR": str(tmp_path)}
    first, second = (python("-c", UNKNOWN_CARD, **variables).stdout.split() for _ in range(2))
    kind, guess, measured, context, stored, spills = first
    assert (kind, guess, context, stored, spills) == ("gpu", "0.0625", "None", "1", "800")
    assert measured in ("0.125", "0.25", "0.5", "1.0")  # a CPU's is a half, but the machine may be busy
    assert second == [kind, guess, measured, context, "0", spills]


def test_the_cpu_extra_works_where_the_loader_ignores_its_variables(python):
    if not any(importlib.metadata.distributions(name="intel-opencl-rt")):
        pytest.skip("needs the cpu extra")
    assert python("-c", ELEVATED, OCL_ICD_FILENAMES="").stdout.split() == ["0", "1", "2", "3"]
