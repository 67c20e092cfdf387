"""Discovery through the real loaders, in fresh processes."""

import ctypes
import importlib.metadata
import json
import os
import subprocess
import sys

import pytest

from scops.compiler.source import Source
from scops.runtime.backends.opencl import drivers

REPORT = "import json, scops.runtime.discovery as d; print(json.dumps(d.report()))"
CHOICE = "import scops.runtime.discovery as d; print(next(d.candidates(passed_over=print)))"
WITHOUT_NVML = "import sys; sys.modules['pynvml'] = None; "


def reasons(process):
    """For each device's name, the reason against each API."""
    assert process.returncode == 0, process.stderr
    devices = json.loads(process.stdout)["devices"]
    return {device["name"]: {api["api"]: api["reason"] for api in device["apis"]} for device in devices}


def test_each_card_is_listed_once_in_pci_order_with_the_id_that_nvidia_smi_shows(fake_machine):
    process = fake_machine("-c", REPORT, cards="90 86")
    assert reasons(process) == {name: {"cuda": None, "opencl": None} for name in ("Fake sm_86", "Fake sm_90")}
    assert [(device["index"], device["id"]) for device in json.loads(process.stdout)["devices"]] == [
        (0, "GPU-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1"),
        (1, "GPU-a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0"),
    ]


@pytest.mark.parametrize("extension", ["cl_khr_device_uuid", "cl_khr_pci_bus_info", "cl_nv_device_attribute_query"])
def test_any_one_form_of_identity_joins_a_cards_apis(fake_machine, extension):
    process = fake_machine("-c", WITHOUT_NVML + REPORT, cards="90 86", FAKE_OPENCL_EXTENSIONS=extension)
    assert reasons(process) == {name: {"cuda": None, "opencl": None} for name in ("Fake sm_86", "Fake sm_90")}


def test_old_cards_are_refused_by_the_apis_that_dropped_them(fake_machine):
    found = reasons(fake_machine("-c", REPORT, cards="30 21 90"))
    assert "has dropped this card" in found["Fake sm_30"]["cuda"]
    assert found["Fake sm_30"]["opencl"] is None
    assert "OpenCL 1.1" in found["Fake sm_21"]["opencl"]
    assert found["Fake sm_90"]["cuda"] is None


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({"CUDA_VISIBLE_DEVICES": ""}, "CUDA_VISIBLE_DEVICES=''"),
        ({"CUDA_VISIBLE_DEVICES": "1"}, "CUDA_VISIBLE_DEVICES='1'"),
        ({"SCOPS_DISABLE": "cuda"}, "remove 'cuda'"),
        ({"FAKE_CUDA_VERSION": "11040"}, "install driver 525"),
        ({"FAKE_INIT_STATUS": "803"}, "SYSTEM_DRIVER_MISMATCH"),
    ],
)
def test_an_api_out_of_use_has_a_reason_and_leaves_the_next_usable(fake_machine, variables, reason):
    found = reasons(fake_machine("-c", REPORT, cards="90 86", **variables))["Fake sm_90"]
    assert reason in found["cuda"]
    assert found["opencl"] is None


def test_a_card_that_no_api_reaches_is_still_listed_with_the_remedies(fake_machine):
    without_bindings = "import sys; sys.modules['cuda'] = None; "
    found = reasons(fake_machine("-c", without_bindings + REPORT, OCL_ICD_VENDORS="absent.so"))["Fake sm_90"]
    assert '".[cuda]"' in found["cuda"]
    assert "OCL_ICD_VENDORS" in found["opencl"]


def test_when_every_api_fails_to_open_the_error_gives_each_reason(fake_machine):
    message = fake_machine("-c", CHOICE, FAKE_OPEN_STATUS="46").stderr.splitlines()[-1]
    assert all(part in message for part in ("CUDA_ERROR_DEVICE_UNAVAILABLE", "DEVICE_NOT_AVAILABLE", '".[cpu]"'))


def test_the_owner_of_a_card_that_may_drive_a_display_is_told_of_polite(fake_machine):
    assert ["--polite" in fake_machine("-c", REPORT, FAKE_WATCHDOG=flag).stdout for flag in "01"] == [False, True]


def test_nvidias_opencl_limits_are_read(fake_machine):
    script = (
        "import pyopencl as cl; from scops.runtime.backends.opencl.description import limits_of; "
        "l = limits_of(cl.get_platforms()[0].get_devices()[0]); print(l.subgroup_width, l.registers, l.fp64_rate)"
    )
    assert fake_machine("-c", script).stdout.split() == ["32", "65536", "0.5"]


@pytest.mark.parametrize(("driver", "is_native"), [("470.256.02", False), ("510.39", True)])
def test_ampere_under_an_old_driver_is_given_no_instruction_that_the_driver_lacks(fake_machine, driver, is_native):
    script = (
        "import pyopencl as cl; from scops.runtime.backends.opencl.description import ptx_capability; "
        "print(ptx_capability(cl.get_platforms()[0].get_devices()[0]))"
    )
    capability = int(fake_machine("-c", script, cards="86", FAKE_DRIVER=driver).stdout)
    text = Source('#include "scops.h"', defines={"SCOPS_PTX": capability}).flattened()
    code = subprocess.run(["gcc", "-E", "-xc", "-"], input=text, capture_output=True, text=True, check=True).stdout
    assert [word in code for word in ("szext", "createpolicy", "cp.async", "bar.warp")] == [is_native] * 3 + [True]


def test_importing_scops_loads_no_driver():
    script = "import scops, sys; print(*{'numpy', 'pyopencl', 'cuda.bindings', 'pynvml'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


@pytest.mark.parametrize(
    ("before", "during"),
    [
        ({}, ["intel"]),
        ({"OCL_ICD_FILENAMES": "mine"}, ["mine", "intel"]),
        ({"OCL_ICD_FILENAMES": "intel"}, ["intel"]),
        ({"OCL_ICD_VENDORS": "mine"}, []),
        ({"OCL_ICD_VENDORS": "."}, ["intel"]),
    ],
)
def test_intels_wheel_is_added_to_the_users_drivers_only_while_they_load(monkeypatch, tmp_path, before, during):
    monkeypatch.setattr(drivers, "_intel_library", lambda: (tmp_path / "intel").resolve())
    monkeypatch.setattr(os, "environ", {name: str(tmp_path / value) for name, value in before.items()})
    original = dict(os.environ)
    with drivers._intel_wheel_visible():
        assert os.environ.get("OCL_ICD_FILENAMES", "") == os.pathsep.join(str(tmp_path / name) for name in during)
    assert os.environ == original


def test_the_loader_never_sees_an_empty_list_of_drivers(monkeypatch):
    seen = []
    monkeypatch.setenv("OCL_ICD_FILENAMES", "")
    monkeypatch.setattr(drivers, "_intel_library", lambda: None)
    monkeypatch.setattr(drivers.cl, "get_platforms", lambda: seen.append(os.environ.get("OCL_ICD_FILENAMES")) or [])
    drivers.survey()
    assert seen == [None]


@pytest.mark.skipif(sys.platform != "linux", reason="it asks the C library")
def test_a_list_of_drivers_that_another_loader_cut_short_is_whole_again(monkeypatch):
    getenv, seen = ctypes.CDLL(None).getenv, []
    getenv.restype = ctypes.c_char_p
    monkeypatch.setenv("OCL_ICD_FILENAMES", "first:second")
    os.putenv("OCL_ICD_FILENAMES", "first")
    monkeypatch.setattr(drivers, "_intel_library", lambda: None)
    monkeypatch.setattr(drivers.cl, "get_platforms", lambda: seen.append(getenv(b"OCL_ICD_FILENAMES")) or [])
    drivers.survey()
    assert seen == [b"first:second"]


def test_oclgrind_is_never_offered(monkeypatch):
    class Oclgrind:
        name, version = "Oclgrind", "OpenCL 1.2"

        def get_devices(self):
            pytest.fail("its devices were asked for")

    monkeypatch.setattr(drivers, "platforms", lambda: [Oclgrind()])
    assert not drivers.survey().offers


def test_pocl_without_a_linker_is_refused_instead_of_aborting_the_process(tmp_path):
    if not list(importlib.metadata.distributions(name="pocl-binary-distribution")):
        pytest.skip("needs the PoCL wheel")
    (tmp_path / "ld").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "ld").chmod(0o755)
    environment = os.environ | {"PATH": str(tmp_path), "COMPILER_PATH": str(tmp_path)}
    process = subprocess.run([sys.executable, "-c", REPORT], env=environment, capture_output=True, text=True)
    assert any("install gcc" in (reason or "") for apis in reasons(process).values() for reason in apis.values())


def test_a_cards_limits_and_software_are_known_without_a_context(fake_machine):
    program = (
        "import scops.runtime.discovery as d\n"
        "for way in d.devices_of_card(0, None, print):\n"
        "    print(way.api, way.limits.subgroup_width, way._queue, way.software)"
    )
    process = fake_machine("-c", program)
    assert process.stdout.startswith("cuda 32 None CUDA "), process.stderr
    assert "NVRTC" in process.stdout.splitlines()[0]
