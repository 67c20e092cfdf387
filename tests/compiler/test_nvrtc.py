"""The NVRTC that is chosen suits both the driver and the card, or the user learns why none does."""

import sys
from pathlib import Path

import pytest

from scops.compiler import nvrtc
from scops.compiler.nvrtc import Nvrtc, choose_among
from scops.compiler.rtc import NoCompiler

CU11 = Nvrtc(Path("11"), (11, 8), (35, 37, 50, 52, 60, 61, 70, 75, 80, 86, 89, 90))
CU12 = Nvrtc(Path("12"), (12, 9), (50, 52, 60, 61, 70, 75, 80, 86, 87, 89, 90, 100, 103, 120, 121))
CU13 = Nvrtc(Path("13"), (13, 0), (75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121))


@pytest.mark.parametrize(
    ("driver", "capability", "compiler", "target"),
    [
        (13000, 90, CU13, "sm_90"),
        (12000, 90, CU12, "sm_90"),
        (13000, 61, CU12, "sm_61"),
        (11040, 35, CU11, "sm_35"),
        (12080, 88, CU12, "sm_87"),
        (13020, 130, CU13, "compute_121"),
        (12080, 130, CU11, "compute_90"),
    ],
)
def test_the_newest_compiler_that_the_driver_and_the_card_allow_is_chosen(driver, capability, compiler, target):
    assert choose_among([CU12, CU13, CU11], driver, capability) == compiler
    assert compiler.target(capability) == target


@pytest.mark.parametrize(
    ("compilers", "driver", "capability", "message"),
    [
        ([], 12040, 90, r"not installed.*pip install"),
        ([CU13], 12040, 90, r"13\.0 is too new for the driver.*12\.4.*update.*pip install nvidia-cuda-nvrtc-cu12"),
        ([CU12], 11040, 35, r"12\.9 has dropped this card.*3\.5.*pip install nvidia-cuda-nvrtc-cu11"),
        ([CU11, CU12], 11040, 30, r"dropped this card.*Use OpenCL"),
        ([CU12], 12080, 130, r"too new for the driver.*update the NVIDIA driver$"),
    ],
)
def test_when_none_suits_the_message_gives_the_reason_and_the_remedy(compilers, driver, capability, message):
    with pytest.raises(NoCompiler, match=message):
        choose_among(compilers, driver, capability)


def test_every_layout_of_wheel_and_toolkit_is_searched(tmp_path, monkeypatch):
    libraries = [
        "site/nvidia/cuda_nvrtc/lib/libnvrtc.so.11.2",
        "site/nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
        "site/nvidia/cuda_nvrtc/bin/nvrtc64_120_0.dll",
        "site/nvidia/cu13/lib/libnvrtc.so.13",
        "site/nvidia/cu13/bin/x86_64/nvrtc64_130_0.dll",
        "toolkit/lib64/libnvrtc.so.12",
    ]
    others = ["site/nvidia/cu13/lib/libnvrtc-builtins.so.13.0", "site/nvidia/cu13/lib/libnvrtc.alt.so.13"]
    for name in libraries + others:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.setattr(sys, "path", [str(tmp_path / "site")])
    monkeypatch.setenv("CUDA_PATH", str(tmp_path / "toolkit"))
    found = {path for path in nvrtc._libraries() if path.is_relative_to(tmp_path)}
    assert found == {tmp_path / name for name in libraries}
    assert not any(compiler.path in found for compiler in nvrtc.installed.__wrapped__())  # empty files do not load
