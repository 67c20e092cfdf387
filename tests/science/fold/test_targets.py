from dataclasses import replace
from types import SimpleNamespace

import openmm
import pytest

from scops.base.errors import DeviceError
from scops.runtime.backends.cuda import drivers
from scops.runtime.backends.protocol import Hardware, Offer, Survey
from scops.runtime.cards import join
from scops.runtime.device import Device
from scops.science.fold import platforms
from scops.science.fold.targets import Target, Unreachable, target_of

SECOND_CARD = Target("opencl", "OpenCL", "gpu", "RTX", 1, "NVIDIA CUDA", "mixed")


@pytest.fixture
def offering(monkeypatch):
    """Makes OpenMM list these OpenCL devices, each a platform's index and name, and a device's."""

    def offer(*devices, failures=()):
        keys = ("OpenCLPlatformIndex", "OpenCLPlatformName", "DeviceIndex", "DeviceName")
        listed = [dict(zip(keys, each, strict=True)) for each in devices]
        opencl = SimpleNamespace(getName=lambda: "OpenCL", getDevices=lambda: listed)
        stand_in = SimpleNamespace(
            getNumPlatforms=lambda: 1,
            getPlatform=lambda index: opencl,
            getPlatformByName=lambda name: opencl,
            getPluginLoadFailures=lambda: failures,
        )
        monkeypatch.setattr(openmm, "Platform", stand_in)
        monkeypatch.setattr(openmm, "pluginLoadedLibNames", ())

    return offer


def test_cudas_ordinal_is_that_of_the_same_card_though_twins_are_listed_in_another_order(monkeypatch):
    limits = SimpleNamespace(fp64_rate=0.5)
    twins = [Hardware("RTX", "gpu", bytes([bus] * 16), (0, bus, 0), nvidia=True) for bus in (9, 3)]
    survey = Survey([Offer(each, "cuda", "nvidia", None, None, None) for each in twins])
    monkeypatch.setattr(drivers, "survey", lambda: survey)
    monkeypatch.setattr(Device, "limits", limits)
    found = [target_of(Device(card, card.routes[0])) for card in join({"cuda": survey}).cards]
    assert found == [Target("cuda", "CUDA", "gpu", "RTX", index, "", "mixed") for index in (1, 0)]


def test_an_opencl_device_is_described_as_its_driver_does_and_without_fp64_gets_single_precision(cpu, set_limits):
    set_limits(fp64_rate=0)
    target = target_of(cpu)
    assert (target.platform, target.kind, target.index, target.precision) == ("OpenCL", "cpu", 0, "single")
    assert cpu.name in target.name
    with pytest.raises(Unreachable, match="needs FP64"):
        target_of(cpu, "mixed")


def test_the_right_twin_is_chosen_behind_a_cpu_driver_that_is_listed_first(offering):
    offering(("0", "PoCL", "0", "cpu"), ("1", "NVIDIA CUDA", "0", "RTX"), ("1", "NVIDIA CUDA", "1", "RTX"))
    assert platforms.properties_of(SECOND_CARD) == {
        "OpenCLPlatformIndex": "1",
        "DeviceIndex": "1",
        "Precision": "mixed",
    }


def test_a_cpu_driver_never_stands_in_for_a_card(offering):
    offering(("0", "PoCL", "0", "cpu"), ("0", "PoCL", "1", "cpu"))
    with pytest.raises(Unreachable, match=r"lists only cpu \(PoCL\).*'NVIDIA CUDA'"):
        platforms.properties_of(SECOND_CARD)
    elsewhere = SimpleNamespace(getName=lambda: "OpenCL", getPropertyValue=lambda context, name: "cpu")
    with pytest.raises(DeviceError, match=r"opened cpu .* in place of RTX"):
        platforms.confirm(SimpleNamespace(getPlatform=lambda: elsewhere), SECOND_CARD)


@pytest.mark.parametrize(
    ("failures", "cause"),
    [
        ((), r'pip install "\.\[fold-cuda\]"'),
        (
            [
                f"Error loading library /p/libOpenMM{name}.so: {lack}"
                for name, lack in [("RPMDCUDA", "x"), ("CUDA", "y")]
            ],
            "CUDA plug-in does not load: y$",
        ),
    ],
)
def test_a_missing_platform_gets_one_reason(offering, failures, cause):
    offering(failures=failures)
    with pytest.raises(Unreachable, match=cause):
        platforms.properties_of(replace(SECOND_CARD, platform="CUDA"))
