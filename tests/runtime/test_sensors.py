"""Readings through the real binding of NVML from a fake library, and from copies of amdgpu's files."""

import json
import sys

import pytest

from scops.runtime.sensors import Process, Reading, Sensors, amdgpu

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
