"""The real back end and translator, against a fake ROCm."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scops.compiler import hiprtc
from scops.runtime.backends.hip import probe

FAKES = Path(__file__).with_name("fakes")
# They share a process, in this order: the last two look at what the others left, and then break the card.
CHECKS = ["limits", "arrays", "launches", "graphs_and_timers", "threads", "sharing", "release", "fault"]
# NVIDIA's libraries are kept out, in case this machine has them.
REPORT = (
    "import sys; sys.modules['pynvml'] = None; import json, scops.runtime.discovery as d; print(json.dumps(d.report()))"
)

LONG_BATCH = """
import ctypes, scops
from scops.runtime.backends.hip.calls import runtime
gpu = scops.device()
mix, x = gpu.compile("kernel void mix(global uint *x, uint a, uint b) {}")["mix"], gpu.zeros(1, "uint32")
with gpu.record() as batch:
    for number in range(300):
        mix(x, 1, number, global_size=1)
batch.run(2)
print(gpu.api, x.get()[0], ctypes.c_int.in_dll(runtime(), "fake_graphs").value)
"""


@pytest.fixture(scope="module")
def amd_machine(tmp_path_factory):
    """Runs Python on a machine whose only drivers are fakes of AMD's. Its newest HIP runtime has dropped its cards."""
    if sys.platform != "linux" or not shutil.which("gcc"):
        pytest.skip("the fake drivers need Linux and gcc")
    (folder := tmp_path_factory.mktemp("rocm") / "lib").mkdir()
    opencl = (FAKES / "opencl.c").read_text().replace("0x10de", "0x1002").replace("NVIDIA CUDA", "AMD Accelerated")
    for text, name in [((FAKES / "hip.c").read_text(), "libamdhip64.so.6"), (opencl, "libfake-opencl.so")]:
        command = ["gcc", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-I", FAKES, "-o", folder / name, "-xc", "-"]
        subprocess.run(command, input=text, text=True, check=True)
    newer = ["gcc", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-DSEES_NO_CARD", "-o", folder / "libamdhip64.so.7"]
    subprocess.run([*newer, FAKES / "hip.c"], check=True)
    shutil.copy(folder / "libamdhip64.so.6", folder / "libhiprtc.so.6")
    environment = {k: v for k, v in os.environ.items() if not k.endswith(("_VISIBLE_DEVICES", "_ICD_FILENAMES"))} | {
        "ROCM_PATH": str(folder.parent),
        "OCL_ICD_VENDORS": str(folder / "libfake-opencl.so"),
        "FAKE_OPENCL_EXTENSIONS": "cl_khr_pci_bus_info",
        "SCOPS_DISABLE": "cuda",
        "SCOPS_CACHE_DIR": str(folder.parent / "cache"),
    }

    def python(*arguments, cards="90", **variables):
        variables = environment | {"FAKE_CARDS": cards} | variables
        return subprocess.run([sys.executable, *arguments], env=variables, capture_output=True, text=True, timeout=120)

    return python


def reasons(process):
    assert process.returncode == 0, process.stderr
    return [{api["api"]: api["reason"] for api in card["apis"]} for card in json.loads(process.stdout)["devices"]]


@pytest.fixture(scope="module")
def outcome(amd_machine):
    return amd_machine("-X", "faulthandler", FAKES / "hip_checks.py", *CHECKS, cards="32 90")


def test_the_hip_back_end_drives_the_runtime_correctly(outcome):
    assert (outcome.stdout.split(), outcome.stderr, outcome.returncode) == (CHECKS, "", 0), outcome.stderr


def test_a_card_is_listed_once_with_its_opencl_twin_even_if_that_hides_the_pci_domain(amd_machine):
    (card,) = reasons(amd_machine("-c", REPORT, cards="48", FAKE_DOMAIN="3"))
    assert list(card.items()) == [("hip", None), ("opencl", None)]


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({"FAKE_TRIAL": "1"}, "the answer is wrong"),
        ({"FAKE_TRIAL": "2"}, "ended with status 134"),
        ({"HIP_VISIBLE_DEVICES": ""}, "HIP_VISIBLE_DEVICES=''"),
        ({"FAKE_INIT_STATUS": "3"}, "reinstall ROCm"),
        ({"SCOPS_DISABLE": "cuda,hip"}, "remove 'hip'"),
    ],
)
def test_hip_is_refused_with_the_reason_and_leaves_opencl_usable(amd_machine, variables, reason):
    (card,) = reasons(amd_machine("-c", REPORT, **variables))
    assert reason in card["hip"]
    assert card["opencl"] is None


@pytest.mark.parametrize(
    ("variables", "graphs"),
    [
        ({}, 1),
        ({"FAKE_GRAPHS": "1"}, 0),
        ({"FAKE_GRAPHS": "2"}, 0),
        ({"FAKE_GRAPHS": "3"}, 0),
        ({"SCOPS_DISABLE": "cuda,hip:graphs"}, 0),
    ],
    ids=["sound", "stale", "crashing", "refused", "disabled"],
)
def test_a_long_batch_is_right_whether_or_not_graphs_work(amd_machine, variables, graphs):
    """Each fault has a card at an address of its own, as a trial's result is stored."""
    process = amd_machine("-c", LONG_BATCH, **variables, FAKE_DOMAIN=str(4 + int(variables.get("FAKE_GRAPHS", 0))))
    assert process.stdout.split() == ["hip", str(2 * sum(range(300))), str(graphs)], process.stderr


def test_a_library_that_is_there_but_does_not_load_is_reported_with_the_loaders_reason(amd_machine, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "libamdhip64.so.6").write_bytes(bytes(4096))
    (card,) = reasons(amd_machine("-c", REPORT, ROCM_PATH=str(tmp_path), CONDA_PREFIX=""))
    assert "libamdhip64.so.6 does not load" in card["hip"]
    assert "invalid ELF header" in card["hip"]


@pytest.mark.parametrize(("name", "version"), [("hiprtc0604.dll", "6.4"), ("hiprtc07013.dll", "7.13")])
def test_each_form_of_hiprtcs_name_on_windows_is_known(name, version):
    assert hiprtc._LIBRARY.fullmatch(name)
    assert str(hiprtc.Hiprtc(Path(name))) == f"hipRTC {version}"


def test_a_real_device_passes_the_trial(device):
    assert probe.gives_right_answers(device)
