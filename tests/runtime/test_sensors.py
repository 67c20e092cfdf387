"""Readings through the real bindings of NVML and Level Zero from fake libraries, and from copies of amdgpu's files."""

import ctypes
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from cards import RX7900
from scops.mersenne.pm1.choice import _free_bytes
from scops.runtime.sensors import Process, Reading, Sensors, adlx, amdgpu, level_zero
from scops.runtime.tuning import ranking

READ = """
import scops, scops.runtime.sensors as sensors
for name in scops.devices()[0].id, "GPU-unknown":
    card = sensors.Sensors(name)
    print(card.load(), card.joules(), card.used_bytes(), card.is_exclusive())
print(sensors.nvidia_driver())
"""
TWINS = """
import dataclasses, json, scops
from scops.runtime.sensors import Sensors
cards = scops.devices()
by_address = [Sensors("gpu", card._card.pci).watts() for card in cards]
own = [[card.name, card._card.pci, Sensors.of(card).watts()] for card in cards]
print(json.dumps([own, by_address, dataclasses.asdict(Sensors.of(cards[0]).read(thorough=True))]))
"""
RADEON = {
    "vendor": "0x1002",
    "gpu_busy_percent": "97",
    "mem_busy_percent": "41",
    "pp_dpm_sclk": "0: 500Mhz \n1: 2310Mhz *\n2: 2660Mhz ",
    "pp_dpm_mclk": "0: 96Mhz \n1: 1000Mhz *",
    "power_dpm_force_performance_level": "auto",
    "current_link_speed": "8.0 GT/s PCIe",
    "current_link_width": "8",
    "max_link_width": "16",
    "hwmon/hwmon3/power1_average": "212000000",
    "hwmon/hwmon3/power1_cap": "255000000",
    "hwmon/hwmon3/freq1_input": "2305000000",
    "hwmon/hwmon3/temp1_input": "64000",
}
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="amdgpu's files are Linux's")


@pytest.fixture
def radeon(tmp_path, monkeypatch):
    monkeypatch.setattr(amdgpu, "DEVICES", tmp_path / "devices")
    monkeypatch.setattr(amdgpu, "PROCESSES", tmp_path / "proc")

    def install(address, files):
        for name, text in files.items():
            (path := amdgpu.DEVICES / address / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")
        return Sensors(address, address)

    return install


def test_readings_are_in_plain_units_and_none_where_the_driver_has_none(fake_machine):
    process = fake_machine("-c", READ)
    assert process.stdout.splitlines() == [f"0.5 1500.0 {3 << 30} False", "None None None False", "580.1.2"], process


def test_a_device_of_another_maker_has_no_readings():
    assert Sensors("cpu").load() is None
    assert Sensors("cpu").read(thorough=True) == Reading()


def test_two_cards_of_one_name_get_their_own_sensors_though_the_drivers_list_them_in_another_order(fake_machine):
    process = fake_machine("-c", TWINS, cards="90 90")
    assert process.returncode == 0, process.stderr
    own, by_address, reading = json.loads(process.stdout)
    assert own == [["Fake sm_90", "0000:8f:00.0", 0x8F], ["Fake sm_90", "0000:90:00.0", 0x90]]
    assert by_address == [0x8F, 0x90]
    assert reading == {
        "watts": 0x8F,
        "instant_watts": 650,
        "limit_watts": 700,
        "load": 0.5,
        "memory_load": 0.2,
        "celsius": 83,
        "core_mhz": 1500,
        "most_core_mhz": 1980,
        "memory_mhz": 2600,
        "most_memory_mhz": 2619,
        "bus_in_bytes_per_second": 9e6,
        "bus_out_bytes_per_second": 2e6,
        "link_generation": 3,
        "link_width": None,
        "most_link_width": None,
        "throttling": ["power limit", "temperature"],
        "processes": [{"pid": 4242, "used_bytes": 1 << 20}],
    }


@linux_only
def test_an_amd_card_is_read_from_the_files_at_its_own_address(radeon):
    first = radeon("0000:f3:00.0", RADEON)
    second = radeon("0000:f7:00.0", {"vendor": "0x1002", "hwmon/hwmon1/power1_input": "35000000"})
    for pid, address in (7, "0000:f3:00.0"), (8, "0000:f7:00.0"):
        for folder in "fd", "fdinfo":
            (amdgpu.PROCESSES / str(pid) / folder).mkdir(parents=True)
        (amdgpu.PROCESSES / f"{pid}/fd/5").symlink_to("/dev/dri/renderD128")
        (amdgpu.PROCESSES / f"{pid}/fdinfo/5").write_text(f"drm-driver:\tamdgpu\ndrm-pdev:\t{address}\n")
    assert first.read(thorough=True) == Reading(
        *(212, 255, 2305, 2660, 1000, 1000, 0.97, 0.41, 64, None, None, None, None, 3, 8, 16, (Process(7),))
    )
    assert second.read() == Reading(watts=35)


@linux_only
def test_files_that_hold_no_number_give_no_reading_and_never_zero_watts(radeon):
    files = {"vendor": "0x1002", "hwmon/hwmon0/power1_average": "0", "gpu_busy_percent": "nan", "pp_dpm_sclk": ""}
    assert radeon("0000:f3:00.0", files).read() == Reading()
    assert radeon("0000:f4:00.0", RADEON | {"vendor": "0x8086"}).read() == Reading()


@linux_only
def test_a_radeons_used_memory_reaches_the_autotuner_and_p_minus_1(radeon):
    radeon("0000:f3:00.0", RADEON | {"mem_info_vram_used": 6 << 30})
    card = SimpleNamespace(pci="0000:f3:00.0")
    device = SimpleNamespace(id="0000:f3:00.0", kind="gpu", _card=card, limits=replace(RX7900, memory=8 << 30))
    assert ranking.most_processes(device, 100 << 20) == 2
    assert _free_bytes(device, 0) == int(0.9 * (2 << 30))
    device.limits = replace(device.limits, shares_memory=True)  # then it is the host's, of which P-1 takes a quarter
    assert _free_bytes(device, 0) == 2 << 30


@linux_only
def test_a_radeon_on_a_riser_shows_the_link_of_its_outer_bridge(radeon):
    bridge, slow = {"vendor": "0x1002", "class": "0x060400"}, {"current_link_speed": "5.0", "current_link_width": "1"}
    radeon("slot", {"vendor": "0x1022", "class": "0x060400"})
    radeon("slot/outer", bridge | slow | {"max_link_width": "16"})
    radeon("slot/outer/inner", RADEON | bridge)
    radeon("slot/outer/inner/gpu", RADEON)
    (amdgpu.DEVICES / "0000:f3:00.0").symlink_to("slot/outer/inner/gpu")
    reading = Sensors("gpu0", "0000:f3:00.0").read(thorough=True)
    assert (reading.link_generation, reading.link_width, reading.most_link_width) == (2, 1, 16)


def test_a_radeon_under_windows_is_found_by_its_bus_and_prefers_the_whole_boards_power(monkeypatch):
    def answering(**answers):
        return SimpleNamespace(**{name: lambda value=value: value for name, value in answers.items()})

    clocks = {"GPUClockSpeed": 2400, "GPUVRAMClockSpeed": 2000, "GPUTemperature": 70.0, "GPUPower": 180.0}
    metrics = {
        0xF300: answering(**clocks, GPUUsage=99.0, GPUTotalBoardPower=250.0, GPUVRAM=1024),
        0xF700: answering(**clocks, GPUUsage=None, GPUTotalBoardPower=None, GPUVRAM=None),
    }
    monitor = SimpleNamespace(GetCurrentGPUMetrics=lambda gpu: metrics[gpu.UniqueId()])
    system = answering(GetGPUs=[answering(UniqueId=each) for each in metrics], GetPerformanceMonitoringServices=monitor)
    monkeypatch.setattr(adlx, "_library", lambda: answering(GetSystemServices=system))
    new, old, absent = (Sensors("gpu0", f"0000:{bus}:00.0") for bus in ("f3", "f7", "f9"))
    assert new.read() == Reading(watts=250, core_mhz=2400, memory_mhz=2000, load=0.99, celsius=70)
    assert (new.used_bytes(), old.watts(), old.load(), old.used_bytes()) == (1 << 30, 180, None, None)
    assert absent.read() == Reading()


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("gcc"), reason="the fake needs Linux and gcc")
def test_an_intel_card_gives_rates_from_its_counters_and_nothing_that_needs_more_rights(monkeypatch, tmp_path):
    source = Path(__file__).with_name("fakes") / "level_zero.c"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", tmp_path / "fake.so", source], check=True)
    library = ctypes.CDLL(tmp_path / "fake.so")
    with monkeypatch.context() as loading:
        loading.setattr(ctypes, "CDLL", lambda name: library)
        pyzes = pytest.importorskip("pyzes")
    monkeypatch.delitem(sys.modules, "pyzes")
    monkeypatch.setattr(level_zero, "_library", lambda: pyzes)
    card = Sensors("gpu0", "0000:03:00.0")
    for reading in card.read(), card.read():
        assert (reading.watts, reading.load) == pytest.approx((150, 0.8), rel=0.001)
        assert replace(reading, watts=None, load=None) == Reading(None, None, 2200, 2400, throttling=("power limit",))
    assert (card.used_bytes(), card.joules() > 0, Sensors("gpu1", "0000:04:00.0").read()) == (5 << 30, True, Reading())
